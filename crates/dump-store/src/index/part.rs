//! The unit of storage in the index: the records of some files, and the versions of those files.

use crate::directory::is_restart_pause;
use crate::disk::FileVersion;
use dump_core::model::{RecordBatch, StatsFrom, Symbol};
use dump_core::{ReadError, message};
use dump_formats::ResumePoint;
use dump_formats::directories::TENSOR_SUBDIRECTORY;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// The range of a file that one read covered: the whole file, or the bytes appended since the
/// previous extent.
///
/// The serialized field names are part of the index format.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Extent {
    #[serde(rename = "name")]
    pub file_name: Symbol,
    /// The version of the file when it was read.
    #[serde(rename = "stamp")]
    pub version: FileVersion,
    /// The hash that `stat` gives, if `version` also covers a name from `mapping.csv`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unqualified_hash: Option<u64>,
    /// The version hash of the extent that this one continues.
    #[serde(rename = "after", default, skip_serializing_if = "Option::is_none")]
    pub previous_hash: Option<u64>,
    /// Where reading continues if the file grows, and a hash of the content before that point.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resume: Option<(ResumePoint, u64)>,
}

#[derive(Default)]
pub(super) struct Part {
    pub batch: RecordBatch,
    /// A saved part has at most one extent for each file.
    pub extents: Vec<Extent>,
}

impl Part {
    pub fn append(&mut self, mut other: Self) {
        if let Some(symbols) = self.batch.append(other.batch) {
            for extent in &mut other.extents {
                extent.file_name = symbols[extent.file_name.index()];
            }
        }
        self.extents.append(&mut other.extents);
    }

    /// Leaves one extent for each file, as if the file had been read in one pass.
    pub fn merge_extents(&mut self) {
        let extents = &mut self.extents;
        let continued: HashSet<_> = extents
            .iter()
            .filter_map(|extent| Some((extent.file_name, extent.previous_hash?)))
            .collect();
        if continued.is_empty() {
            return;
        }
        extents.retain(|extent| !continued.contains(&(extent.file_name, extent.version.hash)));
        for extent in extents {
            extent.previous_hash = None;
        }
    }

    /// Replaces the tensor files that an earlier job left beside a `dump.json` with one error.
    ///
    /// Such a file has no entry, and is older than every file that has one. The files that a
    /// crash left without an entry are newer.
    pub fn remove_stale_tensor_files(&mut self) {
        let reported = self.batch.records.iter();
        let reported = reported.filter(|record| record.stats_from == StatsFrom::Reported);
        let current_files: HashSet<Symbol> =
            reported.flat_map(|record| record.file.into_iter().chain([record.source])).collect();
        let current = self.extents.iter().filter(|file| current_files.contains(&file.file_name));
        let Some(start_s) = current.map(|extent| extent.version.modified_s).min() else { return };
        let strings = &self.batch.strings;
        let stale = self.extents.extract_if(.., |extent| {
            is_restart_pause(extent.version.modified_s, start_s)
                && Path::new(&strings[extent.file_name]).starts_with(TENSOR_SUBDIRECTORY)
        });
        let stale_files: HashSet<Symbol> = stale.map(|extent| extent.file_name).collect();
        let Some(&first_file) = stale_files.iter().min_by_key(|&&name| &strings[name]) else {
            return;
        };
        self.batch.records.retain(|record| !stale_files.contains(&record.source));
        self.batch.errors.retain(|(file_name, _)| !stale_files.contains(file_name));
        let message = message!(
            "store.stale_tensor_files",
            "%{count} tensor files are older than the rest of the step and have no entry in \
             dump.json; remove them if an earlier job wrote them",
            count = stale_files.len()
        );
        self.batch.errors.push((first_file, ReadError::unsupported(message)));
    }

    /// Iterates over the file name and the version of each extent.
    pub fn iter_file_versions(&self) -> impl Iterator<Item = (&str, FileVersion)> {
        self.extents.iter().map(|extent| (&self.batch.strings[extent.file_name], extent.version))
    }

    /// Iterates over the read errors, each with its file name.
    pub fn iter_errors(&self) -> impl Iterator<Item = (&str, &ReadError)> {
        self.batch.errors.iter().map(|(file_name, error)| (&self.batch.strings[*file_name], error))
    }

    /// Counts the records that have statistics.
    pub fn count_readable_records(&self) -> u64 {
        self.batch
            .records
            .iter()
            .filter(|record| matches!(record.stats_from, StatsFrom::Computed | StatsFrom::Reported))
            .count() as u64
    }
}
