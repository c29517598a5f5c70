//! Classifies each output by what reads it.

use super::graph_matcher::get_graph_run;
use super::link::LinkContext;
use super::wiring::StepWiring;
use crate::call_traits::CallRole;
use dump_core::model::{CallKind, Io, Tensor};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputUse {
    /// The step returns the output or, without a graph, no call can have read it.
    Result,
    Read,
    /// Only operators that were not dumped read the output.
    ReadUndumped,
    /// The graph drops the output, or the tensor is not a computed value.
    Unused,
    /// The dump has neither inputs nor a graph.
    Unknown,
}

/// Returns the use of each tensor. `may_be_read` is by tensor.
pub(super) fn classify_outputs(
    context: LinkContext<'_>,
    wiring: &StepWiring<'_>,
    may_be_read: &[bool],
) -> Vec<OutputUse> {
    let table = context.table;
    let has_dumped_inputs = table.tensors().any(|tensor| tensor.io == Io::Input);
    let last_run = table.calls().rfind(|call| call.kind() == CallKind::Operator).map(get_graph_run);
    let classify = |tensor: Tensor<'_>| {
        let (call, is_read) = (tensor.call(), may_be_read[tensor.index()]);
        let traits = context.get_traits(call);
        if tensor.io == Io::Input
            || traits.role == CallRole::SavedValue
            || traits.access.is_output_uninitialized(tensor.slot)
        {
            return OutputUse::Unused;
        }
        let Some(node) = wiring.find_node(call) else {
            return match (is_read, has_dumped_inputs) {
                (true, _) => OutputUse::Read,
                (false, true) => OutputUse::Result,
                (false, false) => OutputUse::Unknown,
            };
        };
        // An earlier graph also returns what a later one reads, or would read in a branch not taken.
        let is_returned = node.is_returned(tensor.slot);
        if is_returned && last_run == Some(get_graph_run(call)) {
            OutputUse::Result
        } else if is_read {
            OutputUse::Read
        } else if node.has_undumped_reader(tensor.slot) {
            OutputUse::ReadUndumped
        } else if is_returned {
            OutputUse::Result
        } else {
            OutputUse::Unused
        }
    };
    table.tensors().map(classify).collect()
}
