//! Detects changes to a file without reading it.

use crate::hash::compute_stable_hash;
use rustix::fs::Stat;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// The state of a file according to `stat`. A write, a replacement or a mode change alters it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FileVersion {
    pub size: u64,
    pub modified_s: u64,
    /// A hash of the size, inode and timestamps. It is 0 only if the file could not be accessed.
    #[serde(rename = "token")]
    pub hash: u64,
}

impl FileVersion {
    #[allow(clippy::unnecessary_cast, reason = "the field types of `Stat` depend on the platform")]
    pub(super) fn from_stat(stat: &Stat) -> Self {
        let size = stat.st_size as u64;
        let modified = (stat.st_mtime as u64, stat.st_mtime_nsec as u64);
        let changed = (stat.st_ctime as u64, stat.st_ctime_nsec as u64);
        let hash = compute_stable_hash((size, stat.st_ino, modified, changed)).max(1);
        Self { size, modified_s: stat.st_mtime.max(0) as u64, hash }
    }

    /// Returns the version of `path` according to `lstat`, or the default if that fails.
    pub fn from_path(path: &Path) -> Self {
        rustix::fs::lstat(path).map(|stat| Self::from_stat(&stat)).unwrap_or_default()
    }

    /// Like [`from_path`](Self::from_path), but follows a final link.
    pub fn from_target(path: &Path) -> Self {
        rustix::fs::stat(path).map(|stat| Self::from_stat(&stat)).unwrap_or_default()
    }

    pub fn is_accessible(self) -> bool {
        self.hash != 0
    }
}
