//! The vectorised kernels of [`Difference`](super::Difference). Each keeps one accumulator per total
//! and lane, so that the compiler can hold it in a vector. One loop for both would not vectorise.
//!
//! Without `CHECK_FINITE` a kernel is faster, but valid only if all values are finite.

use super::decode::Arithmetic;
use super::moments::LANES;
use super::tolerance::{CLOSE_THRESHOLDS, Tolerance};
use crate::dtype::DType;

/// The sums over the elements of one chunk where both values are finite.
#[derive(Default)]
pub(super) struct ErrorSums {
    /// Filled only with `CHECK_FINITE`.
    pub squares: [f64; 2],
    pub dot: f64,
    pub error_sum: f64,
    pub error_squares: f64,
}

/// The counts and maxima of one chunk. Only `non_finite` covers elements with a NaN or an Inf.
#[derive(Default)]
pub(super) struct ErrorCounts {
    pub differing: u64,
    pub out_of_tolerance: u64,
    pub not_close: [u64; 2],
    pub non_finite: u64,
    pub max_error: f64,
    pub max_relative_error: f64,
}

/// Calls `visit` with a lane and the two values of each element.
#[inline(always)]
fn visit_lanes<T: Copy>(values: &[T], references: &[T], mut visit: impl FnMut(usize, T, T)) {
    let ((a, rest_a), (b, rest_b)) = (values.as_chunks::<LANES>(), references.as_chunks::<LANES>());
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            visit(lane, a[lane], b[lane]);
        }
    }
    for (&a, &b) in rest_a.iter().zip(rest_b) {
        visit(0, a, b);
    }
}

/// Returns both values if both are finite, and else zeros.
#[inline(always)]
fn select_finite<T: Arithmetic, const CHECK_FINITE: bool>(a: T, b: T) -> (T, T, bool) {
    let are_finite = !CHECK_FINITE || ((a.abs() < T::INFINITY) & (b.abs() < T::INFINITY));
    let select = |value: T| if are_finite { value } else { T::default() };
    (select(a), select(b), are_finite)
}

#[inline(always)]
fn select_max<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

/// Sums are `f64`: an `f32` sum stops growing on large tensors.
#[multiversion::multiversion(targets = "simd")]
pub(super) fn sum_errors<T: Arithmetic, const CHECK_FINITE: bool>(
    values: &[T],
    references: &[T],
) -> ErrorSums {
    let [mut dot, mut error_sum, mut error_squares] = [[0.0f64; LANES]; 3];
    let mut squares = [[0.0f64; LANES]; 2];
    visit_lanes(
        values,
        references,
        #[inline(always)]
        |lane, a, b| {
            let (a, b, _) = select_finite::<T, CHECK_FINITE>(a, b);
            let (a, b): (f64, f64) = (a.into(), b.into());
            if CHECK_FINITE {
                squares[0][lane] += a * a;
                squares[1][lane] += b * b;
            }
            dot[lane] += a * b;
            error_sum[lane] += a - b;
            error_squares[lane] += (a - b) * (a - b);
        },
    );
    let sum = |lanes: [f64; LANES]| lanes.iter().sum::<f64>();
    ErrorSums {
        squares: squares.map(sum),
        dot: sum(dot),
        error_sum: sum(error_sum),
        error_squares: sum(error_squares),
    }
}

#[multiversion::multiversion(targets = "simd")]
pub(super) fn count_errors<T: Arithmetic, const CHECK_FINITE: bool>(
    values: &[T],
    references: &[T],
    tolerance: Tolerance,
) -> ErrorCounts {
    let is_f32 = T::DTYPE == DType::Float32;
    let epsilon = T::from_f64(if is_f32 { f32::EPSILON.into() } else { f64::EPSILON });
    let [absolute, relative] = [tolerance.absolute, tolerance.relative].map(T::from_f64);
    let (thresholds, zero) = (CLOSE_THRESHOLDS.map(T::from_f64), T::default());
    let [mut max_error, mut max_relative_error] = [[zero; LANES]; 2];
    let [mut differing, mut out_of_tolerance, mut non_finite] = [[0u32; LANES]; 3];
    let mut not_close = [[0u32; LANES]; 2];
    visit_lanes(
        values,
        references,
        #[inline(always)]
        |lane, value, reference| {
            let (a, b, are_finite) = select_finite::<T, CHECK_FINITE>(value, reference);
            let is_nan = |value: T| value.partial_cmp(&value).is_none();
            let are_equal = (value == reference) | (is_nan(value) & is_nan(reference));
            non_finite[lane] += u32::from(!are_finite & !are_equal);
            let error = (a - b).abs();
            let relative_error = error / if b == zero { epsilon } else { b.abs() };
            max_error[lane] = select_max(max_error[lane], error);
            max_relative_error[lane] = select_max(max_relative_error[lane], relative_error);
            differing[lane] += u32::from(error > zero);
            out_of_tolerance[lane] += u32::from(error > absolute + relative * b.abs());
            not_close[0][lane] += u32::from(relative_error >= thresholds[0]);
            not_close[1][lane] += u32::from(relative_error >= thresholds[1]);
        },
    );
    let count = |lanes: [u32; LANES]| u64::from(lanes.iter().sum::<u32>());
    let max = |lanes: [T; LANES]| lanes.into_iter().fold(zero, select_max).into();
    ErrorCounts {
        differing: count(differing),
        out_of_tolerance: count(out_of_tolerance),
        not_close: not_close.map(count),
        non_finite: count(non_finite),
        max_error: max(max_error),
        max_relative_error: max(max_relative_error),
    }
}
