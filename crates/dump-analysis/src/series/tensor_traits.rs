//! What dump-ops and dump-graph say about one tensor of a series.

use dump_core::model::{CallKind, CaptureInfo, CaptureLevel, Io, Phase};
use dump_graph::{SlotRole, classify_slot, infer_phase, look_up_operator};
use dump_ops::{CommunicationPattern, Function, Operator, normalize_name};
use dump_store::SeriesTensor;

/// The results of the registry lookups, which are made once for each tensor.
#[derive(Clone, Copy)]
pub struct TensorTraits {
    pub slot_role: SlotRole,
    pub phase: Option<Phase>,
    /// The function of the call's operator or module class.
    pub function: Function,
    /// Whether the operator's type is a gradient kernel, in whichever phase it ran.
    pub is_gradient_kernel: bool,
    pub communication_pattern: Option<CommunicationPattern>,
    /// Whether the tensor is a row of a monitor file. Its `op_type` is then the record type.
    pub is_monitored: bool,
}

impl TensorTraits {
    pub fn from_tensor(tensor: SeriesTensor<'_>) -> Self {
        let capture = tensor.get_capture_info();
        let operator = match find_monitored_module(tensor, capture) {
            Some(module_path) => Operator::guess_from_module_path(module_path),
            None => Operator::from_kernel_name(tensor.op_type()),
        };
        Self {
            slot_role: classify_slot(tensor),
            phase: infer_phase(tensor.kind, tensor.phase, operator, capture),
            function: identify_function(operator, tensor.op_type()),
            is_gradient_kernel: tensor.kind == CallKind::Operator && operator.is_gradient(),
            communication_pattern: look_up_operator(tensor.op_type(), capture)
                .communication_pattern(),
            is_monitored: capture.level == CaptureLevel::Monitor,
        }
    }
}

/// Returns the normalized name of what produced `tensor`, for matching a user's pattern: the
/// operator's type, the module's class or, in a monitor file, the module's attribute name.
pub fn normalize_producer_name(tensor: SeriesTensor<'_>) -> String {
    match find_monitored_module(tensor, tensor.get_capture_info()) {
        // A monitor may append the index of the output, which is not part of the name.
        Some(module_path) => normalize_name(module_path.strip_suffix("_0").unwrap_or(module_path)),
        None => normalize_name(tensor.op_type()),
    }
}

/// Returns the path of the module whose output a monitor recorded as `tensor`. A monitor records
/// no class, so the path is the only evidence of what the module computes.
fn find_monitored_module<'a>(
    tensor: SeriesTensor<'_>,
    capture: CaptureInfo<'a>,
) -> Option<&'a str> {
    let is_module_output = tensor.kind == CallKind::Module && tensor.io() == Io::Output;
    if capture.level == CaptureLevel::Monitor && is_module_output {
        capture.module_path
    } else {
        None
    }
}

fn identify_function(operator: Operator, op_type: &str) -> Function {
    let function = operator.function();
    if function == Function::Other {
        // A fused kernel that contains a matrix product or a convolution counts as one.
        let mut functions = Operator::iter_components(op_type).map(Operator::function);
        functions.find(|function| function.is_contraction()).unwrap_or(Function::Other)
    } else if operator.is_gradient() && !function.is_contraction() {
        // The gradient of a contraction is a contraction, but that of a ReLU is not a ReLU.
        Function::Other
    } else {
        function
    }
}
