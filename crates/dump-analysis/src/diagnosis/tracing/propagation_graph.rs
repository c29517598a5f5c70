//! The output of the stage.

use super::predecessors::{OriginCandidate, Predecessors};
use crate::diagnosis::findings::Confidence;
use crate::diagnosis::sinks::Sink;
use crate::diagnosis::steps::TraceLocation;
use dump_api::{Impact, StepId};
use dump_core::model::CallId;
use foldhash::HashMap;
use itertools::Itertools;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId(usize);

/// One call from which a sink is reachable.
pub struct PropagationNode {
    pub location: TraceLocation,
    /// `Some` if a path ends at this node.
    pub impact: Option<Impact>,
    /// The next node on the shortest path to a sink, and the confidence in the link to it.
    next_on_path: Option<(NodeId, Confidence)>,
    predecessors: Vec<NodeId>,
    successors: Vec<NodeId>,
    origin_candidate: Option<OriginCandidate>,
    applies_mask: bool,
    is_after_forward: bool,
    /// Whether the node is an origin candidate or downstream of one, as opposed to only a mask.
    is_tainted: bool,
}

/// The calls from which a sink is reachable along non-finite values, across ranks and iterations.
#[derive(Default)]
pub struct PropagationGraph {
    nodes: Vec<PropagationNode>,
    id_by_call: HashMap<(StepId, CallId), NodeId>,
}

impl PropagationGraph {
    /// Returns the new node, or `None` if the sink's call already has one.
    pub(super) fn add_sink(&mut self, sink: &Sink) -> Option<NodeId> {
        if self.find_node(sink.location.step, sink.location.call).is_some() {
            return None;
        }
        let id = self.add_node(sink.location, None);
        self.nodes[id.0].impact = Some(sink.impact);
        Some(id)
    }

    /// Records the `predecessors` of the node `id`, and returns the nodes that this adds.
    pub(super) fn expand_node(
        &mut self,
        id: NodeId,
        predecessors: Predecessors,
        is_after_forward: bool,
    ) -> Vec<NodeId> {
        let first_new_index = self.nodes.len();
        for (location, confidence) in predecessors.locations {
            let predecessor = match self.find_node(location.step, location.call) {
                Some(predecessor) => predecessor,
                None => self.add_node(location, Some((id, confidence))),
            };
            self.nodes[predecessor.0].successors.push(id);
            self.nodes[id.0].predecessors.push(predecessor);
        }
        let node = &mut self.nodes[id.0];
        node.origin_candidate = predecessors.origin_candidate;
        node.applies_mask = predecessors.applies_mask;
        node.is_after_forward = is_after_forward;
        (first_new_index..self.nodes.len()).map(NodeId).collect()
    }

    fn add_node(
        &mut self,
        location: TraceLocation,
        next_on_path: Option<(NodeId, Confidence)>,
    ) -> NodeId {
        let id = NodeId(self.nodes.len());
        self.id_by_call.insert((location.step, location.call), id);
        self.nodes.push(PropagationNode {
            location,
            impact: None,
            next_on_path,
            predecessors: Vec::new(),
            successors: Vec::new(),
            origin_candidate: None,
            applies_mask: false,
            is_after_forward: false,
            is_tainted: false,
        });
        id
    }

    pub(super) fn set_origin_candidate(&mut self, id: NodeId, candidate: OriginCandidate) {
        self.nodes[id.0].origin_candidate = Some(candidate);
    }

    pub(super) fn has_origin_candidate(&self) -> bool {
        self.iter_origin_candidates().next().is_some()
    }

    pub(super) fn mark_tainted_nodes(&mut self) {
        let candidates = self.iter_origin_candidates().map(|(id, _)| id).collect();
        for id in self.list_reachable_nodes(candidates, |node| &node.successors) {
            self.nodes[id.0].is_tainted = true;
        }
    }

    pub(super) fn iter_node_ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId)
    }

    pub fn get_node(&self, id: NodeId) -> &PropagationNode {
        &self.nodes[id.0]
    }

    fn find_node(&self, step: StepId, call: CallId) -> Option<NodeId> {
        self.id_by_call.get(&(step, call)).copied()
    }

    pub fn is_tainted(&self, step: StepId, call: CallId) -> bool {
        self.find_node(step, call).is_some_and(|id| self.get_node(id).is_tainted)
    }

    pub fn iter_tainted_locations(&self) -> impl Iterator<Item = TraceLocation> {
        self.nodes.iter().filter(|node| node.is_tainted).map(|node| node.location)
    }

    /// Iterates over the node `id` and every node downstream of it.
    pub fn iter_downstream_locations(&self, id: NodeId) -> impl Iterator<Item = TraceLocation> {
        let reachable = self.list_reachable_nodes(vec![id], |node| &node.successors);
        reachable.into_iter().map(|id| self.get_node(id).location)
    }

    /// Returns the nearest node at or upstream of `id` that applies a mask.
    pub fn find_nearest_mask(&self, id: NodeId) -> Option<NodeId> {
        let reachable = self.list_reachable_nodes(vec![id], |node| &node.predecessors);
        reachable.into_iter().find(|&id| self.get_node(id).applies_mask)
    }

    /// Returns the nodes from `origin` to a sink, each with the confidence in the link into it.
    pub fn list_path(&self, origin: NodeId) -> Vec<(NodeId, Confidence)> {
        let start = Some((origin, Confidence::Certain));
        std::iter::successors(start, |&(id, _)| self.get_node(id).next_on_path).collect()
    }

    /// Selects the origin: preferably a candidate that no other candidate explains.
    ///
    /// The forward pass takes precedence, since the backward pass often repeats its fault and may
    /// be recorded first. The clocks of ranks are not comparable, so between ranks a dumped
    /// producer takes precedence over an undumped one.
    pub fn select_origin(&self) -> Option<(NodeId, &OriginCandidate)> {
        let first_by_step = self
            .iter_origin_candidates()
            .into_grouping_map_by(|&(id, _)| self.get_node(id).location.step)
            .min_by_key(|_, &(id, _)| {
                let node = self.get_node(id);
                (self.has_tainted_predecessor(node), node.is_after_forward, node.location.call)
            });
        first_by_step.into_values().min_by_key(|&(id, candidate)| {
            let node = self.get_node(id);
            (
                self.has_tainted_predecessor(node),
                node.location.step.iteration,
                candidate.kind.is_producer_undumped(),
                node.is_after_forward,
                node.location.step,
            )
        })
    }

    fn has_tainted_predecessor(&self, node: &PropagationNode) -> bool {
        node.predecessors.iter().any(|&id| self.get_node(id).is_tainted)
    }

    fn iter_origin_candidates(&self) -> impl Iterator<Item = (NodeId, &OriginCandidate)> {
        self.iter_node_ids()
            .filter_map(|id| Some((id, self.get_node(id).origin_candidate.as_ref()?)))
    }

    /// Returns `start_nodes` and the nodes reachable from them, in breadth-first order.
    fn list_reachable_nodes(
        &self,
        start_nodes: Vec<NodeId>,
        get_neighbors: fn(&PropagationNode) -> &[NodeId],
    ) -> Vec<NodeId> {
        let mut is_visited = vec![false; self.nodes.len()];
        for id in &start_nodes {
            is_visited[id.0] = true;
        }
        let (mut reachable, mut next_index) = (start_nodes, 0);
        while let Some(&id) = reachable.get(next_index) {
            for &neighbor in get_neighbors(self.get_node(id)) {
                if !is_visited[neighbor.0] {
                    is_visited[neighbor.0] = true;
                    reachable.push(neighbor);
                }
            }
            next_index += 1;
        }
        reachable
    }
}
