//! The validation of dump configs, their selections, and the results of extractions.

use crate::macros::wire;
use dump_core::config::{ConfigDiagnostic, Device};
use dump_core::model::CallKind;
use dump_core::{FileError, Message};

wire! {
    /// The result of validating a dump config.
    pub struct ConfigReport {
        /// Whether MindSpore would start with it.
        pub valid: bool,
        /// The device whose rules were applied.
        pub device: Device,
        pub errors: Vec<ConfigMessage>,
        pub warnings: Vec<ConfigMessage>,
        /// Present if a run was given and the config is valid.
        #[serde(flatten)]
        pub selection: Option<ConfigSelection>,
    }

    pub struct ConfigMessage {
        /// The affected key, or empty for a JSON syntax error.
        pub key: String,
        /// The 1-based line number, or `null` if the diagnostic concerns no particular line.
        pub line: Option<u32>,
        /// The description of the error and its correction.
        pub message: String,
    }

    /// The tensors of a run that a config selects.
    pub struct ConfigSelection {
        pub selected: SelectedCounts,
        /// The entries of `kernels` that match nothing.
        pub unused_kernels: Vec<String>,
        /// The keys that exclude the whole run, each with a description of what the run contains.
        #[serde(rename = "misses")]
        pub excluding_keys: Vec<(String, Message)>,
        /// The read errors in the selected ranks and iterations.
        #[serde(rename = "problems")]
        pub file_errors: Vec<FileError>,
    }

    pub struct SelectedCounts {
        /// The number of distinct operators, regardless of their call counts.
        pub operators: u64,
        /// Distinct weights, graph inputs and constants.
        pub parameters: u64,
        pub tensors: u64,
        /// The size of the tensors' values.
        pub bytes: u64,
        pub ranks: Vec<u32>,
        pub iterations: Vec<u32>,
        /// Up to 50 operators and parameters, the largest first.
        pub largest: Vec<SelectedOperator>,
    }

    pub struct SelectedOperator {
        pub op_type: String,
        pub op_name: String,
        /// The name that `kernels` is matched against, if the dump determines it.
        pub full_name: Option<String>,
        pub call_kind: CallKind,
        pub tensors: u64,
        pub bytes: u64,
    }

    /// A config to evaluate against a run.
    pub struct ConfigTrial {
        /// The content of the file.
        pub text: String,
        pub device: Device,
    }

    /// The metadata that MindSpore recorded about the job that wrote a run.
    #[derive(Default)]
    pub struct StoredConfig {
        /// The config of the first job that dumped into this directory.
        pub text: Option<String>,
        pub device: Option<Device>,
        pub ms_version: Option<String>,
        #[serde(rename = "problems")]
        pub file_errors: Vec<FileError>,
    }

    /// The result of an extraction.
    #[derive(Default)]
    pub struct ExtractionReport {
        /// Tensors written as a file, a row of statistics, or both.
        pub tensors: u64,
        pub files: u64,
        /// The size of those files.
        pub bytes: u64,
        /// The entries of `kernels` that match nothing.
        pub unused_kernels: Vec<String>,
        /// The read errors of selected tensors.
        #[serde(rename = "problems")]
        pub file_errors: Vec<FileError>,
    }
}

impl From<&ConfigDiagnostic> for ConfigMessage {
    fn from(diagnostic: &ConfigDiagnostic) -> Self {
        Self {
            key: diagnostic.key.clone(),
            line: Some(diagnostic.line),
            message: diagnostic.message.to_string(),
        }
    }
}
