//! Loads steps, and formats their links as text.

use dump_core::model::{Call, Tensor};
use dump_graph::{Dataflow, InputLink, LinkSource, OutputUse, StepGraph, StepStructure};
use dump_store::{Store, TaskContext, Volume};
use std::path::Path;

pub struct LinkedStep {
    pub graph: StepGraph<'static>,
}

/// Loads every step under `path`, in order.
pub fn link_all_steps(path: &Path) -> Vec<LinkedStep> {
    let index_directory = tempfile::tempdir().unwrap();
    // A graph borrows its store, so the store has to outlive this function.
    let store: &Store = Box::leak(Box::new(Store::new(index_directory.path(), 256 << 20).unwrap()));
    let (volume, task) = (Volume::scan(path).unwrap(), TaskContext::default());
    store.indexer.index_runs(volume.runs(), &task).unwrap();
    let mut steps = Vec::new();
    for run in volume.runs() {
        for info in run.get_steps().iter().filter(|info| info.id.iteration.is_some()) {
            let graph = StepGraph::new(store, store.steps.load_step(run, info.id, &task).unwrap());
            // Reads the graph files now, because the caller may delete a temporary dump.
            graph.dataflow();
            steps.push(LinkedStep { graph });
        }
    }
    steps
}

pub fn link_step(path: &Path, iteration: usize) -> LinkedStep {
    link_all_steps(path).swap_remove(iteration)
}

/// Formats `call` as its unscoped name, with `#N` for a later occurrence.
pub fn format_call(call: Call<'_>) -> String {
    let name = call.op_name();
    let short_name = if name.contains("-op") { name.rsplit('_').next().unwrap() } else { name };
    match call.occurrence() {
        0 => short_name.to_owned(),
        occurrence => format!("{short_name}#{occurrence}"),
    }
}

impl LinkedStep {
    pub fn structure(&self) -> &StepStructure {
        self.graph.structure()
    }

    pub fn dataflow(&self) -> &Dataflow {
        self.graph.dataflow()
    }

    /// Returns the first call whose name ends with `name`, or for `name#1` the second.
    pub fn find_call(&self, name: &str) -> Call<'_> {
        let (name, index) = name.split_once('#').unwrap_or((name, "0"));
        let mut calls =
            self.graph.step().table.calls().filter(|call| call.op_name().ends_with(name));
        calls.nth(index.parse().unwrap()).unwrap_or_else(|| panic!("no call {name}"))
    }

    pub fn find_output(&self, name: &str) -> Tensor<'_> {
        self.find_call(name).outputs().next().unwrap()
    }

    pub fn iter_inputs(&self) -> impl Iterator<Item = &InputLink> {
        self.graph.step().table.calls().flat_map(|call| self.dataflow().get_inputs(call))
    }

    /// Formats the source of `input`, with `?` after a guess.
    pub fn format_source(&self, input: &InputLink) -> String {
        let get_name = |variable| &self.dataflow().get_variable(variable).name;
        let source = match input.source {
            LinkSource::Output(output) => format_call(self.graph.get_tensor(output).call()),
            LinkSource::State { variable, .. } => format!("state {}", get_name(variable)),
            LinkSource::Batch { variable } => format!("batch {}", get_name(variable)),
            LinkSource::Constant => "constant".to_owned(),
            LinkSource::Undumped { node } => {
                let matched = self.structure().get_node(self.graph.get_call(input.call)).unwrap();
                format!("undumped {}", matched.graph.nodes[node as usize].op_type)
            }
            LinkSource::Unknown => return "unknown".to_owned(),
        };
        if input.is_exact { source } else { format!("{source}?") }
    }

    pub fn list_sources(&self, name: &str) -> Vec<String> {
        let inputs = self.dataflow().get_inputs(self.find_call(name));
        inputs.iter().map(|input| self.format_source(input)).collect()
    }

    pub fn iter_results(&self) -> impl Iterator<Item = Tensor<'_>> {
        let tensors = self.graph.step().table.tensors();
        tensors.filter(|tensor| self.dataflow().get_output_use(tensor.id()) == OutputUse::Result)
    }

    pub fn list_results(&self) -> Vec<String> {
        self.iter_results().map(|tensor| format_call(tensor.call())).collect()
    }
}
