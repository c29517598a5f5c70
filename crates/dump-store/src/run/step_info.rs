//! Groups the segments of a run into steps.

use super::executions::{Executions, number_executions};
use super::restarts::Restarts;
use super::segment_ref::SegmentRef;
use crate::directory::TensorDirectory;
use crate::hash::{compute_hash, compute_stable_hash};
use dump_core::model::{StepId, TensorCounts};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Why a step of an earlier execution may belong to the latest job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExecutionAmbiguity {
    /// Only its modification time separates it, which a separate copy would explain too.
    OlderFiles,
    /// Nothing shows whether its process ran before that of the latest execution.
    UnknownOrder,
}

/// The properties of a step that are known without loading its table.
#[derive(Clone, Default)]
pub struct StepInfo {
    pub id: StepId,
    pub counts: TensorCounts,
    /// Equal for steps with the same set of non-finite tensors, and 0 if that set is empty.
    pub non_finite_pattern: u64,
    /// The number of file errors that may affect the step.
    pub error_count: u64,
    /// At least one of the step's directories is not indexed.
    pub is_pending: bool,
    /// A later execution ran on the step's rank, and overwrote its graph files.
    pub is_superseded: bool,
    /// `None` in the latest execution, and where the dump proves that the step is earlier.
    pub ambiguity: Option<ExecutionAmbiguity>,
    /// Changes whenever the step's table does.
    pub version: u64,
    /// A stable hash of the step's own tensors and their statistics.
    pub(crate) content_hash: u64,
    /// Indexed by `Call::part_index`.
    pub(crate) segments: Vec<SegmentRef>,
}

impl StepInfo {
    /// Iterates over the directory of each segment. A directory may occur more than once.
    pub fn iter_directories(&self) -> impl Iterator<Item = &Arc<TensorDirectory>> {
        self.segments.iter().map(|segment| &segment.directory)
    }

    pub(crate) fn iter_unindexed_directories(&self) -> impl Iterator<Item = &TensorDirectory> {
        let unindexed = self.segments.iter().filter(|segment| !segment.is_indexed());
        unindexed.map(|segment| &*segment.directory)
    }

    fn add_segment(&mut self, reference: SegmentRef) {
        if let Some(segment) = reference.get_segment() {
            self.counts += segment.counts;
            self.content_hash = compute_stable_hash((self.content_hash, segment.content_hash));
            self.non_finite_pattern = self.non_finite_pattern.wrapping_add(segment.non_finite_hash);
        }
        self.error_count += reference.count_errors();
        self.is_pending |= !reference.is_indexed();
        let digest = reference.summary.as_ref().map(|summary| summary.digest);
        let digest = digest.ok_or(reference.directory.instance_id);
        let directory = (reference.directory.key, &reference.directory.relative_path);
        self.version = compute_hash((self.version, directory, digest, reference.segment_index));
        self.segments.push(reference);
    }
}

/// Returns the steps sorted by id. `directories` must be sorted by rank.
pub(super) fn list_steps(directories: &[Arc<TensorDirectory>]) -> Vec<StepInfo> {
    let mut ranks = Vec::new();
    for rank_directories in directories.chunk_by(|a, b| a.coordinates.rank == b.coordinates.rank) {
        let segments: Vec<SegmentRef> =
            rank_directories.iter().flat_map(SegmentRef::iter_segments).collect();
        ranks.push((Executions::detect(&segments), segments));
    }
    let start_times = ranks.iter().map(|(executions, _)| executions.list_start_times_us());
    let run_starts_us = start_times.max_by_key(Vec::len).unwrap_or_default();
    let restarts = if ranks.iter().all(|(executions, _)| executions.is_unrecorded()) {
        Restarts::detect(ranks.iter().flat_map(|(_, segments)| segments))
    } else {
        Restarts::default()
    };
    let mut steps = BTreeMap::<StepId, StepInfo>::new();
    for (executions, segments) in ranks {
        let numbers = number_executions(&executions.list_start_times_us(), &run_starts_us);
        let is_order_known = executions.is_order_known();
        for segment in segments {
            let execution_index = executions.find_execution(&segment);
            let restart_count = restarts.find_execution(&segment);
            let id = StepId {
                rank: segment.directory.coordinates.rank,
                execution: numbers[execution_index] + restart_count,
                iteration: segment.get_iteration(),
            };
            let is_superseded = execution_index + 1 < numbers.len();
            let ambiguity = if restart_count < restarts.get_latest_execution() {
                Some(ExecutionAmbiguity::OlderFiles)
            } else if is_superseded && !is_order_known {
                Some(ExecutionAmbiguity::UnknownOrder)
            } else {
                None
            };
            let create_step = || StepInfo { id, is_superseded, ambiguity, ..StepInfo::default() };
            steps.entry(id).or_insert_with(create_step).add_segment(segment);
        }
    }
    steps.into_values().collect()
}
