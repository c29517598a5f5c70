//! The settings of a call: attributes, constant inputs, and arguments that are not tensors.

use super::node_mapping::MatchedNode;
use crate::call_traits::{CallTraits, identify_operator};
use dump_core::graph::{Attribute, Graph, Node, NodeInput};
use dump_core::model::{Call, CallKind, Tensor};
use dump_core::{DType, Stat};
use dump_ops::Operator;
use dump_store::CallMetadata;
use foldhash::HashSet;
use serde_json::{Map, Value};

pub(super) fn get_input_name<'a>(
    call: Call<'_>,
    node: Option<MatchedNode<'a>>,
    slot: u32,
) -> Option<&'a str> {
    match node {
        Some(matched) => get_node_input_name(matched.graph, matched.node, slot),
        // An API call has no slots for a kernel's attributes, so its slots are numbered differently.
        None if CallTraits::from_call(call).are_inputs_saved_after_call => {
            identify_operator(call).get_input_name(slot)
        }
        None => None,
    }
}

fn get_node_input_name<'a>(graph: &'a Graph, node: &Node, slot: u32) -> Option<&'a str> {
    if let Some(name) = Operator::from_kernel_name(&node.op_type).get_input_name(slot) {
        return Some(name);
    }
    // With fewer names than inputs, a name stands for a list, as in `AddN`.
    if node.input_names.len() < node.inputs.len() {
        return None;
    }
    node.input_names.get(slot as usize).map(|&name| graph.get_string(name))
}

pub(super) fn list_attributes(
    call: Call<'_>,
    node: Option<MatchedNode<'_>>,
    metadata: &CallMetadata,
) -> Vec<Attribute> {
    let mut attributes =
        node.map(|matched| list_node_attributes(matched.graph, matched.node)).unwrap_or_default();
    let operator = identify_operator(call);
    for input in call.inputs().filter(|input| operator.is_attribute(input.slot)) {
        let slot = Some(input.slot);
        if let Some(name) = get_input_name(call, node, input.slot)
            && let Some(value) = format_scalar(input)
            && attributes.iter().all(|attribute| attribute.slot != slot)
        {
            attributes.push(Attribute { name: name.into(), value, slot });
        }
    }
    let arguments = call.arguments().and_then(|json| serde_json::from_str(json).ok());
    let mut arguments: Map<String, Value> = arguments.unwrap_or_default();
    if node.is_none() && call.kind() == CallKind::Operator {
        let saved = metadata.read_kernel_arguments(call).into_iter();
        arguments.extend(
            saved.filter(|(name, _)| attributes.iter().all(|attribute| attribute.name != *name)),
        );
    }
    attributes.extend(arguments.into_iter().map(|(name, value)| convert_argument(name, value)));
    attributes
}

/// Returns the attributes of a node, followed by its inputs that are known constants.
pub fn list_node_attributes(graph: &Graph, node: &Node) -> Vec<Attribute> {
    let mut constants = Vec::new();
    for (slot, input) in (0..).zip(&node.inputs) {
        if let NodeInput::Constant(Some(value)) = *input {
            let name = get_node_input_name(graph, node, slot)
                .map_or_else(|| format!("input.{slot}"), str::to_owned);
            constants.push(Attribute {
                name,
                value: graph.get_string(value).into(),
                slot: Some(slot),
            });
        }
    }
    // An attribute that the compiler turned into an input remains, with its initial value.
    let constant_names: HashSet<&str> = constants.iter().map(|constant| &*constant.name).collect();
    let mut attributes = Vec::new();
    for &(name, value) in &node.attributes {
        if !constant_names.contains(graph.get_string(name)) {
            attributes.push(Attribute {
                name: graph.get_string(name).into(),
                value: graph.get_string(value).into(),
                slot: None,
            });
        }
    }
    attributes.extend(constants);
    attributes
}

/// The name of a positional argument is its slot.
fn convert_argument(name: String, value: Value) -> Attribute {
    let slot = name.parse().ok();
    let value = match value {
        Value::String(text) => text,
        other => other.to_string(),
    };
    Attribute { name: if slot.is_some() { format!("input.{name}") } else { name }, value, slot }
}

/// Formats the value of a one-element tensor as the graph files do.
fn format_scalar(tensor: Tensor<'_>) -> Option<String> {
    if tensor.stats.get_count(Stat::Count) != Some(1) {
        return None;
    }
    let value = tensor.stats.get(Stat::Max)?;
    Some(match tensor.dtype? {
        DType::Bool => (value != 0.0).to_string(),
        DType::Float64 => format!("{value:?}"),
        dtype if dtype.is_float() => format!("{:?}", value as f32),
        _ => (value as i64).to_string(),
    })
}
