//! The criteria by which a call adds an error to its result.

use super::arbitration::{Arbitration, arbitrate_result};
use super::context::StepContext;
use super::difference_graph::DivergenceCriterion;
use super::error_bound::MIN_AVERAGED_COUNT;
use super::input_errors::InputErrors;
use super::result_bounds::ErrorBounds;
use super::sensitivity::Sensitivity;
use crate::compare::matching::{CallPair, TensorPair};
use crate::compare::measurement::{RelativeError, TensorDifference};
use crate::compare::precision::{
    IMPLEMENTATION_ERROR, MATERIAL_ERROR, find_coarsest_dtype, get_epsilon, is_narrower,
};
use dump_core::model::{CallKind, Io};
use dump_ops::OperatorKind;

/// The fraction of the base bound that applies if an input or an argument is known to differ.
const KNOWN_CHANGE_BOUND_FRACTION: f64 = 0.5;
/// An error is sparse if at most one in this many elements differs.
const SPARSE_ERROR_RATIO: u64 = 100;
/// With fewer rows or columns, the rounding of one number can scale a whole tensor.
const MIN_SCALED_AXIS_LENGTH: u64 = 8;
/// The factor, in units of epsilon, by which rounding one shared number can scale a result.
const SHARED_ROUNDING: f64 = 0.5;
/// The same for a norm that is itself reported in the result's dtype.
const REPORTED_NORM_ROUNDING: f64 = 1.5;

/// Returns the first criterion that `result` meets.
pub fn find_criterion(
    context: &StepContext<'_>,
    call: &CallPair,
    result: &TensorPair,
    inputs: &InputErrors,
    bounds: &ErrorBounds,
) -> Option<DivergenceCriterion> {
    let difference = &result.difference;
    let arbitration = arbitrate_result(context, call, result, inputs, bounds);
    if context.has_tolerance && !matches!(arbitration, Some(Arbitration::Wrong(_))) {
        let may_be_propagated = inputs.has_propagated_difference
            || !inputs.sources.is_empty()
            || (!inputs.are_dumped && context.accumulated.has_diverged());
        return if may_be_propagated { None } else { Some(DivergenceCriterion::OutsideTolerance) };
    }
    let is_noisy = context.rerun_errors.contains_key(&result.ids.reference);
    if let Some(Arbitration::Wrong(side)) = arbitration
        && (!is_noisy || difference.error.exceeds(bounds.total))
    {
        return Some(DivergenceCriterion::WrongKernel(side));
    }
    if difference.error.l2.is_infinite() {
        let is_new = bounds.input_error.l2.is_finite();
        return if is_new { Some(DivergenceCriterion::UnboundedError) } else { None };
    }
    if arbitration != Some(Arbitration::BothCorrect) && difference.error.exceeds(bounds.total) {
        Some(DivergenceCriterion::ExceedsBound)
    } else if !inputs.may_differ && !is_noisy && has_sparse_outliers(difference, bounds.total) {
        Some(DivergenceCriterion::SparseOutliers)
    } else if bounds.scale.is_some_and(|bound| has_scale_error(difference, bound))
        || (!is_noisy && is_scaled_from_equal_inputs(context, call, difference, inputs, bounds))
    {
        Some(DivergenceCriterion::ScaleError)
    } else if inputs.has_external_difference && exceeds_reduced_bound(call, difference, bounds.base)
    {
        Some(DivergenceCriterion::ExternalInput)
    } else if exceeds_reduced_bound(call, difference, bounds.with_call_dtype)
        && context.has_changed_argument(call)
    {
        Some(DivergenceCriterion::ChangedArgument)
    } else if context.accumulated.has_diverged() || !inputs.sources.is_empty() {
        None
    } else if context.has_isolated_narrowing
        && call.has_same_operator()
        && is_narrower(difference.dtypes)
    {
        Some(DivergenceCriterion::NarrowerDtype)
    } else if amplifies_rounding(context, call, result, inputs, bounds) {
        Some(DivergenceCriterion::AmplifiedRounding)
    } else {
        None
    }
}

/// Statistics may show none of the effect of a known change, and that of an optimizer's setting
/// grows with every iteration. In those cases, any error counts.
fn exceeds_reduced_bound(
    call: &CallPair,
    difference: &TensorDifference,
    bound: RelativeError,
) -> bool {
    let is_bounded =
        difference.is_by_values() && !call.info.traits.has_kind(OperatorKind::Optimizer);
    let fraction = if is_bounded { KNOWN_CHANGE_BOUND_FRACTION } else { 0.0 };
    difference.error.exceeds(bound.map(|bound| bound.min(f64::MAX) * fraction))
}

/// Detects elements whose error is large for their own magnitude, but not for the tensor's largest.
fn has_sparse_outliers(difference: &TensorDifference, bound: RelativeError) -> bool {
    let totals = &difference.totals;
    let Some(worst) = totals.largest_deviations.first() else { return false };
    totals.differing_count <= totals.element_count / SPARSE_ERROR_RATIO
        && worst.abs_error() > bound.peak * (worst.reference.abs() + difference.compute_rms())
}

/// Rounding errors are uncorrelated with the values, so this detects a wrong factor that is hardly
/// larger than they are.
fn has_scale_error(difference: &TensorDifference, bound: f64) -> bool {
    let mut axes = difference.shapes.target.iter().flatten();
    let has_rows_and_columns = axes.any(|&length| {
        length.min(difference.get_element_count() / length.max(1)) >= MIN_SCALED_AXIS_LENGTH
    });
    has_rows_and_columns && difference.is_mostly_scaled(bound)
}

/// From equal inputs in one dtype, no operator may scale its result by more than one rounding.
fn is_scaled_from_equal_inputs(
    context: &StepContext<'_>,
    call: &CallPair,
    difference: &TensorDifference,
    inputs: &InputErrors,
    bounds: &ErrorBounds,
) -> bool {
    if !inputs.agree_pairwise()
        || bounds.input_error.l2 > 0.0
        || difference.get_element_count() < MIN_AVERAGED_COUNT
        || difference.signatures.target.find_uniform_value().is_some()
        || !call.iter_differences().all(|each| each.dtypes.are_equal())
    {
        return false;
    }
    let dtype = find_coarsest_dtype(call.iter_differences().map(|each| each.dtypes.target));
    let epsilon = get_epsilon(dtype, difference.compared_by).max(IMPLEMENTATION_ERROR);
    if difference.is_by_values() {
        return difference.is_mostly_scaled(SHARED_ROUNDING * epsilon);
    }
    // Equal statistics imply equal inputs only in runs that have not differed so far.
    let norms = difference.signatures.map(|signature| signature.estimate_norm()).transpose();
    context.step.is_same_graph
        && context.accumulated.get_level().l2 == 0.0
        && norms.is_some_and(|norms| {
            (norms.target / norms.reference - 1.0).abs() > REPORTED_NORM_ROUNDING * epsilon
        })
}

/// Whether rounding becomes a material error in a continuous function of the forward pass, at once
/// or after many calls. In a gradient, an exact value of zero makes that common and benign.
fn amplifies_rounding(
    context: &StepContext<'_>,
    call: &CallPair,
    result: &TensorPair,
    inputs: &InputErrors,
    bounds: &ErrorBounds,
) -> bool {
    let (tensor, difference) =
        (context.graphs.target.get_tensor(result.ids.target), &result.difference);
    difference.error.l2 > MATERIAL_ERROR
        && bounds.input_error.l2 <= MATERIAL_ERROR
        && difference.is_float()
        && (difference.get_element_count() > 1 || call.info.operator.function().is_loss())
        && (tensor.io, tensor.slot, tensor.call().kind()) == (Io::Output, 0, CallKind::Operator)
        && context.step.links.is_forward(call.ids.target)
        && !inputs.has_unequal_index()
        && Sensitivity::from_operator(call.info.operator) != Sensitivity::Step
}
