//! Applies the operator registry to one recorded call.

use dump_core::model::{Call, CallKind, CaptureInfo, CaptureLevel, Tensor};
use dump_core::{NonFinite, Stat};
use dump_ops::{CallingConvention, InputValue, Operator, OperatorKind, TensorAccess};
use dump_store::get_capture_info;

/// How a recorded call takes part in the computation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CallRole {
    Operator(OperatorKind),
    /// A module, or the gradients of its parameters. It repeats the tensors of its operators.
    Container,
    /// A parameter, a constant or a loose tensor, which no call of its own computed.
    SavedValue,
}

/// The role and the memory access of one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallTraits {
    pub role: CallRole,
    pub access: TensorAccess,
    /// Whether the call is a kernel, whose inputs are saved after it ran.
    pub are_inputs_saved_after_call: bool,
}

impl CallTraits {
    /// Reads only the call's own records, so it loads no graph file.
    pub fn from_call(call: Call<'_>) -> Self {
        let capture = get_capture_info(call);
        Self::new(call, look_up_operator(call.op_type(), capture), capture)
    }

    /// Like [`Self::from_call`], for a caller that has the `operator` and `capture` of `call`.
    pub fn new(call: Call<'_>, operator: Operator, capture: CaptureInfo<'_>) -> Self {
        let role = match call.kind() {
            CallKind::Operator => return Self::from_operator_call(call, operator, capture),
            CallKind::Module | CallKind::Gradient => CallRole::Container,
            CallKind::Parameter | CallKind::Constant | CallKind::Standalone => CallRole::SavedValue,
        };
        Self { role, access: TensorAccess::default(), are_inputs_saved_after_call: false }
    }

    fn from_operator_call(call: Call<'_>, operator: Operator, capture: CaptureInfo<'_>) -> Self {
        let access =
            operator.resolve_access(|slot| match call.inputs().find(|input| input.slot == slot) {
                None => InputValue::Missing,
                Some(input) if input.stats.get(Stat::Max) == Some(0.0) => InputValue::Zero,
                Some(_) => InputValue::Present,
            });
        Self {
            role: CallRole::Operator(operator.kind()),
            access,
            are_inputs_saved_after_call: capture.are_inputs_saved_after_call(),
        }
    }

    pub fn has_kind(self, kind: OperatorKind) -> bool {
        self.role == CallRole::Operator(kind)
    }

    /// Whether the result depends on data from another rank.
    pub fn receives_data(self) -> bool {
        self.has_kind(OperatorKind::Receive) || self.has_kind(OperatorKind::Collective)
    }

    /// Whether the dumped input in `slot` shows the call's result instead of its argument.
    pub fn is_input_overwritten(self, slot: u32) -> bool {
        self.are_inputs_saved_after_call && self.access.writes_input(slot)
    }
}

/// Looks up the operator, or the module class, of `call` in the registry.
pub fn identify_operator(call: Call<'_>) -> Operator {
    look_up_operator(call.op_type(), get_capture_info(call))
}

/// Like [`identify_operator`], for a caller that has the `capture` of the call.
pub fn look_up_operator(op_type: &str, capture: CaptureInfo<'_>) -> Operator {
    let convention = match capture.level {
        CaptureLevel::Kernel => CallingConvention::Kernel,
        CaptureLevel::Api | CaptureLevel::Module | CaptureLevel::Monitor => CallingConvention::Api,
        CaptureLevel::DistributedApi => CallingConvention::DistributedApi,
        CaptureLevel::CompiledFunction => CallingConvention::CompiledFunction,
    };
    let operator = Operator::new(op_type, convention);
    if capture.is_backward_hook() { operator.to_backward() } else { operator }
}

/// Returns the kinds of non-finite value in `tensor`.
///
/// A device that records an overflow saturates the value. The first output of such a call, or its
/// first input if it has no output, therefore counts as +Inf even if its values are finite.
pub fn get_non_finite(tensor: Tensor<'_>) -> NonFinite {
    let (recorded, call) = (tensor.infer_non_finite(), tensor.call());
    if recorded.has_any() || call.overflow().is_none() {
        return recorded;
    }
    let first_tensor = call.outputs().chain(call.inputs()).next();
    NonFinite { pos_inf: first_tensor.map(Tensor::id) == Some(tensor.id()), ..recorded }
}
