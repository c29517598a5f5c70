//! The runs under a path that the user passed.

use super::run_roots::group_by_run_root;
use super::unrelated::is_unrelated_link;
use super::walker::{DiscoveredDirectory, WalkResult, Walker};
use crate::archive_cache::UnpackedArchive;
use crate::directory::{FileSelection, TensorDirectory, VolumeScope, format_relative_path};
use crate::disk;
use crate::error::{Error, Result};
use crate::run::Run;
use dump_core::{FileError, ReadError, ReadErrorKind};
use dump_formats::content::{ContentKind, classify_file_name};
use dump_formats::{DumpFile, find_reader};
use foldhash::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

type DirectoriesByPath<'a> = HashMap<(PathBuf, FileSelection), &'a Arc<TensorDirectory>>;

/// A directory of runs, a run, a directory inside a run, a directory of array files, or one file.
pub struct Volume {
    scope: Arc<VolumeScope>,
    /// A prefix for run names, which distinguishes the runs of several volumes.
    label: Option<String>,
    walker: Walker,
    runs: Vec<Arc<Run>>,
    errors: Vec<FileError>,
    /// The members that were not unpacked, if the user passed an archive.
    archive_errors: Option<Vec<FileError>>,
}

impl Volume {
    /// Discovers the runs under `path`, which is not an archive. Fails with [`Error::DumpNotFound`] if there is neither a run nor
    /// a discovery error.
    pub fn scan(path: &Path) -> Result<Self> {
        Self::open(path, None)?.ensure_found(path)
    }

    /// Opens the content of an archive.
    pub(crate) fn from_archive(archive: UnpackedArchive, label: Option<String>) -> Result<Self> {
        let mut volume = Self::open(&archive.root, label)?;
        volume.errors.extend_from_slice(&archive.errors);
        Ok(Self { archive_errors: Some(archive.errors), ..volume })
    }

    /// Fails if the volume, which the user passed as `path`, has neither a run nor an error.
    pub(crate) fn ensure_found(self, path: &Path) -> Result<Self> {
        if self.runs.is_empty() && self.errors.is_empty() {
            return Err(Error::DumpNotFound(path.to_owned()));
        }
        Ok(self)
    }

    /// Like [`scan`](Self::scan), but accepts a directory that contains no run yet.
    pub fn open(path: &Path, label: Option<String>) -> Result<Self> {
        let canonical = disk::canonicalize(path)
            .map_err(|error| FileError::new(path.to_string_lossy(), error))?;
        let scope = if !disk::is_directory(&canonical)
            && let Some(parent) = canonical.parent()
            && let Some(file_name) = canonical.file_name()
        {
            VolumeScope::new(parent, Some(file_name.to_string_lossy().into_owned()))
        } else {
            VolumeScope::new(&canonical, None)
        };
        let mut volume = Self {
            scope: Arc::new(scope),
            label,
            walker: Walker::default(),
            runs: Vec::new(),
            errors: Vec::new(),
            archive_errors: None,
        };
        volume.rescan();
        Ok(volume)
    }

    /// Whether nothing exists at `path` yet. Any other error is left to [`Self::open`].
    pub fn is_missing(path: &Path) -> bool {
        disk::is_target_missing(path)
    }

    /// Whether the volume was opened on one file instead of a directory.
    pub fn is_single_file(&self) -> bool {
        self.scope.selected_file.is_some()
    }

    /// Whether the volume is the unpacked content of an archive.
    pub fn is_archive(&self) -> bool {
        self.archive_errors.is_some()
    }

    /// Returns the canonical directory that the user passed, or the parent of the file.
    pub fn root(&self) -> &Path {
        &self.scope.root
    }

    /// Returns the runs, sorted by name.
    pub fn runs(&self) -> &[Arc<Run>] {
        &self.runs
    }

    /// Returns the discovery errors that are outside all runs.
    pub fn errors(&self) -> &[FileError] {
        &self.errors
    }

    /// Lists the errors of the volume and of its runs.
    pub fn list_all_errors(&self) -> Vec<FileError> {
        let run_errors = self.runs.iter().flat_map(|run| run.list_errors());
        self.errors.iter().cloned().chain(run_errors).collect()
    }

    /// Returns whether [`rescan`](Self::rescan) could find a change, at a much lower cost.
    pub fn may_have_changed(&mut self) -> bool {
        self.scope.selected_file.is_none() && self.walker.detect_change(&self.scope.root)
    }

    /// Discovers the runs again, and returns the directories that no longer exist. Existing
    /// directories and unchanged runs keep their objects, and thus their state.
    pub fn rescan(&mut self) -> Vec<Arc<TensorDirectory>> {
        let WalkResult { directories: discovered, mut errors } = self.find_directories();
        let groups = group_by_run_root(discovered);
        // Without any run, a link is the likely reason that none was found.
        if !groups.is_empty() {
            errors.retain(|(path, error)| {
                let is_in_run_root = path.parent().is_some_and(|path| groups.contains_key(path));
                error.kind != ReadErrorKind::Link || !is_unrelated_link(path, is_in_run_root)
            });
        }
        errors.sort_by(|(a, _), (b, _)| a.cmp(b));
        let mut previous_directories: DirectoriesByPath<'_> = self
            .runs
            .iter()
            .flat_map(|run| run.directories())
            .map(|directory| ((directory.path().to_owned(), directory.file_selection), directory))
            .collect();

        let mut runs = Vec::new();
        // In reverse order, a nested run precedes its ancestors and takes the errors under it.
        for (root, members) in groups.into_iter().rev() {
            let directories = self.create_directories(members, &mut previous_directories);
            let run_errors = errors
                .extract_if(.., |(path, _)| path.starts_with(&root))
                .map(|(path, error)| self.create_error(&path, error))
                .collect();
            let run = Run::new(self.format_run_name(&root), root, directories, run_errors);
            runs.push(self.find_unchanged_run(&run).unwrap_or_else(|| Arc::new(run)));
        }
        runs.sort_by(|a, b| a.name.cmp(&b.name));

        let removed: Vec<_> = previous_directories.into_values().cloned().collect();
        for directory in &removed {
            directory.damaged_files.remove_directory(directory.path());
        }
        self.errors =
            errors.into_iter().map(|(path, error)| self.create_error(&path, error)).collect();
        self.errors.extend(self.archive_errors.iter().flatten().cloned());
        self.runs = runs;
        removed
    }

    fn find_directories(&mut self) -> WalkResult {
        let root = &self.scope.root;
        let Some(name) = &self.scope.selected_file else { return self.walker.walk_tree(root) };
        let mut result = WalkResult::default();
        if find_reader(&DumpFile { name, is_explicitly_selected: true }).is_some() {
            let content_kind = match classify_file_name(name) {
                ContentKind::RankLogs => ContentKind::RankLogs,
                _ => ContentKind::DumpFiles,
            };
            result.directories.push(DiscoveredDirectory::new(root.to_path_buf(), content_kind));
        }
        result
    }

    /// Returns the directories of one run. Those that exist are moved out of `previous`.
    fn create_directories(
        &self,
        members: Vec<DiscoveredDirectory>,
        previous: &mut DirectoriesByPath<'_>,
    ) -> Vec<Arc<TensorDirectory>> {
        let damaged_files = members
            .iter()
            .find_map(|member| previous.get(&(member.path.clone(), member.file_selection)))
            .map(|directory| directory.damaged_files.clone())
            .unwrap_or_default();
        let mut directories = Vec::with_capacity(members.len());
        for member in members {
            directories.push(
                match previous.remove(&(member.path.clone(), member.file_selection)) {
                    Some(directory) => directory.clone(),
                    None => Arc::new(TensorDirectory::new(
                        member.path,
                        member.coordinates,
                        member.file_selection,
                        self.scope.clone(),
                        damaged_files.clone(),
                    )),
                },
            );
        }
        directories
    }

    fn find_unchanged_run(&self, run: &Run) -> Option<Arc<Run>> {
        let run_index = self.runs.binary_search_by(|other| other.name.cmp(&run.name)).ok()?;
        let previous = &self.runs[run_index];
        if previous.has_same_content(run) { Some(previous.clone()) } else { None }
    }

    fn create_error(&self, path: &Path, error: ReadError) -> FileError {
        let relative_path = format_relative_path(path, self.root());
        FileError::new(relative_path.unwrap_or_else(|| path.to_string_lossy().into_owned()), error)
    }

    /// Returns the run's path relative to the volume, or the name of its root directory if that is
    /// not inside the volume.
    fn format_run_name(&self, run_root: &Path) -> String {
        match (&self.label, format_relative_path(run_root, self.root())) {
            (Some(label), Some(relative_path)) => format!("{label}/{relative_path}"),
            (Some(label), None) => label.clone(),
            (None, Some(relative_path)) => relative_path,
            (None, None) => {
                run_root.file_name().unwrap_or(run_root.as_os_str()).to_string_lossy().into_owned()
            }
        }
    }
}
