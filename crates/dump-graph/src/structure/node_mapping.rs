//! The correspondence between the calls of a step and the nodes of its compiled graphs.

use super::graph_annotations::GraphAnnotations;
use super::node_matching::{NodeMatch, match_nodes};
use dump_core::graph::{Graph, IndexGroups, Node};
use dump_core::model::{Call, CallId, CallKind, CallTable};
use dump_store::{CallMetadata, LoadedGraph, MemorySize, Store};
use itertools::Itertools;
use std::convert::Infallible;
use std::sync::Arc;

/// The graph node of a call.
#[derive(Clone, Copy)]
pub struct MatchedNode<'a> {
    pub graph: &'a Graph,
    pub node: &'a Node,
    /// The index of `node` in `graph`.
    pub index: u32,
    /// Whether the call was matched by order, or despite a different size.
    pub is_guessed: bool,
}

/// The graph of one tensor directory.
struct MappedGraph {
    loaded: Arc<LoadedGraph>,
    annotations: Arc<GraphAnnotations>,
    /// The calls of each node, in execution order. A node in a loop has several.
    calls_by_node: IndexGroups,
}

pub(super) struct NodeMapping {
    graphs: Vec<MappedGraph>,
    /// By call part: the index in `graphs`.
    graph_indices: Vec<Option<usize>>,
    /// By call.
    matches: Vec<Option<NodeMatch>>,
}

impl NodeMapping {
    pub fn new(store: &Store, table: &CallTable, metadata: &CallMetadata) -> Self {
        let mut mapping = Self {
            graphs: Vec::new(),
            graph_indices: vec![None; metadata.get_part_count()],
            matches: vec![None; table.calls().len()],
        };
        let kernels = table.calls().filter(|&call| {
            call.kind() == CallKind::Operator && metadata.get_graph(call).is_some()
        });
        let by_directory = kernels.into_group_map_by(|&call| metadata.get_directory_index(call));
        for calls in by_directory.into_values() {
            if let Some(loaded) = metadata.get_graph(calls[0]) {
                mapping.add_graph(store, loaded, &calls);
            }
        }
        mapping
    }

    fn add_graph(&mut self, store: &Store, loaded: &Arc<LoadedGraph>, calls: &[Call<'_>]) {
        let matches = match_nodes(&loaded.graph, calls);
        for (call, &node_match) in calls.iter().zip(&matches) {
            self.matches[call.index()] = node_match;
            self.graph_indices[call.part_index()] = Some(self.graphs.len());
        }
        let pairs = calls.iter().zip(&matches);
        let pairs =
            pairs.filter_map(|(call, &node_match)| Some((node_match?.node as usize, call.index())));
        let annotate = || Ok::<_, Infallible>(GraphAnnotations::new(&loaded.graph));
        let Ok(annotations) = store.caches.get_or_compute(loaded.content_hash, annotate);
        let calls_by_node = IndexGroups::new(loaded.graph.nodes.len(), pairs);
        self.graphs.push(MappedGraph { loaded: loaded.clone(), annotations, calls_by_node });
    }

    fn get_graph(&self, call: Call<'_>) -> Option<&MappedGraph> {
        Some(&self.graphs[self.graph_indices[call.part_index()]?])
    }

    pub fn get_annotations(&self, call: Call<'_>) -> Option<&GraphAnnotations> {
        Some(&self.get_graph(call)?.annotations)
    }

    pub fn has_node(&self, call: CallId) -> bool {
        self.matches[call.index()].is_some()
    }

    pub fn get_node(&self, call: Call<'_>) -> Option<MatchedNode<'_>> {
        let NodeMatch { node: index, is_guessed } = self.matches[call.index()]?;
        let graph = &self.get_graph(call)?.loaded.graph;
        Some(MatchedNode { graph, node: &graph.nodes[index as usize], index, is_guessed })
    }

    pub fn find_call_of_node(&self, call: Call<'_>, node_index: u32) -> Option<CallId> {
        let own_index = self.matches[call.index()]?.node;
        let calls_by_node = &self.get_graph(call)?.calls_by_node;
        let own_calls = calls_by_node.get(own_index as usize);
        let node_calls = calls_by_node.get(node_index as usize);
        let count_earlier =
            |calls: &[u32]| calls.partition_point(|&other| (other as usize) < call.index());
        let position = if own_calls.len() == node_calls.len() {
            count_earlier(own_calls)
        } else {
            count_earlier(node_calls).saturating_sub(1)
        };
        node_calls.get(position).map(|&index| CallId::from_index(index as usize))
    }

    /// Excludes the graphs, which the metadata accounts for.
    pub fn memory_bytes(&self) -> usize {
        let graphs = self
            .graphs
            .iter()
            .map(|graph| graph.annotations.memory_bytes() + graph.calls_by_node.memory_bytes());
        graphs.sum::<usize>() + size_of_val(&*self.matches)
    }
}
