//! Lists the calls before and after the origin.

use super::origin_site::{OriginSite, select_own_tensor};
use crate::diagnosis::findings::Confidence;
use crate::diagnosis::steps::ExecutionCache;
use crate::diagnosis::steps::graph_queries::get_source;
use crate::diagnosis::tracing::{NodeId, PropagationGraph};
use crate::tensor_rows::{build_tensor_row, locate_tensor};
use dump_api::{PathNode, TensorLocation};
use dump_core::model::{CallId, TensorId};
use dump_graph::StepGraph;
use dump_store::Result;
use itertools::Itertools;

/// A long path keeps this many calls after the origin and before the sink, to fit on one screen.
const PATH_HEAD_LENGTH: usize = 12;
const PATH_TAIL_LENGTH: usize = 6;

/// `confidence` is that of the link from the previous node.
pub fn build_path_node(
    graph: &StepGraph<'_>,
    tensor: TensorId,
    confidence: Confidence,
) -> PathNode {
    PathNode {
        row: build_tensor_row(graph.step(), graph.structure(), graph.get_tensor(tensor)),
        source: get_source(graph, graph.get_owner(tensor)),
        is_link_uncertain: confidence.is_guessed(),
        omitted_count: 0,
    }
}

/// Converts `path`, which starts at the origin, and omits its middle if it is long.
pub fn build_path(
    execution: &ExecutionCache<'_>,
    propagation: &PropagationGraph,
    site: &OriginSite<'_>,
    path: &[(NodeId, Confidence)],
) -> Result<Vec<PathNode>> {
    let origin_tensors = [site.reported_tensor, site.value_tensor].into_iter().dedup();
    let mut nodes = origin_tensors
        .map(|tensor| build_path_node(site.graph, tensor, Confidence::Certain))
        .collect_vec();
    let omitted_count = path.len().saturating_sub(PATH_HEAD_LENGTH + PATH_TAIL_LENGTH);
    let omitted_indices = PATH_HEAD_LENGTH..PATH_HEAD_LENGTH + omitted_count;
    for (index, &(id, confidence)) in path.iter().enumerate().skip(1) {
        if omitted_indices.contains(&index) {
            continue;
        }
        let location = propagation.get_node(id).location;
        let graph = execution.load_graph(location.step)?;
        let mut node = build_path_node(&graph, location.tensor, confidence);
        if index == omitted_indices.end {
            node.omitted_count = omitted_count as u64;
        }
        nodes.push(node);
    }
    Ok(nodes)
}

/// Lists the outputs that `call` reads.
pub fn list_producers(graph: &StepGraph<'_>, call: CallId) -> Vec<PathNode> {
    let inputs = graph.dataflow().iter_read_inputs(call);
    inputs
        .filter_map(|input| Some((input.get_producer()?, Confidence::from_link(input))))
        .unique()
        .map(|(output, confidence)| build_path_node(graph, output, confidence))
        .collect()
}

/// Returns the first NaN at or downstream of the origin, preferably in the origin's own step.
pub fn find_first_nan(
    execution: &ExecutionCache<'_>,
    propagation: &PropagationGraph,
    site: &OriginSite<'_>,
) -> Result<Option<TensorLocation>> {
    let origin = site.location;
    let locations = propagation
        .iter_downstream_locations(site.node)
        .sorted_by_key(|location| (location.step != origin.step, location.step, location.call));
    for location in locations {
        let graph = execution.load_graph(location.step)?;
        let is_origin = location.step == origin.step && location.call == origin.call;
        let input = if is_origin { site.candidate.input } else { None };
        let results = [select_own_tensor(&graph, location), location.tensor];
        let mut tensors = input.into_iter().chain(results);
        if let Some(tensor) = tensors.find(|&tensor| graph.get_non_finite(tensor).nan) {
            return Ok(Some(locate_tensor(&graph, graph.get_tensor(tensor))));
        }
    }
    Ok(None)
}
