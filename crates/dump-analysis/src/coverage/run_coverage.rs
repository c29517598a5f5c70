//! The coverage of one execution of one run.

use super::ambiguous_steps::find_ambiguous_steps;
use super::gap::{Gap, MAX_LISTED_ITEMS, group_steps};
use super::missing_ranks::find_missing_ranks;
use super::missing_steps::{MAX_MISSING_STEPS, find_missing_steps};
use super::partial_steps::find_partial_steps;
use super::scope::{Scope, SizedStep, StepSelection};
use super::statistics::{find_insufficient_statistics, find_sampling};
use dump_api::{RenderedMessage, StepId};
use dump_store::{Result, Run, StepInfo, Store, TaskContext};
use itertools::Itertools;
use std::collections::BTreeMap;
use std::sync::Arc;

/// What one execution should hold, against what can be read of it.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// The numbers of expected, completely read and unindexed steps.
    pub step_counts: dump_api::Coverage,
    partial_steps: BTreeMap<StepId, Gap>,
    empty_steps: Vec<StepId>,
    missing_steps: Vec<StepId>,
    missing_ranks: Vec<u32>,
    /// Each of `missing_ranks` in each dumped iteration.
    missing_rank_steps: Vec<StepId>,
    ambiguity_gaps: Vec<Gap>,
    is_empty: bool,
    error_count: u64,
    statistics_gap: Option<Gap>,
    sampling_gap: Option<Gap>,
}

impl Coverage {
    /// Computes the coverage of the latest execution of `run`, as far as it is indexed.
    ///
    /// ```
    /// use dump_analysis::coverage::Coverage;
    /// use dump_store::{Store, TaskContext, Volume};
    /// # let (dumps, index) = (dump_testkit::unpack_demo_dumps(), tempfile::tempdir()?);
    /// let (store, task) = (Store::new(index.path(), 256 << 20)?, TaskContext::default());
    /// let volume = Volume::scan(&dumps.join("healthy"))?;
    /// store.indexer.index_runs(volume.runs(), &task)?;
    /// assert!(Coverage::compute(&store, &volume.runs()[0], &task)?.is_complete());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn compute(store: &Store, run: &Arc<Run>, task: &TaskContext) -> Result<Self> {
        Self::compute_selection(store, run, StepSelection::from_latest_execution(run), task)
    }

    /// Like [`compute`](Self::compute), for the steps in `selection`.
    pub fn compute_selection(
        store: &Store,
        run: &Arc<Run>,
        selection: StepSelection,
        task: &TaskContext,
    ) -> Result<Self> {
        let all_steps = run.get_steps();
        let scope = Scope::new(store, run, &all_steps, selection, task);
        let mut steps = scope.size_steps(false)?;
        let mut coverage = Self::from_steps(&scope, &mut steps)?;
        coverage.statistics_gap = find_insufficient_statistics(&scope, &steps)?;
        let selected = all_steps.iter().filter(|step| selection.contains(step.id));
        coverage.error_count = run.list_step_errors(selected.clone()).len() as u64;
        if scope.steps.is_empty() {
            // A directory of constants is a run by itself if the user passes it.
            coverage.is_empty = selected.clone().all(is_known_empty);
            coverage.count_steps(selected);
        } else {
            coverage.count_steps(scope.steps.iter().copied());
        }
        Ok(coverage)
    }

    /// Finds the gaps that do not depend on statistics, and removes the empty ones from `steps`.
    pub(super) fn from_steps(scope: &Scope<'_>, steps: &mut Vec<SizedStep<'_>>) -> Result<Self> {
        let empty_steps = steps.extract_if(.., |step| step.count_tensors() == 0);
        let readable = empty_steps.filter(|step| step.info.error_count == 0);
        let empty_steps = readable.map(|step| step.info.id).collect();
        let missing = find_missing_steps(scope);
        let partial_gaps =
            missing.missing_graphs.into_iter().chain(find_partial_steps(scope, steps)?);
        let missing_ranks = find_missing_ranks(scope, steps)?;
        let iterations = scope.steps.iter().map(|step| step.id).unique_by(|id| id.iteration);
        let rank_steps = iterations.cartesian_product(&missing_ranks).take(MAX_MISSING_STEPS);
        Ok(Self {
            missing_rank_steps: rank_steps.map(|(id, &rank)| StepId { rank, ..id }).collect(),
            partial_steps: partial_gaps
                .filter_map(|gap| Some((gap.get_partial_step()?, gap)))
                .collect(),
            empty_steps,
            missing_steps: missing.ids,
            missing_ranks,
            ambiguity_gaps: find_ambiguous_steps(scope.all_steps, scope.selection),
            sampling_gap: find_sampling(scope, steps)?,
            ..Self::default()
        })
    }

    fn count_steps<'a>(&mut self, steps: impl Iterator<Item = &'a StepInfo>) {
        let mut counts = dump_api::Coverage::default();
        for step in steps {
            counts.steps += 1;
            counts.pending += u64::from(step.is_pending);
            counts.read += u64::from(step.counts.tensors > 0 && self.is_step_complete(step));
        }
        counts.steps += self.iter_missing_steps().count() as u64;
        self.step_counts = counts;
    }

    /// Whether everything that the execution should hold is there, readable and indexed.
    pub fn is_complete(&self) -> bool {
        self.step_counts.pending == 0 && self.list_gaps().is_empty()
    }

    /// Whether every tensor of `step` is there, and would show a NaN.
    pub fn is_step_complete(&self, step: &StepInfo) -> bool {
        !step.is_pending
            && step.error_count + step.counts.nan_undetectable == 0
            && !self.is_partial(step.id)
            && !self.may_hide_values()
    }

    /// Whether the step `id` lacks some of its tensors.
    pub fn is_partial(&self, id: StepId) -> bool {
        self.partial_steps.contains_key(&id)
    }

    /// Whether a tensor file may hold only the first elements of its tensor.
    pub fn is_sampled(&self) -> bool {
        self.sampling_gap.is_some()
    }

    /// Whether a tensor that appears finite may not be.
    pub fn may_hide_values(&self) -> bool {
        self.is_sampled() || self.statistics_gap == Some(Gap::UnreliableExtremes)
    }

    /// Iterates over the absent steps, those of absent ranks included.
    pub fn iter_missing_steps(&self) -> impl Iterator<Item = StepId> {
        self.missing_steps.iter().chain(&self.missing_rank_steps).copied()
    }

    /// Lists what is missing, with at most [`MAX_LISTED_ITEMS`] gaps of each kind.
    pub fn list_gaps(&self) -> Vec<Gap> {
        let mut gaps = self.ambiguity_gaps.clone();
        if self.is_empty {
            gaps.push(Gap::EmptyRun);
        }
        if self.error_count > 0 {
            gaps.push(Gap::UnreadableFiles { file_count: self.error_count });
        }
        gaps.extend(self.partial_steps.values().take(MAX_LISTED_ITEMS).cloned());
        gaps.extend(group_steps(self.empty_steps.iter().copied(), |ranks, iterations| {
            Gap::EmptySteps { ranks, iterations }
        }));
        gaps.extend(group_steps(self.missing_steps.iter().copied(), |ranks, iterations| {
            Gap::MissingSteps { ranks, iterations }
        }));
        if !self.missing_ranks.is_empty() {
            gaps.push(Gap::MissingRanks { ranks: self.missing_ranks.clone() });
        }
        gaps.extend(self.statistics_gap.iter().chain(&self.sampling_gap).cloned());
        gaps
    }

    /// Returns the text of each of [`list_gaps`](Self::list_gaps).
    pub fn render_gaps(&self) -> Vec<RenderedMessage> {
        self.list_gaps().iter().map(|gap| gap.render().into()).collect()
    }

    /// Whether another execution may be the latest.
    pub fn is_order_unknown(&self) -> bool {
        self.ambiguity_gaps.contains(&Gap::UnorderedExecutions)
    }

    /// Records that the steps of the earlier executions that may belong to the job were examined
    /// in full, and have no finding.
    pub fn mark_ambiguous_steps_examined(&mut self) {
        self.ambiguity_gaps.clear();
    }

    pub(super) fn add_partial_step(&mut self, id: StepId, gap: Gap) {
        self.partial_steps.entry(id).or_insert(gap);
    }

    /// Keeps only the gaps inside the existing steps that `is_used` accepts.
    pub(super) fn retain_steps(&mut self, is_used: impl Fn(StepId) -> bool) {
        self.partial_steps.retain(|&id, _| is_used(id));
        self.empty_steps.retain(|&id| is_used(id));
        self.missing_steps.clear();
        self.missing_ranks.clear();
        self.missing_rank_steps.clear();
        self.ambiguity_gaps.retain(|gap| *gap == Gap::UnorderedExecutions);
    }

    pub fn memory_bytes(&self) -> usize {
        self.partial_steps.len() * size_of::<(StepId, Gap)>()
            + size_of_val(&*self.empty_steps)
            + size_of_val(&*self.missing_steps)
            + size_of_val(&*self.missing_ranks)
            + size_of_val(&*self.missing_rank_steps)
    }
}

fn is_known_empty(step: &StepInfo) -> bool {
    !step.is_pending && step.counts.tensors + step.error_count == 0
}
