//! The phase, layer and line of each node of a compiled graph, where its record would mislead.

use super::call_source::CallSource;
use super::copied_stacks::{Neighbors, find_copied_stacks};
use dump_core::graph::{Graph, Node, NodeInput, scope};
use dump_core::model::Phase;
use dump_core::names;
use dump_store::MemorySize;
use foldhash::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::OnceLock;

/// The same for every step and rank that ran the graph.
pub struct GraphAnnotations {
    /// By node.
    pub phases: Vec<Phase>,
    /// By node.
    pub layers: Vec<Option<u32>>,
    /// Whether the graph distinguishes the recomputation of an operator from its first run.
    pub marks_recomputation: bool,
    /// By node. Computed when a line is first requested.
    copied_stacks: OnceLock<HashMap<u32, Neighbors>>,
}

impl GraphAnnotations {
    pub fn new(graph: &Graph) -> Self {
        let phases = infer_node_phases(graph);
        Self {
            layers: infer_node_layers(graph, &phases),
            phases,
            marks_recomputation: graph.nodes.iter().any(|node| node.is_duplicate),
            copied_stacks: OnceLock::new(),
        }
    }

    /// `graph` must be the graph that these annotations were made from.
    pub fn get_source<'a>(&self, graph: &'a Graph, node: u32) -> Option<CallSource<'a>> {
        let find_frame = |index: u32| graph.find_user_frame(&graph.nodes[index as usize]);
        let frame = find_frame(node)?;
        Some(match self.copied_stacks.get_or_init(|| find_copied_stacks(graph)).get(&node) {
            None => CallSource::from_own_frame(frame),
            Some(neighbors) => CallSource {
                frame,
                is_reliable: false,
                producer: neighbors.producer.and_then(find_frame),
                consumer: neighbors.consumer.and_then(find_frame),
            },
        })
    }
}

impl MemorySize for GraphAnnotations {
    fn memory_bytes(&self) -> usize {
        size_of_val(&*self.phases) + size_of_val(&*self.layers)
    }
}

pub fn iter_producers(node: &Node) -> impl Iterator<Item = usize> {
    node.inputs.iter().filter_map(|input| match *input {
        NodeInput::Output { node, .. } => Some(node as usize),
        _ => None,
    })
}

/// The compiler puts part of the backward pass under `Default`, and gives expanded operators no
/// scope, so a node that reads a gradient counts as backward.
fn infer_node_phases(graph: &Graph) -> Vec<Phase> {
    let mut has_gradient = vec![false; graph.nodes.len()];
    for forward_node in graph.nodes.iter().filter_map(|node| node.forward_node) {
        has_gradient[forward_node as usize] = true;
    }
    let mut phases: Vec<Phase> = Vec::with_capacity(graph.nodes.len());
    for (node, has_gradient) in graph.nodes.iter().zip(has_gradient) {
        phases.push(match names::infer_phase_from_name(&node.full_name) {
            _ if node.is_duplicate => Phase::Recomputed,
            Some(phase @ (Phase::Backward | Phase::Optimizer)) => phase,
            _ if node.forward_node.is_some() => Phase::Backward,
            _ if has_gradient => Phase::Forward,
            _ => iter_producers(node)
                .map(|producer| phases[producer])
                .max()
                .unwrap_or(Phase::Forward),
        });
    }
    phases
}

/// An operator that reads no weight keeps the scope that it has in the first layer. Such a node
/// is assigned to the latest layer that feeds it, unless it begins the next layer.
fn infer_node_layers(graph: &Graph, phases: &[Phase]) -> Vec<Option<u32>> {
    let is_weight = |input: &NodeInput| match *input {
        NodeInput::Parameter(index) => graph.parameters[index as usize].is_persistent == Some(true),
        _ => false,
    };
    // The list of cells and the layer that each node propagates, even if it is in no layer itself.
    let mut propagated: Vec<Option<(&str, u32)>> = Vec::with_capacity(graph.nodes.len());
    let mut layers = Vec::with_capacity(graph.nodes.len());
    // By node: whether it or an ancestor inside a layer reads a weight.
    let mut follows_weight: Vec<bool> = Vec::with_capacity(graph.nodes.len());
    // The operators that the first layer runs before it reads a weight.
    let mut entry_operators = HashSet::default();
    for (node, &phase) in graph.nodes.iter().zip(phases) {
        let from_name =
            scope::find_layer_list_and_index(scope::strip_phase_prefixes(&node.full_name));
        let from_inputs = iter_producers(node).filter_map(|producer| propagated[producer]);
        let inferred = match from_name {
            _ if phase > Phase::Recomputed || node.inputs.iter().any(is_weight) => from_name,
            Some((list, _)) => from_inputs.filter(|input| input.0 == list).chain(from_name).max(),
            None => from_inputs.max_by_key(|input| input.1),
        };
        let is_in_layer = from_name.is_some() || scope::is_expansion(&node.full_name);
        layers.push(if is_in_layer { inferred.map(|(_, layer)| layer) } else { None });
        propagated.push(inferred);
        let reads_weight = from_name.is_some() && node.inputs.iter().any(is_weight);
        let has_weight_ancestor = iter_producers(node).any(|producer| follows_weight[producer]);
        follows_weight.push(reads_weight || has_weight_ancestor);
        if from_name.is_some() && !reads_weight && !has_weight_ancestor {
            entry_operators.insert(get_operator_key(node));
        }
    }
    // By node: the earliest layer that reads it in the forward pass.
    let mut reader_layers: Vec<Option<u32>> = vec![None; graph.nodes.len()];
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        if phases[index] > Phase::Recomputed {
            continue;
        }
        if entry_operators.contains(&get_operator_key(node)) && !node.inputs.iter().any(is_weight) {
            layers[index] = layers[index].max(reader_layers[index]);
        }
        for producer in iter_producers(node) {
            reader_layers[producer] =
                reader_layers[producer].into_iter().chain(layers[index]).min();
        }
    }
    let nodes = graph.nodes.iter().enumerate();
    nodes
        .map(|(index, node)| layers[node.forward_node.map_or(index, |forward| forward as usize)])
        .collect()
}

/// Equal for the nodes that one line of a layer's code creates in each layer.
fn get_operator_key(node: &Node) -> impl Hash + Eq {
    (scope::split_operator_number(&node.full_name).0, &node.stack)
}

#[cfg(test)]
mod tests {
    use super::GraphAnnotations;
    use dump_core::model::Phase::{Backward, Forward, Recomputed};

    #[test]
    fn edges_correct_the_phase_and_the_layer_that_a_name_gives() {
        let nodes = [
            ("MatMul(%para1_x, %para2_w)", "recompute_Default/layers-CellList/1-Block/MatMul-op0"),
            (
                "Tanh(%0) cnode_primal_attrs: {unique_id: 7}",
                "Default/layers-CellList/0-Block/Tanh-op1",
            ),
            ("Neg(%1)", "Default/Neg-op0"),
            (
                "MatMul(%para1_x, %para2_w) cnode_attrs: {duplicated: Bool(1)}",
                "recompute_Default/layers-CellList/1-Block/MatMul-op1",
            ),
            (
                "TanhGrad(%3) cnode_primal_attrs: {forward_unique_id: 7}",
                "Gradients/Default/layers-CellList/0-Block/TanhGrad-op1",
            ),
            ("AllReduce(%4)", "Default/AllReduce-op0"),
        ];
        let GraphAnnotations { phases, layers, .. } = annotate_nodes(&nodes);
        assert_eq!(phases, [Forward, Forward, Forward, Recomputed, Backward, Backward]);
        assert_eq!(layers, [Some(1), Some(1), None, Some(1), Some(1), None]);
    }

    #[test]
    fn an_operator_that_begins_a_layer_belongs_to_it() {
        let nodes = [
            ("ReLU(%para1_x)", "Default/layers-CellList/0-Block/ReLU-op0"),
            ("MatMul(%0, %para2_w)", "Default/layers-CellList/0-Block/MatMul-op0"),
            ("Tanh(%1)", "Default/layers-CellList/0-Block/Tanh-op0"),
            ("ReLU(%2)", "Default/layers-CellList/0-Block/ReLU-op1"),
            ("MatMul(%3, %para2_w)", "Default/layers-CellList/1-Block/MatMul-op0"),
            ("Tanh(%4)", "Default/layers-CellList/0-Block/Tanh-op1"),
        ];
        assert_eq!(annotate_nodes(&nodes).layers, [0, 0, 0, 1, 1, 1].map(Some));
    }

    /// Each node is a call in the syntax of an `.ir` file, and its full name.
    fn annotate_nodes(nodes: &[(&str, &str)]) -> GraphAnnotations {
        let mut ir = "%para1_x: <>\n%para2_w: <> : has_default\nsubgraph @g() {\n".to_owned();
        for (index, (call, name)) in nodes.iter().enumerate() {
            ir += &format!(
                "  %{index}(a) = {call}\n      : ()\n      # Fullname with scope: ({name})\n"
            );
        }
        let graph = dump_formats::graph::parse_ir((ir + "  Return(%2)\n}\n").as_bytes()).unwrap();
        GraphAnnotations::new(&graph)
    }
}
