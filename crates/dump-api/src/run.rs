//! Runs and their steps.

use crate::location::TensorLocation;
use crate::macros::{query, wire};
use crate::source::SourceLine;
use dump_core::FileError;
use dump_core::model::{StepId, TensorCounts};

wire! {
    pub struct RunList {
        pub runs: Vec<RunSummary>,
        /// The number of runs on all pages.
        pub total: u64,
        /// The errors from run discovery, such as a directory that cannot be listed.
        #[serde(rename = "problems")]
        pub file_errors: Vec<FileError>,
        /// The paths being served; empty for the built-in demo.
        pub roots: Vec<String>,
    }

    pub struct RunSummary {
        pub id: String,
        pub name: String,
        #[serde(rename = "ranks")]
        pub rank_count: u32,
        #[serde(rename = "iterations")]
        pub iteration_count: u32,
        /// The number of job executions that wrote to this directory.
        #[serde(rename = "executions")]
        pub execution_count: u32,
        /// The counts of the tensors indexed so far.
        #[serde(rename = "tally")]
        pub counts: TensorCounts,
        /// The size on disk of the files indexed so far.
        pub disk_bytes: u64,
        /// When a file was last written, in seconds since the Unix epoch.
        pub modified_s: Option<u64>,
        #[serde(rename = "folders")]
        pub directory_count: u32,
        /// The number of indexed directories. It equals `folders` once the run is fully indexed.
        #[serde(rename = "indexed_folders")]
        pub indexed_directory_count: u32,
        #[serde(rename = "problems")]
        pub error_count: u64,
    }

    pub struct RunDetail {
        pub summary: RunSummary,
        pub ranks: Vec<u32>,
        /// Every iteration that any rank has, ascending.
        pub iterations: Vec<u32>,
        pub has_constants: bool,
        /// The first step that has data.
        pub first_step: Option<StepId>,
    }

    /// The worst known state of a step's values, from best to worst. It is not a verdict: an
    /// attention mask makes a healthy step `inf`.
    #[derive(Copy, Eq, PartialOrd, Ord)]
    #[serde(rename_all = "snake_case")]
    pub enum Health {
        /// Every tensor was read, and every value is finite.
        Finite,
        /// The directory is empty.
        NoData,
        /// Still being indexed.
        Pending,
        /// Some files could not be read, or their statistics cannot exclude a NaN.
        Incomplete,
        Inf,
        Nan,
    }

    pub struct StepSummary {
        pub id: StepId,
        pub health: Health,
        #[serde(rename = "tally")]
        pub counts: TensorCounts,
        pub graphs: Vec<u32>,
        #[serde(rename = "problems")]
        pub error_count: u64,
    }

    /// An operator whose name matches a search.
    pub struct SearchHit {
        /// Its first output, or else its first input.
        #[serde(rename = "place")]
        pub location: TensorLocation,
        pub source: Option<SourceLine>,
    }

    /// Lists the runs that changed. It is the data of each server-sent event.
    pub struct RunChangeEvent {
        /// The ids of runs that were added, changed or removed. If empty, any run may have changed.
        pub runs: Vec<String>,
    }
}

query! {
    pub struct RunsQuery {
        /// Words that the run's name must all contain, in any letter case.
        pub name: String,
        /// Sort by modification time instead of by name.
        pub newest_first: bool,
    }

    pub struct StepsQuery {
        /// Only this rank.
        pub rank: Option<u32>,
        /// Only this execution.
        pub execution: Option<u32>,
    }

    pub struct SearchQuery {
        /// Words that the operator's name, module path or type must all contain, in any letter
        /// case. A word such as `train.py:44` selects the calls of that line.
        pub q: String,
        /// The step to search. Defaults to the run's first step.
        pub step: Option<StepId>,
    }
}

wire! {
    /// The output of `dumpscope index`.
    pub struct IndexReport {
        pub tensors: u64,
        pub bytes: u64,
        #[serde(rename = "problems")]
        pub file_errors: Vec<FileError>,
    }
}
