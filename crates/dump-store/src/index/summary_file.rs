//! Stores a directory's summary in the index.

use super::cache_directory::CacheDirectory;
use crate::directory::{DirectorySummary, StoredRecords};

const FILE_NAME: &str = "summary";

/// Returns `None` if the file is missing, corrupt or has an incompatible schema.
pub(super) fn load_summary(cache: &CacheDirectory) -> Option<DirectorySummary> {
    serde_json::from_slice(&cache.read_with_checksum(FILE_NAME)?).ok()
}

/// Saves `summary` unless one of its parts could not be saved.
pub(super) fn save_summary(cache: &CacheDirectory, summary: &DirectorySummary) {
    if summary.records != StoredRecords::Unsaved
        && let Ok(json) = serde_json::to_vec(summary)
    {
        cache.write_with_checksum(FILE_NAME, &json);
    }
}
