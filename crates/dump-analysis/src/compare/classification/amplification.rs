//! The error that an operator of each [`Sensitivity`] may have in addition to the base bound.
//!
//! These operators can amplify a relative error without limit, but the magnitudes of their inputs
//! and their output give a bound for one call.

use super::error_bound::{GROWTH_FACTOR, compute_crossing_error};
use super::operand::{Operand, find_max_error};
use super::sensitivity::Sensitivity;
use crate::compare::measurement::{RelativeError, TensorDifference};
use crate::compare::precision::FLOAT32_EPSILON;

/// The margin on an estimate of an absolute error.
const SAFETY_FACTOR: f64 = 2.0;
/// The ratio of the largest to the typical error, among sums of random rounding errors.
const PEAK_TO_RMS_RATIO: f64 = 4.0;
/// The typical rounding error of one addend, in units of epsilon.
const ADDEND_ROUNDING: f64 = 0.25;
/// The least number of terms that is assumed for a sum. A collective's output has its input's size.
const MIN_SUM_TERMS: f64 = 4.0;
/// The assumed magnitude of a sum's terms, relative to the RMS of its input.
const SUM_TERM_SCALE: f64 = 2.0;
/// The same for the sums that a normalization returns.
const NORMALIZATION_TERM_SCALE: f64 = 4.0;
/// The number of terms of a convolution, relative to a matrix product of tensors of the same sizes.
const CONVOLUTION_TERM_FACTOR: f64 = 3.0;
/// The error of a kernel that rounds many times or approximates a transcendental function.
const KERNEL_ERROR_FLOOR: f64 = 256.0 * FLOAT32_EPSILON;
/// The cap on the amplification by subtracting a mean, which is infinite for a constant input.
const MAX_CANCELLATION: f64 = 1e4;
/// The number of elements that may cross a threshold in a tensor of any size.
const MIN_CROSSING_COUNT: f64 = 4.0;
/// The fraction of float elements that may cross a threshold, relative to the input error.
const CROSSING_RATE: f64 = 16.0;

/// Returns the relative error that `output` may have beyond the base bound. `epsilon` is that of
/// the dtype that the call computes in.
pub fn compute_amplified_error(
    sensitivity: Sensitivity,
    operands: &[Operand],
    output: &TensorDifference,
    epsilon: f64,
) -> RelativeError {
    let floats = operands.iter().filter(|operand| operand.is_float);
    let by_size_descending =
        |left: &&Operand, right: &&Operand| right.element_count.total_cmp(&left.element_count);
    let Some(largest) = floats.clone().min_by(by_size_descending) else {
        return RelativeError::ZERO;
    };
    let input_error = find_max_error(floats);
    ErrorModel { operands, largest, input_error, output, epsilon }.compute_error(sensitivity)
}

struct ErrorModel<'a> {
    operands: &'a [Operand],
    /// The first float operand with the most elements.
    largest: &'a Operand,
    /// The largest error of a float operand.
    input_error: RelativeError,
    output: &'a TensorDifference,
    epsilon: f64,
}

impl ErrorModel<'_> {
    fn compute_error(&self, sensitivity: Sensitivity) -> RelativeError {
        let (largest, reduction) = (self.largest, self.get_reduction_factor(self.largest));
        let output_count = self.get_output_count();
        match sensitivity {
            Sensitivity::Plain => RelativeError::ZERO,
            Sensitivity::Absolute => self.add_absolute_errors(),
            Sensitivity::Sum => {
                self.estimate_sum_error(SUM_TERM_SCALE * largest.rms, reduction.max(MIN_SUM_TERMS))
            }
            Sensitivity::Mean => {
                self.estimate_sum_error(SUM_TERM_SCALE * largest.rms / reduction, reduction)
            }
            Sensitivity::Product => {
                let floor = RelativeError { l2: 0.0, ..self.scale_input_error(GROWTH_FACTOR) };
                self.estimate_product_error(|_, _| 1.0).max(floor)
            }
            Sensitivity::MatMul => self.estimate_product_error(|left, right| {
                let batch_size = left.batch_size.min(right.batch_size);
                (left.element_count * right.element_count / output_count / batch_size).sqrt()
            }),
            Sensitivity::Convolution => self.estimate_product_error(|left, right| {
                CONVOLUTION_TERM_FACTOR
                    * (left.element_count * right.element_count / output_count).sqrt()
            }),
            Sensitivity::Exponential => self.estimate_exponential_error(),
            Sensitivity::Pole => {
                let divisor = self.iter_floats().next_back().unwrap_or(largest);
                RelativeError::splat(SAFETY_FACTOR * divisor.max_element_error)
            }
            Sensitivity::Logarithm => {
                let absolute_error = SAFETY_FACTOR * largest.max_element_error + FLOAT32_EPSILON;
                self.to_relative(absolute_error, absolute_error)
            }
            Sensitivity::Entropy => self
                .estimate_exponential_error()
                .max(self.to_relative(FLOAT32_EPSILON, FLOAT32_EPSILON)),
            Sensitivity::Normalization if reduction > 1.0 => self.estimate_moment_error(reduction),
            Sensitivity::Normalization => {
                let cancellation =
                    (largest.rms / largest.standard_deviation - 1.0).min(MAX_CANCELLATION);
                let floor = self.input_error.map(|error| GROWTH_FACTOR * error);
                self.scale_input_error(GROWTH_FACTOR * cancellation).max(floor)
            }
            Sensitivity::Step if self.is_explained_by_crossings() => RelativeError::INFINITE,
            Sensitivity::Step if self.output.is_by_values() => self.add_absolute_errors(),
            Sensitivity::Step => compute_crossing_error(self.input_error.l2),
            Sensitivity::Adaptive if self.input_error.l2 > 0.0 => RelativeError::INFINITE,
            Sensitivity::Adaptive => self.scale_input_error(GROWTH_FACTOR),
            Sensitivity::Composite => self
                .scale_input_error(SAFETY_FACTOR * GROWTH_FACTOR)
                .max(RelativeError::splat(KERNEL_ERROR_FLOOR)),
        }
    }

    fn iter_floats(&self) -> impl DoubleEndedIterator<Item = &Operand> + Clone {
        self.operands.iter().filter(|operand| operand.is_float)
    }

    fn get_output_count(&self) -> f64 {
        self.output.get_element_count().max(1) as f64
    }

    /// Returns the number of elements of `operand` for each element of the output, at least 1.
    fn get_reduction_factor(&self, operand: &Operand) -> f64 {
        (operand.element_count / self.get_output_count()).max(1.0)
    }

    /// Divides absolute errors by the magnitude of the output.
    fn to_relative(&self, rms_error: f64, max_error: f64) -> RelativeError {
        RelativeError {
            l2: rms_error / self.output.compute_rms(),
            peak: max_error / self.output.max_magnitude,
        }
    }

    fn scale_input_error(&self, factor: f64) -> RelativeError {
        self.input_error.map(|error| factor * (error + self.epsilon))
    }

    /// Models a sum of `term_count` terms of `term_magnitude` with independent errors.
    fn estimate_sum_error(&self, term_magnitude: f64, term_count: f64) -> RelativeError {
        let term_error = self.input_error.l2 + self.epsilon / 2.0;
        let rms_error = SAFETY_FACTOR * term_error * term_magnitude * term_count.sqrt();
        let accumulator_error = RelativeError::splat(FLOAT32_EPSILON * term_count.sqrt());
        self.to_relative(rms_error, PEAK_TO_RMS_RATIO * rms_error).max(accumulator_error)
    }

    /// Models a sum of products of the first two float operands.
    fn estimate_product_error(
        &self,
        count_terms: impl Fn(&Operand, &Operand) -> f64,
    ) -> RelativeError {
        let mut floats = self.iter_floats();
        let (Some(left), Some(right)) = (floats.next(), floats.next()) else {
            return RelativeError::ZERO;
        };
        self.estimate_sum_error(left.rms * right.rms, count_terms(left, right).max(1.0))
    }

    fn add_absolute_errors(&self) -> RelativeError {
        let rounding = ADDEND_ROUNDING * self.epsilon;
        let (mut rms_total, mut max_total) = (0.0, 0.0);
        for operand in self.iter_floats() {
            let (rms_error, max_error) =
                (operand.compute_rms_error(), operand.compute_max_absolute_error());
            // A slice may contain all of the operand's error.
            let concentrated = rms_error * self.get_reduction_factor(operand).sqrt();
            let rms_error = max_error.min(concentrated).max(rms_error);
            rms_total += SAFETY_FACTOR * (rms_error + rounding * operand.rms);
            max_total += SAFETY_FACTOR * (max_error + rounding * operand.max_magnitude);
        }
        self.to_relative(rms_total, max_total)
    }

    /// The relative error of an exponential is the absolute error of its argument.
    fn estimate_exponential_error(&self) -> RelativeError {
        RelativeError {
            l2: SAFETY_FACTOR * self.largest.compute_rms_error() + KERNEL_ERROR_FLOOR,
            peak: SAFETY_FACTOR * self.largest.compute_max_absolute_error() + KERNEL_ERROR_FLOOR,
        }
    }

    /// Models a reduced output of a normalization: a moment, or the gradient of a parameter.
    fn estimate_moment_error(&self, reduction: f64) -> RelativeError {
        let full_size = self
            .iter_floats()
            .filter(|operand| operand.element_count == self.largest.element_count);
        if full_size.clone().count() == 1 {
            let term_magnitude = NORMALIZATION_TERM_SCALE * self.largest.rms / reduction;
            return self
                .estimate_sum_error(term_magnitude, reduction)
                .max(self.scale_input_error(GROWTH_FACTOR));
        }
        // Of the full-size inputs, the gradient has the smallest magnitude.
        let gradient_rms = full_size.map(|operand| operand.rms).fold(f64::INFINITY, f64::min);
        self.estimate_sum_error(NORMALIZATION_TERM_SCALE * gradient_rms, reduction)
    }

    /// Whether the error is confined to as few elements as the input error moves over a threshold.
    fn is_explained_by_crossings(&self) -> bool {
        let (totals, input_error) = (&self.output.totals, self.input_error.l2);
        let (crossing_count, expected_fraction) = if self.output.is_float() {
            (totals.error_squares / totals.max_error.powi(2), CROSSING_RATE * input_error)
        } else {
            (totals.differing_count as f64, input_error.sqrt())
        };
        input_error > 0.0
            && self.output.is_by_values()
            && totals.non_finite_count == 0
            && crossing_count
                <= MIN_CROSSING_COUNT + expected_fraction * totals.element_count as f64
    }
}
