//! Why a non-finite value has no impact.

use dump_api::BenignReason;

#[derive(Clone, Copy, Debug)]
pub enum BenignCause<'a> {
    /// An operator of `op_type` does not initialize the output.
    Uninitialized { op_type: &'a str },
    /// An operator of `op_type` reads the value, and has finite outputs.
    Absorbed { op_type: &'a str },
    /// The value is a mask or a bound, or reaches no sink.
    Inert,
    /// A loss scaler skipped the update. `are_weights_dumped` says if the dump confirms that.
    SkippedUpdate { are_weights_dumped: bool },
}

impl BenignCause<'_> {
    pub fn to_reason(self) -> BenignReason {
        match self {
            Self::Uninitialized { .. } => BenignReason::Uninitialised,
            Self::Absorbed { .. } => BenignReason::Absorbed,
            Self::Inert => BenignReason::Inert,
            Self::SkippedUpdate { .. } => BenignReason::Skipped,
        }
    }
}
