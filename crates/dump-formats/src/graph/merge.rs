//! Combines the `.pb` and `.ir` files of one graph.

use dump_core::graph::{Graph, Node, NodeInput};
use foldhash::HashMap;

/// Adds to `graph` what only `ir` records: which parameters are weights, the values of scalar
/// tensor constants, and the forward operator of each gradient operator. Does nothing if the two
/// graphs have different nodes.
///
/// The `.pb` has an empty node for each fused kernel, so an `ir` with fused kernels replaces it.
pub fn merge_ir(graph: &mut Graph, ir: &Graph) {
    if !ir.fused_kernels.is_empty() {
        graph.clone_from(ir);
        return;
    }
    let get_name: fn(&Node) -> &str = |node| &node.full_name;
    if !graph.nodes.iter().map(get_name).eq(ir.nodes.iter().map(get_name)) {
        return;
    }
    let frame_offset = graph.frames.len() as u32;
    graph.frames.extend_from_slice(&ir.frames);
    for (node, ir_node) in graph.nodes.iter_mut().zip(&ir.nodes) {
        // If a cell is called twice, the `.pb` gives both gradients the line of one call.
        if (ir_node.forward_node.is_some() || ir_node.is_duplicate) && !ir_node.stack.is_empty() {
            node.stack = ir_node.stack.iter().map(|frame| frame_offset + frame).collect();
        }
        (node.forward_node, node.micro_step) = (ir_node.forward_node, ir_node.micro_step);
        node.is_duplicate = ir_node.is_duplicate;
        for (input, ir_input) in node.inputs.iter_mut().zip(&ir_node.inputs) {
            if let (NodeInput::Constant(value @ None), NodeInput::Constant(Some(ir_value))) =
                (input, ir_input)
            {
                *value = Some(graph.strings.intern(ir.get_string(*ir_value)));
            }
        }
    }
    let weights: HashMap<&str, Option<bool>> =
        ir.parameters.iter().map(|parameter| (&*parameter.name, parameter.is_persistent)).collect();
    for parameter in &mut graph.parameters {
        let ir_weight = weights.get(&*parameter.name).copied().flatten();
        parameter.is_persistent = ir_weight.or(parameter.is_persistent);
    }
}
