//! Gather and scatter.

use super::arguments::{
    Arguments, NAMED, Outputs, Result, convert_length, has_dtype, normalize_index, require,
};
use super::optimizers::write_variable;
use super::recorded_call::{Unsupported, Value};
use crate::array::arithmetic::{compare, iota, override_gradient, select, zip};
use crate::array::indexing::{Indices, collect_indices, scatter_add, take};
use crate::array::layout::{broadcast_to, flatten, insert_axis, narrow, replace_length, reshape};
use crate::array::node::Array;
use crate::array::precision::Bounded;
use crate::array::region::{compute_offset, compute_strides, cover_shape};
use dump_core::DType;

/// Reads `indices`. A negative index is out of range, since kernels differ in how they treat it.
fn read_indices(indices: &Array) -> Result<Indices> {
    require(!has_dtype(indices, |dtype| dtype.is_float() || dtype == DType::Bool))?;
    let values = indices.read_all().ok_or(Unsupported::UnknownVariant)?;
    Ok(values.iter().map(|&index| if index < 0.0 { usize::MAX } else { index as usize }).collect())
}

/// Replaces `axis` of `x` with the axes of `indices`.
pub fn gather_slices(x: &Array, axis: usize, indices: &Array) -> Result<Array> {
    require(axis < x.ndim())?;
    let shape = [&x.shape()[..axis], indices.shape(), &x.shape()[axis + 1..]].concat();
    Ok(reshape(&take(x, axis, &read_indices(indices)?, Bounded::UNKNOWN), &shape))
}

/// Converts `indices` along `axis` to indices into the flattened array of `shape`.
fn flatten_indices(shape: &[usize], axis: usize, indices: &Array) -> Result<Indices> {
    require(indices.ndim() == shape.len() && axis < shape.len())?;
    let (mut strides, region) = (compute_strides(shape), cover_shape(indices.shape()));
    let stride = std::mem::take(&mut strides[axis]);
    let locate = |(position, &index): (usize, &usize)| {
        if index < shape[axis] {
            compute_offset(&region, position, &strides) + index * stride
        } else {
            usize::MAX
        }
    };
    Ok(read_indices(indices)?.iter().enumerate().map(locate).collect())
}

pub fn gather_elements(x: &Array, axis: usize, indices: &Array) -> Result<Array> {
    let flat_indices = flatten_indices(x.shape(), axis, indices)?;
    Ok(reshape(&take(&flatten(x), 0, &flat_indices, Bounded::UNKNOWN), indices.shape()))
}

/// Adds each element of `source` to zeros of `shape`, at its index along `axis`.
fn scatter_elements(
    shape: &[usize],
    axis: usize,
    indices: &Array,
    source: &Array,
) -> Result<Array> {
    let flat_indices = flatten_indices(shape, axis, indices)?;
    require(!flat_indices.contains(&usize::MAX))?;
    // The source may be a scalar, or larger than the indices.
    let mut source = source.clone();
    for (axis, &length) in indices.shape().iter().enumerate().take(source.ndim()) {
        source = narrow(&source, axis, 0..length);
    }
    let source = flatten(&broadcast_to(&source, indices.shape()));
    Ok(reshape(&scatter_add(&source, 0, &flat_indices, shape.iter().product()), shape))
}

/// PyTorch's `gather` takes the axis and then the indices. MindSpore's takes them in the other
/// order, and gathers slices.
pub fn gather(arguments: &Arguments<'_>) -> Outputs {
    let has_indices_first = matches!(arguments.find(1, "input_indices")?, Some(Value::Tensor(_)));
    if arguments.has_defaults() && !has_indices_first {
        arguments.ignore(3, "sparse_grad");
        return gather_along_axis(arguments);
    }
    let [x, indices] = arguments.get_tensors(["input_params", "input_indices"])?;
    arguments.reject(3, "batch_dims")?;
    Ok(vec![gather_slices(&x, arguments.get_axis(2, &x, None)?, &indices)?])
}

pub fn gather_along_axis(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    Ok(vec![gather_elements(
        &x,
        arguments.get_axis(1, &x, None)?,
        &arguments.get_tensor(2, "index")?,
    )?])
}

pub fn gather_along_axis_backward(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    let (indices, gradient) = (arguments.get_tensor(2, "index")?, arguments.get_tensor(3, "dout")?);
    Ok(vec![scatter_elements(x.shape(), arguments.get_axis(1, &x, None)?, &indices, &gradient)?])
}

pub fn select_indices(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    Ok(vec![gather_slices(
        &x,
        arguments.get_axis(1, &x, None)?,
        &arguments.get_tensor(2, "index")?,
    )?])
}

pub fn select_masked(arguments: &Arguments<'_>) -> Outputs {
    let [x, mask] = arguments.get_tensors(["input", "mask"])?;
    let flags = broadcast_to(&mask, x.shape()).read_all().ok_or(Unsupported::UnknownVariant)?;
    let indices = (0..flags.len()).filter(|&index| flags[index] != 0.0).collect();
    Ok(vec![take(&flatten(&x), 0, &indices, Bounded::UNKNOWN)])
}

pub fn embedding(arguments: &Arguments<'_>) -> Outputs {
    let [indices, weight] = arguments.get_tensors(["input indices", "weight"])?;
    let padding_row = arguments.find_number(2, "padding_idx")?;
    arguments.reject(3, "max_norm")?;
    arguments.ignore(4, "norm_type");
    arguments.reject(5, "scale_grad_by_freq")?;
    arguments.reject(6, "sparse")?;
    let y = gather_slices(&weight, 0, &indices)?;
    let Some(row) = padding_row else { return Ok(vec![y]) };
    let row = normalize_index(row as i64, weight.shape()[0])?;
    let is_trained = insert_axis(&compare(&indices, row as f64, f64::ne), indices.ndim());
    Ok(vec![override_gradient(&y, &y, move |gradient, _| select(&is_trained, gradient, 0.0))])
}

/// Sums the slices of `x` by their `indices`, which span its leading axes.
fn sum_segments(x: &Array, indices: &Array, output_shape: &[usize]) -> Result<Array> {
    let slice_shape = x.shape().get(indices.ndim()..).ok_or(Unsupported::UnknownVariant)?;
    let slices = reshape(x, &[&[indices.element_count()], slice_shape].concat());
    Ok(scatter_add(&slices, 0, &read_indices(indices)?, output_shape.first().copied().unwrap_or(0)))
}

pub fn segment_sum(arguments: &Arguments<'_>) -> Outputs {
    let [x, indices] = arguments.get_tensors(["input_x", "segment_ids"])?;
    arguments.ignore(2, "num_segments");
    Ok(vec![sum_segments(&x, &indices, arguments.get_output(0)?.shape())?])
}

pub fn embedding_backward(arguments: &Arguments<'_>) -> Outputs {
    let [gradient, indices] = arguments.get_tensors(["grad", "indices"])?;
    arguments.ignore(2, "num_weights");
    arguments.reject(4, "scale_grad_by_freq")?;
    let is_trained = compare(&indices, arguments.get_number(3, "padding_idx", -1.0)?, f64::ne);
    let gradient = select(&insert_axis(&is_trained, indices.ndim()), gradient, 0.0);
    Ok(vec![sum_segments(&gradient, &indices, arguments.get_output(0)?.shape())?])
}

/// Returns 1 where the index along a new `axis` of length `depth` equals the class.
pub fn encode_one_hot(classes: &Array, axis: usize, depth: usize) -> Array {
    let mut shape = vec![1; classes.ndim() + 1];
    shape[axis.min(classes.ndim())] = depth;
    compare(&insert_axis(classes, axis), iota(&shape, axis), f64::eq)
}

pub fn one_hot(arguments: &Arguments<'_>) -> Outputs {
    let (classes, output) = (arguments.get_tensor(0, "tensor indices")?, arguments.get_output(0)?);
    arguments.ignore(1, "num_classes depth");
    let (on, off) =
        (arguments.get_scalar(2, "on_value", 1.0)?, arguments.get_scalar(3, "off_value", 0.0)?);
    let axis = arguments.get_axis(4, output, Some(-1))?;
    Ok(vec![select(&encode_one_hot(&classes, axis, output.shape()[axis]), on, off)])
}

/// Returns the input, the axis, the indices and the source of a scatter in PyTorch's form.
fn get_scatter_operands(arguments: &Arguments<'_>) -> Result<(Array, usize, Array, Array)> {
    let x = arguments.get_input()?;
    require(
        arguments.has_defaults()
            && arguments.find(1, "dim axis")?.is_none_or(|axis| axis.as_tensor().is_none()),
    )?;
    let axis = arguments.get_axis(1, &x, None)?;
    Ok((x, axis, arguments.get_tensor(2, "index")?, arguments.get_tensor(3, "src source value")?))
}

/// Returns `x` with the elements of `scatter(source)`. One that several indices select is unknown.
fn replace_scattered(
    x: &Array,
    scatter: impl Fn(&Array) -> Result<Array>,
    source: &Array,
) -> Outputs {
    let counts = scatter(&Array::filled(source.shape().to_vec(), Bounded::exact(1.0)))?;
    let written =
        select(&compare(&counts, 1.5, f64::lt), scatter(source)?, Array::unknown(Vec::new()));
    Ok(vec![select(&compare(&counts, 0.5, f64::lt), x, written)])
}

fn replace_elements(x: &Array, axis: usize, indices: &Array, source: &Array) -> Outputs {
    replace_scattered(x, |source| scatter_elements(x.shape(), axis, indices, source), source)
}

pub fn scatter(arguments: &Arguments<'_>) -> Outputs {
    let (x, axis, indices, source) = get_scatter_operands(arguments)?;
    replace_elements(&x, axis, &indices, &source)
}

/// The kernel `TensorScatterElements`, whose enum `reduce` is 0 to replace and 1 to add.
pub fn scatter_by_mode(arguments: &Arguments<'_>) -> Outputs {
    let [x, indices, source] = arguments.get_tensors(["data", "indices", "updates"])?;
    let axis = arguments.get_axis(3, &x, None)?;
    match arguments.get_integer(4, "reduce")? {
        0 => replace_elements(&x, axis, &indices, &source),
        1 => Ok(vec![add_elements(&x, axis, &indices, &source)?]),
        _ => Err(Unsupported::UnknownVariant),
    }
}

/// Returns `x + scatter(source)`. Each term is added to `x`, and so rounds at its magnitude.
fn add_scattered(
    x: &Array,
    scatter: impl Fn(&Array) -> Result<Array>,
    source: &Array,
) -> Result<Array> {
    let counts = scatter(&Array::filled(source.shape().to_vec(), Bounded::exact(1.0)))?;
    let widened = zip(x, &counts, |precision, x, count| Bounded {
        bound: x.bound + count.value * precision.round(x.value, 0.0).bound,
        ..x
    });
    Ok(widened.build_with_derivative(|gradient, _, _| vec![gradient.clone()]) + scatter(source)?)
}

fn add_elements(x: &Array, axis: usize, indices: &Array, source: &Array) -> Result<Array> {
    add_scattered(x, |source| scatter_elements(x.shape(), axis, indices, source), source)
}

/// Returns a function that adds each slice of its argument to zeros in the shape of `x`, at its index
/// along `axis`.
fn prepare_slice_scatter(
    x: &Array,
    axis: usize,
    indices: &Array,
) -> Result<impl Fn(&Array) -> Result<Array>> {
    let indices = read_indices(indices)?;
    require(axis < x.ndim() && indices.iter().all(|&index| index < x.shape()[axis]))?;
    Ok(move |source: &Array| Ok(scatter_add(source, axis, &indices, x.shape()[axis])))
}

fn add_slices(x: &Array, axis: usize, indices: &Array, source: &Array) -> Result<Array> {
    add_scattered(x, prepare_slice_scatter(x, axis, indices)?, source)
}

pub fn copy_to_indices(arguments: &Arguments<'_>) -> Outputs {
    let (x, axis, indices, source) = get_scatter_operands(arguments)?;
    replace_scattered(&x, prepare_slice_scatter(&x, axis, &indices)?, &source)
}

pub fn scatter_sum(arguments: &Arguments<'_>) -> Outputs {
    let (x, axis, indices, source) = get_scatter_operands(arguments)?;
    Ok(vec![add_elements(&x, axis, &indices, &source)?])
}

pub fn add_at_indices(arguments: &Arguments<'_>) -> Outputs {
    let (x, axis, indices, source) = get_scatter_operands(arguments)?;
    let source = source * arguments.get_scalar(4, "alpha", 1.0)?;
    Ok(vec![add_slices(&x, axis, &indices, &source)?])
}

/// The kernel `ScatterAdd`, which adds to the rows of a variable.
pub fn add_to_rows(arguments: &Arguments<'_>) -> Outputs {
    let [x, indices, updates] = arguments.get_tensors(["x", "indices", "updates"])?;
    require(x.ndim() > 0)?;
    let rows = reshape(&updates, &replace_length(x.shape(), 0, indices.element_count()));
    write_variable(arguments, add_slices(&x, 0, &indices, &rows)?)
}

/// The kernel `IndexAdd`, which adds to the slices of a variable.
pub fn add_to_slices(arguments: &Arguments<'_>) -> Outputs {
    let [x, indices, updates] = arguments.get_tensors(["x", "indices", "y"])?;
    let axis = arguments.get_axis(NAMED, &x, None)?;
    write_variable(arguments, add_slices(&x, axis, &indices, &updates)?)
}

pub fn repeat_interleave(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    let (x, axis) = match arguments.find_setting(2, "dim axis")? {
        Some(_) => (x.clone(), arguments.get_axis(2, &x, None)?),
        None => (flatten(&x), 0),
    };
    arguments.ignore(3, "output_size");
    let counts = arguments
        .get_integers(1, "repeats")?
        .into_iter()
        .map(convert_length)
        .collect::<Result<Vec<_>>>()?;
    require(counts.iter().any(|&count| count > 0))?;
    let repeats = (0..x.shape()[axis]).zip(counts.iter().cycle());
    let indices =
        collect_indices(repeats.flat_map(|(index, &count)| std::iter::repeat_n(index, count)));
    Ok(vec![take(&x, axis, &indices.ok_or(Unsupported::UnknownVariant)?, Bounded::UNKNOWN)])
}
