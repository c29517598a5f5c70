//! Provides the up-to-date series of a run.

use super::series_builder::SeriesBuilder;
use super::statistics_series::StatisticsSeries;
use crate::error::Result;
use crate::hash::{compute_hash, compute_stable_hash};
use crate::index::IndexRoot;
use crate::memory_cache::MemoryCaches;
use crate::reader_pool::get_core_count;
use crate::retry::retry_if_unreadable;
use crate::run::Run;
use crate::step::TableLoader;
use crate::task::TaskContext;
use std::path::Path;
use std::sync::Arc;

/// How often a query runs if it finds a corrupt block each time.
const MAX_QUERY_ATTEMPTS: usize = 3;
/// The target cell count of a block, if the memory budget allows it.
const MAX_BLOCK_CELL_COUNT: usize = 1 << 19;
/// The memory that a cell requires while its block is built.
const BUILD_BYTES_PER_CELL: u64 = 256;

/// Builds, caches and repairs the [`StatisticsSeries`] of runs.
pub struct SeriesLoader {
    index: Arc<IndexRoot>,
    tables: Arc<TableLoader>,
    caches: Arc<MemoryCaches>,
}

impl SeriesLoader {
    pub(crate) fn new(
        index: Arc<IndexRoot>,
        tables: Arc<TableLoader>,
        caches: Arc<MemoryCaches>,
    ) -> Self {
        Self { index, tables, caches }
    }

    /// Calls `query` with the series of the currently indexed steps of `run`. If `query` reads a
    /// corrupt block, the block is rebuilt and `query` is called again.
    pub fn query_series<T>(
        &self,
        run: &Run,
        task: &TaskContext,
        mut query: impl FnMut(&StatisticsSeries) -> Result<T>,
    ) -> Result<T> {
        let index_key = compute_index_key(run);
        let mut attempt_count = 0;
        loop {
            attempt_count += 1;
            let memory_key = compute_hash((index_key, run.get_version()));
            let series = {
                // Callers that wait for this lock then find the series in the cache.
                let _guard = run.series_lock.lock();
                self.caches
                    .results
                    .get_or_build(memory_key, || self.build_series(run, index_key, task))?
            };
            let result = query(&series);
            if !series.is_corrupt() {
                return result;
            }
            self.caches.results.remove::<StatisticsSeries>(memory_key);
            if attempt_count == MAX_QUERY_ATTEMPTS {
                return result;
            }
        }
    }

    /// Removes the series of `run` if its root was under `volume_root` and has been deleted.
    pub(crate) fn remove_index_files_if_deleted(&self, run: &Run, volume_root: &Path) {
        let cache = self.index.get_directory(compute_index_key(run), &run.root);
        cache.remove_if_source_deleted(volume_root);
    }

    fn build_series(
        &self,
        run: &Run,
        index_key: u64,
        task: &TaskContext,
    ) -> Result<StatisticsSeries> {
        // The blocks in progress may use a third of the size of the table cache.
        let bytes_per_thread = self.caches.tables.capacity_bytes() / 3 / get_core_count() as u64;
        let builder = SeriesBuilder {
            tables: &self.tables,
            cache: &self.index.get_directory(index_key, &run.root),
            max_cell_count: MAX_BLOCK_CELL_COUNT
                .min((bytes_per_thread / BUILD_BYTES_PER_CELL) as usize),
            task: &task.to_single_pass(),
        };
        retry_if_unreadable(|| builder.build_series(&run.get_steps()))
    }
}

/// Returns the key of the run's cache directory. A subdirectory or a file of a run that is opened
/// as a volume has a separate series.
fn compute_index_key(run: &Run) -> u64 {
    let scope = run.directories().first().map(|directory| &directory.scope);
    let root = match scope {
        Some(scope) if scope.root.starts_with(&run.root) => &*scope.root,
        _ => run.root.as_path(),
    };
    let selected_file = scope.and_then(|scope| scope.selected_file.as_deref());
    // The literal is part of the index format.
    compute_stable_hash(("history", root.as_os_str().as_encoded_bytes(), selected_file))
}
