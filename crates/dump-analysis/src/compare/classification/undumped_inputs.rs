//! Estimates the inputs that a call read and that are not among its dumped tensors.

use super::context::StepContext;
use super::input_errors::{InputErrors, Source};
use super::operand::Operand;
use super::undumped_error::propagate_through_undumped_calls;
use crate::compare::calls::{CallInfo, find_declared_dataflow, is_parameter_or_constant};
use crate::compare::matching::CallPair;
use crate::compare::measurement::{RelativeError, TensorDifference};
use dump_core::model::{Call, CallId, Tensor, TensorId};
use dump_graph::{CallRole, Dataflow, LinkSource};
use dump_ops::Function;

/// Adds the differing tensors that `call` read without dumping them.
pub fn add_undumped_sources(
    context: &StepContext<'_>,
    call: Call<'_>,
    info: &CallInfo,
    inputs: &mut InputErrors,
) {
    if context.differing.nodes.is_empty() {
        return;
    }
    let graph = context.graphs.target;
    let mut tensors = context.step.links.get_undumped_producers(call.id()).to_vec();
    if info.is_backward_hook
        && let Some(forward_call) = graph.structure().get_forward_call(call)
    {
        tensors.extend(graph.get_call(forward_call).tensors().map(Tensor::id));
    }
    let nodes = tensors.iter().filter_map(|&tensor| context.differing.find_node(tensor));
    inputs.sources.extend(nodes.map(|node| Source { node, is_guessed: false }));
    let has_unknown_inputs = call.inputs().next().is_none()
        && !is_parameter_or_constant(call)
        && find_declared_dataflow(graph, call.id()).is_none();
    if has_unknown_inputs && let Some(node) = context.differing.find_open_node() {
        inputs.sources.push(Source { node, is_guessed: true });
    }
}

/// Adds the inputs that other calls show. If the errors of some remain unknown, raises every float
/// operand's error to the accumulated level.
pub fn add_undumped_inputs(context: &StepContext<'_>, pair: &CallPair, inputs: &mut InputErrors) {
    let (graph, call) = (context.graphs.target, pair.ids.target);
    let mut are_all_known = inputs.are_dumped && pair.info.traits.role != CallRole::Container;
    let mut has_undumped_producer = false;
    if pair.info.is_backward_hook {
        match graph.structure().get_forward_call(call) {
            Some(forward_call) => {
                for tensor in graph.get_call(forward_call).tensors() {
                    add_tensor(context, tensor.id(), inputs);
                }
            }
            None => are_all_known = false,
        }
    } else if !inputs.are_dumped
        && inputs.operands.is_empty()
        && let Some(dataflow) = find_declared_dataflow(graph, call)
    {
        are_all_known = add_linked_inputs(context, dataflow, call, inputs);
        let mut links = dataflow.get_inputs(call).iter();
        has_undumped_producer =
            links.any(|link| matches!(link.source, LinkSource::Undumped { .. }));
    }
    if are_all_known && pair.iter_differences().all(TensorDifference::is_by_values) {
        return;
    }
    let mut min_error = context.accumulated.get_level();
    if !are_all_known {
        min_error = min_error.max(estimate_unknown_input_error(context, pair, inputs));
    }
    if has_undumped_producer {
        min_error = propagate_through_undumped_calls(min_error, &context.accumulated);
    }
    raise_operand_errors(context, min_error, &mut inputs.operands);
}

/// Adds a tensor of another call as an operand. Returns false if it has no counterpart.
fn add_tensor(context: &StepContext<'_>, tensor: TensorId, inputs: &mut InputErrors) -> bool {
    let Some(difference) = context.find_difference(tensor) else {
        inputs.may_differ = true;
        return false;
    };
    inputs.operands.push(match context.differing.find_node(tensor) {
        Some(_) => Operand::from_differing_input(difference),
        None => Operand::new(difference, difference.error),
    });
    inputs.may_differ |= difference.is_unequal;
    true
}

/// Adds the sources of the inputs of `call`. Returns whether the error of each is known.
fn add_linked_inputs(
    context: &StepContext<'_>,
    dataflow: &Dataflow,
    call: CallId,
    inputs: &mut InputErrors,
) -> bool {
    let links = dataflow.get_inputs(call);
    let mut are_all_known = !links.is_empty();
    for link in links {
        are_all_known &= match link.source {
            LinkSource::Output(tensor) => add_tensor(context, tensor, inputs),
            LinkSource::Constant | LinkSource::Batch { .. } => true,
            LinkSource::State { variable, .. } => {
                // The saved value is from after the update, so it gives only the magnitude.
                if let Some(saved) = dataflow.get_variable(variable).saved_tensor
                    && let Some(difference) = context.find_difference(saved)
                {
                    inputs
                        .operands
                        .push(Operand::new(difference, context.estimate_weight_error(difference)));
                }
                false
            }
            LinkSource::Undumped { .. } | LinkSource::Unknown => false,
        };
    }
    are_all_known
}

/// Assumes that an unknown input is a weight, or has the size of one of the call's tensors.
fn estimate_unknown_input_error(
    context: &StepContext<'_>,
    pair: &CallPair,
    inputs: &InputErrors,
) -> RelativeError {
    let operator = pair.info.operator;
    let has_unknown_bias = inputs.operands.is_empty()
        && operator.function() == Function::BiasAddition
        && !operator.is_gradient();
    let mut error = RelativeError::splat(context.undumped.weight_drift);
    for difference in pair.iter_differences() {
        error = error.max(context.accumulated.get_error_by_size(difference.get_element_count()));
        if has_unknown_bias {
            // The length of a bias is that of one of the output's axes.
            for &length in difference.shapes.target.iter().flatten() {
                error = error.max(context.accumulated.get_error_by_size(length));
            }
        }
    }
    error
}

/// If there are no `operands`, the recent outputs substitute for them.
fn raise_operand_errors(
    context: &StepContext<'_>,
    min_error: RelativeError,
    operands: &mut Vec<Operand>,
) {
    if operands.is_empty() {
        operands
            .extend(context.accumulated.recent_outputs.iter().filter(|operand| operand.is_float));
    }
    if operands.is_empty() {
        operands.push(Operand { is_float: true, element_count: 1.0, ..Operand::default() });
    }
    for operand in operands.iter_mut().filter(|operand| operand.is_float) {
        operand.error = operand.error.max(min_error);
    }
}
