//! Decides whether a result agrees again although its call reads tensors that differ.
//!
//! Equivalent computations cancel their difference at once. The error of a fault only fades, as
//! when a branch is added to a larger residual, and still counts once it is as small as rounding.

use super::context::StepContext;
use super::difference_graph::MIN_CANCELLATION;
use super::input_errors::InputErrors;
use super::result_bounds::compute_error_bounds;
use super::sensitivity::Sensitivity;
use crate::compare::matching::{CallPair, TensorPair};
use crate::compare::measurement::{RelativeError, TensorDifference};
use crate::compare::precision::MATERIAL_ERROR;

/// `result` is unequal, and `inputs` has at least one source.
pub fn has_converged(
    context: &StepContext<'_>,
    call: &CallPair,
    result: &TensorPair,
    inputs: &InputErrors,
) -> bool {
    let difference = &result.difference;
    let sources = inputs.sources.iter().map(|source| &context.differing.nodes[source.node]);
    let is_uncertain = sources.clone().all(|source| source.is_uncertain);
    let mut measured = sources.clone().filter_map(|source| context.find_difference(source.tensor));
    if context.has_tolerance
        || (call.has_same_operator()
            && !is_uncertain
            && measured.any(|source| is_carried(call, source, difference)))
    {
        return false;
    }
    let noise =
        sources.fold(context.accumulated.get_level(), |noise, source| noise.max(source.noise));
    let mut rounded = inputs.clone();
    for operand in &mut rounded.operands {
        *operand = operand.limit_to_rounding(noise);
    }
    let bounds = compute_error_bounds(context, call, result, &rounded);
    // Statistics show a random part of an error, so a drop proves no cancellation. They must fall
    // to the earlier noise, unless something in the call can compensate for its inputs.
    let may_compensate = || {
        inputs.is_restructured
            || inputs.is_rewired
            || inputs.has_external_difference
            || context.has_changed_argument(call)
    };
    let bound = if difference.is_by_values() || is_uncertain || may_compensate() {
        bounds.total.min(bounds.base.max(RelativeError { l2: MATERIAL_ERROR, peak: f64::MAX }))
    } else {
        context.compute_bound(result, noise, None)
    };
    !difference.error.exceeds(bound)
}

/// Whether the error of `result` is of the order of that of `source`, which its call reads.
fn is_carried(call: &CallPair, source: &TensorDifference, result: &TensorDifference) -> bool {
    let keeps_absolute_error = Sensitivity::from_operator(call.info.operator)
        == Sensitivity::Absolute
        && source.get_element_count() == result.get_element_count();
    let absolute_gain =
        if keeps_absolute_error { result.compute_rms() / source.compute_rms() } else { 1.0 };
    result.error.l2 * absolute_gain.max(1.0) * MIN_CANCELLATION >= source.error.l2
        && source.error.l2.is_finite()
}
