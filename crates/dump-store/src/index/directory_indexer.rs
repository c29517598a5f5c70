//! Updates the index of one directory.

use super::batch_reader::{BatchReader, read_in_batches};
use super::difference_table::DifferenceTable;
use super::directory_update::{DirectoryUpdate, UpdateMode, UpdateResult};
use super::file_versions::are_files_unchanged;
use super::index_root::IndexRoot;
use super::pair_reader::{PairReader, take_file_pairs};
use super::part::Part;
use super::part_file::{list_part_names, save_part};
use super::shard::Shard;
use super::summary_file::{load_summary, save_summary};
use super::update_plan::{StoredPart, UpdatePlan};
use crate::directory::{DirectorySummary, Listing, StoredRecords, TensorDirectory};
use crate::disk::DirectoryHandle;
use crate::error::Result;
use crate::hash::compute_stable_hash;
use crate::memory_cache::MemoryCaches;
use crate::reader_pool::ReaderPool;
use crate::task::TaskContext;
use dump_core::ReadError;
use dump_core::model::CallTable;
use dump_core::values::Tolerance;
use parking_lot::MutexGuard;
use std::sync::Arc;
use std::time::Instant;

/// The state of a directory at the start of a refresh.
struct Snapshot<'a> {
    directory: &'a TensorDirectory,
    start_time: Instant,
    listing_version: u64,
    content: Result<(DirectoryHandle, Listing), ReadError>,
}

impl<'a> Snapshot<'a> {
    fn read(directory: &'a TensorDirectory) -> Self {
        let (start_time, listing_version) = (Instant::now(), directory.read_listing_version(true));
        Self { directory, start_time, listing_version, content: directory.open_and_list() }
    }
}

pub(crate) struct DirectoryIndexer {
    index: Arc<IndexRoot>,
    caches: Arc<MemoryCaches>,
    readers: Arc<ReaderPool>,
}

impl DirectoryIndexer {
    pub fn new(index: Arc<IndexRoot>, caches: Arc<MemoryCaches>, readers: Arc<ReaderPool>) -> Self {
        Self { index, caches, readers }
    }

    /// Reads the files of `directory` that changed, and updates its summary.
    pub fn index_directory(&self, directory: &TensorDirectory, task: &TaskContext) -> Result<()> {
        // If the parts could not be saved, caching the table avoids reading the files again.
        if let Some(table) = self.refresh(directory, UpdateMode::Refresh, task)?
            && let Some(summary) = directory.summary()
            && summary.records == StoredRecords::Unsaved
        {
            self.caches.tables.insert(directory.compute_table_key(&summary), Arc::new(table));
        }
        Ok(())
    }

    /// Indexes a directory of a target and one of its reference, and caches their tables and the
    /// differences between the tensors of equal name.
    pub fn index_directory_pair(
        &self,
        directories: [&TensorDirectory; 2],
        tolerance: Tolerance,
        task: &TaskContext,
    ) -> Result<()> {
        if directories[0].key == directories[1].key {
            return directories.iter().try_for_each(|each| self.index_directory(each, task));
        }
        // A fixed order prevents a deadlock with the comparison in the other direction.
        let mut lock_order = directories;
        lock_order.sort_by_key(|directory| directory.key);
        let _guards = lock_order.map(lock_for_indexing);

        let snapshots = self.readers.map_pair(task, directories, Snapshot::read);
        let mut updates = self.readers.map_pair(task, snapshots.each_ref(), |snapshot| {
            self.begin_update(snapshot, UpdateMode::Refresh, task)
        });
        let differences = DifferenceTable::new(tolerance);
        if let [Ok(target), Ok(reference)] = snapshots.each_ref().map(|each| each.content.as_ref())
            && let [Ok(target_update), Ok(reference_update)] = &mut updates
        {
            let listings = [&target.1.files[..], &reference.1.files];
            let requests = [&mut target_update.requests, &mut reference_update.requests];
            let pairs = self.readers.run_in_pool(task, || take_file_pairs(listings, requests));
            let reader = PairReader {
                directories: [&target.0, &reference.0],
                differences: &differences,
                task,
            };
            let save_parts = |[target_part, reference_part]: [Part; 2]| {
                let parts =
                    [(&mut *target_update, target_part), (&mut *reference_update, reference_part)];
                self.readers.map_pair(task, parts, |(update, part)| update.add_part(part));
            };
            read_in_batches(
                &self.readers,
                task,
                &pairs,
                |chunk| reader.read_parts(chunk),
                save_parts,
            )?;
        }

        let [target, reference] =
            self.readers.map_pair(task, updates, |update| self.finish_update(update));
        let results = [(&snapshots[0], target?), (&snapshots[1], reference?)];
        let versions =
            results.each_ref().map(|(snapshot, result)| (snapshot.directory, &result.summary));
        if !differences.is_empty() {
            let key = DifferenceTable::compute_key(versions, tolerance);
            self.caches.results.insert(key, Arc::new(differences));
        }
        // While the first table is in use, the second cannot evict it.
        let _tables = results.map(|(snapshot, result)| {
            let key = snapshot.directory.compute_table_key(&result.summary);
            let table = Arc::new(self.publish(snapshot, result)?);
            self.caches.tables.insert(key, table.clone());
            Some(table)
        });
        Ok(())
    }

    /// Like [`index_directory`](Self::index_directory), but also replaces missing and corrupt
    /// parts, and returns the table.
    pub fn rebuild_table(
        &self,
        directory: &TensorDirectory,
        task: &TaskContext,
    ) -> Result<CallTable> {
        let table = self.refresh(directory, UpdateMode::BuildTable, task)?;
        Ok(table.expect("UpdateMode::BuildTable builds the table"))
    }

    /// Like [`index_directory`](Self::index_directory), but also replaces missing and corrupt parts.
    pub fn repair_directory(&self, directory: &TensorDirectory, task: &TaskContext) -> Result<()> {
        self.refresh(directory, UpdateMode::Repair, task).map(drop)
    }

    /// Saves parts for the files of `directory` that are assigned to `shard`. A later
    /// [`index_directory`](Self::index_directory) combines the parts of all shards. Until then,
    /// the summary has only the errors that this shard found.
    pub fn index_shard_files(
        &self,
        directory: &TensorDirectory,
        shard: Shard,
        task: &TaskContext,
    ) -> Result<()> {
        let Ok((handle, listing)) = directory.open_and_list() else {
            // The refresh records the error in the summary.
            self.refresh(directory, UpdateMode::Refresh, task)?;
            return Ok(());
        };
        if listing.has_only_logs() {
            // The parts of logs span several files, so one shard takes the whole directory.
            if shard.owns_item(directory.key) {
                return self.index_directory(directory, task);
            }
            directory.replace_summary(DirectorySummary::default());
            return Ok(());
        }
        let cache = self.index.get_tensor_cache(directory);
        let reader = BatchReader { directory: &handle, pool: &self.readers, task };
        let files = listing.files.iter().zip(reader.read_versions(&listing.files));
        let stored_parts = StoredPart::load_all(&cache, list_part_names(&cache));
        let mut plan = UpdatePlan::compute(stored_parts, &handle, files);
        let is_assigned = |name: &str| shard.owns_item(compute_stable_hash((directory.key, name)));
        plan.requests.retain(|request| is_assigned(&request.file.name));

        let mut errors = listing.errors.clone();
        let mut collect_errors = |part: &Part| {
            for (name, error) in part.iter_errors().filter(|(name, _)| is_assigned(name)) {
                errors.push((name.to_owned(), error.clone()));
            }
        };
        for stored in &plan.stored_parts {
            collect_errors(&stored.part);
        }
        reader.read_parts(plan.requests, |part| {
            task.progress.tensor_count.add(part.count_readable_records());
            collect_errors(&part);
            save_part(&cache, &part);
        })?;
        directory.replace_summary(DirectorySummary { errors, ..DirectorySummary::default() });
        Ok(())
    }

    /// Initializes the summary of `directory` from the index if it appears to be up to date,
    /// without listing the directory. Returns whether it did.
    pub fn restore_summary(&self, directory: &TensorDirectory) -> bool {
        if directory.summary().is_none()
            && let Some(summary) = load_summary(&self.index.get_tensor_cache(directory))
            && directory.matches_summary(&summary)
        {
            directory.initialize_summary(summary);
            return true;
        }
        false
    }

    /// Returns whether any file of `directory` may differ from `summary`. It calls `stat` on each
    /// file, and opens neither a file nor the directory.
    pub fn has_modified_files(
        &self,
        directory: &TensorDirectory,
        summary: &DirectorySummary,
    ) -> bool {
        if !directory.matches_summary(summary) {
            return true;
        }
        summary.unpolled_file_count > 0
            && !are_files_unchanged(&self.index.get_tensor_cache(directory), directory, summary)
    }

    /// Removes the index files of `directory` if it was deleted, and not only unmounted.
    pub fn remove_index_files_if_deleted(&self, directory: &TensorDirectory) {
        self.index.get_tensor_cache(directory).remove_if_source_deleted(&directory.scope.root);
    }

    pub fn remove_index_files(&self, directory: &TensorDirectory) {
        self.index.get_tensor_cache(directory).remove_all();
    }

    /// Updates the index and the summary of `directory`. Returns the table if it was built.
    fn refresh(
        &self,
        directory: &TensorDirectory,
        mode: UpdateMode,
        task: &TaskContext,
    ) -> Result<Option<CallTable>> {
        let _guard = lock_for_indexing(directory);
        let snapshot = Snapshot::read(directory);
        let result = self.finish_update(self.begin_update(&snapshot, mode, task))?;
        Ok(self.publish(&snapshot, result))
    }

    /// Fails if the directory could not be listed.
    fn begin_update<'a>(
        &'a self,
        Snapshot { directory, content, .. }: &'a Snapshot<'_>,
        mode: UpdateMode,
        task: &'a TaskContext,
    ) -> Result<DirectoryUpdate<'a>, ReadError> {
        let (handle, listing) = content.as_ref().map_err(ReadError::clone)?;
        let reader = BatchReader { directory: handle, pool: &self.readers, task };
        let cache = self.index.get_tensor_cache(directory);
        Ok(DirectoryUpdate::begin(directory, listing, cache, reader, mode))
    }

    /// Makes the summary of `result` the directory's, and returns the table of `result`.
    fn publish(&self, snapshot: &Snapshot<'_>, result: UpdateResult) -> Option<CallTable> {
        let (directory, UpdateResult { mut summary, is_new, table }) = (snapshot.directory, result);
        summary.listing_version = snapshot.listing_version;
        if is_new {
            save_summary(&self.index.get_tensor_cache(directory), &summary);
        }
        let digest = summary.digest;
        if let Some(previous) = directory.replace_summary(summary)
            && previous.digest != digest
        {
            self.caches.tables.remove::<CallTable>(directory.compute_table_key(&previous));
        }
        directory.record_refresh(snapshot.start_time.elapsed());
        table
    }

    /// A directory that could not be listed gets an empty table and a summary with the error.
    fn finish_update(
        &self,
        update: Result<DirectoryUpdate<'_>, ReadError>,
    ) -> Result<UpdateResult> {
        match update {
            Ok(update) => update.finish(self.caches.working_memory_bytes),
            Err(error) => {
                let summary = DirectorySummary {
                    digest: compute_stable_hash(error.message.as_str()),
                    errors: vec![(String::new(), error)],
                    ..DirectorySummary::default()
                };
                Ok(UpdateResult { summary, is_new: true, table: Some(CallTable::default()) })
            }
        }
    }
}

fn lock_for_indexing(directory: &TensorDirectory) -> Option<MutexGuard<'_, ()>> {
    // Because of work stealing, a rayon worker may already hold the lock in an outer frame.
    if rayon::current_thread_index().is_some() {
        directory.indexing_lock.try_lock()
    } else {
        Some(directory.indexing_lock.lock())
    }
}
