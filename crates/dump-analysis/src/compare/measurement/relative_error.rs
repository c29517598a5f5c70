//! The size of an error, or of a bound on one.

/// An error relative to its tensor, over all elements and at the worst element.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RelativeError {
    /// The L2 norm of the error over the larger of the two tensors' norms.
    pub l2: f64,
    /// The largest absolute error over the largest magnitude.
    pub peak: f64,
}

impl RelativeError {
    pub const ZERO: Self = Self::splat(0.0);
    pub const INFINITE: Self = Self::splat(f64::INFINITY);

    /// Sets both components to `value`.
    pub const fn splat(value: f64) -> Self {
        Self { l2: value, peak: value }
    }

    pub fn map(self, convert: impl Fn(f64) -> f64) -> Self {
        Self { l2: convert(self.l2), peak: convert(self.peak) }
    }

    pub fn zip_with(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self { l2: combine(self.l2, other.l2), peak: combine(self.peak, other.peak) }
    }

    pub fn max(self, other: Self) -> Self {
        self.zip_with(other, f64::max)
    }

    pub fn min(self, other: Self) -> Self {
        self.zip_with(other, f64::min)
    }

    /// Whether either component is above that of `bound`. Nothing exceeds an infinite bound.
    pub fn exceeds(self, bound: Self) -> bool {
        self.l2 > bound.l2 || self.peak > bound.peak
    }
}
