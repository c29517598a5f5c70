//! One rule applied to one tensor.

use super::context::CheckContext;
use super::reference_rows::ReferenceRows;
use crate::rules::config::Rule;
use crate::rules::findings::{Cause, CheckResults, Finding};
use crate::series::{Anomaly, AnomalyKind, ChangePoint, Sample, StatisticsRow};
use dump_api::TensorRole;

#[derive(Clone, Copy)]
pub struct TensorCheck<'a> {
    pub context: &'a CheckContext<'a>,
    pub rule_index: usize,
    pub rule: &'a Rule,
    pub tensor: usize,
    pub role: Option<TensorRole>,
    /// The tensor's statistics, with a column for each step.
    pub row: StatisticsRow<'a>,
    /// The same for its counterparts in the reference run.
    pub reference_rows: Option<&'a ReferenceRows<'a>>,
}

impl TensorCheck<'_> {
    pub fn is_weight(&self) -> bool {
        self.role == Some(TensorRole::Weight)
    }

    pub fn covers_cell(&self, step: usize) -> bool {
        self.rule.scope.covers_cell(self.row.get_cell(step))
    }

    pub fn covers_step(&self, step: usize) -> bool {
        self.rule.scope.covers_step(self.context.series.get_step_id(step))
    }

    pub fn is_affected_by_overflow(&self, step: usize) -> bool {
        self.context.training.is_affected_by_overflow(self.role, step)
    }

    /// Returns the meaningful magnitudes in `steps`. They include the ranks and iterations outside
    /// the rule's scope, which still serve as a baseline.
    pub fn collect_magnitudes(&self, steps: impl Iterator<Item = usize> + Clone) -> Vec<Sample> {
        let steps =
            steps.filter(|&step| self.covers_cell(step) && !self.is_affected_by_overflow(step));
        self.row.collect_magnitudes(steps)
    }

    /// Marks the rule as checked, and adds a finding for each of `changes` in its scope.
    pub fn record_anomalies(
        &self,
        kind: AnomalyKind,
        changes: Vec<ChangePoint>,
        results: &mut CheckResults,
    ) {
        results.mark_checked(self.rule_index);
        for change in changes {
            self.record_finding(change.position, Cause::Anomaly(Anomaly { kind, change }), results);
        }
    }

    /// Adds a finding if the rule covers `step`.
    pub fn record_finding(&self, step: usize, cause: Cause, results: &mut CheckResults) {
        if self.covers_step(step) {
            results.add_finding(Finding {
                rule: self.rule_index,
                tensor: self.tensor,
                step,
                cause,
            });
        }
    }
}
