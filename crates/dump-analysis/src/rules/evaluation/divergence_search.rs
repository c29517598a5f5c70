//! Finds the ranks that agreed with the others and then stopped agreeing.
//!
//! Shards and pipeline stages differ by design, so only a tensor's earlier iterations show that
//! the ranks do the same work on it. Each search takes the magnitudes by iteration, and then by
//! rank. A sample's position is its step.

use crate::series::{ChangePoint, Sample, find_outlier_ranks};
use itertools::Itertools;

/// Ranks must agree for this many iterations, and then disagree in the same way for as many. The
/// value is heuristic: the property test shows that noise of any amplitude does not do that.
const STABLE_ITERATION_COUNT: usize = 8;
/// The count that is sufficient at the start and at the end of a dump.
const MIN_STABLE_ITERATION_COUNT: usize = 2;
/// The shortest agreement followed by the shortest disagreement.
pub const MIN_DIVERGENCE_ITERATIONS: usize = 2 * MIN_STABLE_ITERATION_COUNT;

/// Finds the first minority of ranks that jumps away from the rest by more than `factor`, and
/// stays away, after all ranks agreed. `get_element_count` takes a step.
pub fn find_diverging_ranks(
    iterations: &[Vec<Sample>],
    factor: f64,
    get_element_count: impl Fn(usize) -> f64,
) -> Vec<ChangePoint> {
    let mut agreement_length = 0;
    for (index, magnitudes) in iterations.iter().enumerate() {
        if are_in_agreement(magnitudes.iter(), factor) {
            agreement_length += 1;
            continue;
        }
        let following = &iterations[index..iterations.len().min(index + STABLE_ITERATION_COUNT)];
        if agreement_length >= index.clamp(MIN_STABLE_ITERATION_COUNT, STABLE_ITERATION_COUNT)
            && following.len() >= MIN_STABLE_ITERATION_COUNT
        {
            let mut partitions = following
                .iter()
                .map(|magnitudes| partition_ranks(magnitudes, factor, &get_element_count));
            if matches!(partitions.all_equal_value(), Ok(Some(_))) {
                return find_outlier_ranks(magnitudes, factor, false);
            }
        }
        agreement_length = 0;
    }
    Vec::new()
}

/// Whether all `magnitudes` are within half of `factor` on a logarithmic scale.
fn are_in_agreement<'a>(magnitudes: impl Iterator<Item = &'a Sample>, factor: f64) -> bool {
    let extremes = magnitudes.map(|sample| sample.value).minmax().into_option();
    extremes.is_some_and(|(min, max)| min > 0.0 && max <= min * factor.sqrt())
}

/// Returns for each of `magnitudes` whether it is an outlier. Returns `None` if there is no
/// outlier, if the other ranks disagree, or if the element counts differ.
fn partition_ranks(
    magnitudes: &[Sample],
    factor: f64,
    get_element_count: impl Fn(usize) -> f64,
) -> Option<Vec<bool>> {
    let outliers = find_outlier_ranks(magnitudes, factor, false);
    let is_outlier =
        |sample: &Sample| outliers.iter().any(|outlier| outlier.position == sample.position);
    // The bits are compared so that unknown counts, which are NaN, are equal.
    let mut counts = magnitudes.iter().map(|sample| get_element_count(sample.position).to_bits());
    if outliers.is_empty()
        || !are_in_agreement(magnitudes.iter().filter(|sample| !is_outlier(sample)), factor)
        || !counts.all_equal()
    {
        return None;
    }
    Some(magnitudes.iter().map(is_outlier).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    /// The step of a sample is `100 * iteration + rank`.
    fn build_iterations(
        iteration_count: usize,
        rank_count: usize,
        get_magnitude: impl Fn(usize, usize) -> f64,
    ) -> Vec<Vec<Sample>> {
        let build_sample = |iteration, rank| Sample {
            position: 100 * iteration + rank,
            value: get_magnitude(iteration, rank),
        };
        (0..iteration_count)
            .map(|iteration| (0..rank_count).map(|rank| build_sample(iteration, rank)).collect())
            .collect()
    }

    fn list_positions(changes: &[ChangePoint]) -> Vec<usize> {
        changes.iter().map(|change| change.position).collect()
    }

    #[test]
    fn a_jump_is_reported_if_it_follows_agreement_and_persists() {
        type Case = (fn(usize) -> f64, &'static [usize]);
        let cases: [Case; 8] = [
            (|iteration| if iteration >= 2 { 8.0 } else { 1.1 }, &[202]),
            (|iteration| if iteration >= 18 { 0.0 } else { 1.1 }, &[1802]),
            (|iteration| if (9..17).contains(&iteration) { 8.0 } else { 1.1 }, &[902]),
            (|iteration| if (9..12).contains(&iteration) { 8.0 } else { 1.1 }, &[]),
            (|iteration| if iteration >= 19 { 8.0 } else { 1.1 }, &[]),
            (|iteration| if iteration >= 1 { 8.0 } else { 1.1 }, &[]),
            (|_| 8.0, &[]),
            (|iteration| 1.2f64.powi(iteration as i32), &[]),
        ];
        for (case_index, (get_outlier_magnitude, expected)) in cases.into_iter().enumerate() {
            let iterations = build_iterations(20, 4, |iteration, rank| {
                if rank == 2 { get_outlier_magnitude(iteration) } else { 1.0 }
            });
            let outliers = find_diverging_ranks(&iterations, 3.0, |_| 1.0);
            assert_eq!(list_positions(&outliers), expected, "case {case_index}");
            assert_eq!(find_diverging_ranks(&iterations, 3.0, |step| step as f64), []);
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(4), cases: 512, ..Config::default() })]

        #[test]
        fn noise_of_any_amplitude_is_no_divergence(
            noise in prop::collection::vec(-1.0..1.0f64, 800),
            (iteration_count, rank_count, amplitude) in (4..100usize, 3..8usize, 0.1..3.0f64),
        ) {
            let iterations = build_iterations(iteration_count, rank_count, |iteration, rank| {
                (amplitude * noise[iteration * 8 + rank]).exp()
            });
            prop_assert_eq!(find_diverging_ranks(&iterations, 3.0, |_| 1.0), []);
        }
    }
}
