//! Primitives that arrange the elements under a sliding window as the columns of a matrix
//! ("im2col"), and that add such columns back. Arrays have a batch axis, a channel axis, and then
//! the spatial axes.

use super::indexing::ScatteredSum;
use super::node::{Array, Evaluation, Evaluator, Node};
use super::precision::Bounded;
use super::region::{BLOCK_ELEMENT_COUNT, Region, count_elements, cover_shape, split_region};
use std::ops::Range;
use std::rc::Rc;

/// The most elements in one window. The time of a replay is proportional to their number.
const MAX_WINDOW_SIZE: usize = 4096;
/// The index of an element that is padding, or outside the region in question.
const OUTSIDE: usize = usize::MAX;

/// How a window moves along one spatial axis.
#[derive(Clone, Copy)]
pub struct WindowAxis {
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
    /// The padding before the first element. That after the last follows from `output_length`.
    pub padding: usize,
    pub output_length: usize,
}

/// A window over an array of `shape`.
struct Geometry {
    shape: Vec<usize>,
    axes: Vec<WindowAxis>,
    /// The elements of the window.
    size: usize,
    /// The positions of the window for one index of the first spatial axis.
    row_length: usize,
}

impl Geometry {
    /// For each of `rows` of the unfolded matrix, and each of its columns `positions`: the row-major
    /// index of that element in the spatial `region`, or [`OUTSIDE`]. Since the rows of a channel
    /// repeat, there are at most `self.size` of them.
    fn locate_elements(
        &self,
        rows: &Range<usize>,
        positions: &Range<usize>,
        region: &Region,
    ) -> Vec<Vec<usize>> {
        let mut tables = vec![vec![0usize; positions.len()]; rows.len().min(self.size)];
        let (mut offset_stride, mut position_stride, mut stride) = (1, 1, 1);
        for (axis, range) in self.axes.iter().zip(region).rev() {
            let starts: Vec<usize> = positions
                .clone()
                .map(|position| position / position_stride % axis.output_length * axis.stride)
                .collect();
            for (table, row) in tables.iter_mut().zip(rows.clone()) {
                let offset = row / offset_stride % axis.size * axis.dilation;
                for (index, start) in table.iter_mut().zip(&starts) {
                    let coordinate = (start + offset).wrapping_sub(axis.padding + range.start);
                    let is_inside = coordinate < range.len();
                    *index =
                        if is_inside { index.saturating_add(coordinate * stride) } else { OUTSIDE };
                }
            }
            offset_stride *= axis.size;
            position_stride *= axis.output_length;
            stride *= range.len();
        }
        tables
    }

    /// Returns a non-empty spatial region with all elements that the windows at `positions` cover.
    fn cover_positions(&self, positions: &Range<usize>) -> Vec<Range<usize>> {
        let (axis, mut region) = (self.axes[0], cover_shape(&self.shape[2..]));
        let first = positions.start / self.row_length * axis.stride;
        let last =
            (positions.end - 1) / self.row_length * axis.stride + (axis.size - 1) * axis.dilation;
        let clamp = |index: usize| index.saturating_sub(axis.padding).min(self.shape[2] - 1);
        region[0] = clamp(first)..clamp(last) + 1;
        region
    }

    /// Returns positions that include those of all windows that cover the spatial `region`.
    fn find_positions(&self, region: &Region) -> Range<usize> {
        let axis = self.axes[0];
        let first = (region[0].start + axis.padding)
            .saturating_sub((axis.size - 1) * axis.dilation)
            .div_ceil(axis.stride);
        let end = (region[0].end + axis.padding).div_ceil(axis.stride).min(axis.output_length);
        first * self.row_length..end * self.row_length
    }
}

/// Returns an array of the shape `[batch, channel · window element, position]`, in which padding is
/// `fill`. `axes` has one entry for each spatial axis of `x`.
pub fn unfold(x: &Array, axes: Vec<WindowAxis>, fill: f64) -> Array {
    let size = axes.iter().try_fold(1usize, |size, axis| size.checked_mul(axis.size));
    let (Some(size @ 1..=MAX_WINDOW_SIZE), [first_axis, inner_axes @ ..]) = (size, &axes[..])
    else {
        return Array::invalid();
    };
    if x.ndim() != axes.len() + 2 || axes.iter().any(|axis| axis.stride == 0) {
        return Array::invalid();
    }
    let row_length = inner_axes.iter().map(|axis| axis.output_length).product();
    let position_count = first_axis.output_length * row_length;
    let shape = vec![x.shape()[0], x.shape()[1].saturating_mul(size), position_count];
    let geometry = Rc::new(Geometry { shape: x.shape().to_vec(), axes, size, row_length });
    build_unfolded(x, shape, geometry, Bounded::exact(fill))
}

fn build_unfolded(x: &Array, shape: Vec<usize>, geometry: Rc<Geometry>, fill: Bounded) -> Array {
    let derivative_geometry = geometry.clone();
    let node = Node::new(shape, vec![x.clone()], move |evaluator, operands, region| {
        gather_columns(evaluator, &operands[0], &geometry, region, fill)
    });
    node.build_with_derivative(move |gradient, _, _| {
        vec![fold(gradient, derivative_geometry.clone())]
    })
}

fn gather_columns(
    evaluator: &mut Evaluator,
    x: &Array,
    geometry: &Geometry,
    region: &Region,
    fill: Bounded,
) -> Evaluation {
    let (rows, positions, size) = (&region[1], &region[2], geometry.size);
    let spatial_region = geometry.cover_positions(positions);
    let tables = geometry.locate_elements(rows, positions, &spatial_region);
    let plane_length = count_elements(&spatial_region);
    let planes = [region[0].clone(), rows.start / size..rows.end.div_ceil(size)];
    let mut elements = Vec::with_capacity(count_elements(region));
    for part in split_region(&planes, vec![1, (BLOCK_ELEMENT_COUNT / plane_length).max(1)]) {
        let block = evaluator.evaluate(x, &[&part[..], &spatial_region].concat())?;
        for (channel, plane) in part[1].clone().zip(block.chunks_exact(plane_length)) {
            for row in rows.start.max(channel * size)..rows.end.min((channel + 1) * size) {
                let indices = tables[(row - rows.start) % size].iter();
                elements.extend(indices.map(|&index| *plane.get(index).unwrap_or(&fill)));
            }
        }
    }
    Ok(elements.into())
}

/// The transpose of [`unfold`]: adds each element of `columns` to the element that it was read from.
fn fold(columns: &Array, geometry: Rc<Geometry>) -> Array {
    let derivative_geometry = geometry.clone();
    let shape = geometry.shape.clone();
    let node = Node::new(shape, vec![columns.clone()], move |evaluator, operands, region| {
        sum_columns(evaluator, &operands[0], &geometry, region)
    });
    node.build_with_derivative(move |gradient, _, x| {
        let (shape, geometry) = (x[0].shape().to_vec(), derivative_geometry.clone());
        vec![build_unfolded(gradient, shape, geometry, Bounded::default())]
    })
}

fn sum_columns(
    evaluator: &mut Evaluator,
    columns: &Array,
    geometry: &Geometry,
    region: &Region,
) -> Evaluation {
    let (channels, spatial_region, size) = (&region[1], &region[2..], geometry.size);
    let positions = geometry.find_positions(spatial_region);
    let plane_length = count_elements(spatial_region);
    let mut sums = vec![ScatteredSum::default(); count_elements(region)];
    let images = region[0].clone().zip(sums.chunks_exact_mut(channels.len() * plane_length));
    for (image, sums) in images.filter(|_| !positions.is_empty()) {
        let rows = channels.start * size..channels.end * size;
        for part in columns.split(&[image..image + 1, rows, positions.clone()]) {
            let tables = geometry.locate_elements(&part[1], &part[2], spatial_region);
            let block = evaluator.evaluate(columns, &part)?;
            for (row, terms) in part[1].clone().zip(block.chunks_exact(part[2].len())) {
                let plane = &mut sums[(row / size - channels.start) * plane_length..];
                let plane = &mut plane[..plane_length];
                for (&index, &term) in tables[(row - part[1].start) % size].iter().zip(terms) {
                    if let Some(sum) = plane.get_mut(index) {
                        sum.add(term);
                    }
                }
            }
        }
    }
    // Independent roundings grow with the square root of their number.
    let count_roundings = |term_count: f64| (term_count - 1.0).min(2.0 * term_count.sqrt());
    let finish = |sum: ScatteredSum| sum.finish(&evaluator.precision, count_roundings);
    Ok(Vec::from_iter(sums.into_iter().map(finish)).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::array::gradient::differentiate_function;
    use crate::array::precision::Precision;
    use crate::array::region::split_by_count;
    use dump_core::DType;
    use ndarray::{ArrayD, Dimension, IxDyn};

    fn create_integers(random: &mut fastrand::Rng, shape: &[usize]) -> (ArrayD<f64>, Array) {
        let values = ArrayD::from_shape_simple_fn(shape, || random.i8(..).into());
        let elements = values.iter().copied().collect();
        (values, Array::from_values(0, DType::Float64, shape.to_vec(), elements))
    }

    /// Evaluates `x` in blocks of a random size.
    fn assert_values(random: &mut fastrand::Rng, x: &Array, expected: &ArrayD<f64>) {
        let mut evaluator = Evaluator::new(Precision::strict(DType::Float64));
        let (max_count, max_width) = (random.usize(1..200), random.usize(1..12));
        for region in split_by_count(&cover_shape(expected.shape()), max_count, max_width) {
            let block = evaluator.evaluate(x, &region).unwrap();
            let part = expected.slice_each_axis(|axis| region[axis.axis.index()].clone().into());
            assert!(block.iter().map(|element| &element.value).eq(&part), "{region:?}");
        }
    }

    #[test]
    fn every_block_of_unfold_and_of_its_gradient_follows_the_definition() {
        for seed in 0..200 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let create_axis = |random: &mut fastrand::Rng| WindowAxis {
                size: random.usize(1..4),
                stride: random.usize(1..4),
                dilation: random.usize(1..3),
                padding: random.usize(0..3),
                output_length: random.usize(1..5),
            };
            let axes: Vec<_> = (0..=seed % 3).map(|_| create_axis(random)).collect();
            let lengths = axes.iter().map(|_| random.usize(1..7));
            let shape = Vec::from_iter([2, 3].into_iter().chain(lengths));
            let (values, x) = create_integers(random, &shape);
            let columns = unfold(&x, axes.clone(), -0.5);
            let (terms, gradient) = create_integers(random, columns.shape());

            let (mut unfolded, mut folded) = (Vec::new(), ArrayD::zeros(&shape[..]));
            let sizes = axes.iter().map(|axis| axis.size);
            let output_lengths = axes.iter().map(|axis| axis.output_length);
            let full_shape = Vec::from_iter([2, 3].into_iter().chain(sizes).chain(output_lengths));
            for (index, term) in ndarray::indices(IxDyn(&full_shape)).into_iter().zip(&terms) {
                let mut source = index.slice()[..2].to_vec();
                for (i, axis) in axes.iter().enumerate() {
                    let padded =
                        index[2 + i] * axis.dilation + index[2 + axes.len() + i] * axis.stride;
                    source.push(padded.checked_sub(axis.padding).unwrap_or(1000));
                }
                unfolded.push(values.get(&source[..]).copied().unwrap_or(-0.5));
                if let Some(sum) = folded.get_mut(&source[..]) {
                    *sum += term;
                }
            }
            let unfolded = ArrayD::from_shape_vec(columns.shape(), unfolded).unwrap();
            assert_values(random, &columns, &unfolded);
            assert_values(random, &differentiate_function(&x, &gradient, |_| columns), &folded);
        }
    }
}
