//! Identifies the steps that a diagnosis treats alike.

use dump_store::{StepInfo, compute_hash};

/// Equal for steps that have the same non-finite tensors and the same number of overflow records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NonFinitePattern(u64);

impl NonFinitePattern {
    /// Reads only the index. Returns `None` if every value of `step` is finite.
    pub fn from_step(step: &StepInfo) -> Option<Self> {
        if step.non_finite_pattern == 0 && step.counts.overflows == 0 {
            return None;
        }
        Some(Self(compute_hash((step.non_finite_pattern, step.counts.overflows))))
    }
}
