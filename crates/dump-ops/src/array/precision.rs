//! The models of a kernel's arithmetic, from which the error bounds follow.

use dump_core::{DType, FloatLimits};

/// The unit roundoff of TF32, which has 10 fraction bits. HF32 has 11.
pub(crate) const TF32_UNIT: f64 = 1.0 / 2048.0;
/// The error of a library's elementary function, in unit roundoffs: 8 ULP, which is twice the
/// largest error that CUDA documents for `exp`, `log`, `pow`, `tan` or `erf`.
const FUNCTION_UNITS: f64 = 16.0;
/// The relative error of a polynomial or table approximation: an eighth of float16's unit roundoff.
const APPROXIMATION_ERROR: f64 = 1.0 / 16384.0;
/// The most terms that a kernel is assumed to add to one accumulator. Longer sums are blocked.
const MAX_CHAIN_LENGTH: usize = 1 << 16;

/// A float64 value, and the largest distance from it that a correct kernel's result may have.
///
/// A bound that is infinite or NaN means that any result is acceptable.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounded {
    pub value: f64,
    pub bound: f64,
}

impl Bounded {
    pub(crate) const UNKNOWN: Self = Self { value: 0.0, bound: f64::INFINITY };

    #[inline]
    pub(crate) fn exact(value: f64) -> Self {
        Self { value, bound: 0.0 }
    }
}

/// The properties of a floating-point dtype that the bounds use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Format {
    pub limits: FloatLimits,
    /// The largest relative error of rounding to nearest.
    pub unit: f64,
    /// The largest absolute error of an underflow.
    pub underflow: f64,
}

impl Format {
    /// An integer `dtype` gets the format of float32, in which kernels convert and divide it.
    pub fn new(dtype: DType) -> Self {
        let Some(limits) = dtype.get_float_limits() else { return Self::new(DType::Float32) };
        // Devices flush the subnormals of float32 and bfloat16 to zero, but keep those of float16.
        let is_flushed = limits.min_normal <= f32::MIN_POSITIVE.into();
        let underflow = limits.min_normal * if is_flushed { 1.0 } else { limits.epsilon };
        Self { limits, unit: limits.epsilon / 2.0, underflow }
    }

    /// Rounds `value` to nearest, ties to even. The result may exceed `limits.max`.
    #[inline]
    pub fn round(self, value: f64) -> f64 {
        const EXPONENT_MASK: u64 = 0x7ff << 52;
        if self.limits.epsilon == f64::EPSILON || !value.is_finite() {
            return value;
        }
        let power = f64::from_bits(value.to_bits() & EXPONENT_MASK).max(self.limits.min_normal);
        // The ULP of `shift` in float64 is the ULP of `value` in this format.
        let shift = power * (1.5 * self.limits.epsilon / f64::EPSILON);
        (value + shift) - shift
    }
}

/// The arithmetic that a kernel is assumed to use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Precision {
    /// The format to which each intermediate result is rounded.
    pub intermediate: Format,
    /// The format in which sums and products accumulate.
    pub accumulator: Format,
    /// The format to which the inputs are cast before the call, as under autocast.
    pub input_cast: Option<Format>,
    /// The relative error of an elementary function.
    pub function_error: f64,
    /// The error of an approximate algorithm, relative to the scale of its operands.
    pub approximation_error: f64,
    /// The relative error of each term of a matrix product, from rounding its operands to TF32.
    pub term_error: f64,
    /// Whether the shortcuts of accelerators are allowed.
    pub is_relaxed: bool,
}

impl Precision {
    /// IEEE arithmetic in float32, or in float64 if `dtype` is, with accurate functions.
    pub fn strict(dtype: DType) -> Self {
        let format = Format::new(if dtype == DType::Float64 { dtype } else { DType::Float32 });
        Self {
            intermediate: format,
            accumulator: format,
            input_cast: None,
            function_error: FUNCTION_UNITS * format.unit,
            approximation_error: 0.0,
            term_error: 0.0,
            is_relaxed: false,
        }
    }

    /// Also allows intermediate results in `dtype`, approximate functions, and TF32 products.
    pub fn relaxed(dtype: DType) -> Self {
        let (intermediate, strict) = (Format::new(dtype), Self::strict(dtype));
        // Some float64 kernels have float32 constants or call float32 functions.
        let approximation_error = APPROXIMATION_ERROR;
        let is_float32 = intermediate == Format::new(DType::Float32);
        Self {
            intermediate,
            function_error: approximation_error.max(2.0 * intermediate.unit),
            approximation_error,
            // Each of the two operands may be truncated, which doubles its error.
            term_error: if is_float32 { 4.0 * TF32_UNIT } else { 0.0 },
            is_relaxed: true,
            ..strict
        }
    }

    /// Adds the error of one rounding to the propagated `bound` of `value`.
    #[inline]
    pub fn round(&self, value: f64, bound: f64) -> Bounded {
        let Format { limits, unit, underflow } = self.intermediate;
        let magnitude = value.abs() + bound;
        // An overflow may give Inf, saturate, or not occur because the kernel is wider.
        let error =
            if magnitude <= limits.max { unit * magnitude + underflow } else { f64::INFINITY };
        Bounded { value, bound: bound + error }
    }

    /// Returns the error of a sum of `term_count` terms, as factors of `Σ|term|` and of `|sum|`.
    ///
    /// Independent rounding errors have a standard deviation of at most `u·√n·Σ|term| / 3`, of
    /// which the first factor is six. The second covers errors of equal sign, which arise from
    /// equal terms and from the truncating adders of tensor cores.
    pub fn get_sum_error(&self, term_count: usize) -> (f64, f64) {
        let (length, unit) = (term_count.min(MAX_CHAIN_LENGTH) as f64, self.accumulator.unit);
        (2.0 * length.sqrt() * unit, length * unit / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn rounding_equals_the_hardware_conversion(mantissa in -2.0..2.0f64, exponent in -150..120) {
            let value = mantissa * 2f64.powi(exponent);
            prop_assert_eq!(Format::new(DType::Float32).round(value), f64::from(value as f32));
        }
    }
}
