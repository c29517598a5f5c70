//! One dump root and its current index state.

use super::graph_iterations::read_graph_iterations;
use super::metadata_version::compute_metadata_version;
use super::run_version::RunVersion;
use super::step_info::{StepInfo, list_steps};
use super::stored_config::StoredConfig;
use crate::directory::GRAPH_DIRECTORY;
use crate::directory::{DirectorySummary, TensorDirectory};
use crate::disk::is_directory;
use crate::error::{Error, Result};
use crate::hash::compute_stable_hash;
use dump_core::model::StepId;
use dump_core::{FileError, message};
use itertools::Itertools;
use parking_lot::Mutex;
use std::path::PathBuf;
use std::sync::Arc;

/// The number of characters of a run's name that its id keeps.
const MAX_ID_PREFIX_LENGTH: usize = 80;

/// Everything that one or more executions of a job wrote under one directory.
pub struct Run {
    /// A URL-safe id that depends only on `name`.
    pub id: String,
    pub name: String,
    /// May be an ancestor of the path that the user passed.
    pub root: PathBuf,
    directories: Vec<Arc<TensorDirectory>>,
    discovery_errors: Vec<FileError>,
    version: RunVersion,
    /// A run version, and the steps at that version.
    cached_steps: Mutex<Option<(u64, Arc<[StepInfo]>)>>,
    /// Held while the run's statistics series is built.
    pub(crate) series_lock: Mutex<()>,
}

/// Totals over the indexed directories of a run.
pub struct IndexState {
    pub directory_count: usize,
    pub disk_bytes: u64,
    /// The latest modification time of a file, in seconds since the Unix epoch.
    pub modified_s: Option<u64>,
}

impl Run {
    pub(crate) fn new(
        name: String,
        root: PathBuf,
        mut directories: Vec<Arc<TensorDirectory>>,
        discovery_errors: Vec<FileError>,
    ) -> Self {
        let get_sort_key = |directory: &TensorDirectory| {
            let coordinates = &directory.coordinates;
            (coordinates.rank, coordinates.iteration, coordinates.graph)
        };
        directories.sort_by(|a, b| {
            get_sort_key(a).cmp(&get_sort_key(b)).then_with(|| a.path().cmp(b.path()))
        });
        Self {
            id: format_run_id(&name),
            version: RunVersion::new(&name, &directories, &discovery_errors),
            name,
            root,
            directories,
            discovery_errors,
            cached_steps: Mutex::default(),
            series_lock: Mutex::default(),
        }
    }

    /// Returns the same run restricted to `directories`, without its discovery errors.
    pub fn select_directories(&self, directories: Vec<Arc<TensorDirectory>>) -> Arc<Self> {
        Arc::new(Self::new(self.name.clone(), self.root.clone(), directories, Vec::new()))
    }

    /// Returns the directories, sorted by rank, iteration and graph.
    pub fn directories(&self) -> &[Arc<TensorDirectory>] {
        &self.directories
    }

    /// Returns whether `other` has the same directory objects and the same discovery errors.
    pub(crate) fn has_same_content(&self, other: &Self) -> bool {
        let other_pointers = other.directories.iter().map(Arc::as_ptr);
        self.discovery_errors == other.discovery_errors
            && self.directories.iter().map(Arc::as_ptr).eq(other_pointers)
    }

    /// Returns a hash of the run's indexed content and errors, for cache keys. It accesses no file.
    ///
    /// A result that also depends on graph files or the stored config needs
    /// [`compute_metadata_version`](Self::compute_metadata_version) in its key too.
    pub fn get_version(&self) -> u64 {
        self.version.get_hash(&self.directories)
    }

    /// Returns a hash that changes when a graph file or the stored config is added, modified or
    /// removed. It calls `stat` once for each distinct file.
    pub fn compute_metadata_version(&self) -> u64 {
        compute_metadata_version(&self.root, &self.directories)
    }

    /// Whether any rank has a directory of graph files.
    pub fn has_graph_files(&self) -> bool {
        let rank_paths = self.directories.iter().filter_map(|directory| directory.get_rank_path());
        rank_paths.dedup().any(|rank_path| is_directory(&rank_path.join(GRAPH_DIRECTORY)))
    }

    /// Returns the steps sorted by id. A step with an unindexed directory is included as pending.
    pub fn get_steps(&self) -> Arc<[StepInfo]> {
        let mut cached_steps = self.cached_steps.lock();
        let version = self.get_version();
        if let Some((cached_version, steps)) = &*cached_steps
            && *cached_version == version
        {
            return steps.clone();
        }
        let steps: Arc<[StepInfo]> = list_steps(&self.directories).into();
        *cached_steps = Some((version, steps.clone()));
        steps
    }

    /// Returns the index of the execution that gives the run's verdicts.
    pub fn get_latest_execution(&self) -> u32 {
        self.get_steps().iter().map(|step| step.id.execution).max().unwrap_or(0)
    }

    /// Whether the volume contains the run's root, and not only a rank, an iteration or a file.
    pub fn is_whole(&self) -> bool {
        let starts_in_volume =
            |directory: &Arc<TensorDirectory>| self.root.starts_with(&directory.scope.root);
        !self.is_single_file() && self.directories.first().is_none_or(starts_in_volume)
    }

    /// Whether the user passed one file of the run.
    pub fn is_single_file(&self) -> bool {
        self.directories.first().is_some_and(|directory| directory.selected_file.is_some())
    }

    pub fn find_step_info(&self, id: StepId) -> Result<StepInfo> {
        let steps = self.get_steps();
        match steps.binary_search_by_key(&id, |step| step.id) {
            Ok(step_index) => Ok(steps[step_index].clone()),
            Err(_) => Err(Error::NotFound(message!(
                "store.step_not_found",
                "run %{run} has no step %{step}; select another rank or iteration",
                run = self.name,
                step = id
            ))),
        }
    }

    /// Reads the dump config, the MindSpore version and the device type of the first rank.
    pub fn read_stored_config(&self) -> StoredConfig {
        match self.directories.first() {
            Some(directory) => StoredConfig::read(&self.root, directory),
            None => StoredConfig::default(),
        }
    }

    /// Returns the iterations in which the graph of `directory` ran in the last execution, whether
    /// or not they were dumped. The list is empty if it is not recorded.
    pub fn read_graph_iterations(&self, directory: &TensorDirectory) -> Vec<u32> {
        read_graph_iterations(directory)
    }

    pub fn get_index_state(&self) -> IndexState {
        let mut state = IndexState { directory_count: 0, disk_bytes: 0, modified_s: None };
        for summary in self.iter_summaries() {
            state.directory_count += 1;
            state.disk_bytes += summary.disk_bytes;
            if summary.modified_s > 0 {
                state.modified_s = state.modified_s.max(Some(summary.modified_s));
            }
        }
        state
    }

    /// Returns the errors that occurred while discovering the run's directories.
    pub fn discovery_errors(&self) -> &[FileError] {
        &self.discovery_errors
    }

    /// Lists the discovery errors and the errors of all indexed files.
    pub fn list_errors(&self) -> Vec<FileError> {
        self.list_directory_errors(self.directories.iter())
    }

    /// Lists the discovery errors and the errors of the indexed files that may affect `steps`.
    pub fn list_step_errors<'a>(
        &self,
        steps: impl IntoIterator<Item = &'a StepInfo>,
    ) -> Vec<FileError> {
        let affected = steps.into_iter().filter(|step| step.error_count > 0);
        let directories = affected.flat_map(StepInfo::iter_directories);
        self.list_directory_errors(directories.unique_by(|directory| directory.key))
    }

    fn list_directory_errors<'a>(
        &self,
        directories: impl Iterator<Item = &'a Arc<TensorDirectory>>,
    ) -> Vec<FileError> {
        let mut errors = self.discovery_errors.clone();
        for directory in directories {
            let Some(summary) = directory.summary() else { continue };
            for (file_name, error) in &summary.errors {
                errors.push(directory.create_file_error(file_name, error.clone()));
            }
        }
        errors
    }

    /// Lists the errors of the metadata files that were loaded so far. They affect source lines
    /// and dataflow but no values, so [`list_errors`](Self::list_errors) excludes them.
    pub fn list_metadata_errors(&self) -> Vec<FileError> {
        match self.directories.first() {
            Some(directory) => directory.damaged_files.list_errors(),
            None => Vec::new(),
        }
    }

    /// Counts the errors of all kinds, including those of metadata files.
    pub fn count_errors(&self) -> u64 {
        let file_error_count: usize =
            self.iter_summaries().map(|summary| summary.errors.len()).sum();
        (self.discovery_errors.len() + file_error_count + self.list_metadata_errors().len()) as u64
    }

    fn iter_summaries(&self) -> impl Iterator<Item = Arc<DirectorySummary>> {
        self.directories.iter().filter_map(|directory| directory.summary())
    }
}

/// Returns `name` if it is short and URL-safe, and otherwise a sanitized prefix with a hash.
fn format_run_id(name: &str) -> String {
    let sanitize = |character: char| {
        if character.is_ascii_alphanumeric() || character == '_' { character } else { '-' }
    };
    let prefix: String = name.chars().map(sanitize).take(MAX_ID_PREFIX_LENGTH).collect();
    if prefix == name {
        return prefix;
    }
    format!("{prefix}-{:08x}", compute_stable_hash(name) as u32)
}
