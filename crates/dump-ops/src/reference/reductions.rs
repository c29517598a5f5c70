//! Reductions and sorting.

use super::activations::split_log_sum_exp;
use super::arguments::{
    Arguments, NAMED, Outputs, Result, convert_length, normalize_index, require,
};
use super::elementwise::is_true;
use super::indexing::gather_elements;
use super::layout::reverse_axis;
use super::normalization::{compute_moments, compute_vector_norm};
use super::recorded_call::{Unsupported, Value};
use crate::array::arithmetic::{maximum, minimum, override_gradient};
use crate::array::functions::exp;
use crate::array::layout::{concatenate, flatten, narrow};
use crate::array::node::Array;
use crate::array::precision::Bounded;
use crate::array::reduction::{
    count_terms, cumulative_product, cumulative_sum, list_axes, map_lanes, reduce_max, reduce_min,
};

/// Returns the axes at `position`, and ignores the flag `keepdim` that follows them.
fn get_reduced_axes(arguments: &Arguments<'_>, x: &Array, position: usize) -> Result<Vec<usize>> {
    arguments.ignore(position + 1, "keepdim keep_dims keepdims");
    match arguments.find_integers(position, "dim axis") {
        Ok(Some(axes)) if !axes.is_empty() && x.ndim() > 0 => {
            axes.iter().map(|&axis| normalize_index(axis, x.ndim())).collect()
        }
        // An empty list gets no file, and a single result implies it.
        Err(error) if arguments.get_output(0)?.element_count() > 1 => Err(error),
        _ => Ok(list_axes(x)),
    }
}

pub fn reduce(arguments: &Arguments<'_>, function: fn(&Array, &[usize]) -> Array) -> Outputs {
    let x = arguments.get_input()?;
    let axes = get_reduced_axes(arguments, &x, 1)?;
    if arguments.is_kernel() {
        // A dtype, or `skip_mode`, whose effect shows in the output's shape.
        arguments.ignore(3, "dtype");
    }
    Ok(vec![function(&x, &axes)])
}

pub fn reduce_all(x: &Array, axes: &[usize]) -> Array {
    reduce_min(&is_true(x), axes)
}

pub fn reduce_any(x: &Array, axes: &[usize]) -> Array {
    reduce_max(&is_true(x), axes)
}

pub fn log_sum_exp(x: &Array, axes: &[usize]) -> Array {
    let (maxima, logarithms) = split_log_sum_exp(x, axes);
    let (y, input) = (maxima + logarithms, x.clone());
    override_gradient(&y, x, move |gradient, y| gradient * exp(&(&input - y)))
}

/// `max` or `min`: of two tensors, or along axes and then possibly with the index.
pub fn find_extreme(arguments: &Arguments<'_>, is_max: bool) -> Outputs {
    let x = arguments.get_input()?;
    if let Some(Value::Tensor(other)) = arguments.find(1, "other").unwrap_or(None)
        && arguments.has_defaults()
    {
        return Ok(vec![if is_max { maximum(&x, other) } else { minimum(&x, other) }]);
    }
    let axes = get_reduced_axes(arguments, &x, 1)?;
    let mut outputs = vec![if is_max { reduce_max(&x, &axes) } else { reduce_min(&x, &axes) }];
    if let ([axis], Ok(Some(_))) = (&axes[..], arguments.find(1, "dim axis")) {
        outputs.push(sort_indices(&x, *axis, 1, is_max));
    }
    Ok(outputs)
}

/// The kernels that return the index and then the value.
pub fn find_extreme_with_index(arguments: &Arguments<'_>, is_max: bool) -> Outputs {
    Ok(find_extreme(arguments, is_max)?.into_iter().rev().collect())
}

pub fn find_extreme_index(arguments: &Arguments<'_>, is_max: bool) -> Outputs {
    let x = arguments.get_input()?;
    arguments.ignore(2, "keepdim keepdims output_type");
    let (x, axis) = match arguments.find_setting(1, "dim axis")? {
        Some(_) => (x.clone(), arguments.get_axis(1, &x, None)?),
        None => (flatten(&x), 0),
    };
    Ok(vec![sort_indices(&x, axis, 1, is_max)])
}

/// Returns the indices of `lane` in sorted order, or `None` if kernels may order it differently.
fn sort_lane(lane: &[Bounded], is_descending: bool) -> Option<Vec<usize>> {
    if lane.iter().any(|x| x.value.is_nan() || x.bound != 0.0) {
        return None;
    }
    let sign = if is_descending { -1.0 } else { 1.0 };
    let mut order: Vec<usize> = (0..lane.len()).collect();
    order.sort_by(|&a, &b| (sign * lane[a].value).total_cmp(&(sign * lane[b].value)));
    Some(order)
}

fn sort_values(x: &Array, axis: usize, count: usize, is_descending: bool) -> Array {
    map_lanes(x, axis, count, move |_, lane| match sort_lane(lane, is_descending) {
        Some(order) => *lane = order.iter().map(|&index| lane[index]).collect(),
        None => lane.fill(Bounded::UNKNOWN),
    })
}

/// The index of an element that equals another is unknown.
fn sort_indices(x: &Array, axis: usize, count: usize, is_descending: bool) -> Array {
    map_lanes(x, axis, count, move |_, lane| {
        let Some(order) = sort_lane(lane, is_descending) else {
            return lane.fill(Bounded::UNKNOWN);
        };
        let groups = order.chunk_by(|&a, &b| lane[a].value == lane[b].value);
        let convert = |group: &[usize]| match *group {
            [index] => vec![Bounded::exact(index as f64)],
            _ => vec![Bounded::UNKNOWN; group.len()],
        };
        *lane = groups.flat_map(convert).collect();
    })
}

/// Returns the first `count` sorted values and their indices. The gradient follows the dumped
/// indices, which show how the kernel broke ties.
fn sort_with_indices(
    arguments: &Arguments<'_>,
    x: &Array,
    axis: usize,
    count: usize,
    is_descending: bool,
) -> Vec<Array> {
    let mut values = sort_values(x, axis, count, is_descending);
    if let Ok(selected) =
        arguments.get_output(1).and_then(|indices| gather_elements(x, axis, indices))
    {
        values = override_gradient(&values, &selected, |gradient, _| gradient.clone());
    }
    vec![values, sort_indices(x, axis, count, is_descending)]
}

pub fn sort(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    let (axis, is_descending) =
        (arguments.get_axis(1, &x, Some(-1))?, arguments.get_flag(2, "descending", false)?);
    arguments.ignore(3, "stable");
    Ok(sort_with_indices(arguments, &x, axis, x.shape()[axis], is_descending))
}

pub fn argsort(arguments: &Arguments<'_>) -> Outputs {
    Ok(sort(arguments)?.split_off(1))
}

pub fn select_top(arguments: &Arguments<'_>) -> Outputs {
    let (x, count) = (arguments.get_input()?, convert_length(arguments.get_integer(1, "k")?)?);
    // The kernel `TopK` selects the largest elements of the last axis.
    let (axis, is_largest) = match &*arguments.call.op_type {
        "TopK" => (normalize_index(-1, x.ndim())?, true),
        _ => (arguments.get_axis(2, &x, Some(-1))?, arguments.get_flag(3, "largest", true)?),
    };
    require(arguments.get_flag(4, "sorted", true)?)?;
    Ok(sort_with_indices(arguments, &x, axis, count, is_largest))
}

pub fn accumulate(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    if arguments.call.op_type == "CumSum" {
        require(
            !arguments.get_flag(2, "exclusive", false)?
                && !arguments.get_flag(3, "reverse", false)?,
        )?;
    }
    Ok(vec![cumulative_sum(&x, arguments.get_axis(1, &x, None)?)])
}

pub fn accumulate_product(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    let axis = arguments.get_axis(1, &x, None)?;
    if arguments.has_defaults() {
        return Ok(vec![cumulative_product(&x, axis, false)]);
    }
    let is_exclusive = arguments.get_flag(2, "exclusive", false)?;
    if arguments.get_flag(3, "reverse", false)? {
        let y = cumulative_product(&reverse_axis(&x, axis)?, axis, is_exclusive);
        return Ok(vec![reverse_axis(&y, axis)?]);
    }
    Ok(vec![cumulative_product(&x, axis, is_exclusive)])
}

/// The first differences along an axis, of the input between `prepend` and `append`.
pub fn subtract_neighbors(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    require(arguments.get_number(1, "n", 1.0)? == 1.0)?;
    let axis = arguments.get_axis(2, &x, Some(-1))?;
    let parts =
        [arguments.find_tensor(3, "prepend")?, Some(x), arguments.find_tensor(4, "append")?];
    let x = concatenate(&Vec::from_iter(parts.into_iter().flatten()), axis);
    require(x.is_valid())?;
    let length = x.shape()[axis];
    Ok(vec![narrow(&x, axis, 1..length) - narrow(&x, axis, 0..length - 1)])
}

pub fn compute_variance(arguments: &Arguments<'_>) -> Result<Array> {
    let x = arguments.get_input()?;
    let axes = get_reduced_axes(arguments, &x, 1)?;
    // The default correction is 1 in PyTorch and 0 in MindSpore.
    let correction = match arguments.find_number(2, "correction unbiased ddof")? {
        Some(correction) => correction,
        None if arguments.is_in_namespace("Torch") => 1.0,
        None => return Err(Unsupported::MissingArgument("correction")),
    };
    // `var(x, False)` passes `unbiased` in the position of the axis.
    require(arguments.call.positional.len() != 2 || x.ndim() > 1)?;
    let count = count_terms(&x, &axes) as f64;
    Ok(compute_moments(&x, &axes).1 * (count / (count - correction)))
}

pub fn norm(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    let order = match arguments.find_setting(1, "p ord")? {
        Some(Value::Text(order)) if order == "fro" => None,
        _ => arguments.find_number(1, "p ord")?,
    };
    let axes = get_reduced_axes(arguments, &x, 2)?;
    // Over two axes, NumPy's convention makes an explicit order that of a matrix norm.
    let name = &*arguments.call.op_type;
    let is_vector_norm = name.ends_with("vector_norm")
        || name == "_foreach_norm"
        || name == "norm" && arguments.find(NAMED, "p")?.is_some();
    require(is_vector_norm || order.is_none() || axes.len() != 2)?;
    Ok(vec![compute_vector_norm(&x, order.unwrap_or(2.0), &axes)])
}
