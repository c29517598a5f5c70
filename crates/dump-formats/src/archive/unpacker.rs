//! The checks that every member of an archive passes before it is written.

use crate::zip_archive::MAX_DEFLATE_RATIO;
use dump_core::{FileError, ReadError, message};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

pub(super) const MAX_MEMBER_COUNT: usize = 1_000_000;
const MAX_UNPACKED_BYTES: u64 = 64 << 30;
/// Up to this size any compression ratio is accepted. xz can exceed deflate's on zeros.
const MAX_UNCHECKED_RATIO_BYTES: u64 = 1 << 30;
/// An archive with more damaged members is refused as a whole.
const MAX_ERROR_COUNT: usize = 10_000;
/// `PATH_MAX` on Linux.
const MAX_PATH_BYTES: usize = 4096;

pub enum MemberContent<'a> {
    File {
        /// `ReadError::from` recovers the cause from its errors.
        reader: &'a mut dyn Read,
        /// In seconds since the Unix epoch, or 0 if it is unknown. A zip archive has local times.
        modified_s: u64,
    },
    Directory,
    /// Another name for the earlier member at this path.
    HardLink(PathBuf),
}

/// Writes one member at a relative path. A content error skips the member, and any other error
/// ends the unpacking.
pub type MemberWriter<'a> = dyn FnMut(&Path, MemberContent<'_>) -> Result<(), ReadError> + 'a;

pub(super) struct Unpacker<'a, 'w> {
    writer: &'a mut MemberWriter<'w>,
    limit_bytes: u64,
    unpacked_bytes: u64,
    member_count: usize,
    pub errors: Vec<FileError>,
}

impl<'a, 'w> Unpacker<'a, 'w> {
    pub fn new(archive_bytes: u64, writer: &'a mut MemberWriter<'w>) -> Self {
        let limit_bytes = (archive_bytes.saturating_mul(MAX_DEFLATE_RATIO))
            .clamp(MAX_UNCHECKED_RATIO_BYTES, MAX_UNPACKED_BYTES);
        Self { writer, limit_bytes, unpacked_bytes: 0, member_count: 0, errors: Vec::new() }
    }

    /// Counts a member that declares `member_bytes`. Fails if the archive then exceeds a limit.
    pub fn reserve_member(&mut self, member_bytes: u64) -> Result<(), ReadError> {
        self.member_count += 1;
        self.unpacked_bytes = self.unpacked_bytes.saturating_add(member_bytes);
        if self.unpacked_bytes <= self.limit_bytes && self.member_count <= MAX_MEMBER_COUNT {
            return Ok(());
        }
        Err(ReadError::too_large(message!(
            "format.archive.too_large",
            "the archive exceeds the limit of %{bytes} unpacked bytes or %{count} members; unpack \
             it and pass the directory",
            bytes = self.limit_bytes,
            count = MAX_MEMBER_COUNT
        )))
    }

    /// Writes the member `name`, or records why it is skipped.
    pub fn add_member(
        &mut self,
        name: &str,
        content: Result<MemberContent<'_>, ReadError>,
    ) -> Result<(), ReadError> {
        match content.and_then(|content| (self.writer)(&confine_path(name)?, content)) {
            Err(error) => self.add_error(name, error),
            Ok(()) => Ok(()),
        }
    }

    /// Records a content error, and returns any other.
    pub fn add_error(&mut self, name: &str, error: ReadError) -> Result<(), ReadError> {
        if !error.is_content_error() || self.errors.len() == MAX_ERROR_COUNT {
            return Err(error);
        }
        self.errors.push(FileError::new(format!("{name:.MAX_PATH_BYTES$}"), error));
        Ok(())
    }
}

/// Converts a member's name to a path below the output directory. Like `tar`, it drops a leading
/// slash.
pub(super) fn confine_path(name: &str) -> Result<PathBuf, ReadError> {
    let components = Path::new(name).components();
    if name.len() > MAX_PATH_BYTES
        || name.contains('\0')
        || components.clone().any(|component| component == Component::ParentDir)
    {
        return Err(ReadError::corrupt(message!(
            "format.archive.invalid_path",
            "the member's path is invalid or leads out of the archive, so it was not unpacked"
        )));
    }
    Ok(components.filter(|component| matches!(component, Component::Normal(_))).collect())
}

pub(super) fn create_special_file_error() -> ReadError {
    ReadError::unsupported(message!(
        "format.archive.special_file",
        "a symbolic link or special file in an archive is not unpacked"
    ))
}

/// Converts an error of a decoder. Only the errors of the underlying file are not the content's.
pub(super) fn convert_decoder_error(error: io::Error) -> ReadError {
    error.downcast().unwrap_or_else(|cause| {
        ReadError::corrupt(message!(
            "format.archive.damaged",
            "the archive is damaged or truncated: %{cause}",
            cause = cause
        ))
    })
}

/// Reads exactly the declared size of a member, and fails if the content is shorter.
pub(super) struct SizedContent<R>(pub io::Take<R>);

impl<R: Read> Read for SizedContent<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let result = match self.0.read(output) {
            Ok(0) if self.0.limit() > 0 && !output.is_empty() => {
                Err(io::ErrorKind::UnexpectedEof.into())
            }
            result => result,
        };
        result.map_err(|error| io::Error::other(convert_decoder_error(error)))
    }
}
