//! Counts the weights that change in each step.

use super::row::StatisticsRow;
use super::run_series::RunSeries;
use dump_api::TensorRole;
use dump_store::{Result, StatisticsSeries};

/// How the statistics of the weights differ from those in the previous step of the timeline.
#[derive(Clone, Copy, Default)]
pub struct UpdateCounts {
    /// Whether any weight changed, including biases and frozen weights.
    pub has_change: bool,
    /// Counts only trainable weights that are not biases, as does `unchanged_count`.
    pub changed_count: usize,
    pub unchanged_count: usize,
}

/// Returns the counts of each step. The first step of a timeline has no change.
pub fn count_weight_updates(series: &RunSeries<'_>) -> Result<Vec<UpdateCounts>> {
    let weights = series.roles.list_tensors(TensorRole::Weight);
    let mut counts_by_step = vec![UpdateCounts::default(); series.get_step_count()];
    for batch in StatisticsSeries::split_into_batches(&weights, series.get_step_count()) {
        series.task.check_cancelled()?;
        let grid = series.read_all_steps(batch)?;
        for (row_index, &tensor) in batch.iter().enumerate() {
            let row = StatisticsRow::new(&grid, row_index);
            let is_counted = !series.roles.is_bias(series.get_tensor(tensor))
                && series.roles.iter_weights_of(tensor).any(|weight| !weight.is_frozen);
            for step in series.timelines.iter().flat_map(|timeline| timeline.clone().skip(1)) {
                let Some(is_changed) = row.get_cell(step).differs_from(row.get_cell(step - 1))
                else {
                    continue;
                };
                let counts = &mut counts_by_step[step];
                counts.has_change |= is_changed;
                if is_counted && is_changed {
                    counts.changed_count += 1;
                } else if is_counted {
                    counts.unchanged_count += 1;
                }
            }
        }
    }
    Ok(counts_by_step)
}
