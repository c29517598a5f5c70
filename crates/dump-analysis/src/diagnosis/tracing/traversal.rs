//! Builds the propagation graph by a breadth-first search from the sinks.

use super::calls::trace_call;
use super::predecessors::{OriginCandidate, OriginKind};
use super::propagation_graph::PropagationGraph;
use super::search::PredecessorSearch;
use crate::diagnosis::sinks::Sink;
use crate::diagnosis::steps::ExecutionCache;
use crate::diagnosis::steps::graph_queries::{is_after_forward, is_scalar};
use dump_api::Impact;
use dump_store::Result;
use itertools::Itertools;
use std::collections::VecDeque;

pub fn trace_sinks(execution: &ExecutionCache<'_>, sinks: &[Sink]) -> Result<PropagationGraph> {
    let has_nan_sink = sinks.iter().any(|sink| sink.has_nan);
    let sinks = sinks.iter().sorted_by_key(|sink| sink.get_priority()).collect_vec();
    let mut propagation = PropagationGraph::default();
    // A call's path leads to the sink from which the search first reaches it. To prefer the path
    // to the loss, the sinks of one priority are traced completely before those of the next.
    for sinks in sinks.chunk_by(|left, right| left.get_priority() == right.get_priority()) {
        let mut queue: VecDeque<_> =
            sinks.iter().filter_map(|sink| propagation.add_sink(sink)).collect();
        while let Some(node) = queue.pop_front() {
            let location = propagation.get_node(node).location;
            let graph = execution.load_graph(location.step)?;
            let mut search = PredecessorSearch::new(execution, &graph, location, has_nan_sink);
            trace_call(&mut search)?;
            let is_after_forward = is_after_forward(&graph, location.call);
            queue.extend(propagation.expand_node(
                node,
                search.into_predecessors(),
                is_after_forward,
            ));
        }
    }
    if !propagation.has_origin_candidate() {
        propose_masks_of_infinite_loss(execution, &mut propagation)?;
    }
    propagation.mark_tainted_nodes();
    Ok(propagation)
}

/// If a scalar result, which is the loss, is +Inf, the nearest upstream mask is the origin.
fn propose_masks_of_infinite_loss(
    execution: &ExecutionCache<'_>,
    propagation: &mut PropagationGraph,
) -> Result<()> {
    for id in propagation.iter_node_ids() {
        let node = propagation.get_node(id);
        if node.impact != Some(Impact::Result) {
            continue;
        }
        let (graph, tensor) = (execution.load_graph(node.location.step)?, node.location.tensor);
        if is_scalar(&graph, tensor)
            && graph.get_non_finite(tensor).pos_inf
            && let Some(mask) = propagation.find_nearest_mask(id)
            && mask != id
        {
            let location = propagation.get_node(mask).location;
            ::tracing::debug!(criterion = "infinite_loss", ?location, "found an origin candidate");
            propagation.set_origin_candidate(mask, OriginCandidate::new(OriginKind::Computed));
        }
    }
    Ok(())
}
