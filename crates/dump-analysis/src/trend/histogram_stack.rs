//! The histograms of one tensor over iterations.

use super::selection::{select_steps, select_tensor};
use crate::series::{RunSeries, SeriesRuns};
use dump_api::{HistogramLayer, HistogramStack, SpanQuery, StepId};
use dump_core::Stat;
use dump_core::model::TensorKey;
use dump_core::values::{HistogramBuilder, Histograms};
use dump_store::{Error, Plane, Result, StatisticsGrid};
use itertools::Itertools;

/// The most iterations whose values are read, which bounds the time of a request.
const MAX_LAYER_COUNT: usize = 64;

/// Returns the histograms of the tensor `key` in the timeline of `step_id`, with common bins.
pub fn query_histograms(
    runs: SeriesRuns<'_>,
    step_id: StepId,
    key: TensorKey,
    span: SpanQuery,
) -> Result<HistogramStack> {
    runs.query_series(|series, _| {
        let tensor = select_tensor(series, key)?;
        let steps = select_steps(series, step_id, span);
        let planes = [Plane::State, Plane::Stat(Stat::Min), Plane::Stat(Stat::Max)];
        let grid = series.statistics.read_grid(&planes, &[tensor], &steps)?;
        let has_values = series.get_tensor(tensor).has_values;
        let columns = (0..steps.len()).filter(|&column| grid.get_state(0, column).is_some());
        let columns = if has_values { columns.collect() } else { Vec::new() };
        let sampled_columns = sample_evenly(&columns);
        let range = compute_finite_range(&grid, &sampled_columns);

        let mut layers = Vec::new();
        for column in sampled_columns {
            let (histograms, problem) = match bin_values(series, steps[column], key, range) {
                Ok(histograms) => (histograms, None),
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                Err(error) => (Histograms::default(), Some(error.to_string())),
            };
            layers.push(HistogramLayer {
                iteration: series.get_iteration(steps[column]),
                linear: histograms.linear,
                exponent: histograms.exponent,
                non_finite: grid.get_state(0, column).unwrap_or_default(),
                error: problem,
            });
        }
        Ok(HistogramStack { layers, iteration_count: columns.len() as u32 })
    })
}

/// Returns at most [`MAX_LAYER_COUNT`] of `columns`, including the first and the last.
fn sample_evenly(columns: &[usize]) -> Vec<usize> {
    if columns.len() <= MAX_LAYER_COUNT {
        return columns.to_vec();
    }
    let layers = 0..MAX_LAYER_COUNT;
    layers.map(|layer| columns[layer * (columns.len() - 1) / (MAX_LAYER_COUNT - 1)]).collect()
}

/// Returns the least and the greatest finite extreme in `columns`, or zeros if there is none.
fn compute_finite_range(grid: &StatisticsGrid, columns: &[usize]) -> (f64, f64) {
    let extremes = columns
        .iter()
        .flat_map(|&column| [grid.get(Stat::Min, 0, column), grid.get(Stat::Max, 0, column)]);
    extremes.filter(|extreme| extreme.is_finite()).minmax().into_option().unwrap_or_default()
}

fn bin_values(
    series: &RunSeries<'_>,
    step: usize,
    key: TensorKey,
    (min, max): (f64, f64),
) -> Result<Histograms> {
    series.task.check_cancelled()?;
    let step = series.load_step(step)?;
    let reader = series.store.tensors.open_tensor(&step, step.find_tensor(key)?)?;
    let mut binner = HistogramBuilder::new(min, max);
    reader
        .create_cursor()
        .scan_blocks(0..reader.layout.element_count(), |_, block| binner.add(block, 1))
        .map_err(|error| reader.create_error(error))?;
    Ok(binner.finish())
}
