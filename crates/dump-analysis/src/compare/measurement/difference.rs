//! The result of measuring one pair of tensors.

use super::axis_order::AxisOrder;
use super::relative_error::RelativeError;
use super::signature::TensorSignature;
use crate::compare::sides::Sides;
use dump_api::ComparedBy;
use dump_core::model::Tensor;
use dump_core::values::Difference;
use dump_core::{DType, Stat};

/// The fraction of the L2 error that a scale error must account for to be its cause.
const MIN_SCALE_ERROR_FRACTION: f64 = 0.8;

#[derive(Clone, Debug, Default)]
pub struct TensorDifference {
    pub compared_by: ComparedBy,
    /// The dtypes that the operators declare, which may differ from those of the files.
    pub dtypes: Sides<Option<DType>>,
    pub shapes: Sides<Option<Vec<u64>>>,
    /// Set if the reference was read with its axes permuted.
    pub reference_axes: Option<AxisOrder>,
    pub signatures: Sides<TensorSignature>,
    pub error: RelativeError,
    pub is_unequal: bool,
    /// Whether an element or a statistic is outside the user's tolerance.
    pub exceeds_tolerance: bool,
    /// The largest finite magnitude on either side.
    pub max_magnitude: f64,
    /// The element-wise totals. They are zero unless values were compared.
    pub totals: Difference,
}

impl TensorDifference {
    /// Describes `tensors` from their records, without measuring anything.
    pub fn from_records(tensors: Sides<Option<Tensor<'_>>>) -> Self {
        let counts = tensors.map(|tensor| tensor?.stats.get_count(Stat::Count));
        Self {
            dtypes: tensors.map(|tensor| tensor?.declared_dtype.or(tensor?.dtype)),
            shapes: tensors.map(|tensor| tensor?.shape()),
            signatures: counts.map(TensorSignature::from_element_count),
            ..Self::default()
        }
    }

    /// Describes the magnitude of a tensor that has `signature`, as if it equaled a counterpart.
    pub fn from_signature(tensor: Tensor<'_>, signature: TensorSignature) -> Self {
        let mut difference = Self::from_records(Sides::from_fn(|_| Some(tensor)));
        difference.signatures = Sides::from_fn(|_| signature);
        difference.max_magnitude = signature.max_magnitude.unwrap_or(difference.compute_rms());
        difference
    }

    pub fn is_by_values(&self) -> bool {
        self.compared_by == ComparedBy::Values
    }

    pub fn is_float(&self) -> bool {
        self.dtypes.iter().any(|dtype| dtype.is_none_or(DType::is_float))
    }

    pub fn get_element_counts(&self) -> Sides<Option<u64>> {
        self.signatures.as_ref().map(|signature| signature.element_count)
    }

    /// Returns the element count of the target's tensor, or 1 if it is unknown.
    pub fn get_element_count(&self) -> u64 {
        self.signatures.target.element_count.unwrap_or(1)
    }

    /// Whether the element counts differ. Other shapes with equal counts are compared flat.
    pub fn has_shape_mismatch(&self) -> bool {
        self.get_element_counts().are_known_to_differ()
    }

    /// Returns the root mean square of the side with the larger norm.
    pub fn compute_rms(&self) -> f64 {
        let norms = self.signatures.iter().filter_map(|signature| signature.estimate_norm());
        match norms.reduce(f64::max) {
            Some(norm) => norm / (self.get_element_count().max(1) as f64).sqrt(),
            None => self.max_magnitude,
        }
    }

    /// Returns `k - 1` for the least-squares fit `target = k * reference`, or 0 if there is none.
    pub fn compute_scale_error(&self) -> f64 {
        let scale_error = self.totals.dot / Sides::from(self.totals.shared_squares).reference - 1.0;
        if self.is_unequal && scale_error.is_finite() { scale_error } else { 0.0 }
    }

    /// Whether a scale error above `bound` accounts for most of the error.
    pub fn is_mostly_scaled(&self, bound: f64) -> bool {
        self.compute_scale_error().abs() > bound.max(MIN_SCALE_ERROR_FRACTION * self.error.l2)
    }

    /// Returns a hash that is equal for two pairs that have the same elements on each side.
    pub fn compute_fingerprint(&self) -> u64 {
        let Sides { target, reference } = &self.signatures;
        let stable_error_bits = self.error.l2.to_bits() >> 24;
        target.fingerprint
            ^ reference.fingerprint.rotate_left(21)
            ^ stable_error_bits.rotate_left(42)
    }
}
