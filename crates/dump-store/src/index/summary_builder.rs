//! Computes the summary and the table of a directory from its parts.

use super::part::Part;
use crate::directory::{
    DirectorySummary, HOOK_METADATA_FILES, Listing, StoredRecords, TensorDirectory, WriteTimes,
};
use crate::disk::FileVersion;
use crate::hash::compute_stable_hash;
use dump_core::model::CallTable;
use foldhash::HashMap;
use itertools::Itertools;
use std::cmp::Reverse;
use xxhash_rust::xxh3::xxh3_64_with_seed;

const MAX_POLLED_FILES: usize = 64;

/// The caller sets the summary's `listing_version`.
pub(super) fn build_summary(
    directory: &TensorDirectory,
    listing: &Listing,
    metadata_files: &[(String, FileVersion)],
    mut merged: Part,
    records: StoredRecords,
) -> (DirectorySummary, CallTable) {
    let iter_versions = || merged.extents.iter().map(|extent| extent.version);
    let mut polled_files = select_polled_files(directory, listing, &merged);
    for (name, version) in metadata_files {
        if HOOK_METADATA_FILES.contains(&name.as_str()) {
            polled_files.push((name.clone(), version.hash));
        }
    }
    let file_count = listing.files.len() + metadata_files.len();
    let mut summary = DirectorySummary {
        digest: compute_digest(merged.iter_file_versions(), metadata_files, listing),
        unpolled_file_count: file_count.saturating_sub(polled_files.len()),
        records,
        disk_bytes: iter_versions().map(|version| version.size).sum(),
        modified_s: iter_versions().map(|version| version.modified_s).max().unwrap_or(0),
        has_auxiliary_entries: listing.has_auxiliary_entries,
        polled_files,
        errors: listing.errors.clone(),
        ..DirectorySummary::default()
    };
    merged.remove_stale_tensor_files();
    summary.write_times = read_write_times(directory, &merged, metadata_files);
    let (table, segments, errors) = CallTable::assemble(merged.batch, directory.coordinates.graph);
    summary.segments = segments;
    summary.errors.extend(errors);
    (summary, table)
}

fn read_write_times(
    directory: &TensorDirectory,
    merged: &Part,
    metadata_files: &[(String, FileVersion)],
) -> Option<WriteTimes> {
    let versions = merged.extents.iter().map(|extent| extent.version);
    let versions = versions.chain(metadata_files.iter().map(|&(_, version)| version));
    let times_s =
        versions.filter(|version| version.is_accessible()).map(|version| version.modified_s);
    let (first_s, last_s) = times_s.minmax().into_option()?;
    Some(WriteTimes { directory_s: directory.read_version("").modified_s, first_s, last_s })
}

/// Hashes the file versions and the errors of `listing`, independently of their order.
pub(super) fn compute_digest<'a>(
    file_versions: impl Iterator<Item = (&'a str, FileVersion)>,
    metadata_files: &'a [(String, FileVersion)],
    listing: &Listing,
) -> u64 {
    let metadata_versions = metadata_files.iter().map(|(name, version)| (name.as_str(), *version));
    let file_hashes = file_versions
        .chain(metadata_versions)
        .map(|(name, version)| xxh3_64_with_seed(name.as_bytes(), version.hash));
    let error_hashes = listing
        .errors
        .iter()
        .map(|(name, error)| compute_stable_hash((name.as_str(), error.message.as_str())));
    file_hashes.chain(error_hashes).fold(1, u64::wrapping_add)
}

/// Returns the name and version hash of the appendable files and of the files with an error.
fn select_polled_files(
    directory: &TensorDirectory,
    listing: &Listing,
    merged: &Part,
) -> Vec<(String, u64)> {
    // A job appends to its latest logs.
    let appendable_files = (listing.files.iter().filter(|file| file.reader.is_appendable()))
        .sorted_by_cached_key(|file| Reverse(file.parse_first_logged_iteration()));
    let mut current_versions: HashMap<&str, FileVersion> = appendable_files
        .map(|file| file.name.as_str())
        .chain(merged.iter_errors().map(|(name, _)| name))
        .take(MAX_POLLED_FILES)
        .map(|name| (name, directory.read_version(name)))
        .collect();
    if current_versions.is_empty() {
        return Vec::new();
    }
    // If a file has grown since it was read, the next poll must detect a change.
    for (name, indexed_version) in merged.iter_file_versions() {
        if indexed_version.is_accessible()
            && let Some(version) = current_versions.get_mut(name)
            && version.size > indexed_version.size
        {
            version.hash = indexed_version.hash;
        }
    }
    current_versions.into_iter().map(|(name, version)| (name.to_owned(), version.hash)).collect()
}
