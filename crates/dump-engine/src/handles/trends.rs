//! The queries on a run over its iterations.

use crate::cache::{compute_run_key, get_or_compute};
use crate::rule_set::RuleSet;
use dump_analysis::rules::CheckLimits;
use dump_analysis::series::SeriesRuns;
use dump_analysis::{rules, trend};
use dump_api::{
    CheckReport, HistogramStack, Page, PageQuery, ParameterRow, ParametersQuery, SpanQuery,
    StatQuery, StepId, TrainingCurves, Trend, TrendAxes, TrendMapQuery,
};
use dump_core::model::TensorKey;
use dump_core::values::Tile;
use dump_store::{Result, Run, Store, TaskContext};
use itertools::Itertools;
use std::hash::Hash;
use std::sync::Arc;

/// Bounds the latency of a query on a run with terabytes of weights.
const INTERACTIVE_LIMITS: CheckLimits =
    CheckLimits { max_read_bytes: 512 << 20, max_hit_count: 500 };

/// A run, with an optional reference, for interactive use: the bytes read and the violations
/// listed are limited. [`Engine::check_rules`](crate::Engine::check_rules) has no such limits.
pub struct RunTrends {
    store: Arc<Store>,
    run: Arc<Run>,
    reference: Option<Arc<Run>>,
}

impl RunTrends {
    pub(crate) fn new(store: Arc<Store>, run: Arc<Run>, reference: Option<Arc<Run>>) -> Self {
        Self { store, run, reference }
    }

    pub fn check_rules(&self, rules: &RuleSet, task: &TaskContext) -> Result<CheckReport> {
        let report = get_or_compute(&self.store, self.compute_key(rules.fingerprint()), || {
            rules::check_rules(self.bind_task(task), rules.rules(), INTERACTIVE_LIMITS)
        })?;
        Ok(CheckReport::clone(&report))
    }

    /// Finds where overflows, spikes and drift begin, and the outlier ranks. `rules` supplies the
    /// thresholds.
    pub fn find_change_points(&self, rules: &RuleSet, task: &TaskContext) -> Result<CheckReport> {
        let drift_rule = if self.reference.is_some() { "drift" } else { "growth" };
        self.check_rules(&rules.select(&["overflow", "spike", drift_rule, "odd_rank"])?, task)
    }

    /// Returns the loss and the global gradient norm of the run. The reference plays no part.
    pub fn get_training_curves(&self, task: &TaskContext) -> Result<TrainingCurves> {
        let curves = get_or_compute(&self.store, compute_run_key([&self.run], ()), || {
            trend::query_training_curves(SeriesRuns { reference: None, ..self.bind_task(task) })
        })?;
        Ok(TrainingCurves::clone(&curves))
    }

    /// Returns a statistic of the tensors of the rank of `step`, with a column for each iteration.
    pub fn get_map_tile(
        &self,
        step: StepId,
        query: &TrendMapQuery,
        span: SpanQuery,
        statistic: StatQuery,
        task: &TaskContext,
    ) -> Result<Tile> {
        Ok(trend::query_heat_map(self.bind_task(task), step, query, span, statistic)?.tile.clone())
    }

    /// Returns the labels of the tile that [`get_map_tile`](Self::get_map_tile) returns.
    pub fn get_map_axes(
        &self,
        step: StepId,
        query: &TrendMapQuery,
        span: SpanQuery,
        statistic: StatQuery,
        task: &TaskContext,
    ) -> Result<TrendAxes> {
        Ok(trend::query_heat_map(self.bind_task(task), step, query, span, statistic)?.axes.clone())
    }

    /// Returns the norm, gradient norm and update ratio of the weights in `step`.
    pub fn query_parameters(
        &self,
        step: StepId,
        query: &ParametersQuery,
        page: PageQuery,
        task: &TaskContext,
    ) -> Result<Page<ParameterRow>> {
        let rows = get_or_compute(&self.store, self.compute_key(step), || {
            trend::query_parameters(self.bind_task(task), step, INTERACTIVE_LIMITS.max_read_bytes)
        })?;
        let matching_rows = rows.iter().filter(|row| !query.flagged || row.flag.is_some());
        Ok(page.paginate(matching_rows.collect_vec().into_iter(), ParameterRow::clone))
    }

    /// Returns a statistic of `tensor` over the iterations of the execution of `step`, by rank.
    pub fn get_series(
        &self,
        step: StepId,
        tensor: TensorKey,
        span: SpanQuery,
        statistic: StatQuery,
        task: &TaskContext,
    ) -> Result<Trend> {
        trend::query_tensor_trend(self.bind_task(task), step, tensor, span, statistic)
    }

    /// Computes the histograms of `tensor` over the iterations of the rank of `step`.
    pub fn compute_histograms(
        &self,
        step: StepId,
        tensor: TensorKey,
        span: SpanQuery,
        task: &TaskContext,
    ) -> Result<HistogramStack> {
        trend::query_histograms(self.bind_task(task), step, tensor, span)
    }

    fn bind_task<'a>(&'a self, task: &'a TaskContext) -> SeriesRuns<'a> {
        SeriesRuns { store: &self.store, run: &self.run, reference: self.reference.as_ref(), task }
    }

    fn compute_key(&self, parameters: impl Hash) -> u64 {
        compute_run_key(std::iter::once(&self.run).chain(&self.reference), parameters)
    }
}
