//! Opens directories and files without leaving the volume root.

use super::directory_entry::list_entries;
use super::file_handle::FileHandle;
use super::file_version::FileVersion;
use super::paths::resolve_link;
use crate::io_failures::record_io_failure;
use dump_core::ReadError;
use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;
use std::ffi::OsStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// `NONBLOCK` prevents opening a FIFO from blocking, and has no effect on a regular file.
const FILE_FLAGS: OFlags =
    OFlags::RDONLY.union(OFlags::CLOEXEC).union(OFlags::NOFOLLOW).union(OFlags::NONBLOCK);
const DIRECTORY_FLAGS: OFlags = FILE_FLAGS.union(OFlags::DIRECTORY);

/// An open directory. Opening a file relative to it avoids resolving the full path each time.
pub(crate) struct DirectoryHandle {
    descriptor: OwnedFd,
    path: PathBuf,
    /// Links are followed only to targets under this directory.
    root: Arc<Path>,
}

impl DirectoryHandle {
    /// Opens `path`, which was canonical when it was discovered.
    pub fn open(path: &Path, root: &Arc<Path>) -> Result<Self, ReadError> {
        let (descriptor, path) = match open_directory(root, path) {
            Err(Errno::LOOP | Errno::NOTDIR) => {
                let target = resolve_link(path, root)?;
                (open_directory(root, &target), target)
            }
            result => (result, path.to_owned()),
        };
        Ok(Self { descriptor: descriptor.map_err(record_io_failure)?, path, root: root.clone() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn open_subdirectory(&self, name: &str) -> Result<Self, ReadError> {
        Self::open(&self.path.join(name), &self.root)
    }

    /// Opens the regular file at the relative path `name`.
    pub fn open_file(&self, name: &str) -> Result<FileHandle, ReadError> {
        let descriptor = match open_relative(self.descriptor.as_fd(), name.as_bytes(), FILE_FLAGS) {
            Err(Errno::LOOP | Errno::NOTDIR) => {
                let target = resolve_link(&self.path.join(name), &self.root)?;
                open_under_root(&self.root, &target, FILE_FLAGS)
            }
            result => result,
        };
        FileHandle::new(descriptor.map_err(record_io_failure)?)
    }

    /// Returns the version that [`open_file`](Self::open_file) would report, without opening.
    pub fn read_file_version(&self, name: &str) -> FileVersion {
        let Ok(stat) = rustix::fs::statat(&self.descriptor, name, AtFlags::SYMLINK_NOFOLLOW) else {
            return FileVersion::default();
        };
        if FileType::from_raw_mode(stat.st_mode) != FileType::Symlink {
            return FileVersion::from_stat(&stat);
        }
        match resolve_link(&self.path.join(name), &self.root) {
            Ok(target) => FileVersion::from_path(&target),
            Err(_) => FileVersion::default(),
        }
    }

    /// Returns the sorted names of the entries that are not directories.
    pub fn list_file_names(&self) -> Result<Vec<String>, ReadError> {
        let mut names = Vec::new();
        for entry in list_entries(&self.path)? {
            let entry = entry?;
            if !entry.get_file_type()?.is_dir() {
                names.push(entry.name().to_string_lossy().into_owned());
            }
        }
        names.sort();
        Ok(names)
    }
}

/// Opens the directory `path`. Fails with `LOOP` or `NOTDIR` if the path contains a link.
fn open_directory(root: &Path, path: &Path) -> rustix::io::Result<OwnedFd> {
    if path.starts_with(root) {
        return open_under_root(root, path, DIRECTORY_FLAGS);
    }
    // If the root is an iteration directory, the graph files of its rank are outside it.
    if path.canonicalize().is_ok_and(|canonical| canonical != path) {
        return Err(Errno::LOOP);
    }
    rustix::fs::open(path, DIRECTORY_FLAGS, Mode::empty())
}

/// Opens `path` under `root` without following any link, including one created concurrently.
fn open_under_root(root: &Path, path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    let root_descriptor = rustix::fs::open(root, DIRECTORY_FLAGS, Mode::empty())?;
    let relative_path = path.strip_prefix(root).map_err(|_| Errno::NOENT)?.as_os_str();
    if relative_path.is_empty() {
        return Ok(root_descriptor);
    }
    open_relative(root_descriptor.as_fd(), relative_path.as_bytes(), flags)
}

/// Opens `path` one component at a time, because `NOFOLLOW` applies only to the last component.
fn open_relative(
    parent: BorrowedFd<'_>,
    path: &[u8],
    flags: OFlags,
) -> rustix::io::Result<OwnedFd> {
    let open_component =
        |name, flags| rustix::fs::openat(parent, OsStr::from_bytes(name), flags, Mode::empty());
    let Some(separator_index) = path.iter().position(|&byte| byte == b'/') else {
        return open_component(path, flags);
    };
    let first_component = &path[..separator_index];
    if matches!(first_component, b"" | b"..") {
        return Err(Errno::NOENT);
    }
    let child = open_component(first_component, DIRECTORY_FLAGS)?;
    open_relative(child.as_fd(), &path[separator_index + 1..], flags)
}
