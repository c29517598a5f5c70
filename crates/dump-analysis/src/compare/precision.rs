//! The rounding error of float types and of reported statistics.

use super::sides::Sides;
use dump_api::ComparedBy;
use dump_core::DType;
use dump_core::model::TensorRecord;

/// The relative precision of a statistic that is reported with six digits.
pub const REPORTED_PRECISION: f64 = 1e-5;
/// The least rounding error that is assumed. Libraries differ by about this much even in float64.
const MIN_EPSILON: f64 = 1e-6;
pub const FLOAT32_EPSILON: f64 = f32::EPSILON as f64;
/// The error between two implementations of one function in float32. Vectorized exponentials are
/// polynomials with a relative error of up to 1e-4, and a dump shows about half of that.
pub const IMPLEMENTATION_ERROR: f64 = 768.0 * FLOAT32_EPSILON;
/// A tensor with a larger relative error has at most one correct digit.
pub const MATERIAL_ERROR: f64 = 0.1;

/// Returns the float type with the fewest significant bits.
pub fn find_coarsest_dtype(dtypes: impl IntoIterator<Item = Option<DType>>) -> Option<DType> {
    let floats = dtypes.into_iter().flatten().filter(|dtype| dtype.is_float());
    floats.max_by_key(|&dtype| match dtype {
        DType::Float8E5M2 => 5,
        DType::Float8E4M3 | DType::HiFloat8 => 4,
        DType::BFloat16 => 3,
        DType::Float16 => 2,
        DType::Float32 | DType::Complex64 => 1,
        _ => 0,
    })
}

/// Returns the machine epsilon of `dtype`, or the resolution of `compared_by` if that is larger.
pub fn get_epsilon(dtype: Option<DType>, compared_by: ComparedBy) -> f64 {
    let floor = if compared_by == ComparedBy::Values { MIN_EPSILON } else { REPORTED_PRECISION };
    dtype.and_then(DType::get_float_limits).map_or(floor, |limits| limits.epsilon.max(floor))
}

/// Returns the type in which a tensor was computed, even if it was saved as a wider one.
pub fn get_computed_dtype(record: &TensorRecord) -> Option<DType> {
    record.rounded_dtype.or(record.declared_dtype).or(record.dtype)
}

/// Whether the target's dtype has less precision than the reference's, and than float32.
pub fn is_narrower(dtypes: Sides<Option<DType>>) -> bool {
    let epsilons = dtypes.map(|dtype| get_epsilon(dtype, ComparedBy::Values));
    dtypes.reference.is_some_and(DType::is_float) && epsilons.target > epsilons.reference
}
