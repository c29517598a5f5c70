//! Lists a directory.

use std::ffi::OsString;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Iterates over the entries of the directory `path`, in the file system's order.
pub(crate) fn list_entries(
    path: &Path,
) -> io::Result<impl Iterator<Item = io::Result<DirectoryEntry>> + use<>> {
    Ok(fs::read_dir(path)?.map(|entry| entry.map(DirectoryEntry)))
}

pub(crate) struct DirectoryEntry(fs::DirEntry);

impl DirectoryEntry {
    pub fn name(&self) -> OsString {
        self.0.file_name()
    }

    pub fn path(&self) -> PathBuf {
        self.0.path()
    }

    pub fn inode(&self) -> u64 {
        self.0.ino()
    }

    /// Returns the type without following a link. On most file systems this needs no system call.
    pub fn get_file_type(&self) -> io::Result<fs::FileType> {
        self.0.file_type()
    }
}
