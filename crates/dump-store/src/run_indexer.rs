//! Indexes whole runs, several directories at a time.

use crate::directory::TensorDirectory;
use crate::error::Result;
use crate::hash::compute_stable_hash;
use crate::index::{DirectoryIndexer, IndexRoot, Shard};
use crate::reader_pool::get_core_count;
use crate::run::Run;
use crate::task::TaskContext;
use dump_core::values::Tolerance;
use itertools::Itertools;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// With fewer directories per shard, shards partition the files of each directory instead.
const MIN_DIRECTORIES_PER_SHARD: usize = 16;
/// The memory that indexing a directory of about 30,000 files requires.
const BYTES_PER_DIRECTORY: u64 = 64 << 20;

/// Updates the index of runs.
pub struct RunIndexer {
    index: Arc<IndexRoot>,
    directory_indexer: Arc<DirectoryIndexer>,
    /// The number of directories to index at a time: one per core, within the memory budget.
    pub(crate) concurrency: usize,
}

impl RunIndexer {
    pub(crate) fn new(
        index: Arc<IndexRoot>,
        directory_indexer: Arc<DirectoryIndexer>,
        memory_bytes: u64,
    ) -> Self {
        let concurrency = get_core_count().min(2 + (memory_bytes / BYTES_PER_DIRECTORY) as usize);
        Self { index, directory_indexer, concurrency }
    }

    /// Updates the index of `runs`. Unchanged files are not read.
    pub fn index_runs(&self, runs: &[Arc<Run>], task: &TaskContext) -> Result<()> {
        self.process_directories(&list_directories(runs), task, |directory| {
            self.directory_indexer.index_directory(directory, task)
        })
    }

    /// Updates the index of each directory of a target together with its counterpart's, so that a
    /// comparison with `tolerance` need not read their files again.
    pub fn index_directory_pairs(
        &self,
        pairs: &[[&TensorDirectory; 2]],
        tolerance: Tolerance,
        task: &TaskContext,
    ) -> Result<()> {
        self.process_directories(pairs, task, |pair| {
            self.directory_indexer.index_directory_pair(pair, tolerance, task)
        })
    }

    /// Does the portion of [`index_runs`](Self::index_runs) that is assigned to `shard`.
    /// Afterward, the runs list only the errors that this shard found.
    pub fn index_shard(&self, runs: &[Arc<Run>], shard: Shard, task: &TaskContext) -> Result<()> {
        let directories = list_directories(runs);
        if shard.count > 1 && directories.len() < MIN_DIRECTORIES_PER_SHARD * shard.count as usize {
            return self.process_directories(&directories, task, |directory| {
                self.directory_indexer.index_shard_files(directory, shard, task)
            });
        }
        let assigned = runs.iter().flat_map(|run| assign_directories(run, shard)).collect_vec();
        self.process_directories(&assigned, task, |directory| {
            self.directory_indexer.index_directory(directory, task)
        })
    }

    /// Removes the index files of the directories under `volume_root` that have been deleted.
    /// `runs` are the current runs of that volume.
    pub fn prune_index(&self, volume_root: &Path, runs: &[Arc<Run>]) {
        let keys = list_directories(runs).into_iter().map(|directory| directory.key).collect();
        self.index.prune(volume_root, &keys);
    }

    /// Returns the message of the last failure to write an index file.
    pub fn get_write_error(&self) -> Option<String> {
        self.index.get_write_error()
    }

    /// Calls `process` concurrently. It can fail only through cancellation.
    ///
    /// This uses plain threads. A rayon worker that waits for the files of one directory would
    /// steal the next directory, so the number in progress would be unbounded.
    fn process_directories<T: Copy + Sync>(
        &self,
        directories: &[T],
        task: &TaskContext,
        process: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        task.progress.total_units.add(directories.len() as u64);
        let next_index = AtomicUsize::new(0);
        let run_worker = || {
            while let Some(&directory) = directories.get(next_index.fetch_add(1, Relaxed)) {
                if task.is_cancelled() || process(directory).is_err() {
                    break;
                }
                task.progress.completed_units.add(1);
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..self.concurrency.min(directories.len()) {
                scope.spawn(run_worker);
            }
            run_worker();
        });
        task.check_cancelled()
    }
}

fn list_directories(runs: &[Arc<Run>]) -> Vec<&TensorDirectory> {
    runs.iter().flat_map(|run| run.directories()).map(Arc::as_ref).collect()
}

/// Returns the directories of `run` that are assigned to `shard`.
///
/// Each graph is assigned round-robin in iteration order, so shards agree even if some of them
/// discover more iterations or runs than others.
fn assign_directories(run: &Run, shard: Shard) -> Vec<&TensorDirectory> {
    let root_bytes = run.root.as_os_str().as_encoded_bytes();
    let directories = run.directories().iter().map(Arc::as_ref);
    let mut assigned = Vec::new();
    for (graph, mut group) in directories.into_group_map_by(|directory| directory.coordinates.graph)
    {
        group.sort_by_key(|directory| directory.coordinates.iteration);
        let first_item = compute_stable_hash((root_bytes, graph)) >> 1;
        for (directory_index, directory) in (0u64..).zip(group) {
            // Each round starts one shard later. Otherwise one shard could get every directory of
            // the largest rank.
            let round_index = directory_index / u64::from(shard.count);
            if shard.owns_item(first_item + directory_index + round_index) {
                assigned.push(directory);
            }
        }
    }
    assigned
}
