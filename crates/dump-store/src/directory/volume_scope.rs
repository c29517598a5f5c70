//! The state that all directories of a volume share.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// The path that the user passed, and a change counter for the directories under it.
pub(crate) struct VolumeScope {
    /// The canonical directory that the user passed, or the parent of the file that they passed.
    pub root: Arc<Path>,
    /// The file name, if the user passed a file.
    pub selected_file: Option<String>,
    /// The number of summary updates. While it is unchanged, no directory needs to be inspected.
    revision: AtomicU64,
}

impl VolumeScope {
    pub fn new(root: &Path, selected_file: Option<String>) -> Self {
        Self { root: root.into(), selected_file, revision: AtomicU64::new(0) }
    }

    pub fn revision(&self) -> u64 {
        self.revision.load(Ordering::Acquire)
    }

    pub(super) fn increment_revision(&self) {
        self.revision.fetch_add(1, Ordering::Release);
    }
}

/// Returns `path` relative to `root`, or `None` unless `path` is a descendant of `root`.
pub(crate) fn format_relative_path(path: &Path, root: &Path) -> Option<String> {
    let relative_path = path.strip_prefix(root).ok()?;
    if relative_path.as_os_str().is_empty() {
        return None;
    }
    Some(relative_path.to_string_lossy().into_owned())
}
