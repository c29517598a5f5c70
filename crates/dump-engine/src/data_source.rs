//! How the handles read: directly, or in cooperation with a background indexer.

use dump_api::StepId;
use dump_store::{Result, Run, RunRegistry, Step, Store, TaskContext};
use std::sync::Arc;

#[derive(Clone)]
pub(crate) enum DataSource {
    Direct(Arc<Store>),
    Watched(Arc<RunRegistry>),
}

impl DataSource {
    pub fn store(&self) -> &Arc<Store> {
        match self {
            Self::Direct(store) => store,
            Self::Watched(registry) => &registry.store,
        }
    }

    /// Loads a step. The statistics of a watched step may still be pending.
    pub fn load_step(&self, run: &Arc<Run>, id: StepId, task: &TaskContext) -> Result<Step> {
        match self {
            Self::Direct(store) => store.steps.load_step(run, id, task),
            Self::Watched(registry) => registry.load_step(run, id, task),
        }
    }

    /// Looks for changed files in a watched `run`, before a query on all its steps.
    pub fn refresh_run(&self, run: &Arc<Run>) {
        if let Self::Watched(registry) = self {
            registry.refresh_run(run);
        }
    }

    /// Runs a short, interactive `read` while background indexing is paused.
    pub fn read_with_priority<T>(&self, read: impl FnOnce() -> T) -> T {
        match self {
            Self::Direct(_) => read(),
            Self::Watched(registry) => registry.run_with_indexing_paused(read),
        }
    }
}
