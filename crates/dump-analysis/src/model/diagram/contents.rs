//! The items and the links directly inside one open node.

use super::path::CallPath;
use crate::model::structure::{Edge, EdgeSource, ModelTree, NodeIndex};
use dump_api::{ModelEdgeBasis, ModelNodeKind};
use dump_graph::{LinkSource, StepGraph};
use foldhash::HashMap;
use itertools::Itertools;

/// The most input nodes of one scope. The last stands for all further sources.
const MAX_INPUTS: usize = 6;

pub struct Link {
    /// The indices of two items. The inputs come before the nodes.
    pub source: usize,
    pub target: usize,
    /// `None` for a link that only keeps the execution order, and is not drawn.
    pub basis: Option<ModelEdgeBasis>,
    pub is_on_path: bool,
}

pub struct Contents {
    /// The sources that each input node stands for.
    pub inputs: Vec<Vec<EdgeSource>>,
    pub links: Vec<Link>,
}

impl Contents {
    /// `nodes` are the siblings inside `parent`, in ascending order.
    pub fn new(
        graph: &StepGraph<'_>,
        tree: &ModelTree,
        path: &CallPath,
        parent: NodeIndex,
        nodes: &[NodeIndex],
    ) -> Self {
        let find_sibling = |source| match source {
            EdgeSource::Node(node) => nodes.binary_search(&node).ok(),
            EdgeSource::Batch(_) => None,
        };
        let mut edges = nodes.iter().flat_map(|&node| tree.iter_incoming_edges(node)).collect_vec();
        let is_external = |edge: &Edge| find_sibling(edge.source).is_none();
        // The edge that ends at the parent already shows where a single input comes from.
        if tree.get_node(parent).kind != ModelNodeKind::Phase
            && let Ok(only) = edges.iter().copied().filter(is_external).exactly_one()
            && only.target == nodes[0]
        {
            edges.retain(|edge| !is_external(edge));
        }
        let mut inputs: Vec<Vec<EdgeSource>> = Vec::new();
        let mut input_indices = HashMap::default();
        for source in edges.iter().copied().filter(is_external).map(|edge| edge.source).unique() {
            if inputs.len() < MAX_INPUTS {
                inputs.push(Vec::new());
            }
            let index = inputs.len() - 1;
            inputs[index].push(source);
            input_indices.insert(source, index);
        }
        let mut links: Vec<Link> = Vec::new();
        let mut link_indices = HashMap::default();
        for edge in edges {
            let source = match find_sibling(edge.source) {
                Some(index) => inputs.len() + index,
                None => input_indices[&edge.source],
            };
            let target = inputs.len() + nodes.partition_point(|&node| node < edge.target);
            let index = *link_indices.entry((source, target)).or_insert_with(|| {
                links.push(Link { source, target, basis: None, is_on_path: false });
                links.len() - 1
            });
            links[index].basis = links[index].basis.max(Some(edge.basis));
            links[index].is_on_path |= path.edges.contains(&(edge.source, edge.target));
        }
        for (index, &node) in nodes.iter().enumerate().skip(1) {
            if lacks_producer(graph, tree, node) {
                let target = inputs.len() + index;
                links.push(Link { source: target - 1, target, basis: None, is_on_path: false });
            }
        }
        Self { inputs, links }
    }
}

/// Whether no edge ends at `node` although it reads a tensor. An operator that was not dumped then
/// interrupts the chain, and the node is best drawn after the one that ran before it.
fn lacks_producer(graph: &StepGraph<'_>, tree: &ModelTree, node: NodeIndex) -> bool {
    let mut inputs = graph.dataflow().iter_read_inputs(tree.get_node(node).first_call);
    tree.iter_incoming_edges(node).next().is_none()
        && inputs
            .any(|input| matches!(input.source, LinkSource::Unknown | LinkSource::Undumped { .. }))
}
