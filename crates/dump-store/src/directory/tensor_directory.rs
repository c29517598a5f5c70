//! The identity and the in-memory state of one tensor directory.

use super::damaged_files::DamagedFiles;
use super::file_selection::FileSelection;
use super::metadata_paths::MetadataPath;
use super::open_directory::{Listing, OpenDirectory};
use super::summary::DirectorySummary;
use super::volume_scope::{VolumeScope, format_relative_path};
use crate::clock::get_unix_time_s;
use crate::disk::{self, DirectoryHandle, FileVersion};
use crate::hash::{compute_hash, compute_stable_hash};
use dump_core::names::FileNameMapping;
use dump_core::{FileError, ReadError, ReadErrorKind};
use dump_formats::directories::{DirectoryCoordinates, TENSOR_SUBDIRECTORIES};
use parking_lot::Mutex;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

static NEXT_INSTANCE_ID: AtomicU64 = AtomicU64::new(0);

/// A comparison of every file in a directory with the index.
#[derive(Clone, Copy)]
pub(crate) struct Refresh {
    pub end_time: Instant,
    pub duration: Duration,
}

#[derive(Default)]
struct RefreshState {
    last_refresh: Option<Refresh>,
    /// When a request first asked for the next refresh.
    request_time: Option<Instant>,
}

/// A directory that contains tensors or their statistics.
pub struct TensorDirectory {
    path: PathBuf,
    pub coordinates: DirectoryCoordinates,
    /// The file name, if the user passed a single file.
    pub selected_file: Option<String>,
    pub(crate) file_selection: FileSelection,
    pub(crate) scope: Arc<VolumeScope>,
    /// The path relative to the volume root. `None` for the root itself. Results name files by it,
    /// so it is part of their cache keys: two volumes can have the same directory.
    pub(crate) relative_path: Option<String>,
    /// Identifies the directory in the index and in cache keys.
    pub(crate) key: u64,
    /// Unique in the process. Without a summary, no version covers the content of the files, so it
    /// takes the place of the digest in cache keys. A result then never outlives one volume scan.
    pub(crate) instance_id: u64,
    /// `None` until the directory is indexed.
    summary: Mutex<Option<Arc<DirectorySummary>>>,
    refresh_state: Mutex<RefreshState>,
    /// Held during indexing, so that two threads do not read the same files.
    pub(crate) indexing_lock: Mutex<()>,
    pub(crate) damaged_files: Arc<DamagedFiles>,
}

impl TensorDirectory {
    pub(crate) fn new(
        path: PathBuf,
        coordinates: DirectoryCoordinates,
        file_selection: FileSelection,
        scope: Arc<VolumeScope>,
        damaged_files: Arc<DamagedFiles>,
    ) -> Self {
        let path_bytes = path.as_os_str().as_encoded_bytes();
        Self {
            key: compute_stable_hash((
                path_bytes,
                scope.selected_file.as_deref(),
                file_selection.to_number(),
            )),
            relative_path: format_relative_path(&path, &scope.root),
            path,
            coordinates,
            file_selection,
            selected_file: scope.selected_file.clone(),
            scope,
            instance_id: NEXT_INSTANCE_ID.fetch_add(1, Ordering::Relaxed),
            summary: Mutex::default(),
            refresh_state: Mutex::default(),
            indexing_lock: Mutex::default(),
            damaged_files,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the parent of `graphs` and `.dump_metadata`, if the layout has one.
    pub fn get_rank_path(&self) -> Option<&Path> {
        self.path.ancestors().nth(self.coordinates.rank_depth?)
    }

    /// Returns the rank path and the graph id that locate the directory's graph files.
    pub(crate) fn get_graph_location(&self) -> Option<(&Path, u32)> {
        Some((self.get_rank_path()?, self.coordinates.graph.unwrap_or(0)))
    }

    /// Returns the path of the file `file_name` relative to the volume root. An empty `file_name`
    /// denotes the directory itself.
    pub fn format_file_path(&self, file_name: &str) -> String {
        match (&self.relative_path, file_name) {
            (None, "") => self.path.to_string_lossy().into_owned(),
            (None, _) => file_name.to_owned(),
            (Some(directory), "") => directory.clone(),
            (Some(directory), _) => [directory, "/", file_name].concat(),
        }
    }

    /// Adds the path of the file `file_name` to `error`, and marks a truncated file in a recently
    /// modified directory as in progress.
    pub fn create_file_error(&self, file_name: &str, error: ReadError) -> FileError {
        let deadline_s = self.summary().and_then(|summary| summary.get_progress_deadline_s());
        let in_progress = error.kind == ReadErrorKind::Truncated
            && deadline_s.is_some_and(|deadline_s| deadline_s > get_unix_time_s());
        FileError { in_progress, ..FileError::new(self.format_file_path(file_name), error) }
    }

    pub(crate) fn open(&self) -> Result<OpenDirectory, ReadError> {
        OpenDirectory::open(&self.path, &self.scope, self.file_selection)
    }

    pub(crate) fn open_and_list(&self) -> Result<(DirectoryHandle, Listing), ReadError> {
        let directory = self.open()?;
        let listing = directory.list_files()?;
        Ok((directory.handle, listing))
    }

    /// Reads a metadata file of at most `max_bytes`. Returns `None` if it does not exist.
    pub(crate) fn read_metadata_file(
        &self,
        file: &MetadataPath,
        max_bytes: u64,
    ) -> Option<Result<Vec<u8>, ReadError>> {
        if disk::is_entry_missing(&file.to_path()) {
            return None;
        }
        let parent = DirectoryHandle::open(&file.parent, &self.scope.root);
        Some(parent.and_then(|parent| parent.open_file(&file.name)?.into_bytes(max_bytes)))
    }

    /// Adds the path of `file` to `error`. A file outside the volume root has only its name.
    pub(crate) fn create_metadata_error(&self, file: &MetadataPath, error: ReadError) -> FileError {
        let relative_path = format_relative_path(&file.to_path(), &self.scope.root);
        FileError::new(relative_path.unwrap_or_else(|| file.name.clone()), error)
    }

    /// Like [`create_metadata_error`](Self::create_metadata_error), and also adds the error to the
    /// run's damaged files.
    pub(crate) fn record_metadata_error(&self, file: &MetadataPath, error: ReadError) -> FileError {
        let error = self.create_metadata_error(file, error);
        self.damaged_files.insert(file.to_path(), error.clone());
        error
    }

    pub(crate) fn summary(&self) -> Option<Arc<DirectorySummary>> {
        self.summary.lock().clone()
    }

    /// Sets the summary and returns the previous one.
    pub(crate) fn replace_summary(
        &self,
        summary: DirectorySummary,
    ) -> Option<Arc<DirectorySummary>> {
        let previous = self.summary.lock().replace(Arc::new(summary));
        self.scope.increment_revision();
        previous
    }

    /// Sets the summary unless another thread has set one.
    pub(crate) fn initialize_summary(&self, summary: DirectorySummary) {
        self.summary.lock().get_or_insert(Arc::new(summary));
        self.scope.increment_revision();
    }

    /// Returns the cache key of the table that `summary` describes.
    pub(crate) fn compute_table_key(&self, summary: &DirectorySummary) -> u64 {
        compute_hash((self.key, summary.digest))
    }

    /// Returns the cache key of the table that the current file names specify.
    pub(crate) fn read_name_table_key(&self) -> u64 {
        compute_hash(("names", self.instance_id, self.read_listing_version(true)))
    }

    /// Returns a hash that changes when a file is added, removed or renamed. With
    /// `include_auxiliary_entries`, it also covers `mapping.csv` and the tensor subdirectory.
    pub(crate) fn read_listing_version(&self, include_auxiliary_entries: bool) -> u64 {
        let mut version = FileVersion::from_path(&self.path).hash;
        if include_auxiliary_entries {
            for name in TENSOR_SUBDIRECTORIES.into_iter().chain([FileNameMapping::FILE_NAME]) {
                version = version.wrapping_add(FileVersion::from_path(&self.path.join(name)).hash);
            }
        }
        version
    }

    /// Returns whether the listing version and the polled files match `summary`. For most
    /// directories this takes one `stat`.
    pub(crate) fn matches_summary(&self, summary: &DirectorySummary) -> bool {
        self.read_listing_version(summary.has_auxiliary_entries) == summary.listing_version
            && summary.polled_files.iter().all(|(name, hash)| self.read_version(name).hash == *hash)
    }

    /// Returns the version of the file `name`, or of its target if it is a link.
    pub(crate) fn read_version(&self, name: &str) -> FileVersion {
        FileVersion::from_target(&self.path.join(name))
    }

    pub(crate) fn last_refresh(&self) -> Option<Refresh> {
        self.refresh_state.lock().last_refresh
    }

    /// Records that a refresh of the given `duration` has just ended.
    pub(crate) fn record_refresh(&self, duration: Duration) {
        let last_refresh = Some(Refresh { end_time: Instant::now(), duration });
        *self.refresh_state.lock() = RefreshState { last_refresh, request_time: None };
    }

    /// Records a request for a refresh, and returns the time of the first unserved request.
    pub(crate) fn record_refresh_request(&self) -> Instant {
        *self.refresh_state.lock().request_time.get_or_insert_with(Instant::now)
    }
}
