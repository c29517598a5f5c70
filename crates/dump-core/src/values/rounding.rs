//! Detects values that were computed in a narrower float type than the one that stores them.

use crate::dtype::DType;
use crate::stats::{Stat, Stats};

const F64_FRACTION_BITS: u32 = 52;
/// The types that are widened before they are saved, with the number of their fraction bits.
const NARROW_DTYPES: [(DType, u32); 3] =
    [(DType::BFloat16, 7), (DType::Float16, 10), (DType::Float32, 23)];

/// Finds the float type to which a sample of values was rounded.
///
/// That the values fit a type proves nothing: zeros, small integers and round constants fit all.
/// Rounded values also use the type's last fraction bit at several exponents, whereas a constant
/// or a fixed-point grid uses it at one exponent at most.
///
/// ```
/// use dump_core::{DType, values::RoundingDetector};
/// let detect = |values: &[f64]| {
///     let mut detector = RoundingDetector::default();
///     detector.add(values);
///     detector.get_rounded_dtype(DType::Float32)
/// };
/// assert_eq!(detect(&[1.0078125, -0.201171875, 0.30078125, 0.50390625]), Some(DType::BFloat16));
/// assert_eq!(detect(&Vec::from_iter((0..256).map(f64::from))), None);
/// assert_eq!(detect(&[1.0078125; 9]), None);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct RoundingDetector {
    /// The largest number of fraction bits that a value needs.
    fraction_bits: u32,
    /// The exponent of the first value that needs `fraction_bits`.
    first_exponent: u64,
    has_second_exponent: bool,
}

impl RoundingDetector {
    /// Whether a tensor with these statistics may have been widened to `dtype`. The extremes of
    /// nearly every tensor that was not rule it out, so that no values need to be read.
    pub fn may_be_rounded(dtype: DType, stats: &Stats) -> bool {
        let mut detector = Self::default();
        let extremes = [Stat::Min, Stat::Max].map(|stat| stats.get(stat).unwrap_or(0.0));
        detector.add(&extremes);
        iter_narrower_dtypes(dtype).any(|(_, bits)| bits >= detector.fraction_bits)
    }

    pub fn add(&mut self, values: &[f64]) {
        for value in values.iter().filter(|value| value.is_normal()) {
            let bits = value.abs().to_bits();
            let fraction_bits = F64_FRACTION_BITS.saturating_sub(bits.trailing_zeros());
            let exponent = bits >> F64_FRACTION_BITS;
            if fraction_bits > self.fraction_bits {
                *self =
                    Self { fraction_bits, first_exponent: exponent, has_second_exponent: false };
            } else if fraction_bits == self.fraction_bits && exponent != self.first_exponent {
                self.has_second_exponent = true;
            }
        }
    }

    /// Returns the type, narrower than `stored_dtype`, to which the values were rounded.
    pub fn get_rounded_dtype(&self, stored_dtype: DType) -> Option<DType> {
        if !self.has_second_exponent {
            return None;
        }
        let mut candidates = iter_narrower_dtypes(stored_dtype);
        candidates.find(|&(_, bits)| bits == self.fraction_bits).map(|(dtype, _)| dtype)
    }
}

fn iter_narrower_dtypes(dtype: DType) -> impl Iterator<Item = (DType, u32)> {
    let can_be_widened = matches!(dtype, DType::Float32 | DType::Float64);
    NARROW_DTYPES.into_iter().filter(move |&(narrow, _)| can_be_widened && narrow != dtype)
}
