//! Loss functions.

use super::activations::{compute_log_softmax, compute_softmax};
use super::arguments::{Arguments, NAMED, Outputs, Result, has_dtype, require};
use super::indexing::{encode_one_hot, gather_elements, gather_slices};
use super::recorded_call::{Unsupported, Value};
use crate::array::arithmetic::{compare, constant, maximum, minimum, select};
use crate::array::functions::{abs, exp, log, log1p, square};
use crate::array::layout::insert_axis;
use crate::array::node::Array;
use crate::array::reduction::{list_axes, mean, sum};
use dump_core::DType;

/// PyTorch's binary cross-entropy clamps each logarithm at this value.
const MIN_LOG_PROBABILITY: f64 = -100.0;

/// Applies the argument `reduction`. `total_weight` is the divisor of a mean, by default the count.
fn reduce_losses(
    arguments: &Arguments<'_>,
    position: usize,
    losses: &Array,
    total_weight: Option<Array>,
) -> Result<Array> {
    let axes = list_axes(losses);
    match (&*arguments.get_text(position, "reduction", "mean")?, total_weight) {
        ("none", _) => Ok(losses.clone()),
        ("sum", _) => Ok(sum(losses, &axes)),
        ("mean", Some(total_weight)) => Ok(sum(losses, &axes) / total_weight),
        ("mean", None) => Ok(mean(losses, &axes)),
        ("batchmean", _) if losses.ndim() > 0 => Ok(sum(losses, &axes) / losses.shape()[0] as f64),
        _ => Err(Unsupported::UnknownVariant),
    }
}

/// Returns the position of `ignore_index` and of `reduction`. PyTorch has a deprecated argument
/// before each, which is `None`, and MindSpore has not.
fn locate_class_settings(arguments: &Arguments<'_>) -> (usize, usize) {
    let positional = &arguments.call.positional;
    let has_index_at_3 = matches!(positional.get(3), Some(Value::Number(_)));
    if has_index_at_3 { (3, 4) } else { (4, 6) }
}

/// The negative log-likelihood of class indices, with the classes on axis 1.
fn compute_class_loss(
    arguments: &Arguments<'_>,
    log_probabilities: &Array,
    smoothing: f64,
) -> Outputs {
    let target = arguments.get_tensor(1, "target")?;
    require(
        has_dtype(&target, |dtype| !dtype.is_float())
            && log_probabilities.ndim() == target.ndim() + 1
            && target.ndim() > 0,
    )?;
    let (index_position, reduction_position) = locate_class_settings(arguments);
    let ignored_class = arguments.get_number(index_position, "ignore_index", -100.0)?;
    let target = insert_axis(&target, 1);
    let is_counted = compare(&target, ignored_class, f64::ne);
    let classes = select(&is_counted, &target, 0.0);
    let mut losses = -gather_elements(log_probabilities, 1, &classes)?;
    let mut weights = is_counted.clone();
    if let Some(class_weights) = arguments.find_tensor(2, "weight")? {
        require(smoothing == 0.0)?;
        weights = select(&is_counted, gather_slices(&class_weights, 0, &classes)?, 0.0);
        losses = losses * &weights;
    }
    if smoothing != 0.0 {
        losses = losses * (1.0 - smoothing) - mean(log_probabilities, &[1]) * smoothing;
    }
    let total_weight = sum(&weights, &list_axes(&weights));
    Ok(vec![reduce_losses(
        arguments,
        reduction_position,
        &select(&is_counted, losses, 0.0),
        Some(total_weight),
    )?])
}

pub fn cross_entropy(arguments: &Arguments<'_>) -> Outputs {
    let log_probabilities = compute_log_softmax(&arguments.get_input()?, 1);
    arguments.expose(&log_probabilities);
    let smoothing_position = locate_class_settings(arguments).1 + 1;
    compute_class_loss(
        arguments,
        &log_probabilities,
        arguments.get_number(smoothing_position, "label_smoothing", 0.0)?,
    )
}

pub fn negative_log_likelihood(arguments: &Arguments<'_>) -> Outputs {
    compute_class_loss(arguments, &arguments.get_input()?, 0.0)
}

/// Returns the loss of each row, and its gradient.
pub fn softmax_cross_entropy(arguments: &Arguments<'_>) -> Outputs {
    let [logits, labels] = arguments.get_tensors(["features", "labels"])?;
    require(logits.ndim() == 2)?;
    let losses = -sum(&(&labels * compute_log_softmax(&logits, 1)), &[1]);
    Ok(vec![losses, compute_softmax(&logits, 1) - labels])
}

/// Returns the mean loss or, if the attribute `is_grad` is set, its gradient.
pub fn sparse_softmax_cross_entropy(arguments: &Arguments<'_>) -> Outputs {
    let [logits, labels] = arguments.get_tensors(["features", "labels"])?;
    let [row_count, class_count] = *logits.shape() else { return Err(Unsupported::UnknownVariant) };
    require(arguments.find_number(NAMED, "sens")?.is_none_or(|factor| factor == 1.0))?;
    if arguments.get_output(0)?.element_count() > 1 {
        let one_hot = encode_one_hot(&labels, 1, class_count);
        return Ok(vec![(compute_softmax(&logits, 1) - one_hot) / row_count as f64]);
    }
    let losses = gather_elements(&compute_log_softmax(&logits, 1), 1, &insert_axis(&labels, 1))?;
    Ok(vec![-mean(&losses, &[0])])
}

/// A loss that applies `function` to each difference between the input and the target.
pub fn distance_loss(arguments: &Arguments<'_>, function: fn(&Array) -> Array) -> Outputs {
    let [x, target] = arguments.get_tensors(["input", "target"])?;
    let position = if arguments.call.positional.len() == 3 { 2 } else { 4 };
    Ok(vec![reduce_losses(arguments, position, &function(&(x - target)), None)?])
}

pub fn binary_cross_entropy_with_logits(arguments: &Arguments<'_>) -> Outputs {
    let [x, target] = arguments.get_tensors(["input logits", "target label"])?;
    require(has_dtype(&target, DType::is_float))?;
    let losses = maximum(&x, &0.0.into()) - &x * target + log1p(&exp(&-abs(&x)));
    Ok(vec![reduce_losses(arguments, 5, &losses, None)?])
}

pub fn binary_cross_entropy(arguments: &Arguments<'_>) -> Outputs {
    let [x, target] = arguments.get_tensors(["input logits", "target labels"])?;
    // MindSpore adds an epsilon to each probability instead of clamping its logarithm.
    arguments.note_assumption();
    let [positive, negative] =
        [log(&x), log1p(&-&x)].map(|x| maximum(&x, &constant(MIN_LOG_PROBABILITY)));
    let losses = (&target - 1.0) * negative - target * positive;
    Ok(vec![reduce_losses(arguments, 5, &losses, None)?])
}

pub fn kl_divergence(arguments: &Arguments<'_>) -> Outputs {
    let [x, target] = arguments.get_tensors(["input logits", "target labels"])?;
    let losses = if arguments.get_flag(5, "log_target", false)? {
        exp(&target) * (target - x)
    } else {
        select(&compare(&target, 0.0, f64::gt), &target * log(&target), 0.0) - target * x
    };
    Ok(vec![reduce_losses(arguments, 4, &losses, None)?])
}

/// Returns `e² / 2` for each error `e` up to `threshold`, and continues along the tangent.
fn compute_huber_losses(arguments: &Arguments<'_>, threshold: &Array) -> Result<Array> {
    let [x, target] = arguments.get_tensors(["input", "target"])?;
    let distance = abs(&(x - target));
    let quadratic = minimum(&distance, threshold);
    Ok(square(&quadratic) * 0.5 + (distance - quadratic) * threshold)
}

pub fn huber_loss(arguments: &Arguments<'_>) -> Outputs {
    let losses = compute_huber_losses(arguments, &arguments.get_scalar(3, "delta", 1.0)?)?;
    Ok(vec![reduce_losses(arguments, 2, &losses, None)?])
}

pub fn smooth_l1_loss(arguments: &Arguments<'_>) -> Outputs {
    let beta = arguments.get_scalar(5, "beta", 1.0)?;
    Ok(vec![reduce_losses(arguments, 4, &(compute_huber_losses(arguments, &beta)? / beta), None)?])
}
