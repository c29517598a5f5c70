//! The magnitude and the accepted error of one input.

use crate::compare::measurement::{RelativeError, TensorDifference};

/// The assumed ratio of the largest element-wise relative error to the peak error, where the
/// former was not measured.
const UNMEASURED_ELEMENT_ERROR_FACTOR: f64 = 64.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Operand {
    /// The part of the input's error that is explained.
    pub error: RelativeError,
    pub element_count: f64,
    /// The product of all dimensions but the last two.
    pub batch_size: f64,
    pub rms: f64,
    pub max_magnitude: f64,
    pub standard_deviation: f64,
    /// The largest error of an element, relative to that element.
    pub max_element_error: f64,
    /// The magnitude of [`TensorDifference::compute_scale_error`].
    pub scale_error: f64,
    pub is_float: bool,
    /// Whether `error` is the whole error of an input that differs by more than rounding.
    pub is_differing: bool,
}

impl Operand {
    pub fn new(difference: &TensorDifference, error: RelativeError) -> Self {
        let element_count = difference.get_element_count().max(1) as f64;
        let rms = difference.compute_rms();
        let mean = difference.signatures.reference.sum.unwrap_or_default() / element_count;
        let shape = difference.shapes.target.as_deref().unwrap_or_default();
        let max_element_error = if difference.is_by_values() && error == difference.error {
            difference.totals.max_relative_error
        } else {
            error.peak * UNMEASURED_ELEMENT_ERROR_FACTOR
        };
        Self {
            error,
            element_count,
            batch_size: shape.iter().rev().skip(2).map(|&length| length as f64).product(),
            rms,
            max_magnitude: difference.max_magnitude,
            standard_deviation: (rms * rms - mean * mean).max(0.0).sqrt(),
            max_element_error,
            scale_error: difference.compute_scale_error().abs(),
            is_float: difference.is_float(),
            is_differing: false,
        }
    }

    /// Describes an input that differs by more than rounding.
    pub fn from_differing_input(difference: &TensorDifference) -> Self {
        Self { is_differing: true, ..Self::new(difference, difference.error) }
    }

    /// Returns the operand as it would be with no more than the rounding error `noise`.
    pub fn limit_to_rounding(self, noise: RelativeError) -> Self {
        if !self.is_differing {
            return self;
        }
        let error = if self.is_float { self.error.min(noise) } else { RelativeError::ZERO };
        let max_element_error = error.peak * UNMEASURED_ELEMENT_ERROR_FACTOR;
        Self { error, max_element_error, scale_error: 0.0, is_differing: false, ..self }
    }

    /// Returns the root mean square of the absolute error.
    pub fn compute_rms_error(&self) -> f64 {
        self.error.l2 * self.rms
    }

    pub fn compute_max_absolute_error(&self) -> f64 {
        self.error.peak * self.max_magnitude
    }
}

pub fn find_max_error<'a>(operands: impl IntoIterator<Item = &'a Operand>) -> RelativeError {
    operands.into_iter().fold(RelativeError::ZERO, |largest, operand| largest.max(operand.error))
}
