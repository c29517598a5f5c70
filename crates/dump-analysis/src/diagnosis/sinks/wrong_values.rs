//! Finds the calls that turn a non-finite input into a finite but wrong output.
//!
//! An operator that replaces values, such as `where`, does so on purpose. One that saturates, such
//! as `tanh`, returns what it would for the exact input. Neither is a sink.

use super::sink::Sink;
use crate::diagnosis::steps::graph_queries::{find_invalid_probability, has_kind, has_outputs};
use crate::diagnosis::steps::{NonFiniteGraph, NonFiniteRead};
use dump_api::Impact;
use dump_core::DType;
use dump_core::model::CallId;
use dump_ops::{Function, InputRole, OperatorKind};

pub fn find_wrong_values(graph: &NonFiniteGraph<'_>) -> Vec<Sink> {
    let calls = graph.list_affected_calls().into_iter();
    calls
        .filter(|&call| graph.get_products_of(call).is_empty())
        .filter_map(|call| find_wrong_value(graph, call))
        .collect()
}

fn find_wrong_value(graph: &NonFiniteGraph<'_>, call: CallId) -> Option<Sink> {
    if find_invalid_probability(graph, call).is_some() {
        let output = graph.get_call(call).outputs().next()?.id();
        return Some(Sink::new(graph, output, Impact::WrongValue, "invalid_probability"));
    }
    if !has_kind(graph, call, OperatorKind::Compute) || graph.get_operator(call).is_gradient() {
        return None;
    }
    graph.iter_non_finite_reads(call).find_map(|read| {
        let criterion = classify_read(graph, call, read)?;
        Some(Sink::new(graph, read.value, Impact::WrongValue, criterion))
    })
}

/// Returns the name of the criterion by which `read` makes the finite output of `call` wrong.
fn classify_read(
    graph: &NonFiniteGraph<'_>,
    call: CallId,
    read: NonFiniteRead<'_>,
) -> Option<&'static str> {
    if is_cast_to_integer(graph, call) {
        Some("cast_to_integer")
    } else if graph.get_non_finite(read.value).nan {
        // Some kernels drop a NaN, because their comparisons with it are false.
        let function = graph.get_operator(call).function();
        let drops_nan =
            matches!(function, Function::Relu | Function::Softmax | Function::LogSoftmax);
        if drops_nan && has_outputs(graph, call) { Some("dropped_nan") } else { None }
    } else if is_divisor(graph, call, read.input.slot) && !is_exact_limit(graph, call, read) {
        Some("infinite_divisor")
    } else {
        None
    }
}

fn is_cast_to_integer(graph: &NonFiniteGraph<'_>, call: CallId) -> bool {
    let dtype = graph.get_call(call).outputs().next().and_then(|output| output.dtype);
    graph.get_operator(call).function() == Function::Cast
        && dtype.is_some_and(|dtype| !dtype.is_float() && dtype != DType::Bool)
}

/// Whether `call` divides by its input in `slot`, or by a power or a norm of it.
fn is_divisor(graph: &NonFiniteGraph<'_>, call: CallId, slot: u32) -> bool {
    let operator = graph.get_operator(call);
    match operator.function() {
        Function::IntegerDivision => false,
        Function::Division => slot == operator.get_operand_slot(1),
        // A power of Inf is finite only if the exponent is not positive.
        Function::Rsqrt | Function::Power | Function::Normalization => {
            slot == operator.get_operand_slot(0) && has_outputs(graph, call)
        }
        _ => operator.find_input_slot(InputRole::Divisor) == Some(slot),
    }
}

/// Whether 0 is the right quotient for the infinite divisor `read` of `call`. It is if the divisor
/// is a pole, which is exactly infinite, or an exponential that dominates the dividend, as in
/// `x / (1 + exp(-x))`.
fn is_exact_limit(graph: &NonFiniteGraph<'_>, call: CallId, read: NonFiniteRead<'_>) -> bool {
    use Function::*;
    let (mut source, mut is_compressed) = (read, false);
    let mut reader = call;
    while let Some(producer) = source.input.get_producer().map(|output| graph.get_owner(output))
        && producer < reader
    {
        let function = graph.get_operator(producer).function();
        let Some(next) = graph.iter_non_finite_reads(producer).next() else {
            return match function {
                Division | Reciprocal | Rsqrt | Log => true,
                Exp => !is_compressed && has_small_dividend(graph, call, read),
                _ => false,
            };
        };
        // After a logarithm or a root, the exact divisor may be far below the dtype's limit.
        is_compressed |= matches!(function, Log | Sqrt | Power | Softplus);
        (source, reader) = (next, producer);
    }
    false
}

/// Whether the other inputs of `call` are below the square root of the limit that `divisor`
/// exceeds. The exact quotient is then below the reciprocal of that root: 0.004 in float16.
fn has_small_dividend(
    graph: &NonFiniteGraph<'_>,
    call: CallId,
    divisor: NonFiniteRead<'_>,
) -> bool {
    let dtype = graph.get_tensor(divisor.value).dtype;
    let Some(limits) = dtype.and_then(DType::get_float_limits) else { return true };
    let dataflow = graph.dataflow();
    dataflow
        .iter_read_inputs(call)
        .filter(|input| input.slot != divisor.input.slot)
        .filter_map(|input| {
            graph.get_tensor(dataflow.find_input_value(input)?).stats.get_max_magnitude()
        })
        .all(|magnitude| magnitude <= limits.max.sqrt())
}
