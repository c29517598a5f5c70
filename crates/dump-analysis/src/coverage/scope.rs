//! The steps whose coverage is computed, and the settings that they were dumped with.

use dump_api::StepId;
use dump_core::config::DumpConfig;
use dump_graph::StepGraph;
use dump_store::{Result, Run, StepInfo, Store, TaskContext};
use std::sync::Arc;

/// A part of a run: one execution, and optionally one rank or iteration of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct StepSelection {
    pub execution: u32,
    pub rank: Option<u32>,
    pub iteration: Option<u32>,
}

impl StepSelection {
    pub fn from_latest_execution(run: &Run) -> Self {
        Self { execution: run.get_latest_execution(), ..Self::default() }
    }

    pub fn contains(self, id: StepId) -> bool {
        id.execution == self.execution
            && self.rank.is_none_or(|rank| rank == id.rank)
            && self.iteration.is_none_or(|iteration| Some(iteration) == id.iteration)
    }
}

/// The number of tensors of one graph in one step.
#[derive(Clone, Copy)]
pub(super) struct GraphSize {
    /// `None` for a dump of eager calls.
    pub graph: Option<u32>,
    pub tensor_count: u64,
}

/// A step whose tensors are known.
pub(super) struct SizedStep<'a> {
    pub info: &'a StepInfo,
    pub graphs: Vec<GraphSize>,
}

impl SizedStep<'_> {
    pub fn count_tensors(&self) -> u64 {
        self.graphs.iter().map(|size| size.tensor_count).sum()
    }
}

pub(super) struct Scope<'a> {
    pub store: &'a Store,
    pub run: &'a Arc<Run>,
    pub task: &'a TaskContext,
    pub selection: StepSelection,
    /// The steps of every execution.
    pub all_steps: &'a [StepInfo],
    /// The selected steps that belong to an iteration, sorted by rank and iteration.
    pub steps: Vec<&'a StepInfo>,
    /// The config of the run's first execution: MindSpore does not overwrite it.
    pub config: Option<DumpConfig>,
    pub ms_version: Option<String>,
}

impl<'a> Scope<'a> {
    pub fn new(
        store: &'a Store,
        run: &'a Arc<Run>,
        all_steps: &'a [StepInfo],
        selection: StepSelection,
        task: &'a TaskContext,
    ) -> Self {
        let mut steps: Vec<_> =
            all_steps.iter().filter(|step| selection.contains(step.id)).collect();
        steps.retain(|step| step.id.iteration.is_some());
        let stored = run.read_stored_config();
        let config = stored.parse_dump_config();
        let ms_version = stored.ms_version;
        Self { store, run, task, selection, all_steps, steps, config, ms_version }
    }

    /// Returns the config if it is known to be that of the selected execution.
    pub fn get_own_config(&self) -> Option<&DumpConfig> {
        if self.selection.execution == 0 { self.config.as_ref() } else { None }
    }

    /// Whether calls were dumped only if they overflowed or failed, so that any may be absent.
    pub fn is_conditional(&self) -> bool {
        self.config.as_ref().is_some_and(|config| config.is_conditional)
            || self.steps.iter().any(|step| step.counts.overflows > 0)
    }

    /// Counts the tensors of each step. An unindexed step is counted from its file names if
    /// `lists_unindexed`, and is omitted otherwise.
    pub fn size_steps(&self, lists_unindexed: bool) -> Result<Vec<SizedStep<'a>>> {
        let mut steps = Vec::new();
        for &info in self.steps.iter().filter(|step| lists_unindexed || !step.is_pending) {
            self.task.check_cancelled()?;
            let counts = self.store.steps.count_tensors_by_graph(info).into_iter();
            let graphs = counts.map(|(graph, tensor_count)| GraphSize { graph, tensor_count });
            steps.push(SizedStep { info, graphs: graphs.collect() });
        }
        Ok(steps)
    }

    /// Loads a step without indexing it.
    pub fn load_step(&self, id: StepId) -> Result<StepGraph<'a>> {
        self.task.check_cancelled()?;
        let step = self.store.steps.load_partial_step(self.run, id, self.task)?;
        Ok(StepGraph::new(self.store, step))
    }
}
