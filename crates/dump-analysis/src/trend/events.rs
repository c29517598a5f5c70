//! Finds the spikes, drifts and outlier ranks of one tensor.

use super::tensor_track::TensorTrack;
use crate::series::{
    Anomaly, AnomalyKind, DRIFT_FACTOR, GROWTH_FACTOR, MAX_RISE_LENGTH, OUTLIER_FACTOR,
    SPIKE_FACTOR, Sample, find_drift, find_growth_or_collapse, find_significant_outliers,
    find_spikes,
};
use dump_api::{TensorRole, TrendEventKind};
use foldhash::HashMap;
use itertools::Itertools;
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub enum Event {
    Anomaly(Anomaly),
    /// The tensor is non-finite in `step`, and finite on at least half of the ranks.
    NonFiniteRank {
        step: usize,
    },
}

impl Event {
    pub fn get_step(self) -> usize {
        match self {
            Self::Anomaly(anomaly) => anomaly.change.position,
            Self::NonFiniteRank { step } => step,
        }
    }

    pub fn get_kind(self) -> TrendEventKind {
        let Self::Anomaly(anomaly) = self else { return TrendEventKind::Outlier };
        match anomaly.kind {
            AnomalyKind::Spike => TrendEventKind::Spike,
            AnomalyKind::Growth | AnomalyKind::Drift => TrendEventKind::Drift,
            AnomalyKind::OutlierRank => TrendEventKind::Outlier,
        }
    }

    fn get_criterion_name(self) -> &'static str {
        match self {
            Self::Anomaly(anomaly) => anomaly.kind.get_criterion_name(),
            Self::NonFiniteRank { .. } => "non_finite_on_minority_of_ranks",
        }
    }
}

/// Finds the events in `timelines`, which belong to one execution.
pub fn find_events(
    track: &TensorTrack<'_>,
    reference: Option<&TensorTrack<'_>>,
    timelines: &[Range<usize>],
) -> Vec<Event> {
    let is_weight = track.series.roles.has_role(track.tensor, TensorRole::Weight);
    let mut events = find_first_outliers(track, timelines, is_weight);
    for timeline in timelines {
        let anomalies = find_timeline_anomalies(track, reference, timeline.clone(), is_weight);
        events.extend(anomalies.into_iter().map(Event::Anomaly));
    }
    for event in &events {
        tracing::debug!(criterion = event.get_criterion_name(), ?event, "trend event");
    }
    events
}

/// Finds the spikes, and either the drift from `reference` or, without one, the growth.
fn find_timeline_anomalies(
    track: &TensorTrack<'_>,
    reference: Option<&TensorTrack<'_>>,
    timeline: Range<usize>,
    is_weight: bool,
) -> Vec<Anomaly> {
    let rank = track.series.get_step_id(timeline.start).rank;
    let magnitudes = track.collect_magnitudes(timeline);
    let spikes = find_spikes(&magnitudes, SPIKE_FACTOR);
    let (kind, persistent_change) = if let Some(reference) = reference {
        let reference_magnitudes =
            reference.collect_magnitudes(reference.series.find_counterpart_timeline(rank));
        let ratios =
            track.series.compute_ratios(&magnitudes, reference.series, &reference_magnitudes);
        (AnomalyKind::Drift, find_drift(&ratios, DRIFT_FACTOR))
    } else {
        (AnomalyKind::Growth, find_growth_or_collapse(&magnitudes, GROWTH_FACTOR, is_weight))
    };

    let mut anomalies =
        spikes.iter().map(|&change| Anomaly { kind: AnomalyKind::Spike, change }).collect_vec();
    // A spike that persists is not reported a second time as a drift.
    if let Some(change) = persistent_change
        && spikes.iter().all(|spike| spike.position.abs_diff(change.position) > MAX_RISE_LENGTH)
    {
        anomalies.push(Anomaly { kind, change });
    }
    anomalies
}

/// Finds the outlier ranks of the first iteration that has any.
fn find_first_outliers(
    track: &TensorTrack<'_>,
    timelines: &[Range<usize>],
    are_replicas: bool,
) -> Vec<Event> {
    let get_iteration = |step: &usize| track.series.get_iteration(*step);
    let steps = timelines.iter().cloned().flatten();
    let steps = steps.filter(|&step| track.get_cell(step).is_present());
    let steps = steps.sorted_by_key(get_iteration).collect_vec();
    let magnitudes = track.collect_magnitudes(steps.iter().copied());
    let magnitude_by_step: HashMap<usize, Sample> =
        magnitudes.into_iter().map(|sample| (sample.position, sample)).collect();

    let groups = steps.chunk_by(|a, b| get_iteration(a) == get_iteration(b));
    let collect_magnitudes = |steps: &[usize]| {
        steps.iter().filter_map(|step| magnitude_by_step.get(step)).copied().collect_vec()
    };
    let iterations = groups.clone().map(collect_magnitudes).collect_vec();
    let get_rank = |step: usize| track.series.get_step_id(step).rank;

    for (index, rank_steps) in groups.enumerate() {
        let non_finite_steps = rank_steps.iter().filter(|&&step| !track.get_cell(step).is_finite());
        let events = non_finite_steps.map(|&step| Event::NonFiniteRank { step }).collect_vec();
        if !events.is_empty() && events.len() * 2 <= rank_steps.len() {
            return events;
        }
        let outliers =
            find_significant_outliers(&iterations, index, OUTLIER_FACTOR, are_replicas, get_rank);
        if !outliers.is_empty() {
            let kind = AnomalyKind::OutlierRank;
            let anomalies = outliers.into_iter().map(|change| Anomaly { kind, change });
            return anomalies.map(Event::Anomaly).collect();
        }
    }
    Vec::new()
}
