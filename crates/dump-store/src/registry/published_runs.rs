//! The runs that requests see.

use crate::discovery::Volume;
use crate::run::Run;
use dump_core::FileError;
use foldhash::HashMap;
use itertools::Itertools;
use parking_lot::{Mutex, RwLock};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// The result of the last scan of one volume.
#[derive(Clone, Default)]
struct VolumeSnapshot {
    runs: Vec<Arc<Run>>,
    errors: Vec<FileError>,
}

pub(super) struct PublishedRuns {
    volumes: RwLock<Vec<VolumeSnapshot>>,
    /// By run id: the metadata version at the last poll.
    metadata_versions: Mutex<HashMap<String, u64>>,
    /// A run may have changed since the last change notification.
    is_dirty: AtomicBool,
}

impl PublishedRuns {
    pub fn new(volume_count: usize) -> Self {
        Self {
            volumes: RwLock::new(vec![VolumeSnapshot::default(); volume_count]),
            metadata_versions: Mutex::default(),
            is_dirty: AtomicBool::new(false),
        }
    }

    /// Replaces the snapshot at `volume_index`, and logs what is new.
    pub fn publish_volume(&self, volume_index: usize, volume: &Volume) {
        let snapshot =
            VolumeSnapshot { runs: volume.runs().to_vec(), errors: volume.errors().to_vec() };
        let previous = std::mem::replace(&mut self.volumes.write()[volume_index], snapshot);
        for error in volume.errors() {
            if !previous.errors.contains(error) {
                tracing::warn!(file = error.file, cause = error.error.message, "cannot read");
            }
        }
        let run_count = volume.runs().len();
        if run_count != previous.runs.len() {
            tracing::info!(volume = %volume.root().display(), runs = run_count, "found runs");
        }
        self.mark_dirty();
    }

    /// Returns the runs of all volumes, sorted by name.
    pub fn list_runs(&self) -> Vec<Arc<Run>> {
        let volumes = self.volumes.read();
        let runs_by_volume = volumes.iter().map(|volume| volume.runs.iter().cloned());
        runs_by_volume.kmerge_by(|a, b| a.name < b.name).collect()
    }

    pub fn find_run(&self, id: &str) -> Option<Arc<Run>> {
        let volumes = self.volumes.read();
        volumes.iter().flat_map(|volume| &volume.runs).find(|run| run.id == id).cloned()
    }

    pub fn list_errors(&self) -> Vec<FileError> {
        self.volumes.read().iter().flat_map(|volume| &volume.errors).cloned().collect()
    }

    /// Records the current version of the graph files and the stored config of `run`.
    pub fn poll_metadata_version(&self, run: &Run) {
        let version = run.compute_metadata_version();
        if self.metadata_versions.lock().insert(run.id.clone(), version) != Some(version) {
            self.mark_dirty();
        }
    }

    /// Returns `None` until the first poll of `run`.
    pub fn get_metadata_version(&self, run: &Run) -> Option<u64> {
        self.metadata_versions.lock().get(&run.id).copied()
    }

    pub fn mark_dirty(&self) {
        self.is_dirty.store(true, Ordering::Release);
    }

    /// Clears the dirty flag and returns its previous value.
    pub fn take_dirty_flag(&self) -> bool {
        self.is_dirty.swap(false, Ordering::Acquire)
    }
}
