//! Detects changes on one volume.
//!
//! A network volume sends no change notifications, so the watcher polls. Each round checks the
//! ancestors of the tensor directories, every recently modified directory, and a fixed number of
//! the others. The cost of an idle server is thus independent of the number of iterations.

use super::background_indexer::BackgroundIndexer;
use super::index_queue::Priority;
use super::published_runs::PublishedRuns;
use super::refresh_policy::{INTERVAL_FACTOR, SETTLE_TIME, is_refresh_due};
use crate::clock::get_unix_time_s;
use crate::directory::{DirectorySummary, TensorDirectory};
use crate::discovery::Volume;
use crate::store::Store;
use dump_core::ReadErrorKind;
use foldhash::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

const MIN_POLL_INTERVAL: Duration = Duration::from_secs(1);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(3);
/// A directory is polled in every round for this long after a change.
const ACTIVE_DURATION: Duration = Duration::from_secs(300);
const INACTIVE_DIRECTORIES_PER_ROUND: usize = 2048;
/// A modification time further in the future is attributed to a wrong clock, and is ignored.
const MAX_CLOCK_SKEW_S: u64 = 300;
/// The delay before a directory with an I/O error is read again.
const IO_ERROR_RETRY_DELAY: Duration = Duration::from_secs(5);

pub(super) struct VolumeWatcher {
    store: Arc<Store>,
    indexer: Arc<BackgroundIndexer>,
    published: Arc<PublishedRuns>,
    volume_index: usize,
    volume: Volume,
    directories: Vec<Arc<TensorDirectory>>,
    /// Modulo the length of `directories`: the next directory of the round-robin poll.
    next_poll_index: usize,
    /// The recently modified directories by key, each with the time of its last change.
    active: HashMap<u64, (Arc<TensorDirectory>, Instant)>,
    /// Modulo the number of runs: the next run whose metadata files are polled.
    next_run_index: usize,
    /// The directories of the runs whose metadata files were polled, less the quota of each round.
    metadata_poll_cost: usize,
    /// Missing directories, whose index files are removed once no thread is indexing them.
    deleted: Vec<Arc<TensorDirectory>>,
}

impl VolumeWatcher {
    pub fn new(
        store: Arc<Store>,
        indexer: Arc<BackgroundIndexer>,
        published: Arc<PublishedRuns>,
        volume_index: usize,
        volume: Volume,
    ) -> Self {
        Self {
            store,
            indexer,
            published,
            volume_index,
            volume,
            directories: Vec::new(),
            next_poll_index: 0,
            active: HashMap::default(),
            next_run_index: 0,
            metadata_poll_cost: 0,
            deleted: Vec::new(),
        }
    }

    pub fn poll_until_cancelled(mut self) {
        self.update_directory_list();
        self.poll_inactive_directories(usize::MAX);
        for run in self.volume.runs() {
            self.published.poll_metadata_version(run);
        }
        let mut interval = MIN_POLL_INTERVAL;
        while !self.indexer.task.is_cancelled() {
            std::thread::sleep(interval);
            let start_time = Instant::now();
            // Without this thread, every later answer about the volume would be stale.
            if catch_unwind(AssertUnwindSafe(|| self.poll_volume())).is_err() {
                tracing::error!(volume = ?self.volume.root(), "polling panicked; please report this bug");
            }
            interval = (start_time.elapsed() * INTERVAL_FACTOR)
                .clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL);
        }
    }

    fn poll_volume(&mut self) {
        if self.volume.may_have_changed() {
            self.rescan_volume();
        }
        self.poll_active_directories();
        self.poll_inactive_directories(INACTIVE_DIRECTORIES_PER_ROUND);
        self.poll_metadata_files();
        self.remove_deleted_index_files();
    }

    /// Polls the graph files and the stored configs of the next runs. A run's turn comes as often
    /// as that of one of its inactive directories.
    fn poll_metadata_files(&mut self) {
        let runs = self.volume.runs();
        self.metadata_poll_cost =
            self.metadata_poll_cost.saturating_sub(INACTIVE_DIRECTORIES_PER_ROUND);
        for _ in 0..runs.len() {
            if self.metadata_poll_cost >= INACTIVE_DIRECTORIES_PER_ROUND {
                break;
            }
            let run = &runs[self.next_run_index % runs.len()];
            self.published.poll_metadata_version(run);
            self.metadata_poll_cost += run.directories().len();
            self.next_run_index += 1;
        }
    }

    fn update_directory_list(&mut self) {
        let runs = self.volume.runs();
        self.directories = runs.iter().flat_map(|run| run.directories()).cloned().collect();
    }

    fn rescan_volume(&mut self) {
        let previous_keys: HashSet<u64> =
            self.directories.iter().map(|directory| directory.key).collect();
        let previous_runs = self.volume.runs().to_vec();
        for directory in self.volume.rescan() {
            self.active.remove(&directory.key);
            self.deleted.push(directory);
        }
        let current_roots: HashSet<_> = self.volume.runs().iter().map(|run| &run.root).collect();
        for run in previous_runs.iter().filter(|run| !current_roots.contains(&run.root)) {
            self.store.series.remove_index_files_if_deleted(run, self.volume.root());
        }
        self.update_directory_list();
        self.published.publish_volume(self.volume_index, &self.volume);
        for directory in &self.directories {
            if !previous_keys.contains(&directory.key) {
                self.active.insert(directory.key, (directory.clone(), Instant::now()));
            }
        }
    }

    fn remove_deleted_index_files(&mut self) {
        self.deleted.retain(|directory| {
            let Some(_guard) = directory.indexing_lock.try_lock() else { return true };
            self.store.directory_indexer.remove_index_files_if_deleted(directory);
            false
        });
    }

    fn poll_active_directories(&mut self) {
        let mut active = std::mem::take(&mut self.active);
        active.retain(|_, (directory, last_change_time)| {
            if self.poll_directory(directory, Priority::Live) {
                *last_change_time = Instant::now();
            }
            last_change_time.elapsed() < ACTIVE_DURATION
        });
        self.active = active;
    }

    fn poll_inactive_directories(&mut self, max_count: usize) {
        for _ in 0..max_count.min(self.directories.len()) {
            let directory = &self.directories[self.next_poll_index % self.directories.len()];
            if !self.active.contains_key(&directory.key)
                && self.poll_directory(directory, Priority::Backlog)
            {
                self.active.insert(directory.key, (directory.clone(), Instant::now()));
            }
            self.next_poll_index += 1;
        }
    }

    /// Queues `directory` if it needs a refresh, and returns whether a job appears to be writing to
    /// it. `initial_priority` applies if this process has never refreshed it.
    fn poll_directory(&self, directory: &Arc<TensorDirectory>, initial_priority: Priority) -> bool {
        // A summary from an earlier process is served immediately, and verified in the background.
        if self.store.directory_indexer.restore_summary(directory) {
            self.published.mark_dirty();
        }
        let queue = &self.indexer.queue;
        if queue.contains(directory) {
            return false;
        }
        let (Some(refresh), Some(summary)) = (directory.last_refresh(), directory.summary()) else {
            queue.push(directory, initial_priority);
            return false;
        };
        if !directory.matches_summary(&summary) {
            queue.push(directory, Priority::Live);
            return true;
        }
        let refresh_age = refresh.end_time.elapsed();
        let is_recently_modified = was_modified_near_refresh(&summary, refresh_age);
        let needs_retry = refresh_age > IO_ERROR_RETRY_DELAY
            && summary.errors.iter().any(|(_, error)| error.kind == ReadErrorKind::Io);
        if (is_recently_modified || needs_retry) && is_refresh_due(directory) {
            queue.push(directory, Priority::Backlog);
        }
        is_recently_modified
    }
}

/// Returns whether a file was modified less than [`SETTLE_TIME`] before the last refresh.
fn was_modified_near_refresh(summary: &DirectorySummary, refresh_age: Duration) -> bool {
    let now_s = get_unix_time_s();
    let refresh_time_s = now_s.saturating_sub(refresh_age.as_secs());
    refresh_time_s < summary.modified_s + SETTLE_TIME.as_secs()
        && summary.modified_s < now_s + MAX_CLOCK_SKEW_S
}
