//! Collects the arguments and the results of a call for its reference kernel.

use super::reading::TensorArrays;
use super::state::find_old_values;
use super::steps::StepCache;
use super::subgraph_arguments::Assignment;
use dump_api::StepId;
use dump_core::graph::NodeInput;
use dump_core::model::{Call, CallId, CaptureLevel, Tensor};
use dump_graph::{MatchedNode, Peers, StepGraph};
use dump_ops::OperatorKind;
use dump_ops::replay::{Array, Certainty, Group, RecordedCall, Value};
use dump_store::{Result, get_capture_info};
use serde_json::{Map, Value as Json};
use std::sync::Arc;

/// A larger slot or list index is not replayed, since the lists are dense.
const MAX_INDEX: usize = 1 << 16;

/// Builds the record of one call.
pub(super) struct Recorder<'a, 'b> {
    pub graph: &'a StepGraph<'b>,
    pub steps: &'a StepCache<'b>,
    pub arrays: &'a TensorArrays,
    pub assignment: &'a Assignment,
    /// Whether the call's graph node supplies attributes, constants and shapes.
    pub uses_node: bool,
    /// Lowered if the record holds a value that the dump does not confirm.
    pub certainty: Certainty,
}

impl<'b> Recorder<'_, 'b> {
    pub fn record_call(&mut self, call: Call<'_>) -> Result<RecordedCall> {
        let mut record = self.record_arguments(self.graph, call);
        record.outputs = self.wrap_tensors(self.graph, call.outputs());
        if self.graph.get_operator(call.id()).kind().is_communication() {
            record.group = self.record_group(call)?;
        } else if call
            .inputs()
            .any(|input| self.graph.get_traits(call.id()).is_input_overwritten(input.slot))
        {
            self.restore_inputs(call, &mut record)?;
        }
        if self.uses_node {
            self.add_undumped_inputs(&mut record);
        }
        Ok(record)
    }

    fn add_undumped_inputs(&mut self, record: &mut RecordedCall) {
        for (input, tensor) in &self.assignment.inputs {
            *get_entry(&mut record.positional, input.slot as usize, Value::Unknown) = self
                .arrays
                .wrap(self.graph.step(), self.graph.get_tensor(*tensor), Some(&input.shape));
        }
        self.certainty = self.certainty.min(self.assignment.certainty);
    }

    /// Returns the values of `tensors` by slot.
    pub fn wrap_tensors<'t>(
        &self,
        graph: &StepGraph<'_>,
        tensors: impl Iterator<Item = Tensor<'t>>,
    ) -> Vec<Value> {
        let mut values = Vec::new();
        for tensor in tensors {
            let value = self.arrays.wrap(graph.step(), tensor, None);
            insert_item(
                get_entry(&mut values, tensor.slot as usize, Value::None),
                tensor.item(),
                value,
            );
        }
        values
    }

    fn record_arguments(&self, graph: &StepGraph<'_>, call: Call<'_>) -> RecordedCall {
        let capture = get_capture_info(call);
        let mut record =
            RecordedCall { op_type: call.op_type().to_owned(), ..RecordedCall::default() };
        if capture.level == CaptureLevel::Kernel {
            self.add_kernel_arguments(graph, call, &mut record);
            return record;
        }
        record.namespace =
            Some(capture.invocation.map_or("", |invocation| invocation.namespace).to_owned());
        let settings: Option<Map<String, Json>> =
            call.arguments().and_then(|json| serde_json::from_str(json).ok());
        for (name, json) in settings.unwrap_or_default() {
            match name.parse() {
                Ok(slot) => {
                    *get_entry(&mut record.positional, slot, Value::None) = convert_json(&json)
                }
                Err(_) => record.named.push((name, convert_json(&json))),
            }
        }
        for tensor in call.inputs() {
            let entry = match tensor.arg() {
                None => get_entry(&mut record.positional, tensor.slot as usize, Value::None),
                Some(name) => {
                    let index =
                        record.named.iter().position(|(other, _)| other == name).unwrap_or_else(
                            || {
                                record.named.push((name.to_owned(), Value::None));
                                record.named.len() - 1
                            },
                        );
                    &mut record.named[index].1
                }
            };
            insert_item(entry, tensor.item(), self.arrays.wrap(graph.step(), tensor, None));
        }
        record
    }

    fn add_kernel_arguments(
        &self,
        graph: &StepGraph<'_>,
        call: Call<'_>,
        record: &mut RecordedCall,
    ) {
        let node = graph.structure().get_node(call);
        let used_node = if self.uses_node { node } else { None };
        if self.uses_node || node.is_none() {
            for attribute in graph.structure().list_attributes(call) {
                let value = parse_literal(&attribute.value);
                match attribute.slot {
                    Some(slot) => {
                        *get_entry(&mut record.positional, slot as usize, Value::Unknown) = value
                    }
                    None => record.named.push((attribute.name, value)),
                }
            }
        }
        for tensor in call.inputs() {
            let shape = used_node.and_then(|node| find_declared_shape(node, tensor.slot));
            let entry = get_entry(&mut record.positional, tensor.slot as usize, Value::Unknown);
            let value = self.arrays.wrap(graph.step(), tensor, shape);
            if !matches!(value, Value::Unknown) {
                insert_item(entry, tensor.item(), value);
            }
        }
        let Some(matched) = node else { return };
        let access = graph.get_traits(call.id()).access;
        // An input that has no file must not go unnoticed.
        for (slot, input) in matched.node.inputs.iter().enumerate() {
            let shape = match *input {
                NodeInput::Unknown => continue,
                NodeInput::Parameter(index) => {
                    let tensor_type = &matched.graph.parameters[index as usize].tensor_type;
                    // A kernel with a side effect takes a last argument that only orders it.
                    if tensor_type.shape.is_none()
                        && access.writes_input(0)
                        && slot + 1 == matched.node.inputs.len()
                    {
                        continue;
                    }
                    tensor_type.shape.as_deref()
                }
                _ => None,
            };
            let entry = get_entry(&mut record.positional, slot, Value::Unknown);
            // An empty tensor gets no file.
            if let (Value::Unknown, Some(shape)) = (&*entry, shape)
                && shape.contains(&0)
            {
                *entry = Value::Tensor(Array::unknown(shape.iter().map(|&n| n as usize).collect()));
            }
        }
    }

    /// Moves each overwritten input to the results, and puts its old value in its slot.
    fn restore_inputs(&mut self, call: Call<'_>, record: &mut RecordedCall) -> Result<()> {
        let old = find_old_values(self.graph, self.steps, call)?;
        if old.is_uncertain {
            self.certainty = self.certainty.min(Certainty::Assumed);
        }
        let traits = self.graph.get_traits(call.id());
        for (slot, entry) in
            (0..).zip(&mut record.positional).filter(|(slot, _)| traits.is_input_overwritten(*slot))
        {
            let Value::Tensor(updated) = entry.clone() else { continue };
            let shape: Vec<u64> = updated.shape().iter().map(|&length| length as u64).collect();
            *entry = match old.tensors.iter().find(|(other, ..)| *other == slot) {
                Some((_, step, tensor)) => {
                    self.arrays.wrap(step, step.table.get_tensor(*tensor), Some(&shape))
                }
                None => Value::Tensor(Array::unknown(updated.shape().to_vec())),
            };
            record.updated_inputs.push((slot as usize, updated));
        }
        Ok(())
    }

    /// Returns an empty group if the call of a member is not in the dump.
    fn record_group(&mut self, call: Call<'_>) -> Result<Group> {
        let Some(transfer) = self.graph.communication().find_transfer(call.id()) else {
            return Ok(Group::default());
        };
        // The default group may have ranks that were not dumped, and a transfer is paired by order.
        if transfer.peers == Peers::Any || transfer.kind == OperatorKind::Receive {
            self.certainty = self.certainty.min(Certainty::Assumed);
        }
        let mut group = Group::default();
        for (graph, member_call) in list_members(self.graph, self.steps, call.id())? {
            let rank = graph.step().id.rank;
            if rank == self.graph.step().id.rank {
                group.own_index = group.members.len();
            }
            let member_call = graph.get_call(member_call);
            let mut positional = self.record_arguments(&graph, member_call).positional;
            // A hook may show a sent buffer only among the results.
            if transfer.kind == OperatorKind::Receive
                && matches!(positional.first(), None | Some(Value::None))
            {
                positional = self.wrap_tensors(&graph, member_call.outputs());
            }
            group.members.push((rank, positional));
        }
        Ok(group)
    }
}

/// Returns the counterpart of the transfer `call` on each of its peers, or nothing if one lacks it.
pub(super) fn list_members<'b>(
    graph: &StepGraph<'_>,
    steps: &StepCache<'b>,
    call: CallId,
) -> Result<Vec<(Arc<StepGraph<'b>>, CallId)>> {
    let Some(transfer) = graph.communication().find_transfer(call) else { return Ok(Vec::new()) };
    let ranks = match &transfer.peers {
        Peers::Ranks(ranks) => ranks.clone(),
        Peers::Any if transfer.kind == OperatorKind::Collective => steps.list_ranks(),
        Peers::Any => Vec::new(),
    };
    let mut members = Vec::new();
    for rank in ranks {
        let Some(peer) = steps.load(StepId { rank, ..graph.step().id })? else {
            return Ok(Vec::new());
        };
        let Some(counterpart) =
            peer.communication().find_counterpart(transfer).map(|other| other.call)
        else {
            return Ok(Vec::new());
        };
        members.push((peer, counterpart));
    }
    Ok(members)
}

/// Some MindSpore versions dump a reshaped tensor with its old shape.
fn find_declared_shape(matched: MatchedNode<'_>, slot: u32) -> Option<&[u64]> {
    match *matched.node.inputs.get(slot as usize)? {
        NodeInput::Output { node, .. } => {
            matched.graph.nodes[node as usize].output.shape.as_deref()
        }
        _ => None,
    }
}

/// Returns entry `index`, after extending `values` with `filler`. An index past [`MAX_INDEX`] gives
/// the last possible entry, which no kernel reads.
fn get_entry(values: &mut Vec<Value>, index: usize, filler: Value) -> &mut Value {
    let index = index.min(MAX_INDEX);
    if values.len() <= index {
        values.resize(index + 1, filler);
    }
    &mut values[index]
}

/// Stores `value` in `entry`, or in its list if `item` is an index. Deeper items are unknown.
fn insert_item(entry: &mut Value, item: Option<&str>, value: Value) {
    match (item.map(str::parse), &mut *entry) {
        (None, _) => *entry = value,
        (Some(Ok(index)), Value::List(items)) => *get_entry(items, index, Value::None) = value,
        (Some(Ok(_)), Value::None) => {
            *entry = Value::List(Vec::new());
            insert_item(entry, item, value);
        }
        _ => *entry = Value::Unknown,
    }
}

fn convert_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::None,
        Json::Bool(flag) => Value::Number((*flag).into()),
        Json::Number(number) => number.as_f64().map_or(Value::Unknown, Value::Number),
        Json::String(text) if matches!(&**text, "NaN" | "Infinity" | "-Infinity") => {
            parse_literal(text)
        }
        Json::String(text) => Value::Text(text.clone()),
        Json::Array(items) => Value::List(items.iter().map(convert_json).collect()),
        Json::Object(_) => Value::Unknown,
    }
}

/// Parses the text of an attribute: a number, a flag, `None`, a word, or a flat list of those.
pub(super) fn parse_literal(text: &str) -> Value {
    let parse_scalar = |text: &str| match text {
        "None" | "null" => Value::None,
        "true" | "True" => Value::Number(1.0),
        "false" | "False" => Value::Number(0.0),
        _ => text.parse().map_or_else(|_| Value::Text(text.to_owned()), Value::Number),
    };
    match text.strip_prefix(['(', '[']).and_then(|text| text.strip_suffix([')', ']'])) {
        Some(list) => Value::List(
            list.split(',')
                .map(str::trim)
                .filter(|item| !item.is_empty())
                .map(parse_scalar)
                .collect(),
        ),
        None => parse_scalar(text),
    }
}
