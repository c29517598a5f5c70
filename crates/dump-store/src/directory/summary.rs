//! The per-directory state that stays in memory.

use super::write_times::WriteTimes;
use dump_core::model::Segment;
use dump_core::{ReadError, ReadErrorKind};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

/// A truncated file counts as in progress if its directory was written to within this time.
const IN_PROGRESS_WINDOW_S: u64 = 60;

/// The index files that contain exactly the records of a directory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum StoredRecords {
    /// A file could not be written.
    #[default]
    Unsaved,
    /// The names of parts that are assembled into one table.
    Parts(Vec<String>),
    /// The directory has only logs, and is loaded a few iterations at a time.
    LogParts(Vec<LogPartRef>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LogPartRef {
    pub name: String,
    /// From the least to the greatest iteration of the records. `None` if there is no record.
    pub iterations: Option<RangeInclusive<u32>>,
    pub record_count: usize,
}

/// The segments and errors of a directory, and the file versions that they were computed from.
///
/// The serialized field names are part of the index format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DirectorySummary {
    /// A hash of the name and version of every file, the metadata files included.
    pub digest: u64,
    /// The number of files that are not in `polled_files`.
    pub unpolled_file_count: usize,
    pub records: StoredRecords,
    pub segments: Vec<Segment>,
    /// Each error with its file name. An empty name denotes the directory itself.
    #[serde(rename = "faults")]
    pub errors: Vec<(String, ReadError)>,
    pub disk_bytes: u64,
    /// The latest modification time of a file, in seconds since the Unix epoch.
    pub modified_s: u64,
    /// `None` if the directory has no file.
    pub write_times: Option<WriteTimes>,
    /// The result of `TensorDirectory::read_listing_version` before the directory was listed.
    #[serde(rename = "outer_stamp")]
    pub listing_version: u64,
    /// The directory contains `mapping.csv` or a tensor subdirectory.
    #[serde(rename = "has_sidecars")]
    pub has_auxiliary_entries: bool,
    /// The name and version hash of the files that are polled individually, because modifying
    /// them does not change `listing_version`.
    #[serde(rename = "watched")]
    pub polled_files: Vec<(String, u64)>,
}

impl DirectorySummary {
    /// Returns the Unix time until which the truncated files count as in progress, if there are any.
    pub fn get_progress_deadline_s(&self) -> Option<u64> {
        let mut errors = self.errors.iter();
        if errors.any(|(_, error)| error.kind == ReadErrorKind::Truncated) {
            Some(self.modified_s + IN_PROGRESS_WINDOW_S)
        } else {
            None
        }
    }
}
