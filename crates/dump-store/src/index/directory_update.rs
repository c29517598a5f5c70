//! One update of a directory's index, from its listing to its new summary.

use super::batch_reader::BatchReader;
use super::cache_directory::CacheDirectory;
use super::file_reader::ReadRequest;
use super::file_versions::save_metadata_versions;
use super::log_update::{LogIndex, LogUpdate};
use super::part::Part;
use super::part_file::list_part_names;
use super::part_set::PartSet;
use super::summary_builder::{build_summary, compute_digest};
use super::summary_file::load_summary;
use super::update_plan::{StoredPart, UpdatePlan};
use crate::directory::{DirectorySummary, Listing, StoredRecords, TensorDirectory};
use crate::disk::FileVersion;
use crate::error::Result;
use dump_core::model::CallTable;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum UpdateMode {
    /// Loads the stored parts only if a file has changed.
    Refresh,
    /// Verifies the checksums of all stored parts.
    Repair,
    /// Like `Repair`, and builds one table even for a directory of logs.
    BuildTable,
}

pub(super) struct UpdateResult {
    pub summary: DirectorySummary,
    /// False if the previous summary is still valid.
    pub is_new: bool,
    /// The table of the whole directory, if the update built it.
    pub table: Option<CallTable>,
}

/// The work that remains after the files were compared with the previous summary.
enum PendingWork {
    /// No file has changed since this summary.
    Unchanged(Arc<DirectorySummary>),
    Logs {
        previous: Option<Arc<DirectorySummary>>,
        versions: Vec<FileVersion>,
        mode: UpdateMode,
    },
    Table,
}

pub(super) struct DirectoryUpdate<'a> {
    /// The files that the stored parts do not cover. The caller may read some of them itself, and
    /// pass the result to [`add_part`](Self::add_part).
    pub requests: Vec<ReadRequest<'a>>,
    directory: &'a TensorDirectory,
    listing: &'a Listing,
    reader: BatchReader<'a>,
    metadata_files: Vec<(String, FileVersion)>,
    parts: PartSet,
    new_record_count: u64,
    work: PendingWork,
}

impl<'a> DirectoryUpdate<'a> {
    /// Compares `listing` with the index files in `cache`.
    pub fn begin(
        directory: &'a TensorDirectory,
        listing: &'a Listing,
        cache: CacheDirectory,
        reader: BatchReader<'a>,
        mode: UpdateMode,
    ) -> Self {
        let previous = directory.summary().or_else(|| load_summary(&cache).map(Arc::new));
        let part_names = list_part_names(&cache);
        let is_log_update = mode != UpdateMode::BuildTable && listing.has_only_logs();
        let versions = if previous.is_none() && part_names.is_empty() && !is_log_update {
            // Every file will be opened, which yields its version without a separate `stat`.
            vec![FileVersion::default(); listing.files.len()]
        } else {
            reader.read_versions(&listing.files)
        };
        let read_version = |name: &String| (name.clone(), directory.read_version(name));
        let metadata_files: Vec<_> = listing.metadata_files.iter().map(read_version).collect();
        let is_valid = |summary: &DirectorySummary| {
            let names = listing.files.iter().map(|file| file.name.as_str());
            let file_versions = names.zip(versions.iter().copied());
            summary.digest == compute_digest(file_versions, &metadata_files, listing)
        };
        let valid_summary =
            previous.clone().filter(|summary| mode == UpdateMode::Refresh && is_valid(summary));

        let mut update = Self {
            requests: Vec::new(),
            directory,
            listing,
            reader,
            metadata_files,
            parts: PartSet::new(cache),
            new_record_count: 0,
            work: PendingWork::Table,
        };
        match valid_summary {
            Some(summary) => update.work = PendingWork::Unchanged(summary),
            None if is_log_update => update.work = PendingWork::Logs { previous, versions, mode },
            None => update.plan_table(part_names, versions),
        }
        update
    }

    /// Loads the parts `part_names`, and requests the files that they do not cover.
    fn plan_table(&mut self, part_names: Vec<String>, versions: Vec<FileVersion>) {
        let stored_parts = StoredPart::load_all(&self.parts.cache, part_names);
        let files = self.listing.files.iter().zip(versions);
        let plan = UpdatePlan::compute(stored_parts, self.reader.directory, files);
        self.requests = plan.requests;
        for stored in plan.stored_parts {
            self.parts.add_stored_part(stored);
        }
    }

    /// Saves the records of newly read files.
    pub fn add_part(&mut self, part: Part) {
        self.new_record_count += part.count_readable_records();
        self.parts.add_new_part(part);
    }

    /// Reads the remaining requests. Logs are read within `memory_bytes`.
    pub fn finish(mut self, memory_bytes: u64) -> Result<UpdateResult> {
        match std::mem::replace(&mut self.work, PendingWork::Table) {
            PendingWork::Unchanged(previous) => {
                let mut summary = Arc::unwrap_or_clone(previous);
                summary.has_auxiliary_entries = self.listing.has_auxiliary_entries;
                return Ok(UpdateResult { summary, is_new: false, table: None });
            }
            PendingWork::Logs { previous, versions, mode } => {
                let update = LogUpdate {
                    files: &self.listing.files,
                    versions: &versions,
                    previous: previous.as_deref(),
                    cache: &self.parts.cache,
                    reader: self.reader,
                    graph: self.directory.coordinates.graph,
                    memory_bytes,
                };
                let index = update.update_index(mode == UpdateMode::Repair);
                self.reader.task.check_cancelled()?;
                if let Some(index) = index.or_else(|| update.update_index(true)) {
                    return Ok(self.finish_logs(index));
                }
                // The index is not writable, so the records must be kept in memory.
                self.reader.task.check_cancelled()?;
                self.plan_table(list_part_names(&self.parts.cache), versions);
            }
            PendingWork::Table => {}
        }
        self.finish_table()
    }

    fn finish_logs(self, LogIndex { parts, segments, outline }: LogIndex) -> UpdateResult {
        let (cache, records) = (&self.parts.cache, StoredRecords::LogParts(parts));
        for name in list_part_names(cache) {
            cache.remove_file(&name);
        }
        let (summary, _) =
            build_summary(self.directory, self.listing, &self.metadata_files, outline, records);
        save_metadata_versions(cache, &summary, &self.metadata_files);
        UpdateResult {
            summary: DirectorySummary { segments, ..summary },
            is_new: true,
            table: None,
        }
    }

    fn finish_table(mut self) -> Result<UpdateResult> {
        let (reader, requests) = (self.reader, std::mem::take(&mut self.requests));
        reader.read_parts(requests, |part| self.add_part(part))?;
        self.parts.merged.merge_extents();
        self.parts.compact_files();

        let PartSet { cache, merged, names } = self.parts;
        let records = names.map_or(StoredRecords::Unsaved, StoredRecords::Parts);
        let (summary, table) =
            build_summary(self.directory, self.listing, &self.metadata_files, merged, records);
        save_metadata_versions(&cache, &summary, &self.metadata_files);
        // A tensor with both reported statistics and a file has two records before assembly.
        let tensor_count = self.new_record_count.min(table.records().len() as u64);
        reader.task.progress.tensor_count.add(tensor_count);
        Ok(UpdateResult { summary, is_new: true, table: Some(table) })
    }
}
