//! The metadata files of a run that could not be read.
//!
//! Every rank has its own graph, stack and module files, and their total size can exceed that of a
//! statistics dump. Indexing therefore skips them, and an error is detected when a step first
//! loads the file.

use crate::disk::FileVersion;
use dump_core::FileError;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The error of each file, valid until the file's version changes. All directories of a run share
/// one instance.
#[derive(Default)]
pub(crate) struct DamagedFiles(Mutex<BTreeMap<PathBuf, (FileVersion, FileError)>>);

impl DamagedFiles {
    pub(super) fn insert(&self, path: PathBuf, error: FileError) {
        let version = FileVersion::from_path(&path);
        self.0.lock().insert(path, (version, error));
    }

    /// Removes the errors of the files in `directory`.
    pub fn remove_directory(&self, directory: &Path) {
        self.0.lock().retain(|path, _| path.parent() != Some(directory));
    }

    /// Removes the errors of modified files, and returns the others sorted by path.
    pub fn list_errors(&self) -> Vec<FileError> {
        let mut files = self.0.lock();
        files.retain(|path, (version, _)| FileVersion::from_path(path) == *version);
        files.values().map(|(_, error)| error.clone()).collect()
    }
}
