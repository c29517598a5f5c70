//! Rectangular parts of an array, and their division into blocks.

use std::ops::Range;

/// The most elements of one block.
pub(crate) const BLOCK_ELEMENT_COUNT: usize = 1 << 15;
/// The elements of a block that is used once. At 16 bytes each, the operands and the result of a
/// primitive fit in an L2 cache of 512 KiB.
pub(crate) const STREAMED_ELEMENT_COUNT: usize = 1 << 13;
/// The columns of a block of a matrix product. A nearly square block minimizes operand reads.
pub(crate) const TILE_WIDTH: usize = 256;
/// A read of this many elements amortizes its system calls.
const MIN_RUN_ELEMENT_COUNT: usize = 1 << 12;

/// One range of indices for each axis.
pub type Region = [Range<usize>];

pub(crate) fn cover_shape(shape: &[usize]) -> Vec<Range<usize>> {
    shape.iter().map(|&length| 0..length).collect()
}

pub(crate) fn get_shape(region: &Region) -> Vec<usize> {
    region.iter().map(Range::len).collect()
}

pub(crate) fn count_elements(region: &Region) -> usize {
    region.iter().map(Range::len).product()
}

pub(crate) fn replace_range(
    region: &Region,
    axis: usize,
    range: Range<usize>,
) -> Vec<Range<usize>> {
    let mut result = region.to_vec();
    result[axis] = range;
    result
}

/// Returns the row-major strides of `shape`, in elements.
pub(crate) fn compute_strides(shape: &[usize]) -> Vec<usize> {
    (1..=shape.len()).map(|start| shape[start..].iter().product()).collect()
}

/// Returns the dot product of `strides` and the index of the element at `position` in `region`.
pub(crate) fn compute_offset(region: &Region, mut position: usize, strides: &[usize]) -> usize {
    let mut offset = 0;
    for (range, stride) in region.iter().zip(strides).rev() {
        offset += (range.start + position % range.len()) * stride;
        position /= range.len();
    }
    offset
}

/// Divides `region` into blocks of at most [`BLOCK_ELEMENT_COUNT`] elements and `max_width`
/// columns, in row-major order.
pub(crate) fn split_into_blocks(
    region: &Region,
    max_width: usize,
) -> impl ExactSizeIterator<Item = Vec<Range<usize>>> + use<> {
    split_by_count(region, BLOCK_ELEMENT_COUNT, max_width)
}

/// Like [`split_into_blocks`], with at most `max_count` elements in a block.
pub(crate) fn split_by_count(
    region: &Region,
    max_count: usize,
    max_width: usize,
) -> impl ExactSizeIterator<Item = Vec<Range<usize>>> + use<> {
    split_region(region, fit_block(region, max_count, max_width))
}

/// Returns the shape of the largest block with at most `max_count` elements and `max_width` columns.
pub(crate) fn fit_block(region: &Region, max_count: usize, max_width: usize) -> Vec<usize> {
    let mut block_shape = get_shape(region);
    let mut capacity = max_count;
    for (depth, length) in block_shape.iter_mut().rev().enumerate() {
        *length = (*length).min(if depth == 0 { capacity.min(max_width) } else { capacity });
        capacity /= *length;
    }
    block_shape
}

/// Returns the shape of a block of an array of `shape` that has long contiguous runs both in
/// row-major order and in the order of `source_axes`, which lists the axes from the outermost.
pub(crate) fn fit_permuted_block(shape: &[usize], source_axes: &[usize]) -> Vec<usize> {
    let (mut block_shape, own_axes) = (vec![1; shape.len()], Vec::from_iter(0..shape.len()));
    // Returns the length of a run, and the axis that ends it.
    let measure_run = |block_shape: &[usize], axes: &[usize]| {
        let index = axes.iter().rposition(|&axis| block_shape[axis] < shape[axis])?;
        Some((axes[index..].iter().map(|&axis| block_shape[axis]).product::<usize>(), axes[index]))
    };
    while let Some((..MIN_RUN_ELEMENT_COUNT, axis)) =
        measure_run(&block_shape, &own_axes).min(measure_run(&block_shape, source_axes))
        && block_shape.iter().product::<usize>() <= 2 * BLOCK_ELEMENT_COUNT
    {
        block_shape[axis] = shape[axis].min(2 * block_shape[axis]);
    }
    block_shape
}

/// Divides `region` into parts of at most `part_shape`, in row-major order.
pub(crate) fn split_region(
    region: &Region,
    part_shape: Vec<usize>,
) -> impl ExactSizeIterator<Item = Vec<Range<usize>>> + use<> {
    let region = region.to_vec();
    let counts: Vec<usize> =
        region.iter().zip(&part_shape).map(|(range, &step)| range.len().div_ceil(step)).collect();
    (0..counts.iter().product()).map(move |mut position: usize| {
        let mut part = region.clone();
        for ((range, step), count) in part.iter_mut().zip(&part_shape).zip(&counts).rev() {
            range.start += position % count * step;
            range.end = range.end.min(range.start + step);
            position /= count;
        }
        part
    })
}

/// Returns the shape that both shapes broadcast to, by NumPy's rules.
pub(crate) fn broadcast_shapes(left: &[usize], right: &[usize]) -> Option<Vec<usize>> {
    let (longer, shorter) = if left.len() < right.len() { (right, left) } else { (left, right) };
    let mut shape = longer.to_vec();
    for (length, &other) in shape.iter_mut().rev().zip(shorter.iter().rev()) {
        if *length == 1 {
            *length = other;
        } else if other != 1 && other != *length {
            return None;
        }
    }
    Some(shape)
}

/// Returns the part of an operand of `shape` that is broadcast to `region`.
pub(crate) fn project_region(region: &Region, shape: &[usize]) -> Vec<Range<usize>> {
    let ranges = region[region.len() - shape.len()..].iter().zip(shape);
    ranges.map(|(range, &length)| if length == 1 { 0..1 } else { range.clone() }).collect()
}
