//! The top-level directory of the index.

use super::cache_directory::{CacheDirectory, WriteErrorLog};
use crate::directory::TensorDirectory;
use foldhash::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Increment this when a reader or a stored type produces different data for the same files.
const FORMAT_VERSION: &str = "v3";

pub(crate) struct IndexRoot {
    path: PathBuf,
    write_errors: Arc<WriteErrorLog>,
}

impl IndexRoot {
    pub fn new(index_directory: &Path) -> Self {
        let path = index_directory.join(FORMAT_VERSION);
        Self { write_errors: Arc::new(WriteErrorLog::new(path.clone())), path }
    }

    /// Returns the cache directory for `key`, which identifies the tensor directory or the run at
    /// `source`.
    pub fn get_directory(&self, key: u64, source: &Path) -> CacheDirectory {
        let path = self.path.join(format!("{key:016x}"));
        CacheDirectory::new(path, Some(source.into()), self.write_errors.clone())
    }

    pub fn get_tensor_cache(&self, directory: &TensorDirectory) -> CacheDirectory {
        self.get_directory(directory.key, directory.path())
    }

    /// Removes the cache directories whose source was under `volume_root` and has been deleted.
    /// Those of `existing_keys` are not inspected.
    pub fn prune(&self, volume_root: &Path, existing_keys: &HashSet<u64>) {
        let Ok(entries) = std::fs::read_dir(&self.path) else { return };
        for entry in entries.flatten() {
            let key = u64::from_str_radix(&entry.file_name().to_string_lossy(), 16);
            if key.is_ok_and(|key| !existing_keys.contains(&key)) {
                let cache = CacheDirectory::new(entry.path(), None, self.write_errors.clone());
                cache.remove_if_source_deleted(volume_root);
            }
        }
    }

    pub fn get_write_error(&self) -> Option<String> {
        self.write_errors.get_last_error()
    }
}
