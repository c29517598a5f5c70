//! Resolves the tensor, the steps and the statistic that a query selects.

use crate::series::RunSeries;
use dump_api::{SpanQuery, StatQuery, StepId, message};
use dump_core::Stat;
use dump_core::model::TensorKey;
use dump_store::{Error, Plane, Result};
use itertools::Itertools;

/// The candidates for the default statistic, in order of preference.
const DEFAULT_STATS: [Stat; 4] = [Stat::L2, Stat::Max, Stat::Mean, Stat::Min];
/// The number of tensors that are read to find the recorded statistics. A dump's configuration
/// applies to all its tensors, so a few are sufficient.
const MAX_PROBED_TENSORS: usize = 16;

pub fn select_tensor(series: &RunSeries<'_>, key: TensorKey) -> Result<usize> {
    match series.statistics.tensors.find(key) {
        Some(tensor) => Ok(tensor.index),
        None => Err(Error::NotFound(message!(
            "trend.tensor_not_found",
            "no indexed iteration of %{run} has this tensor",
            run = series.run.name,
        ))),
    }
}

/// Returns the steps within `span` of the timeline of `step_id`.
pub fn select_steps(series: &RunSeries<'_>, step_id: StepId, span: SpanQuery) -> Vec<usize> {
    let timeline = series.statistics.find_timeline(step_id);
    timeline.filter(|&step| span.contains(series.get_iteration(step))).collect()
}

/// Returns the requested statistic, or else the first of [`DEFAULT_STATS`] that is recorded for
/// `tensors` in the timeline of `step_id`.
pub fn select_stat(
    series: &RunSeries<'_>,
    requested: StatQuery,
    tensors: &[usize],
    step_id: StepId,
) -> Result<Stat> {
    if let Some(stat) = requested.stat {
        return Ok(stat);
    }
    let tensors = &tensors[..tensors.len().min(MAX_PROBED_TENSORS)];
    let steps = series.statistics.find_timeline(step_id).collect_vec();
    let grid = series.statistics.read_grid(&DEFAULT_STATS.map(Plane::Stat), tensors, &steps)?;
    let is_recorded = |&stat: &Stat| {
        (0..tensors.len()).flat_map(|row| grid.get_row(stat, row)).any(|value| !value.is_nan())
    };
    Ok(DEFAULT_STATS.into_iter().find(is_recorded).unwrap_or(Stat::L2))
}
