//! The loss and the global gradient norm over the iterations.
//!
//! Each rank has its own lines. Whether the ranks hold replicas or shards of the weights is not
//! known here, so their norms are not combined.

use super::lines::{LinePoint, MAX_BUCKETS_PER_LINE, downsample_line};
use crate::series::{
    RunSeries, SeriesRuns, StatisticsRow, compute_loss_scales, may_carry_loss_scale,
};
use crate::tensor_rows::{find_source_line, locate_tensor};
use dump_api::{LinkedTensor, TrainingCurves, TrendLine};
use dump_core::Stat;
use dump_graph::StepGraph;
use dump_graph::loss::find_unscaled_loss;
use dump_store::{Plane, Result, StatisticsSeries};
use itertools::Itertools;
use std::ops::Range;

/// A chart has this many colors for series. It also bounds the steps that are loaded.
const MAX_RANK_COUNT: usize = 6;

pub fn query_training_curves(runs: SeriesRuns<'_>) -> Result<TrainingCurves> {
    runs.query_series(|series, _| {
        let pending_steps = series.statistics.pending_step_count;
        let mut curves = TrainingCurves { pending_steps, ..TrainingCurves::default() };
        let mut loss_scales = None;
        for timeline in select_timelines(series) {
            let step_id = series.get_step_id(timeline.start);
            curves.execution = step_id.execution;
            curves.ranks.push(step_id.rank);
            if let Some(loss) = find_loss(series, timeline.clone())?
                && let Some(line) = read_loss(series, timeline.clone(), &loss)?
            {
                curves.loss.push(line);
                curves.loss_tensor.get_or_insert(loss);
            }
            let gradients = list_gradients(series, timeline.clone())?;
            if loss_scales.is_none()
                && gradients.iter().any(|&tensor| may_carry_loss_scale(series, tensor))
            {
                loss_scales = Some(compute_loss_scales(series)?);
            }
            if let Some(line) =
                read_gradient_norm(series, timeline, &gradients, loss_scales.as_deref())?
            {
                if curves.gradient_norm.is_empty() {
                    curves.gradient_count = gradients.len() as u64;
                }
                curves.gradient_norm.push(line);
            }
        }
        Ok(curves)
    })
}

/// Returns evenly spaced timelines of the latest execution. The last rank is among them, because
/// in a pipeline only the last stage has the loss.
fn select_timelines(series: &RunSeries<'_>) -> Vec<Range<usize>> {
    let get_execution = |timeline: &&Range<usize>| series.get_step_id(timeline.start).execution;
    let timelines = series.timelines.iter().max_set_by_key(get_execution);
    let count = timelines.len().min(MAX_RANK_COUNT);
    let indices = (0..count).map(|index| index * (timelines.len() - 1) / (count - 1).max(1));
    indices.map(|index| timelines[index].clone()).collect()
}

/// Finds the loss in the second step of `timeline`, or else in the first or the last. The first
/// step may have calls that no later one has, which shifts the numbers in the names of API calls.
fn find_loss(series: &RunSeries<'_>, timeline: Range<usize>) -> Result<Option<LinkedTensor>> {
    let candidates = [timeline.start + 1, timeline.start, timeline.end - 1].into_iter();
    for step in candidates.filter(|step| timeline.contains(step)).unique() {
        let graph = StepGraph::new(series.store, series.load_step(step)?);
        if let Some(loss) = find_unscaled_loss(&graph) {
            let tensor = graph.get_tensor(loss);
            return Ok(Some(LinkedTensor {
                location: locate_tensor(&graph, tensor),
                source: find_source_line(graph.structure(), tensor.call()),
                non_finite: tensor.infer_non_finite(),
                is_exact: false,
            }));
        }
    }
    Ok(None)
}

fn read_loss(
    series: &RunSeries<'_>,
    timeline: Range<usize>,
    loss: &LinkedTensor,
) -> Result<Option<TrendLine>> {
    let Some(tensor) = series.statistics.tensors.find(loss.location.tensor_id) else {
        return Ok(None);
    };
    let steps = timeline.collect_vec();
    let stats = [Stat::Max, Stat::Min, Stat::Mean];
    let planes =
        stats.into_iter().chain([Stat::Count]).map(Plane::Stat).chain([Plane::State]).collect_vec();
    let grid = series.statistics.read_grid(&planes, &[tensor.index], &steps)?;
    let mut points = Vec::new();
    for (column, &step) in steps.iter().enumerate() {
        let cell = StatisticsRow::new(&grid, 0).get_cell(column);
        // In another step, the same name can belong to a call that is not the loss.
        if cell.is_present() && cell.get(Stat::Count) == 1.0 {
            let value =
                stats.map(|stat| cell.get(stat)).into_iter().find(|value| value.is_finite());
            points.push(LinePoint {
                iteration: series.get_iteration(step),
                value: value.unwrap_or(f64::NAN),
                non_finite: cell.find_non_finite_value(),
            });
        }
    }
    Ok(build_nonempty_line(loss.location.rank, &points))
}

/// Lists the gradient of each weight that `timeline` has, in ascending order.
fn list_gradients(series: &RunSeries<'_>, timeline: Range<usize>) -> Result<Vec<usize>> {
    let rank = series.get_step_id(timeline.start).rank;
    let weights = series.roles.get_weights().iter().filter(|weight| weight.is_on_rank(rank));
    let gradients = weights.filter_map(|weight| weight.gradient).sorted_unstable().dedup();
    series.statistics.filter_present_tensors(timeline, &gradients.collect_vec())
}

/// `loss_scales` is by step. The norm of a step is unknown if that of any of its gradients is.
fn read_gradient_norm(
    series: &RunSeries<'_>,
    timeline: Range<usize>,
    gradients: &[usize],
    loss_scales: Option<&[f64]>,
) -> Result<Option<TrendLine>> {
    let rank = series.get_step_id(timeline.start).rank;
    let steps = timeline.collect_vec();
    // The value of a point is a sum of squares until every batch is read.
    let mut points: Vec<Option<LinePoint>> = vec![None; steps.len()];
    for batch in StatisticsSeries::split_into_batches(gradients, steps.len()) {
        series.task.check_cancelled()?;
        let grid =
            series.statistics.read_grid(&[Plane::State, Plane::Stat(Stat::L2)], batch, &steps)?;
        for (row, &tensor) in batch.iter().enumerate() {
            let scales = if may_carry_loss_scale(series, tensor) { loss_scales } else { None };
            for (column, &step) in steps.iter().enumerate() {
                let cell = StatisticsRow::new(&grid, row).get_cell(column);
                if !cell.is_present() {
                    continue;
                }
                let iteration = series.get_iteration(step);
                let point = points[column].get_or_insert(LinePoint {
                    iteration,
                    value: 0.0,
                    non_finite: None,
                });
                point.value +=
                    (cell.get_norm() / scales.map_or(1.0, |scales| scales[step])).powi(2);
                if let Some(value) = cell.find_non_finite_value() {
                    // A NaN takes precedence over an Inf, as it does in the sum.
                    point.non_finite = Some(point.non_finite.unwrap_or(0.0) + value.abs());
                    point.value = f64::NAN;
                }
            }
        }
    }
    let points =
        points.into_iter().flatten().map(|point| LinePoint { value: point.value.sqrt(), ..point });
    Ok(build_nonempty_line(rank, &points.collect_vec()))
}

fn build_nonempty_line(rank: u32, points: &[LinePoint]) -> Option<TrendLine> {
    let line = downsample_line(rank, points, MAX_BUCKETS_PER_LINE).line;
    if line.points.is_empty() && line.non_finite.is_empty() { None } else { Some(line) }
}
