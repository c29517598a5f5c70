//! Starts the background threads, and serves runs and steps to requests.

use super::background_indexer::BackgroundIndexer;
use super::change_notifier::notify_changes;
use super::file_verifier::FileVerifier;
use super::published_runs::PublishedRuns;
use super::refresh_policy::is_refresh_due;
use super::volume_labels::create_labels;
use super::volume_watcher::VolumeWatcher;
use crate::discovery::Volume;
use crate::error::{Error, Result};
use crate::reader_pool::lower_thread_priority;
use crate::run::Run;
use crate::step::Step;
use crate::store::Store;
use crate::task::TaskContext;
use dump_core::model::StepId;
use dump_core::{FileError, message};
use itertools::Itertools;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

/// How long a request waits for the statistics of an unindexed step before it uses file names.
const INITIAL_INDEX_TIMEOUT: Duration = Duration::from_millis(150);
/// How long a request waits for the refresh of an indexed step.
const REFRESH_TIMEOUT: Duration = Duration::from_millis(15);

/// The runs that a server provides.
pub struct RunRegistry {
    pub store: Arc<Store>,
    published: Arc<PublishedRuns>,
    indexer: Arc<BackgroundIndexer>,
    verifier: Arc<FileVerifier>,
}

impl RunRegistry {
    /// Discovers the runs under `paths`, then indexes and watches them until [`stop`](Self::stop).
    /// `notify` receives the ids of the runs that were added, modified or removed.
    pub fn start(
        store: Arc<Store>,
        paths: &[PathBuf],
        notify: impl Fn(Vec<String>) + Send + 'static,
    ) -> Result<Arc<Self>> {
        let mut volumes = Vec::new();
        for (path, label) in paths.iter().zip(create_labels(paths)) {
            volumes.push(store.open_volume(path, label)?);
        }
        let published = Arc::new(PublishedRuns::new(volumes.len()));
        let indexer =
            Arc::new(BackgroundIndexer::new(store.directory_indexer.clone(), published.clone()));
        let verifier =
            Arc::new(FileVerifier::new(store.directory_indexer.clone(), indexer.clone()));
        let registry = Self { store, published, indexer, verifier };
        for (volume_index, volume) in volumes.into_iter().enumerate() {
            registry.spawn_watcher(volume_index, volume);
        }
        registry.spawn_notifier(notify);
        registry.spawn_verifier();
        registry.indexer.spawn_workers(registry.store.indexer.concurrency);
        Ok(Arc::new(registry))
    }

    /// Each volume has its own thread, so that an unresponsive volume does not block the others.
    fn spawn_watcher(&self, volume_index: usize, volume: Volume) {
        self.published.publish_volume(volume_index, &volume);
        let (store, root) = (self.store.clone(), volume.root().to_owned());
        let runs = volume.runs().to_vec();
        thread::spawn(move || store.indexer.prune_index(&root, &runs));
        let watcher = VolumeWatcher::new(
            self.store.clone(),
            self.indexer.clone(),
            self.published.clone(),
            volume_index,
            volume,
        );
        thread::spawn(move || watcher.poll_until_cancelled());
    }

    fn spawn_notifier(&self, notify: impl Fn(Vec<String>) + Send + 'static) {
        let published = self.published.clone();
        let task = self.indexer.task.clone();
        thread::spawn(move || notify_changes(&published, &task, notify));
    }

    fn spawn_verifier(&self) {
        let (verifier, published) = (self.verifier.clone(), self.published.clone());
        thread::spawn(move || {
            lower_thread_priority();
            verifier.verify_until_cancelled(&published);
        });
    }

    /// Stops watching, and waits at most `timeout` for the indexing threads to save their parts.
    pub fn stop(&self, timeout: Duration) {
        self.indexer.task.cancel();
        self.indexer.queue.close(timeout);
    }

    /// Lists the runs, sorted by name.
    pub fn list_runs(&self) -> Vec<Arc<Run>> {
        self.published.list_runs()
    }

    pub fn find_run(&self, id: &str) -> Result<Arc<Run>> {
        self.published.find_run(id).ok_or_else(|| {
            Error::NotFound(message!(
                "store.run_not_found",
                "there is no run with the id %{id}; select one from the run list",
                id = id
            ))
        })
    }

    /// Lists the discovery errors that are outside all runs.
    pub fn list_errors(&self) -> Vec<FileError> {
        self.published.list_errors()
    }

    /// Loads a step for an interactive request. Its directories are refreshed before all queued
    /// ones, but the request waits only briefly, so the step may be pending.
    pub fn load_step(&self, run: &Arc<Run>, id: StepId, task: &TaskContext) -> Result<Step> {
        let info = run.find_step_info(id)?;
        let due_directories = info
            .iter_directories()
            .unique_by(|directory| directory.key)
            .filter(|directory| is_refresh_due(directory))
            .cloned()
            .collect();
        let timeout = if info.is_pending { INITIAL_INDEX_TIMEOUT } else { REFRESH_TIMEOUT };
        self.indexer.refresh_with_timeout(due_directories, timeout);
        self.store.steps.load_partial_step(run, id, task)
    }

    /// Looks for changed files in `run`, before a query on all its steps. The request waits only
    /// briefly. A change that is found later causes a notification.
    pub fn refresh_run(&self, run: &Arc<Run>) {
        self.verifier.verify_with_timeout(run);
    }

    /// Runs `read`, a short interactive read, while background indexing is paused.
    pub fn run_with_indexing_paused<T>(&self, read: impl FnOnce() -> T) -> T {
        let _guard = self.indexer.task.pause();
        read()
    }
}
