//! The edges of each graph as one step's dump has them, with undumped views resolved.

use super::link::LinkContext;
use crate::structure::StepStructure;
use dump_core::graph::{Graph, NodeInput};
use dump_core::model::Call;
use dump_ops::{Operator, OperatorKind};
use foldhash::{HashMap, HashSet};

/// A node, and one of its output slots or `None` for all.
type Port = (u32, Option<u32>);

#[derive(Default)]
struct GraphWiring {
    /// The input of each view that was not dumped.
    view_inputs: HashMap<u32, NodeInput>,
    returned_ports: HashSet<Port>,
    ports_with_undumped_reader: HashSet<Port>,
}

impl GraphWiring {
    /// `call` is any call of `graph`.
    fn new(graph: &Graph, structure: &StepStructure, call: Call<'_>) -> Self {
        let mut wiring = Self::default();
        for (index, node) in (0..).zip(&graph.nodes) {
            if structure.find_call_of_node(call, index).is_some() {
                continue;
            }
            if let Some(&input) = node.inputs.first()
                && Operator::from_kernel_name(&node.op_type).kind() == OperatorKind::View
            {
                wiring.view_inputs.insert(index, wiring.resolve_views(input));
                continue;
            }
            for &input in &node.inputs {
                wiring.ports_with_undumped_reader.extend(wiring.find_port(input));
            }
        }
        for &(node, slot) in &graph.results {
            let port = match wiring.view_inputs.get(&node) {
                Some(&input) => wiring.find_port(input),
                None => Some((node, slot)),
            };
            wiring.returned_ports.extend(port);
        }
        wiring
    }

    fn resolve_views(&self, input: NodeInput) -> NodeInput {
        match input {
            NodeInput::Output { node, .. } => *self.view_inputs.get(&node).unwrap_or(&input),
            _ => input,
        }
    }

    fn find_port(&self, input: NodeInput) -> Option<Port> {
        match self.resolve_views(input) {
            NodeInput::Output { node, slot } => Some((node, Some(slot))),
            _ => None,
        }
    }
}

/// The edges at the node of one call.
#[derive(Clone, Copy)]
pub(super) struct NodeWiring<'a> {
    pub graph: &'a Graph,
    wiring: &'a GraphWiring,
    node: u32,
}

impl NodeWiring<'_> {
    pub fn get_input(self, slot: u32) -> Option<NodeInput> {
        let &input = self.graph.nodes[self.node as usize].inputs.get(slot as usize)?;
        Some(self.wiring.resolve_views(input))
    }

    /// Whether the graph returns the output in `slot`.
    pub fn is_returned(self, slot: u32) -> bool {
        let ports = &self.wiring.returned_ports;
        ports.contains(&(self.node, None)) || ports.contains(&(self.node, Some(slot)))
    }

    pub fn has_undumped_reader(self, slot: u32) -> bool {
        self.wiring.ports_with_undumped_reader.contains(&(self.node, Some(slot)))
    }
}

pub(super) struct StepWiring<'a> {
    structure: &'a StepStructure,
    /// By graph id.
    graphs: HashMap<Option<u32>, GraphWiring>,
}

impl<'a> StepWiring<'a> {
    pub fn new(LinkContext { table, structure, .. }: LinkContext<'a>) -> Self {
        let mut graphs = HashMap::default();
        for call in table.calls() {
            if let Some(matched) = structure.get_node(call)
                && matched.graph.has_edges
            {
                graphs
                    .entry(call.graph())
                    .or_insert_with(|| GraphWiring::new(matched.graph, structure, call));
            }
        }
        Self { structure, graphs }
    }

    /// Returns `None` unless `call` has a node in a graph whose edges are known.
    pub fn find_node(&self, call: Call<'_>) -> Option<NodeWiring<'_>> {
        let matched = self.structure.get_node(call)?;
        Some(NodeWiring {
            graph: matched.graph,
            wiring: self.graphs.get(&call.graph())?,
            node: matched.index,
        })
    }
}
