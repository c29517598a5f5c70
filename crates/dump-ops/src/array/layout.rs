//! Primitives that move elements by shape alone.

use super::node::{
    Array, Block, Evaluation, Evaluator, Node, Structure, view_block, view_block_mut,
};
use super::precision::Bounded;
use super::region::{
    Region, broadcast_shapes, compute_strides, count_elements, cover_shape, fit_permuted_block,
    replace_range,
};
use std::ops::Range;

pub fn broadcast_to(x: &Array, shape: &[usize]) -> Array {
    if x.shape() == shape {
        return x.clone();
    }
    if broadcast_shapes(x.shape(), shape).as_deref() != Some(shape) {
        return Array::invalid();
    }
    let node = Node::new(shape.to_vec(), vec![x.clone()], |evaluator, operands, region| {
        evaluator.evaluate_broadcast(&operands[0], region)
    });
    node.build_with_derivative(|gradient, _, _| vec![gradient.clone()])
}

/// Axis `i` of the result is axis `axes[i]` of `x`.
pub fn permute(x: &Array, axes: &[usize]) -> Array {
    let find_axis = |source: usize| axes.iter().position(|&axis| axis == source);
    let inverse: Option<Vec<usize>> = (0..x.ndim()).map(find_axis).collect();
    let (Some(inverse), true) = (inverse, axes.len() == x.ndim()) else { return Array::invalid() };
    let shape = axes.iter().map(|&axis| x.shape()[axis]).collect();
    let (permutation, positions) = (axes.to_vec(), inverse.clone());
    let mut node = Node::new(shape, vec![x.clone()], move |evaluator, operands, region| {
        let source_region: Vec<_> = positions.iter().map(|&axis| region[axis].clone()).collect();
        let source = evaluator.evaluate(&operands[0], &source_region)?;
        let permuted = view_block(&source, &source_region).permuted_axes(permutation.clone());
        let mut elements = vec![Bounded::default(); source.len()];
        view_block_mut(&mut elements, region).assign(&permuted);
        Ok(elements.into())
    });
    if x.is_valid() && !x.has_product() {
        node.block_shape = Some(fit_permuted_block(&node.shape, &inverse));
    }
    if let [batch @ .., row, column] = axes
        && row > column
        && batch.iter().copied().eq(0..batch.len())
    {
        node.structure = Structure::Transposed(x.clone());
    }
    node.build_with_derivative(move |gradient, _, _| vec![permute(gradient, &inverse)])
}

pub fn swap_axes(x: &Array, first: usize, second: usize) -> Array {
    if first.max(second) >= x.ndim() {
        return Array::invalid();
    }
    let mut axes: Vec<usize> = (0..x.ndim()).collect();
    axes.swap(first, second);
    permute(x, &axes)
}

/// Returns the indices `range` of `axis`.
pub fn narrow(x: &Array, axis: usize, range: Range<usize>) -> Array {
    if x.shape().get(axis).is_none_or(|&length| range.end > length) {
        return Array::invalid();
    }
    let (start, end) = (range.start, range.end);
    let shape = replace_length(x.shape(), axis, range.len());
    let node = Node::new(shape, vec![x.clone()], move |evaluator, operands, region| {
        let range = start + region[axis].start..start + region[axis].end;
        evaluator.evaluate(&operands[0], &replace_range(region, axis, range))
    });
    node.build_with_derivative(move |gradient, _, x| {
        let create_zeros = |length| Array::zeros(&replace_length(x[0].shape(), axis, length));
        let parts = [create_zeros(start), gradient.clone(), create_zeros(x[0].shape()[axis] - end)];
        vec![concatenate(&Vec::from_iter(parts.into_iter().filter(|x| x.shape()[axis] > 0)), axis)]
    })
}

/// Divides `axis` into consecutive parts of `lengths`.
pub fn split(x: &Array, axis: usize, lengths: impl IntoIterator<Item = usize>) -> Vec<Array> {
    let mut end = 0usize;
    let take_part = |length: usize| {
        let start = end;
        end = end.saturating_add(length);
        narrow(x, axis, start..end)
    };
    lengths.into_iter().map(take_part).collect()
}

pub fn concatenate(parts: &[Array], axis: usize) -> Array {
    let get_profile = |part: &Array| replace_length(part.shape(), axis, 1);
    let is_fit = |part: &Array| axis < part.ndim() && get_profile(part) == get_profile(&parts[0]);
    if parts.is_empty() || !parts.iter().all(is_fit) {
        return Array::invalid();
    }
    let mut starts = vec![0usize];
    for (index, part) in parts.iter().enumerate() {
        starts.push(starts[index].saturating_add(part.shape()[axis]));
    }
    let shape = replace_length(parts[0].shape(), axis, starts[parts.len()]);
    let mut node = Node::new(shape, parts.to_vec(), move |evaluator, parts, region| {
        let Range { start, end } = region[axis];
        let first = starts.partition_point(|&offset| offset <= start) - 1;
        let mut blocks = Vec::new();
        for (part, &offset) in parts.iter().zip(&starts).skip(first).take_while(|x| *x.1 < end) {
            let range = start.max(offset) - offset..part.shape()[axis].min(end - offset);
            blocks.push(evaluator.evaluate(part, &replace_range(region, axis, range))?);
        }
        Ok(join_blocks(&blocks, region, axis))
    });
    node.multiply_count = parts.iter().map(|part| part.node().multiply_count).sum();
    node.build_with_derivative(move |gradient, _, parts| {
        split(gradient, axis, parts.iter().map(|part| part.shape()[axis]))
    })
}

/// Joins `blocks`, which divide `region` along `axis`.
fn join_blocks(blocks: &[Block], region: &Region, axis: usize) -> Block {
    if let [block] = blocks {
        return block.clone();
    }
    let outer_count = count_elements(&region[..axis]);
    let mut elements = Vec::with_capacity(count_elements(region));
    for index in 0..outer_count {
        for block in blocks {
            let length = block.len() / outer_count;
            elements.extend_from_slice(&block[index * length..][..length]);
        }
    }
    elements.into()
}

/// Joins `parts` along a new `axis`.
pub fn stack(parts: &[Array], axis: usize) -> Array {
    concatenate(&Vec::from_iter(parts.iter().map(|part| insert_axis(part, axis))), axis)
}

pub fn insert_axis(x: &Array, axis: usize) -> Array {
    match x.shape().split_at_checked(axis) {
        Some((before, after)) => reshape(x, &[before, &[1], after].concat()),
        None => Array::invalid(),
    }
}

pub fn flatten(x: &Array) -> Array {
    reshape(x, &[x.element_count()])
}

/// Returns `shape` with `length` on `axis`, or unchanged if it has no such axis.
pub fn replace_length(shape: &[usize], axis: usize, length: usize) -> Vec<usize> {
    let lengths = shape.iter().enumerate();
    lengths.map(|(other, &previous)| if other == axis { length } else { previous }).collect()
}

pub fn reshape(x: &Array, shape: &[usize]) -> Array {
    if x.shape() == shape {
        return x.clone();
    }
    let count = shape.iter().try_fold(1usize, |count, &length| count.checked_mul(length));
    if !x.is_valid() || count != Some(x.element_count()) {
        return Array::invalid();
    }
    let groups = group_axes(shape, x.shape());
    let mut node =
        Node::new(shape.to_vec(), vec![x.clone()], move |evaluator, operands, region| {
            evaluate_reshaped(evaluator, &operands[0], &groups, region)
        });
    if let structure @ Structure::Product { .. } = &x.node().structure {
        node.structure = structure.clone();
    }
    node.build_with_derivative(|gradient, _, x| vec![reshape(gradient, x[0].shape())])
}

/// Consecutive axes of a reshaped array that hold the same elements as some axes of its source.
struct AxisGroup {
    axes: Range<usize>,
    strides: Vec<usize>,
    source_axes: Range<usize>,
    source_strides: Vec<usize>,
}

fn group_axes(shape: &[usize], source_shape: &[usize]) -> Vec<AxisGroup> {
    let mut groups = Vec::new();
    let (mut end, mut source_end) = (0, 0);
    while end < shape.len() && source_end < source_shape.len() {
        let (start, source_start) = (end, source_end);
        let (mut count, mut source_count) = (shape[end], source_shape[source_end]);
        (end, source_end) = (end + 1, source_end + 1);
        while count != source_count {
            if count < source_count {
                count *= shape[end];
                end += 1;
            } else {
                source_count *= source_shape[source_end];
                source_end += 1;
            }
        }
        groups.push(AxisGroup {
            axes: start..end,
            strides: compute_strides(&shape[start..end]),
            source_axes: source_start..source_end,
            source_strides: compute_strides(&source_shape[source_start..source_end]),
        });
    }
    groups
}

/// Evaluates the rectangle of `source` that `region` maps to. If it is none, `region` is divided.
fn evaluate_reshaped(
    evaluator: &mut Evaluator,
    source: &Array,
    groups: &[AxisGroup],
    region: &Region,
) -> Evaluation {
    let mut source_region = cover_shape(source.shape());
    for group in groups {
        let ranges = &region[group.axes.clone()];
        let terms = ranges.iter().zip(&group.strides);
        let first: usize = terms.clone().map(|(range, stride)| range.start * stride).sum();
        let last: usize = terms.map(|(range, stride)| (range.end - 1) * stride).sum();
        let source_ranges = &mut source_region[group.source_axes.clone()];
        // The stride of the outermost source axis on which `first` and `last` differ.
        let mut split_stride = 1;
        for (range, &stride) in source_ranges.iter_mut().zip(&group.source_strides) {
            *range = first / stride % range.end..last / stride % range.end + 1;
            if range.len() > 1 {
                split_stride = stride;
                break;
            }
        }
        if count_elements(source_ranges) == count_elements(ranges) {
            continue;
        }
        let axis = group.axes.start + ranges.iter().take_while(|range| range.len() == 1).count();
        let Range { start, end } = region[axis];
        let middle = match ranges {
            [_] if start % split_stride != 0 => start.next_multiple_of(split_stride),
            [_] => end - end % split_stride,
            _ => start.midpoint(end),
        };
        let mut blocks = Vec::new();
        for range in [start..middle, middle..end] {
            let part = replace_range(region, axis, range);
            blocks.push(evaluate_reshaped(evaluator, source, groups, &part)?);
        }
        return Ok(join_blocks(&blocks, region, axis));
    }
    evaluator.evaluate(source, &source_region)
}
