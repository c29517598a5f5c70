//! Queries on calls that several stages share.

use super::sides::Sides;
use dump_core::model::{Call, CallId, CallKind, CaptureLevel, Io, Phase, Tensor};
use dump_graph::{CallTraits, Dataflow, StepGraph, VariableKind};
use dump_graph::{classify_variable_name, infer_phase, look_up_operator};
use dump_ops::{Function, Operator, OperatorKind};
use dump_store::get_capture_info;

/// A step of the target and its counterpart.
pub type GraphPair<'a> = Sides<&'a StepGraph<'a>>;

pub fn get_calls(graphs: GraphPair<'_>, calls: Sides<CallId>) -> Sides<Call<'_>> {
    Sides::from_fn(|side| graphs[side].get_call(calls[side]))
}

/// The registry's and the reader's description of a call, looked up once for all its tensors.
/// It requires no graph file.
#[derive(Clone, Copy)]
pub struct CallInfo {
    pub operator: Operator,
    pub traits: CallTraits,
    pub phase: Option<Phase>,
    pub is_backward_hook: bool,
    /// Whether a Python hook recorded the call. Hooks omit casts, views and many other operators.
    pub is_hooked: bool,
}

impl CallInfo {
    pub fn new(call: Call<'_>) -> Self {
        let capture = get_capture_info(call);
        let operator = look_up_operator(call.op_type(), capture);
        Self {
            operator,
            traits: CallTraits::new(call, operator, capture),
            phase: infer_phase(call.kind(), call.phase(), operator, capture),
            is_backward_hook: capture.is_backward_hook(),
            is_hooked: capture.is_hooked(),
        }
    }

    pub fn is_after_forward_pass(&self) -> bool {
        matches!(self.phase, Some(Phase::Backward | Phase::Optimizer))
    }

    /// Whether the call is a collective that also multiplies its inputs.
    pub fn is_fused_collective(&self) -> bool {
        self.traits.has_kind(OperatorKind::Collective) && self.operator.function().is_contraction()
    }

    /// Whether `tensor`, of this call, is an input that holds a setting and not data.
    pub fn is_attribute(&self, tensor: Tensor<'_>) -> bool {
        tensor.io == Io::Input && self.operator.is_attribute(tensor.slot)
    }

    /// Whether `tensor`, of this call, is an output or an input that shows a write in place.
    pub fn is_written(&self, tensor: Tensor<'_>) -> bool {
        tensor.io == Io::Output || self.traits.is_input_overwritten(tensor.slot)
    }

    /// Whether `tensor`, of this call, is written and holds no uninitialized memory.
    pub fn is_result(&self, tensor: Tensor<'_>) -> bool {
        match tensor.io {
            Io::Output => !self.traits.access.is_output_uninitialized(tensor.slot),
            Io::Input => self.is_written(tensor),
        }
    }

    /// Whether `tensor`, of this call, shows a value that the results depend on.
    pub fn is_read(&self, tensor: Tensor<'_>) -> bool {
        !self.is_written(tensor) && self.traits.access.reads_input(tensor.slot)
    }

    /// Whether the call only copies elements. A dump often omits the arguments that select them.
    pub fn is_data_movement(&self) -> bool {
        use Function::{Concatenation, Identity, Rearrangement, Slice};
        matches!(self.operator.function(), Identity | Rearrangement | Concatenation | Slice)
    }
}

/// Whether `call` is the record of a parameter or a constant, and not a computation.
pub fn is_parameter_or_constant(call: Call<'_>) -> bool {
    matches!(call.kind(), CallKind::Parameter | CallKind::Constant)
}

/// Classifies a saved parameter by its name, which requires no graph file. Returns `None` for any
/// other call.
pub fn classify_parameter(call: Call<'_>) -> Option<VariableKind> {
    if call.kind() == CallKind::Parameter {
        Some(classify_variable_name(call.op_name()))
    } else {
        None
    }
}

/// Whether `call` is the record of a variable that a kernel dump saves after the step's updates.
pub fn is_saved_after_update(call: Call<'_>) -> bool {
    classify_parameter(call).is_some_and(|kind| kind != VariableKind::Batch)
        && get_capture_info(call).level == CaptureLevel::Kernel
}

/// Returns the dataflow if a graph file describes `call`. Links without one would require
/// statistics, and give no more than the fingerprints of the measured differences do.
pub fn find_declared_dataflow<'a>(graph: &'a StepGraph<'_>, call: CallId) -> Option<&'a Dataflow> {
    if graph.structure().has_node(call) { Some(graph.dataflow()) } else { None }
}
