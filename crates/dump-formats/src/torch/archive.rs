//! Locates the pickle and the values in the zip archive of a `.pt` file.

use super::containers::find_tensors;
use super::pickle::{NodeId, Pickle};
use super::tensor::decode_tensor;
use crate::members::{MAX_EXPANDED_ELEMENTS, MAX_MEMBER_COUNT, Member, undo_lexicographic_order};
use crate::zip_archive::ZipDirectory;
use dump_core::values::{ByteSource, TensorLayout};
use dump_core::{ReadError, message};
use std::ops::Range;

/// About 300 bytes for each tensor, in a file with the largest number of them.
const MAX_PICKLE_BYTES: u64 = 32 << 20;
/// Besides the storages, an archive has the pickle and a few version files.
const MAX_AUXILIARY_MEMBER_COUNT: usize = 16;
/// The opcode PROTO.
const PICKLE_MAGIC: u8 = 0x80;

/// Returns the layout of the values in a `.pt` file whose whole content is one tensor.
pub(crate) fn read_layout(bytes: &dyn ByteSource) -> Result<TensorLayout, ReadError> {
    let (mut archive, mut buffer) = (TorchArchive::open(bytes)?, Vec::new());
    let pickle = Pickle::parse(bytes.read(archive.locate_pickle()?, &mut buffer)?)?;
    archive.locate_tensor(&pickle, pickle.root)
}

/// Lists the tensors of a `.pt` file, at any depth of its containers.
pub(crate) fn list_members(bytes: &dyn ByteSource) -> Result<Vec<Member>, ReadError> {
    let (mut archive, mut buffer) = (TorchArchive::open(bytes)?, Vec::new());
    let pickle = Pickle::parse(bytes.read(archive.locate_pickle()?, &mut buffer)?)?;
    let mut members: Vec<Member> = find_tensors(&pickle)?
        .into_iter()
        .map(|(name, node)| Member { name, layout: archive.locate_tensor(&pickle, node) })
        .collect();
    undo_lexicographic_order(&mut members);
    Ok(members)
}

struct TorchArchive<'a> {
    directory: ZipDirectory<'a>,
    /// The top-level directory, which contains every member.
    root_name: String,
    is_big_endian: bool,
}

impl<'a> TorchArchive<'a> {
    fn open(bytes: &'a dyn ByteSource) -> Result<Self, ReadError> {
        if bytes.read(0..bytes.size().min(1), &mut Vec::new())? == [PICKLE_MAGIC] {
            return Err(ReadError::unsupported(message!(
                "format.torch.legacy_format",
                "a bare pickle, as PyTorch wrote before 1.6; load it and save it again"
            )));
        }
        let directory = ZipDirectory::open(bytes, MAX_MEMBER_COUNT + MAX_AUXILIARY_MEMBER_COUNT)?;
        let Some(root_name) = (directory.archive.file_names().flatten())
            .find_map(|name| Some(name.strip_suffix("/data.pkl")?.to_owned()))
        else {
            return Err(ReadError::corrupt(message!(
                "format.torch.missing_pickle",
                "the archive has no data.pkl, as torch.save would write"
            )));
        };
        let mut archive = Self { directory, root_name, is_big_endian: false };
        if let Some(range) = archive.find_member("byteorder")?
            && range.end - range.start == b"big".len() as u64
        {
            archive.is_big_endian = archive.directory.read_buffered(range)? == b"big";
        }
        Ok(archive)
    }

    fn locate_pickle(&mut self) -> Result<Range<u64>, ReadError> {
        let range = self.locate_member("data.pkl")?;
        if range.end - range.start > MAX_PICKLE_BYTES {
            return Err(ReadError::too_large(message!(
                "format.torch.pickle_too_large",
                "data.pkl exceeds the limit of %{limit} bytes; save fewer values per file",
                limit = MAX_PICKLE_BYTES
            )));
        }
        Ok(range)
    }

    fn locate_tensor(
        &mut self,
        pickle: &Pickle<'_>,
        node: NodeId,
    ) -> Result<TensorLayout, ReadError> {
        let (data_name, mut layout) = decode_tensor(pickle, node)?;
        let data_range = self.locate_member(&data_name)?;
        layout.is_big_endian = self.is_big_endian;
        layout.start_byte = data_range.start;
        let data_bytes = data_range.end - data_range.start;
        if layout.check_bounds(data_range.end).is_err() {
            return Err(ReadError::corrupt(message!(
                "format.torch.view_out_of_bounds",
                "the shape and strides exceed the %{size} bytes of the storage",
                size = data_bytes
            )));
        }
        if layout.byte_count() > data_bytes && layout.element_count() > MAX_EXPANDED_ELEMENTS {
            return Err(ReadError::too_large(message!(
                "format.torch.expanded_view_too_large",
                "an expanded view exceeds the limit of %{limit} elements",
                limit = MAX_EXPANDED_ELEMENTS
            )));
        }
        Ok(layout)
    }

    fn locate_member(&mut self, name: &str) -> Result<Range<u64>, ReadError> {
        self.find_member(name)?.ok_or_else(|| {
            ReadError::corrupt(message!(
                "format.torch.missing_member",
                "the archive has no %{name}",
                name = format!("{name:?}")
            ))
        })
    }

    /// Returns the byte range of the member `name`, or `None` if the archive has no such member.
    fn find_member(&mut self, name: &str) -> Result<Option<Range<u64>>, ReadError> {
        let path = format!("{}/{name}", self.root_name);
        let Some(index) = self.directory.archive.index_for_name(&path) else { return Ok(None) };
        let member = self.directory.locate_member(index)?;
        if member.is_deflated {
            return Err(ReadError::unsupported(message!(
                "format.torch.compressed_archive",
                "the archive is compressed; load it and save it with torch.save"
            )));
        }
        Ok(Some(member.start_byte..member.start_byte + member.content_bytes))
    }
}
