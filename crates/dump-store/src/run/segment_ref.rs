//! A reference to the calls that one directory contributes to one step.

use crate::directory::{DirectorySummary, StoredRecords, TensorDirectory};
use dump_core::model::{CallTable, Segment};
use std::ops::Range;
use std::sync::Arc;

/// One segment of a directory, or a whole directory if that is empty or not indexed.
#[derive(Clone)]
pub(crate) struct SegmentRef {
    pub directory: Arc<TensorDirectory>,
    /// The directory's summary when the reference was created.
    pub summary: Option<Arc<DirectorySummary>>,
    pub segment_index: usize,
}

impl SegmentRef {
    /// Iterates over the segments of `directory`. There is always at least one item.
    pub(super) fn iter_segments(directory: &Arc<TensorDirectory>) -> impl Iterator<Item = Self> {
        let summary = directory.summary();
        let segment_count = summary.as_ref().map_or(0, |summary| summary.segments.len());
        (0..segment_count.max(1)).map(move |segment_index| Self {
            directory: directory.clone(),
            summary: summary.clone(),
            segment_index,
        })
    }

    pub fn get_segment(&self) -> Option<&Segment> {
        self.summary.as_ref()?.segments.get(self.segment_index)
    }

    /// Returns the range of the segment's calls in the table of its whole directory.
    pub fn get_calls(&self, table: &CallTable) -> Range<u32> {
        self.get_segment().map_or(0..table.calls().len() as u32, |segment| segment.calls.clone())
    }

    /// Returns the directory's summary unless a file has changed. After a repair, it has the same
    /// segments as `self.summary` and other parts.
    pub fn find_current_summary(&self) -> Option<Arc<DirectorySummary>> {
        let current = self.directory.summary()?;
        if current.digest == self.summary.as_ref()?.digest { Some(current) } else { None }
    }

    /// Returns whether the directory is loaded a few iterations at a time.
    pub fn is_log(&self) -> bool {
        self.summary
            .as_ref()
            .is_some_and(|summary| matches!(summary.records, StoredRecords::LogParts(_)))
    }

    pub fn is_indexed(&self) -> bool {
        self.summary.is_some()
    }

    /// Returns whether the directory has no other segment.
    pub fn is_whole_directory(&self) -> bool {
        self.summary.as_ref().is_none_or(|summary| summary.segments.len() <= 1)
    }

    pub(super) fn get_iteration(&self) -> Option<u32> {
        let recorded_iteration = self.get_segment().and_then(|segment| segment.iteration);
        recorded_iteration.or(self.directory.coordinates.iteration)
    }

    /// Returns the first and the last timestamp.
    pub(super) fn get_span_us(&self) -> Option<(u64, u64)> {
        self.get_segment()?.span_us
    }

    /// Counts the directory's errors that may affect this segment.
    ///
    /// An unreadable file can belong to any execution. If files contain many iterations, the error
    /// is nearly always a truncation of the last one.
    pub(super) fn count_errors(&self) -> u64 {
        let Some(summary) = &self.summary else { return 0 };
        let iteration = self.get_segment().and_then(|segment| segment.iteration);
        let last_iteration = summary.segments.last().and_then(|segment| segment.iteration);
        if iteration == last_iteration { summary.errors.len() as u64 } else { 0 }
    }
}
