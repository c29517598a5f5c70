//! Primitives that combine the elements along axes. A reduced axis is kept, with length 1.

use super::arithmetic::{compare, override_gradient, select, zip};
use super::layout::replace_length;
use super::node::{Array, MAX_INDEX_COUNT, Node, view_block, view_block_mut};
use super::precision::{Bounded, Format, Precision};
use super::region::{
    BLOCK_ELEMENT_COUNT, compute_offset, compute_strides, count_elements, get_shape, replace_range,
    split_region,
};
use ndarray::Axis;

/// The roundings of `Σ|term|` that cover a sum of terms of both signs with 16-bit partial sums.
/// For n normally distributed terms, that is eight standard deviations of a sequential sum's error.
const STORED_PARTIAL_ROUNDINGS: usize = 3;

/// The state of a reduction for one element of its result.
#[derive(Clone, Copy, Default)]
struct Accumulator {
    value: f64,
    bound: f64,
    /// `Σ|term|`.
    magnitude: f64,
}

impl Accumulator {
    #[inline]
    fn add(&mut self, term: Bounded) {
        self.value += term.value;
        self.bound += term.bound;
        self.magnitude += term.value.abs();
    }
}

pub fn list_axes(x: &Array) -> Vec<usize> {
    (0..x.ndim()).collect()
}

/// Returns the number of elements that a reduction over `axes` combines.
pub fn count_terms(x: &Array, axes: &[usize]) -> usize {
    let lengths = x.shape().iter().enumerate();
    lengths.filter(|(axis, _)| axes.contains(axis)).map(|(_, length)| length).product()
}

fn reduce(
    x: &Array,
    axes: &[usize],
    initial_value: f64,
    update: impl Fn(&mut Accumulator, Bounded) + 'static,
    finish: impl Fn(&Precision, Accumulator) -> Bounded + 'static,
) -> Node {
    let shape =
        axes.iter().fold(x.shape().to_vec(), |shape, &axis| replace_length(&shape, axis, 1));
    let axes: Vec<usize> = (0..x.ndim()).filter(|axis| axes.contains(axis)).collect();
    let mut node = Node::new(shape, vec![x.clone()], move |evaluator, operands, region| {
        let (mut source_region, mut strides) =
            (region.to_vec(), compute_strides(&get_shape(region)));
        for &axis in &axes {
            (source_region[axis], strides[axis]) = (0..operands[0].shape()[axis], 0);
        }
        let origin = compute_offset(region, 0, &strides);
        let initial = Accumulator { value: initial_value, ..Accumulator::default() };
        let mut accumulators = vec![initial; count_elements(region)];
        for part in operands[0].split(&source_region) {
            let block = evaluator.evaluate(&operands[0], &part)?;
            let width = part.last().map_or(1, |range| range.len());
            for (row, terms) in block.chunks_exact(width).enumerate() {
                let offset = compute_offset(&part, row * width, &strides) - origin;
                if strides.last() == Some(&0) {
                    let mut accumulator = accumulators[offset];
                    for &term in terms {
                        update(&mut accumulator, term);
                    }
                    accumulators[offset] = accumulator;
                } else {
                    for (accumulator, &term) in accumulators[offset..].iter_mut().zip(terms) {
                        update(accumulator, term);
                    }
                }
            }
        }
        let results = accumulators.into_iter().map(|sum| finish(&evaluator.precision, sum));
        Ok(results.collect::<Vec<_>>().into())
    });
    node.is_reduction = true;
    node
}

/// A sum in the accumulator's format, in any order.
pub fn sum(x: &Array, axes: &[usize]) -> Array {
    let term_count = count_terms(x, axes);
    if term_count == 1 {
        return x.clone();
    }
    reduce(x, axes, 0.0, Accumulator::add, move |precision, sum| {
        finish_sum(precision, sum, term_count)
    })
    .build_with_derivative(|gradient, _, _| vec![gradient.clone()])
}

/// A sum whose partial sums may be stored in the intermediate format, as PyTorch's CPU kernels do
/// for the gradients of weights and biases. It does not allow the stagnation of a long sum.
pub fn sum_with_stored_partials(x: &Array, axes: &[usize]) -> Array {
    let term_count = count_terms(x, axes);
    if term_count <= 1 {
        return x.clone();
    }
    let rounding_count = STORED_PARTIAL_ROUNDINGS.min(term_count - 1) as f64;
    let node = reduce(x, axes, 0.0, Accumulator::add, move |precision, sum| {
        let storage_error = rounding_count * precision.intermediate.unit * sum.magnitude;
        finish_sum(precision, Accumulator { bound: sum.bound + storage_error, ..sum }, term_count)
    });
    node.build_with_derivative(|gradient, _, _| vec![gradient.clone()])
}

fn finish_sum(precision: &Precision, sum: Accumulator, term_count: usize) -> Bounded {
    if sum.magnitude > precision.accumulator.limits.max {
        return Bounded { value: sum.value, bound: f64::INFINITY };
    }
    let (random_error, drift) = precision.get_sum_error(term_count);
    precision.round(sum.value, sum.bound + random_error * sum.magnitude + drift * sum.value.abs())
}

/// A sum of a few terms, of which each partial sum may be stored, as in a ring all-reduce.
pub fn sum_stepwise(x: &Array, axes: &[usize]) -> Array {
    let addition_count = count_terms(x, axes).saturating_sub(1) as f64;
    let node = reduce(x, axes, 0.0, Accumulator::add, move |precision, sum| {
        let addition_error = precision.round(sum.magnitude, sum.bound).bound - sum.bound;
        Bounded { value: sum.value, bound: sum.bound + addition_count * addition_error }
    });
    node.build_with_derivative(|gradient, _, _| vec![gradient.clone()])
}

pub fn mean(x: &Array, axes: &[usize]) -> Array {
    sum(x, axes) / count_terms(x, axes) as f64
}

pub fn reduce_max(x: &Array, axes: &[usize]) -> Array {
    let update = |maximum: &mut Accumulator, term: Bounded| {
        if term.value > maximum.value || term.value.is_nan() {
            maximum.value = term.value;
        }
        if term.bound > maximum.bound || term.bound.is_nan() {
            maximum.bound = term.bound;
        }
    };
    let finish = |_: &Precision, Accumulator { value, bound, .. }| Bounded { value, bound };
    let owned_axes = axes.to_vec();
    reduce(x, axes, f64::NEG_INFINITY, update, finish).build_with_derivative(
        move |gradient, y, x| {
            // Frameworks give the gradient to the first of equal maxima, to all, or divide it.
            let is_maximum = compare(&x[0], y, f64::eq);
            let share = zip(&is_maximum, &sum(&is_maximum, &owned_axes), |_, is_maximum, count| {
                let is_tied = is_maximum.value != 0.0 && count.value > 1.0;
                Bounded { bound: is_maximum.bound + f64::from(is_tied), ..is_maximum }
            });
            vec![select(&share.build_detached(), gradient, 0.0)]
        },
    )
}

pub fn reduce_min(x: &Array, axes: &[usize]) -> Array {
    -reduce_max(&-x, axes)
}

/// In `product`, `bound` is the sum of the relative errors, and `magnitude` is `Σ|ln|factor||`.
fn multiply_factor(product: &mut Accumulator, factor: Bounded) {
    product.value *= factor.value;
    if factor.bound != 0.0 {
        product.bound += factor.bound / factor.value.abs();
    }
    if factor.value != 0.0 {
        product.magnitude += factor.value.abs().ln().abs();
    }
}

fn finish_product(precision: &Precision, product: Accumulator, factor_count: usize) -> Bounded {
    let Format { limits, unit, .. } = precision.intermediate;
    // In some order, a partial product could leave the normal range.
    if product.magnitude > -limits.min_normal.ln() {
        return Bounded { value: product.value, bound: f64::INFINITY };
    }
    let relative_error = (product.bound + factor_count as f64 * unit).exp_m1();
    Bounded { value: product.value, bound: relative_error * product.value.abs() }
}

/// A product in any order.
pub fn product(x: &Array, axes: &[usize]) -> Array {
    let factor_count = count_terms(x, axes);
    let node = reduce(x, axes, 1.0, multiply_factor, move |precision, product| {
        finish_product(precision, product, factor_count)
    });
    node.build_with_derivative(|gradient, y, x| vec![gradient * y / &x[0]])
}

/// The products along `axis` up to each element, or before it if `is_exclusive`.
pub fn cumulative_product(x: &Array, axis: usize, is_exclusive: bool) -> Array {
    let scan = move |precision: &Precision, factors: &mut Vec<Bounded>| {
        let mut product = Accumulator { value: 1.0, ..Accumulator::default() };
        for (index, factor) in factors.iter_mut().enumerate() {
            let previous = product;
            multiply_factor(&mut product, *factor);
            *factor =
                finish_product(precision, if is_exclusive { previous } else { product }, index + 1);
        }
    };
    map_lanes(x, axis, x.shape().get(axis).copied().unwrap_or(0), scan)
}

pub fn cumulative_sum(x: &Array, axis: usize) -> Array {
    let scan = |precision: &Precision, terms: &mut Vec<Bounded>| {
        let mut sum = Accumulator::default();
        for (index, term) in terms.iter_mut().enumerate() {
            sum.add(*term);
            // A parallel scan stores partial sums.
            let storage_error =
                precision.round(sum.magnitude, 0.0).bound * f64::from(index.bit_width());
            *term = finish_sum(precision, sum, index + 1);
            term.bound += storage_error;
        }
    };
    let y = map_lanes(x, axis, x.shape().get(axis).copied().unwrap_or(0), scan);
    override_gradient(&y, x, move |gradient, _| {
        sum(gradient, &[axis]) - cumulative_sum(gradient, axis) + gradient
    })
}

/// Replaces each lane along `axis` with the first `length` elements that `function` leaves in it.
pub fn map_lanes(
    x: &Array,
    axis: usize,
    length: usize,
    function: impl Fn(&Precision, &mut Vec<Bounded>) + 'static,
) -> Array {
    let source_length = x.shape().get(axis).copied().unwrap_or(0);
    if !(1..=MAX_INDEX_COUNT).contains(&source_length) || length > source_length {
        return Array::invalid();
    }
    let shape = replace_length(x.shape(), axis, length);
    let node = Node::new(shape, vec![x.clone()], move |evaluator, operands, region| {
        let source_region = replace_range(region, axis, 0..source_length);
        let mut part_shape = get_shape(&source_region);
        let mut capacity = (BLOCK_ELEMENT_COUNT / source_length).max(1);
        for other in (0..region.len()).rev().filter(|&other| other != axis) {
            part_shape[other] = part_shape[other].min(capacity);
            capacity /= part_shape[other];
        }
        let mut elements = vec![Bounded::default(); count_elements(region)];
        let mut result = view_block_mut(&mut elements, region);
        for part in split_region(&source_region, part_shape) {
            let block = evaluator.evaluate(&operands[0], &part)?;
            let mut target = result.slice_each_axis_mut(|description| {
                let other = description.axis.index();
                let (range, start) = (&part[other], region[other].start);
                if other == axis {
                    (..).into()
                } else {
                    (range.start - start..range.end - start).into()
                }
            });
            let source = view_block(&block, &part);
            for (lane, mut output) in
                source.lanes(Axis(axis)).into_iter().zip(target.lanes_mut(Axis(axis)))
            {
                let mut lane = lane.to_vec();
                function(&evaluator.precision, &mut lane);
                output.assign(&ndarray::aview1(&lane[region[axis].clone()]));
            }
        }
        Ok(elements.into())
    });
    node.build()
}
