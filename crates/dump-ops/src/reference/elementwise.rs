//! Element-wise arithmetic, casts, selection and creation.

use super::arguments::{Arguments, NAMED, Outputs, Result, has_dtype, require};
use super::recorded_call::{Unsupported, Value};
use crate::array::arithmetic::{compare, constant, iota, maximum, minimum, select, zip};
use crate::array::functions::{floor, test_elements, trunc};
use crate::array::layout::{broadcast_to, reshape, stack};
use crate::array::node::Array;
use crate::array::precision::{Bounded, Format};
use crate::array::reduction::{list_axes, sum_stepwise, sum_with_stored_partials};
use dump_core::DType;

fn get_scaled_other(arguments: &Arguments<'_>) -> Result<Array> {
    let other = arguments.get_other()?;
    // In PyTorch's deprecated `add(x, alpha, other)`, the factors only change sides.
    Ok(match arguments.find_tensor(2, "alpha")? {
        Some(alpha) => other * alpha,
        None => other,
    })
}

pub fn add(arguments: &Arguments<'_>) -> Outputs {
    Ok(vec![arguments.get_input()? + get_scaled_other(arguments)?])
}

pub fn subtract(arguments: &Arguments<'_>) -> Outputs {
    Ok(vec![arguments.get_input()? - get_scaled_other(arguments)?])
}

pub fn subtract_reversed(arguments: &Arguments<'_>) -> Outputs {
    Ok(vec![arguments.get_other()? - arguments.get_input()?])
}

pub fn add_n(arguments: &Arguments<'_>) -> Outputs {
    let (terms, _) = arguments.get_list(0)?;
    Ok(vec![sum_stepwise(&stack(&terms, 0), &[0])])
}

/// Returns the vector `x` in a shape that broadcasts along axis 1 of `like`.
pub fn align_channels(x: &Array, like: &Array) -> Array {
    let mut shape = vec![1; like.ndim().max(2) - 1];
    shape[0] = x.element_count();
    reshape(x, &shape)
}

/// Returns the axes of `x` other than the channel axis.
pub fn list_non_channel_axes(x: &Array) -> Vec<usize> {
    list_axes(x).into_iter().filter(|&axis| axis != 1).collect()
}

fn require_channel_axis(arguments: &Arguments<'_>, x: &Array, position: usize) -> Result<()> {
    if x.ndim() == 2 {
        arguments.ignore(position, "data_format");
        return Ok(());
    }
    arguments.require_channels_first(position)
}

pub fn add_bias(arguments: &Arguments<'_>) -> Outputs {
    let [x, bias] = arguments.get_tensors(["input input_x", "bias"])?;
    require_channel_axis(arguments, &x, 2)?;
    Ok(vec![&x + align_channels(&bias, &x)])
}

pub fn add_bias_backward(arguments: &Arguments<'_>) -> Outputs {
    let gradient = arguments.get_input()?;
    require_channel_axis(arguments, &gradient, 1)?;
    Ok(vec![sum_with_stored_partials(&gradient, &list_non_channel_axes(&gradient))])
}

pub fn divide(arguments: &Arguments<'_>) -> Outputs {
    let (a, b) = (arguments.get_input()?, arguments.get_other()?);
    Ok(vec![match arguments.find(NAMED, "rounding_mode")? {
        None => a / b,
        Some(Value::Text(mode)) if mode == "floor" => round_quotient(&a, &b, true),
        Some(Value::Text(mode)) if mode == "trunc" => round_quotient(&a, &b, false),
        Some(_) => return Err(Unsupported::UnknownVariant),
    }])
}

/// Rounds `a / b` down if `is_floor`, and toward zero otherwise.
pub fn round_quotient(a: &Array, b: &Array, is_floor: bool) -> Array {
    if has_dtype(a, |dtype| !dtype.is_float()) && !has_dtype(b, DType::is_float) {
        let node = zip(a, b, move |_, a, b| {
            let quotient = a.value / b.value;
            let value = if is_floor { quotient.floor() } else { quotient.trunc() };
            Bounded { value, bound: f64::from(a.bound + b.bound > 0.0) }
        });
        return node.build_detached();
    }
    if is_floor { floor(&(a / b)) } else { trunc(&(a / b)) }
}

pub fn compute_remainder(a: &Array, b: &Array, is_floor: bool) -> Array {
    a - round_quotient(a, b, is_floor) * b
}

pub fn interpolate(arguments: &Arguments<'_>) -> Outputs {
    let [start, end, weight] = arguments.get_tensors(["input", "end", "weight"])?;
    // A kernel interpolates from the nearer end.
    let from_end = &end - (&end - &start) * (-&weight + 1.0);
    let from_start = &start + (&end - &start) * &weight;
    Ok(vec![select(&compare(&weight, 0.5, f64::lt), from_start, from_end)])
}

/// `input + value · combine(tensor1, tensor2)`.
pub fn add_combination(arguments: &Arguments<'_>, combine: fn(&Array, &Array) -> Array) -> Outputs {
    let [x, first, second] = arguments.get_tensors(["input", "tensor1", "tensor2"])?;
    // The deprecated form has the factor before the tensors.
    require(first.dtype().is_some())?;
    Ok(vec![x + combine(&(first * arguments.get_scalar(3, "value scalars", 1.0)?), &second)])
}

/// Returns the input, which the comparison rounds to the dtype of the output.
pub fn cast(arguments: &Arguments<'_>) -> Outputs {
    arguments.ignore_from(1);
    arguments.ignore(NAMED, "copy other tensor");
    Ok(vec![arguments.get_input()?])
}

pub fn is_true(x: &Array) -> Array {
    compare(x, 0.0, f64::ne)
}

pub fn is_false(x: &Array) -> Array {
    compare(x, 0.0, f64::eq)
}

/// Applies a logical `function` for a bitwise operator, which equals it only on booleans.
pub fn apply_to_booleans(
    arguments: &Arguments<'_>,
    function: fn(&Array, &Array) -> Array,
) -> Outputs {
    require(arguments.get_output(0)?.dtype() == Some(DType::Bool))?;
    Ok(vec![function(&arguments.get_input()?, &arguments.get_other()?)])
}

pub fn logical_and(a: &Array, b: &Array) -> Array {
    select(&is_true(a), is_true(b), 0.0)
}

pub fn logical_or(a: &Array, b: &Array) -> Array {
    select(&is_true(a), 1.0, is_true(b))
}

pub fn logical_xor(a: &Array, b: &Array) -> Array {
    select(&is_true(a), is_false(b), is_true(b))
}

pub fn invert(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    require(x.dtype() == Some(DType::Bool))?;
    Ok(vec![is_false(&x)])
}

pub fn choose(arguments: &Arguments<'_>) -> Outputs {
    let [first, second, other] = arguments.get_tensors(["condition cond", "input x", "other y"])?;
    // A tensor method selects from its own tensor.
    let (condition, x) =
        if arguments.is_in_namespace("Tensor") { (second, first) } else { (first, second) };
    require(condition.dtype().map_or(arguments.is_kernel(), |dtype| dtype == DType::Bool))?;
    Ok(vec![select(&condition, x, other)])
}

pub fn fill_masked(arguments: &Arguments<'_>) -> Outputs {
    let [x, mask, value] = arguments.get_tensors(["input input_x", "mask", "value"])?;
    Ok(vec![select(&mask, value, x)])
}

pub fn clamp_between(x: &Array, min: Option<Array>, max: Option<Array>) -> Array {
    let x = min.map_or(x.clone(), |min| maximum(x, &min));
    max.map_or(x.clone(), |max| minimum(&x, &max))
}

pub fn clamp(arguments: &Arguments<'_>) -> Outputs {
    let min = arguments.find_tensor(1, "min clip_value_min")?;
    let max = arguments.find_tensor(2, "max clip_value_max")?;
    require(arguments.has_defaults() || arguments.call.positional.len() >= 3)?;
    Ok(vec![clamp_between(&arguments.get_input()?, min, max)])
}

pub fn clamp_min(arguments: &Arguments<'_>) -> Outputs {
    Ok(vec![maximum(&arguments.get_input()?, &arguments.get_tensor(1, "min")?)])
}

pub fn clamp_max(arguments: &Arguments<'_>) -> Outputs {
    Ok(vec![minimum(&arguments.get_input()?, &arguments.get_tensor(1, "max")?)])
}

/// Returns `column - row` for the matrices of `shape`.
pub fn compute_diagonals(shape: &[usize]) -> Array {
    let [.., rows, columns] = *shape else { return Array::invalid() };
    let node = zip(&iota(&[columns], 0), &iota(&[rows, 1], 0), |_, column, row| {
        Bounded::exact(column.value - row.value)
    });
    node.build_detached()
}

/// Keeps the elements for which `is_kept(column - row, diagonal)` holds.
pub fn keep_triangle(arguments: &Arguments<'_>, is_kept: fn(&f64, &f64) -> bool) -> Outputs {
    let (x, diagonal) = (arguments.get_input()?, arguments.get_number(1, "diagonal", 0.0)?);
    let diagonal = Array::filled(Vec::new(), Bounded::exact(diagonal));
    Ok(vec![select(&compare(&compute_diagonals(x.shape()), diagonal, is_kept), &x, 0.0)])
}

pub fn replace_non_finite(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    let max = Format::new(x.dtype().unwrap_or(DType::Float32)).limits.max;
    let mut result = x.clone();
    let predicates: [fn(f64) -> bool; 3] =
        [f64::is_nan, |x| x == f64::INFINITY, |x| x == f64::NEG_INFINITY];
    let settings = [(1, "nan", 0.0), (2, "posinf", max), (3, "neginf", -max)];
    for ((position, name, default), predicate) in settings.into_iter().zip(predicates) {
        let replacement = arguments.get_scalar(position, name, default);
        let replacement = replacement.unwrap_or_else(|_| Array::unknown(Vec::new()));
        result = select(&test_elements(&x, predicate), replacement, result);
    }
    Ok(vec![result])
}

/// Fills the output with `value`. The other arguments only give its shape.
pub fn fill(arguments: &Arguments<'_>, value: f64) -> Outputs {
    arguments.ignore_from(0);
    arguments.ignore(NAMED, "size shape input");
    Ok(vec![broadcast_to(&constant(value), arguments.get_output(0)?.shape())])
}

/// Fills the output with the last argument.
pub fn fill_with_argument(arguments: &Arguments<'_>) -> Outputs {
    let has_template = arguments.call.op_type == "new_full"
        || arguments.call.op_type == "fill" && arguments.call.positional.len() > 2;
    let position = if has_template { 2 } else { 1 };
    // The primitive `Fill` has a dtype before the shape.
    require(arguments.call.op_type != "Fill")?;
    let value = arguments.get_tensor(position, "fill_value value")?;
    require(value.element_count() == 1)?;
    arguments.ignore_from(0);
    arguments.ignore(NAMED, "size shape input");
    Ok(vec![broadcast_to(&reshape(&value, &[]), arguments.get_output(0)?.shape())])
}

pub fn fill_diagonal(arguments: &Arguments<'_>) -> Outputs {
    arguments.ignore_from(0);
    arguments.ignore(NAMED, "n m");
    Ok(vec![is_false(&compute_diagonals(arguments.get_output(0)?.shape()))])
}

pub fn arange(arguments: &Arguments<'_>) -> Outputs {
    let indices = iota(arguments.get_output(0)?.shape(), 0);
    let step = arguments.find_tensor(2, "step delta")?.unwrap_or(constant(1.0));
    // A single argument is the end.
    let start = match (arguments.find_tensor(0, "start")?, arguments.find(1, "end limit")?) {
        (Some(start), Some(_)) => start,
        _ => constant(0.0),
    };
    Ok(vec![start + indices * step])
}
