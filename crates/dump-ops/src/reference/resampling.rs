//! Interpolation and adaptive pooling, which resize each spatial axis in turn.

use super::arguments::{Arguments, Outputs, Result, convert_to_numbers, require};
use super::recorded_call::Unsupported;
use crate::array::indexing::{collect_indices, take};
use crate::array::layout::{replace_length, reshape};
use crate::array::node::{Array, Node};
use crate::array::precision::{Bounded, Precision};
use crate::array::product::{matmul, transpose};
use crate::array::reduction::mean;

/// The most elements of the matrix that resizes one axis. Each is computed for each block.
const MAX_WEIGHT_COUNT: usize = 1 << 24;
/// The roundings in a source coordinate: of the scale, the product and two sums.
const COORDINATE_ROUNDINGS: f64 = 4.0;
/// The roundings in a weight that is at most 1, of which a cubic polynomial has the most.
const WEIGHT_ROUNDINGS: f64 = 6.0;
/// The parameter of Keys' cubic filter in PyTorch and MindSpore.
const CUBIC_SLOPE: f64 = -0.75;

/// Multiplies `axis` of `x` with the matrix `compute_weight(precision, target, source)`, which has
/// `length` rows.
fn resize_axis(
    x: &Array,
    axis: usize,
    length: usize,
    compute_weight: impl Fn(&Precision, usize, usize) -> Bounded + 'static,
) -> Array {
    if !x.is_valid() || x.shape()[axis].saturating_mul(length) > MAX_WEIGHT_COUNT {
        return Array::invalid();
    }
    let source_length = x.shape()[axis];
    let node = Node::new(vec![length, source_length], Vec::new(), move |evaluator, _, region| {
        let indices = region[0].clone().flat_map(|i| region[1].clone().map(move |j| (i, j)));
        Ok(Vec::from_iter(indices.map(|(i, j)| compute_weight(&evaluator.precision, i, j))).into())
    });
    let (weights, outer_count) = (node.build(), x.shape()[..axis].iter().product());
    let resized = match x.element_count() / outer_count / source_length {
        1 => matmul(&reshape(x, &[outer_count, source_length]), &transpose(&weights)),
        inner_count => matmul(&weights, &reshape(x, &[outer_count, source_length, inner_count])),
    };
    reshape(&resized, &replace_length(x.shape(), axis, length))
}

/// A filter's radius, and its weight at a distance below that.
type Filter = (f64, fn(f64) -> f64);

const LINEAR_FILTER: Filter = (1.0, |distance| 1.0 - distance);
const CUBIC_FILTER: Filter = (2.0, |distance| {
    if distance <= 1.0 {
        ((CUBIC_SLOPE + 2.0) * distance - (CUBIC_SLOPE + 3.0)) * distance * distance + 1.0
    } else {
        (((distance - 5.0) * distance + 8.0) * distance - 4.0) * CUBIC_SLOPE
    }
});

/// Samples `axis` of `x` at the coordinates `locate(target)`. The edges of `x` are replicated.
fn filter_axis(
    x: &Array,
    axis: usize,
    length: usize,
    (radius, filter): Filter,
    locate: impl Fn(f64) -> f64 + 'static,
) -> Array {
    let last_index = x.shape().get(axis).map_or(0.0, |&length| length as f64 - 1.0);
    resize_axis(x, axis, length, move |precision, target, source| {
        let coordinate = locate(target as f64);
        let mut weight = Bounded::default();
        if (coordinate - source as f64).abs() > radius + 1.0 {
            return weight;
        }
        let shift = COORDINATE_ROUNDINGS * precision.accumulator.unit * (coordinate.abs() + 1.0);
        for tap in (coordinate - radius) as i64 - 1..=(coordinate + radius) as i64 + 1 {
            let distance = (coordinate - tap as f64).abs();
            if (tap as f64).clamp(0.0, last_index) == source as f64 && distance < radius + shift {
                weight.value += filter(distance.min(radius));
                // The slope of a filter is at most its radius.
                weight.bound += radius * shift + WEIGHT_ROUNDINGS * precision.intermediate.unit;
            }
        }
        weight
    })
}

/// Takes the element at `(target + offset) · scale`, rounded down. It is unknown where float32
/// arithmetic selects another one.
fn take_nearest(x: &Array, axis: usize, length: usize, scale: f64, offset: f64) -> Result<Array> {
    let last_index = x.shape().get(axis).ok_or(Unsupported::UnknownVariant)?.saturating_sub(1);
    let locate = |target: usize| {
        let index = ((target as f64 + offset) * scale) as usize;
        let rounded_index = ((target as f64 + offset) as f32 * scale as f32) as usize;
        if index == rounded_index { index.min(last_index) } else { usize::MAX }
    };
    let indices = collect_indices((0..length).map(locate)).ok_or(Unsupported::UnknownVariant)?;
    Ok(take(x, axis, &indices, Bounded::UNKNOWN))
}

/// Averages the elements of `axis` that each of `length` equal intervals overlaps.
fn average_intervals(x: &Array, axis: usize, length: usize) -> Array {
    let source_length = x.shape().get(axis).copied().unwrap_or(0);
    resize_axis(x, axis, length, move |precision, target, source| {
        let interval =
            target * source_length / length..((target + 1) * source_length).div_ceil(length);
        if interval.contains(&source) {
            precision.round((interval.len() as f64).recip(), 0.0)
        } else {
            Bounded::default()
        }
    })
}

fn pool_adaptively(x: &Array, output_shape: &[usize]) -> Result<Array> {
    require(x.is_valid() && x.ndim() == output_shape.len() && !output_shape.contains(&0))?;
    // Intervals that do not overlap are a mean, which needs no product.
    let split_axis = |(&length, &count): (&usize, &usize)| {
        if length.is_multiple_of(count) { [count, length / count] } else { [length, 1] }
    };
    let shape: Vec<usize> = x.shape().iter().zip(output_shape).flat_map(split_axis).collect();
    let means = mean(&reshape(x, &shape), &Vec::from_iter((1..shape.len()).step_by(2)));
    let mut y = reshape(&means, &Vec::from_iter(shape.into_iter().step_by(2)));
    for (axis, &length) in output_shape.iter().enumerate() {
        if y.shape().get(axis) != Some(&length) {
            y = average_intervals(&y, axis, length);
        }
    }
    Ok(y)
}

pub fn adaptive_average_pool(arguments: &Arguments<'_>) -> Outputs {
    arguments.ignore(1, "output_size");
    Ok(vec![pool_adaptively(&arguments.get_input()?, arguments.get_output(0)?.shape())?])
}

pub fn interpolate(arguments: &Arguments<'_>) -> Outputs {
    let (x, output_shape) = (arguments.get_input()?, arguments.get_output(0)?.shape());
    require(arguments.has_defaults() && x.is_valid() && x.ndim() == output_shape.len())?;
    // Versions and devices differ in when they derive the scale from the lengths.
    arguments.note_assumption();
    arguments.ignore(1, "size");
    let factors = arguments.find(2, "scale_factor")?.map(convert_to_numbers).transpose()?;
    let mode = arguments.get_text(3, "mode", "nearest")?;
    let aligns_corners = arguments.get_flag(4, "align_corners", false)?;
    let is_recomputed = arguments.get_flag(5, "recompute_scale_factor", false)?;
    arguments.reject(6, "antialias")?;
    if mode == "area" {
        return Ok(vec![pool_adaptively(&x, output_shape)?]);
    }
    let mut y = x.clone();
    for (axis, (&source_length, &length)) in x.shape().iter().zip(output_shape).enumerate().skip(2)
    {
        let factor = factors.iter().flatten().cycle().nth(axis - 2).filter(|_| !is_recomputed);
        let scale = factor.map_or(source_length as f64 / length as f64, |factor| factor.recip());
        let corner_scale = (source_length - 1) as f64 / (length as f64 - 1.0).max(1.0);
        let locate = move |target: f64| {
            if aligns_corners { target * corner_scale } else { (target + 0.5) * scale - 0.5 }
        };
        y = match &*mode {
            "nearest" => take_nearest(&y, axis, length, scale, 0.0)?,
            "nearest-exact" => take_nearest(&y, axis, length, scale, 0.5)?,
            "linear" | "bilinear" | "trilinear" => {
                filter_axis(&y, axis, length, LINEAR_FILTER, locate)
            }
            "bicubic" => filter_axis(&y, axis, length, CUBIC_FILTER, locate),
            _ => return Err(Unsupported::UnknownVariant),
        };
    }
    Ok(vec![y])
}
