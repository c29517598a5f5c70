//! Which tensors one call of an operator reads, writes and initializes.

use crate::input::{InputAccess, InputRole, InputSpec};
use crate::spec::Outputs;

/// What the caller knows about the argument in one input slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputValue {
    /// The slot is empty, or was not recorded.
    Missing,
    /// The argument is false or 0.
    Zero,
    /// The argument has another value, or an unknown one.
    Present,
}

/// The memory access of one call. By default, it only reads its inputs and initializes all outputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TensorAccess {
    written_inputs: SlotSet,
    unread_inputs: SlotSet,
    scratch_outputs: SlotSet,
    has_uninitialized_outputs: bool,
}

impl TensorAccess {
    pub(crate) fn new(
        inputs: &[InputSpec],
        outputs: Outputs,
        is_in_place: bool,
        get_value: impl Fn(u32) -> InputValue,
    ) -> Self {
        let mut access = Self::default();
        for (slot, input) in (0..).zip(inputs) {
            let (is_read, is_written) = match input.access {
                InputAccess::Read => (true, false),
                InputAccess::ReadWrite => (true, true),
                InputAccess::ReadWriteInTraining => (true, !is_inference(inputs, &get_value)),
                InputAccess::Write => (false, true),
                InputAccess::OptionalBuffer => {
                    let is_buffer = get_value(slot + 1) != InputValue::Missing;
                    (!is_buffer, is_buffer)
                }
                InputAccess::Unused => (false, false),
            };
            if !is_read {
                access.unread_inputs.insert(slot);
            }
            if is_written {
                access.written_inputs.insert(slot);
            }
        }
        // An in-place form writes its first input, unless the entry names another.
        if is_in_place && access.written_inputs == SlotSet::default() {
            access.written_inputs.insert(0);
        }
        match outputs {
            Outputs::Initialized => {}
            Outputs::Uninitialized => access.has_uninitialized_outputs = true,
            Outputs::Scratch(slots) => {
                for &slot in slots {
                    access.scratch_outputs.insert(slot);
                }
            }
        }
        access
    }

    /// Marks the input in `slot` as written in place, and as read only if `is_read`.
    pub fn add_written_input(&mut self, slot: u32, is_read: bool) {
        self.written_inputs.insert(slot);
        if !is_read {
            self.unread_inputs.insert(slot);
        }
    }

    pub fn add_scratch_output(&mut self, slot: u32) {
        self.scratch_outputs.insert(slot);
    }

    /// Whether the values of the input in `slot` can affect the result.
    pub fn reads_input(self, slot: u32) -> bool {
        !self.unread_inputs.contains(slot)
    }

    /// Whether the input in `slot` is written in place.
    pub fn writes_input(self, slot: u32) -> bool {
        self.written_inputs.contains(slot)
    }

    /// Whether the output in `slot` may hold uninitialized memory.
    pub fn is_output_uninitialized(self, slot: u32) -> bool {
        self.has_uninitialized_outputs || self.scratch_outputs.contains(slot)
    }

    /// Whether no output holds a result, as opposed to only the scratch outputs.
    pub fn are_all_outputs_uninitialized(self) -> bool {
        self.has_uninitialized_outputs
    }
}

/// A missing training flag counts as training.
fn is_inference(inputs: &[InputSpec], get_value: impl Fn(u32) -> InputValue) -> bool {
    (0..).zip(inputs).any(|(slot, input)| {
        input.role == Some(InputRole::TrainingFlag) && get_value(slot) == InputValue::Zero
    })
}

/// A set of slots below 32. It never contains a higher slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct SlotSet(u32);

impl SlotSet {
    fn insert(&mut self, slot: u32) {
        self.0 |= 1u32.unbounded_shl(slot);
    }

    fn contains(self, slot: u32) -> bool {
        self.0.unbounded_shr(slot) & 1 == 1
    }
}
