//! Parses the header of an npy file, and derives the layout of the data from it.

use super::descriptor::parse_descriptor;
use crate::device_layout::DeviceFormat;
use dump_core::values::{AxisLayout, ByteSource, TensorLayout, checked_element_count};
use dump_core::{DType, ReadError, message};
use encoding_rs::UTF_8;
use std::ops::Range;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// The magic string, the version and the length field, which has four bytes since version 2.
const MAX_PREFIX_BYTES: u64 = 12;
const MAX_HEADER_BYTES: u64 = 1 << 20;

pub(crate) struct Header {
    pub dtype: DType,
    is_big_endian: bool,
    is_fortran_order: bool,
    shape: Vec<u64>,
    pub data_offset: u64,
}

impl Header {
    /// Reads the header. `file_name_dtype` resolves a descriptor that gives only a width.
    pub fn read(bytes: &dyn ByteSource, file_name_dtype: Option<DType>) -> Result<Self, ReadError> {
        let mut buffer = Vec::new();
        let range = locate_dictionary(bytes, &mut buffer)?;
        let data_offset = range.end;
        let (dictionary, _) = UTF_8.decode_without_bom_handling(bytes.read(range, &mut buffer)?);
        let invalid_field = |key: &str| {
            ReadError::corrupt(message!(
                "format.npy.invalid_field",
                "the npy header has no valid '%{key}'",
                key = key
            ))
        };
        let descriptor = find_value(&dictionary, "descr").ok_or_else(|| invalid_field("descr"))?;
        let Some(descriptor) = parse_string(descriptor) else {
            return Err(ReadError::unsupported(message!(
                "format.npy.structured_dtype",
                "unsupported dtype: a record type"
            )));
        };
        let is_fortran_order = match find_value(&dictionary, "fortran_order") {
            Some(value) if value.starts_with("True") => true,
            Some(value) if value.starts_with("False") => false,
            _ => return Err(invalid_field("fortran_order")),
        };
        let shape = find_value(&dictionary, "shape")
            .and_then(parse_shape)
            .ok_or_else(|| invalid_field("shape"))?;
        checked_element_count(&shape)?;
        let dtype = parse_descriptor(descriptor, file_name_dtype)?;
        let is_big_endian = descriptor.starts_with('>');
        Ok(Self { dtype, is_big_endian, is_fortran_order, shape, data_offset })
    }

    /// Returns the layout of the data, which must end exactly at `file_bytes`.
    pub fn into_layout(self, file_bytes: u64) -> Result<TensorLayout, ReadError> {
        let mut layout = TensorLayout::row_major(self.data_offset, self.dtype, self.shape)?;
        layout.is_big_endian = self.is_big_endian;
        if self.is_fortran_order {
            layout.axis_layout = AxisLayout::column_major(&layout.shape);
        }
        layout.check_bounds(file_bytes)?;
        let data_bytes = file_bytes - self.data_offset;
        // With no float16 kernel the CPU computes in float32, and dumps that buffer under the
        // operator's declared dtype.
        if self.dtype == DType::Float16 && data_bytes > 0 && data_bytes == 2 * layout.byte_count() {
            return Ok(TensorLayout { dtype: DType::Float32, ..layout });
        }
        layout.check_length(data_bytes)?;
        Ok(layout)
    }

    pub fn is_int64_scalar_in_four_bytes(&self, file_bytes: u64) -> bool {
        self.dtype == DType::Int64 && self.shape == [1] && file_bytes == self.data_offset + 4
    }

    /// Returns the host view of a device buffer in `format` whose header has the host shape. An
    /// asynchronous dump writes such a file when it cannot convert a tensor. Returns `None` if the
    /// header's shape describes the order of the data.
    pub fn find_host_view(
        &self,
        format: DeviceFormat,
        file_bytes: u64,
    ) -> Result<Option<TensorLayout>, ReadError> {
        let dense = TensorLayout::row_major(self.data_offset, self.dtype, self.shape.clone())?;
        let data_bytes = file_bytes - self.data_offset;
        let is_written_by_numpy = self.is_fortran_order || self.is_big_endian;
        if is_written_by_numpy
            || (data_bytes <= dense.byte_count() && format.could_be_device_shape(&self.shape))
        {
            return Ok(None);
        }
        let Some(mapping) =
            format.map_host_shape(&self.shape, format.get_default_c0(self.dtype), 1)
        else {
            return Ok(None);
        };
        let device =
            TensorLayout::row_major(self.data_offset, self.dtype, mapping.device_shape.clone())?;
        if data_bytes == dense.byte_count() && data_bytes != device.byte_count() {
            return Ok(None);
        }
        device.check_bounds(file_bytes)?;
        device.check_length(data_bytes)?;
        Ok(Some(mapping.into_host_view(&device, dense.shape)))
    }
}

/// Validates the prefix of the file, and returns the byte range of the header's Python dictionary.
fn locate_dictionary(
    bytes: &dyn ByteSource,
    buffer: &mut Vec<u8>,
) -> Result<Range<u64>, ReadError> {
    let file_bytes = bytes.size();
    let prefix = bytes.read(0..file_bytes.min(MAX_PREFIX_BYTES), buffer)?;
    let (magic, fields) = prefix.split_at(prefix.len().min(MAGIC.len()));
    if !MAGIC.starts_with(magic) {
        return Err(ReadError::corrupt(message!(
            "format.npy.invalid_magic",
            "not an npy file: it does not start with \\x93NUMPY"
        )));
    }
    let (start, length) = match *fields {
        [1, _, a, b, ..] => (10, u64::from(u16::from_le_bytes([a, b]))),
        [2 | 3, _, a, b, c, d] => (12, u64::from(u32::from_le_bytes([a, b, c, d]))),
        [version @ (0 | 4..), ..] => {
            return Err(ReadError::unsupported(message!(
                "format.npy.unsupported_version",
                "npy version %{version}; expected 1 to 3",
                version = version
            )));
        }
        _ => return Err(ReadError::truncated(MAX_PREFIX_BYTES, file_bytes)),
    };
    if length > MAX_HEADER_BYTES {
        return Err(ReadError::too_large(message!(
            "format.npy.header_too_large",
            "the npy header has %{size} bytes; the limit is %{limit}",
            size = length,
            limit = MAX_HEADER_BYTES
        )));
    }
    let end = start + length;
    if end > file_bytes {
        return Err(ReadError::truncated(end, file_bytes));
    }
    Ok(start..end)
}

/// Returns the suffix of `dictionary` that starts at the value of `key`.
fn find_value<'a>(dictionary: &'a str, key: &str) -> Option<&'a str> {
    let suffix = &dictionary[dictionary.find(key)? + key.len()..];
    Some(suffix.strip_prefix(['\'', '"'])?.trim_start().strip_prefix(':')?.trim_start())
}

/// Returns the content of the string literal at the start of `text`.
fn parse_string(text: &str) -> Option<&str> {
    text.strip_prefix(['\'', '"'])?.split(['\'', '"']).next()
}

/// Parses the tuple at the start of `text`.
fn parse_shape(text: &str) -> Option<Vec<u64>> {
    let (tuple, _) = text.strip_prefix('(')?.split_once(')')?;
    let lengths = tuple.split(',').map(str::trim).filter(|length| !length.is_empty());
    // Python 2 wrote long integers with the suffix `L`.
    lengths.map(|length| length.trim_end_matches('L').parse().ok()).collect()
}
