//! Separates the executions of a job that was run several times with the same dump root.

use super::attempts::{Attempt, is_order_known, list_attempts};
use super::segment_ref::SegmentRef;
use foldhash::HashSet;
use itertools::Itertools;

/// The minimum time that a job needs to restart.
const MIN_RESTART_GAP_US: u64 = 1_000_000;
/// A segment starts a new execution if this many of the three restart indicators apply.
const MIN_RESTART_INDICATORS: usize = 2;

/// The executions of one rank, in order.
pub(super) enum Executions {
    /// The first and the last timestamp of each execution. Never empty.
    Spans(Vec<(u64, u64)>),
    /// For a dump without timestamps.
    Attempts(Vec<Attempt>),
}

impl Executions {
    pub fn detect(segments: &[SegmentRef]) -> Self {
        let spans = find_spans(segments);
        if spans.is_empty() { Self::Attempts(list_attempts(segments)) } else { Self::Spans(spans) }
    }

    /// Returns the index of the execution that `segment` belongs to. In a dump with timestamps, a
    /// segment without any is assigned to the last execution.
    pub fn find_execution(&self, segment: &SegmentRef) -> usize {
        match self {
            Self::Spans(spans) => {
                let start_us = segment.get_span_us().map_or(u64::MAX, |(start_us, _)| start_us);
                spans.partition_point(|&(_, end_us)| end_us < start_us).min(spans.len() - 1)
            }
            Self::Attempts(attempts) => {
                let name = segment.directory.coordinates.attempt.as_ref();
                attempts.iter().position(|attempt| Some(&attempt.name) == name).unwrap_or(0)
            }
        }
    }

    /// Whether the rank has neither timestamps nor separate directories for each execution.
    pub fn is_unrecorded(&self) -> bool {
        matches!(self, Self::Attempts(attempts) if attempts.is_empty())
    }

    pub fn is_order_known(&self) -> bool {
        match self {
            Self::Spans(_) => true,
            Self::Attempts(attempts) => is_order_known(attempts),
        }
    }

    /// Returns when each execution began, in microseconds since the Unix epoch. A rank whose files
    /// record no time has one execution that is later than any other.
    pub fn list_start_times_us(&self) -> Vec<u64> {
        match self {
            Self::Spans(spans) => spans.iter().map(|&(start_us, _)| start_us).collect(),
            Self::Attempts(attempts) if attempts.is_empty() => vec![u64::MAX],
            Self::Attempts(attempts) => {
                attempts.iter().map(|attempt| attempt.span_s.0.saturating_mul(1_000_000)).collect()
            }
        }
    }
}

/// Returns the run's number for each execution of a rank, which may have taken part in only some.
/// `run_starts_us` are the start times on a rank that has the most executions.
pub(super) fn number_executions(rank_starts_us: &[u64], run_starts_us: &[u64]) -> Vec<u32> {
    let mut numbers = Vec::new();
    let mut first_candidate = 0;
    for (index, &start_us) in rank_starts_us.iter().enumerate() {
        let last_candidate = run_starts_us.len() - (rank_starts_us.len() - index);
        let candidates = (first_candidate..=last_candidate).rev();
        let nearest = candidates.min_by_key(|&number| run_starts_us[number].abs_diff(start_us));
        first_candidate = nearest.unwrap_or(first_candidate) + 1;
        numbers.push(first_candidate as u32 - 1);
    }
    numbers
}

/// The segments of one execution that were visited so far.
#[derive(Default)]
struct ExecutionState {
    start_us: u64,
    end_us: u64,
    max_iteration: u32,
    graph_iterations: HashSet<(Option<u32>, u32)>,
}

impl ExecutionState {
    /// Returns whether a segment with these properties belongs to a later execution.
    fn is_restart(&self, start_us: u64, graph: Option<u32>, iteration: u32) -> bool {
        // The segments of a loop body are within the span of the calling graph, so have no gap.
        let Some(gap_us) = start_us.checked_sub(self.end_us.saturating_add(1)) else {
            return false;
        };
        let indicators = [
            gap_us >= MIN_RESTART_GAP_US,
            iteration < self.max_iteration,
            self.graph_iterations.contains(&(graph, iteration)),
        ];
        indicators.into_iter().filter(|&applies| applies).count() >= MIN_RESTART_INDICATORS
    }
}

fn find_spans(segments: &[SegmentRef]) -> Vec<(u64, u64)> {
    let timed_segments = segments
        .iter()
        .filter_map(|segment| Some((segment.get_span_us()?, segment.get_iteration()?, segment)))
        .sorted_by_key(|&((start_us, _), iteration, _)| (start_us, iteration));
    let mut spans = Vec::new();
    let mut current: Option<ExecutionState> = None;
    for ((start_us, end_us), iteration, segment) in timed_segments {
        let graph = segment.directory.coordinates.graph;
        if let Some(state) = &current
            && state.is_restart(start_us, graph, iteration)
        {
            spans.push((state.start_us, state.end_us));
            current = None;
        }
        let state =
            current.get_or_insert_with(|| ExecutionState { start_us, ..Default::default() });
        state.end_us = state.end_us.max(end_us);
        state.max_iteration = state.max_iteration.max(iteration);
        state.graph_iterations.insert((graph, iteration));
    }
    spans.extend(current.map(|last| (last.start_us, last.end_us)));
    spans
}
