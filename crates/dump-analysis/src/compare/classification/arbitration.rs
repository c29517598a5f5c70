//! Recomputes a suspect call on each side from that side's own inputs.

use super::context::StepContext;
use super::error_bound::MIN_AVERAGED_COUNT;
use super::input_errors::InputErrors;
use super::result_bounds::ErrorBounds;
use crate::compare::matching::{CallPair, TensorPair};
use crate::compare::precision::MATERIAL_ERROR;
use crate::compare::sides::{Side, Sides};
use crate::verify::{CallVerdict, verify_call};
use dump_core::model::{CallId, Io};
use dump_graph::CallRole;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arbitration {
    /// Both kernels are correct and have equal arguments, so the call only propagated an error.
    BothCorrect,
    /// Only the kernel of this side is wrong.
    Wrong(Side),
}

/// Returns `None` unless `result` is suspect and a recomputation decides. A result is suspect if
/// its inputs are equal, if its error is material or more than a well-conditioned operator would
/// give it, or if the call adds a factor, which rounding rarely does.
pub fn arbitrate_result(
    context: &StepContext<'_>,
    call: &CallPair,
    result: &TensorPair,
    inputs: &InputErrors,
    bounds: &ErrorBounds,
) -> Option<Arbitration> {
    let difference = &result.difference;
    let adds_factor = difference.get_element_count() >= MIN_AVERAGED_COUNT
        && difference.is_mostly_scaled(bounds.input_error.l2);
    let is_large = difference.error.exceeds(bounds.base) || difference.error.l2 > MATERIAL_ERROR;
    let is_suspect = !inputs.may_differ || adds_factor || is_large;
    let is_replayable = matches!(call.info.traits.role, CallRole::Operator(kind) if !kind.is_communication())
        && context.graphs.target.get_tensor(result.ids.target).io == Io::Output
        && difference.is_by_values()
        && inputs.agree_pairwise();
    if !is_suspect
        || !is_replayable
        || context.accumulated.has_diverged()
        || context.has_changed_argument(call)
    {
        return None;
    }
    let are_correct =
        Sides::from_fn(|side| replay_call(context, side, call.ids[side])).transpose()?;
    // Without recorded arguments, each side may be correct for a different choice of them.
    let has_arguments = |side: Side| {
        call.info.is_hooked || context.graphs[side].structure().has_node(call.ids[side])
    };
    match (are_correct.target, are_correct.reference) {
        (true, true) if Side::BOTH.into_iter().all(has_arguments) => Some(Arbitration::BothCorrect),
        (false, true) => Some(Arbitration::Wrong(Side::Target)),
        (true, false) => Some(Arbitration::Wrong(Side::Reference)),
        _ => None,
    }
}

/// Returns whether the results of `call` are correct, or `None` if they cannot be recomputed.
fn replay_call(context: &StepContext<'_>, side: Side, call: CallId) -> Option<bool> {
    // Measurement has reported an unreadable file, and the pipeline checks for cancellation.
    match verify_call(context.graphs[side], call, false, context.step.matching.task).ok()? {
        CallVerdict::Verified(_) => Some(true),
        CallVerdict::Mismatched(_) => Some(false),
        CallVerdict::Unsupported(_) => None,
    }
}
