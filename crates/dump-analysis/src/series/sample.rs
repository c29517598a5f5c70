//! Samples of a magnitude, and robust statistics over them.

use std::f64::consts::SQRT_2;

/// The standard deviation of a normal distribution divided by its median absolute deviation,
/// which is `1 / Φ⁻¹(3/4)`.
pub const SIGMA_PER_MAD: f64 = 1.4826;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// The step or the grid column. It is only passed through to the result of a search.
    pub position: usize,
    pub value: f64,
}

/// Returns the upper median, or NaN if `values` is empty.
pub fn compute_median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    if values.is_empty() {
        return f64::NAN;
    }
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// Returns the upper median of the values of `samples`, or NaN if there are none.
pub fn compute_sample_median(samples: &[Sample]) -> f64 {
    compute_median(samples.iter().map(|sample| sample.value))
}

/// Returns the natural logarithm of each sample that is positive and finite.
pub fn compute_logarithms(samples: &[Sample]) -> Vec<Sample> {
    let logarithms = samples.iter().map(|&sample| Sample { value: sample.value.ln(), ..sample });
    logarithms.filter(|logarithm| logarithm.value.is_finite()).collect()
}

/// Estimates the standard deviation of the noise from the differences of adjacent samples, which
/// a jump or a slow trend barely changes. A difference has twice the variance of a sample.
pub fn estimate_noise(samples: &[Sample]) -> f64 {
    let differences =
        samples.array_windows().map(|[first, second]| (first.value - second.value).abs());
    SIGMA_PER_MAD * compute_median(differences) / SQRT_2
}

/// Returns one sample for each of `values`, at the positions 0, 1, 2 and so on.
#[cfg(test)]
pub fn build_samples(values: impl IntoIterator<Item = f64>) -> Vec<Sample> {
    values.into_iter().enumerate().map(|(position, value)| Sample { position, value }).collect()
}
