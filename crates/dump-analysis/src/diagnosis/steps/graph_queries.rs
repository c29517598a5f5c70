//! Queries on a [`StepGraph`] that several stages use.

use crate::tensor_rows::find_source_line;
use dump_api::SourceLine;
use dump_core::model::{CallId, CallKind, Io, Phase, TensorId};
use dump_core::{DType, Stat};
use dump_graph::{CallRole, OutputUse, StepGraph, compute_fingerprint};
use dump_ops::{Function, OperatorKind};
use dump_store::get_capture_info;

/// How far rounding can take a probability out of its range: one bfloat16 ULP above 1.
const PROBABILITY_TOLERANCE: f64 = 1.0 / 128.0;

/// Iterates over the calls of the step in execution order.
pub fn iter_calls(graph: &StepGraph<'_>) -> impl DoubleEndedIterator<Item = CallId> + use<> {
    (0..graph.step().table.calls().len()).map(CallId::from_index)
}

/// Iterates over the calls before `call` in execution order.
pub fn iter_calls_before(call: CallId) -> impl DoubleEndedIterator<Item = CallId> {
    (0..call.index()).map(CallId::from_index)
}

pub fn has_kind(graph: &StepGraph<'_>, call: CallId, kind: OperatorKind) -> bool {
    graph.get_traits(call).has_kind(kind)
}

pub fn is_saved_value(graph: &StepGraph<'_>, call: CallId) -> bool {
    graph.get_traits(call).role == CallRole::SavedValue
}

/// Whether the output of `call` can come from another rank.
pub fn is_inbound_transfer(graph: &StepGraph<'_>, call: CallId) -> bool {
    graph.get_traits(call).receives_data()
}

/// Whether a Python hook recorded `call`, as opposed to the runtime's kernel dump.
pub fn is_hooked(graph: &StepGraph<'_>, call: CallId) -> bool {
    get_capture_info(graph.get_call(call)).is_hooked()
}

pub fn is_backward(graph: &StepGraph<'_>, call: CallId) -> bool {
    graph.structure().get_phase(call) == Some(Phase::Backward)
}

pub fn is_after_forward(graph: &StepGraph<'_>, call: CallId) -> bool {
    matches!(graph.structure().get_phase(call), Some(Phase::Backward | Phase::Optimizer))
}

/// Whether `call` is an optimizer, or an operator that runs as a part of one.
pub fn is_in_optimizer(graph: &StepGraph<'_>, call: CallId) -> bool {
    has_kind(graph, call, OperatorKind::Optimizer)
        || graph.structure().get_phase(call) == Some(Phase::Optimizer)
}

pub fn has_outputs(graph: &StepGraph<'_>, call: CallId) -> bool {
    graph.get_call(call).outputs().next().is_some()
}

/// Whether `call` is a kernel of which only the inputs were dumped.
pub fn has_undumped_outputs(graph: &StepGraph<'_>, call: CallId) -> bool {
    !has_outputs(graph, call) && !is_hooked(graph, call)
}

pub fn get_element_count(graph: &StepGraph<'_>, tensor: TensorId) -> Option<u64> {
    graph.get_tensor(tensor).element_count()
}

pub fn is_scalar(graph: &StepGraph<'_>, tensor: TensorId) -> bool {
    get_element_count(graph, tensor) == Some(1)
}

pub fn get_source(graph: &StepGraph<'_>, call: CallId) -> Option<SourceLine> {
    find_source_line(graph.structure(), graph.get_call(call))
}

pub fn get_full_name(graph: &StepGraph<'_>, call: CallId) -> String {
    graph.structure().get_full_name(graph.get_call(call)).to_owned()
}

/// Whether `tensor` holds the result of its call: an initialized output, or an input that was
/// written in place. An input also represents a call that has an overflow record and no output.
pub fn is_result_tensor(graph: &StepGraph<'_>, tensor: TensorId) -> bool {
    let tensor = graph.get_tensor(tensor);
    let call = tensor.call();
    let traits = graph.get_traits(call.id());
    match tensor.io {
        Io::Output => !traits.access.is_output_uninitialized(tensor.slot),
        Io::Input => {
            traits.is_input_overwritten(tensor.slot)
                || (call.overflow().is_some() && !has_outputs(graph, call.id()))
        }
    }
}

/// Whether `tensor` may be memory that an unregistered kernel left unwritten: it is a secondary
/// output that nothing is known to read, and the first output is finite.
pub fn is_unread_secondary_output(graph: &StepGraph<'_>, tensor: TensorId) -> bool {
    let record = graph.get_tensor(tensor);
    let call = record.call();
    let is_first_output_finite =
        call.outputs().next().is_some_and(|first| !first.infer_non_finite().has_any());
    if record.io != Io::Output || record.slot == 0 || !is_first_output_finite {
        return false;
    }
    let output_use = graph.dataflow().get_output_use(tensor);
    if graph.structure().has_node(call) {
        return output_use == OutputUse::Unused;
    }
    output_use != OutputUse::Read && !is_hooked(graph, call.id()) && !is_backward(graph, call.id())
}

/// Whether the compiled graph of `call` may return a tensor of `element_count` elements only as
/// an argument of a later graph of the step. A scalar may be the loss, so it never counts.
pub fn may_feed_later_graph(
    graph: &StepGraph<'_>,
    call: CallId,
    element_count: Option<u64>,
) -> bool {
    if !graph.structure().has_node(call) || element_count == Some(1) {
        return false;
    }
    let last_call = graph.step().table.calls().rfind(|call| call.kind() == CallKind::Operator);
    last_call.is_some_and(|last_call| last_call.graph() != graph.get_call(call).graph())
}

/// A plain matrix product is excluded, because both of its operands are often activations.
pub fn is_weight_slot(function: Function, slot: u32) -> bool {
    match function {
        Function::Gather => true,
        Function::Linear | Function::Convolution | Function::Embedding => slot > 0,
        _ => false,
    }
}

/// Returns an extreme of the finite output of the softmax `call`, if it is no probability or, for
/// a log-softmax, no logarithm of one.
pub fn find_invalid_probability(graph: &StepGraph<'_>, call: CallId) -> Option<f64> {
    let (operator, output) = (graph.get_operator(call), graph.get_call(call).outputs().next()?);
    let (min, max) = match operator.function() {
        _ if operator.is_gradient() || output.infer_non_finite().has_any() => return None,
        // The padding of a device layout may hold any value.
        _ if output.is_padded || !output.dtype.is_some_and(DType::is_float) => return None,
        Function::Softmax => (0.0, 1.0),
        Function::LogSoftmax => (f64::NEG_INFINITY, 0.0),
        _ => return None,
    };
    let valid_range = min - PROBABILITY_TOLERANCE..=max + PROBABILITY_TOLERANCE;
    let mut extremes = [Stat::Max, Stat::Min].into_iter().filter_map(|stat| output.stats.get(stat));
    extremes.find(|extreme| !valid_range.contains(extreme))
}

/// Whether `output` shows a receive buffer from before the transfer finished, as it does for
/// `batch_isend_irecv` on gloo: nothing reads it, and it equals an input that nothing produced.
pub fn is_stale_buffer(graph: &StepGraph<'_>, output: TensorId) -> bool {
    let (call, dataflow) = (graph.get_owner(output), graph.dataflow());
    let only_moves_data =
        is_inbound_transfer(graph, call) && graph.get_operator(call).function() == Function::Other;
    if !only_moves_data
        || !is_hooked(graph, call)
        || dataflow.get_output_use(output) != OutputUse::Result
    {
        return false;
    }
    let Some(fingerprint) = compute_fingerprint(graph.get_tensor(output)) else { return false };
    let buffers = dataflow.get_inputs(call).iter().filter(|input| input.get_producer().is_none());
    buffers
        .filter_map(|input| input.tensor)
        .any(|buffer| compute_fingerprint(graph.get_tensor(buffer)) == Some(fingerprint))
}
