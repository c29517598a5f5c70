//! Compares the attributes and the non-tensor arguments of two calls.

use super::calls::{GraphPair, get_calls};
use super::precision::{find_coarsest_dtype, get_epsilon};
use super::sides::Sides;
use dump_api::ComparedBy;
use dump_core::DType;
use dump_core::model::CallId;
use dump_graph::identify_operator;
use dump_ops::Operator;
use itertools::Itertools;

/// The prefixes of argument values that specify a device, such as `cuda:0`.
const DEVICE_TYPES: [&str; 3] = ["cpu", "cuda", "npu"];

/// A named value that differs between the sides, formatted for display.
#[derive(Clone, Debug)]
pub struct ValueChange {
    pub name: String,
    pub values: Sides<String>,
}

/// Returns the first argument that differs between `calls` and that can affect the result.
/// Calls of different operators have no arguments in common.
pub fn find_changed_argument(graphs: GraphPair<'_>, calls: Sides<CallId>) -> Option<ValueChange> {
    let calls = get_calls(graphs, calls);
    let operators = calls.map(identify_operator);
    if !operators.map(Operator::id).are_equal() {
        return None;
    }
    let attributes = Sides::from_fn(|side| graphs[side].structure().list_attributes(calls[side]));
    let tensors = calls.iter().flat_map(|call| call.tensors());
    let dtype = find_coarsest_dtype(tensors.map(|tensor| tensor.declared_dtype.or(tensor.dtype)));
    let epsilon = get_epsilon(dtype, ComparedBy::Values);
    // An input that both sides dumped is compared as a tensor.
    let is_dumped =
        |slot: u32| calls.iter().all(|call| call.inputs().any(|input| input.slot == slot));
    for attribute in attributes.target {
        if let Some(counterpart) =
            attributes.reference.iter().find(|other| other.name == attribute.name)
            && attribute.value != counterpart.value
            && !attribute.slot.is_some_and(is_dumped)
            && operators.target.classify_argument(&attribute.name).is_significant()
            && are_values_different(Sides::new(&attribute.value, &counterpart.value), epsilon)
        {
            let values = Sides::new(attribute.value, counterpart.value.clone());
            return Some(ValueChange { name: attribute.name, values });
        }
    }
    None
}

/// Whether two values differ in more than notation. Releases and frameworks write one setting as
/// an enumerator or as its number, and as a scalar or as one number for each axis.
fn are_values_different(values: Sides<&str>, epsilon: f64) -> bool {
    let Sides { target, reference } = values.map(|value| {
        let tokens = value.split(['(', ')', '[', ']', ',', ' ', '"']);
        tokens.filter(|token| !token.is_empty()).collect_vec()
    });
    target.len() == reference.len()
        && target
            .iter()
            .zip(reference)
            .any(|(left, right)| are_tokens_different(left, right, epsilon))
}

fn are_tokens_different(left: &str, right: &str, epsilon: f64) -> bool {
    // A larger number is a float, such as the minimum of a dtype.
    let is_integer = |value: f64| value.fract() == 0.0 && value.abs() <= i64::MAX as f64;
    match (left.parse::<f64>(), right.parse::<f64>()) {
        (Ok(left), Ok(right)) if is_integer(left) && is_integer(right) => left != right,
        (Ok(left), Ok(right)) => {
            (left - right).abs() / left.abs().max(right.abs()).min(f64::MAX) > epsilon
        }
        (Err(_), Err(_)) => {
            let is_device = DEVICE_TYPES.iter().any(|device| left.starts_with(device));
            // The report lists the first change of dtype separately.
            let is_dtype = DType::parse(left).is_some();
            !(left.eq_ignore_ascii_case(right) || is_device || is_dtype)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notation_is_not_a_difference() {
        let cases = [
            ("1e-05", "0.001", true),
            ("1e-05", "0.00001", false),
            ("(2, 2)", "[2,3]", true),
            ("(1, 1, 2, 2)", "2", false),
            ("valid", "VALID", false),
            ("valid", "same", true),
            ("NCHW", "0", false),
            ("True", "false", true),
            ("-Infinity", "-1e9", true),
            ("-3.4028234e38", "-3.4028235e38", false),
            ("cuda:0", "npu:0", false),
        ];
        for (target, reference, expected) in cases {
            let values = Sides::new(target, reference);
            assert_eq!(are_values_different(values, 1e-6), expected, "{values:?}");
        }
    }
}
