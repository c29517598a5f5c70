//! Decides whether a loss scaler skipped a step in which a gradient is non-finite.

use super::evidence::IterationEvidence;
use super::reachability::has_undumped_check;
use super::recovery::{Recovery, check_recovery};
use crate::diagnosis::steps::{ExecutionCache, TraceLocation};
use dump_graph::loss_scale::{ScalerEvidence, find_scaler_evidence};
use dump_store::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// The dump has an overflow check, or a sign of one and finite weights afterward.
    Skipped,
    /// The loss is scaled, but nothing shows a check or the weights afterward.
    Unknown,
    /// Only a later healthy iteration can show that the update was skipped.
    PossiblySkipped,
    NotSkipped,
}

/// Whether an overflow check saw the values of `origin`, as the dump or its graph shows.
/// `is_gradient` is the answer if only a later step could confirm a check in the graph.
pub fn is_checked(
    execution: &ExecutionCache<'_>,
    evidence: IterationEvidence<'_>,
    origin: TraceLocation,
    is_gradient: bool,
) -> Result<bool> {
    if evidence.has_dumped_overflow_check() {
        return Ok(true);
    }
    if !has_undumped_check(&*execution.load_graph(origin.step)?, origin.call) {
        return Ok(false);
    }
    Ok(match check_recovery(execution, origin.step)? {
        Recovery::Recovered => true,
        Recovery::NotRecovered | Recovery::NonFiniteWeights => false,
        Recovery::NoLaterStep => is_gradient,
    })
}

/// Infers what became of the update after the gradient overflow at `origin`, if no check was
/// recorded. `was_optimizer_called` says whether a hooked optimizer received the gradient. A fused
/// one can skip the update itself, so only finite weights afterward count then.
pub fn infer_update(
    execution: &ExecutionCache<'_>,
    origin: TraceLocation,
    was_optimizer_called: bool,
) -> Result<Update> {
    let scaler = find_scaler_evidence(&*execution.load_graph(origin.step)?);
    if scaler == ScalerEvidence::None {
        return Ok(Update::NotSkipped);
    }
    Ok(match (check_recovery(execution, origin.step)?, scaler) {
        (Recovery::Recovered, _) => Update::Skipped,
        (Recovery::NonFiniteWeights, _) => Update::NotSkipped,
        _ if was_optimizer_called => Update::NotSkipped,
        (Recovery::NoLaterStep, ScalerEvidence::Unscaling) => Update::Skipped,
        (Recovery::NoLaterStep, ScalerEvidence::ScaledLoss) => Update::Unknown,
        _ => Update::PossiblySkipped,
    })
}
