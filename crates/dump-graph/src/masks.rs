//! Masks: infinite or extreme values that a model inserts on purpose.

use crate::call_traits::get_non_finite;
use crate::dataflow::InputLink;
use crate::step_graph::StepGraph;
use dump_core::Stat;
use dump_core::model::{Call, CallId, Phase, Tensor, TensorId};
use dump_ops::{Function, Operator, OperatorKind};

/// A sum of operands below this magnitude is finite even in float16, whose limit is 65504.
const MAX_SAFE_ADDEND: f64 = 1e3;
/// The least magnitude of a finite mask value. BERT fills with -1e4, and scores shift it slightly.
const MIN_FILL_MAGNITUDE: f64 = 9e3;
/// The least ratio of a mask value's magnitude to the largest unmasked value.
const MIN_FILL_RATIO: f64 = 16.0;

/// Whether the minimum of a tensor with the extremes `min` and `max` is a mask value: -Inf, or a
/// large negative number in its place.
pub fn has_mask_value(min: f64, max: f64) -> bool {
    min <= -MIN_FILL_MAGNITUDE && max < -min / MIN_FILL_RATIO
}

/// Whether `tensor` holds only -Inf and zeros, as an additive attention mask does.
pub fn is_additive_mask(tensor: Tensor<'_>) -> bool {
    get_non_finite(tensor).is_only_neg_inf()
        && tensor.stats.get(Stat::Max) == Some(0.0)
        && tensor.stats.get_max_magnitude() == Some(0.0)
}

/// Whether `call`, whose known inputs are finite, inserted the Inf in `tensor` as a mask or a
/// bound, instead of computing it.
pub fn creates_mask(graph: &StepGraph<'_>, call: CallId, tensor: TensorId) -> bool {
    let (record, tensor) = (graph.get_call(call), graph.get_tensor(tensor));
    let non_finite = get_non_finite(tensor);
    if non_finite.nan || record.overflow().is_some() {
        return false;
    }
    let (traits, operator) = (graph.get_traits(call), graph.get_operator(call));
    if traits.has_kind(OperatorKind::Fill)
        || traits.has_kind(OperatorKind::Select)
        || operator.function() == Function::MaskGeneration
        || has_infinite_argument(record)
    {
        return true;
    }
    let is_backward = graph.structure().get_phase(call) == Some(Phase::Backward);
    if !non_finite.is_only_neg_inf() || is_backward || can_compute_neg_inf(record) {
        return false;
    }
    let dataflow = graph.dataflow();
    let find_value = |input: &InputLink| dataflow.find_input_value(input);
    let has_undumped_input = dataflow.get_inputs(call).is_empty()
        || dataflow.iter_read_inputs(call).any(|input| find_value(input).is_none());
    // If a sum of small operands is -Inf, the dump lacks one operand, and that is the mask.
    let is_small = |value| {
        graph
            .get_tensor(value)
            .stats
            .get_max_magnitude()
            .is_some_and(|magnitude| magnitude < MAX_SAFE_ADDEND)
    };
    let adds_undumped_mask = operator.function() == Function::Addition
        && dataflow.iter_read_inputs(call).filter_map(find_value).all(is_small);
    has_undumped_input || adds_undumped_mask || is_additive_mask(tensor)
}

fn has_infinite_argument(call: Call<'_>) -> bool {
    // Arguments are JSON, in which an infinite float is the string "Infinity" or "-Infinity".
    call.arguments().is_some_and(|json| json.contains("Infinity"))
}

/// Whether a -Inf in the output of `call` is an arithmetic result, and never a fill value.
fn can_compute_neg_inf(call: Call<'_>) -> bool {
    use Function::*;
    Operator::iter_components(call.op_type()).map(Operator::function).any(|function| {
        function.is_contraction()
            || matches!(function, Log | LogSoftmax | LogSumExp | LogLoss | SoftmaxCrossEntropy)
            || matches!(function, Inverse | Division | IntegerDivision | Reciprocal | Dropout)
    })
}
