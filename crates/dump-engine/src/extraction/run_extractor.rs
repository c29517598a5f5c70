//! Copies the selected tensors of one run.

use crate::config::selector::{KernelUsage, Selector};
use dump_api::{ExtractionReport, StepId};
use dump_core::config::DumpConfig;
use dump_core::model::{ExtractionMetadata, Tensor};
use dump_core::{ReadError, message};
use dump_store::extract::tensor::TensorCopier;
use dump_store::extract::{metadata, tensor};
use dump_store::writer::{DirectoryWriter, Writer};
use dump_store::{Error, Result, Run, Step, Store, TaskContext, TensorDirectory};
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;

/// The tensors that are copied in parallel before their statistics are written in order.
const BATCH_TENSORS: usize = 4096;
/// Tensors without a timestamp get consecutive microseconds from here, which keeps their order.
const FIRST_TIMESTAMP_US: u64 = 1_000_000_000_000_000;
/// The offset between the timestamps of two executions, large enough for a reader to split them.
const EXECUTION_OFFSET_US: u64 = 100_000_000_000;
const DEFAULT_NETWORK_NAME: &str = "Net";

/// The output directories of one iteration, by network name and graph id.
type DirectoryWriters<'a> = BTreeMap<(String, u32), DirectoryWriter<'a>>;

pub struct RunExtractor<'a> {
    pub store: &'a Store,
    pub config: Option<&'a DumpConfig>,
    pub config_text: Option<&'a [u8]>,
    pub selector: Selector<'a>,
    pub writer: &'a Writer,
    pub report: &'a mut ExtractionReport,
    pub task: &'a TaskContext,
}

impl<'a> RunExtractor<'a> {
    pub fn extract_run(&mut self, run: &Run, usage: &mut KernelUsage<'_>) -> Result<()> {
        self.report.file_errors.extend_from_slice(run.discovery_errors());
        for rank in self.selector.select_ranks(run) {
            let previous_count = self.report.tensors;
            self.extract_rank(&rank, usage)?;
            if self.report.tensors > previous_count {
                metadata::copy_rank_metadata(
                    &rank,
                    self.config_text,
                    self.writer,
                    &mut self.report.file_errors,
                )?;
            }
        }
        Ok(())
    }

    fn extract_rank(&mut self, rank: &Arc<Run>, usage: &mut KernelUsage<'_>) -> Result<()> {
        let step_ids = self.selector.select_steps(rank, self.task)?;
        self.report.file_errors.extend(rank.list_errors());
        let mut timestamp_us = FIRST_TIMESTAMP_US;
        // The executions of an iteration share its directories, as they do in the source.
        for executions in step_ids.chunk_by(|a, b| a.iteration == b.iteration) {
            let mut directories = DirectoryWriters::new();
            for &id in executions {
                let step = self.store.steps.load_partial_step(rank, id, self.task)?;
                let tensors = self.selector.select_tensors(&step, usage);
                let start_us = timestamp_us + u64::from(id.execution) * EXECUTION_OFFSET_US;
                self.extract_step(&step, tensors, start_us, &mut directories)?;
                timestamp_us += step.table.records().len() as u64;
                self.task.progress.completed_units.add(1);
            }
            for directory in directories.into_values() {
                directory.finish()?;
            }
        }
        Ok(())
    }

    fn extract_step(
        &mut self,
        step: &Step,
        mut tensors: Vec<Tensor<'_>>,
        start_us: u64,
        directories: &mut DirectoryWriters<'a>,
    ) -> Result<()> {
        let copier = TensorCopier {
            store: self.store,
            step,
            config: self.config,
            start_time_us: start_us,
            slots: tensor::assign_slots(&step.table),
            task: self.task,
        };
        tensors.sort_by_key(|tensor| tensor.call().part_index());
        for tensors in tensors.chunk_by(|a, b| a.call().part_index() == b.call().part_index()) {
            let source = step.get_directory(tensors[0].call());
            if self.config.is_some_and(|config| config.saved_data.has_tensors()) {
                self.report_missing_values(source, tensors);
            }
            if tensors.iter().any(|&tensor| copier.is_selected(tensor)) {
                metadata::restrict_mode_to_sources(step, tensors, self.writer);
                let directory = self.open_directory(step.id, source, directories)?;
                self.copy_tensors(&copier, tensors, directory)?;
                metadata::copy_directory_metadata(
                    step,
                    tensors,
                    directory,
                    &mut self.report.file_errors,
                )?;
            }
        }
        Ok(())
    }

    fn report_missing_values(&mut self, source: &TensorDirectory, tensors: &[Tensor<'_>]) {
        let without_values = tensors.iter().filter(|tensor| !tensor.has_values()).collect_vec();
        let Some(first) = without_values.first() else { return };
        let message = message!(
            "query.extraction_without_values",
            "cannot write .npy files: the dump has only the statistics of %{count} selected \
             tensors; set \"saved_data\" to \"statistic\"",
            count = without_values.len()
        );
        self.report
            .file_errors
            .push(source.create_file_error(first.file(), ReadError::unsupported(message)));
    }

    fn open_directory<'d>(
        &self,
        id: StepId,
        source: &TensorDirectory,
        directories: &'d mut DirectoryWriters<'a>,
    ) -> Result<&'d mut DirectoryWriter<'a>> {
        let network_name = match self.config {
            Some(config) => config.net_name.as_str(),
            None => source.coordinates.net.as_deref().unwrap_or(DEFAULT_NETWORK_NAME),
        };
        let graph = source.coordinates.graph.unwrap_or(0);
        match directories.entry((network_name.to_owned(), graph)) {
            Entry::Occupied(entry) => Ok(entry.into_mut()),
            Entry::Vacant(entry) => {
                let iteration = id.iteration.and_then(|old| self.selector.renumber_iteration(old));
                Ok(entry.insert(self.writer.create_directory_writer(
                    id.rank,
                    network_name,
                    graph,
                    iteration,
                )?))
            }
        }
    }

    fn copy_tensors(
        &mut self,
        copier: &TensorCopier<'_>,
        tensors: &[Tensor<'_>],
        directory: &mut DirectoryWriter<'_>,
    ) -> Result<()> {
        let columns = copier.select_columns(tensors);
        let mut previous_call = None;
        for batch in tensors.chunks(BATCH_TENSORS) {
            // An unreadable source is the inner error, which does not stop the batch.
            let copy_tensor = |&tensor: &Tensor<'_>| match copier.copy_tensor(tensor, directory) {
                Ok(statistics) => Ok(Ok(statistics)),
                Err(Error::Unreadable(error)) => Ok(Err(error)),
                Err(error) => Err(error),
            };
            let copy_batch = || batch.par_iter().map(copy_tensor).collect::<Result<Vec<_>>>();
            let results = self.store.readers.run_in_pool(self.task, copy_batch)?;
            for (&tensor, result) in batch.iter().zip(results) {
                let statistics = match result {
                    Ok(statistics) => statistics,
                    Err(error) => {
                        self.report.file_errors.push(error);
                        continue;
                    }
                };
                if !copier.is_selected(tensor) {
                    continue;
                }
                let label = copier.create_label(tensor);
                if let Some(statistics) = statistics {
                    directory.append_statistics(&label, &statistics, &columns)?;
                }
                let is_first_of_call = previous_call != Some(tensor.call().id());
                previous_call = Some(tensor.call().id());
                if let Some(metadata) = ExtractionMetadata::from_tensor(
                    tensor,
                    label.call.timestamp_us,
                    is_first_of_call,
                ) {
                    directory.append_metadata(&metadata)?;
                }
                self.report.tensors += 1;
            }
        }
        Ok(())
    }
}
