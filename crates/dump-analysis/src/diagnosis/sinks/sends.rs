//! Finds the non-finite values that leave the dump through a send.

use super::exemptions::is_recurring;
use super::sink::Sink;
use crate::diagnosis::steps::{ExecutionCache, NonFiniteGraph};
use dump_api::Impact;
use dump_ops::OperatorKind;
use dump_store::Result;

/// Finds the non-finite inputs of the sends that have no matching receive in the dump.
pub fn find_unmatched_sends(
    execution: &ExecutionCache<'_>,
    graph: &NonFiniteGraph<'_>,
) -> Result<Vec<Sink>> {
    let mut sinks = Vec::new();
    for send in graph.communication().iter().filter(|send| send.kind == OperatorKind::Send) {
        let Some(read) = graph.iter_non_finite_reads(send.call).next() else { continue };
        let peer = send.peers.get_recorded_ranks().first().copied();
        if let Some(peer) = peer
            && let Some(peer_step) = execution.find_rank_step(graph.step().id, peer)
            && execution.load_graph(peer_step.id)?.communication().find_counterpart(send).is_some()
        {
            continue;
        }
        if graph.get_non_finite(read.value).nan || !is_recurring(execution, graph, read.value)? {
            let sink = Sink::new(graph, read.value, Impact::Unobserved, "unmatched_send");
            sinks.push(Sink { unreached_peer: peer, ..sink });
        }
    }
    Ok(sinks)
}
