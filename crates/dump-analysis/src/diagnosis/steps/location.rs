//! The position of a non-finite value in an execution.

use dump_api::StepId;
use dump_core::model::{CallId, TensorId};
use dump_graph::StepGraph;

/// A call, and the tensor that shows the non-finite value which it produced or passed on.
///
/// If the call's own output was not dumped, `tensor` is a later call's input or a saved variable.
#[derive(Clone, Copy, Debug)]
pub struct TraceLocation {
    pub step: StepId,
    pub call: CallId,
    pub tensor: TensorId,
}

impl TraceLocation {
    /// Returns the location of `tensor` at the call that owns it.
    pub fn from_tensor(graph: &StepGraph<'_>, tensor: TensorId) -> Self {
        Self { step: graph.step().id, call: graph.get_owner(tensor), tensor }
    }
}
