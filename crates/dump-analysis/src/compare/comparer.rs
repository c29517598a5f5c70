//! Runs a comparison step by step.

use super::classification::AccumulatedError;
use super::compared_step::ComparedStep;
use super::layout::{LayoutHistory, MergedIteration, merge_iteration};
use super::matching::STEP_PROGRESS_UNITS;
use super::options::CompareOptions;
use super::pair_table::PairTable;
use super::plan::{Plan, StepPair};
use super::report::Report;
use super::sides::{Side, Sides};
use super::step_pipeline::StepPipeline;
use super::subject::RunSelection;
use dump_api::{Comparison, StepId, message};
use dump_store::{Error, MemorySize, Result, Store, TaskContext, compute_hash};
use parking_lot::Mutex;
use std::sync::Arc;

/// What a step passes on to the next one of its rank.
#[derive(Default)]
struct RankState {
    accumulated: AccumulatedError,
    layouts: Arc<LayoutHistory>,
}

impl MemorySize for RankState {
    fn memory_bytes(&self) -> usize {
        self.accumulated.memory_bytes() + self.layouts.memory_bytes()
    }
}

/// One comparison. It reads each file once, and keeps finished steps in the store's cache.
pub struct Comparer<'a> {
    pipeline: StepPipeline<'a>,
    plan: Plan,
}

impl<'a> Comparer<'a> {
    /// `rerun` is a second run of the reference.
    pub fn new(
        store: &'a Store,
        subjects: Sides<RunSelection>,
        rerun: Option<RunSelection>,
        options: CompareOptions,
        task: &'a TaskContext,
    ) -> Result<Self> {
        let plan = Plan::new(store, subjects, rerun, &options, task)?;
        let pipeline =
            StepPipeline { store, task, options, are_single_files: plan.are_single_files };
        Ok(Self { pipeline, plan })
    }

    /// Compares all steps in order of run, rank and iteration, and passes each to `visit`. Another
    /// thread may read partial results from `report` meanwhile.
    ///
    /// ```
    /// use dump_analysis::compare::{Comparer, Sides, RunSelection};
    /// use dump_store::{Store, TaskContext, Volume};
    /// # let (dumps, index) = (dump_testkit::unpack_demo_dumps(), tempfile::tempdir()?);
    /// let (store, task) = (Store::new(index.path(), 256 << 20)?, TaskContext::default());
    /// let select = |name| Volume::scan(&dumps.join(name)).map(|volume| RunSelection::from_volume(&volume));
    /// let subjects = Sides { target: select("perturbed")?, reference: select("healthy")? };
    /// let comparer = Comparer::new(&store, subjects, None, Default::default(), &task)?;
    /// let comparison = comparer.compare_all(&Default::default(), |_| Ok::<_, dump_store::Error>(()))?;
    /// assert_eq!(comparison.first_divergence.unwrap().pair.location.op_type, "LayerNorm");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn compare_all<E: From<Error>>(
        &self,
        report: &Mutex<Report>,
        mut visit: impl FnMut(&ComparedStep) -> Result<(), E>,
    ) -> Result<Comparison, E> {
        let StepPipeline { store, task, options, .. } = &self.pipeline;
        task.progress.total_units.add(self.plan.step_pairs.len() as u64 * STEP_PROGRESS_UNITS);
        *report.lock() = Report::new(options, self.plan.remarks.clone());
        let mut state = Arc::default();
        for pair in &self.plan.step_pairs {
            let step = self.compare_pair(pair, &mut state)?;
            report.lock().add_step(&step.table, step.merged.as_deref(), store, task);
            visit(&step)?;
        }
        let gaps = self.plan.list_gaps(store, task)?;
        let mut report = report.lock();
        report.finish(self.plan.list_errors(), gaps);
        Ok(report.build_comparison())
    }

    /// Returns a hash that changes whenever the result may.
    pub fn compute_version(&self) -> u64 {
        compute_hash(self.plan.step_pairs.iter().map(|pair| pair.cache_key).collect::<Vec<_>>())
    }

    /// Compares the target's step `id`. Its verdicts depend on the rank's earlier steps, which are
    /// compared first unless their accumulated error is cached.
    pub fn compare_step(&self, id: StepId) -> Result<ComparedStep> {
        let pairs = &self.plan.step_pairs;
        let is_requested =
            |pair: &StepPair| pair.iter_steps(Side::Target).any(|step| step.id == id);
        let Some(requested_index) = pairs.iter().position(is_requested) else {
            return Err(Error::NotFound(message!(
                "compare.error.step_not_compared",
                "the step %{step} is no part of this comparison",
                step = id
            )));
        };
        let (mut start_index, mut state) = (requested_index, Arc::default());
        while pairs[start_index].continues_rank {
            let key = pairs[start_index - 1].cache_key;
            if let Ok(cached) =
                self.pipeline.store.caches.get_or_compute::<RankState, ()>(key, || Err(()))
            {
                state = cached;
                break;
            }
            start_index -= 1;
        }
        for pair in &pairs[start_index..requested_index] {
            self.compare_pair(pair, &mut state)?;
        }
        let step = self.compare_pair(&pairs[requested_index], &mut state)?;
        Ok(ComparedStep { requested_id: Some(id), ..step })
    }

    /// Advances `state` from before `pair` to after it.
    fn compare_pair(&self, pair: &StepPair, state: &mut Arc<RankState>) -> Result<ComparedStep> {
        if !pair.continues_rank {
            *state = Arc::default();
        }
        let (store, progress) = (self.pipeline.store, &self.pipeline.task.progress.completed_units);
        let merged = self.merge_ranks(pair, &state.layouts)?;
        let steps = match &merged {
            Some(merged) => merged.steps.clone().map(Some),
            None => self.pipeline.load_steps(pair)?,
        };
        let step_versions = steps.as_ref().map(|step| step.as_ref().map(|step| step.info.version));
        let version = compute_hash((pair.cache_key, step_versions));
        let sinks = merged.as_ref().map_or(&[][..], |merged| &merged.sinks);
        let final_progress = progress.get() + STEP_PROGRESS_UNITS;
        let result = store.caches.get_or_compute(version, || {
            self.pipeline.compare_steps(pair, &steps, sinks, &state.accumulated)
        })?;
        progress.add(final_progress.saturating_sub(progress.get()));
        *state = store.caches.get_or_compute(pair.cache_key, || {
            let layouts = merged.as_ref().map(|merged| merged.history.clone()).unwrap_or_default();
            Ok::<_, Error>(RankState { accumulated: result.accumulated.clone(), layouts })
        })?;
        Ok(ComparedStep {
            table: PairTable::new(store, steps, result),
            version,
            merged,
            requested_id: None,
        })
    }

    /// Returns `None` unless the runs of `pair` have different layouts.
    fn merge_ranks(
        &self,
        pair: &StepPair,
        history: &LayoutHistory,
    ) -> Result<Option<Arc<MergedIteration>>> {
        let StepPipeline { store, task, options, .. } = &self.pipeline;
        let Some(ranks) = &pair.merged_ranks else { return Ok(None) };
        let merge = || merge_iteration(store, ranks, history, pair.cache_key, options, task);
        store.caches.get_or_compute(pair.cache_key, merge).map(Some)
    }
}
