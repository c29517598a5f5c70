//! Detects layers that are initialized to zero, such as a low-rank adapter.

use super::cell::StatisticsCell;
use super::row::StatisticsRow;
use super::run_series::RunSeries;
use dump_api::TensorRole;
use dump_core::model::{Io, Phase};
use dump_store::{Result, SeriesTensor, StatisticsSeries};
use itertools::Itertools;

/// The input slot of the weight in a matrix product or a convolution.
const WEIGHT_SLOT: u32 = 1;

/// Returns the steps that are iteration 0, are the only step of their timeline, and have a weight
/// that is all zeros. The dump then cannot show whether the zeros outlast the first update.
pub fn list_unresolved_initial_steps(series: &RunSeries<'_>) -> Result<Vec<usize>> {
    let single_steps = series.timelines.iter().filter(|timeline| timeline.len() == 1);
    let mut steps = single_steps.map(|timeline| timeline.start).collect_vec();
    steps.retain(|&step| series.get_step_id(step).iteration == Some(0));
    if steps.is_empty() {
        return Ok(steps);
    }
    let weights = series.statistics.tensors.iter().filter(|&tensor| is_weight(series, tensor));
    let weights = weights.map(|tensor| tensor.index).collect_vec();
    let mut unresolved_steps = Vec::new();
    for batch in StatisticsSeries::split_into_batches(&weights, steps.len()) {
        let grid = series.statistics.read_grid(&StatisticsCell::PLANES, batch, &steps)?;
        for (column, &step) in steps.iter().enumerate() {
            if (0..batch.len())
                .any(|row| StatisticsRow::new(&grid, row).get_cell(column).is_all_zero())
            {
                unresolved_steps.push(step);
            }
        }
    }
    Ok(unresolved_steps)
}

/// A kernel dump saves a parameter after the update, so its initial value is only in an input.
fn is_weight(series: &RunSeries<'_>, tensor: SeriesTensor<'_>) -> bool {
    let traits = series.roles.get_traits(tensor.index);
    let is_weight_input = (tensor.io(), tensor.slot) == (Io::Input, WEIGHT_SLOT)
        && traits.function.is_contraction()
        && traits.phase == Some(Phase::Forward);
    is_weight_input
        || (series.roles.has_role(tensor.index, TensorRole::Weight)
            && !series.roles.is_bias(tensor))
}
