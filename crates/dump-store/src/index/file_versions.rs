//! Detects files that were overwritten in place, which leaves their directory's version unchanged.
//!
//! The names and versions come from the index, so the only system call on the dump is `stat`.

use super::cache_directory::CacheDirectory;
use super::log_part::{load_outline, merge_outlines};
use super::part::Part;
use super::part_file::load_part;
use crate::directory::{DirectorySummary, StoredRecords, TensorDirectory};
use crate::disk::FileVersion;

/// Holds the versions of the metadata files that are not polled.
const METADATA_FILE_NAME: &str = "metadata";

/// Stores the name and version of each of `metadata_files` that `summary` does not poll.
pub(super) fn save_metadata_versions(
    cache: &CacheDirectory,
    summary: &DirectorySummary,
    metadata_files: &[(String, FileVersion)],
) {
    let unpolled: Vec<(&String, u64)> = metadata_files
        .iter()
        .filter(|(name, _)| summary.polled_files.iter().all(|(polled, _)| polled != name))
        .map(|(name, version)| (name, version.hash))
        .collect();
    if unpolled.is_empty() {
        cache.remove_file(METADATA_FILE_NAME);
    } else if let Ok(json) = serde_json::to_vec(&unpolled) {
        cache.write_with_checksum(METADATA_FILE_NAME, &json);
    }
}

/// Returns whether the index shows that no file of `summary` has changed.
pub(super) fn are_files_unchanged(
    cache: &CacheDirectory,
    directory: &TensorDirectory,
    summary: &DirectorySummary,
) -> bool {
    let mut unchanged_count = 0;
    let mut is_unchanged = |name: &str, hash: u64| {
        // A polled file can have several extents, and `matches_summary` covers it.
        if summary.polled_files.iter().any(|(polled, _)| polled == name) {
            return true;
        }
        unchanged_count += 1;
        // A hash of 0 marks an unreadable file, which is retried on its own schedule.
        hash == 0 || directory.read_version(name).hash == hash
    };
    let mut is_part_unchanged = |part: Part| {
        part.extents.iter().all(|extent| {
            let hash = extent.unqualified_hash.unwrap_or(extent.version.hash);
            is_unchanged(&part.batch.strings[extent.file_name], hash)
        })
    };
    let are_tensors_unchanged = match &summary.records {
        StoredRecords::Unsaved => false,
        StoredRecords::Parts(names) => {
            names.iter().all(|name| load_part(cache, name).is_some_and(&mut is_part_unchanged))
        }
        StoredRecords::LogParts(parts) => {
            let outlines: Option<Vec<_>> =
                parts.iter().map(|part| load_outline(cache, &part.name)).collect();
            outlines.map(merge_outlines).is_some_and(is_part_unchanged)
        }
    };
    let metadata_files: Vec<(String, u64)> = cache
        .read_with_checksum(METADATA_FILE_NAME)
        .and_then(|json| serde_json::from_slice(&json).ok())
        .unwrap_or_default();
    are_tensors_unchanged
        && metadata_files.iter().all(|(name, hash)| is_unchanged(name, *hash))
        && unchanged_count >= summary.unpolled_file_count
}
