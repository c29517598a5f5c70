//! The other steps that a replay reads: those of other ranks, and the previous iteration.

use dump_api::StepId;
use dump_core::model::TensorId;
use dump_graph::StepGraph;
use dump_store::{Result, Run, Step, Store, TaskContext};
use foldhash::HashMap;
use parking_lot::Mutex;
use std::sync::Arc;

type StepTensors = (Arc<Step>, Vec<TensorId>);

/// Loads the steps of a run on first use, and keeps them until they are released.
pub(super) struct StepCache<'a> {
    store: &'a Store,
    run: Arc<Run>,
    pub task: &'a TaskContext,
    graphs: Mutex<HashMap<StepId, Arc<StepGraph<'a>>>>,
    /// The verified results of the collectives that give every rank the same, by a hash that
    /// identifies the collective. Comparing with one spares reading the inputs of all ranks again.
    pub replicated_results: Mutex<HashMap<u64, StepTensors>>,
}

impl<'a> StepCache<'a> {
    pub fn new(store: &'a Store, run: &Arc<Run>, task: &'a TaskContext) -> Self {
        Self {
            store,
            run: run.clone(),
            task,
            graphs: Mutex::default(),
            replicated_results: Mutex::default(),
        }
    }

    /// Returns `None` if the run has no step `id`.
    pub fn load(&self, id: StepId) -> Result<Option<Arc<StepGraph<'a>>>> {
        if let Some(graph) = self.graphs.lock().get(&id) {
            return Ok(Some(graph.clone()));
        }
        if self.run.find_step_info(id).is_err() {
            return Ok(None);
        }
        let graph =
            StepGraph::new(self.store, self.store.steps.load_step(&self.run, id, self.task)?);
        Ok(Some(self.graphs.lock().entry(id).or_insert(Arc::new(graph)).clone()))
    }

    /// Loads the iteration directly before that of `id`, if it was dumped.
    pub fn load_previous(&self, id: StepId) -> Result<Option<Arc<StepGraph<'a>>>> {
        match id.iteration {
            Some(iteration @ 1..) => self.load(StepId { iteration: Some(iteration - 1), ..id }),
            _ => Ok(None),
        }
    }

    pub fn release(&self, id: StepId) {
        self.graphs.lock().remove(&id);
    }

    /// Lists the ranks that have any step, in order.
    pub fn list_ranks(&self) -> Vec<u32> {
        let mut ranks: Vec<u32> = self.run.get_steps().iter().map(|step| step.id.rank).collect();
        ranks.dedup();
        ranks
    }
}
