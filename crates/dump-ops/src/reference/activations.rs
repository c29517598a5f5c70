//! Activation functions, and the gradient kernels of element-wise functions.

use super::arguments::{Arguments, NAMED, Outputs, require};
use super::elementwise::{align_channels, clamp_between};
use super::recorded_call::{Unsupported, Value};
use crate::array::arithmetic::{
    allow_alternative, compare, constant, maximum, override_gradient, select, step,
};
use crate::array::functions::{erf, exp, exp_shifted, expm1, log, log1p, sigmoid, sqrt, tanh};
use crate::array::gradient::differentiate_function;
use crate::array::layout::split;
use crate::array::node::Array;
use crate::array::reduction::{list_axes, reduce_max, sum};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

/// By Hoeffding's inequality, n draws fall `√(n · this)` short of their mean with a probability of at
/// most `exp(-2 · this)`, which is below 10⁻¹².
const HOEFFDING_FACTOR: f64 = 14.0;
/// A generator may compare 8 random bits with the probability, which may itself be a bfloat16.
const KEEP_PROBABILITY_ERROR: f64 = 1.0 / 128.0;

/// Runs `function` on the input of an API that may also take the flag `inplace`.
pub fn activate(arguments: &Arguments<'_>, function: fn(&Array) -> Array) -> Outputs {
    arguments.read_in_place_flag(1);
    Ok(vec![function(&arguments.get_input()?)])
}

/// A gradient kernel that takes the gradient and the input of `function`, in this order.
pub fn differentiate_at_input(arguments: &Arguments<'_>, function: fn(&Array) -> Array) -> Outputs {
    let [gradient, x] = arguments.get_tensors(["dout", "x"])?;
    arguments.ignore(2, "y");
    Ok(vec![differentiate_function(&x, &gradient, function)])
}

/// A gradient kernel that takes the input of `function` and then the gradient.
pub fn differentiate_at_leading_input(
    arguments: &Arguments<'_>,
    function: fn(&Array) -> Array,
) -> Outputs {
    let [x, gradient] = arguments.get_tensors(["x", "dout"])?;
    Ok(vec![differentiate_function(&x, &gradient, function)])
}

/// A gradient kernel that takes the output and then the gradient. `slope` is the derivative in terms
/// of that output.
pub fn differentiate_at_output(arguments: &Arguments<'_>, slope: fn(&Array) -> Array) -> Outputs {
    let [y, gradient] = arguments.get_tensors(["y", "dy"])?;
    Ok(vec![gradient * slope(&y)])
}

pub fn relu(x: &Array) -> Array {
    maximum(x, &constant(0.0))
}

pub fn relu_backward(arguments: &Arguments<'_>) -> Outputs {
    let [gradient, y] = arguments.get_tensors(["y_backprop", "x"])?;
    Ok(vec![select(&compare(&y, 0.0, f64::gt), gradient, 0.0)])
}

pub fn relu6(x: &Array) -> Array {
    clamp_between(x, Some(constant(0.0)), Some(constant(6.0)))
}

pub fn leaky_relu(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    // MindSpore's and PyTorch's defaults differ.
    let slope = arguments.get_tensor(1, "negative_slope alpha")?;
    arguments.read_in_place_flag(2);
    Ok(vec![select(&step(&x, 0.0), &x, &x * slope)])
}

pub fn prelu(arguments: &Arguments<'_>) -> Outputs {
    let [x, weight] = arguments.get_tensors(["input x", "weight"])?;
    Ok(vec![select(&step(&x, 0.0), &x, &x * align_channels(&weight, &x))])
}

pub fn hardtanh(arguments: &Arguments<'_>) -> Outputs {
    let (min, max) =
        (arguments.get_scalar(1, "min_val", -1.0)?, arguments.get_scalar(2, "max_val", 1.0)?);
    arguments.read_in_place_flag(3);
    Ok(vec![clamp_between(&arguments.get_input()?, Some(min), Some(max))])
}

pub fn hardsigmoid(x: &Array) -> Array {
    relu6(&(x + 3.0)) / 6.0
}

pub fn hardswish(x: &Array) -> Array {
    x * hardsigmoid(x)
}

fn compute_elu(x: &Array, alpha: Array) -> Array {
    select(&step(x, 0.0), x, expm1(&-relu(&-x)) * alpha)
}

pub fn elu(arguments: &Arguments<'_>) -> Outputs {
    arguments.read_in_place_flag(2);
    Ok(vec![compute_elu(&arguments.get_input()?, arguments.get_scalar(1, "alpha", 1.0)?)])
}

pub fn selu(x: &Array) -> Array {
    compute_elu(x, constant(1.673_263_242_354_377_2)) * 1.050_700_987_355_480_5
}

fn compute_softplus(x: &Array) -> Array {
    let (y, input) = (relu(x) + log1p(&exp(&-maximum(x, &-x))), x.clone());
    override_gradient(&y, x, move |gradient, _| gradient * sigmoid(&input))
}

pub fn softplus(arguments: &Arguments<'_>) -> Outputs {
    // Above the default threshold, the function is linear to float32's precision.
    require(arguments.find_number(1, "beta")?.is_none_or(|beta| beta == 1.0))?;
    require(arguments.find_number(2, "threshold")?.is_none_or(|threshold| threshold >= 20.0))?;
    Ok(vec![compute_softplus(&arguments.get_input()?)])
}

pub fn log_sigmoid(x: &Array) -> Array {
    -compute_softplus(&-x)
}

pub fn mish(x: &Array) -> Array {
    x * tanh(&compute_softplus(x))
}

pub fn silu(x: &Array) -> Array {
    x * sigmoid(x)
}

pub fn split_halves(x: &Array, axis: usize) -> Vec<Array> {
    split(x, axis, [x.shape()[axis] / 2; 2])
}

fn gate_halves(x: &Array, axis: usize) -> Array {
    let halves = split_halves(x, axis);
    silu(&halves[0]) * &halves[1]
}

pub fn glu(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    let halves = split_halves(&x, arguments.get_axis(1, &x, Some(-1))?);
    Ok(vec![&halves[0] * sigmoid(&halves[1])])
}

pub fn swiglu(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    Ok(vec![gate_halves(&x, arguments.get_axis(1, &x, Some(-1))?)])
}

pub fn swiglu_backward(arguments: &Arguments<'_>) -> Outputs {
    let [gradient, x] = arguments.get_tensors(["grad_output", "input"])?;
    let axis = arguments.get_axis(2, &x, None)?;
    Ok(vec![differentiate_function(&x, &gradient, |x| gate_halves(x, axis))])
}

fn gelu_with_erf(x: &Array) -> Array {
    x * 0.5 * (erf(&(x * FRAC_1_SQRT_2)) + 1.0)
}

fn gelu_with_tanh(x: &Array) -> Array {
    x * 0.5 * (tanh(&((x + x * x * x * 0.044715) * (FRAC_2_SQRT_PI * FRAC_1_SQRT_2))) + 1.0)
}

/// Some devices have only one of the two forms, whichever the caller requests.
fn compute_gelu(x: &Array, is_approximate: bool) -> Array {
    let mut forms = [gelu_with_erf, gelu_with_tanh];
    forms.rotate_left(is_approximate.into());
    let (y, input) = (allow_alternative(&forms[0](x), &forms[1](x)), x.clone());
    override_gradient(&y, x, move |gradient, _| {
        let [primary, alternative] =
            forms.map(|form| differentiate_function(&input, gradient, form));
        allow_alternative(&primary, &alternative)
    })
}

pub fn approximate_gelu(x: &Array) -> Array {
    compute_gelu(x, true)
}

pub fn gelu(arguments: &Arguments<'_>) -> Outputs {
    let is_approximate = match arguments.find(1, "approximate")? {
        Some(Value::Text(form)) => form == "tanh",
        Some(_) => arguments.get_flag(1, "approximate", false)?,
        None => !arguments.has_defaults(),
    };
    Ok(vec![compute_gelu(&arguments.get_input()?, is_approximate)])
}

pub fn compute_softmax(x: &Array, axis: usize) -> Array {
    let exponentials = exp_shifted(x, &reduce_max(x, &[axis]));
    let y = &exponentials / sum(&exponentials, &[axis]);
    override_gradient(&y, x, move |gradient, y| differentiate_softmax(gradient, y, axis))
}

fn differentiate_softmax(gradient: &Array, y: &Array, axis: usize) -> Array {
    // Kernels multiply by `y` before or after they subtract. This order has the larger error.
    let weighted = gradient * y;
    &weighted - y * sum(&weighted, &[axis])
}

/// Returns the maximum along `axes`, and the logarithm of the sum of `exp(x - maximum)`.
pub fn split_log_sum_exp(x: &Array, axes: &[usize]) -> (Array, Array) {
    let maxima = reduce_max(x, axes);
    let logarithms = log(&sum(&exp_shifted(x, &maxima), axes));
    (maxima, logarithms)
}

pub fn compute_log_softmax(x: &Array, axis: usize) -> Array {
    let (maxima, logarithms) = split_log_sum_exp(x, &[axis]);
    // A kernel may add the maximum to the logarithm first, which rounds at the larger magnitude.
    let y = allow_alternative(&(x - &maxima - &logarithms), &(x - (&maxima + &logarithms)));
    override_gradient(&y, x, move |gradient, y| differentiate_log_softmax(gradient, y, axis))
}

fn differentiate_log_softmax(gradient: &Array, y: &Array, axis: usize) -> Array {
    gradient - exp(y) * sum(gradient, &[axis])
}

/// Runs `function` along the axis that a softmax's arguments select.
pub fn normalize_along_axis(
    arguments: &Arguments<'_>,
    function: fn(&Array, usize) -> Array,
) -> Outputs {
    let x = arguments.get_tensor(0, "input x logits")?;
    // Without an axis, MindSpore uses the last one, and PyTorch does so only up to two axes.
    let axis = arguments.get_axis(1, &x, if x.ndim() <= 2 { Some(-1) } else { None })?;
    arguments.ignore(2, "_stacklevel");
    arguments.ignore(NAMED, "half_to_float");
    Ok(vec![function(&x, axis)])
}

pub fn softmax_backward(arguments: &Arguments<'_>) -> Outputs {
    let [gradient, y] = arguments.get_tensors(["dout", "out"])?;
    Ok(vec![differentiate_softmax(&gradient, &y, arguments.get_axis(2, &y, None)?)])
}

pub fn log_softmax_backward(arguments: &Arguments<'_>) -> Outputs {
    let [y, gradient] = arguments.get_tensors(["logits", "grad"])?;
    Ok(vec![differentiate_log_softmax(&gradient, &y, arguments.get_axis(2, &y, None)?)])
}

/// Returns 1 if `is_kept` keeps fewer of the `is_shown` elements than independent draws can.
fn keeps_too_few(is_kept: &Array, is_shown: &Array, keep_probability: &Array) -> Array {
    let [kept_count, count] = [select(is_shown, is_kept, 0.0), is_shown.clone()]
        .map(|flags| sum(&flags, &list_axes(&flags)));
    let expected_count = &count * (keep_probability - KEEP_PROBABILITY_ERROR);
    compare(&kept_count, expected_count - sqrt(&(count * HOEFFDING_FACTOR)), f64::lt)
}

/// Keeps the elements that the dumped output keeps, since the random mask is not recorded.
fn scale_kept(arguments: &Arguments<'_>, keep_probability: &Array) -> Outputs {
    let (x, dumped) = (arguments.get_input()?, arguments.get_output(0)?);
    let mut is_kept = compare(dumped, 0.0, f64::ne);
    // The other forms draw for each channel, or take a mask.
    if matches!(&*arguments.call.op_type, "dropout" | "Dropout") {
        // Zeros that no draws explain are unwritten elements, and not a mask.
        let is_unwritten = keeps_too_few(&is_kept, &compare(&x, 0.0, f64::ne), keep_probability);
        is_kept = select(&is_unwritten, 1.0, is_kept);
    }
    // An output of 0 shows the mask only if the input is not 0.
    let is_kept = select(&step(&maximum(&x, &-&x), 0.0), is_kept, step(&x, &x));
    let (is_scaled, y) = (is_kept.clone(), select(&is_kept, &x / keep_probability, 0.0));
    let keep_probability = keep_probability.clone();
    Ok(vec![override_gradient(&y, &x, move |gradient, _| {
        select(&is_scaled, gradient / &keep_probability, 0.0)
    })])
}

pub fn dropout(arguments: &Arguments<'_>) -> Outputs {
    if arguments.call.op_type == "Dropout" {
        arguments.ignore_from(2);
        return scale_kept(arguments, &arguments.get_tensor(1, "keep_prob")?);
    }
    let probability = arguments.get_scalar(1, "p", 0.5)?;
    arguments.ignore(3, "inplace seed");
    if !arguments.has_defaults() {
        return Err(Unsupported::UnknownVariant);
    }
    if !arguments.get_flag(2, "training train", true)? || arguments.get_number(1, "p", 0.5)? == 0.0
    {
        return Ok(vec![arguments.get_input()?]);
    }
    scale_kept(arguments, &(-probability + 1.0))
}

pub fn apply_dropout_mask(arguments: &Arguments<'_>) -> Outputs {
    arguments.ignore(1, "mask");
    scale_kept(arguments, &arguments.get_tensor(2, "keep_prob")?)
}
