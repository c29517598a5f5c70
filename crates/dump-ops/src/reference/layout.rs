//! Shape operators.

use super::arguments::{
    Arguments, NAMED, Outputs, Result, convert_length, normalize_index, require,
};
use super::recorded_call::{Unsupported, Value};
use crate::array::gradient::differentiate;
use crate::array::indexing::{collect_indices, take};
use crate::array::layout::{self, broadcast_to, narrow, permute, reshape, swap_axes};
use crate::array::node::Array;
use crate::array::precision::Bounded;

/// Keeps the elements in their order. The output's shape makes the other arguments redundant.
pub fn view(arguments: &Arguments<'_>) -> Outputs {
    let (x, output) = (arguments.get_input()?, arguments.get_output(0)?);
    // `view` with a dtype reinterprets the bits.
    require(x.dtype().is_none_or(|dtype| Some(dtype) == output.dtype()))?;
    // MindSpore's `flatten` can take the order `F`.
    require(!matches!(arguments.find(1, "order"), Ok(Some(Value::Text(order))) if order == "F"))?;
    arguments.ignore_from(1);
    arguments.ignore(NAMED, "shape size dim axis start_dim end_dim other sizes");
    Ok(vec![reshape(&x, output.shape())])
}

pub fn expand(arguments: &Arguments<'_>) -> Outputs {
    arguments.ignore_from(1);
    arguments.ignore(NAMED, "shape size other");
    Ok(vec![broadcast_to(&arguments.get_input()?, arguments.get_output(0)?.shape())])
}

/// Takes a permutation, or the two axes to swap.
pub fn transpose(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    let axes = match (arguments.find_number(NAMED, "dim0")?, arguments.find_number(NAMED, "dim1")?)
    {
        (Some(first), Some(second)) => vec![first as i64, second as i64],
        _ => arguments.get_variadic_integers(1, "dims perm input_perm axes")?,
    };
    let axes =
        axes.iter().map(|&axis| normalize_index(axis, x.ndim())).collect::<Result<Vec<_>>>()?;
    // For a matrix, `transpose(0, 1)` swaps the axes and `permute(0, 1)` keeps them.
    let is_swap = arguments.call.positional.len() != 2 && arguments.call.op_type != "permute";
    Ok(vec![match axes[..] {
        [first, second] if is_swap => swap_axes(&x, first, second),
        _ => permute(&x, &axes),
    }])
}

pub fn transpose_matrix(x: &Array) -> Array {
    if x.ndim() == 2 { swap_axes(x, 0, 1) } else { Array::invalid() }
}

/// Repeats the whole input along each axis.
pub fn tile(arguments: &Arguments<'_>) -> Outputs {
    let (x, shape) = (arguments.get_input()?, arguments.get_output(0)?.shape());
    // MindSpore's `repeat` repeats each element, and takes a count and an axis.
    if arguments.call.op_type == "repeat" {
        require(arguments.get_variadic_integers(1, "repeats")?.len() == shape.len())?;
        arguments.note_assumption();
    }
    let counts = arguments.get_variadic_integers(1, "dims multiples reps repeats")?;
    require(x.is_valid() && x.ndim() <= shape.len())?;
    let lengths = x.shape().iter().rev().chain(std::iter::repeat(&1));
    let mut axes = lengths.zip(counts.iter().rev()).zip(shape.iter().rev());
    require(
        axes.all(|((&length, &count), &total)| length.checked_mul(count as usize) == Some(total)),
    )?;
    let lengths = [&vec![1; shape.len() - x.ndim()], x.shape()].concat();
    let source: Vec<usize> = lengths.iter().flat_map(|&length| [1, length]).collect();
    let repeated: Vec<usize> =
        lengths.iter().zip(shape).flat_map(|(&length, total)| [total / length, length]).collect();
    Ok(vec![reshape(&broadcast_to(&reshape(&x, &source), &repeated), shape)])
}

/// Returns the tensors of a join and its axis, which a kernel has in its last slot.
fn get_join_operands(arguments: &Arguments<'_>) -> Result<(Vec<Array>, usize)> {
    let has_axis_attribute = arguments.find(NAMED, "axis")?.is_some();
    let (mut parts, position) = arguments.get_list(usize::from(!has_axis_attribute))?;
    parts.retain(|part| part.element_count() > 0);
    Ok((parts, arguments.get_axis(position, arguments.get_output(0)?, Some(0))?))
}

pub fn concatenate(arguments: &Arguments<'_>) -> Outputs {
    let (parts, axis) = get_join_operands(arguments)?;
    Ok(vec![layout::concatenate(&parts, axis)])
}

pub fn stack(arguments: &Arguments<'_>) -> Outputs {
    let (parts, axis) = get_join_operands(arguments)?;
    Ok(vec![layout::stack(&parts, axis)])
}

/// Stacks the items of a tuple, which a kernel stores as one tensor.
pub fn pack_tuple(arguments: &Arguments<'_>) -> Outputs {
    Ok(vec![layout::stack(&arguments.get_list(0)?.0, 0)])
}

/// Divides the input along the one axis on which its outputs are shorter.
pub fn split(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    arguments.ignore_from(1);
    arguments.ignore(
        NAMED,
        "dim axis chunks split_size split_sizes split_size_or_sections indices_or_sections",
    );
    let shapes = (0..arguments.count_outputs())
        .map(|index| Ok(arguments.get_output(index)?.shape()))
        .collect::<Result<Vec<_>>>()?;
    require(shapes.iter().all(|shape| shape.len() == x.ndim()) && x.ndim() > 0)?;
    let axis = (0..x.ndim())
        .find(|&axis| shapes.iter().any(|shape| shape[axis] != x.shape()[axis]))
        .unwrap_or(0);
    // A shortfall means that an output was not dumped.
    require(shapes.iter().map(|shape| shape[axis]).sum::<usize>() == x.shape()[axis])?;
    Ok(layout::split(&x, axis, shapes.iter().map(|shape| shape[axis])))
}

pub fn unbind(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    let axis = arguments.get_axis(1, &x, Some(0))?;
    Ok(layout::split(&x, axis, vec![1; arguments.count_outputs()]))
}

pub fn narrow_axis(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    let axis = arguments.get_axis(1, &x, None)?;
    let start = normalize_index(arguments.get_integer(2, "start")?, x.shape()[axis])?;
    Ok(vec![narrow(&x, axis, start..start + convert_length(arguments.get_integer(3, "length")?)?)])
}

/// Takes the first index on each axis. The output's shape gives the lengths.
pub fn slice(arguments: &Arguments<'_>) -> Outputs {
    let (mut x, shape) = (arguments.get_input()?, arguments.get_output(0)?.shape());
    let starts = arguments.get_integers(1, "begin")?;
    require(starts.len() == shape.len())?;
    arguments.ignore(2, "size");
    for (axis, (start, length)) in starts.into_iter().zip(shape).enumerate() {
        let start = convert_length(start)?;
        x = narrow(&x, axis, start..start + length);
    }
    Ok(vec![x])
}

/// Returns `x[start:end:step]` along `axis`, by Python's rules.
fn slice_axis(
    x: &Array,
    axis: usize,
    start: Option<i64>,
    end: Option<i64>,
    step: i64,
) -> Result<Array> {
    require(step != 0 && axis < x.ndim())?;
    let length = x.shape()[axis] as i64;
    let (lowest, highest) = if step > 0 { (0, length) } else { (-1, length - 1) };
    let resolve =
        |index: i64| if index < 0 { index + length } else { index }.clamp(lowest, highest);
    let (first, last) = if step > 0 { (lowest, highest) } else { (highest, lowest) };
    let (start, end) = (start.map_or(first, resolve), end.map_or(last, resolve));
    if step == 1 {
        return Ok(narrow(x, axis, start as usize..end as usize));
    }
    let count = (end - start + step - step.signum()) / step;
    take_indices(x, axis, (0..count).map(|index| start + index * step), 0.0)
}

/// Slices `x` by the arguments that start at `position`.
fn slice_strided(arguments: &Arguments<'_>, x: &Array, position: usize) -> Result<Array> {
    let starts = arguments.get_integers(position, "begin")?;
    let ends = arguments.get_integers(position + 1, "end")?;
    let steps = arguments.get_integers(position + 2, "strides")?;
    let get_mask = |offset: usize, name| {
        Result::Ok(arguments.get_number(position + offset, name, 0.0)? as u64)
    };
    let (start_mask, end_mask) = (get_mask(3, "begin_mask")?, get_mask(4, "end_mask")?);
    require(get_mask(5, "ellipsis_mask")? == 0 && get_mask(6, "new_axis_mask")? == 0)?;
    let shrink_mask = get_mask(7, "shrink_axis_mask")?;
    let mut x = x.clone();
    for (axis, ((start, end), step)) in starts.into_iter().zip(ends).zip(steps).enumerate() {
        let is_set = |mask: u64| mask.unbounded_shr(axis as u32) & 1 == 1;
        let unmask = |mask, index| if is_set(mask) { None } else { Some(index) };
        x = if is_set(shrink_mask) {
            narrow(&slice_axis(&x, axis, Some(start), None, 1)?, axis, 0..1)
        } else {
            slice_axis(&x, axis, unmask(start_mask, start), unmask(end_mask, end), step)?
        };
    }
    Ok(x)
}

pub fn strided_slice(arguments: &Arguments<'_>) -> Outputs {
    Ok(vec![slice_strided(arguments, &arguments.get_input()?, 1)?])
}

pub fn strided_slice_backward(arguments: &Arguments<'_>) -> Outputs {
    let x = Array::zeros(arguments.get_output(0)?.shape());
    arguments.ignore(1, "shapex");
    let y = slice_strided(arguments, &x, 2)?;
    Ok(differentiate(&[(y, arguments.get_input()?)], &[x]))
}

pub fn reverse_axis(x: &Array, axis: usize) -> Result<Array> {
    slice_axis(x, axis, None, None, -1)
}

pub fn flip(arguments: &Arguments<'_>) -> Outputs {
    let mut x = arguments.get_input()?;
    for axis in arguments.get_variadic_integers(1, "dims axis")? {
        x = reverse_axis(&x, normalize_index(axis, x.ndim())?)?;
    }
    Ok(vec![x])
}

/// Replaces `axis` of `x` with the elements at `indices`, and with `fill` for an index out of range.
fn take_indices(
    x: &Array,
    axis: usize,
    indices: impl Iterator<Item = i64>,
    fill: f64,
) -> Result<Array> {
    let indices = collect_indices(indices.map(|index| index as usize));
    Ok(take(x, axis, &indices.ok_or(Unsupported::UnknownVariant)?, Bounded::exact(fill)))
}

pub fn roll(arguments: &Arguments<'_>) -> Outputs {
    let (mut x, shifts) = (arguments.get_input()?, arguments.get_integers(1, "shifts shift")?);
    let axes = arguments.get_integers(2, "dims axis")?;
    require(shifts.len() == axes.len())?;
    for (shift, axis) in shifts.into_iter().zip(axes) {
        let axis = normalize_index(axis, x.ndim())?;
        let length = x.shape()[axis] as i64;
        x = take_indices(&x, axis, (0..length).map(|i| (i - shift).rem_euclid(length)), 0.0)?;
    }
    Ok(vec![x])
}

/// The pairs of lengths start at the last axis.
pub fn pad(arguments: &Arguments<'_>) -> Outputs {
    let mut x = arguments.get_input()?;
    require(arguments.has_defaults())?;
    let locate: fn(i64, i64) -> i64 = match &*arguments.get_text(2, "mode", "constant")? {
        "constant" => |index, _| index,
        "replicate" => |index, length| index.min(length - 1).max(0),
        "reflect" => |index, length| length - 1 - (length - 1 - index.abs()).abs(),
        "circular" => |index, length| index.rem_euclid(length.max(1)),
        _ => return Err(Unsupported::UnknownVariant),
    };
    let fill = arguments.get_number(3, "value", 0.0)?;
    let lengths = arguments.get_integers(1, "pad padding")?;
    for (axis, &[before, after]) in (0..x.ndim()).rev().zip(lengths.as_chunks().0) {
        let length = *x.shape().get(axis).ok_or(Unsupported::UnknownVariant)? as i64;
        x = take_indices(&x, axis, (-before..length + after).map(|i| locate(i, length)), fill)?;
    }
    Ok(vec![x])
}
