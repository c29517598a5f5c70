//! Creates files atomically, without overwriting.

use super::output_path::to_write_error;
use crate::error::Result;
use crate::task::Counter;
use std::fs::{DirBuilder, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use tempfile::NamedTempFile;

const OWNER_READ_BIT: u32 = 0o400;

/// Creates files and directories, and counts the files.
pub(super) struct FileCreator {
    pub file_count: Counter,
    pub byte_count: Counter,
    /// The permissions of new files, before the umask is applied.
    mode: AtomicU32,
}

impl FileCreator {
    pub fn new() -> Self {
        Self { file_count: Counter::default(), byte_count: Counter::default(), mode: 0o666.into() }
    }

    /// Removes the bits that `mode` lacks from every file that is committed afterward.
    pub fn restrict_mode(&self, mode: u32) {
        self.mode.fetch_and(mode | OWNER_READ_BIT, Relaxed);
    }

    /// Creates `path` and its ancestors, which only those who can read the files can search.
    pub fn create_directory(&self, path: &Path) -> Result<()> {
        let read_bits = self.mode.load(Relaxed) & 0o444;
        let mode = 0o700 | self.mode.load(Relaxed) | read_bits >> 2;
        DirBuilder::new().recursive(true).mode(mode).create(path).map_err(to_write_error(path))
    }

    pub fn create_file(&self, path: PathBuf) -> Result<NewFile> {
        let mut builder = tempfile::Builder::new();
        builder.permissions(Permissions::from_mode(self.mode.load(Relaxed)));
        let file =
            builder.tempfile_in(path.parent().unwrap_or(&path)).map_err(to_write_error(&path))?;
        Ok(NewFile { path, content: BufWriter::new(file), bytes: 0 })
    }

    pub fn write_file(
        &self,
        path: PathBuf,
        write_content: impl FnOnce(&mut NewFile) -> Result<()>,
    ) -> Result<()> {
        let mut file = self.create_file(path)?;
        write_content(&mut file)?;
        self.commit_file(file)
    }

    /// Renames `file` to its final path. Fails if that path exists.
    pub fn commit_file(&self, file: NewFile) -> Result<()> {
        let NewFile { path, content, bytes } = file;
        let persist = || -> io::Result<File> {
            let file = content.into_inner()?;
            let mode = file.as_file().metadata()?.permissions().mode();
            let excess_bits = mode & 0o777 & !self.mode.load(Relaxed);
            if excess_bits != 0 {
                file.as_file().set_permissions(Permissions::from_mode(mode & !excess_bits))?;
            }
            Ok(file.persist_noclobber(&path)?)
        };
        persist().map_err(to_write_error(&path))?;
        self.file_count.add(1);
        self.byte_count.add(bytes);
        Ok(())
    }
}

/// A file under a hidden, temporary name. It is removed if dropped before it is committed.
pub struct NewFile {
    path: PathBuf,
    content: BufWriter<NamedTempFile>,
    bytes: u64,
}

impl NewFile {
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes += bytes.len() as u64;
        self.content.write_all(bytes).map_err(to_write_error(&self.path))
    }
}
