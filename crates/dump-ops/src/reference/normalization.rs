//! Layer, RMS, group, instance, batch and vector normalization.

use super::arguments::{
    Arguments, NAMED, Outputs, Result, convert_length, normalize_index, require,
};
use super::elementwise::{align_channels, list_non_channel_axes};
use crate::array::arithmetic::{allow_alternative, constant, maximum};
use crate::array::functions::{abs, power, rsqrt, sqrt, square};
use crate::array::gradient::{differentiate, sum_to_shape};
use crate::array::layout::{broadcast_to, reshape};
use crate::array::node::Array;
use crate::array::precision::Format;
use crate::array::reduction::{mean, reduce_max, sum};
use dump_core::DType;

const DEFAULT_EPSILON: f64 = 1e-5;

/// Returns the mean and the biased variance, which a kernel may compute in one pass.
pub fn compute_moments(x: &Array, axes: &[usize]) -> (Array, Array) {
    let center = mean(x, axes);
    let one_pass = mean(&square(x), axes) - square(&center);
    let variance = allow_alternative(&mean(&square(&(x - &center)), axes), &one_pass);
    (center, variance)
}

fn apply_affine(x: Array, weight: Option<Array>, bias: Option<Array>) -> Array {
    let scaled = weight.map_or(x.clone(), |weight| &x * weight);
    bias.map_or(scaled.clone(), |bias| &scaled + bias)
}

/// A kernel may scale before it subtracts the mean.
fn standardize(x: &Array, center: &Array, inverse_deviation: &Array) -> Array {
    let scaled_first = x * inverse_deviation - center * inverse_deviation;
    allow_alternative(&((x - center) * inverse_deviation), &scaled_first)
}

/// Returns the last `count` axes of `x`.
fn list_last_axes(x: &Array, count: usize) -> Result<Vec<usize>> {
    require(count <= x.ndim())?;
    Ok((x.ndim() - count..x.ndim()).collect())
}

/// Returns the result, the mean and the inverse standard deviation. Some kernels save the variance
/// instead of the last.
fn normalize_layer(
    arguments: &Arguments<'_>,
    x: &Array,
    axes: &[usize],
    [weight, bias]: [Option<Array>; 2],
    epsilon: Array,
) -> Outputs {
    let (center, variance) = compute_moments(x, axes);
    let inverse_deviation = rsqrt(&(&variance + epsilon));
    if let Ok(saved) = arguments.get_output(2) {
        arguments.expect(saved, variance);
    }
    let y = apply_affine(standardize(x, &center, &inverse_deviation), weight, bias);
    Ok(vec![y, center, inverse_deviation])
}

pub fn layer_norm(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    let axes = list_last_axes(&x, arguments.get_integers(1, "normalized_shape")?.len())?;
    let parameters = [arguments.find_tensor(2, "weight")?, arguments.find_tensor(3, "bias")?];
    arguments.ignore(5, "cudnn_enable");
    normalize_layer(
        arguments,
        &x,
        &axes,
        parameters,
        arguments.get_scalar(4, "eps epsilon", DEFAULT_EPSILON)?,
    )
}

fn get_axes_from_first(
    arguments: &Arguments<'_>,
    x: &Array,
    position: usize,
) -> Result<Vec<usize>> {
    let first = normalize_index(arguments.get_integer(position, "begin_norm_axis")?, x.ndim())?;
    arguments.ignore(position + 1, "begin_params_axis");
    Ok((first..x.ndim()).collect())
}

/// The form that takes the first normalized axis.
pub fn layer_norm_by_axis(arguments: &Arguments<'_>) -> Outputs {
    let [x, gamma, beta] = arguments.get_tensors(["x", "gamma", "beta"])?;
    let (axes, epsilon) =
        (get_axes_from_first(arguments, &x, 3)?, arguments.get_tensor(5, "epsilon")?);
    normalize_layer(arguments, &x, &axes, [Some(gamma), Some(beta)], epsilon)
}

/// Returns the gradients of the input, the weight and the bias, from the saved statistics. RMS
/// normalization has no `center`.
fn differentiate_normalization(
    gradient: &Array,
    x: &Array,
    center: Option<&Array>,
    inverse_deviation: &Array,
    weight: &Array,
    axes: &[usize],
) -> Vec<Array> {
    let kept_shape = mean(x, axes).shape().to_vec();
    let inverse_deviation = reshape(inverse_deviation, &kept_shape);
    let scaled = gradient * weight;
    let (standardized, centered) = match center {
        Some(center) => {
            let standardized = standardize(x, &reshape(center, &kept_shape), &inverse_deviation);
            (standardized, &scaled - mean(&scaled, axes))
        }
        None => (x * &inverse_deviation, scaled.clone()),
    };
    vec![
        (centered - &standardized * mean(&(scaled * &standardized), axes)) * inverse_deviation,
        sum_to_shape(&(gradient * standardized), weight.shape()),
        sum_to_shape(gradient, weight.shape()),
    ]
}

pub fn layer_norm_backward(arguments: &Arguments<'_>) -> Outputs {
    let [x, gradient, variance, center, gamma] =
        arguments.get_tensors(["x", "dy", "variance", "mean", "gamma"])?;
    let axes = get_axes_from_first(arguments, &x, 5)?;
    let inverse_deviation = rsqrt(&(variance + arguments.get_tensor(NAMED, "epsilon")?));
    Ok(differentiate_normalization(&gradient, &x, Some(&center), &inverse_deviation, &gamma, &axes))
}

fn normalize_rms(x: &Array, axes: &[usize], weight: Option<Array>, epsilon: Array) -> Outputs {
    let inverse_rms = rsqrt(&(mean(&square(x), axes) + epsilon));
    Ok(vec![apply_affine(x * &inverse_rms, weight, None), inverse_rms])
}

/// PyTorch's form, which takes the normalized shape.
pub fn rms_norm_by_shape(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    if arguments.find(1, "gamma")?.is_some_and(|value| value.as_tensor().is_some()) {
        return rms_norm(arguments);
    }
    let axes = list_last_axes(&x, arguments.get_integers(1, "normalized_shape")?.len())?;
    // The default is the epsilon of the input's dtype or of the accumulator's, by version.
    let [narrow, wide] =
        [x.dtype(), None].map(|dtype| Format::new(dtype.unwrap_or(DType::Float32)).limits.epsilon);
    let default = allow_alternative(&wide.into(), &narrow.into());
    normalize_rms(
        &x,
        &axes,
        arguments.find_tensor(2, "weight")?,
        arguments.find_tensor(3, "eps")?.unwrap_or(default),
    )
}

pub fn rms_norm(arguments: &Arguments<'_>) -> Outputs {
    let [x, gamma] = arguments.get_tensors(["x input self", "gamma"])?;
    let axes = list_last_axes(&x, gamma.ndim())?;
    normalize_rms(&x, &axes, Some(gamma), arguments.get_scalar(2, "epsilon", 1e-6)?)
}

pub fn rms_norm_backward(arguments: &Arguments<'_>) -> Outputs {
    let [gradient, x, inverse_rms, gamma] = arguments.get_tensors(["dy", "x", "rstd", "gamma"])?;
    let axes = list_last_axes(&x, gamma.ndim())?;
    let mut gradients =
        differentiate_normalization(&gradient, &x, None, &inverse_rms, &gamma, &axes);
    gradients.truncate(2);
    Ok(gradients)
}

pub fn group_norm(arguments: &Arguments<'_>) -> Outputs {
    let (x, group_count) =
        (arguments.get_input()?, convert_length(arguments.get_integer(1, "num_groups")?)?);
    require(x.ndim() >= 2 && x.is_valid() && (1..=x.shape()[1]).contains(&group_count))?;
    let batch_size = x.shape()[0];
    let groups =
        reshape(&x, &[batch_size, group_count, x.element_count() / batch_size / group_count]);
    let (center, variance) = compute_moments(&groups, &[2]);
    let epsilon = arguments.get_scalar(4, "eps epsilon", DEFAULT_EPSILON)?;
    let standardized =
        reshape(&standardize(&groups, &center, &rsqrt(&(variance + epsilon))), x.shape());
    let [weight, bias] = [arguments.find_tensor(2, "weight")?, arguments.find_tensor(3, "bias")?]
        .map(|parameter| Some(align_channels(&parameter?, &x)));
    arguments.ignore(5, "cudnn_enabled");
    Ok(vec![apply_affine(standardized, weight, bias)])
}

/// `statistics` has the running mean and variance in inference, and is `None` in training.
fn normalize_batch(
    x: &Array,
    parameters: [Option<Array>; 2],
    statistics: Option<[Array; 2]>,
    epsilon: Array,
) -> Array {
    let (center, variance) = match statistics {
        Some(statistics) => statistics.map(|statistic| align_channels(&statistic, x)).into(),
        None => compute_moments(x, &list_non_channel_axes(x)),
    };
    let [weight, bias] = parameters.map(|parameter| Some(align_channels(&parameter?, x)));
    apply_affine(standardize(x, &center, &rsqrt(&(variance + epsilon))), weight, bias)
}

/// Checks the normalized output. Kernels differ in which statistics they save.
pub fn batch_norm(arguments: &Arguments<'_>) -> Outputs {
    let is_functional = arguments.has_defaults()
        && !arguments.is_in_namespace("Torch")
        && !arguments.is_in_namespace("Aten");
    let (weight_position, mean_position) = if is_functional { (3, 1) } else { (1, 3) };
    let parameters = [
        arguments.find_tensor(weight_position, "weight scale")?,
        arguments.find_tensor(weight_position + 1, "bias")?,
    ];
    let statistics =
        [(mean_position, "running_mean mean"), (mean_position + 1, "running_var variance")]
            .map(|(position, names)| arguments.get_tensor(position, names));
    let statistics = match (arguments.get_flag(5, "training is_training", false)?, statistics) {
        (true, _) => None,
        (false, [center, variance]) => Some([center?, variance?]),
    };
    let (momentum_position, epsilon_position) = if arguments.call.op_type == "BatchNorm" {
        arguments.require_channels_first(8)?;
        (7, 6)
    } else {
        arguments.ignore(8, "cudnn_enabled");
        (6, 7)
    };
    arguments.ignore(momentum_position, "momentum");
    let epsilon = arguments.get_scalar(epsilon_position, "eps epsilon", DEFAULT_EPSILON)?;
    Ok(vec![normalize_batch(&arguments.get_input()?, parameters, statistics, epsilon)])
}

/// Recomputes the batch statistics, since devices save the variance in different forms.
pub fn batch_norm_backward(arguments: &Arguments<'_>) -> Outputs {
    let [gradient, x, scale, center, variance] =
        arguments.get_tensors(["dout", "x", "scale", "saved_mean", "saved_variance"])?;
    arguments.ignore(5, "reserve");
    arguments.require_channels_first(8)?;
    let statistics = if arguments.get_flag(6, "is_training", false)? {
        None
    } else {
        arguments.note_assumption();
        Some([center, variance])
    };
    let bias = Array::zeros(scale.shape());
    let parameters = [Some(scale.clone()), Some(bias.clone())];
    let y = normalize_batch(&x, parameters, statistics, arguments.get_tensor(7, "epsilon")?);
    Ok(differentiate(&[(y, gradient)], &[x, scale, bias]))
}

/// Returns the outputs of [`rms_norm`] for the sum of two tensors, and then that sum.
pub fn add_rms_norm(arguments: &Arguments<'_>) -> Outputs {
    let [first, second, gamma] = arguments.get_tensors(["x1", "x2", "gamma"])?;
    // No recording from a device confirms the order of the outputs.
    arguments.note_assumption();
    let (x, epsilon) = (first + second, arguments.get_scalar(3, "epsilon", 1e-6)?);
    let mut outputs = normalize_rms(&x, &list_last_axes(&x, gamma.ndim())?, Some(gamma), epsilon)?;
    outputs.push(x);
    Ok(outputs)
}

/// PyTorch's functional form, with the statistics of the input.
pub fn instance_norm(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    require(arguments.is_in_namespace("Functional"))?;
    require(arguments.get_flag(5, "use_input_stats", true)?)?;
    for (position, name) in [(1, "running_mean"), (2, "running_var"), (6, "momentum")] {
        arguments.ignore(position, name);
    }
    let (center, variance) = compute_moments(&x, &Vec::from_iter(2..x.ndim()));
    let epsilon = arguments.get_scalar(7, "eps", DEFAULT_EPSILON)?;
    let [weight, bias] = [arguments.find_tensor(3, "weight")?, arguments.find_tensor(4, "bias")?]
        .map(|parameter| Some(align_channels(&parameter?, &x)));
    Ok(vec![apply_affine(standardize(&x, &center, &rsqrt(&(variance + epsilon))), weight, bias)])
}

pub fn compute_vector_norm(x: &Array, order: f64, axes: &[usize]) -> Array {
    match order {
        1.0 => sum(&abs(x), axes),
        2.0 => sqrt(&sum(&square(x), axes)),
        f64::INFINITY => reduce_max(&abs(x), axes),
        0.0 | f64::NEG_INFINITY => Array::invalid(),
        _ => power(&sum(&power(&abs(x), &constant(order)), axes), &constant(order.recip())),
    }
}

fn divide_by_norm(x: &Array, order: f64, axis: usize, min_norm: &Array) -> Array {
    x / maximum(&compute_vector_norm(x, order, &[axis]), min_norm)
}

pub fn normalize_vectors(arguments: &Arguments<'_>) -> Outputs {
    require(arguments.call.op_type == "normalize")?;
    let x = arguments.get_input()?;
    let (order, axis) = (arguments.get_number(1, "p", 2.0)?, arguments.get_axis(2, &x, Some(1))?);
    Ok(vec![divide_by_norm(&x, order, axis, &arguments.get_scalar(3, "eps", 1e-12)?)])
}

pub fn cosine_similarity(arguments: &Arguments<'_>) -> Outputs {
    let [first, second] = arguments.get_tensors(["x1", "x2"])?;
    let (product, min_norm) = (&first * &second, arguments.get_scalar(3, "eps", 1e-8)?);
    let axis = arguments.get_axis(2, &product, Some(1))?;
    // Versions differ in whether `eps` limits each norm or their product.
    arguments.note_assumption();
    let [first, second] = [first, second]
        .map(|x| divide_by_norm(&broadcast_to(&x, product.shape()), 2.0, axis, &min_norm));
    Ok(vec![sum(&(first * second), &[axis])])
}
