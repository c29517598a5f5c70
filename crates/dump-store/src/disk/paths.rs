//! Queries on paths that open no file.

use dump_core::{ReadError, ReadErrorKind, message};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub(crate) fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize()
}

/// Returns whether `path` is a directory or a link to one.
pub(crate) fn is_directory(path: &Path) -> bool {
    path.is_dir()
}

/// Returns whether `lstat` reports that `path` does not exist. Any other error gives `false`.
pub(crate) fn is_entry_missing(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

/// Like [`is_entry_missing`], but follows a final link.
pub(crate) fn is_target_missing(path: &Path) -> bool {
    matches!(path.try_exists(), Ok(false))
}

/// Returns the mount point of the file system that contains `path`, or `None` if `path` is missing.
pub(crate) fn find_mount_point(path: &Path) -> Option<&Path> {
    let get_device_id = |path: &Path| path.metadata().ok().map(|metadata| metadata.dev());
    let device_id = get_device_id(path)?;
    path.ancestors().take_while(|ancestor| get_device_id(ancestor) == Some(device_id)).last()
}

/// Returns the canonical target of `path`. Fails unless the target is under `root`.
pub(crate) fn resolve_link(path: &Path, root: &Path) -> Result<PathBuf, ReadError> {
    let message = match path.canonicalize() {
        Ok(target) if target.starts_with(root) => return Ok(target),
        Ok(_) => message!(
            "store.link_outside_root",
            "a link that leads out of PATH is not followed; pass a PATH that contains its target"
        ),
        Err(error) => message!(
            "store.link_unresolved",
            "a link whose target cannot be resolved: %{cause}",
            cause = error
        ),
    };
    Err(ReadError::new(ReadErrorKind::Link, message))
}
