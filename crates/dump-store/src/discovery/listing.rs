//! Lists one directory whose path does not identify it, and classifies its content.

use super::layout::is_msprobe_step_path;
use super::unrelated::is_system_entry;
use crate::clock::get_unix_time_s;
use crate::disk::{self, FileVersion};
use dump_core::ReadError;
use dump_formats::content::{ContentKind, classify_file_name, is_hook_metadata_file};
use dump_formats::directories::{TENSOR_SUBDIRECTORIES, TENSOR_SUBDIRECTORY, is_msprobe_step_name};
use dump_formats::parse_file_rank;
use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

/// Changes within this time of each other can leave a directory with the same modification time.
const TIMESTAMP_RESOLUTION_S: u64 = 2;

pub(super) struct CachedListing {
    /// The directory's version, or `None` if the listing must not be reused.
    pub version: Option<FileVersion>,
    pub content: DirectoryContent,
}

impl CachedListing {
    pub fn read(path: &Path, version: FileVersion, root: &Path) -> Self {
        let mut content = DirectoryContent::default();
        let mut reusable_version = None;
        match content.add_entries(path, root) {
            Ok(()) => {
                if version.modified_s + TIMESTAMP_RESOLUTION_S < get_unix_time_s() {
                    reusable_version = Some(version);
                }
            }
            // The directory was deleted after its parent was listed.
            Err(error) if error.kind() == io::ErrorKind::NotFound && path != root => {}
            Err(error) => content.errors.push((path.to_owned(), error.into())),
        }
        Self { version: reusable_version, content }
    }
}

#[derive(Default, PartialEq)]
pub(super) struct DirectoryContent {
    pub subdirectories: Vec<PathBuf>,
    pub kind: ContentKind,
    /// The ranks in the names of its generic arrays. A name without one has rank 0.
    pub file_ranks: BTreeSet<u32>,
    /// The directory was listed, and has only system entries or none.
    pub is_empty: bool,
    pub errors: Vec<(PathBuf, ReadError)>,
}

impl DirectoryContent {
    fn add_entries(&mut self, path: &Path, root: &Path) -> io::Result<()> {
        let is_step = is_msprobe_step_path(path);
        let (mut is_empty, mut has_tensor_subdirectory, mut has_steps) = (true, false, false);
        for entry in disk::list_entries(path)? {
            let entry = entry?;
            let file_type = entry.get_file_type()?;
            let name = entry.name();
            let name = &*name.to_string_lossy();
            if is_system_entry(name) {
                continue;
            }
            is_empty = false;
            if is_step && (TENSOR_SUBDIRECTORIES.contains(&name) || is_hook_metadata_file(name)) {
                self.kind = ContentKind::DumpFiles;
            } else if file_type.is_dir() && name == TENSOR_SUBDIRECTORY {
                has_tensor_subdirectory = true;
            } else if file_type.is_dir() {
                has_steps |= is_msprobe_step_name(name);
                self.subdirectories.push(entry.path());
            } else if file_type.is_symlink() && disk::is_directory(&entry.path()) {
                // A target under `root` is reached through its own path, so no link is followed.
                if let Err(error) = disk::resolve_link(&entry.path(), root) {
                    self.errors.push((entry.path(), error));
                }
            } else if self.kind < ContentKind::DumpFiles {
                let kind = classify_file_name(name);
                if kind == ContentKind::GenericArrays {
                    self.file_ranks.insert(parse_file_rank(name).unwrap_or(0));
                }
                self.kind = self.kind.max(kind);
            }
            if is_step && self.kind == ContentKind::DumpFiles {
                break;
            }
        }
        // Beside the steps, the subdirectory is the staging area of msprobe's aclgraph dump.
        if has_tensor_subdirectory && !has_steps {
            self.kind = ContentKind::DumpFiles;
        }
        self.is_empty = is_empty;
        Ok(())
    }
}
