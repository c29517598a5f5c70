//! Reads a file that a training job may be modifying.

use super::file_version::FileVersion;
use crate::io_failures::record_io_failure;
use dump_core::values::ByteSource;
use dump_core::{ReadError, ReadErrorKind, message};
use rustix::fs::{FileType, Stat};
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;

/// A file up to this size is read with one system call when it is opened.
const MAX_PRELOAD_BYTES: u64 = 64 << 10;

/// An open regular file. Reads are limited to the size that it had when it was opened.
pub(crate) struct FileHandle {
    file: File,
    pub version: FileVersion,
    modified_ns: i128,
    preloaded: Option<Vec<u8>>,
}

impl FileHandle {
    pub fn new(descriptor: OwnedFd) -> Result<Self, ReadError> {
        let stat = rustix::fs::fstat(&descriptor).map_err(io::Error::from)?;
        if FileType::from_raw_mode(stat.st_mode) != FileType::RegularFile {
            return Err(ReadError::unsupported(message!(
                "store.not_regular_file",
                "not a regular file, so it was not read"
            )));
        }
        let mut handle = Self {
            file: descriptor.into(),
            version: FileVersion::from_stat(&stat),
            modified_ns: get_modified_ns(&stat),
            preloaded: None,
        };
        if handle.version.size <= MAX_PRELOAD_BYTES {
            handle.preloaded = Some(handle.read_all()?);
        }
        Ok(handle)
    }

    /// Returns the whole content. Fails if it is larger than `max_bytes`.
    pub fn into_bytes(mut self, max_bytes: u64) -> Result<Vec<u8>, ReadError> {
        if self.version.size > max_bytes {
            return Err(ReadError::too_large(message!(
                "store.file_too_large",
                "the file size is %{size} bytes; the limit is %{limit}",
                size = self.version.size,
                limit = max_bytes
            )));
        }
        if let Some(bytes) = self.preloaded.take() {
            return Ok(bytes);
        }
        let bytes = self.read_all()?;
        self.check_not_overwritten()?;
        Ok(bytes)
    }

    /// Fails if the file was modified without growing, so that no result mixes old and new bytes.
    /// Growth is allowed because jobs append to statistics files.
    fn check_not_overwritten(&self) -> Result<(), ReadError> {
        let stat = rustix::fs::fstat(&self.file).map_err(io::Error::from)?;
        if get_modified_ns(&stat) != self.modified_ns && stat.st_size as u64 <= self.version.size {
            let message = message!(
                "store.file_modified_during_read",
                "the file changed while it was being read; try again"
            );
            return Err(ReadError::new(ReadErrorKind::Io, message));
        }
        Ok(())
    }

    fn read_all(&self) -> Result<Vec<u8>, ReadError> {
        let mut bytes = vec![0; self.version.size as usize];
        (&self.file).read_exact(&mut bytes).map_err(record_io_failure)?;
        Ok(bytes)
    }
}

impl ByteSource for FileHandle {
    fn size(&self) -> u64 {
        self.version.size
    }

    fn read<'a>(
        &'a self,
        range: Range<u64>,
        buffer: &'a mut Vec<u8>,
    ) -> Result<&'a [u8], ReadError> {
        if let Some(bytes) = &self.preloaded {
            return ByteSource::read(bytes, range, buffer);
        }
        if range.end > self.size() {
            return Err(ReadError::truncated(range.end, self.size()));
        }
        buffer.resize((range.end - range.start) as usize, 0);
        self.file.read_exact_at(buffer, range.start).map_err(record_io_failure)?;
        self.check_not_overwritten()?;
        Ok(buffer)
    }

    #[cfg(target_os = "linux")]
    fn prefetch(&self, range: Range<u64>) {
        // A length of `None` would mean "to the end of the file".
        let length = std::num::NonZero::new(range.end - range.start);
        if self.preloaded.is_none() && length.is_some() {
            _ = rustix::fs::fadvise(&self.file, range.start, length, rustix::fs::Advice::WillNeed);
        }
    }
}

fn get_modified_ns(stat: &Stat) -> i128 {
    i128::from(stat.st_mtime) * 1_000_000_000 + i128::from(stat.st_mtime_nsec)
}
