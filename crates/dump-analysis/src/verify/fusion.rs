//! Replays a fused kernel from the operators that its graph lists.

use super::recording::parse_literal;
use dump_core::graph::{FusedKernel, Graph, Node, NodeInput};
use dump_ops::replay::{Array, FusedReplay, Plan, RecordedCall, Unsupported, Value};
use dump_ops::{InputValue, Operator};

/// Plans the replay of `call`, which ran the operators of `kernel`.
pub(super) fn plan_fused_kernel(
    graph: &Graph,
    kernel: &FusedKernel,
    call: &RecordedCall,
) -> Result<Plan, Unsupported> {
    let mut replay = FusedReplay::new(call);
    // By node: the input slot of the call that its result is assigned to.
    let mut target_slots = vec![None; kernel.nodes.len()];
    for (slot, value) in kernel.nodes.iter().filter_map(parse_assignment) {
        if let NodeInput::Output { node, .. } = value {
            target_slots[node as usize].get_or_insert(slot);
        }
    }
    let (mut parameters, mut results) = (call.positional.clone(), Vec::<Array>::new());
    for (node, target_slot) in kernel.nodes.iter().zip(&target_slots) {
        let resolve = |input: &NodeInput| resolve_input(graph, *input, &parameters, &results);
        if let Some((slot, value)) = parse_assignment(node) {
            let is_assigned = matches!(value, NodeInput::Output { node, .. } if target_slots[node as usize] == Some(slot));
            let (Value::Tensor(value), Some(_)) = (resolve(&value), parameters.get(slot)) else {
                return Err(Unsupported::UnknownVariant);
            };
            results.push(if is_assigned { value } else { replay.assign(slot, &value)? });
            // The list of operators does not say whether a later reader sees the new value.
            parameters[slot] = Value::Unknown;
            continue;
        }
        let (Some(dtype), Some(shape)) = (node.output.dtype, &node.output.shape) else {
            return Err(Unsupported::UnknownVariant);
        };
        let attributes = node.attributes.iter().map(|&(name, value)| {
            (graph.get_string(name).to_owned(), parse_literal(graph.get_string(value)))
        });
        let inner = RecordedCall {
            op_type: node.op_type.clone(),
            positional: node.inputs.iter().map(resolve).collect(),
            named: attributes.collect(),
            ..RecordedCall::default()
        };
        let shape = shape.iter().map(|&length| length as usize).collect();
        let result = replay.compute_result(inner, dtype, shape)?;
        results.push(match *target_slot {
            Some(slot) => replay.assign(slot, &result)?,
            None => result,
        });
    }
    let outputs = kernel.results.iter().map(|&source| match source {
        // The output of an assignment is a placeholder.
        NodeInput::Output { node, .. }
            if parse_assignment(&kernel.nodes[node as usize]).is_some() =>
        {
            Value::Unknown
        }
        _ => resolve_input(graph, source, &parameters, &results),
    });
    replay.finish(&outputs.collect::<Vec<_>>())
}

/// Returns the input slot of the call that `node` overwrites without reading it, and the new value.
fn parse_assignment(node: &Node) -> Option<(usize, NodeInput)> {
    let access = Operator::from_kernel_name(&node.op_type).resolve_access(|_| InputValue::Present);
    match node.inputs[..] {
        [NodeInput::Parameter(slot), value] if access.writes_input(0) && !access.reads_input(0) => {
            Some((slot as usize, value))
        }
        _ => None,
    }
}

fn resolve_input(
    graph: &Graph,
    input: NodeInput,
    parameters: &[Value],
    results: &[Array],
) -> Value {
    let value = match input {
        NodeInput::Output { node, slot: 0 } => {
            results.get(node as usize).cloned().map(Value::Tensor)
        }
        NodeInput::Parameter(slot) => parameters.get(slot as usize).cloned(),
        NodeInput::Constant(Some(text)) => Some(parse_literal(graph.get_string(text))),
        _ => None,
    };
    value.unwrap_or(Value::Unknown)
}
