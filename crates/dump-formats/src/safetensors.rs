//! safetensors files: the length of a JSON header, the header, and the raw values.
//!
//! The `safetensors` crate does not fit: it needs the whole file in memory, and rejects all
//! tensors if one is invalid or the file is truncated.

use crate::members::{Member, check_member_capacity, sort_naturally};
use dump_core::values::{ByteSource, TensorLayout};
use dump_core::{DType, ReadError, message};
use itertools::Itertools;
use jiter::Jiter;
use serde::Deserialize;
use std::fmt::Display;

pub(crate) const EXTENSION: &str = "safetensors";
const LENGTH_BYTES: u64 = 8;
/// About 300 bytes for each tensor, in a file with the largest number of them.
const MAX_HEADER_BYTES: u64 = 32 << 20;
const METADATA_KEY: &str = "__metadata__";

const DTYPES: [(&str, DType); 17] = [
    ("F32", DType::Float32),
    ("BF16", DType::BFloat16),
    ("F16", DType::Float16),
    ("F64", DType::Float64),
    ("F8_E4M3", DType::Float8E4M3),
    ("F8_E5M2", DType::Float8E5M2),
    ("F8_E8M0", DType::Float8E8M0),
    ("C64", DType::Complex64),
    ("BOOL", DType::Bool),
    ("I8", DType::Int8),
    ("U8", DType::UInt8),
    ("I16", DType::Int16),
    ("U16", DType::UInt16),
    ("I32", DType::Int32),
    ("U32", DType::UInt32),
    ("I64", DType::Int64),
    ("U64", DType::UInt64),
];

#[derive(Deserialize)]
struct Entry<'a> {
    dtype: &'a str,
    shape: Vec<u64>,
    /// The start and the end, relative to the end of the header.
    data_offsets: [u64; 2],
}

type NamedEntry<'a> = (String, serde_json::Result<Entry<'a>>);

/// Lists the tensors in the order of their values in the file.
pub(crate) fn list_members(bytes: &dyn ByteSource) -> Result<Vec<Member>, ReadError> {
    let mut buffer = Vec::new();
    let length_field = bytes.read(0..LENGTH_BYTES, &mut buffer)?;
    let header_bytes = length_field.first_chunk().map_or(0, |field| u64::from_le_bytes(*field));
    if header_bytes > MAX_HEADER_BYTES {
        return Err(ReadError::too_large(message!(
            "format.safetensors.header_too_large",
            "the safetensors header has %{size} bytes; the limit is %{limit}",
            size = header_bytes,
            limit = MAX_HEADER_BYTES
        )));
    }
    let data_start = LENGTH_BYTES + header_bytes;
    let mut parser = Jiter::new(bytes.read(LENGTH_BYTES..data_start, &mut buffer)?);
    let mut entries = Vec::new();
    let mut next_name = parser.next_object().map_err(create_header_error)?.map(str::to_owned);
    while let Some(name) = next_name {
        let start_index = parser.current_index();
        parser.next_skip().map_err(create_header_error)?;
        if name != METADATA_KEY {
            check_member_capacity(entries.len())?;
            entries.push((name, serde_json::from_slice(parser.slice_to_current(start_index))));
        }
        next_name = parser.next_key().map_err(create_header_error)?.map(str::to_owned);
    }
    entries.sort_by_key(|(_, entry): &NamedEntry<'_>| {
        entry.as_ref().map_or([u64::MAX; 2], |entry| entry.data_offsets)
    });

    let is_sorted = has_reference_order(&entries);
    let create_member = |(name, entry): NamedEntry<'_>| {
        let entry = entry.map_err(create_header_error);
        Member { name, layout: entry.and_then(|entry| entry.into_layout(data_start, bytes.size())) }
    };
    let mut members: Vec<Member> = entries.into_iter().map(create_member).collect();
    if is_sorted {
        sort_naturally(&mut members);
    }
    Ok(members)
}

/// Whether `entries` are grouped by dtype and then sorted by name. The reference writer does that,
/// and so discards the order in which the tensors were saved.
fn has_reference_order(entries: &[NamedEntry<'_>]) -> bool {
    let keys = entries.iter().filter_map(|(name, entry)| Some((entry.as_ref().ok()?.dtype, name)));
    keys.clone().map(|(dtype, _)| dtype).dedup().all_unique()
        && keys.is_sorted_by(|a, b| a.0 != b.0 || a.1 <= b.1)
}

impl Entry<'_> {
    fn into_layout(self, data_start: u64, file_bytes: u64) -> Result<TensorLayout, ReadError> {
        let Some(&(_, dtype)) = DTYPES.iter().find(|(name, _)| *name == self.dtype) else {
            return Err(ReadError::unsupported(message!(
                "format.safetensors.unknown_dtype",
                "unknown dtype '%{name}'",
                name = self.dtype
            )));
        };
        let [start, end] = self.data_offsets;
        let layout = TensorLayout::row_major(data_start.saturating_add(start), dtype, self.shape)?;
        layout.check_length(end.saturating_sub(start))?;
        layout.check_bounds(file_bytes)?;
        Ok(layout)
    }
}

fn create_header_error(cause: impl Display) -> ReadError {
    ReadError::corrupt(message!(
        "format.safetensors.invalid_header",
        "invalid safetensors header: %{cause}",
        cause = cause
    ))
}
