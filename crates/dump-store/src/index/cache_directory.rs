//! Every system call on the files of the index.

use super::source_location::SourceLocation;
use crate::private_directory::create_private_directory;
use parking_lot::Mutex;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use xxhash_rust::xxh3::xxh3_64;

const TEMPORARY_PREFIX: &str = ".tmp";
/// An older temporary file was left by a process that terminated during a write.
const MAX_TEMPORARY_FILE_AGE: Duration = Duration::from_secs(3600);
/// Holds the directory's [`SourceLocation`].
const SOURCE_FILE_NAME: &str = "source";
const CHECKSUM_LENGTH: usize = 16;

/// One directory of the index. It is created by the first write.
#[derive(Clone)]
pub(crate) struct CacheDirectory {
    path: PathBuf,
    /// The dump directory that the files describe. The first write records it.
    source: Option<Arc<Path>>,
    write_errors: Arc<WriteErrorLog>,
}

impl CacheDirectory {
    pub(super) fn new(
        path: PathBuf,
        source: Option<Arc<Path>>,
        write_errors: Arc<WriteErrorLog>,
    ) -> Self {
        Self { path, source, write_errors }
    }

    pub fn open_file(&self, name: &str) -> Option<CacheFile> {
        fs::File::open(self.path.join(name)).ok().map(CacheFile)
    }

    pub fn read_file(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.path.join(name)).ok()
    }

    /// Writes a file atomically and returns whether that succeeded. A failure is only logged:
    /// results remain correct, but are recomputed later.
    pub fn write_file(&self, name: &str, bytes: &[u8]) -> bool {
        self.try_write_file(name, bytes)
            .inspect_err(|error| self.write_errors.record_error(error))
            .is_ok()
    }

    fn try_write_file(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let source_path = self.path.join(SOURCE_FILE_NAME);
        if !source_path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            create_private_directory(&self.path)?;
            if let Some(location) = self.source.as_deref().and_then(SourceLocation::find) {
                self.write_atomically(SOURCE_FILE_NAME, &location.encode())?;
            }
        }
        self.write_atomically(name, bytes)
    }

    fn write_atomically(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let mut file = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempfile_in(&self.path)?;
        file.write_all(bytes)?;
        file.persist(self.path.join(name))?;
        Ok(())
    }

    /// Like [`write_file`](Self::write_file), with a checksum before the content.
    pub fn write_with_checksum(&self, name: &str, bytes: &[u8]) -> bool {
        self.write_file(name, &[format_checksum(bytes).as_bytes(), bytes].concat())
    }

    /// Returns the content after the checksum, or `None` if the file is missing or corrupt.
    pub fn read_with_checksum(&self, name: &str) -> Option<Vec<u8>> {
        let bytes = self.read_file(name)?;
        let (checksum, content) = bytes.split_at_checked(CHECKSUM_LENGTH)?;
        if checksum != format_checksum(content).as_bytes() {
            return None;
        }
        Some(content.to_vec())
    }

    pub fn remove_file(&self, name: &str) {
        _ = fs::remove_file(self.path.join(name));
    }

    /// Removes the directory with all its files.
    pub fn remove_all(&self) {
        _ = fs::remove_dir_all(&self.path);
    }

    /// Removes the directory if its source was under `volume_root` and has been deleted.
    pub fn remove_if_source_deleted(&self, volume_root: &Path) {
        if let Some(bytes) = self.read_file(SOURCE_FILE_NAME)
            && SourceLocation::decode(&bytes).is_some_and(|source| source.is_deleted(volume_root))
        {
            self.remove_all();
        }
    }

    /// Returns the sorted file names that end with `suffix`. Also removes stale temporary files.
    pub fn list_file_names(&self, suffix: &str) -> Vec<String> {
        let Ok(entries) = fs::read_dir(&self.path) else { return Vec::new() };
        let mut names = Vec::new();
        for entry in entries.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.ends_with(suffix) {
                names.push(name);
            } else if name.starts_with(TEMPORARY_PREFIX)
                && get_file_age(&entry).is_some_and(|age| age > MAX_TEMPORARY_FILE_AGE)
            {
                self.remove_file(&name);
            }
        }
        names.sort();
        names
    }
}

fn get_file_age(entry: &fs::DirEntry) -> Option<Duration> {
    entry.metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// Returns the checksum of `bytes` as [`CHECKSUM_LENGTH`] hexadecimal digits.
pub(super) fn format_checksum(bytes: &[u8]) -> String {
    format!("{:016x}", xxh3_64(bytes))
}

/// An index file that is open for random access.
pub(crate) struct CacheFile(fs::File);

impl CacheFile {
    pub fn read_size(&self) -> Option<u64> {
        Some(self.0.metadata().ok()?.len())
    }

    /// Fills `buffer` with the bytes at `offset`.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Option<()> {
        self.0.read_exact_at(buffer, offset).ok()
    }
}

/// The last write error in any directory of one index.
pub(super) struct WriteErrorLog {
    index_path: PathBuf,
    last_error: Mutex<Option<String>>,
}

impl WriteErrorLog {
    pub fn new(index_path: PathBuf) -> Self {
        Self { index_path, last_error: Mutex::default() }
    }

    pub fn get_last_error(&self) -> Option<String> {
        self.last_error.lock().clone()
    }

    /// Stores `error`. Only the first error is also logged.
    fn record_error(&self, error: &io::Error) {
        let message = format!(
            "cannot write the index in {}: {error}; set --index-dir to another directory",
            self.index_path.display()
        );
        if self.last_error.lock().replace(message.clone()).is_none() {
            tracing::warn!("{message}");
        }
    }
}
