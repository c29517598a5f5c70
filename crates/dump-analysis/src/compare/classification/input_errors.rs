//! What is known about the inputs of one call.

use super::operand::Operand;
use crate::compare::precision::REPORTED_PRECISION;

/// A differing tensor that a call reads.
#[derive(Clone, Copy)]
pub struct Source {
    /// An index into the step's differing tensors.
    pub node: usize,
    /// Whether only the order of the calls suggests the dependency.
    pub is_guessed: bool,
}

#[derive(Clone, Default)]
pub struct InputErrors {
    pub operands: Vec<Operand>,
    pub sources: Vec<Source>,
    /// Whether the dump has inputs of the call. Otherwise `operands` are inferred from other calls.
    pub are_dumped: bool,
    /// Whether some input is not proven equal.
    pub may_differ: bool,
    /// Whether an input that no compared call produced differs by more than rounding.
    pub has_external_difference: bool,
    /// Whether an input differs because of an earlier divergence.
    pub has_propagated_difference: bool,
    /// Whether an input has no counterpart, or has it elsewhere than in the same slot.
    pub is_rewired: bool,
    /// Whether the sides use different operators, in this call or since they last agreed.
    pub is_restructured: bool,
    /// Whether elements may have crossed a threshold upstream, which statistics do not show.
    pub may_hide_threshold_crossings: bool,
}

impl InputErrors {
    /// Whether an index or a mask has unequal elements.
    pub fn has_unequal_index(&self) -> bool {
        self.operands
            .iter()
            .any(|operand| !operand.is_float && operand.error.l2 > REPORTED_PRECISION)
    }

    /// Whether each input agrees with the one in the same slot of the reference's call.
    pub fn agree_pairwise(&self) -> bool {
        self.are_dumped
            && self.sources.is_empty()
            && !self.is_rewired
            && !self.has_external_difference
    }
}
