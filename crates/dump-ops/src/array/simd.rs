//! The loops over a block, compiled for the vector instructions that the CPU has.

use multiversion::multiversion;
use multiversion::target::target_cfg_f;
use std::f64::consts::LOG2_E;

/// Adding this rounds a small number to an integer, and leaves that in the low bits.
const ROUNDING_BIAS: f64 = 1.5 * (1u64 << 52) as f64;

/// The columns of the narrow factor of [`multiply_narrow`].
pub const LANE_COUNT: usize = 8;
/// The rows that [`multiply_narrow`] reads at once, for as many independent sums as fill the
/// vector registers.
const ROW_GROUP_SIZE: usize = 4;

pub type Lanes = [f64; LANE_COUNT];

#[multiversion(targets("x86_64+avx2+fma"))]
pub fn map_slice<T: Copy, U>(elements: &[T], function: impl Fn(T) -> U + Copy) -> Vec<U> {
    let mut results = Vec::with_capacity(elements.len());
    results.extend(elements.iter().map(|&element| function(element)));
    results
}

/// If `b` is shorter than `a`, each of its elements pairs with an equal part of `a`.
#[multiversion(targets("x86_64+avx2+fma"))]
pub fn zip_slices<T: Copy, U>(a: &[T], b: &[T], function: impl Fn(T, T) -> U + Copy) -> Vec<U> {
    let mut results = Vec::with_capacity(a.len());
    if a.len() == b.len() {
        results.extend(a.iter().zip(b).map(|(&a, &b)| function(a, b)));
    } else {
        for (part, &b) in a.chunks_exact(a.len() / b.len()).zip(b) {
            results.extend(part.iter().map(|&a| function(a, b)));
        }
    }
    results
}

/// Adds `function(matrix) · factor` to `sums`. `matrix` is in row-major order, or in column-major
/// order if `is_transposed`. A library's product would first copy it twice.
#[multiversion(targets("x86_64+avx2+fma"))]
pub fn multiply_narrow<T: Copy>(
    matrix: &[T],
    is_transposed: bool,
    function: impl Fn(T) -> f64 + Copy,
    factor: &[Lanes],
    sums: &mut [Lanes],
) {
    // Without the instruction, `mul_add` is a slow call.
    const HAS_FMA: bool = target_cfg_f!(any(target_feature = "fma", target_arch = "aarch64"));
    let row_count = sums.len();
    let (groups, remainder) = sums.as_chunks_mut::<ROW_GROUP_SIZE>();
    let matrix =
        NarrowOperand::<_, _, HAS_FMA> { elements: matrix, row_count, is_transposed, function };
    for (index, group) in groups.iter_mut().enumerate() {
        matrix.add_rows(index * ROW_GROUP_SIZE, factor, group);
    }
    for (row, sum) in (groups.len() * ROW_GROUP_SIZE..).zip(remainder) {
        matrix.add_rows(row, factor, std::array::from_mut(sum));
    }
}

/// The matrix of [`multiply_narrow`].
struct NarrowOperand<'a, T, F, const HAS_FMA: bool> {
    elements: &'a [T],
    row_count: usize,
    is_transposed: bool,
    function: F,
}

impl<T: Copy, F: Fn(T) -> f64, const HAS_FMA: bool> NarrowOperand<'_, T, F, HAS_FMA> {
    /// Adds the products of the `N` rows from `first_row` on to `sums`, which stay in registers.
    #[inline(always)]
    fn add_rows<const N: usize>(&self, first_row: usize, factor: &[Lanes], sums: &mut [Lanes; N]) {
        let mut totals = *sums;
        if self.is_transposed {
            for (column, lanes) in self.elements.chunks_exact(self.row_count).zip(factor) {
                for (total, &element) in totals.iter_mut().zip(&column[first_row..][..N]) {
                    self.add_scaled(total, element, lanes);
                }
            }
        } else {
            let width = factor.len();
            let rows: [&[T]; N] =
                std::array::from_fn(|row| &self.elements[(first_row + row) * width..][..width]);
            for (column, lanes) in factor.iter().enumerate() {
                for row in 0..N {
                    self.add_scaled(&mut totals[row], rows[row][column], lanes);
                }
            }
        }
        *sums = totals;
    }

    #[inline(always)]
    fn add_scaled(&self, sum: &mut Lanes, element: T, lanes: &Lanes) {
        let scale = (self.function)(element);
        for lane in 0..LANE_COUNT {
            let (term, total) = (lanes[lane], sum[lane]);
            sum[lane] = if HAS_FMA { scale.mul_add(term, total) } else { scale * term + total };
        }
    }
}

/// Whether `predicate` holds for all pairs. It does not stop early, which would prevent vectorization.
#[multiversion(targets("x86_64+avx2+fma"))]
pub fn test_all_pairs<T: Copy>(a: &[T], b: &[T], predicate: impl Fn(T, T) -> bool + Copy) -> bool {
    let mut failure_count = 0u64;
    for (&a, &b) in a.iter().zip(b) {
        failure_count += u64::from(!predicate(a, b));
    }
    failure_count == 0
}

/// `e^x` within 2 ULP. Unlike [`f64::exp`] it has no call and no branch, so a loop over it vectorizes.
#[inline(always)]
pub fn compute_exp(x: f64) -> f64 {
    // The sum is ln 2. The first has 32 bits, so that its product with an exponent is exact.
    const LN_2_PARTS: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
    // The result is 0 or Inf beyond this magnitude.
    const MAX_ARGUMENT: f64 = 750.0;
    // Of the Taylor series. For `|r| <= ln 2 / 2`, the next term is below 2^-57.
    const COEFFICIENTS: [f64; 14] = {
        let (mut coefficients, mut degree) = ([1.0; 14], 1);
        while degree < coefficients.len() {
            coefficients[degree] = coefficients[degree - 1] / degree as f64;
            degree += 1;
        }
        coefficients
    };
    let x = x.clamp(-MAX_ARGUMENT, MAX_ARGUMENT);
    let exponent = (x * LOG2_E + ROUNDING_BIAS) - ROUNDING_BIAS;
    let r = (x - exponent * LN_2_PARTS[0]) - exponent * LN_2_PARTS[1];
    // The even and the odd terms are two independent chains, which halves the latency.
    let (square, mut even, mut odd) = (r * r, COEFFICIENTS[12], COEFFICIENTS[13]);
    for degree in [10, 8, 6, 4, 2] {
        even = multiply_add(even, square, COEFFICIENTS[degree]);
        odd = multiply_add(odd, square, COEFFICIENTS[degree + 1]);
    }
    let mantissa = 1.0 + (r + square * (even + r * odd));
    // Two factors, since `2^exponent` itself may be out of range.
    let half = (exponent * 0.5 + ROUNDING_BIAS) - ROUNDING_BIAS;
    mantissa * compute_power_of_two(half) * compute_power_of_two(exponent - half)
}

/// `a · b + c`, in one instruction where the CPU has it.
#[inline(always)]
fn multiply_add(a: f64, b: f64, c: f64) -> f64 {
    a.algebraic_mul(b).algebraic_add(c)
}

/// A power of two that is at least `e^x` and, within the normal range, at most twice that.
#[inline(always)]
pub fn bound_exp(x: f64) -> f64 {
    let exponent = x * LOG2_E + 0.5;
    if exponent < 1023.0 { compute_power_of_two(exponent.max(-1022.0)) } else { f64::INFINITY }
}

/// Rounds `exponent`, which must be in the normal range, to the nearest integer.
#[inline(always)]
fn compute_power_of_two(exponent: f64) -> f64 {
    f64::from_bits((exponent + (ROUNDING_BIAS + 1023.0)).to_bits() << 52)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exponential_is_within_2_ulp_of_the_library_function() {
        let mut random = fastrand::Rng::with_seed(0);
        for scale in [1e-9, 1.0, 30.0, 760.0] {
            for x in (0..5000).map(|_| scale * (2.0 * random.f64() - 1.0)) {
                assert!(compute_exp(x).to_bits().abs_diff(x.exp().to_bits()) <= 2, "{x}");
                assert!(bound_exp(x) >= x.exp(), "{x}");
            }
        }
        assert_eq!(
            [f64::NEG_INFINITY, 0.0, f64::INFINITY].map(compute_exp),
            [0.0, 1.0, f64::INFINITY]
        );
        assert!(compute_exp(f64::NAN).is_nan());
    }
}
