//! A heat map of tensors by iterations.

use super::heat_map_row::downsample_row;
use super::selection::{select_stat, select_steps};
use crate::name_filter::NameFilter;
use crate::series::{RunSeries, SeriesRuns, StatisticsRow, TensorLabeler};
use dump_api::{SpanQuery, StatQuery, StepId, TrendAxes, TrendMapQuery};
use dump_core::Stat;
use dump_core::values::Tile;
use dump_store::{MemorySize, Plane, Result, StatisticsSeries};
use itertools::Itertools;
use rayon::prelude::*;
use std::sync::Arc;

/// The most rows and the most columns of cells, which leaves each cell a few pixels.
const MAX_CELLS_PER_AXIS: u64 = 320;
/// Bounds the rows that are in memory at one time, while every thread has work.
const BATCHES_PER_THREAD: usize = 4;
/// A cell holds an f64 and a byte of non-finite flags.
const CELL_BYTES: usize = 9;
/// An estimate of the size of a row's label.
const LABEL_BYTES: usize = 256;

pub struct TrendMap {
    pub tile: Tile,
    pub axes: TrendAxes,
}

impl MemorySize for TrendMap {
    fn memory_bytes(&self) -> usize {
        self.tile.values.len() * CELL_BYTES
            + self.axes.rows.len() * LABEL_BYTES
            + size_of_val(&*self.axes.iterations)
    }
}

/// Returns the heat map of the timeline of `step_id`. A cell that covers several values shows the
/// one of largest magnitude, and any NaN or Inf.
pub fn query_heat_map(
    runs: SeriesRuns<'_>,
    step_id: StepId,
    query: &TrendMapQuery,
    span: SpanQuery,
    stat: StatQuery,
) -> Result<Arc<TrendMap>> {
    runs.query_series(|series, _| {
        let key = (series.version, step_id.execution, step_id.rank, query, span, stat);
        runs.store.caches.get_or_compute(key, || build_map(series, step_id, query, span, stat))
    })
}

fn build_map(
    series: &RunSeries<'_>,
    step_id: StepId,
    query: &TrendMapQuery,
    span: SpanQuery,
    stat: StatQuery,
) -> Result<TrendMap> {
    let steps = select_steps(series, step_id, span);
    let labeler = TensorLabeler::from_timeline(series, step_id)?;
    let tensors = select_tensors(series, &labeler, step_id, query)?;
    let stat = select_stat(series, stat, &tensors, step_id)?;
    let mut tile = Tile::new([tensors.len() as u64, steps.len() as u64], [MAX_CELLS_PER_AXIS; 2]);
    let reader = RowReader {
        series,
        steps: &steps,
        stat,
        is_relative: !query.absolute && !stat.is_count(),
        group_length: tile.step[1] as usize,
    };

    // Each row of cells is labeled with its tensor of the greatest peak.
    let mut peaks = vec![f64::NEG_INFINITY; tile.row_count()];
    let mut labeled_positions = vec![0; tile.row_count()];
    // Reading is fastest in ascending order of tensor.
    let positions = (0..tensors.len()).sorted_unstable_by_key(|&position| tensors[position]);
    let requests = positions.map(|position| (tensors[position], position)).collect_vec();
    let batches = StatisticsSeries::split_into_batches(&requests, steps.len());
    for batches in batches.chunks(BATCHES_PER_THREAD * rayon::current_num_threads()) {
        let rows: Result<Vec<_>> = batches.par_iter().map(|batch| reader.read(batch)).collect();
        for row in rows?.into_iter().flatten() {
            for &(column, value) in &row.cells {
                tile.add(row.position as u64 * steps.len() as u64 + column as u64, &[value]);
            }
            let tile_row = row.position / tile.step[0] as usize;
            if row.peak.total_cmp(&peaks[tile_row]).is_gt() {
                peaks[tile_row] = row.peak;
                labeled_positions[tile_row] = row.position;
            }
        }
    }
    let labeled_tensors = labeled_positions.into_iter().map(|position| tensors[position]);
    let axes = TrendAxes {
        rows: labeled_tensors.map(|tensor| labeler.build_label(tensor)).collect(),
        iterations: steps.iter().map(|&step| series.get_iteration(step)).collect(),
        pending_steps: series.statistics.pending_step_count,
    };
    Ok(TrendMap { tile, axes })
}

/// Returns the tensors of the timeline of `step_id` that match `query`, in execution order.
fn select_tensors(
    series: &RunSeries<'_>,
    labeler: &TensorLabeler<'_>,
    step_id: StepId,
    query: &TrendMapQuery,
) -> Result<Vec<usize>> {
    let filter = NameFilter::new(&query.name, false)?;
    let mut tensors = Vec::new();
    for tensor in series.statistics.tensors.iter() {
        let Some(role) = series.roles.get_role(tensor.index) else { continue };
        if query.role.is_some_and(|requested| requested != role) {
            continue;
        }
        if query.name.is_empty()
            || filter.matches_names(&[
                tensor.op_name(),
                tensor.op_type(),
                labeler.get_readable_name(tensor).as_str(),
            ])
        {
            tensors.push(tensor.index);
        }
    }
    let mut tensors = series
        .statistics
        .filter_present_tensors(series.statistics.find_timeline(step_id), &tensors)?;
    tensors.sort_by_key(|&tensor| series.get_tensor(tensor).execution_index);
    let start = query.top.unwrap_or(0) as usize;
    let end = query.bottom.map_or(usize::MAX, |bottom| bottom as usize + 1);
    Ok(tensors.into_iter().take(end).skip(start).collect())
}

/// The downsampled values of one tensor.
struct MapRow {
    /// The tensor's position on the vertical axis.
    position: usize,
    /// Pairs of a position on the horizontal axis and a value.
    cells: Vec<(usize, f64)>,
    /// The largest magnitude in `cells`, which is NaN if any value is, and -1 if there is none.
    peak: f64,
}

struct RowReader<'a> {
    series: &'a RunSeries<'a>,
    steps: &'a [usize],
    stat: Stat,
    is_relative: bool,
    /// The number of steps in one cell.
    group_length: usize,
}

impl RowReader<'_> {
    /// `batch` holds pairs of a tensor and its position on the vertical axis.
    fn read(&self, batch: &[(usize, usize)]) -> Result<Vec<MapRow>> {
        self.series.task.check_cancelled()?;
        let statistics = self.series.statistics;
        let tensors = batch.iter().map(|&(tensor, _)| tensor).collect_vec();
        let grid = statistics.read_grid(&[Plane::Stat(self.stat)], &tensors, self.steps)?;
        // Few steps have a non-finite value, so the states of the others are not read.
        let (non_finite_columns, non_finite_steps): (Vec<usize>, Vec<usize>) = (0..)
            .zip(self.steps.iter().copied())
            .filter(|(_, step)| statistics.non_finite_step_indices.binary_search(step).is_ok())
            .unzip();
        let states = statistics.read_grid(&[Plane::State], &tensors, &non_finite_steps)?;

        let mut rows = Vec::new();
        for (row_index, &(_, position)) in batch.iter().enumerate() {
            let values = grid.get_row(self.stat, row_index);
            let mut cells = downsample_row(values, self.is_relative, self.group_length);
            let state_row = StatisticsRow::new(&states, row_index);
            let non_finite_cells =
                non_finite_columns.iter().enumerate().filter_map(|(state_column, column)| {
                    let value = state_row.get_cell(state_column).find_non_finite_value()?;
                    Some((column - column % self.group_length, value))
                });
            cells.extend(
                non_finite_cells.dedup_by(|a, b| a.0 == b.0 && a.1.to_bits() == b.1.to_bits()),
            );
            rows.push(MapRow { position, peak: compute_peak(&cells), cells });
        }
        Ok(rows)
    }
}

fn compute_peak(cells: &[(usize, f64)]) -> f64 {
    // -Inf is almost always a mask, which must not displace the other tensors of its row of cells.
    let magnitudes =
        cells.iter().map(|&(_, value)| if value == f64::NEG_INFINITY { 0.0 } else { value.abs() });
    magnitudes.max_by(f64::total_cmp).unwrap_or(-1.0)
}
