//! Stores parts in a cache directory. The name of a part file is the checksum of its content.

use super::cache_directory::{CacheDirectory, format_checksum};
use super::part::Part;
use super::part_encoding::{decode_part, encode_part};
use dump_core::model::RecordBatch;

const SUFFIX: &str = ".parquet";

pub(super) fn list_part_names(cache: &CacheDirectory) -> Vec<String> {
    cache.list_file_names(SUFFIX)
}

/// Returns the name of the new file, or `None` if it could not be written.
pub(super) fn save_part(cache: &CacheDirectory, part: &Part) -> Option<String> {
    let bytes = encode_part(part)
        .inspect_err(|error| tracing::warn!(%error, "cannot encode an index part"))
        .ok()?;
    let name = format!("{}{SUFFIX}", format_checksum(&bytes));
    if cache.write_file(&name, &bytes) { Some(name) } else { None }
}

/// Returns `None` if the file is missing, corrupt or has an incompatible schema.
pub(super) fn load_part(cache: &CacheDirectory, name: &str) -> Option<Part> {
    let bytes = cache.read_file(name)?;
    if !name.starts_with(&format_checksum(&bytes)) {
        return None;
    }
    decode_part(bytes).ok()
}

/// Concatenates the records of the parts `part_names`. Returns `None` if any cannot be loaded.
pub(crate) fn load_records(cache: &CacheDirectory, part_names: &[String]) -> Option<RecordBatch> {
    let mut merged = Part::default();
    for name in part_names {
        merged.append(load_part(cache, name)?);
    }
    merged.remove_stale_tensor_files();
    Some(merged.batch)
}
