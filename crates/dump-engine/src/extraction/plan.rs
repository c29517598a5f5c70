//! The extraction of every run of a volume.

use super::destination::create_writers;
use super::run_extractor::RunExtractor;
use crate::config::selector::{KernelUsage, Selector};
use crate::status::{Assessed, Status};
use dump_api::ExtractionReport;
use dump_core::FileError;
use dump_core::config::DumpConfig;
use dump_store::{Result, Store, TaskContext, Volume};
use itertools::Itertools;
use std::path::Path;
use std::sync::Arc;

/// A config with its source text, which is stored in the new dump.
pub struct ExtractionConfig {
    pub config: DumpConfig,
    pub text: Vec<u8>,
}

/// The runs to copy, and the config that selects from them. Without a config, each tensor is
/// copied with its values if it has any, and otherwise with its statistics.
pub struct ExtractionPlan {
    store: Arc<Store>,
    volume: Volume,
    config: Option<ExtractionConfig>,
}

impl ExtractionPlan {
    pub(crate) fn new(store: Arc<Store>, volume: Volume, config: Option<ExtractionConfig>) -> Self {
        Self { store, volume, config }
    }

    /// Writes the new dump. An unreadable source file is listed in the report, and a failed write
    /// is an error. A failure or a cancellation leaves no partial file.
    pub fn write_to(
        &self,
        output_directory: &Path,
        task: &TaskContext,
    ) -> Result<Assessed<ExtractionReport>> {
        let config = self.config.as_ref().map(|source| &source.config);
        let default_config = DumpConfig::default();
        let selection_config = config.unwrap_or(&default_config);
        let mut usage = KernelUsage::new(selection_config);
        let mut report = ExtractionReport {
            file_errors: self.volume.errors().to_vec(),
            ..ExtractionReport::default()
        };
        let writers = create_writers(self.volume.runs(), output_directory, task)?;
        for (run, writer) in self.volume.runs().iter().zip(&writers) {
            let mut extractor = RunExtractor {
                store: &self.store,
                config,
                config_text: self.config.as_ref().map(|source| source.text.as_slice()),
                selector: Selector::new(&self.store, run, selection_config),
                writer,
                report: &mut report,
                task,
            };
            extractor.extract_run(run, &mut usage)?;
            let (file_count, byte_count) = writer.get_totals();
            report.files += file_count;
            report.bytes += byte_count;
        }
        report.unused_kernels = usage.list_unused();
        report.file_errors = deduplicate_errors(report.file_errors);
        Ok(Assessed { status: Status::from_errors(&report.file_errors), report })
    }
}

/// Indexing a file and copying it report the same error.
fn deduplicate_errors(errors: Vec<FileError>) -> Vec<FileError> {
    let get_key =
        |error: &FileError| (error.file.clone(), error.error.line, error.error.to_string());
    errors.into_iter().unique_by(get_key).collect()
}
