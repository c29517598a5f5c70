//! What explains the non-finite values of one call.

use crate::diagnosis::findings::Confidence;
use crate::diagnosis::steps::TraceLocation;
use dump_api::StepId;
use dump_core::model::TensorId;

/// Why tracing may end at a call. A `weight_name` is `None` if the dump does not record it.
#[derive(Clone, Debug, PartialEq)]
pub enum OriginKind {
    /// The call computed the value.
    Computed,
    Batch,
    Constant,
    /// A weight was already non-finite in the first dumped iteration.
    EarlierIteration {
        weight_name: Option<String>,
    },
    /// A weight became non-finite in or after the step `since`, in an update that was not dumped.
    UndumpedUpdate {
        weight_name: Option<String>,
        since: StepId,
    },
    /// The node at `node_index` in the call's compiled graph produced the value.
    UndumpedNode {
        node_index: u32,
    },
    /// A cast that was not dumped overflowed. `output` is its finite input.
    UndumpedCast {
        output: TensorId,
    },
    /// Neither a dumped call nor a node is known to have produced the value.
    UnknownProducer,
    /// Another rank sent the value. `missing_ranks` are the peers that are not in the dump.
    OtherRank {
        missing_ranks: Vec<u32>,
    },
    /// The input differs from `output`, the finite tensor that its producer wrote.
    Corruption {
        output: TensorId,
    },
}

impl OriginKind {
    /// Whether the value entered from a call or a rank that the dump does not show.
    pub fn is_producer_undumped(&self) -> bool {
        matches!(self, Self::UndumpedNode { .. } | Self::UnknownProducer | Self::OtherRank { .. })
    }
}

/// A reason for a call to be the origin. It holds unless a predecessor has an origin too.
#[derive(Clone, Debug)]
pub struct OriginCandidate {
    pub kind: OriginKind,
    /// The call's own input through which the value entered, if it was dumped.
    pub input: Option<TensorId>,
    pub confidence: Confidence,
}

impl OriginCandidate {
    pub fn new(kind: OriginKind) -> Self {
        Self { kind, input: None, confidence: Confidence::Certain }
    }

    pub fn with_input(self, input: Option<TensorId>) -> Self {
        Self { input, ..self }
    }

    pub fn with_confidence(self, confidence: Confidence) -> Self {
        Self { confidence, ..self }
    }
}

#[derive(Default)]
pub struct Predecessors {
    /// The calls that may have passed the value on.
    pub locations: Vec<(TraceLocation, Confidence)>,
    pub origin_candidate: Option<OriginCandidate>,
    /// Whether the call inserts or reads an intended Inf: a mask, a bound or a fill value.
    pub applies_mask: bool,
}
