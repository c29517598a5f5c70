//! One call with its attributes, its producers and its consumers.

use dump_analysis::tensor_rows::{
    build_source_line, build_tensor_row, find_source_line, locate_tensor,
};
use dump_api::{CallDetail, CallInput, CallOutput, InputSource, LinkedTensor, TensorLocation};
use dump_core::graph::Attribute;
use dump_core::model::{Call, CallId, Tensor, TensorId};
use dump_graph::{InputLink, LinkSource, OutputUse, StepGraph, VariableId, confirm_link};
use dump_store::{Result, TaskContext};

/// The most consumers of one output, and the most backward calls, that are listed.
const MAX_LINKED_CALLS: usize = 32;
/// The most bytes that are read to confirm the inexact links of one call.
const MAX_CONFIRMATION_BYTES: u64 = 32 << 20;
/// The cost of opening a file, as a number of bytes read.
const FILE_OPEN_COST_BYTES: u64 = 64 << 10;

pub fn describe_call(
    graph: &StepGraph<'_>,
    call: Call<'_>,
    task: &TaskContext,
) -> Result<CallDetail> {
    let structure = graph.structure();
    let attributes = structure.list_attributes(call);
    let links = confirm_inputs(graph, call, task)?;
    let backward_calls = structure.iter_backward_calls(call.id()).take(MAX_LINKED_CALLS);
    Ok(CallDetail {
        full_name: structure.get_full_name(call).to_owned(),
        scope: structure.get_scope(call).to_owned(),
        source: find_source_line(structure, call),
        stack: structure.get_stack(call).into_iter().cloned().collect(),
        inputs: links.iter().map(|link| describe_input(graph, link, &attributes)).collect(),
        outputs: call.outputs().map(|output| describe_output(graph, output)).collect(),
        forward: structure.get_forward_call(call).and_then(|id| link_to_call(graph, id, true)),
        backward: backward_calls.filter_map(|id| link_to_call(graph, id, true)).collect(),
        file_errors: structure.list_errors(),
        attributes,
    })
}

/// Returns the inputs of `call`. Inexact links are confirmed by content, in slot order, until
/// [`MAX_CONFIRMATION_BYTES`] is reached.
fn confirm_inputs(
    graph: &StepGraph<'_>,
    call: Call<'_>,
    task: &TaskContext,
) -> Result<Vec<InputLink>> {
    let dataflow = graph.dataflow();
    let mut links = Vec::new();
    let mut total_bytes = 0u64;
    for link in dataflow.get_inputs(call) {
        if let Some(tensor) = link.tensor
            && !link.is_exact
        {
            // The input, its presumed producer and each candidate are read.
            let file_count = 2 + dataflow.get_candidates(link).len() as u64;
            let file_bytes =
                graph.get_tensor(tensor).byte_count.saturating_add(FILE_OPEN_COST_BYTES);
            total_bytes = total_bytes.saturating_add(file_bytes.saturating_mul(file_count));
        }
        if total_bytes <= MAX_CONFIRMATION_BYTES {
            links.push(confirm_link(graph.store(), graph.step(), dataflow, link, task)?);
        } else {
            links.push(link.clone());
        }
    }
    Ok(links)
}

fn describe_input(graph: &StepGraph<'_>, link: &InputLink, attributes: &[Attribute]) -> CallInput {
    let structure = graph.structure();
    let mut candidates = Vec::new();
    if !link.is_exact {
        for &candidate in graph.dataflow().get_candidates(link) {
            if Some(candidate) != link.get_producer() {
                candidates.push(link_to_tensor(graph, candidate, false));
            }
        }
    }
    CallInput {
        slot: link.slot,
        name: structure.get_input_name(graph.get_call(link.call), link.slot).map(str::to_owned),
        row: link.tensor.map(|id| build_tensor_row(graph.step(), structure, graph.get_tensor(id))),
        source: describe_source(graph, link, attributes),
        is_exact: link.is_exact,
        candidates,
        is_overwritten: link.is_overwritten,
        differs_from_producer: link.is_altered,
    }
}

fn describe_source(
    graph: &StepGraph<'_>,
    link: &InputLink,
    attributes: &[Attribute],
) -> InputSource {
    match link.source {
        LinkSource::Output(output) => {
            InputSource::Output { producer: Box::new(link_to_tensor(graph, output, link.is_exact)) }
        }
        LinkSource::State { variable, .. } => {
            let (name, saved) = describe_variable(graph, variable);
            InputSource::State { name, saved }
        }
        LinkSource::Batch { variable } => {
            let (name, saved) = describe_variable(graph, variable);
            InputSource::Batch { name, saved }
        }
        LinkSource::Constant => {
            let attribute = attributes.iter().find(|attribute| attribute.slot == Some(link.slot));
            InputSource::Constant { value: attribute.map(|attribute| attribute.value.clone()) }
        }
        LinkSource::Undumped { node } => {
            let (structure, call) = (graph.structure(), graph.get_call(link.call));
            let Some(reader) = structure.get_node(call) else {
                return InputSource::Unknown;
            };
            InputSource::Undumped {
                full_name: reader.graph.nodes[node as usize].full_name.clone(),
                source: structure.get_node_source(call, node).map(build_source_line),
            }
        }
        LinkSource::Unknown => InputSource::Unknown,
    }
}

/// Returns the name of a variable, and the location of the tensor in which the dump saved it.
fn describe_variable(graph: &StepGraph<'_>, id: VariableId) -> (String, Option<TensorLocation>) {
    let variable = graph.dataflow().get_variable(id);
    let saved_tensor = variable.saved_tensor.map(|id| graph.get_tensor(id));
    (variable.name.clone(), saved_tensor.map(|tensor| locate_tensor(graph, tensor)))
}

fn describe_output(graph: &StepGraph<'_>, output: Tensor<'_>) -> CallOutput {
    let dataflow = graph.dataflow();
    let mut readers: Vec<&InputLink> = match dataflow.find_variable(output.id()) {
        Some(variable) => dataflow.iter_variable_readers(variable).collect(),
        None => dataflow.iter_readers(output.id()).collect(),
    };
    readers.dedup_by_key(|link| link.call);
    let listed = readers.iter().take(MAX_LINKED_CALLS);
    CallOutput {
        row: build_tensor_row(graph.step(), graph.structure(), output),
        usage: convert_output_use(dataflow.get_output_use(output.id())),
        consumers: listed
            .filter_map(|link| link_to_call(graph, link.call, link.is_exact))
            .collect(),
        consumer_count: readers.len() as u64,
    }
}

fn convert_output_use(output_use: OutputUse) -> dump_api::OutputUse {
    match output_use {
        OutputUse::Result => dump_api::OutputUse::Result,
        OutputUse::Read => dump_api::OutputUse::Read,
        OutputUse::ReadUndumped => dump_api::OutputUse::ReadUndumped,
        OutputUse::Unused => dump_api::OutputUse::Unused,
        OutputUse::Unknown => dump_api::OutputUse::Unknown,
    }
}

/// Links to the first output of a call or, if it has none, to its first input.
fn link_to_call(graph: &StepGraph<'_>, id: CallId, is_exact: bool) -> Option<LinkedTensor> {
    let call = graph.get_call(id);
    let tensor = call.outputs().chain(call.inputs()).next()?;
    Some(link_to_tensor(graph, tensor.id(), is_exact))
}

fn link_to_tensor(graph: &StepGraph<'_>, id: TensorId, is_exact: bool) -> LinkedTensor {
    let tensor = graph.get_tensor(id);
    LinkedTensor {
        location: locate_tensor(graph, tensor),
        source: find_source_line(graph.structure(), tensor.call()),
        non_finite: tensor.infer_non_finite(),
        is_exact,
    }
}
