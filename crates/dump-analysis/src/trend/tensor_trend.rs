//! The trend of one tensor, with a line for each rank.

use super::events::{Event, find_events};
use super::lines::{MAX_BUCKETS_PER_LINE, SampledLine, build_line};
use super::messages::describe_event;
use super::selection::{select_stat, select_tensor};
use super::tensor_track::TensorTrack;
use crate::compare::Sides;
use crate::series::{RunSeries, SeriesRuns, TensorLabeler, find_counterparts};
use dump_api::{SpanQuery, StatQuery, StepId, Trend, TrendEvent, TrendEventKind};
use dump_core::model::TensorKey;
use dump_store::Result;
use itertools::Itertools;
use std::ops::Range;

/// The buckets that the lines of the unselected ranks share. It bounds the size of a response.
const SHARED_BUCKET_COUNT: usize = 4096;
/// Keeps a line recognizable in a run with more than 512 ranks.
const MIN_BUCKETS_PER_LINE: usize = 8;
/// The number of events that fit in the list below a chart.
const MAX_EVENT_COUNT: usize = 6;

/// Events with the same key are listed once.
#[derive(Clone, PartialEq, Eq, Hash)]
enum EventKey {
    Spike { iteration: u32 },
    Drift,
    OutlierRank { rank: u32 },
}

/// Returns the trend of the tensor `key` in the execution of `step_id`.
pub fn query_tensor_trend(
    runs: SeriesRuns<'_>,
    step_id: StepId,
    key: TensorKey,
    span: SpanQuery,
    stat: StatQuery,
) -> Result<Trend> {
    runs.query_series(|series, reference| {
        let tensor = select_tensor(series, key)?;
        let stat = select_stat(series, stat, &[tensor], step_id)?;
        let track = TensorTrack::read(series, tensor, stat)?;
        let mut reference_track = None;
        if let Some(reference) = reference
            && let timeline = series.statistics.find_timeline(step_id)
            && !timeline.is_empty()
            && let Some(&counterpart) =
                find_counterparts(Sides::new(series, reference), timeline, &[tensor])?.get(&tensor)
        {
            reference_track = Some(TensorTrack::read(reference, counterpart, stat)?);
        }

        let mut timelines = series.timelines.clone();
        timelines.retain(|steps| series.get_step_id(steps.start).execution == step_id.execution);
        let lines = build_rank_lines(&track, &timelines, span, step_id.rank);
        let reference_line = reference_track.as_ref().and_then(|track| {
            let timeline = track.series.find_counterpart_timeline(step_id.rank);
            build_line(track, timeline, span, MAX_BUCKETS_PER_LINE)
        });
        let events = find_events(&track, reference_track.as_ref(), &timelines);
        Ok(Trend {
            tensor: TensorLabeler::from_timeline(series, step_id)?.build_label(tensor),
            stat,
            is_downsampled: lines.iter().any(|sampled| sampled.is_downsampled),
            lines: lines.into_iter().map(|sampled| sampled.line).collect(),
            reference: reference_line.map(|sampled| sampled.line),
            events: select_events(series, events, span, step_id.rank),
            pending_steps: series.statistics.pending_step_count,
        })
    })
}

fn build_rank_lines(
    track: &TensorTrack<'_>,
    timelines: &[Range<usize>],
    span: SpanQuery,
    selected_rank: u32,
) -> Vec<SampledLine> {
    let unselected_bucket_count = (SHARED_BUCKET_COUNT / timelines.len().max(1))
        .clamp(MIN_BUCKETS_PER_LINE, MAX_BUCKETS_PER_LINE);
    let mut lines = Vec::new();
    for timeline in timelines {
        let is_selected = track.series.get_step_id(timeline.start).rank == selected_rank;
        let bucket_count = if is_selected { MAX_BUCKETS_PER_LINE } else { unselected_bucket_count };
        lines.extend(build_line(track, timeline.clone(), span, bucket_count));
    }
    lines
}

/// Returns the first distinct events within `span`. Ranks that share a gradient also share its
/// spikes, and the event of `selected_rank` then represents them.
fn select_events(
    series: &RunSeries<'_>,
    events: Vec<Event>,
    span: SpanQuery,
    selected_rank: u32,
) -> Vec<TrendEvent> {
    let events = events.into_iter().map(|event| TrendEvent {
        kind: event.get_kind(),
        rank: series.get_step_id(event.get_step()).rank,
        iteration: series.get_iteration(event.get_step()),
        message: describe_event(event),
    });
    events
        .filter(|event| span.contains(event.iteration))
        .sorted_by_key(|event| (event.iteration, event.rank != selected_rank))
        .unique_by(|event| match event.kind {
            TrendEventKind::Spike => EventKey::Spike { iteration: event.iteration },
            TrendEventKind::Drift => EventKey::Drift,
            TrendEventKind::Outlier => EventKey::OutlierRank { rank: event.rank },
        })
        .take(MAX_EVENT_COUNT)
        .collect()
}
