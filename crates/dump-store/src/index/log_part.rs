//! The index files of a directory of logs, which holds every iteration of a run.
//!
//! A file has the length of its outline, the outline, and the encoded records of about 1 MiB of
//! text. An update reads only the outlines. The file name is the checksum of the outline, which
//! contains the checksum of the records.

use super::cache_directory::{CacheDirectory, format_checksum};
use super::part::{Extent, Part};
use super::part_encoding::{decode_part, encode_part};
use crate::directory::LogPartRef;
use dump_core::ReadError;
use dump_core::model::{RecordBatch, StringInterner, Symbol};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

const SUFFIX: &str = ".log-part";
const LENGTH_BYTES: usize = size_of::<u64>();

/// A part without its records.
pub(super) struct Outline {
    pub reference: LogPartRef,
    /// The extents and the errors.
    pub part: Part,
}

/// The serialized field names are part of the index format.
#[derive(Serialize, Deserialize)]
struct Header {
    file_names: StringInterner,
    extents: Vec<Extent>,
    errors: Vec<(Symbol, ReadError)>,
    iterations: Option<RangeInclusive<u32>>,
    record_count: usize,
    record_checksum: String,
}

impl Header {
    fn into_outline(self, name: String) -> Outline {
        let Self { file_names: strings, extents, errors, iterations, record_count, .. } = self;
        let batch = RecordBatch { strings, errors, ..RecordBatch::default() };
        Outline {
            reference: LogPartRef { name, iterations, record_count },
            part: Part { batch, extents },
        }
    }
}

pub(super) fn list_log_part_names(cache: &CacheDirectory) -> Vec<String> {
    cache.list_file_names(SUFFIX)
}

/// Returns `None` if the file could not be written.
pub(super) fn save_log_part(cache: &CacheDirectory, mut part: Part) -> Option<Outline> {
    let mut extents = std::mem::take(&mut part.extents);
    let mut errors = std::mem::take(&mut part.batch.errors);
    let mut file_names = StringInterner::default();
    let symbols = extents.iter_mut().map(|extent| &mut extent.file_name);
    for symbol in symbols.chain(errors.iter_mut().map(|(file_name, _)| file_name)) {
        *symbol = file_names.intern(&part.batch.strings[*symbol]);
    }
    let record_bytes = encode_part(&part).ok()?;
    let iterations = part.batch.records.iter().filter_map(|record| record.iteration);
    let header = Header {
        file_names,
        extents,
        errors,
        iterations: iterations.minmax().into_option().map(|(first, last)| first..=last),
        record_count: part.batch.records.len(),
        record_checksum: format_checksum(&record_bytes),
    };
    let json = serde_json::to_vec(&header).ok()?;
    let name = format!("{}{SUFFIX}", format_checksum(&json));
    let bytes = [&(json.len() as u64).to_le_bytes()[..], &json, &record_bytes].concat();
    if cache.write_file(&name, &bytes) { Some(header.into_outline(name)) } else { None }
}

/// Returns `None` if the file is missing or its outline is corrupt.
pub(super) fn load_outline(cache: &CacheDirectory, name: &str) -> Option<Outline> {
    let (header, _) = read_header(cache, name)?;
    Some(header.into_outline(name.to_owned()))
}

/// Concatenates `outlines` into a part with one extent for each file.
pub(super) fn merge_outlines(outlines: Vec<Outline>) -> Part {
    let mut merged = Part::default();
    for outline in outlines {
        merged.append(outline.part);
    }
    merged.merge_extents();
    merged
}

/// Returns the encoded records, or `None` if the file is missing or corrupt.
pub(super) fn read_record_bytes(cache: &CacheDirectory, name: &str) -> Option<Vec<u8>> {
    let (header, record_offset) = read_header(cache, name)?;
    let file = cache.open_file(name)?;
    let mut bytes = vec![0; file.read_size()?.checked_sub(record_offset)? as usize];
    file.read_at(record_offset, &mut bytes)?;
    if format_checksum(&bytes) == header.record_checksum { Some(bytes) } else { None }
}

/// Loads the records of `iterations` from `parts`. Returns `None` if a file is missing or corrupt.
pub(crate) fn load_iterations(
    cache: &CacheDirectory,
    parts: &[LogPartRef],
    iterations: &RangeInclusive<u32>,
) -> Option<RecordBatch> {
    let mut merged = RecordBatch::default();
    for LogPartRef { name, iterations: range, .. } in parts {
        let Some(range) = range else { continue };
        if range.start() <= iterations.end() && iterations.start() <= range.end() {
            let mut batch = decode_part(read_record_bytes(cache, name)?).ok()?.batch;
            batch
                .records
                .retain(|record| record.iteration.is_some_and(|i| iterations.contains(&i)));
            merged.append(batch);
        }
    }
    merged.records.shrink_to_fit();
    Some(merged)
}

/// Also returns the offset of the records.
fn read_header(cache: &CacheDirectory, name: &str) -> Option<(Header, u64)> {
    let file = cache.open_file(name)?;
    let mut length = [0; LENGTH_BYTES];
    file.read_at(0, &mut length)?;
    let length = u64::from_le_bytes(length);
    if length > file.read_size()? {
        return None;
    }
    let mut json = vec![0; length as usize];
    file.read_at(LENGTH_BYTES as u64, &mut json)?;
    if !name.starts_with(&format_checksum(&json)) {
        return None;
    }
    Some((serde_json::from_slice(&json).ok()?, LENGTH_BYTES as u64 + length))
}
