//! Classifies the impact of a non-finite tensor by what reads it.

use super::sink::Sink;
use crate::diagnosis::steps::NonFiniteGraph;
use crate::diagnosis::steps::graph_queries::{
    get_element_count, has_kind, has_outputs, has_undumped_outputs, is_after_forward, is_backward,
    is_hooked, is_scalar, may_feed_later_graph,
};
use dump_api::Impact;
use dump_core::model::{CallId, CallKind, Io, TensorId};
use dump_graph::{CallRole, OutputUse};
use dump_ops::{Function, OperatorKind};
use itertools::Itertools;

/// Returns the impact of the product `tensor` and the name of the criterion, if it has an impact.
pub fn classify_product(
    graph: &NonFiniteGraph<'_>,
    tensor: TensorId,
) -> Option<(Impact, &'static str)> {
    let (record, call) = (graph.get_tensor(tensor), graph.get_owner(tensor));
    if record.call().overflow().is_some() && !record.infer_non_finite().has_any() {
        return Some((Impact::Overflow, "overflow_record"));
    }
    match record.kind {
        CallKind::Standalone => return Some((Impact::Unobserved, "loose_tensor")),
        CallKind::Gradient => return Some((Impact::Result, "parameter_gradient")),
        _ => {}
    }
    match graph.get_traits(call).role {
        CallRole::Operator(OperatorKind::Optimizer) => Some((Impact::State, "optimizer_result")),
        CallRole::SavedValue | CallRole::Operator(OperatorKind::Check | OperatorKind::Send) => None,
        _ if record.io == Io::Input || graph.dataflow().get_original(tensor).is_some() => None,
        _ => classify_output(graph, tensor),
    }
}

fn classify_output(graph: &NonFiniteGraph<'_>, output: TensorId) -> Option<(Impact, &'static str)> {
    match graph.dataflow().get_output_use(output) {
        OutputUse::Result => {
            let element_count = get_element_count(graph, output);
            if may_feed_later_graph(graph, graph.get_owner(output), element_count) {
                Some((Impact::Unobserved, "argument_of_later_graph"))
            } else {
                Some((Impact::Result, "step_result"))
            }
        }
        OutputUse::ReadUndumped => Some((Impact::Unobserved, "undumped_reader")),
        OutputUse::Unknown => Some((Impact::Unobserved, "unknown_readers")),
        OutputUse::Read => classify_read_output(graph, output),
        OutputUse::Unused => None,
    }
}

/// A NaN that has readers is still a result if they only inspect it, as they do a loss, or if it
/// decides a prediction.
fn classify_read_output(
    graph: &NonFiniteGraph<'_>,
    output: TensorId,
) -> Option<(Impact, &'static str)> {
    if !graph.get_non_finite(output).nan {
        return None;
    }
    let readers = graph.dataflow().iter_readers(output).map(|input| input.call).collect_vec();
    let chooses_index =
        |&call: &CallId| graph.get_operator(call).function() == Function::IndexChoice;
    if readers.is_empty() {
        None
    } else if readers.iter().all(|&reader| only_inspects(graph, reader, output)) {
        Some((Impact::Result, "only_inspected"))
    } else if readers.iter().any(chooses_index) {
        Some((Impact::Result, "decides_prediction"))
    } else {
        None
    }
}

/// Whether `reader` tests the scalar `output` for finiteness, or converts it to a Python value.
fn only_inspects(graph: &NonFiniteGraph<'_>, reader: CallId, output: TensorId) -> bool {
    if has_kind(graph, reader, OperatorKind::Check) {
        return is_scalar(graph, output) && !graph.structure().has_node(reader);
    }
    has_kind(graph, reader, OperatorKind::Compute)
        && !has_outputs(graph, reader)
        && !is_after_forward(graph, reader)
        && is_hooked(graph, reader)
}

/// Finds the gradients that only an overflow check reads. They never reach a weight, but their
/// origin shows whether a lower loss scale can end the skipped updates.
pub fn find_checked_gradients(graph: &NonFiniteGraph<'_>) -> Vec<Sink> {
    let is_only_checked = |&tensor: &TensorId| {
        let mut readers = graph.dataflow().iter_readers(tensor).peekable();
        is_backward(graph, graph.get_owner(tensor))
            && readers.peek().is_some()
            && readers.all(|input| has_kind(graph, input.call, OperatorKind::Check))
    };
    let gradients = graph.products().iter().copied().filter(is_only_checked);
    gradients.map(|tensor| Sink::new(graph, tensor, Impact::Unobserved, "only_checked")).collect()
}

/// In a dump of inputs only, the last NaN is a sink unless its reader may replace it.
pub fn find_last_read_nan(graph: &NonFiniteGraph<'_>) -> Option<Sink> {
    let tensor = *graph.non_finite_tensors().iter().rfind(|&&tensor| {
        graph.get_tensor(tensor).io == Io::Input && graph.get_non_finite(tensor).nan
    })?;
    let reader = graph.get_owner(tensor);
    let propagates = has_kind(graph, reader, OperatorKind::Compute)
        || has_kind(graph, reader, OperatorKind::View);
    if !propagates || !has_undumped_outputs(graph, reader) {
        return None;
    }
    Some(Sink::new(graph, tensor, Impact::Unobserved, "last_read_nan"))
}

/// Finds the inputs that are non-finite although their producer wrote finite values.
pub fn find_corrupted_inputs(graph: &NonFiniteGraph<'_>) -> Vec<Sink> {
    let mut sinks = Vec::new();
    for &tensor in graph.non_finite_tensors() {
        if let Some(input) = graph.dataflow().find_input(graph.get_tensor(tensor))
            && input.is_altered
            && let Some(output) = input.get_producer()
            && !graph.get_non_finite(output).has_any()
        {
            sinks.push(Sink::new(graph, tensor, Impact::Corruption, "altered_input"));
        }
    }
    sinks
}
