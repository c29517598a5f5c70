//! Lifts each link between two calls to the nodes that it enters.
//!
//! A link from a call in scope A to one in its sibling B is an edge from A to B. It is also an edge
//! from A to each node between B and the reading call, which an open B draws from an input node.

use dump_api::ModelEdgeBasis;
use dump_core::graph::IndexGroups;
use dump_graph::VariableId;
use foldhash::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EdgeSource {
    /// The index of a sibling of the target, or of a sibling of one of its ancestors.
    Node(usize),
    Batch(VariableId),
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub source: EdgeSource,
    pub target: usize,
    /// The strongest among the links that the edge stands for.
    pub basis: ModelEdgeBasis,
}

#[derive(Default)]
pub struct EdgeCollector {
    edges: Vec<Edge>,
    indices: HashMap<(EdgeSource, usize), usize>,
}

impl EdgeCollector {
    pub fn add_edge(&mut self, source: EdgeSource, target: usize, basis: ModelEdgeBasis) {
        let index = *self.indices.entry((source, target)).or_insert_with(|| {
            self.edges.push(Edge { source, target, basis });
            self.edges.len() - 1
        });
        self.edges[index].basis = self.edges[index].basis.max(basis);
    }

    pub fn finish(self, node_count: usize) -> EdgeTable {
        let targets = self.edges.iter().enumerate().map(|(index, edge)| (edge.target, index));
        EdgeTable { by_target: IndexGroups::new(node_count, targets), edges: self.edges }
    }
}

#[derive(Default)]
pub struct EdgeTable {
    edges: Vec<Edge>,
    by_target: IndexGroups,
}

impl EdgeTable {
    pub fn iter_incoming(&self, target: usize) -> impl Iterator<Item = Edge> {
        self.by_target.get(target).iter().map(|&index| self.edges[index as usize])
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&*self.edges) + self.by_target.memory_bytes()
    }
}
