//! `.npz` files: a zip archive with one stored or deflated npy file for each array.

use crate::members::{MAX_MEMBER_COUNT, Member, undo_lexicographic_order};
use crate::npy::Header;
use crate::zip_archive::{MemberReader, ZipDirectory};
use dump_core::values::{ByteSource, TensorLayout, ZipMember};
use dump_core::{ReadError, message, names};
use std::io::Read;

/// Enough for the npy header of any numeric array: 64 dimensions of 16 digits need 1,300 bytes.
const HEADER_BYTES: u64 = 2 << 10;
/// Random access to a deflated array needs a temporary file of its inflated size.
const MAX_INFLATED_BYTES: u64 = 16 << 30;

/// Lists the arrays in the order of the archive, which is that of `numpy.savez`'s arguments.
pub(crate) fn list_members(bytes: &dyn ByteSource) -> Result<Vec<Member>, ReadError> {
    let mut directory = ZipDirectory::open(bytes, MAX_MEMBER_COUNT)?;
    let file_names = directory.archive.file_names_raw().map(String::from_utf8_lossy);
    let array_names: Vec<(usize, String)> = file_names
        .enumerate()
        .filter_map(|(index, name)| Some((index, names::strip_extension(&name, "npy")?.into())))
        .collect();
    let mut members: Vec<Member> = array_names
        .into_iter()
        .map(|(index, name)| Member { name, layout: read_layout(&mut directory, index, bytes) })
        .collect();
    undo_lexicographic_order(&mut members);
    Ok(members)
}

fn read_layout(
    directory: &mut ZipDirectory<'_>,
    index: usize,
    bytes: &dyn ByteSource,
) -> Result<TensorLayout, ReadError> {
    let member = directory.locate_member(index)?;
    let ZipMember { start_byte, content_bytes, .. } = member;
    if !member.is_deflated {
        let prefix_range = start_byte..start_byte + content_bytes.min(HEADER_BYTES);
        let prefix = directory.read_buffered(prefix_range)?.to_vec();
        let layout = Header::read(&prefix, None)?.into_layout(content_bytes)?;
        return Ok(TensorLayout { start_byte: start_byte + layout.start_byte, ..layout });
    }
    if content_bytes > MAX_INFLATED_BYTES {
        return Err(ReadError::too_large(message!(
            "format.npz.array_too_large",
            "the compressed array has %{size} bytes; the limit is %{limit}. Save it with numpy.savez",
            size = content_bytes,
            limit = MAX_INFLATED_BYTES
        )));
    }
    let mut prefix = Vec::new();
    MemberReader::new(bytes, member)?.take(HEADER_BYTES).read_to_end(&mut prefix)?;
    let layout = Header::read(&prefix, None)?.into_layout(content_bytes)?;
    Ok(TensorLayout { deflated_member: Some(member), ..layout })
}
