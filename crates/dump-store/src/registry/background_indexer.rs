//! Indexes directories on background threads.

use super::index_queue::{IndexQueue, Priority};
use super::published_runs::PublishedRuns;
use super::refresh_policy::{SETTLE_TIME, is_refresh_due};
use crate::directory::{DirectorySummary, TensorDirectory};
use crate::hash::compute_stable_hash;
use crate::index::DirectoryIndexer;
use crate::reader_pool::lower_thread_priority;
use crate::task::TaskContext;
use dump_core::{ReadError, ReadErrorKind, message};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

pub(super) struct BackgroundIndexer {
    indexer: Arc<DirectoryIndexer>,
    published: Arc<PublishedRuns>,
    pub queue: IndexQueue,
    /// The watchers and the notifier also stop when this task is cancelled.
    pub task: TaskContext,
}

impl BackgroundIndexer {
    pub fn new(indexer: Arc<DirectoryIndexer>, published: Arc<PublishedRuns>) -> Self {
        Self {
            indexer,
            published,
            queue: IndexQueue::default(),
            task: TaskContext::new_background(),
        }
    }

    /// Starts the backlog workers, and one more worker that a long backlog cannot occupy.
    pub fn spawn_workers(self: &Arc<Self>, backlog_worker_count: usize) {
        let backlog_workers = std::iter::repeat_n(Priority::Backlog, backlog_worker_count);
        for priority in backlog_workers.chain([Priority::Live]) {
            let indexer = self.clone();
            thread::spawn(move || indexer.run_worker(priority));
        }
    }

    /// Refreshes `directories` on a new thread, bypassing the queue, and waits at most `timeout`.
    ///
    /// The timeout starts at the first request for the refresh, so a slow directory delays only
    /// the first of several requests.
    pub fn refresh_with_timeout(
        self: &Arc<Self>,
        directories: Vec<Arc<TensorDirectory>>,
        timeout: Duration,
    ) {
        let request_times = directories.iter().map(|directory| directory.record_refresh_request());
        let Some(request_time) = request_times.max() else { return };
        let (sender, receiver) = mpsc::channel::<()>();
        let indexer = self.clone();
        thread::spawn(move || {
            indexer.refresh_in_foreground(&directories, timeout);
            drop(sender);
        });
        _ = receiver.recv_timeout(timeout.saturating_sub(request_time.elapsed()));
    }

    /// Refreshes those of `directories` whose refresh is due, on the calling thread.
    pub fn refresh_in_foreground(
        &self,
        directories: &[Arc<TensorDirectory>],
        lock_timeout: Duration,
    ) {
        let task = self.task.to_foreground();
        for directory in directories {
            // If the lock is unavailable, another thread is refreshing the directory.
            let is_idle = directory.indexing_lock.try_lock_for(lock_timeout).is_some();
            if is_idle && is_refresh_due(directory) {
                self.index_directory(directory, &task);
            }
        }
        self.published.mark_dirty();
    }

    fn run_worker(&self, priority: Priority) {
        let task = match priority {
            Priority::Live => self.task.to_foreground(),
            Priority::Backlog => {
                lower_thread_priority();
                self.task.clone()
            }
        };
        self.queue.run_worker(priority, |directory| {
            self.index_directory(directory, &task);
            self.published.mark_dirty();
        });
    }

    /// A panic in one directory must not stop the indexing of the others.
    fn index_directory(&self, directory: &TensorDirectory, task: &TaskContext) {
        if catch_unwind(AssertUnwindSafe(|| self.indexer.index_directory(directory, task))).is_err()
        {
            self.record_panic(directory);
        }
    }

    /// Reports a panic as an error of `directory`, and delays the next attempt.
    fn record_panic(&self, directory: &TensorDirectory) {
        tracing::error!(directory = ?directory.path(), "indexing panicked; please report this bug");
        self.indexer.remove_index_files(directory);
        let message = message!(
            "store.indexing_panicked",
            "internal error while indexing this directory; please report it with the log"
        );
        directory.replace_summary(DirectorySummary {
            digest: compute_stable_hash(message.to_string().as_str()),
            errors: vec![(String::new(), ReadError::new(ReadErrorKind::Io, message))],
            listing_version: directory.read_listing_version(false),
            ..DirectorySummary::default()
        });
        directory.record_refresh(SETTLE_TIME);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Store, Volume};

    #[test]
    fn a_panic_is_an_error_of_its_directory_and_changes_the_run_version() {
        let (dump, index_directory) = (dump_testkit::Dump::default(), tempfile::tempdir().unwrap());
        dump.write_call("Add.Default_Add-op0", &[], &[1.0]);
        let store = Store::new(index_directory.path(), 1 << 20).unwrap();
        let published = Arc::new(PublishedRuns::new(1));
        let indexer = BackgroundIndexer::new(store.directory_indexer.clone(), published);
        let run = Volume::scan(dump.path()).unwrap().runs()[0].clone();
        let initial_version = run.get_version();
        assert!(run.get_steps()[0].is_pending);

        indexer.record_panic(&run.directories()[0]);
        assert_ne!(run.get_version(), initial_version);
        assert!(!run.get_steps()[0].is_pending);
        assert!(run.list_errors()[0].error.message.starts_with("internal error"));
    }
}
