//! Follows a received value to the rank that sent it.

use super::predecessors::{OriginCandidate, OriginKind};
use super::search::PredecessorSearch;
use crate::diagnosis::findings::Confidence;
use crate::diagnosis::steps::graph_queries::{is_hooked, is_inbound_transfer};
use crate::diagnosis::steps::{ExecutionCache, NonFiniteGraph, NonFinitePattern, TraceLocation};
use dump_api::StepId;
use dump_core::model::CallId;
use dump_graph::{Transfer, compute_fingerprint, masks};
use dump_ops::{Function, OperatorKind};
use dump_store::Result;
use itertools::Itertools;

/// Whether this rank passes a non-finite value into `call`, a collective or a send.
pub fn contributes_non_finite(
    execution: &ExecutionCache<'_>,
    graph: &NonFiniteGraph<'_>,
    call: CallId,
) -> bool {
    let dataflow = graph.dataflow();
    if dataflow.iter_read_inputs(call).any(|input| dataflow.find_input_value(input).is_some()) {
        return graph.iter_non_finite_reads(call).next().is_some();
    }
    // The input is undumped or overwritten, so the rank's first anomaly decides.
    let mut earlier_products = graph.get_products_before(call).iter().copied();
    let first_anomaly =
        earlier_products.find(|&tensor| execution.baseline.is_anomalous(graph, tensor));
    first_anomaly.is_some_and(|tensor| !is_inbound_transfer(graph, graph.get_owner(tensor)))
}

/// Continues on the ranks that passed a non-finite value to the traced receive or collective.
pub fn trace_other_ranks(search: &mut PredecessorSearch<'_, '_>) -> Result<()> {
    let (execution, graph, location) = (search.execution, search.graph, search.location);
    let Some(transfer) = graph.communication().find_transfer(location.call) else { return Ok(()) };
    for step in list_remote_steps(search, |rank| transfer.peers.contains(rank)) {
        let remote_graph = execution.load_graph(step)?;
        if let Some(counterpart) = remote_graph.communication().find_counterpart(transfer)
            && let Some(sender) = locate_contribution(execution, &remote_graph, counterpart.call)
        {
            search.follow_location(sender, Confidence::Certain, "matching_transfer");
        }
    }
    // The peers and the sequence number of a kernel may be unknown.
    if !search.has_predecessors() && !is_hooked(graph, location.call) {
        for step in list_remote_steps(search, |_| true) {
            let remote_graph = execution.load_graph(step)?;
            if let Some(call) = find_counterpart_by_value(search, &remote_graph, transfer)
                && let Some(sender) = locate_contribution(execution, &remote_graph, call)
            {
                search.follow_location(sender, Confidence::Guessed, "transfer_of_equal_values");
            }
        }
    }
    if !search.has_predecessors() {
        classify_transfer_without_sender(search, transfer);
    }
    Ok(())
}

/// Returns one step for each pattern among the other ranks that `includes_rank` accepts.
fn list_remote_steps(
    search: &PredecessorSearch<'_, '_>,
    includes_rank: impl Fn(u32) -> bool,
) -> Vec<StepId> {
    let own_step = search.location.step;
    let steps = search.execution.get_iteration_steps(own_step).iter();
    steps
        .filter(|step| step.id != own_step && includes_rank(step.id.rank))
        .filter_map(|step| Some((NonFinitePattern::from_step(step)?, step.id)))
        .unique_by(|&(pattern, _)| pattern)
        .map(|(_, id)| id)
        .collect()
}

/// Returns the send of `remote_graph` whose input equals the traced tensor, or its collective
/// whose output does.
fn find_counterpart_by_value(
    search: &PredecessorSearch<'_, '_>,
    remote_graph: &NonFiniteGraph<'_>,
    transfer: &Transfer,
) -> Option<CallId> {
    let fingerprint = compute_fingerprint(search.graph.get_tensor(search.location.tensor));
    let is_equal = |tensor| compute_fingerprint(remote_graph.get_tensor(tensor)) == fingerprint;
    let counterpart = remote_graph.communication().iter().find(|remote| {
        if transfer.kind == OperatorKind::Receive {
            remote.kind == OperatorKind::Send
                && remote_graph.iter_non_finite_reads(remote.call).any(|read| is_equal(read.value))
        } else {
            remote.kind == transfer.kind
                && remote_graph.get_products_of(remote.call).iter().copied().any(is_equal)
                && contributes_non_finite(search.execution, remote_graph, remote.call)
        }
    })?;
    Some(counterpart.call)
}

/// Returns the location of the non-finite value that the transfer `call` contributes, if any.
fn locate_contribution(
    execution: &ExecutionCache<'_>,
    graph: &NonFiniteGraph<'_>,
    call: CallId,
) -> Option<TraceLocation> {
    if !contributes_non_finite(execution, graph, call) {
        return None;
    }
    let tensor = match graph.iter_non_finite_reads(call).next() {
        Some(read) => read.get_nearest_tensor(),
        None => *graph.get_products_of(call).last().or(graph.get_products_before(call).last())?,
    };
    Some(TraceLocation { step: graph.step().id, call, tensor })
}

fn classify_transfer_without_sender(search: &mut PredecessorSearch<'_, '_>, transfer: &Transfer) {
    let (execution, TraceLocation { step, tensor, .. }) = (search.execution, search.location);
    let non_finite = search.get_traced_values();
    if non_finite.is_only_neg_inf()
        && (!search.has_nan_sink || masks::is_additive_mask(search.graph.get_tensor(tensor)))
    {
        search.mark_mask("received_neg_inf");
        return;
    }
    let peers = transfer.peers.get_recorded_ranks().iter().copied();
    let missing_ranks =
        peers.filter(|&rank| execution.find_rank_step(step, rank).is_none()).collect_vec();
    let is_group_dumped = missing_ranks.is_empty() && execution.get_iteration_steps(step).len() > 1;
    let function = search.graph.get_operator(transfer.call).function();
    if matches!(function, Function::Sum | Function::MatMul) && is_group_dumped && !non_finite.nan {
        search.propose_origin(OriginCandidate::new(OriginKind::Computed), "collective_overflow");
    } else {
        let candidate = OriginCandidate::new(OriginKind::OtherRank { missing_ranks });
        search.propose_origin(candidate, "no_dumped_sender");
    }
}
