//! The loss scale of mixed-precision training, and the overflow check that goes with it.

use crate::call_traits::get_non_finite;
use crate::step_graph::StepGraph;
use crate::variable_names::{VariableKind, classify_variable_name};
use dump_core::model::{Call, CallId, CallKind, Phase, Tensor};
use dump_core::{DType, Stat};
use dump_ops::{Function, OperatorKind};
use dump_store::get_capture_info;

/// The tolerance on the base-2 logarithm of a power of two. Reported values have six digits.
const POWER_OF_TWO_TOLERANCE: f64 = 1e-4;

/// Whether a call of `kind` named `op_name` is the saved loss scale.
pub fn is_loss_scale_parameter(kind: CallKind, op_name: &str) -> bool {
    kind == CallKind::Parameter && classify_variable_name(op_name) == VariableKind::LossScale
}

/// Returns the loss scale that a tensor with the extremes `min` and `max` shows, if any.
///
/// The tensor is either the saved loss scale (`is_parameter`) or a gradient at the start of the
/// backward pass. It must be constant, and a gradient must also be a power of two.
pub fn infer_loss_scale(min: f64, max: f64, is_parameter: bool) -> Option<f64> {
    let exponent = max.abs().log2();
    let is_power_of_two = (exponent - exponent.round()).abs() < POWER_OF_TWO_TOLERANCE;
    if min == max && max.is_finite() && (is_parameter || is_power_of_two) {
        Some(max.abs())
    } else {
        None
    }
}

/// What a step shows of a loss scaler whose overflow check is not in the dump, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ScalerEvidence {
    None,
    /// Gradients are float16, which is rarely trained without a scaler.
    Float16Gradients,
    /// The loss is scaled, possibly by a constant and without a check.
    ScaledLoss,
    /// An API call inverts the scale after the backward pass. GradScaler and Megatron do so for
    /// the call that unscales and checks the gradients, which msprobe does not hook.
    Unscaling,
}

pub fn find_scaler_evidence(graph: &StepGraph<'_>) -> ScalerEvidence {
    let (mut evidence, mut has_backward_call) = (ScalerEvidence::None, false);
    for call in graph.step().table.calls() {
        let is_backward = graph.structure().get_phase(call) == Some(Phase::Backward);
        has_backward_call |= is_backward;
        let is_parameter = is_loss_scale_parameter(call.kind(), call.op_name());
        let has_scale = || call.tensors().any(|tensor| is_raised_scale(tensor, is_parameter));
        let is_float16 =
            |tensor: Tensor<'_>| tensor.declared_dtype.or(tensor.dtype) == Some(DType::Float16);
        evidence = evidence.max(if (is_backward || is_parameter) && has_scale() {
            ScalerEvidence::ScaledLoss
        } else if is_backward && call.tensors().any(is_float16) {
            ScalerEvidence::Float16Gradients
        } else if has_backward_call && has_scale() && is_hooked_reciprocal(graph, call) {
            ScalerEvidence::Unscaling
        } else {
            ScalerEvidence::None
        });
    }
    evidence
}

/// Whether `tensor` is a float scalar that shows a loss scale above 1.
fn is_raised_scale(tensor: Tensor<'_>, is_parameter: bool) -> bool {
    if tensor.element_count() != Some(1) || !tensor.dtype.is_some_and(DType::is_float) {
        return false;
    }
    let scale =
        tensor.stats.get(Stat::Max).and_then(|value| infer_loss_scale(value, value, is_parameter));
    scale.is_some_and(|scale| scale > 1.0)
}

fn is_hooked_reciprocal(graph: &StepGraph<'_>, call: Call<'_>) -> bool {
    get_capture_info(call).is_hooked()
        && graph.get_operator(call.id()).function() == Function::Reciprocal
}

/// Whether a loss scaler's overflow check saw the step's non-finite values.
///
/// `first_call` is the first call that produced one. If no gradient has one, a plain predicate
/// such as `isnan` is taken to be part of the model, and not of a loss scaler.
pub fn has_overflow_check(
    graph: &StepGraph<'_>,
    first_call: CallId,
    has_non_finite_gradient: bool,
) -> bool {
    let dataflow = graph.dataflow();
    let calls = graph.step().table.calls().skip(first_call.index());
    let mut checks = calls.filter(|&call| dataflow.get_traits(call).has_kind(OperatorKind::Check));
    checks.any(|check| match graph.get_operator(check.id()).function() {
        // A device's status register is read with no tensor as an input.
        Function::OverflowStatus => true,
        Function::FinitePredicate if !has_non_finite_gradient => false,
        _ => may_read_non_finite(graph, check),
    })
}

fn may_read_non_finite(graph: &StepGraph<'_>, call: Call<'_>) -> bool {
    let dataflow = graph.dataflow();
    let mut values =
        dataflow.iter_read_inputs(call).filter_map(|input| dataflow.find_input_value(input));
    dataflow.get_inputs(call).is_empty()
        || call.inputs().any(|input| input.infer_non_finite().has_any())
        || values.any(|value| get_non_finite(graph.get_tensor(value)).has_any())
}

#[cfg(test)]
mod tests {
    use super::infer_loss_scale;

    #[test]
    fn a_gradient_shows_the_scale_only_as_a_constant_power_of_two() {
        assert_eq!(infer_loss_scale(-1024.0, -1024.0, false), Some(1024.0));
        assert_eq!(infer_loss_scale(1.67772e7, 1.67772e7, false), Some(1.67772e7));
        assert_eq!(infer_loss_scale(1000.0, 1000.0, false), None);
        assert_eq!(infer_loss_scale(1000.0, 1000.0, true), Some(1000.0));
        assert_eq!(infer_loss_scale(512.0, 1024.0, true), None);
    }
}
