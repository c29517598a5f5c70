//! The runs under one path, after indexing.

use dump_core::{FileError, message};
use dump_store::{Error, Result, Run, Volume};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The runs that were found under a path, with an index that was current when they were opened.
pub struct IndexedVolume {
    /// As the caller gave it.
    path: PathBuf,
    volume: Volume,
}

impl IndexedVolume {
    pub(crate) fn new(path: &Path, volume: Volume) -> Self {
        Self { path: path.to_owned(), volume }
    }

    /// Returns the path in the caller's spelling.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the path to which the names of files are relative, in the caller's spelling. An
    /// archive counts as a directory.
    pub fn get_base_path(&self) -> &Path {
        match self.path.parent() {
            Some(parent) if self.volume.is_single_file() => parent,
            _ => &self.path,
        }
    }

    pub fn list_run_names(&self) -> Vec<&str> {
        self.runs().iter().map(|run| run.name.as_str()).collect()
    }

    /// Returns the errors of every file and directory that could not be read.
    pub fn list_errors(&self) -> Vec<FileError> {
        self.volume.list_all_errors()
    }

    pub(crate) fn runs(&self) -> &[Arc<Run>] {
        self.volume.runs()
    }

    /// Whether all of `run` is under the path, and not only one of its ranks or iterations.
    pub(crate) fn contains_whole_run(&self, run: &Run) -> bool {
        self.volume.is_archive() || run.root.starts_with(self.volume.root())
    }

    /// Fails if the volume has no tensor, and no error that would explain their absence.
    pub(crate) fn ensure_not_empty(&self) -> Result<()> {
        let has_tensors =
            |run: &Arc<Run>| run.get_steps().iter().any(|step| step.counts.tensors > 0);
        if !self.runs().iter().any(has_tensors) && self.list_errors().is_empty() {
            return Err(Error::DumpNotFound(self.path.clone()));
        }
        Ok(())
    }

    /// Returns the run of a volume that is used as a reference, which must have exactly one.
    pub(crate) fn get_reference_run(&self) -> Result<&Arc<Run>> {
        match (self.runs(), self.volume.errors()) {
            ([run], _) => Ok(run),
            ([], [error, ..]) => Err(error.clone().into()),
            (runs, _) => Err(Error::InvalidRequest(message!(
                "query.reference_not_single_run",
                "reference must be a single run, but %{path} contains %{count} runs",
                path = self.path.display(),
                count = runs.len()
            ))),
        }
    }
}
