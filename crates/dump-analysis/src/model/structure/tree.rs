//! The finished tree of one step.

use super::attribution::attribute_calls;
use super::call_graph::CallGraph;
use super::cells::CellTable;
use super::edges::{Edge, EdgeCollector, EdgeSource, EdgeTable};
use super::invocations::separate_invocations;
use super::nesting::Nesting;
use super::rearrangements::MagnitudeIndex;
use super::scope::Scope;
use crate::diagnosis::is_result_tensor;
use dump_api::{ModelEdgeBasis, ModelNodeKind};
use dump_core::ReadableName;
use dump_core::model::{CallId, Phase, Tensor, TensorId};
use dump_graph::{InputLink, LinkBasis, LinkSource, StepGraph};
use dump_store::{MemorySize, get_capture_info};
use foldhash::HashMap;
use std::convert::Infallible;
use std::iter::successors;
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A node's index in pre-order.
pub type NodeIndex = usize;
/// The parent of the phases. It is never drawn.
pub const ROOT_INDEX: NodeIndex = 0;

pub struct Node {
    /// A hash of the names on the path to the node, which omits the choice of a repeat's member.
    pub id: u32,
    pub kind: ModelNodeKind,
    pub phase: Option<Phase>,
    pub parent: NodeIndex,
    pub children: Vec<NodeIndex>,
    /// The index after the node's last descendant.
    end: NodeIndex,
    pub label: String,
    pub class: String,
    pub module_path: Arc<str>,
    /// The call of the first leaf at or below the node.
    pub first_call: CallId,
    /// The number of leaves at or below the node.
    pub call_count: u64,
}

/// The phases, scopes and calls of one step, and the edges between them.
pub struct ModelTree {
    nodes: Vec<Node>,
    /// By call.
    call_nodes: Vec<NodeIndex>,
    edges: EdgeTable,
}

impl ModelTree {
    /// Returns the tree of `graph`, from the store's cache if it is there.
    pub fn load(graph: &StepGraph<'_>) -> Arc<Self> {
        let (caches, version) = (&graph.store().caches, graph.structure().version);
        let Ok(tree) = caches.get_or_compute(version, || Ok::<_, Infallible>(Self::new(graph)));
        tree
    }

    fn new(graph: &StepGraph<'_>) -> Self {
        let (calls, mut cells) = (CallGraph::new(graph), CellTable::new());
        let mut assigned = attribute_calls(graph, &calls, &mut cells);
        separate_invocations(graph, &calls, &mut cells, &mut assigned);
        let nesting = Nesting { graph, calls: &calls, cells: &cells, assigned: &assigned };
        let call_nodes = vec![ROOT_INDEX; calls.order.len()];
        let mut tree = Self { nodes: Vec::new(), call_nodes, edges: EdgeTable::default() };
        tree.insert_scope(graph, Scope::new(ModelNodeKind::Phase, Vec::new()), ROOT_INDEX, 0, None);
        for (phase, phase_calls) in calls.group_by_phase() {
            let id = compute_id(0, &format!("{phase:?}"));
            tree.insert_scope(graph, nesting.build_phase(phase_calls), ROOT_INDEX, id, phase);
        }
        tree.nodes[ROOT_INDEX].end = tree.nodes.len();
        tree.edges = tree.collect_edges(graph, &calls.order);
        tree
    }

    /// Appends `scope` and its descendants. The first scope is the root.
    fn insert_scope(
        &mut self,
        graph: &StepGraph<'_>,
        scope: Scope,
        parent: NodeIndex,
        id: u32,
        phase: Option<Phase>,
    ) {
        let Scope { kind, label, class, module_path, calls, children, .. } = scope;
        let index = self.nodes.len();
        let module_path = match self.nodes.get(parent) {
            Some(parent) if module_path.is_empty() => parent.module_path.clone(),
            _ => module_path.into(),
        };
        self.nodes.push(Node {
            id,
            kind,
            phase,
            parent,
            children: Vec::with_capacity(children.len()),
            end: index + 1,
            label,
            class,
            module_path,
            first_call: calls.first().copied().unwrap_or(CallId::from_index(0)),
            call_count: u64::from(kind == ModelNodeKind::Call),
        });
        for call in calls {
            self.call_nodes[call.index()] = index;
        }
        let mut name_counts: HashMap<u32, u32> = HashMap::default();
        for child in children {
            let name = match child.calls.first() {
                _ if kind.has_members() => "",
                Some(&call) if child.label.is_empty() => graph.get_call(call).op_type(),
                _ => &child.label,
            };
            let mut child_id = compute_id(id, name);
            if !kind.has_members() {
                child_id ^=
                    *name_counts.entry(child_id).and_modify(|count| *count += 1).or_default();
            }
            self.insert_scope(graph, child, index, child_id, phase);
        }
        self.nodes[index].end = self.nodes.len();
        if index != ROOT_INDEX {
            let Node { first_call, call_count, .. } = self.nodes[index];
            let parent = &mut self.nodes[parent];
            if parent.children.is_empty() {
                parent.first_call = first_call;
            }
            parent.children.push(index);
            parent.call_count += call_count;
        }
    }

    fn collect_edges(&self, graph: &StepGraph<'_>, order: &[CallId]) -> EdgeTable {
        let (mut collector, mut magnitudes) = (EdgeCollector::default(), MagnitudeIndex::default());
        for call in order.iter().map(|&id| graph.get_call(id)) {
            let consumer = self.find_node(call.id());
            let Node { kind, phase, parent, .. } = self.nodes[consumer];
            for link in graph.dataflow().iter_read_inputs(call) {
                if let Some(output) = link.get_producer() {
                    for (source, target) in
                        self.lift_link(self.find_node(graph.get_owner(output)), consumer)
                    {
                        collector.add_edge(source, target, self.assess_link(graph, link, source));
                    }
                } else if let LinkSource::Batch { variable } = link.source
                    && phase == Some(Phase::Forward)
                {
                    let source = EdgeSource::Batch(variable);
                    for target in self.iter_ancestors(consumer) {
                        collector.add_edge(source, target, self.assess_link(graph, link, source));
                    }
                } else if let Some(producer) =
                    magnitudes.find_producer(call, link).map(|id| self.find_node(id))
                    && kind == ModelNodeKind::Call
                    && self.contains(parent, producer)
                {
                    for (source, target) in self.lift_link(producer, consumer) {
                        collector.add_edge(source, target, ModelEdgeBasis::Guess);
                    }
                }
            }
            if get_capture_info(call).is_hooked() {
                magnitudes.add_outputs(call);
            }
        }
        collector.finish(self.nodes.len())
    }

    /// A guess among several outputs is no guess for a `source` that holds them all.
    fn assess_link(
        &self,
        graph: &StepGraph<'_>,
        link: &InputLink,
        source: EdgeSource,
    ) -> ModelEdgeBasis {
        let candidates = graph.dataflow().get_candidates(link);
        let is_in_source = |&candidate: &TensorId| {
            let node = self.find_node(graph.get_owner(candidate));
            matches!(source, EdgeSource::Node(source) if self.contains(source, node))
        };
        match link.basis {
            LinkBasis::Graph if link.is_exact => ModelEdgeBasis::Graph,
            _ if link.is_exact => ModelEdgeBasis::Fingerprint,
            _ if candidates.iter().any(|&other| Some(other) != link.get_producer())
                && candidates.iter().all(is_in_source) =>
            {
                ModelEdgeBasis::Fingerprint
            }
            _ => ModelEdgeBasis::Guess,
        }
    }

    /// Iterates over the edges that stand for a link from `producer` to `consumer`. A link between
    /// phases joins only the phases, because every forward call would have one.
    pub(in crate::model) fn lift_link(
        &self,
        producer: NodeIndex,
        consumer: NodeIndex,
    ) -> impl Iterator<Item = (EdgeSource, NodeIndex)> {
        let outside =
            self.iter_ancestors(producer).take_while(|&node| !self.contains(node, consumer));
        let source = outside.last();
        let is_within_phase = self.nodes[producer].phase == self.nodes[consumer].phase;
        self.iter_ancestors(consumer)
            .take_while(move |&node| !self.contains(node, producer))
            .filter(move |&node| is_within_phase || self.nodes[node].parent == ROOT_INDEX)
            .filter_map(move |node| Some((EdgeSource::Node(source?), node)))
    }

    pub(in crate::model) fn get_node(&self, index: NodeIndex) -> &Node {
        &self.nodes[index]
    }

    /// Returns the call of the last leaf at or below `index`.
    pub(in crate::model) fn get_last_call(&self, index: NodeIndex) -> CallId {
        self.nodes[self.nodes[index].end - 1].first_call
    }

    pub(in crate::model) fn get_node_count(&self) -> usize {
        self.nodes.len()
    }

    pub(in crate::model) fn find_node(&self, call: CallId) -> NodeIndex {
        self.call_nodes[call.index()]
    }

    /// Whether `inner` is `outer` or one of its descendants.
    pub(in crate::model) fn contains(&self, outer: NodeIndex, inner: NodeIndex) -> bool {
        (outer..self.nodes[outer].end).contains(&inner)
    }

    /// Iterates from `node` out to its phase.
    pub(in crate::model) fn iter_ancestors(
        &self,
        node: NodeIndex,
    ) -> impl Iterator<Item = NodeIndex> {
        successors(Some(node), |&node| Some(self.nodes[node].parent))
            .take_while(|&node| node != ROOT_INDEX)
    }

    pub(in crate::model) fn iter_incoming_edges(
        &self,
        target: NodeIndex,
    ) -> impl Iterator<Item = Edge> {
        self.edges.iter_incoming(target)
    }

    /// Returns the module path of `node`, with the type of its call or the class of its module.
    pub(in crate::model) fn format_name(
        &self,
        graph: &StepGraph<'_>,
        node: NodeIndex,
    ) -> ReadableName {
        let Node { kind, phase, class, module_path, first_call, .. } = &self.nodes[node];
        let is_backward = *phase == Some(Phase::Backward);
        let call = graph.get_call(*first_call);
        match kind {
            ModelNodeKind::Call if phase.is_none() => ReadableName::verbatim(call.op_name()),
            ModelNodeKind::Call => ReadableName::new(module_path, call.op_type(), is_backward),
            _ if class.is_empty() => ReadableName::verbatim(module_path),
            _ => ReadableName::new(module_path, class, is_backward),
        }
    }
}

impl MemorySize for ModelTree {
    fn memory_bytes(&self) -> usize {
        // Each node is also an entry in its parent, and a labelled one has its own module path.
        let get_node_bytes = |node: &Node| {
            let path_bytes = if node.label.is_empty() { 0 } else { node.module_path.len() };
            size_of::<(Node, NodeIndex)>() + node.label.len() + node.class.len() + path_bytes
        };
        let node_bytes: usize = self.nodes.iter().map(get_node_bytes).sum();
        node_bytes + size_of_val(&*self.call_nodes) + self.edges.memory_bytes()
    }
}

/// The same on every platform, because an id is part of a URL.
fn compute_id(parent_id: u32, name: &str) -> u32 {
    xxh3_64_with_seed(name.as_bytes(), parent_id.into()) as u32
}

/// Iterates over the outputs that `call` initializes, and the inputs that show what it wrote.
pub fn iter_results<'a>(
    graph: &'a StepGraph<'_>,
    call: CallId,
) -> impl Iterator<Item = Tensor<'a>> {
    let call = graph.get_call(call);
    call.outputs().chain(call.inputs()).filter(|tensor| is_result_tensor(graph, tensor.id()))
}

/// Returns the tensor that represents `call`: its first result, or else its first input.
pub fn find_first_result<'a>(graph: &'a StepGraph<'_>, call: CallId) -> Option<Tensor<'a>> {
    iter_results(graph, call).chain(graph.get_call(call).tensors()).next()
}
