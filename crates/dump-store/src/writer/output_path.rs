//! Resolves and validates the output directory of a new dump.

use crate::error::{Error, Result};
use dump_core::names::is_number;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

/// Returns `path` as an absolute path without links or `..`. It need not exist.
pub fn resolve_output_path(path: &Path) -> Result<PathBuf> {
    let append_component = |mut resolved: PathBuf, component: Component<'_>| {
        match component {
            Component::ParentDir => _ = resolved.pop(),
            _ => resolved.push(component),
        }
        if resolved.is_symlink() { resolved.canonicalize() } else { Ok(resolved) }
    };
    let absolute = std::path::absolute(path);
    absolute
        .and_then(|path| path.components().try_fold(PathBuf::new(), append_component))
        .map_err(to_write_error(path))
}

/// Fails if `root` contains a dump, or is inside a rank directory.
pub(super) fn check_contains_no_dump(root: &Path) -> io::Result<()> {
    let is_numbered = |name: &OsStr, prefix: &str| {
        name.to_str().and_then(|name| name.strip_prefix(prefix)).is_some_and(is_number)
    };
    if root.iter().any(|name| is_numbered(name, "rank_")) {
        return Err(io::Error::other("it is inside a rank_N directory of a dump"));
    }
    let entries = match root.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    for entry in entries {
        let name = entry?.file_name();
        if is_numbered(&name, "rank_") || is_numbered(&name, "step") {
            return Err(io::Error::other(
                "it holds a dump already, and existing files are never overwritten",
            ));
        }
    }
    Ok(())
}

/// Returns a function that adds `path` to an I/O error.
pub(super) fn to_write_error(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Unwritable { path: path.to_owned(), cause }
}
