//! Computes the bounds on the error of a result from the errors of the call's inputs.

use super::amplification::compute_amplified_error;
use super::context::StepContext;
use super::error_bound::{GROWTH_FACTOR, compute_crossing_error};
use super::input_errors::InputErrors;
use super::operand::find_max_error;
use super::sensitivity::Sensitivity;
use super::undumped_error::UNDUMPED_GROWTH_FACTOR;
use crate::compare::calls::CallInfo;
use crate::compare::matching::{CallPair, TensorPair};
use crate::compare::measurement::{RelativeError, TensorDifference};
use crate::compare::precision::{
    FLOAT32_EPSILON, IMPLEMENTATION_ERROR, MATERIAL_ERROR, find_coarsest_dtype,
};
use dump_core::DType;
use dump_core::model::{CallKind, Tensor};

/// The fraction of the base bound that rounding may contribute to a scale error.
const SCALE_BOUND_FRACTION: f64 = 0.5;

pub struct ErrorBounds {
    /// The largest accepted error of an input.
    pub input_error: RelativeError,
    /// The bound that holds for any operator.
    pub base: RelativeError,
    /// `base`, plus what this operator can amplify.
    pub total: RelativeError,
    /// `base`, without the coarser dtypes of other calls if the call is an operator.
    pub with_call_dtype: RelativeError,
    /// The bound on [`TensorDifference::compute_scale_error`], if one can be derived.
    pub scale: Option<f64>,
}

pub fn compute_error_bounds(
    context: &StepContext<'_>,
    call: &CallPair,
    result: &TensorPair,
    inputs: &InputErrors,
) -> ErrorBounds {
    let (tensor, difference) =
        (context.graphs.target.get_tensor(result.ids.target), &result.difference);
    let is_operator = tensor.call().kind() == CallKind::Operator;
    // Otherwise the error may include the rounding of other calls, in any of the step's dtypes.
    let is_isolated = is_operator && inputs.are_dumped && difference.is_by_values();
    let call_dtype =
        find_coarsest_dtype(call.iter_differences().flat_map(|each| each.dtypes.iter().copied()));
    let dtype = match call_dtype {
        Some(_) if is_isolated => call_dtype,
        _ => context.accumulated.coarsest_dtype,
    };
    let input_error = find_max_error(&inputs.operands);
    let base = context.compute_bound(result, input_error, dtype);
    let amplified = compute_call_amplification(&call.info, tensor, difference, inputs, dtype);
    let mut total = base.zip_with(amplified, |base, amplified| base + amplified.max(0.0));
    if difference.is_float()
        && (inputs.is_restructured || tensor.call().kind() == CallKind::Standalone)
    {
        total = total.max(compute_restructured_bound(input_error));
    }
    let mut bounds = ErrorBounds { input_error, base, total, with_call_dtype: base, scale: None };
    if is_operator && !inputs.are_dumped && call_dtype.is_some() {
        bounds.with_call_dtype = context.compute_bound(result, input_error, call_dtype);
    }
    if is_isolated && !Sensitivity::from_operator(call.info.operator).may_rescale() {
        let input_scale_error = inputs.operands.iter().map(|operand| operand.scale_error).sum();
        let rounding =
            context.compute_bound(result, RelativeError::splat(input_scale_error), dtype);
        bounds.scale = Some(input_error.l2 + rounding.l2 * SCALE_BOUND_FRACTION);
    }
    bounds
}

/// Returns the error by which different operators for one function may differ.
pub fn compute_restructured_bound(input_error: RelativeError) -> RelativeError {
    let l2 = IMPLEMENTATION_ERROR + GROWTH_FACTOR * input_error.l2;
    RelativeError { l2, peak: GROWTH_FACTOR * l2.max(input_error.peak) }
}

/// Returns the largest amplified error among the models that apply to the result `tensor`.
fn compute_call_amplification(
    info: &CallInfo,
    tensor: Tensor<'_>,
    difference: &TensorDifference,
    inputs: &InputErrors,
    dtype: Option<DType>,
) -> RelativeError {
    let operands = &inputs.operands[..];
    let float_error = find_max_error(operands.iter().filter(|operand| operand.is_float)).l2;
    // A different index or mask may select any value.
    if inputs.has_unequal_index() {
        return RelativeError::INFINITE;
    }
    let call_kind = tensor.call().kind();
    if call_kind == CallKind::Standalone {
        return RelativeError::ZERO;
    }
    let is_operator = call_kind == CallKind::Operator;
    let sensitivity = match Sensitivity::from_operator(info.operator) {
        // The moments of an optimizer are moving averages.
        Sensitivity::Adaptive if tensor.slot > 0 => Sensitivity::Absolute,
        _ if is_operator && inputs.are_dumped && !difference.is_float() => Sensitivity::Step,
        sensitivity => sensitivity,
    };
    let epsilon = dtype
        .and_then(DType::get_float_limits)
        .map_or(0.0, |limits| limits.epsilon)
        .max(FLOAT32_EPSILON);
    let mut error = compute_amplified_error(sensitivity, operands, difference, epsilon);
    // If the input is inferred, so is the mean that a normalization subtracts.
    if sensitivity == Sensitivity::Normalization
        && !inputs.are_dumped
        && tensor.slot == 0
        && !info.is_after_forward_pass()
    {
        error.l2 = error.l2.min(MATERIAL_ERROR.max(UNDUMPED_GROWTH_FACTOR * float_error));
    }
    if !is_operator {
        error = error.max(compute_amplified_error(
            Sensitivity::Composite,
            operands,
            difference,
            epsilon,
        ));
    }
    if (!is_operator && info.is_backward_hook) || inputs.may_hide_threshold_crossings {
        error = error.max(compute_crossing_error(float_error));
    }
    // The gradient of a broadcast input is a sum over the incoming gradient.
    if info.is_backward_hook
        && let Some(&gradient) = operands.first()
        && gradient.element_count > difference.get_element_count() as f64
    {
        error =
            error.max(compute_amplified_error(Sensitivity::Sum, &[gradient], difference, epsilon));
    }
    error
}
