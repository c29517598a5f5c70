//! Lists the first affected call of each rank.

use crate::diagnosis::steps::graph_queries::{get_source, is_inbound_transfer};
use crate::diagnosis::steps::{ExecutionCache, NonFinitePattern, TraceLocation};
use crate::diagnosis::tracing::PropagationGraph;
use crate::tensor_rows::locate_tensor;
use dump_api::{FirstNonFinite, StepId};
use dump_store::Result;
use itertools::Itertools;

/// Returns one entry for each pattern in the iteration of `sink_step`, with that of `origin_rank`
/// first. The list is empty if the iteration has only one rank.
pub fn list_first_non_finite_calls(
    execution: &ExecutionCache<'_>,
    propagation: &PropagationGraph,
    origin_rank: u32,
    sink_step: StepId,
) -> Result<Vec<FirstNonFinite>> {
    let steps = execution.get_iteration_steps(sink_step);
    if steps.len() <= 1 {
        return Ok(Vec::new());
    }
    let first_by_step = propagation
        .iter_tainted_locations()
        .into_grouping_map_by(|location| location.step)
        .min_by_key(|_, location| location.call);
    let pairs = steps.iter().filter_map(|step| Some((NonFinitePattern::from_step(step)?, step.id)));
    let mut entries = Vec::new();
    for ids in pairs.into_group_map().into_values() {
        let Some(&location) = ids.iter().find_map(|id| first_by_step.get(id)) else { continue };
        let TraceLocation { step, call, tensor } = location;
        let graph = execution.load_graph(step)?;
        let other_ranks = ids.iter().filter(|&&id| id != step).map(|id| id.rank);
        entries.push(FirstNonFinite {
            location: locate_tensor(&graph, graph.get_tensor(tensor)),
            ranks: std::iter::once(step.rank).chain(other_ranks).collect(),
            non_finite: graph.get_non_finite(tensor),
            is_received: is_inbound_transfer(&graph, call),
            source: get_source(&graph, call),
        });
    }
    entries.sort_by_key(|entry| {
        (!entry.ranks.contains(&origin_rank), entry.is_received, entry.location.rank)
    });
    Ok(entries)
}
