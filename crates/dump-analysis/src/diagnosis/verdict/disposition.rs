//! Decides what to do with a finding.

use super::evidence::IterationEvidence;
use super::loss_scaler::{Update, infer_update, is_checked};
use super::reachability::{Reachability, compute_reachability};
use super::recovery::{Recovery, check_recovery};
use crate::diagnosis::explanation::Finding;
use crate::diagnosis::findings::{Confidence, NonFiniteCause};
use crate::diagnosis::steps::ExecutionCache;
use crate::diagnosis::steps::graph_queries::{has_kind, has_outputs, is_backward, is_hooked};
use dump_api::Impact;
use dump_ops::OperatorKind;
use dump_store::Result;

#[derive(Clone, Copy, Debug)]
pub enum Disposition {
    /// The finding is the verdict, and no later iteration is examined.
    Report,
    /// A loss scaler skipped the update, and a lower scale can prevent the fault.
    Skip,
    /// The step counts as skipped if a healthy iteration follows.
    AwaitRecovery,
    /// The weights are intact, but no loss scale can prevent the fault. The finding is the verdict
    /// unless a later one is reported.
    Defer,
    /// The value reaches no dumped result. The finding is the verdict only if there is no other.
    DeferUnconfirmed(Confidence),
    /// The value may be replaced by an undumped call, so it is a gap, and joins the baseline.
    InconclusiveReplaceable,
    /// The dump ends before the value is absorbed or has an impact, so it is a gap.
    Inconclusive,
}

/// `is_truncated` says whether the origin's step is only partly written.
pub fn decide_disposition(
    execution: &ExecutionCache<'_>,
    evidence: IterationEvidence<'_>,
    finding: &Finding,
    is_truncated: bool,
) -> Result<Disposition> {
    let (disposition, criterion) = apply_criteria(execution, evidence, finding, is_truncated)?;
    ::tracing::debug!(criterion, ?disposition, location = ?finding.location, "assessed a finding");
    Ok(disposition)
}

/// [`check_recovery`] loads the next step, so it is called only where its result is decisive.
fn apply_criteria(
    execution: &ExecutionCache<'_>,
    evidence: IterationEvidence<'_>,
    finding: &Finding,
    is_truncated: bool,
) -> Result<(Disposition, &'static str)> {
    let origin = finding.location;
    let is_gradient = is_backward(&*execution.load_graph(origin.step)?, origin.call);
    let is_scale_dependent = is_gradient && !finding.cause.is_domain_error();
    let state = find_state_impact(execution, evidence)?;
    if state == StateImpact::Written {
        return Ok((Disposition::Report, "persistent_impact"));
    }
    if state == StateImpact::None && is_checked(execution, evidence, origin, is_gradient)? {
        return Ok(if is_scale_dependent {
            (Disposition::Skip, "checked_gradient")
        } else if matches!(finding.cause, NonFiniteCause::Overflow(_)) {
            (Disposition::AwaitRecovery, "checked_forward_overflow")
        } else {
            (Disposition::Defer, "checked_fault")
        });
    }
    if is_scale_dependent {
        match infer_update(execution, origin, state == StateImpact::PassedToOptimizer)? {
            Update::Skipped => return Ok((Disposition::Skip, "unrecorded_check")),
            Update::Unknown => return Ok((Disposition::Inconclusive, "scaled_last_step")),
            Update::PossiblySkipped => return Ok((Disposition::AwaitRecovery, "scaled_gradient")),
            Update::NotSkipped => {}
        }
    }
    if state == StateImpact::PassedToOptimizer {
        return Ok((Disposition::Report, "applied_gradient"));
    }
    if has_confirmed_sink(execution, evidence, is_truncated)? {
        return Ok((Disposition::Report, "confirmed_sink"));
    }
    let recovery = check_recovery(execution, origin.step)?;
    if matches!(recovery, Recovery::NotRecovered | Recovery::NonFiniteWeights) {
        return Ok((Disposition::Report, "next_step_not_recovered"));
    }
    let has_only_inf = finding.diagnosis.first_nan.is_none();
    Ok(if may_be_replaced(execution, evidence)? {
        if (has_only_inf && !is_gradient) || is_truncated || recovery == Recovery::Recovered {
            (Disposition::InconclusiveReplaceable, "undumped_replacement")
        } else {
            (Disposition::DeferUnconfirmed(Confidence::Guessed), "replaceable_in_last_step")
        }
    } else if has_only_inf && is_truncated {
        (Disposition::Inconclusive, "inf_in_truncated_step")
    } else {
        (Disposition::DeferUnconfirmed(Confidence::Certain), "unseen_sinks")
    })
}

/// Whether the dump shows the impact of any sink. In a truncated step without a graph, an output
/// that appears to be a result may only lack its readers.
fn has_confirmed_sink(
    execution: &ExecutionCache<'_>,
    evidence: IterationEvidence<'_>,
    is_truncated: bool,
) -> Result<bool> {
    for sink in evidence.iter_tainted_sinks().filter(|sink| sink.impact != Impact::Unobserved) {
        let graph = execution.load_graph(sink.location.step)?;
        if !is_truncated || graph.structure().has_node(sink.location.call) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether an undumped call may replace the value of a sink, and no sink can reach a result.
fn may_be_replaced(
    execution: &ExecutionCache<'_>,
    evidence: IterationEvidence<'_>,
) -> Result<bool> {
    let mut is_replaceable = false;
    for sink in evidence.iter_tainted_sinks() {
        let graph = execution.load_graph(sink.location.step)?;
        match compute_reachability(&graph, sink.location.call) {
            Reachability::Result => return Ok(false),
            Reachability::Replaceable => is_replaceable = true,
            Reachability::DumpedCalls => {}
        }
    }
    Ok(is_replaceable)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum StateImpact {
    None,
    /// A hooked optimizer received the value, and the dump does not show its result.
    PassedToOptimizer,
    Written,
}

fn find_state_impact(
    execution: &ExecutionCache<'_>,
    evidence: IterationEvidence<'_>,
) -> Result<StateImpact> {
    let mut state = StateImpact::None;
    let sinks = evidence.iter_tainted_sinks();
    for sink in sinks.filter(|sink| matches!(sink.impact, Impact::State | Impact::Corruption)) {
        let (graph, call) = (execution.load_graph(sink.location.step)?, sink.location.call);
        if !has_kind(&graph, call, OperatorKind::Optimizer)
            || !is_hooked(&graph, call)
            || has_outputs(&graph, call)
        {
            return Ok(StateImpact::Written);
        }
        state = StateImpact::PassedToOptimizer;
    }
    Ok(state)
}
