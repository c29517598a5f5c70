//! Dataflow queries on a step that may have been loaded without statistics.

use crate::compare::calls::find_declared_dataflow;
use crate::tensor_rows::find_source_line;
use dump_api::SourceLine;
use dump_core::model::{Call, CallId, Tensor, TensorId};
use dump_graph::{InputLink, StepGraph};
use dump_store::{Step, TaskContext};

/// The number of producers that are searched for a source line.
const MAX_SOURCE_DISTANCE: usize = 4;

/// Returns the calls that wrote the variable that is saved as `saved_tensor`, in execution order.
/// Returns `None` if the dump has no write to any variable.
pub fn list_writers(
    graph: &StepGraph<'_>,
    saved_tensor: TensorId,
    task: &TaskContext,
) -> Option<Vec<CallId>> {
    let has_graph_files = graph.step().table.calls().any(|call| graph.structure().has_node(call));
    let linked = load_linkable_graph(graph, has_graph_files, task)?;
    let dataflow = linked.dataflow();
    if dataflow.iter_variables().all(|(_, variable)| variable.writers.is_empty()) {
        return None;
    }
    let saved_tensor = translate_tensor(graph.get_tensor(saved_tensor), linked.step())?;
    let writers = &dataflow.get_variable(dataflow.find_variable(saved_tensor.id())?).writers;
    writers.iter().map(|&writer| translate_call(linked.get_call(writer), graph.step())).collect()
}

/// Returns the source line of the nearest call that `call` depends on and that has one.
pub fn find_nearby_source(graph: &StepGraph<'_>, mut call: CallId) -> Option<SourceLine> {
    for _ in 0..MAX_SOURCE_DISTANCE {
        let links = find_declared_dataflow(graph, call)?.get_inputs(call);
        call = graph.get_owner(links.iter().find_map(InputLink::get_producer)?);
        if let Some(source) = find_source_line(graph.structure(), graph.get_call(call)) {
            return Some(source);
        }
    }
    None
}

/// Returns the step of `graph` in a form that can be linked. Without graph files, links require
/// statistics, so the step is indexed. Its ids may then differ from those of `graph`.
fn load_linkable_graph<'a>(
    graph: &StepGraph<'a>,
    has_graph_files: bool,
    task: &TaskContext,
) -> Option<StepGraph<'a>> {
    let (store, step) = (graph.store(), graph.step());
    if has_graph_files {
        return Some(StepGraph::new(store, step.clone()));
    }
    Some(StepGraph::new(store, store.steps.load_step(&step.run, step.id, task).ok()?))
}

/// Finds `tensor` in `step`, which is another load of the tensor's own step.
fn translate_tensor<'a>(tensor: Tensor<'_>, step: &'a Step) -> Option<Tensor<'a>> {
    step.find_tensor(tensor.key()).ok()
}

fn translate_call(call: Call<'_>, step: &Step) -> Option<CallId> {
    Some(translate_tensor(call.tensors().next()?, step)?.call().id())
}
