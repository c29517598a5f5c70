//! The directory of unpacked archives, which several processes can share.
//!
//! An entry is `{key}/archive/{stem}/…` with `{key}/errors.json`. It is written under a temporary
//! name and renamed. A process holds a shared lock on the `errors.json` of each entry that it has
//! opened, and eviction skips locked entries.

use super::member_files::write_member;
use crate::disk::{self, DirectoryHandle, FileHandle};
use crate::hash::compute_stable_hash;
use crate::private_directory::{PRIVATE_MODE, create_private_directory};
use dump_core::{FileError, ReadError, ReadErrorKind, message};
use dump_formats::archive::{ArchiveKind, parse_archive_name, unpack_archive};
use itertools::Itertools;
use parking_lot::Mutex;
use std::cmp::Reverse;
use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const CACHE_DIRECTORY: &str = "archives";
/// The name of a run whose root is one level above the archive's content.
const CONTENT_DIRECTORY: &str = "archive";
const ERRORS_FILE: &str = "errors.json";
/// Enough to repeat a comparison of a target, a reference and a noise run without unpacking.
const MAX_UNUSED_ENTRY_COUNT: usize = 3;

pub(crate) struct UnpackedArchive {
    /// The directory with the archive's content, which is named after the archive.
    pub root: PathBuf,
    /// The members that were not unpacked.
    pub errors: Vec<FileError>,
}

pub(crate) struct ArchiveCache {
    directory: PathBuf,
    /// The locked file of each opened entry.
    locks: Mutex<foldhash::HashMap<PathBuf, File>>,
}

impl ArchiveCache {
    pub fn new(index_directory: &Path) -> Self {
        Self { directory: index_directory.join(CACHE_DIRECTORY), locks: Mutex::default() }
    }

    /// Unpacks the archive at `path` unless it is cached. Returns `None` if `path` is no archive.
    /// `on_eviction` receives the canonical cache directory after entries were removed from it.
    pub fn open_archive(
        &self,
        path: &Path,
        on_eviction: impl FnOnce(&Path),
    ) -> Result<Option<UnpackedArchive>, ReadError> {
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some((stem, kind)) = parse_archive_name(&file_name) else { return Ok(None) };
        if disk::is_directory(path) {
            return Ok(None);
        }
        let path = disk::canonicalize(path)?;
        let parent = path.parent().unwrap_or(&path);
        let target_name = path.file_name().unwrap_or_default().to_string_lossy();
        let archive = DirectoryHandle::open(parent, &parent.into())?.open_file(&target_name)?;

        // An entry is private to its user, because the archive may be.
        let user_id = u64::from(rustix::process::geteuid().as_raw());
        let path_bytes = path.as_os_str().as_encoded_bytes();
        let key = compute_stable_hash((path_bytes, &*file_name, archive.version.hash, user_id));
        let entry = self.directory.join(format!("{key:016x}"));
        let stem = if stem.trim_matches('.').is_empty() { CONTENT_DIRECTORY } else { stem };
        let relative_root = Path::new(CONTENT_DIRECTORY).join(stem);
        let mut errors = match self.lock_entry(&entry) {
            Ok(errors) => errors,
            Err(_) => {
                if self.evict_unused_entries() > 0 {
                    on_eviction(&disk::canonicalize(&self.directory)?);
                }
                self.create_entry(&entry, &relative_root, &archive, kind)
                    .map_err(|error| self.add_directory(error))?
            }
        };
        for error in errors.iter_mut().filter(|error| error.file.is_empty()) {
            error.file = file_name.to_string();
        }
        Ok(Some(UnpackedArchive { root: entry.join(relative_root), errors }))
    }

    /// Protects a complete `entry` from eviction, and returns its errors.
    fn lock_entry(&self, entry: &Path) -> io::Result<Vec<FileError>> {
        let file = open_errors_file(entry)?;
        // On a file system without locks, an entry is protected only by its recent use.
        _ = file.lock_shared();
        // The entry may have been evicted while this call waited for the lock.
        open_errors_file(entry)?.set_modified(SystemTime::now())?;
        let errors = serde_json::from_reader(BufReader::new(&file))?;
        self.locks.lock().insert(entry.to_owned(), file);
        Ok(errors)
    }

    fn create_entry(
        &self,
        entry: &Path,
        relative_root: &Path,
        archive: &FileHandle,
        kind: ArchiveKind,
    ) -> Result<Vec<FileError>, ReadError> {
        create_private_directory(&self.directory)?;
        let staging = (tempfile::Builder::new().permissions(Permissions::from_mode(PRIVATE_MODE)))
            .tempdir_in(&self.directory)?;
        let errors_file = File::create(staging.path().join(ERRORS_FILE))?;
        _ = errors_file.lock_shared();
        let root = staging.path().join(relative_root);
        fs::create_dir_all(&root)?;
        let errors = unpack_archive(kind, archive, &mut |path, content| {
            write_member(&root, path, content, archive.version.modified_s)
        })?;
        fs::write(
            staging.path().join(ERRORS_FILE),
            serde_json::to_vec(&errors).map_err(io::Error::from)?,
        )?;
        // The entry exists if another process has just created it, or if it is damaged.
        if fs::rename(staging.path(), entry).is_err() && self.lock_entry(entry).is_err() {
            fs::remove_dir_all(entry)?;
            fs::rename(staging.path(), entry)?;
        }
        Ok(self.lock_entry(entry)?)
    }

    /// Keeps only the most recently used entries, and those in use. The staging directory of a
    /// killed process counts as an entry. Returns the number of removed entries.
    fn evict_unused_entries(&self) -> usize {
        let entries = fs::read_dir(&self.directory).into_iter().flatten().flatten();
        let get_use_time = |entry: &PathBuf| {
            let metadata = entry.join(ERRORS_FILE).metadata().or_else(|_| entry.metadata());
            Reverse(metadata.and_then(|metadata| metadata.modified()).ok())
        };
        let entries = entries.map(|entry| entry.path()).sorted_by_cached_key(get_use_time);
        let mut evicted_count = 0;
        for entry in entries.skip(MAX_UNUSED_ENTRY_COUNT) {
            let file = open_errors_file(&entry);
            let is_in_use = match &file {
                Ok(file) => matches!(file.try_lock(), Err(TryLockError::WouldBlock)),
                Err(error) => error.kind() != io::ErrorKind::NotFound,
            };
            // Renaming removes the entry in one step, so no process opens a part of it.
            let evicted = entry.with_extension("evicted");
            if !is_in_use && fs::rename(&entry, &evicted).is_ok() {
                _ = fs::remove_dir_all(evicted);
                evicted_count += 1;
            }
        }
        evicted_count
    }

    fn add_directory(&self, error: ReadError) -> ReadError {
        if error.is_content_error() {
            return error;
        }
        let cause = match error.kind {
            ReadErrorKind::PermissionDenied => "Permission denied".to_owned(),
            _ => error.message,
        };
        let message = message!(
            "store.archive_not_unpacked",
            "cannot unpack the archive into %{directory}: %{cause}; set --index-dir to another \
             directory",
            directory = self.directory.display(),
            cause = cause
        );
        ReadError::new(ReadErrorKind::Io, message)
    }
}

/// Opens the file for writing too, which an exclusive lock on NFS requires.
fn open_errors_file(entry: &Path) -> io::Result<File> {
    File::options().read(true).write(true).open(entry.join(ERRORS_FILE))
}
