//! Finds the ranks whose magnitude differs from that of the others in one iteration.

use super::change_point::ChangePoint;
use super::sample::{Sample, compute_median};
use itertools::Itertools;

/// Equals the limit of the built-in rule `odd_rank`.
pub const OUTLIER_FACTOR: f64 = 3.0;
/// The least number of ranks in which one can be a minority.
pub const MIN_RANK_COUNT: usize = 3;
/// At most one in this many ranks is an outlier. A larger group is probably a stage or a shard.
const RANKS_PER_OUTLIER: usize = 4;
/// The iterations on each side of an outlier that show how far ranks ordinarily differ.
const SCATTER_WINDOW_RADIUS: usize = 16;

/// Returns the largest minority of `rank_count` ranks that counts as outliers.
fn compute_max_outlier_count(rank_count: usize) -> usize {
    (rank_count / RANKS_PER_OUTLIER).max(1)
}

/// Finds a minority of `magnitudes` that is separated from the majority, the furthest first.
///
/// The gap must exceed both `factor` and the range of the majority. If `are_replicas`, the values
/// should be identical, so any gap to an identical majority is sufficient.
pub fn find_outlier_ranks(
    magnitudes: &[Sample],
    factor: f64,
    are_replicas: bool,
) -> Vec<ChangePoint> {
    if magnitudes.len() < MIN_RANK_COUNT {
        return Vec::new();
    }
    let ascending =
        magnitudes.iter().copied().sorted_by(|a, b| a.value.total_cmp(&b.value)).collect_vec();
    let descending = ascending.iter().rev().copied().collect_vec();
    for sorted in [descending, ascending] {
        for outlier_count in (1..=compute_max_outlier_count(sorted.len())).rev() {
            let (outliers, majority) = sorted.split_at(outlier_count);
            let gap = compute_log_distance(outliers[outlier_count - 1], majority[0]);
            let range = compute_log_distance(majority[0], majority[majority.len() - 1]);
            if gap > range.max(factor.ln()) || (are_replicas && range == 0.0 && gap > 0.0) {
                let baseline = majority[majority.len() / 2].value;
                return outliers
                    .iter()
                    .map(|&outlier| ChangePoint::new(outlier, baseline))
                    .collect();
            }
        }
    }
    Vec::new()
}

/// Finds the outliers of `iterations[index]` that chance does not explain: `factor` applies on top of
/// the median range of the other ranks, which small batches make wide. `get_rank` takes a position.
pub fn find_significant_outliers(
    iterations: &[Vec<Sample>],
    index: usize,
    factor: f64,
    are_replicas: bool,
    get_rank: impl Fn(usize) -> u32,
) -> Vec<ChangePoint> {
    let mut outliers = find_outlier_ranks(&iterations[index], factor, are_replicas);
    if outliers.is_empty() || are_replicas {
        return outliers;
    }
    let outlier_ranks = outliers.iter().map(|outlier| get_rank(outlier.position)).collect_vec();
    let compute_range = |magnitudes: &Vec<Sample>| {
        let others =
            magnitudes.iter().filter(|sample| !outlier_ranks.contains(&get_rank(sample.position)));
        let (&min, &max) = others.minmax_by(|a, b| a.value.total_cmp(&b.value)).into_option()?;
        Some(compute_log_distance(min, max))
    };
    let end = iterations.len().min(index + SCATTER_WINDOW_RADIUS + 1);
    let window = &iterations[index.saturating_sub(SCATTER_WINDOW_RADIUS)..end];
    let scatter = compute_median(window.iter().filter_map(compute_range));
    outliers.retain(|outlier| outlier.factor.ln().abs() > factor.ln() + scatter);
    outliers
}

fn compute_log_distance(first: Sample, second: Sample) -> f64 {
    // The quotient of two zeros would be NaN.
    if first.value == second.value { 0.0 } else { (first.value / second.value).ln().abs() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::series::sample::build_samples;

    #[test]
    fn only_a_separated_minority_is_reported() {
        let cases: [(&[f64], bool, &[usize]); 6] = [
            (&[1.0, 9.0, 1.2, 0.9], false, &[1]),
            (&[1.0, 1.1, 0.0], false, &[2]),
            (&[1.0, 1.0, 1.1, 1.0, 8.0, 9.0, 1.0, 1.2], false, &[5, 4]),
            (&[1.0, 1.0, 9.0, 9.0], false, &[]),
            (&[1.0, 1.0, 1.001], false, &[]),
            (&[1.0, 1.0, 1.001], true, &[2]),
        ];
        for (values, are_replicas, expected) in cases {
            let outliers = find_outlier_ranks(&build_samples(values.to_vec()), 3.0, are_replicas);
            let positions = outliers.iter().map(|outlier| outlier.position).collect_vec();
            assert_eq!(positions, expected, "{values:?}");
        }
    }

    #[test]
    fn an_outlier_must_exceed_the_ordinary_range_of_the_other_ranks() {
        let count_outliers = |ordinary: [f64; 3], value: f64| {
            let iterations = [ordinary, [value, 4.0, 4.1], ordinary].map(build_samples);
            find_significant_outliers(&iterations, 1, 3.0, false, |rank| rank as u32).len()
        };
        assert_eq!(count_outliers([4.0, 4.0, 4.1], 1.0), 1);
        assert_eq!(count_outliers([4.0, 2.5, 5.0], 1.0), 0);
        assert_eq!(count_outliers([4.0, 2.5, 5.0], 0.5), 1);
    }
}
