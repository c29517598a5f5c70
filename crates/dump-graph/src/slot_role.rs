//! The meaning of a tensor's slot, for analyses that see statistics over many steps and no dataflow.

use crate::call_traits::look_up_operator;
use dump_core::model::{CallKind, Io};
use dump_ops::{InputRole, InputValue};
use dump_store::SeriesTensor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotRole {
    /// The weight that a fused optimizer updates.
    UpdatedWeight,
    /// The gradient that a fused optimizer applies to that weight.
    AppliedGradient,
    /// The learning rate of a fused optimizer.
    LearningRate,
    /// An output that holds uninitialized memory.
    Uninitialized,
    Other,
}

pub fn classify_slot(tensor: SeriesTensor<'_>) -> SlotRole {
    if tensor.kind != CallKind::Operator {
        return SlotRole::Other;
    }
    let operator = look_up_operator(tensor.op_type(), tensor.get_capture_info());
    // Only the written inputs depend on argument values, and a missing one implies the most writes.
    let access = operator.resolve_access(|_| InputValue::Missing);
    if tensor.io() == Io::Output {
        let is_uninitialized = access.is_output_uninitialized(tensor.slot);
        return if is_uninitialized { SlotRole::Uninitialized } else { SlotRole::Other };
    }
    if operator.find_input_slot(InputRole::LearningRate) == Some(tensor.slot) {
        return SlotRole::LearningRate;
    }
    // The items of a list have no slot of their own to pair a weight with its gradient.
    let (Some(weight_slot), None) = (operator.find_input_slot(InputRole::Weight), tensor.item())
    else {
        return SlotRole::Other;
    };
    let find_gradient_by_shape = || {
        let inputs = tensor.iter_call_tensors().filter(|other| other.io() == Io::Input);
        let weight = inputs.clone().find(|input| input.slot == weight_slot)?;
        let candidates = inputs.filter(|input| {
            !access.writes_input(input.slot) && input.shape_hash == weight.shape_hash
        });
        candidates.map(|input| input.slot).min()
    };
    if tensor.slot == weight_slot {
        SlotRole::UpdatedWeight
    } else if operator.find_input_slot(InputRole::Gradient).or_else(find_gradient_by_shape)
        == Some(tensor.slot)
    {
        SlotRole::AppliedGradient
    } else {
        SlotRole::Other
    }
}
