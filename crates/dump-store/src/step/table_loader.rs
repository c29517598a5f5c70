//! Loads call tables from the memory cache, the index, or the file names of a directory.

use crate::directory::{DirectorySummary, LogPartRef, StoredRecords, TensorDirectory};
use crate::error::{Error, Result};
use crate::hash::compute_hash;
use crate::index::{DirectoryIndexer, IndexRoot, load_iterations, load_records};
use crate::memory_cache::{MemoryCaches, MemorySize};
use crate::run::{SegmentRef, StepInfo};
use crate::task::TaskContext;
use dump_core::model::{CallKind, CallTable, RecordBatch, Segment, TensorRecord};
use dump_core::{ReadError, ReadErrorKind, message, names};
use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

/// The calls of a log that are loaded together: three parts, so that few are decoded twice.
const MAX_WINDOW_CALL_COUNT: u64 = 1 << 15;
/// The table cache has room for at least this many windows, which several threads read.
const MIN_CACHED_WINDOW_COUNT: u64 = 8;

/// A table, and the range of one segment's calls in it.
type SegmentCalls = (Arc<CallTable>, Range<u32>);

pub(crate) struct TableLoader {
    index: Arc<IndexRoot>,
    indexer: Arc<DirectoryIndexer>,
    caches: Arc<MemoryCaches>,
}

impl TableLoader {
    pub fn new(
        index: Arc<IndexRoot>,
        indexer: Arc<DirectoryIndexer>,
        caches: Arc<MemoryCaches>,
    ) -> Self {
        Self { index, indexer, caches }
    }

    /// Loads the merged calls of the step's segments.
    pub(super) fn load_step_table(
        &self,
        step: &StepInfo,
        task: &TaskContext,
    ) -> Result<Arc<CallTable>> {
        if let [segment] = &step.segments[..]
            && segment.is_whole_directory()
            && !segment.is_log()
        {
            return self.load_directory_table(segment, task);
        }
        self.get_or_build_table(step.version, !task.is_single_pass, || {
            let mut sources = Vec::new();
            for segment in &step.segments {
                sources.push(self.load_segment_calls(segment, task)?);
            }
            let sources: Vec<_> =
                sources.iter().map(|(table, calls)| (&**table, calls.clone())).collect();
            Ok(CallTable::merge(&sources))
        })
    }

    /// Loads the table of the whole directory of `segment`. Fails with [`Error::Unreadable`] if
    /// the table must be rebuilt and the files no longer match the segment's summary.
    fn load_directory_table(
        &self,
        segment: &SegmentRef,
        task: &TaskContext,
    ) -> Result<Arc<CallTable>> {
        let directory = &segment.directory;
        let Some(summary) = &segment.summary else {
            let build_table = || Ok(NameTable::build(directory).table);
            return self.caches.tables.get_or_build(directory.read_name_table_key(), build_table);
        };
        // Even in a single pass, a directory with several segments is needed for the next step.
        let should_cache = !task.is_single_pass || !segment.is_whole_directory();
        self.get_or_build_table(directory.compute_table_key(summary), should_cache, || {
            if let StoredRecords::Parts(part_names) = &summary.records
                && let Some(batch) =
                    load_records(&self.index.get_tensor_cache(directory), part_names)
            {
                return Ok(CallTable::from_batch(batch, directory.coordinates.graph));
            }
            let table = self.indexer.rebuild_table(directory, task)?;
            if segment.find_current_summary().is_none() {
                return Err(create_modified_error(directory));
            }
            Ok(table)
        })
    }

    /// Returns whether the file names of `directory` determine all its tensors.
    pub(super) fn has_complete_name_table(&self, directory: &TensorDirectory) -> bool {
        self.get_name_table_status(directory).is_complete
    }

    /// Counts the tensors of `segment`, from the file names if its directory is not indexed.
    pub(super) fn count_tensors(&self, segment: &SegmentRef) -> u64 {
        if segment.is_indexed() {
            segment.get_segment().map_or(0, |segment| segment.counts.tensors)
        } else {
            self.get_name_table_status(&segment.directory).tensor_count
        }
    }

    fn get_name_table_status(&self, directory: &TensorDirectory) -> Arc<NameTableStatus> {
        let key = directory.read_name_table_key();
        let Ok(status) = self.caches.get_or_compute(key, || {
            let NameTable { table, is_complete } = NameTable::build(directory);
            let tensor_count = table.records().len() as u64;
            self.caches.tables.insert(key, Arc::new(table));
            Ok::<_, Infallible>(NameTableStatus { is_complete, tensor_count })
        });
        status
    }

    /// Loads a table that contains the calls of `segment`.
    pub fn load_segment_calls(
        &self,
        segment: &SegmentRef,
        task: &TaskContext,
    ) -> Result<SegmentCalls> {
        if segment.is_log() {
            if let Some(calls) = self.load_from_log_parts(segment) {
                return Ok(calls);
            }
            if segment.find_current_summary().is_some() {
                self.indexer.repair_directory(&segment.directory, task)?;
            }
            if let Some(calls) = self.load_from_log_parts(segment) {
                return Ok(calls);
            }
            if segment.find_current_summary().is_none() {
                return Err(create_modified_error(&segment.directory));
            }
        }
        let table = self.load_directory_table(segment, task)?;
        let calls = segment.get_calls(&table);
        Ok((table, calls))
    }

    /// Returns `None` if the directory has changed, or if a part is missing or corrupt.
    fn load_from_log_parts(&self, segment: &SegmentRef) -> Option<SegmentCalls> {
        let summary = segment.find_current_summary()?;
        let StoredRecords::LogParts(parts) = &summary.records else { return None };
        let Some(Segment { calls, .. }) = segment.get_segment() else {
            return Some((Arc::default(), 0..0));
        };
        let window = self.select_window(&summary, calls.start);
        let first_call = window[0].calls.start;
        let key = compute_hash((segment.directory.compute_table_key(&summary), first_call));
        let load = || self.load_window(&segment.directory, parts, window).ok_or(());
        let table = self.caches.tables.get_or_build(key, load).ok()?;
        Some((table, calls.start - first_call..calls.end - first_call))
    }

    /// Returns the consecutive segments that are loaded with the one that starts at `first_call`.
    fn select_window<'a>(&self, summary: &'a DirectorySummary, first_call: u32) -> &'a [Segment] {
        let capacity = self.caches.tables.capacity_bytes() / size_of::<TensorRecord>() as u64;
        let call_count =
            (capacity / MIN_CACHED_WINDOW_COUNT).clamp(1, MAX_WINDOW_CALL_COUNT) as u32;
        let window_index = first_call / call_count;
        let segments = &summary.segments;
        let start = segments.partition_point(|other| other.calls.start / call_count < window_index);
        let end = segments.partition_point(|other| other.calls.start / call_count <= window_index);
        &segments[start..end]
    }

    fn load_window(
        &self,
        directory: &TensorDirectory,
        parts: &[LogPartRef],
        window: &[Segment],
    ) -> Option<CallTable> {
        let iterations = window.first()?.iteration?..=window.last()?.iteration?;
        let batch = load_iterations(&self.index.get_tensor_cache(directory), parts, &iterations)?;
        Some(CallTable::from_batch(batch, directory.coordinates.graph))
    }

    fn get_or_build_table(
        &self,
        key: u64,
        should_cache: bool,
        build: impl FnOnce() -> Result<CallTable>,
    ) -> Result<Arc<CallTable>> {
        if should_cache {
            return self.caches.tables.get_or_build(key, build);
        }
        match self.caches.tables.get(key) {
            Some(table) => Ok(table),
            None => build().map(Arc::new),
        }
    }
}

pub(super) fn create_modified_error(directory: &TensorDirectory) -> Error {
    let message = message!(
        "store.directory_modified_during_load",
        "the directory changed during every attempt to load it; try again"
    );
    directory.create_file_error("", ReadError::new(ReadErrorKind::Io, message)).into()
}

/// The table that the file names of a directory specify.
struct NameTable {
    table: CallTable,
    /// The directory has one execution, and every file contains exactly one tensor.
    is_complete: bool,
}

impl NameTable {
    fn build(directory: &TensorDirectory) -> Self {
        let (files, mut is_complete) = match directory.open_and_list() {
            Ok((_, listing)) => (listing.files, listing.errors.is_empty()),
            Err(_) => (Vec::new(), false),
        };
        let mut batch = RecordBatch::default();
        for file in files {
            let dump_file = file.as_dump_file();
            let source = batch.strings.intern(&file.name);
            let record = file.reader.parse_file_name(&dump_file, source, &mut batch.strings);
            // Only the values of a standalone tensor show the precision in which it was computed.
            is_complete &= record.is_some_and(|record| record.kind != CallKind::Standalone)
                && names::strip_extension(dump_file.name, "npy").is_some();
            batch.records.extend(record);
        }
        let (table, segments, _) = CallTable::assemble(batch, directory.coordinates.graph);
        Self { table, is_complete: is_complete && segments.len() <= 1 }
    }
}

/// What stays cached of a [`NameTable`] after its table is evicted.
struct NameTableStatus {
    tensor_count: u64,
    is_complete: bool,
}

impl MemorySize for NameTableStatus {
    fn memory_bytes(&self) -> usize {
        size_of::<Self>()
    }
}
