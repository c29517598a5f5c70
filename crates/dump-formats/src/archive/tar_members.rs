//! The members of a tar stream, in which nothing after a damaged header can be found.

use super::unpacker::{
    MemberContent, SizedContent, Unpacker, confine_path, convert_decoder_error,
    create_special_file_error,
};
use dump_core::ReadError;
use std::cell::Cell;
use std::io::{self, Read};
use tar::{Archive, Entry, EntryType};

/// The tar library reads long names and extended headers into memory, whatever size they declare.
const MAX_HEADER_BYTES: u64 = 1 << 20;
/// The padding after the last member is at most one record, whose size is a writer's option.
const MAX_TRAILER_BYTES: u64 = 64 << 20;

pub(super) fn unpack_members(
    input: impl Read,
    unpacker: &mut Unpacker<'_, '_>,
) -> Result<(), ReadError> {
    let allowed_bytes = Cell::new(MAX_HEADER_BYTES);
    let mut archive = Archive::new(LimitedInput { input, allowed_bytes: &allowed_bytes });
    for entry in archive.entries().map_err(convert_decoder_error)? {
        let mut entry = match entry {
            Ok(entry) => entry,
            Err(error) => return unpacker.add_error("", convert_decoder_error(error)),
        };
        let header_bytes = MAX_HEADER_BYTES - allowed_bytes.get();
        unpacker.reserve_member(entry.size().saturating_add(header_bytes))?;
        allowed_bytes.set(entry.size());
        unpack_entry(&mut entry, unpacker)?;
        if let Err(error) = io::copy(&mut entry, &mut io::sink()) {
            return unpacker.add_error("", convert_decoder_error(error));
        }
        allowed_bytes.set(MAX_HEADER_BYTES);
    }
    // gzip and xz verify their checksums at the end of the stream.
    allowed_bytes.set(MAX_TRAILER_BYTES);
    match io::copy(&mut archive.into_inner(), &mut io::sink()) {
        Ok(_) => Ok(()),
        Err(error) => unpacker.add_error("", convert_decoder_error(error)),
    }
}

fn unpack_entry(
    entry: &mut Entry<'_, impl Read>,
    unpacker: &mut Unpacker<'_, '_>,
) -> Result<(), ReadError> {
    let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
    match entry.header().entry_type() {
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
            let (size, modified_s) = (entry.size(), entry.header().mtime().unwrap_or(0));
            let reader = &mut SizedContent(entry.take(size));
            unpacker.add_member(&name, Ok(MemberContent::File { reader, modified_s }))
        }
        EntryType::Directory => unpacker.add_member(&name, Ok(MemberContent::Directory)),
        EntryType::Link => {
            let target = entry.link_name_bytes().unwrap_or_default();
            let target = confine_path(&String::from_utf8_lossy(&target));
            unpacker.add_member(&name, target.map(MemberContent::HardLink))
        }
        EntryType::XGlobalHeader => Ok(()),
        _ => unpacker.add_error(&name, create_special_file_error()),
    }
}

/// Fails instead of reading more than `allowed_bytes`, which it decrements.
struct LimitedInput<'a, R> {
    input: R,
    allowed_bytes: &'a Cell<u64>,
}

impl<R: Read> Read for LimitedInput<'_, R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let allowed_bytes = self.allowed_bytes.get();
        if allowed_bytes == 0 && !output.is_empty() {
            return Err(io::Error::other("a header or the padding exceeds its size limit"));
        }
        let byte_count = self.input.by_ref().take(allowed_bytes).read(output)?;
        self.allowed_bytes.set(allowed_bytes - byte_count as u64);
        Ok(byte_count)
    }
}
