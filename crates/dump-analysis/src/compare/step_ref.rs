//! A step that is not loaded yet.

use dump_api::StepId;
use dump_store::{Result, Run, Step, Store, TaskContext};
use std::sync::Arc;

/// The name of a run, and a step in it.
pub type StepKey = (String, StepId);

#[derive(Clone)]
pub struct StepRef {
    pub run: Arc<Run>,
    pub id: StepId,
}

impl StepRef {
    pub fn get_key(&self) -> StepKey {
        (self.run.name.clone(), self.id)
    }

    pub fn has_same_rank(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.run, &other.run)
            && (self.id.rank, self.id.execution) == (other.id.rank, other.id.execution)
    }

    pub fn load(&self, store: &Store, task: &TaskContext) -> Result<Step> {
        store.steps.load_step(&self.run, self.id, task)
    }
}
