//! Error bounds for element-wise comparison.

/// The relative errors below which elements are counted as close.
pub(super) const CLOSE_THRESHOLDS: [f64; 2] = [0.001, 0.005];

/// An element is within tolerance if `|a - b| <= absolute + relative * |b|`, as in NumPy.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerance {
    pub absolute: f64,
    pub relative: f64,
}

impl Tolerance {
    pub fn allows(self, value: f64, reference: f64) -> bool {
        (value - reference).abs() <= self.absolute + self.relative * reference.abs()
    }
}
