//! The queries on the diagram of one step.

use crate::cache::compute_run_key;
use dump_analysis::compare::ComparedStep;
use dump_analysis::model::{ModelMarks, build_diagram, search_calls};
use dump_api::{ModelDiagram, ModelQuery, ModelSearchHit, Page, PageQuery, StepId};
use dump_graph::StepGraph;
use dump_store::{Result, Run, Step, Store, TaskContext};
use std::sync::Arc;

/// One step, with the marks of one coloring.
pub struct StepModel {
    store: Arc<Store>,
    step: Arc<Step>,
    marks: Arc<ModelMarks>,
}

impl StepModel {
    pub(crate) fn from_non_finite(store: Arc<Store>, step: Step) -> Self {
        Self::new(store, step.into(), ModelMarks::load_non_finite)
    }

    pub(crate) fn from_magnitudes(store: Arc<Store>, step: Step) -> Self {
        Self::new(store, step.into(), ModelMarks::load_magnitudes)
    }

    /// `compared` must have a step of the target.
    pub(crate) fn from_comparison(store: Arc<Store>, compared: &ComparedStep) -> Self {
        let step = compared.get_target_step().expect("a step is compared by the target's id");
        Self::new(store, step.clone(), |graph| ModelMarks::load_errors(graph, compared))
    }

    /// Recomputes the calls of the step `id`, after its statistics are indexed.
    pub(crate) fn from_verification(
        store: Arc<Store>,
        run: &Arc<Run>,
        id: StepId,
        task: &TaskContext,
    ) -> Result<Self> {
        let step = Arc::new(store.steps.load_step(run, id, task)?);
        let graph = StepGraph::new(&store, step.clone());
        let marks = ModelMarks::load_verification(&graph, compute_run_key([run], ()), task)?;
        Ok(Self { store, step, marks })
    }

    fn new(
        store: Arc<Store>,
        step: Arc<Step>,
        load_marks: impl FnOnce(&StepGraph<'_>) -> Arc<ModelMarks>,
    ) -> Self {
        let marks = load_marks(&StepGraph::new(&store, step.clone()));
        Self { store, step, marks }
    }

    /// Lays out the scopes that are open by default or by `query`.
    pub fn build_diagram(&self, query: &ModelQuery) -> ModelDiagram {
        build_diagram(&self.create_graph(), &self.marks, query)
    }

    pub fn search_calls(&self, text: &str, page: PageQuery) -> Result<Page<ModelSearchHit>> {
        search_calls(&self.create_graph(), text, page)
    }

    fn create_graph(&self) -> StepGraph<'_> {
        StepGraph::new(&self.store, self.step.clone())
    }
}
