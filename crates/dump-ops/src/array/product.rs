//! The matrix product.

use super::arithmetic::map;
use super::layout::swap_axes;
use super::node::{Array, Block, Evaluation, Evaluator, Node, Structure};
use super::precision::{Bounded, Precision};
use super::region::{
    BLOCK_ELEMENT_COUNT, Region, STREAMED_ELEMENT_COUNT, TILE_WIDTH, broadcast_shapes,
    count_elements, project_region, split_by_count, split_region,
};
use super::simd::{LANE_COUNT, Lanes, map_slice, multiply_narrow, test_all_pairs};
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayViewMut2, Axis, Slice, Zip, aview_mut2, aview2};
use std::ops::Range;

/// The shortest inner dimension that a library divides among thread blocks ("split-K").
const MIN_SPLIT_LENGTH: usize = 256;
/// The parts in which the bound samples the partial sums of a split product.
const SPLIT_COUNT: usize = 16;
/// The roundings that each partial sum of a split product is charged: its own, and two for the
/// running sums that contain it.
const SPLIT_ROUNDINGS: f64 = 3.0;

/// Swaps the last two axes.
pub fn transpose(x: &Array) -> Array {
    match &x.node().structure {
        Structure::Transposed(source) => source.clone(),
        _ => swap_axes(x, x.ndim().wrapping_sub(2), x.ndim().wrapping_sub(1)),
    }
}

/// Multiplies the matrices in the last two axes, and broadcasts the other axes.
pub fn matmul(left: &Array, right: &Array) -> Array {
    let ([left_batch @ .., row_count, length], [right_batch @ .., right_length, column_count]) =
        (left.shape(), right.shape())
    else {
        return Array::invalid();
    };
    let (Some(mut shape), true) =
        (broadcast_shapes(left_batch, right_batch), length == right_length)
    else {
        return Array::invalid();
    };
    shape.extend([row_count, column_count]);
    let mut node = Node::new(shape, vec![left.clone(), right.clone()], |evaluator, x, region| {
        let (batch, matrix) = region.split_at(region.len() - 2);
        let mut elements = Vec::with_capacity(count_elements(region));
        for index in split_region(batch, vec![1; batch.len()]) {
            multiply_matrices(evaluator, x, &index, matrix, &mut elements)?;
        }
        Ok(elements.into())
    });
    node.multiply_count += node.shape.iter().fold(*length as f64, |count, &n| count * n as f64);
    node.structure = Structure::Product { left: left.clone(), right: right.clone(), addend: None };
    node.build_with_derivative(|gradient, _, x| {
        vec![matmul(gradient, &transpose(&x[1])), matmul(&transpose(&x[0]), gradient)]
    })
}

/// Returns `left · right + addend`.
pub fn matmul_add(left: &Array, right: &Array, addend: Option<&Array>) -> Array {
    let product = matmul(left, right);
    let Some(addend) = addend else { return product };
    // A kernel may start its accumulator at the addend, which is then part of every partial sum.
    let length = left.shape().last().copied().unwrap_or(1);
    let widen = move |precision: &Precision, x: Bounded| {
        let (random_error, _) = precision.get_sum_error(length);
        Bounded { bound: x.bound + random_error * x.value.abs(), ..x }
    };
    let first_term =
        map(addend, widen).build_with_derivative(|gradient, _, _| vec![gradient.clone()]);
    let sum = &product + first_term;
    if sum.shape() != product.shape() {
        return Array::invalid();
    }
    let mut node = Node::new(sum.shape().to_vec(), vec![sum], |evaluator, operands, region| {
        evaluator.evaluate(&operands[0], region)
    });
    let (left, right, addend) = (left.clone(), right.clone(), Some(addend.clone()));
    node.structure = Structure::Product { left, right, addend };
    node.build_with_derivative(|gradient, _, _| vec![gradient.clone()])
}

/// A part of one matrix of an array, in the order in which it is stored.
pub struct Tile {
    block: Block,
    shape: (usize, usize),
    is_transposed: bool,
}

impl Tile {
    /// Reads the rows and columns `matrix` of `x`, at the index `batch` that `x` is broadcast to.
    pub fn read(
        evaluator: &mut Evaluator,
        x: &Array,
        batch: &Region,
        [rows, columns]: [&Range<usize>; 2],
    ) -> Evaluation<Self> {
        let (source, is_transposed, ranges) = match &x.node().structure {
            Structure::Transposed(source) => (source, true, [columns, rows]),
            _ => (x, false, [rows, columns]),
        };
        let mut region = project_region(batch, &x.shape()[..x.ndim() - 2]);
        region.extend(ranges.map(Range::clone));
        let block = evaluator.evaluate(source, &region)?;
        Ok(Self { block, shape: (ranges[0].len(), ranges[1].len()), is_transposed })
    }

    fn map(&self, function: impl Fn(Bounded) -> f64 + Copy) -> Array2<f64> {
        let matrix = Array2::from_shape_vec(self.shape, map_slice(&self.block, function));
        let matrix = matrix.expect("a block has its region's size");
        if self.is_transposed { matrix.reversed_axes() } else { matrix }
    }

    /// Adds `values · factor` to `sums`.
    pub fn project(&self, factor: &[Lanes], sums: &mut [Lanes]) {
        multiply_narrow(&self.block, self.is_transposed, |x| x.value, factor, sums);
    }

    /// Iterates over the rows, or over the columns if the matrix is stored transposed.
    pub fn iter_stored_rows(&self) -> impl Iterator<Item = &[Bounded]> {
        self.block.chunks_exact(self.shape.1)
    }

    /// Adds `left · function(self)` to `sum`.
    fn premultiply(
        &self,
        left: &LeftFactor,
        function: impl Fn(Bounded) -> f64 + Copy,
        mut sum: ArrayViewMut2<'_, f64>,
    ) {
        match left {
            LeftFactor::Matrix(left) => {
                general_mat_mul(1.0, left, &self.map(function), 1.0, &mut sum);
            }
            LeftFactor::Columns(columns) => {
                let mut sums = vec![Lanes::default(); sum.ncols()];
                multiply_narrow(&self.block, !self.is_transposed, function, columns, &mut sums);
                let row_count = sum.nrows();
                sum += &aview2(&sums).t().slice_axis(Axis(0), (0..row_count).into());
            }
        }
    }
}

/// The left factor of a product, in the form that suits its number of rows.
enum LeftFactor {
    Matrix(Array2<f64>),
    /// At most [`LANE_COUNT`] rows, padded with zeros.
    Columns(Vec<Lanes>),
}

impl LeftFactor {
    fn new(tile: &Tile, function: impl Fn(Bounded) -> f64 + Copy) -> Self {
        let matrix = tile.map(function);
        if matrix.nrows() > LANE_COUNT {
            return Self::Matrix(matrix);
        }
        let mut columns = vec![Lanes::default(); matrix.ncols()];
        aview_mut2(&mut columns)
            .slice_axis_mut(Axis(1), (0..matrix.nrows()).into())
            .assign(&matrix.t());
        Self::Columns(columns)
    }
}

/// Divides the part `matrix` of the matrices of `x` into blocks that are contiguous in storage, up
/// to `max_width` elements. `other_length` is the remaining dimension of the product.
pub fn split_matrix(
    x: &Array,
    [rows, columns]: [Range<usize>; 2],
    other_length: usize,
    max_width: usize,
) -> impl Iterator<Item = [Range<usize>; 2]> + use<> {
    let is_transposed = matches!(x.node().structure, Structure::Transposed(_));
    let order = move |first, second| if is_transposed { [second, first] } else { [first, second] };
    // A narrow product is limited by the cache, and its kernel takes several rows at once.
    let max_count =
        if other_length <= LANE_COUNT { 2 * STREAMED_ELEMENT_COUNT } else { BLOCK_ELEMENT_COUNT };
    let blocks = split_by_count(&order(rows, columns), max_count, max_width);
    blocks.map(move |block| order(block[0].clone(), block[1].clone()))
}

/// Appends the part `matrix` of the product of `operands` at index `batch` to `elements`.
fn multiply_matrices(
    evaluator: &mut Evaluator,
    operands: &[Array],
    batch: &Region,
    matrix: &Region,
    elements: &mut Vec<Bounded>,
) -> Evaluation<()> {
    let (precision, rows, columns) = (evaluator.precision, &matrix[0], &matrix[1]);
    let length = operands[0].shape()[operands[0].ndim() - 1];
    let (random_error, drift) = precision.get_sum_error(length);
    let term_error = random_error + precision.term_error;
    let mut values = Array2::zeros((rows.len(), columns.len()));
    let mut bounds = values.clone();
    let max_length = (4 * BLOCK_ELEMENT_COUNT / rows.len()).max(1);
    let max_width = max_length.max(TILE_WIDTH);
    // Successive parts of the right operand often meet the same part of the left one.
    let mut last_left: Option<(Range<usize>, Tile, [LeftFactor; 2])> = None;
    for [inner, part] in
        split_matrix(&operands[1], [0..length, columns.clone()], rows.len(), max_width)
    {
        let target = Slice::from(part.start - columns.start..part.end - columns.start);
        for inner in split_region(&[inner], vec![max_length]) {
            let inner = &inner[0];
            let (_, left, [left_values, left_errors]) = match last_left.take() {
                Some(last) if last.0 == *inner => last_left.insert(last),
                _ => {
                    let left = Tile::read(evaluator, &operands[0], batch, [rows, inner])?;
                    let values = LeftFactor::new(&left, |x| x.value);
                    let errors =
                        LeftFactor::new(&left, move |x| x.bound + term_error * x.value.abs());
                    last_left.insert((inner.clone(), left, [values, errors]))
                }
            };
            let right = Tile::read(evaluator, &operands[1], batch, [inner, &part])?;
            let mut bounds = bounds.slice_axis_mut(Axis(1), target);
            right.premultiply(left_values, |x| x.value, values.slice_axis_mut(Axis(1), target));
            right.premultiply(left_errors, |x| x.value.abs(), bounds.view_mut());
            if !test_all_pairs(&right.block, &right.block, |x, _| x.bound == 0.0) {
                let magnitudes = LeftFactor::new(left, |x| x.value.abs() + x.bound);
                right.premultiply(&magnitudes, |x| x.bound, bounds.view_mut());
            }
            if length >= MIN_SPLIT_LENGTH && precision.intermediate != precision.accumulator {
                let [left, right] = [&*left, &right].map(|tile| tile.map(|x| x.value));
                add_split_error(&left, &right, length, precision.intermediate.unit, bounds);
            }
        }
    }
    // At this bound, `Σ|term|` may exceed the accumulator's range.
    let overflow_bound = term_error * precision.accumulator.limits.max;
    let underflow = precision.accumulator.underflow * length as f64;
    elements.extend(values.iter().zip(&bounds).map(|(&value, &bound)| {
        let bound = if bound < overflow_bound { bound } else { f64::INFINITY };
        precision.round(value, bound + drift * value.abs() + underflow)
    }));
    Ok(())
}

/// Adds the error of partial sums that are stored with the roundoff `unit`, as cuBLAS does by
/// default. `left · right` has some of the `length` terms of the product.
fn add_split_error(
    left: &Array2<f64>,
    right: &Array2<f64>,
    length: usize,
    unit: f64,
    mut bounds: ArrayViewMut2<'_, f64>,
) {
    let split_length = length / SPLIT_COUNT;
    for part in split_region(&[Range { start: 0, end: left.ncols() }], vec![split_length]) {
        let inner = part[0].clone();
        // Shorter parts are more numerous, and their magnitudes shrink only with the square root.
        let weight = SPLIT_ROUNDINGS * unit * (inner.len() as f64 / split_length as f64).sqrt();
        let partial_sums = left
            .slice_axis(Axis(1), inner.clone().into())
            .dot(&right.slice_axis(Axis(0), inner.into()));
        Zip::from(&mut bounds)
            .and(&partial_sums)
            .for_each(|bound, sum| *bound += weight * sum.abs());
    }
}
