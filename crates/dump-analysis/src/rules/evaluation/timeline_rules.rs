//! The rules on the magnitude of a tensor over the steps of a timeline.

use super::tensor_check::TensorCheck;
use crate::rules::findings::{CheckResults, SkipReason};
use crate::series::{
    AnomalyKind, ChangePoint, MIN_DRIFT_SAMPLES, MIN_SPIKE_SAMPLES, Sample, find_drift,
    find_growth_or_collapse, find_spikes,
};
use dump_core::Stat;
use std::ops::Range;

/// In a dynamic model, one call index can be a different operator in each step. A rise is no spike
/// if the element count changes by more than this factor at the same time.
const MAX_ELEMENT_COUNT_FACTOR: f64 = 2.0;

/// The magnitudes of a tensor in one timeline.
struct Timeline {
    index: usize,
    steps: Range<usize>,
    magnitudes: Vec<Sample>,
}

pub fn check_spikes(check: &TensorCheck<'_>, factor: f64, results: &mut CheckResults) {
    search_timelines(check, AnomalyKind::Spike, results, |timeline| {
        require_samples(check, timeline, &timeline.magnitudes, MIN_SPIKE_SAMPLES)?;
        let mut spikes = find_spikes(&timeline.magnitudes, factor);
        spikes.retain(|spike| keeps_element_count(check, &timeline.magnitudes, spike.position));
        Ok(spikes)
    });
}

pub fn check_growth(check: &TensorCheck<'_>, factor: f64, results: &mut CheckResults) {
    search_timelines(check, AnomalyKind::Growth, results, |timeline| {
        require_samples(check, timeline, &timeline.magnitudes, MIN_DRIFT_SAMPLES)?;
        Ok(Vec::from_iter(find_growth_or_collapse(&timeline.magnitudes, factor, check.is_weight())))
    });
}

pub fn check_drift(check: &TensorCheck<'_>, factor: f64, results: &mut CheckResults) {
    let context = check.context;
    search_timelines(check, AnomalyKind::Drift, results, |timeline| {
        require_samples(check, timeline, &timeline.magnitudes, MIN_DRIFT_SAMPLES)?;
        let reference_row =
            check.reference_rows.and_then(|rows| rows.find_row(timeline.index, check.tensor));
        let Some((reference, reference_row)) = context.reference.zip(reference_row) else {
            return Err(SkipReason::MissingReference);
        };
        let reference_steps = context.reference_timelines[timeline.index].clone();
        let reference_magnitudes = reference_row.collect_magnitudes(reference_steps);
        let ratios =
            context.series.compute_ratios(&timeline.magnitudes, reference, &reference_magnitudes);
        require_samples(check, timeline, &ratios, MIN_DRIFT_SAMPLES)?;
        Ok(Vec::from_iter(find_drift(&ratios, factor)))
    });
}

/// Applies `search` to each timeline that has the tensor.
fn search_timelines(
    check: &TensorCheck<'_>,
    kind: AnomalyKind,
    results: &mut CheckResults,
    search: impl Fn(&Timeline) -> Result<Vec<ChangePoint>, SkipReason>,
) {
    for (index, steps) in check.context.series.timelines.iter().cloned().enumerate() {
        if !steps.clone().any(|step| check.covers_cell(step)) {
            continue;
        }
        let magnitudes = check.collect_magnitudes(steps.clone());
        match search(&Timeline { index, steps, magnitudes }) {
            Ok(changes) => check.record_anomalies(kind, changes, results),
            Err(reason) => results.skip_tensor(check.rule_index, check.tensor, reason),
        }
    }
}

/// Returns the reason if there are fewer than `min_count` of `samples`, which are the magnitudes
/// of `timeline` or their ratios to the reference.
fn require_samples(
    check: &TensorCheck<'_>,
    timeline: &Timeline,
    samples: &[Sample],
    min_count: usize,
) -> Result<(), SkipReason> {
    if samples.len() >= min_count {
        return Ok(());
    }
    let mut covered_steps = timeline.steps.clone().filter(|&step| check.covers_cell(step));
    if covered_steps.clone().count() < min_count {
        Err(SkipReason::TooFewIterations)
    } else if timeline.magnitudes.is_empty()
        && covered_steps.all(|step| check.row.get_cell(step).is_finite())
    {
        Err(SkipReason::MissingStatistic)
    } else if timeline.magnitudes.len() >= min_count {
        Err(SkipReason::MissingReference)
    } else {
        Err(SkipReason::NonFiniteValues)
    }
}

/// Whether the element count in `step` is unknown, or close to that of the preceding magnitude.
fn keeps_element_count(check: &TensorCheck<'_>, magnitudes: &[Sample], step: usize) -> bool {
    let index = magnitudes.partition_point(|sample| sample.position < step);
    let get_count = |step: usize| check.row.get_cell(step).get(Stat::Count);
    let ratio = get_count(step) / get_count(magnitudes[index - 1].position);
    ratio.is_nan() || (MAX_ELEMENT_COUNT_FACTOR.recip()..=MAX_ELEMENT_COUNT_FACTOR).contains(&ratio)
}
