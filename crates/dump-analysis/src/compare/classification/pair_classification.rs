//! The output of classification.

use dump_api::{PairVerdict, SinkKind};

#[derive(Clone, Copy, Default)]
pub struct PairClassification {
    pub verdict: PairVerdict,
    /// The largest relative L2 error that is accepted.
    pub error_bound: Option<f32>,
    /// The relative L2 error that the call adds to that of its inputs.
    pub added_error: Option<f32>,
    /// Whether the tensor is an output, an input that was written in place, or the only evidence
    /// of a call that has no outputs.
    pub is_result: bool,
    /// Whether the tensor is an unequal result of a call whose inputs are proven equal.
    pub has_equal_inputs: bool,
    /// Whether the tensor is an input that differs, and that no compared call produced.
    pub is_external: bool,
    /// Set by tracing.
    pub sink: Option<SinkKind>,
}

impl PairClassification {
    pub fn from_verdict(verdict: PairVerdict) -> Self {
        Self { verdict, ..Self::default() }
    }
}
