//! Finds persistent changes in a series of magnitudes, on a logarithmic scale.
//!
//! The level of a series is the median of a segment of consecutive samples. The thresholds are
//! heuristic unless a derivation is given.

use super::change_point::ChangePoint;
use super::sample::{Sample, compute_logarithms, compute_sample_median, estimate_noise};
use super::spikes::MAX_RISE_LENGTH;
use itertools::Itertools;

/// Equals the limit of the built-in rule `drift`.
pub const DRIFT_FACTOR: f64 = 1.5;
/// One order of magnitude. It equals the limit of the built-in rule `growth`.
pub const GROWTH_FACTOR: f64 = 10.0;
/// The median of this many samples tolerates one outlier in either direction.
const MIN_SEGMENT_LENGTH: usize = 4;
/// A first and a last segment that do not overlap.
pub const MIN_DRIFT_SAMPLES: usize = 2 * MIN_SEGMENT_LENGTH;
/// A long series has this many segments, so a change must persist for about 4% of it.
const SEGMENT_COUNT: usize = 12;
/// The least change of level in standard deviations of the noise. It is lower than that of a
/// spike because a series is tested once, and not at every sample.
const MIN_DRIFT_SIGMAS: f64 = 4.0;
/// A change is a step if the levels directly before and after its midpoint are within this
/// fraction of its height from the old and the new level.
const STEP_TOLERANCE: f64 = 0.25;
/// A ramp starts where it exceeds the baseline by this many standard deviations of the noise,
/// plus its height divided by [`RAMP_HEIGHT_DIVISOR`].
const RAMP_START_SIGMAS: f64 = 1.5;
/// Keeps the start of a ramp well defined in a series without noise.
const RAMP_HEIGHT_DIVISOR: f64 = 100.0;

/// Finds a persistent rise by more than `factor`. For a weight, whose magnitude should be stable,
/// it also finds such a fall.
pub fn find_growth_or_collapse(
    magnitudes: &[Sample],
    factor: f64,
    is_weight: bool,
) -> Option<ChangePoint> {
    let logarithms = compute_logarithms(magnitudes);
    let segment_length = compute_segment_length(&logarithms)?;
    let growth = find_rise_from_minimum(&logarithms, segment_length, factor);
    if growth.is_none() && is_weight {
        return find_fall(&logarithms, segment_length, factor);
    }
    growth
}

/// Finds a persistent rise or fall by more than `factor` in the `ratios` to a reference run.
pub fn find_drift(ratios: &[Sample], factor: f64) -> Option<ChangePoint> {
    let logarithms = compute_logarithms(ratios);
    let segment_length = compute_segment_length(&logarithms)?;
    find_rise(&logarithms, segment_length, factor)
        .or_else(|| find_fall(&logarithms, segment_length, factor))
}

fn compute_segment_length(logarithms: &[Sample]) -> Option<usize> {
    if logarithms.len() < MIN_DRIFT_SAMPLES {
        return None;
    }
    Some((logarithms.len() / SEGMENT_COUNT).max(MIN_SEGMENT_LENGTH))
}

fn find_rise_from_minimum(
    logarithms: &[Sample],
    segment_length: usize,
    factor: f64,
) -> Option<ChangePoint> {
    let levels = logarithms.chunks_exact(segment_length).map(compute_sample_median);
    let start = levels.position_min_by(f64::total_cmp)? * segment_length;
    let rise = find_rise(&logarithms[start..], segment_length, factor)?;
    // A rise from the first segment on, as of a zero-initialized weight, has no change point.
    if rise.position < logarithms[segment_length].position {
        return None;
    }
    Some(rise)
}

fn find_fall(logarithms: &[Sample], segment_length: usize, factor: f64) -> Option<ChangePoint> {
    let negated =
        logarithms.iter().map(|&sample| Sample { value: -sample.value, ..sample }).collect_vec();
    let rise = find_rise(&negated, segment_length, factor)?;
    Some(ChangePoint { factor: rise.factor.recip(), baseline: rise.baseline.recip(), ..rise })
}

/// Compares the level of the last segment with that of the first.
fn find_rise(logarithms: &[Sample], segment_length: usize, factor: f64) -> Option<ChangePoint> {
    let baseline = compute_sample_median(&logarithms[..segment_length]);
    let height = compute_sample_median(&logarithms[logarithms.len() - segment_length..]) - baseline;
    let sigma = estimate_noise(&logarithms[..logarithms.len().min(2 * segment_length)]);
    if height <= factor.ln().max(MIN_DRIFT_SIGMAS * sigma) {
        return None;
    }

    // A step is located best at half its height, and a ramp where it leaves the noise.
    let midpoint = locate_change(logarithms, baseline, height / 2.0)?;
    let before = &logarithms[midpoint.saturating_sub(MAX_RISE_LENGTH)..midpoint];
    let after = &logarithms[midpoint..logarithms.len().min(midpoint + MAX_RISE_LENGTH)];
    let is_step = compute_sample_median(before) < baseline + STEP_TOLERANCE * height
        && compute_sample_median(after) > baseline + (1.0 - STEP_TOLERANCE) * height;
    let index = if is_step {
        midpoint
    } else {
        let allowance = RAMP_START_SIGMAS * sigma + height / RAMP_HEIGHT_DIVISOR;
        locate_change(logarithms, baseline, allowance)?
    };
    let position = logarithms[index].position;
    Some(ChangePoint { position, factor: height.exp(), baseline: baseline.exp() })
}

/// Returns the CUSUM estimate of a change point: the index before which the cumulative excess over
/// `baseline + allowance` is least.
fn locate_change(logarithms: &[Sample], baseline: f64, allowance: f64) -> Option<usize> {
    let prefix_sums = logarithms.iter().scan(0.0, |sum, sample| {
        let prefix_sum = *sum;
        *sum = prefix_sum + sample.value - baseline - allowance;
        Some(prefix_sum)
    });
    prefix_sums.position_min_by(f64::total_cmp)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::series::sample::build_samples;
    use crate::series::spikes::find_spikes;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    fn find_growth(magnitudes: &[Sample]) -> Option<ChangePoint> {
        find_growth_or_collapse(magnitudes, 5.0, false)
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(4), cases: 64, ..Config::default() })]

        #[test]
        fn noise_has_no_change_point_and_an_injected_one_is_found(
            noise in prop::collection::vec(0.7..1.4f64, 400),
            start in 100..300usize,
        ) {
            let scale_noise = |get_factor: &dyn Fn(usize) -> f64| {
                build_samples((0..noise.len()).map(|step| noise[step] * get_factor(step)))
            };
            let decay = scale_noise(&|step| 0.995f64.powi(step as i32));
            prop_assert_eq!((find_spikes(&decay, 10.0), find_growth(&decay)), (vec![], None));
            prop_assert_eq!(find_drift(&scale_noise(&|_| 3.0), 1.5), None);

            let collapse = scale_noise(&|step| 0.98f64.powi(step as i32));
            prop_assert!(find_growth_or_collapse(&collapse, 10.0, true).unwrap().factor < 0.01);
            prop_assert_eq!(find_growth_or_collapse(&collapse, 10.0, false), None);

            let impulse = scale_noise(&|step| if step == start { 30.0 } else { 1.0 });
            let spikes = find_spikes(&impulse, 10.0);
            prop_assert_eq!(spikes.iter().map(|spike| spike.position).collect_vec(), [start]);
            prop_assert_eq!(find_growth(&impulse), None);

            let jump = scale_noise(&|step| if step >= start { 8.0 } else { 1.0 });
            prop_assert_eq!(find_growth(&jump).unwrap().position, start);

            let compute_ramp = |step: usize| 1.04f64.powi(step.saturating_sub(start) as i32);
            let rise = find_growth(&scale_noise(&compute_ramp)).unwrap();
            prop_assert!(rise.position.abs_diff(start) < 25);
            let fall = find_drift(&scale_noise(&|step| compute_ramp(step).recip()), 1.5).unwrap();
            prop_assert!(fall.position.abs_diff(start) < 25 && fall.factor < 0.1);
        }
    }
}
