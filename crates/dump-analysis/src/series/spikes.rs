//! Finds sudden rises in a series of magnitudes.
//!
//! The thresholds are heuristic unless a derivation is given. The recorded healthy runs and the
//! noise of the property tests must stay below them.

use super::change_point::ChangePoint;
use super::sample::{
    SIGMA_PER_MAD, Sample, compute_logarithms, compute_median, compute_sample_median,
    estimate_noise,
};
use std::cell::LazyCell;

/// One order of magnitude. It equals the limit of the built-in rule `spike`.
pub const SPIKE_FACTOR: f64 = 10.0;
/// Two samples for the baseline, and the candidate.
pub const MIN_SPIKE_SAMPLES: usize = 3;
/// The most samples that form a baseline. The limit lets the baseline follow a slow trend.
pub const SPIKE_WINDOW_LENGTH: usize = 50;
/// A spike may rise over this many samples, so they are excluded from its baseline.
pub const MAX_RISE_LENGTH: usize = 3;
/// The median of fewer samples than this is unreliable, so the required factor is squared.
const MIN_RELIABLE_WINDOW_LENGTH: usize = 8;
/// A spike exceeds the window's maximum by this factor, which excludes periodic peaks.
const MIN_RATIO_TO_WINDOW_MAX: f64 = 4.0;
/// A sample is part of the rise if it exceeds the window's maximum by this factor, which is half
/// of [`MIN_RATIO_TO_WINDOW_MAX`] on a logarithmic scale.
const MIN_RISE_RATIO_TO_WINDOW_MAX: f64 = 2.0;
/// The least height in standard deviations of the logarithm. Normal noise exceeds it once in 1e9
/// samples, and a run has about 1e7.
const MIN_SPIKE_SIGMAS: f64 = 6.0;

/// Finds the rises to more than `factor` times the recent median. A rise that persists is
/// returned once.
pub fn find_spikes(magnitudes: &[Sample], factor: f64) -> Vec<ChangePoint> {
    let overall_sigma = LazyCell::new(|| estimate_overall_sigma(magnitudes));
    let mut spikes = Vec::new();
    let mut index = MIN_SPIKE_SAMPLES - 1;
    while index < magnitudes.len() {
        if let Some(spike) = find_spike_at(magnitudes, index, factor, || *overall_sigma) {
            spikes.push(spike);
            index += MAX_RISE_LENGTH;
        }
        index += 1;
    }
    spikes
}

/// Returns the noise of the whole series, or 0 if it is too short. After a window with little
/// noise, this keeps the ordinary peaks of a noisy series from being spikes.
fn estimate_overall_sigma(magnitudes: &[Sample]) -> f64 {
    let logarithms = compute_logarithms(magnitudes);
    if logarithms.len() > 2 * MIN_RELIABLE_WINDOW_LENGTH {
        estimate_noise(&logarithms)
    } else {
        0.0
    }
}

fn find_spike_at(
    magnitudes: &[Sample],
    index: usize,
    factor: f64,
    get_overall_sigma: impl FnOnce() -> f64,
) -> Option<ChangePoint> {
    let value = magnitudes[index].value;
    let can_exclude_rise = index > MIN_RELIABLE_WINDOW_LENGTH + MAX_RISE_LENGTH;
    let window_end = if can_exclude_rise { index - MAX_RISE_LENGTH } else { index };
    let window = &magnitudes[window_end.saturating_sub(SPIKE_WINDOW_LENGTH)..window_end];
    // This rejects almost every sample after one comparison, so it precedes the medians.
    if window.iter().rev().any(|earlier| value <= MIN_RATIO_TO_WINDOW_MAX * earlier.value) {
        return None;
    }

    let baseline = compute_sample_median(window);
    let deviations = window.iter().map(|earlier| (earlier.value / baseline).ln().abs());
    let sigma = (SIGMA_PER_MAD * compute_median(deviations)).max(get_overall_sigma());
    let min_factor = if window_end < MIN_RELIABLE_WINDOW_LENGTH { factor * factor } else { factor };
    let min_factor = min_factor.max((MIN_SPIKE_SIGMAS * sigma).exp());
    let is_spike = baseline > 0.0 && value > baseline * min_factor;
    if !is_spike {
        return None;
    }

    let window_max = window.iter().map(|earlier| earlier.value).fold(0.0, f64::max);
    let rise = magnitudes[window_end..=index].iter().rev();
    let start = rise
        .take_while(|sample| sample.value > MIN_RISE_RATIO_TO_WINDOW_MAX * window_max)
        .last()?;
    Some(ChangePoint { position: start.position, factor: value / baseline, baseline })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::series::sample::build_samples;

    #[test]
    fn a_spike_is_located_at_the_start_of_its_rise() {
        let prepend_baseline = |tail: &[f64]| [&[1.0; 20], tail].concat();
        let cases: [(Vec<f64>, &[usize]); 8] = [
            (prepend_baseline(&[50.0, 1.0, 1.0]), &[20]),
            (prepend_baseline(&[200.0; 100]), &[20]),
            (prepend_baseline(&[3.0, 9.0, 27.0, 5.0]), &[20]),
            (prepend_baseline(&[12.0, 1.0, 3.0, 0.5].repeat(10)), &[]),
            (vec![1.0, 1.1, 500.0], &[2]),
            (vec![1.0, 1.1, 50.0], &[]),
            (vec![0.0, 0.0, 0.0, 1.0], &[]),
            ([30.0, 1.0, 1.0, 1.0, 1.0, 1.0].repeat(9), &[]),
        ];
        for (values, expected) in cases {
            let spikes = find_spikes(&build_samples(values.clone()), 10.0);
            let positions: Vec<usize> = spikes.iter().map(|spike| spike.position).collect();
            assert_eq!(positions, expected, "{values:?}");
        }
    }
}
