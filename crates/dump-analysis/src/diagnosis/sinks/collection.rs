//! Collects the sinks of an iteration.

use super::exemptions::Exemptions;
use super::impact::{
    classify_product, find_checked_gradients, find_corrupted_inputs, find_last_read_nan,
};
use super::sends::find_unmatched_sends;
use super::sink::Sink;
use super::state::find_state_sinks;
use super::wrong_values::find_wrong_values;
use crate::diagnosis::scan::ScannedIteration;
use crate::diagnosis::steps::{ExecutionCache, NonFiniteGraph};
use dump_store::Result;

pub fn find_sinks(
    execution: &ExecutionCache<'_>,
    iteration: &ScannedIteration<'_>,
) -> Result<Vec<Sink>> {
    let mut sinks = Vec::new();
    for graph in &iteration.graphs {
        sinks.extend(find_local_sinks(execution, graph)?);
        sinks.extend(find_unmatched_sends(execution, graph)?);
    }
    Ok(sinks)
}

/// Returns the sinks that involve no other rank, by priority and then in execution order.
fn find_local_sinks(
    execution: &ExecutionCache<'_>,
    graph: &NonFiniteGraph<'_>,
) -> Result<Vec<Sink>> {
    let exemptions = Exemptions::new(execution, graph);
    let mut sinks = Vec::new();
    for &tensor in graph.products() {
        let Some((impact, criterion)) = classify_product(graph, tensor) else { continue };
        match exemptions.find_exemption(tensor, impact)? {
            Some(criterion) => ::tracing::debug!(criterion, ?tensor, "exempted a sink"),
            None => sinks.push(Sink::new(graph, tensor, impact, criterion)),
        }
    }
    sinks.extend(find_state_sinks(execution, graph));
    sinks.extend(find_checked_gradients(graph));
    sinks.extend(find_last_read_nan(graph));
    sinks.extend(find_corrupted_inputs(graph));
    sinks.extend(find_wrong_values(graph));
    sinks.sort_by_key(|sink| (sink.get_priority(), sink.location.tensor));
    Ok(sinks)
}
