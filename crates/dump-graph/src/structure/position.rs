//! The position of one call.

use dump_core::model::{CallId, Phase, Symbol};

#[derive(Clone, Copy)]
pub(super) struct CallPosition {
    pub scope: Symbol,
    pub phase: Option<Phase>,
    pub micro_step: Option<u32>,
    pub layer: Option<u32>,
    /// The call that this call differentiates.
    pub forward_call: Option<CallId>,
    /// The first call inside a module. For any other call, the call itself.
    pub first_inner_call: CallId,
}
