//! The steps of one execution, loaded on demand.

use super::baseline::Baseline;
use super::non_finite_graph::NonFiniteGraph;
use dump_api::StepId;
use dump_store::{Result, Run, Step, StepInfo, Store, TaskContext};
use foldhash::HashMap;
use parking_lot::Mutex;
use std::sync::Arc;

pub struct ExecutionCache<'a> {
    pub store: &'a Store,
    pub task: &'a TaskContext,
    /// Covers the iterations that have been assessed so far.
    pub baseline: Baseline,
    run: &'a Arc<Run>,
    steps: Vec<&'a StepInfo>,
    graphs: Mutex<HashMap<StepId, Arc<NonFiniteGraph<'a>>>>,
}

impl<'a> ExecutionCache<'a> {
    pub fn new(
        store: &'a Store,
        run: &'a Arc<Run>,
        task: &'a TaskContext,
        mut steps: Vec<&'a StepInfo>,
    ) -> Self {
        steps.retain(|step| !step.is_pending && step.counts.tensors > 0);
        steps.sort_by_key(|step| (step.id.iteration, step.id.rank));
        Self { store, task, baseline: Baseline::default(), run, steps, graphs: Mutex::default() }
    }

    /// The indexed steps that have tensors, sorted by iteration and then by rank.
    pub fn steps(&self) -> &[&'a StepInfo] {
        &self.steps
    }

    /// Loads the table of a step without its dataflow.
    pub fn load_step(&self, id: StepId) -> Result<Step> {
        self.store.steps.load_step(self.run, id, self.task)
    }

    /// Loads the graph of a step, and keeps it until [`Self::unload_graphs`].
    pub fn load_graph(&self, id: StepId) -> Result<Arc<NonFiniteGraph<'a>>> {
        if let Some(graph) = self.graphs.lock().get(&id) {
            return Ok(graph.clone());
        }
        self.task.check_cancelled()?;
        // The lock is not held here, so that several steps can load in parallel.
        let graph = Arc::new(NonFiniteGraph::new(self.store, self.load_step(id)?));
        Ok(self.graphs.lock().entry(id).or_insert(graph).clone())
    }

    pub fn unload_graphs(&mut self) {
        self.graphs.get_mut().clear();
    }

    /// Returns the steps of all ranks in the iteration of `id`.
    pub fn get_iteration_steps(&self, id: StepId) -> &[&'a StepInfo] {
        let start = self.steps.partition_point(|step| step.id.iteration < id.iteration);
        let end = self.steps.partition_point(|step| step.id.iteration <= id.iteration);
        &self.steps[start..end]
    }

    /// Returns the step of `rank` in the iteration of `id`.
    pub fn find_rank_step(&self, id: StepId, rank: u32) -> Option<&'a StepInfo> {
        self.get_iteration_steps(id).iter().find(|step| step.id.rank == rank).copied()
    }

    /// Returns the last dumped step of the same rank before `id`.
    pub fn find_previous_step(&self, id: StepId) -> Option<&'a StepInfo> {
        let start = self.steps.partition_point(|step| step.id.iteration < id.iteration);
        self.steps[..start].iter().rfind(|step| step.id.rank == id.rank).copied()
    }

    /// Returns the first dumped step of the same rank after `id`.
    pub fn find_next_step(&self, id: StepId) -> Option<&'a StepInfo> {
        let end = self.steps.partition_point(|step| step.id.iteration <= id.iteration);
        self.steps[end..].iter().find(|step| step.id.rank == id.rank).copied()
    }
}
