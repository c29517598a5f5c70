//! What the trace of a non-finite value shows a dump to lack, beyond the gaps of its coverage.

use dump_api::{NonFiniteKind, StepId};

#[derive(Debug)]
pub enum Gap {
    /// These ranks may have sent the value, and the dump lacks their step.
    MissingSenders { ranks: Vec<u32> },
    /// A send of a non-finite value has no matching receive in the dump.
    UnmatchedSend { rank: u32, peer: u32 },
    /// The impact of a non-finite value cannot be determined from the dump.
    UnknownImpact { step: StepId, op_name: String, kind: NonFiniteKind },
}
