//! Updates the index of a directory of logs, without loading more than a few iterations at a time.
//!
//! Assembly treats each iteration of a log separately. So only the iterations from the first one
//! in an added or removed part are assembled again.

use super::batch_reader::BatchReader;
use super::cache_directory::CacheDirectory;
use super::file_reader::ReadRequest;
use super::log_part::{
    Outline, list_log_part_names, load_iterations, load_outline, merge_outlines, read_record_bytes,
    save_log_part,
};
use super::log_reader::{SizedRequest, group_requests, read_group};
use super::part::Part;
use super::update_plan::{StoredPart, UpdatePlan};
use crate::directory::{DirectorySummary, ListedFile, LogPartRef, StoredRecords};
use crate::disk::FileVersion;
use dump_core::model::{CallTable, Segment};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use std::ops::RangeInclusive;

/// The records that are assembled together: three parts, so that few are decoded twice.
const RECORDS_PER_RANGE: usize = 1 << 15;
/// The peak memory of reading one group of logs or of assembling one range.
const BYTES_PER_THREAD: u64 = 32 << 20;
/// A part with fewer records is a quarter full at most.
const SMALL_PART_RECORD_COUNT: usize = 2048;
/// Each append to a live run adds a small part. If there are more than this, their lines are read
/// again into one part.
const MAX_SMALL_PART_COUNT: usize = 16;

pub(super) struct LogIndex {
    pub parts: Vec<LogPartRef>,
    pub segments: Vec<Segment>,
    /// The extents and the errors of all files.
    pub outline: Part,
}

pub(super) struct LogUpdate<'a> {
    pub files: &'a [ListedFile],
    /// The current version of each of `files`.
    pub versions: &'a [FileVersion],
    pub previous: Option<&'a DirectorySummary>,
    pub cache: &'a CacheDirectory,
    pub reader: BatchReader<'a>,
    /// The graph of the directory, on which the keys of its calls depend.
    pub graph: Option<u32>,
    pub memory_bytes: u64,
}

impl<'a> LogUpdate<'a> {
    /// With `should_verify`, also replaces the parts whose records are corrupt. Returns `None` if a
    /// part cannot be saved or loaded, or if the task is cancelled.
    pub fn update_index(&self, should_verify: bool) -> Option<LogIndex> {
        let (mut outlines, requests) = self.remove_outdated(self.load_outlines(should_verify));
        let names = self.files.iter().map(|file| file.name.as_str());
        let versions: HashMap<&str, &FileVersion> = names.zip(self.versions).collect();
        let add_size =
            |request: ReadRequest<'a>| (request, versions[request.file.name.as_str()].size);
        let groups = group_requests(requests.into_iter().map(add_size).collect());
        let read = |group: &Vec<SizedRequest<'_>>| {
            read_group(self.reader.directory, group, self.reader.task, |part| {
                let record_count = part.count_readable_records();
                let outline = save_log_part(self.cache, part)?;
                self.reader.task.progress.tensor_count.add(record_count);
                Some(outline)
            })
        };
        outlines.extend(self.map_in_parallel(&groups, read)?);
        let parts = outlines.iter().map(|outline| outline.reference.clone()).collect_vec();
        let segments = self.compute_segments(&parts)?;
        Some(LogIndex { parts, segments, outline: merge_outlines(outlines) })
    }

    fn load_outlines(&self, should_verify: bool) -> Vec<Outline> {
        let mut outlines = Vec::new();
        for name in list_log_part_names(self.cache) {
            if let Some(outline) = load_outline(self.cache, &name)
                && (!should_verify || read_record_bytes(self.cache, &name).is_some())
            {
                outlines.push(outline);
            } else {
                self.cache.remove_file(&name);
            }
        }
        outlines
    }

    /// Returns the outlines that remain valid, and the requests for the lines that they lack.
    ///
    /// A part with an outdated extent is removed whole. That interrupts the extents of its other
    /// files, so the plan is computed again until no part is removed.
    fn remove_outdated(&self, outlines: Vec<Outline>) -> (Vec<Outline>, Vec<ReadRequest<'a>>) {
        let mut references = HashMap::default();
        let mut stored_parts = Vec::new();
        for Outline { reference, part } in outlines {
            stored_parts.push(StoredPart {
                part,
                name: reference.name.clone(),
                is_modified: false,
            });
            references.insert(reference.name.clone(), reference);
        }
        let is_small =
            |stored: &StoredPart| references[&stored.name].record_count < SMALL_PART_RECORD_COUNT;
        loop {
            let files = self.files.iter().zip(self.versions.iter().copied());
            let plan = UpdatePlan::compute(stored_parts, self.reader.directory, files);
            stored_parts = plan.stored_parts;
            let should_compact = !stored_parts.iter().any(|stored| stored.is_modified)
                && stored_parts.iter().filter(|stored| is_small(stored)).count()
                    > MAX_SMALL_PART_COUNT;
            let removed = stored_parts
                .extract_if(.., |stored| stored.is_modified || (should_compact && is_small(stored)))
                .collect_vec();
            for stored in &removed {
                self.cache.remove_file(&stored.name);
            }
            if removed.is_empty() {
                let into_outline = |StoredPart { part, name, .. }| Outline {
                    reference: references[&name].clone(),
                    part,
                };
                return (stored_parts.into_iter().map(into_outline).collect(), plan.requests);
            }
        }
    }

    fn compute_segments(&self, parts: &[LogPartRef]) -> Option<Vec<Segment>> {
        let (previous_parts, previous_segments) = match self.previous {
            Some(DirectorySummary {
                records: StoredRecords::LogParts(parts), segments, ..
            }) => (&parts[..], &segments[..]),
            _ => (&[][..], &[][..]),
        };
        let Some(first_iteration) = find_first_changed_iteration(previous_parts, parts) else {
            return Some(previous_segments.to_vec());
        };
        let unchanged_count =
            previous_segments.partition_point(|segment| segment.iteration < Some(first_iteration));
        let mut segments = previous_segments[..unchanged_count].to_vec();
        let assemble = |iterations: &RangeInclusive<u32>| {
            self.reader.task.check_cancelled().ok()?;
            let batch = load_iterations(self.cache, parts, iterations)?;
            let (_, segments, _) = CallTable::assemble(batch, self.graph);
            Some(segments)
        };
        for segment in self.map_in_parallel(&split_iterations(parts, first_iteration), assemble)? {
            let start = segments.last().map_or(0, |previous| previous.calls.end);
            segments.push(Segment { calls: start..start + segment.calls.len() as u32, ..segment });
        }
        Some(segments)
    }

    /// Concatenates the results of `operation`, on as many threads as the memory budget allows.
    fn map_in_parallel<T: Sync, U: Send>(
        &self,
        items: &[T],
        operation: impl Fn(&T) -> Option<Vec<U>> + Sync,
    ) -> Option<Vec<U>> {
        let thread_count = (self.memory_bytes / BYTES_PER_THREAD).max(2) as usize;
        let mut results = Vec::new();
        for batch in items.chunks(thread_count) {
            let map_batch = || batch.par_iter().map(&operation).collect::<Option<Vec<_>>>();
            results.extend(
                self.reader.pool.run_in_pool(self.reader.task, map_batch)?.into_iter().flatten(),
            );
        }
        Some(results)
    }
}

/// Returns the first iteration of the parts that are in only one of the two lists.
fn find_first_changed_iteration(previous: &[LogPartRef], current: &[LogPartRef]) -> Option<u32> {
    let [previous, current] = [previous, current].map(|parts| {
        let starts =
            parts.iter().filter_map(|part| Some((*part.iterations.as_ref()?.start(), &part.name)));
        starts.collect::<HashSet<_>>()
    });
    previous.symmetric_difference(&current).map(|&(iteration, _)| iteration).min()
}

/// Splits the iterations from `first_iteration` into ranges of about [`RECORDS_PER_RANGE`].
fn split_iterations(parts: &[LogPartRef], first_iteration: u32) -> Vec<RangeInclusive<u32>> {
    let ends =
        parts.iter().filter_map(|part| Some((*part.iterations.as_ref()?.end(), part.record_count)));
    let mut ranges = Vec::new();
    let (mut start, mut record_count) = (first_iteration, 0);
    for (end, count) in ends.sorted_unstable() {
        if end < start {
            continue;
        }
        record_count += count;
        if record_count >= RECORDS_PER_RANGE && end < u32::MAX {
            ranges.push(start..=end);
            (start, record_count) = (end + 1, 0);
        }
    }
    ranges.push(start..=u32::MAX);
    ranges
}
