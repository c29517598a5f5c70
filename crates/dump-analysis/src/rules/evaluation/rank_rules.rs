//! The rules that compare the magnitude of a tensor between ranks.

use super::divergence_search::{MIN_DIVERGENCE_ITERATIONS, find_diverging_ranks};
use super::tensor_check::TensorCheck;
use crate::rules::findings::{CheckResults, SkipReason};
use crate::series::{AnomalyKind, MIN_RANK_COUNT, Sample, find_significant_outliers};
use dump_core::Stat;
use itertools::Itertools;

/// Reports the outliers of the first iteration that has any.
pub fn check_outlier_ranks(check: &TensorCheck<'_>, factor: f64, results: &mut CheckResults) {
    let iterations = iter_group_magnitudes(check).collect_vec();
    if iterations.is_empty() {
        return results.skip_tensor(check.rule_index, check.tensor, SkipReason::TooFewRanks);
    }
    let get_rank = |step: usize| check.context.series.get_step_id(step).rank;
    for index in 0..iterations.len() {
        let outliers =
            find_significant_outliers(&iterations, index, factor, check.is_weight(), get_rank);
        if !outliers.is_empty() {
            return check.record_anomalies(AnomalyKind::OutlierRank, outliers, results);
        }
    }
    results.mark_checked(check.rule_index);
}

/// Reports the first ranks that stop agreeing with the others.
pub fn check_rank_divergence(check: &TensorCheck<'_>, factor: f64, results: &mut CheckResults) {
    let iterations = iter_group_magnitudes(check).collect_vec();
    if iterations.len() >= MIN_DIVERGENCE_ITERATIONS {
        let get_element_count = |step: usize| check.row.get_cell(step).get(Stat::Count);
        let outliers = find_diverging_ranks(&iterations, factor, get_element_count);
        check.record_anomalies(AnomalyKind::OutlierRank, outliers, results);
    }
}

/// Iterates over the magnitudes of each iteration in which enough ranks have one.
fn iter_group_magnitudes(check: &TensorCheck<'_>) -> impl Iterator<Item = Vec<Sample>> {
    let groups = check.context.rank_groups.iter();
    let magnitudes = groups.map(|steps| check.collect_magnitudes(steps.iter().copied()));
    magnitudes.filter(|magnitudes| magnitudes.len() >= MIN_RANK_COUNT)
}
