//! Builds the line of one rank, with min-max downsampling that keeps spikes and non-finite values.

use super::tensor_track::TensorTrack;
use dump_api::{Float, SpanQuery, TrendLine};
use itertools::{Itertools, MinMaxResult};
use std::ops::Range;

/// At two points for each bucket, this is about one point for each pixel of a chart.
pub const MAX_BUCKETS_PER_LINE: usize = 600;
/// A bucket contributes its minimum and its maximum.
const POINTS_PER_BUCKET: usize = 2;

/// What one iteration contributes to a line.
#[derive(Clone, Copy)]
pub struct LinePoint {
    pub iteration: u32,
    /// Not finite if it is unknown.
    pub value: f64,
    /// The NaN or Inf that the iteration holds.
    pub non_finite: Option<f64>,
}

pub struct SampledLine {
    pub line: TrendLine,
    pub is_downsampled: bool,
}

/// Returns `None` if no step of `timeline` within `span` has the tensor.
pub fn build_line(
    track: &TensorTrack<'_>,
    timeline: Range<usize>,
    span: SpanQuery,
    max_bucket_count: usize,
) -> Option<SampledLine> {
    let series = track.series;
    let steps = timeline.filter(|&step| track.get_cell(step).is_present());
    let steps = steps.filter(|&step| span.contains(series.get_iteration(step))).collect_vec();
    let rank = series.get_step_id(*steps.first()?).rank;
    let points = steps.into_iter().map(|step| LinePoint {
        iteration: series.get_iteration(step),
        value: track.get_cell(step).get(track.stat),
        non_finite: track.get_cell(step).find_non_finite_value(),
    });
    Some(downsample_line(rank, &points.collect_vec(), max_bucket_count))
}

/// `points` are in ascending order of iteration.
pub fn downsample_line(rank: u32, points: &[LinePoint], max_bucket_count: usize) -> SampledLine {
    let is_downsampled = points.len() > POINTS_PER_BUCKET * max_bucket_count;
    let bucket_length = if is_downsampled { points.len().div_ceil(max_bucket_count) } else { 1 };
    let mut line = TrendLine { rank, points: Vec::new(), non_finite: Vec::new() };
    for bucket in points.chunks(bucket_length) {
        append_extremes(bucket, &mut line.points);
        let non_finite_points =
            bucket.iter().filter_map(|point| Some((point.iteration, Float(point.non_finite?))));
        line.non_finite.extend(non_finite_points.unique_by(|(_, value)| value.0.to_bits()));
    }
    SampledLine { line, is_downsampled }
}

/// Appends the finite minimum and maximum of `bucket`, in order of iteration.
fn append_extremes(bucket: &[LinePoint], points: &mut Vec<(u32, Float)>) {
    let finite_points = bucket.iter().filter(|point| point.value.is_finite());
    let finite_points = finite_points.map(|point| (point.iteration, Float(point.value)));
    match finite_points.minmax_by(|(_, a), (_, b)| a.0.total_cmp(&b.0)) {
        MinMaxResult::NoElements => {}
        MinMaxResult::OneElement(point) => points.push(point),
        MinMaxResult::MinMax(min, max) => {
            points.extend(if min.0 < max.0 { [min, max] } else { [max, min] })
        }
    }
}
