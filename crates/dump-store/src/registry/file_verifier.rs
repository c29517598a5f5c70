//! Finds files that were overwritten in place, which the polling of directories cannot detect.
//!
//! That takes a `stat` for each file. A background thread therefore goes through all runs at a
//! fixed rate, and a request for a result on a whole run has that run verified at once.

use super::background_indexer::BackgroundIndexer;
use super::index_queue::Priority;
use super::published_runs::PublishedRuns;
use super::refresh_policy::{INTERVAL_FACTOR, is_refresh_due};
use crate::directory::TensorDirectory;
use crate::index::DirectoryIndexer;
use crate::run::Run;
use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

/// The rate of the background thread, which equals that of the poll of inactive directories.
const FILES_PER_SECOND: usize = 2048;
/// The pause between two passes over all runs. It keeps an idle server on a small volume cheap.
const PASS_INTERVAL: Duration = Duration::from_secs(10);
/// How long a request waits for the verification of its run. A longer delay is noticeable.
const REQUEST_TIMEOUT: Duration = Duration::from_millis(100);

/// The latest verification of a run that a request started.
struct Verification {
    /// The time until which requests wait for it.
    deadline: Instant,
    /// The time spent on `stat` and the time at which it ended, or `None` while it is running.
    result: Option<(Duration, Instant)>,
}

pub(super) struct FileVerifier {
    indexer: Arc<DirectoryIndexer>,
    background: Arc<BackgroundIndexer>,
    /// By run id.
    verifications: Mutex<HashMap<String, Verification>>,
    verification_ended: Condvar,
}

impl FileVerifier {
    pub fn new(indexer: Arc<DirectoryIndexer>, background: Arc<BackgroundIndexer>) -> Self {
        Self {
            indexer,
            background,
            verifications: Mutex::default(),
            verification_ended: Condvar::new(),
        }
    }

    /// Verifies the files of one run after another, until the indexer's task is cancelled.
    pub fn verify_until_cancelled(&self, published: &PublishedRuns) {
        let task = &self.background.task;
        let mut file_count = 0;
        while !task.is_cancelled() {
            thread::sleep(PASS_INTERVAL);
            let runs = published.list_runs();
            for directory in runs.iter().flat_map(|run| run.directories()) {
                // The watcher covers the polled files.
                let count = directory.summary().map_or(0, |summary| summary.unpolled_file_count);
                if count > 0 && !task.is_cancelled() {
                    if !self.background.queue.contains(directory) && self.is_modified(directory) {
                        self.background.queue.push(directory, Priority::Backlog);
                    }
                    file_count += count;
                    thread::sleep(Duration::from_secs((file_count / FILES_PER_SECOND) as u64));
                    file_count %= FILES_PER_SECOND;
                }
            }
        }
    }

    /// Starts to verify `run` unless that was done recently, and waits at most [`REQUEST_TIMEOUT`].
    /// There is no wait if the previous verification took longer than that.
    pub fn verify_with_timeout(self: &Arc<Self>, run: &Arc<Run>) {
        let mut verifications = self.verifications.lock();
        let timeout = match verifications.get(&run.id).map(|previous| previous.result) {
            None => Some(REQUEST_TIMEOUT),
            Some(Some((duration, end_time))) if end_time.elapsed() > duration * INTERVAL_FACTOR => {
                Some(if duration < REQUEST_TIMEOUT { REQUEST_TIMEOUT } else { Duration::ZERO })
            }
            Some(_) => None,
        };
        if let Some(timeout) = timeout {
            let verification = Verification { deadline: Instant::now() + timeout, result: None };
            verifications.insert(run.id.clone(), verification);
            let (verifier, run) = (self.clone(), run.clone());
            thread::spawn(move || verifier.verify_run(&run));
        }
        let deadline = verifications[&run.id].deadline;
        self.verification_ended.wait_while_until(
            &mut verifications,
            |verifications| verifications[&run.id].result.is_none(),
            deadline,
        );
    }

    fn verify_run(&self, run: &Run) {
        let start_time = Instant::now();
        let mut modified = run.directories().to_vec();
        modified.retain(|directory| self.is_modified(directory));
        let duration = start_time.elapsed();
        for directory in &modified {
            // The watcher queues a directory whose listing has changed.
            let is_listing_unchanged =
                directory.summary().is_some_and(|summary| directory.matches_summary(&summary));
            if is_listing_unchanged && !is_refresh_due(directory) {
                self.background.queue.push(directory, Priority::Live);
            }
        }
        if !modified.is_empty() {
            self.background.refresh_in_foreground(&modified, REQUEST_TIMEOUT);
        }
        if let Some(verification) = self.verifications.lock().get_mut(&run.id) {
            verification.result = Some((duration, Instant::now()));
        }
        self.verification_ended.notify_all();
    }

    /// A directory that is not indexed yet counts as unmodified.
    fn is_modified(&self, directory: &TensorDirectory) -> bool {
        directory
            .summary()
            .is_some_and(|summary| self.indexer.has_modified_files(directory, &summary))
    }
}
