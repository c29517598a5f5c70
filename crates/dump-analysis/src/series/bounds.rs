//! An interval for a quantity that the recorded statistics do not determine exactly.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub lower: f64,
    pub upper: f64,
}

impl Bounds {
    pub const UNBOUNDED: Self = Self { lower: f64::NEG_INFINITY, upper: f64::INFINITY };

    /// Returns the interval that holds only `value`, or [`Self::UNBOUNDED`] if `value` is NaN.
    pub fn from_value(value: f64) -> Self {
        if value.is_nan() { Self::UNBOUNDED } else { Self { lower: value, upper: value } }
    }

    /// Returns the tightest interval that the bounds imply. A bound that is NaN is ignored.
    pub fn from_tightest(lower_bounds: &[f64], upper_bounds: &[f64]) -> Self {
        let lower = lower_bounds.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let upper = upper_bounds.iter().copied().fold(f64::INFINITY, f64::min);
        // Rounded statistics can contradict each other in the last digit.
        Self { lower, upper: upper.max(lower) }
    }
}
