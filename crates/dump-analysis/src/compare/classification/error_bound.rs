//! The bound that holds for every operator.

use crate::compare::measurement::{RelativeError, TensorDifference};
use crate::compare::precision::get_epsilon;
use dump_api::ComparedBy;
use dump_core::DType;

/// The factor by which any call may increase the L2 error of its inputs.
pub const GROWTH_FACTOR: f64 = 4.0;
/// The same for the peak error, since one element deviates more than the average does.
const PEAK_GROWTH_FACTOR: f64 = 8.0;
/// The factor on an input error that statistics gave, which show a random part of the true error.
const STATISTICS_UNCERTAINTY: f64 = 2.0;
/// The rounding errors of this many elements average to an eighth of their size.
pub const MIN_AVERAGED_COUNT: u64 = 64;

/// Returns the largest error of `difference` that `input_error` and rounding in `dtype` explain.
pub fn compute_base_bound(
    difference: &TensorDifference,
    input_error: RelativeError,
    dtype: Option<DType>,
) -> RelativeError {
    let (epsilon, underflow_step) = if difference.is_float() {
        (get_epsilon(dtype, difference.compared_by), get_underflow_step(dtype))
    } else if difference.compared_by == ComparedBy::Values {
        (0.0, 0.0)
    } else {
        (get_epsilon(None, difference.compared_by), 0.0)
    };
    let uncertainty = if difference.is_by_values() { 1.0 } else { STATISTICS_UNCERTAINTY };
    let peak_input_error = input_error.peak.max(input_error.l2);
    RelativeError {
        l2: GROWTH_FACTOR * (uncertainty * input_error.l2 + epsilon)
            + (underflow_step / difference.compute_rms()).min(f64::MAX),
        peak: PEAK_GROWTH_FACTOR
            * (uncertainty * peak_input_error
                + epsilon
                + underflow_step / difference.max_magnitude),
    }
}

/// Returns the absolute resolution of `dtype` near zero.
fn get_underflow_step(dtype: Option<DType>) -> f64 {
    let Some(limits) = dtype.and_then(DType::get_float_limits) else { return 0.0 };
    // Some devices flush subnormal values to zero in the types that have float32's range or more.
    if limits.max > f64::from(f32::MAX) / 2.0 {
        limits.min_normal
    } else {
        limits.min_normal * limits.epsilon
    }
}

/// Returns a tensor's error after a fraction `input_error` of its elements crossed a threshold.
pub fn compute_crossing_error(input_error: f64) -> RelativeError {
    let peak = if input_error > 0.0 { f64::INFINITY } else { 0.0 };
    RelativeError { l2: 2.0 * input_error.sqrt(), peak }
}
