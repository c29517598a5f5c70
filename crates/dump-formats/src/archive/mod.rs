//! Unpacks a `.zip` or a tar file that contains a dump.
//!
//! The caller writes the files. It receives only paths that stay inside the output directory, and
//! no more data than the limits allow. The extractors of the zip and tar libraries do not fit: they
//! stop at the first damaged member.

mod tar_members;
mod unpacker;
mod zip_members;

pub use unpacker::{MemberContent, MemberWriter};

use dump_core::values::{ByteSource, SourceReader};
use dump_core::{FileError, ReadError};
use flate2::bufread::MultiGzDecoder;
use lzma_rust2::XzReader;
use std::io::BufReader;
use unpacker::Unpacker;

const READ_BUFFER_BYTES: usize = 256 << 10;
/// `xz -9` needs 65 MiB to decompress.
const MAX_XZ_MEMORY_KIB: u32 = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArchiveKind {
    Zip,
    Tar,
    TarGz,
    TarXz,
}

/// Returns the stem and the kind of an archive's file name, or `None` for any other file.
pub fn parse_archive_name(file_name: &str) -> Option<(&str, ArchiveKind)> {
    use ArchiveKind::*;
    let suffixes = [
        (".zip", Zip),
        (".tar", Tar),
        (".tar.gz", TarGz),
        (".tgz", TarGz),
        (".tar.xz", TarXz),
        (".txz", TarXz),
    ];
    suffixes.into_iter().find_map(|(suffix, kind)| {
        let (stem, end) = file_name.split_at_checked(file_name.len().checked_sub(suffix.len())?)?;
        if end.eq_ignore_ascii_case(suffix) { Some((stem, kind)) } else { None }
    })
}

/// Passes every member to `writer`, and returns the errors of those that were skipped. An error
/// with an empty file name concerns the archive, and may have hidden further members.
pub fn unpack_archive(
    kind: ArchiveKind,
    bytes: &dyn ByteSource,
    writer: &mut MemberWriter<'_>,
) -> Result<Vec<FileError>, ReadError> {
    let mut unpacker = Unpacker::new(bytes.size(), writer);
    let input = BufReader::with_capacity(READ_BUFFER_BYTES, SourceReader::new(bytes));
    match kind {
        ArchiveKind::Zip => zip_members::unpack_members(bytes, &mut unpacker),
        ArchiveKind::Tar => tar_members::unpack_members(input, &mut unpacker),
        ArchiveKind::TarGz => {
            tar_members::unpack_members(MultiGzDecoder::new(input), &mut unpacker)
        }
        ArchiveKind::TarXz => {
            let decoder = XzReader::new_mem_limit(input, true, MAX_XZ_MEMORY_KIB);
            tar_members::unpack_members(decoder, &mut unpacker)
        }
    }?;
    Ok(unpacker.errors)
}
