//! Classifies one result of a call.

use super::context::StepContext;
use super::convergence::has_converged;
use super::criteria::find_criterion;
use super::difference_graph::DivergenceCriterion;
use super::input_errors::InputErrors;
use super::pair_classification::PairClassification;
use super::result_bounds::compute_error_bounds;
use crate::compare::matching::{CallPair, TensorPair};
use dump_api::PairVerdict;

/// The criterion is `None` if the result agrees.
pub type ClassifiedResult = (PairClassification, Option<DivergenceCriterion>);

/// `is_repeated` tells whether an earlier pair has the same elements on both sides.
pub fn classify_result(
    context: &StepContext<'_>,
    call: &CallPair,
    result: &TensorPair,
    inputs: &InputErrors,
    is_repeated: bool,
) -> ClassifiedResult {
    let difference = &result.difference;
    let (mut classification, criterion) = match context.find_trivial_verdict(difference) {
        Some(verdict @ PairVerdict::ShapeMismatch) => {
            (PairClassification::from_verdict(verdict), Some(DivergenceCriterion::ShapeMismatch))
        }
        Some(verdict) => (PairClassification::from_verdict(verdict), None),
        None if is_repeated && context.is_accepted(difference) => {
            (PairClassification::from_verdict(context.classify_accepted(difference)), None)
        }
        None if is_repeated => {
            let classification = PairClassification::from_verdict(PairVerdict::Propagated);
            (classification, Some(DivergenceCriterion::Inherited))
        }
        None => classify_new_result(context, call, result, inputs),
    };
    classification.is_result = true;
    classification.has_equal_inputs = difference.is_unequal
        && inputs.are_dumped
        && !inputs.may_differ
        && !call.info.traits.receives_data()
        && !is_repeated
        && !difference.has_shape_mismatch()
        && difference.dtypes.are_equal()
        && !context.has_changed_argument(call);
    (classification, criterion)
}

/// Classifies an unequal result that repeats no earlier pair.
fn classify_new_result(
    context: &StepContext<'_>,
    call: &CallPair,
    result: &TensorPair,
    inputs: &InputErrors,
) -> ClassifiedResult {
    let error = result.difference.error;
    let bounds = compute_error_bounds(context, call, result, inputs);
    let mut criterion = find_criterion(context, call, result, inputs, &bounds);
    // An accepted error above the base bound is amplified, and not added.
    let is_amplified = criterion.is_none() && error.exceeds(bounds.base);
    let added_error = if is_amplified { 0.0 } else { (error.l2 - bounds.input_error.l2).max(0.0) };
    let verdict = if !inputs.sources.is_empty() {
        if has_converged(context, call, result, inputs) {
            criterion = None;
            context.classify_accepted(&result.difference)
        } else if criterion.is_some() && are_input_errors_measured(call, inputs) {
            PairVerdict::Diverges
        } else {
            criterion = Some(DivergenceCriterion::Inherited);
            PairVerdict::Propagated
        }
    } else if criterion.is_none() {
        context.classify_accepted(&result.difference)
    } else if may_originate_remotely(context, call, inputs) {
        criterion = None;
        PairVerdict::Received
    } else {
        PairVerdict::Diverges
    };
    if matches!(verdict, PairVerdict::Diverges | PairVerdict::Received) {
        let tensor = context.graphs.target.get_tensor(result.ids.target);
        tracing::debug!(
            ?criterion,
            step = %context.graphs.target.step().id,
            call = tensor.call().op_name(),
            io = ?tensor.io,
            slot = tensor.slot,
            ?error,
            input_error = ?bounds.input_error,
            bound = ?bounds.total,
            source_count = inputs.sources.len(),
            "result meets a divergence criterion"
        );
    }
    let classification = PairClassification {
        error_bound: context.get_reported_bound(bounds.total),
        added_error: Some(added_error as f32),
        ..PairClassification::from_verdict(verdict)
    };
    (classification, criterion)
}

/// Whether the unexplained error of a result may have been sent by another rank.
fn may_originate_remotely(
    context: &StepContext<'_>,
    call: &CallPair,
    inputs: &InputErrors,
) -> bool {
    if call.info.is_fused_collective() {
        // A differing weight or argument is a local cause, even if all ranks have it.
        return !inputs.has_external_difference && !context.has_changed_argument(call);
    }
    call.info.traits.receives_data()
}

/// Whether a bound that the inputs give covers everything that differed before `call`.
fn are_input_errors_measured(call: &CallPair, inputs: &InputErrors) -> bool {
    inputs.operands.iter().any(|operand| operand.is_differing)
        && !(inputs.is_rewired
            || inputs.has_external_difference
            || call.info.traits.receives_data())
}
