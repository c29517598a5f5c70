//! Measures how far dumped values lie from the expected ones, under one model of arithmetic.

use crate::array::node::{Array, Evaluation, Evaluator};
use crate::array::precision::{Bounded, Format, Precision};
use crate::array::region::{compute_offset, compute_strides, cover_shape};
use crate::array::simd::test_all_pairs;
use dump_core::DType;

/// The most wrong elements that are kept, which takes 2 MiB.
const MAX_KEPT_ELEMENT_COUNT: usize = 1 << 16;
/// A relative error that float32 arithmetic rarely reaches, and TF32 usually does.
const COARSE_ERROR: f64 = 1.0 / 131_072.0;
/// Above this magnitude, float64 does not hold every integer.
const MAX_EXACT_INTEGER: f64 = (1u64 << 53) as f64;

/// One element of a result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Element {
    /// In row-major order.
    pub index: usize,
    pub expected: f64,
    pub dumped: f64,
    /// The largest distance from `expected` that is correct.
    pub bound: f64,
}

impl Element {
    /// The error as a multiple of the bound. It is infinite for a NaN.
    pub fn compute_error_ratio(self) -> f64 {
        let error = (self.dumped - self.expected).abs();
        if error == 0.0 { 0.0 } else { (error / self.bound).min(f64::INFINITY) }
    }
}

/// Parallel parts of an expected and a dumped tensor.
pub(crate) struct Sample {
    pub expected: Array,
    pub dumped: Array,
    /// The row of the tensor for each row of the part, unless the part is the whole tensor.
    pub rows: Option<Vec<usize>>,
    /// Only one of this many blocks is examined.
    pub block_step: usize,
}

/// The comparison of a result with its replay.
#[derive(Clone, Debug, Default)]
pub struct Deviation {
    /// The examined elements whose value the inputs determine.
    pub decided_count: usize,
    pub wrong_count: usize,
    /// Sorted by index. If there are very many, only some are kept.
    pub wrong_elements: Vec<Element>,
    /// The element with the largest error in proportion to its bound.
    pub worst_element: Option<Element>,
    /// Of the elements that are finite and not expected to be 0.
    pub(crate) sums: Sums,
}

/// Statistics of the errors, for the tests on their distribution.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sums {
    pub count: usize,
    /// The elements whose relative error exceeds [`COARSE_ERROR`].
    pub coarse_count: usize,
    /// `Σ expected²`, `Σ expected · error` and `Σ error²`.
    pub expected_squares: f64,
    pub error_products: f64,
    pub error_squares: f64,
    pub max_square: f64,
    /// The union of the dumped values' bits, as float64.
    pub bits: u64,
}

impl Deviation {
    /// Compares `samples`. If `is_quick`, it stops at the first block with a wrong element, and
    /// leaves the sums empty.
    pub(crate) fn measure(
        samples: &[Sample],
        dtype: DType,
        precision: Precision,
        is_quick: bool,
    ) -> Evaluation<Self> {
        let (mut deviation, mut evaluator) = (Self::default(), Evaluator::new(precision));
        let (tolerance, mut worst_ratio) = (Tolerance::new(dtype), -1.0);
        // The dumped values are read without any cast.
        let mut reader = Evaluator::new(Precision::strict(DType::Float64));
        for sample in samples {
            let shape = sample.expected.shape();
            let strides = compute_strides(shape);
            let blocks = sample.expected.split(&cover_shape(shape));
            // The last block is included, since the remainder of a tiling is where kernels differ.
            let offset = (blocks.len() - 1) % sample.block_step;
            for region in blocks.skip(offset).step_by(sample.block_step) {
                let expected = evaluator.evaluate(&sample.expected, &region)?;
                let dumped = reader.evaluate(&sample.dumped, &region)?;
                if is_quick
                    && worst_ratio >= 0.0
                    && tolerance.are_all_within(&expected, &dumped, worst_ratio)
                {
                    deviation.decided_count += expected.len();
                    continue;
                }
                for (position, (&expected, dumped)) in
                    expected.iter().zip(dumped.iter()).enumerate()
                {
                    let Some(Bounded { value: expected, bound }) =
                        tolerance.apply(expected, dumped.value)
                    else {
                        continue;
                    };
                    let error = (dumped.value - expected).abs();
                    deviation.decided_count += 1;
                    if !is_quick {
                        deviation.sums.add(expected, dumped.value);
                    }
                    if error <= bound * f64::min(worst_ratio, 1.0) && worst_ratio >= 0.0 {
                        continue;
                    }
                    let mut index = compute_offset(&region, position, &strides);
                    if let (Some(rows), Some(width)) = (&sample.rows, shape.last()) {
                        index = rows[index / width] * width + index % width;
                    }
                    let element = Element { index, expected, dumped: dumped.value, bound };
                    deviation.record(element, &mut worst_ratio);
                }
                if is_quick && deviation.wrong_count > 0 {
                    return Ok(deviation);
                }
            }
        }
        deviation.wrong_elements.sort_by_key(|element| element.index);
        Ok(deviation)
    }

    #[cold]
    fn record(&mut self, element: Element, worst_ratio: &mut f64) {
        if !element.expected.is_finite() {
            return;
        }
        let ratio = element.compute_error_ratio();
        if ratio > *worst_ratio {
            (*worst_ratio, self.worst_element) = (ratio, Some(element));
        }
        if ratio > 1.0 {
            self.wrong_count += 1;
            if self.wrong_elements.len() < MAX_KEPT_ELEMENT_COUNT {
                self.wrong_elements.push(element);
            }
        }
    }

    /// The norm of the finite errors, in proportion to that of the expected values.
    pub fn compute_relative_error(&self) -> f64 {
        (self.sums.error_squares / self.sums.expected_squares).sqrt()
    }

    /// The elements that are not expected to be 0 and have a finite dumped value.
    pub fn count_non_zero(&self) -> usize {
        self.sums.count
    }

    /// Whether every dumped value has at most the fraction bits of `dtype`.
    pub fn fits_precision(&self, dtype: DType) -> bool {
        let spare_bits = (Format::new(dtype).limits.epsilon / f64::EPSILON) as u64 - 1;
        self.sums.bits & spare_bits == 0
    }
}

impl Sums {
    #[inline]
    fn add(&mut self, expected: f64, dumped: f64) {
        let error = dumped - expected;
        if expected != 0.0 && error.is_finite() {
            self.count += 1;
            self.coarse_count += usize::from(error.abs() > COARSE_ERROR * expected.abs());
            self.expected_squares += expected * expected;
            self.error_products += expected * error;
            self.error_squares += error * error;
            self.max_square = self.max_square.max(expected * expected);
            self.bits |= dumped.to_bits();
        }
    }
}

/// The conversion of a result to the dtype in which it is stored.
#[derive(Clone, Copy)]
pub(crate) struct Tolerance {
    dtype: DType,
    /// `None` for integers and booleans.
    format: Option<Format>,
}

impl Tolerance {
    pub fn new(dtype: DType) -> Self {
        Self { dtype, format: if dtype.is_float() { Some(Format::new(dtype)) } else { None } }
    }

    /// Returns the value that the stored element should have, with its bound, or `None` if the
    /// inputs do not decide whether `dumped` is right. An expected Inf or NaN that the dump shows
    /// too is returned as Inf.
    #[inline]
    pub fn apply(self, expected: Bounded, dumped: f64) -> Option<Bounded> {
        let Some(format) = self.format else { return self.apply_to_integer(expected) };
        let (value, magnitude) = (expected.value, expected.value.abs());
        // Storing may truncate instead of rounding, so one ULP is allowed.
        let bound = expected.bound + format.limits.epsilon * magnitude + format.underflow;
        if magnitude + bound <= format.limits.max {
            let is_exact = expected.bound == 0.0
                && magnitude >= format.limits.min_normal
                && format.round(value) == value;
            return Some(Bounded { value, bound: if is_exact { 0.0 } else { bound } });
        }
        let may_overflow =
            value.is_nan() || magnitude + format.limits.epsilon * magnitude > format.limits.max;
        if may_overflow && !dumped.is_finite() {
            return Some(Bounded { value: f64::INFINITY, bound: 0.0 });
        }
        let is_near_limit =
            bound.is_finite() && magnitude <= format.limits.max && dumped.is_finite();
        if is_near_limit { Some(Bounded { value, bound }) } else { None }
    }

    /// Whether every element is decided, and has an error of at most `ratio` times its bound. This is
    /// a branch-free, conservative form of [`Self::apply`].
    fn are_all_within(self, expected: &[Bounded], dumped: &[Bounded], ratio: f64) -> bool {
        let Some(Format { limits, .. }) = self.format else { return false };
        test_all_pairs(expected, dumped, move |expected, dumped| {
            let magnitude = expected.value.abs();
            let bound = expected.bound
                + if expected.bound == 0.0 { 0.0 } else { limits.epsilon * magnitude };
            ((dumped.value - expected.value).abs() <= ratio * bound)
                & (magnitude + bound < limits.max)
        })
    }

    fn apply_to_integer(self, Bounded { value, bound }: Bounded) -> Option<Bounded> {
        if self.dtype == DType::Bool {
            let is_certain = value.abs() > bound || value == 0.0 && bound < 0.5;
            return is_certain.then(|| Bounded::exact(f64::from(value != 0.0)));
        }
        // A result that is out of range wraps around or saturates.
        let is_signed = self.dtype.name().starts_with("int");
        let limit = f64::from(self.dtype.bit_width() as u32 - u32::from(is_signed))
            .exp2()
            .min(MAX_EXACT_INTEGER);
        if !(value.abs() + bound < limit && (is_signed || value >= 0.0)) {
            return None;
        }
        Some(match (value.fract(), bound) {
            (0.0, _) => Bounded { value, bound: bound.floor() },
            (_, 0.0) => Bounded::exact(value.trunc()),
            _ => Bounded { value, bound: bound + 1.0 },
        })
    }
}
