//! The queries on one run.

use super::step::StepHandle;
use super::trends::RunTrends;
use crate::config::selection::count_selection;
use crate::data_source::DataSource;
use crate::metadata_errors::list_diagnosis_errors;
use crate::reports::verification::get_run_verification;
use dump_analysis::diagnosis::diagnose_run;
use dump_analysis::health::{get_step_health, summarize_step};
use dump_analysis::name_filter::CallSearch;
use dump_api::{
    ConfigSelection, Diagnosis, Health, HealthMap, MapQuery, Page, PageQuery, RunDetail,
    RunSummary, SearchHit, SearchQuery, StepId, StepSummary, StepsQuery, StoredConfig, Verdict,
    Verification, VerifyQuery,
};
use dump_core::config::{self, Device};
use dump_core::model::TensorCounts;
use dump_core::{FileError, Message};
use dump_store::{Error, Result, Run, StepInfo, TaskContext};
use itertools::Itertools;
use std::cmp::Reverse;
use std::sync::Arc;

/// The most errors that a diagnosis lists. [`RunHandle::list_errors`] has all of them.
const MAX_DIAGNOSIS_ERRORS: usize = 100;

/// One run. A query answers from the steps that are indexed so far.
#[derive(Clone)]
pub struct RunHandle {
    source: DataSource,
    run: Arc<Run>,
}

impl RunHandle {
    pub(crate) fn new(source: DataSource, run: Arc<Run>) -> Self {
        Self { source, run }
    }

    pub fn name(&self) -> &str {
        &self.run.name
    }

    pub fn get_summary(&self) -> RunSummary {
        self.get_detail().summary
    }

    /// Describes the run from the summaries of its directories, without loading a step.
    pub fn get_detail(&self) -> RunDetail {
        let steps = self.run.get_steps();
        let ranks: Vec<u32> = steps.iter().map(|step| step.id.rank).dedup().collect();
        let iterations: Vec<u32> =
            steps.iter().filter_map(|step| step.id.iteration).sorted().dedup().collect();
        let mut counts = TensorCounts::default();
        for step in steps.iter() {
            counts += step.counts;
        }
        let index_state = self.run.get_index_state();
        let summary = RunSummary {
            id: self.run.id.clone(),
            name: self.run.name.clone(),
            rank_count: ranks.len() as u32,
            iteration_count: iterations.len() as u32,
            execution_count: self.run.get_latest_execution() + 1,
            counts,
            disk_bytes: index_state.disk_bytes,
            modified_s: index_state.modified_s,
            directory_count: self.run.directories().len() as u32,
            indexed_directory_count: index_state.directory_count as u32,
            error_count: self.run.count_errors(),
        };
        RunDetail {
            summary,
            ranks,
            iterations,
            has_constants: steps.iter().any(|step| step.id.iteration.is_none()),
            first_step: find_default_step(&steps),
        }
    }

    pub fn query_steps(&self, query: &StepsQuery, page: PageQuery) -> Page<StepSummary> {
        let steps = self.run.get_steps();
        let matching_steps = steps.iter().filter(|step| {
            query.rank.is_none_or(|rank| step.id.rank == rank)
                && query.execution.is_none_or(|execution| step.id.execution == execution)
        });
        page.paginate(matching_steps.collect_vec().into_iter(), summarize_step)
    }

    /// Returns the errors of the graph and stack files, then those of the tensor files.
    pub fn list_errors(&self) -> Vec<FileError> {
        [self.run.list_metadata_errors(), self.run.list_errors()].concat()
    }

    /// Opens a step. In a watched run, its statistics may still be pending.
    pub fn open_step(&self, id: StepId, task: &TaskContext) -> Result<StepHandle> {
        Ok(StepHandle::new(self.source.clone(), self.source.load_step(&self.run, id, task)?))
    }

    /// Opens a step, and waits until all its statistics are computed.
    pub fn open_indexed_step(&self, id: StepId, task: &TaskContext) -> Result<StepHandle> {
        let step = self.source.store().steps.load_step(&self.run, id, task)?;
        Ok(StepHandle::new(self.source.clone(), step))
    }

    pub fn open_trends(&self, reference: Option<RunHandle>) -> RunTrends {
        let reference = reference.map(|handle| handle.refresh_run().clone());
        RunTrends::new(self.source.store().clone(), self.refresh_run().clone(), reference)
    }

    /// Finds operators by name, type or line in `query.step`, or else in the run's first step with data.
    pub fn search_operators(
        &self,
        query: &SearchQuery,
        page: PageQuery,
        task: &TaskContext,
    ) -> Result<Page<SearchHit>> {
        let search = CallSearch::new(&query.q, false)?;
        let id =
            query.step.or_else(|| find_default_step(&self.run.get_steps())).unwrap_or_default();
        Ok(self.open_step(id, task)?.search_operators(&search, query.q.trim(), page))
    }

    pub fn get_verdict(&self, task: &TaskContext) -> Result<Verdict> {
        Ok(diagnose_run(self.source.store(), self.refresh_run(), task)?.diagnosis.verdict.clone())
    }

    pub fn get_diagnosis(&self, task: &TaskContext) -> Result<Diagnosis> {
        let diagnosis =
            diagnose_run(self.source.store(), self.refresh_run(), task)?.diagnosis.clone();
        let metadata_errors =
            list_diagnosis_errors(self.source.store(), &self.run, &diagnosis, task)?;
        let errors = self.run.list_errors().into_iter().chain(metadata_errors);
        Ok(Diagnosis { file_errors: errors.take(MAX_DIAGNOSIS_ERRORS).collect(), ..diagnosis })
    }

    pub fn get_health_map(&self, query: &MapQuery, task: &TaskContext) -> Result<HealthMap> {
        Ok(diagnose_run(self.source.store(), self.refresh_run(), task)?
            .build_health_map(&self.run, query))
    }

    /// Recomputes the run's calls from their inputs, after indexing any step that is pending.
    pub fn get_verification(
        &self,
        query: &VerifyQuery,
        task: &TaskContext,
    ) -> Result<Verification> {
        get_run_verification(self.source.store(), self.refresh_run(), query, task)
    }

    /// Returns the dump config, device and MindSpore version that the run recorded.
    pub fn get_stored_config(&self) -> StoredConfig {
        let dump_store::StoredConfig { text, device, ms_version, errors: problems } =
            self.run.read_stored_config();
        StoredConfig { text, device, ms_version, file_errors: problems }
    }

    /// Counts what the dump config `text` selects in the run. It must be valid on `device`.
    pub fn count_selection(
        &self,
        text: &str,
        device: Device,
        task: &TaskContext,
    ) -> Result<ConfigSelection> {
        let checked = config::validate_dump_config(text.as_bytes(), device.into());
        let Some(config) = checked.config else {
            let errors = checked.errors.iter();
            let lines = errors.map(|error| format!("Line {}: {}", error.line, error.message));
            return Err(Error::InvalidRequest(Message::verbatim(lines.format(" "))));
        };
        count_selection(self.source.store(), std::slice::from_ref(&self.run), &config, task)
    }

    fn refresh_run(&self) -> &Arc<Run> {
        self.source.refresh_run(&self.run);
        &self.run
    }
}

/// Returns the first step, preferring one with data, then an iteration, then the latest execution.
fn find_default_step(steps: &[StepInfo]) -> Option<StepId> {
    let step = steps.iter().min_by_key(|step| {
        (
            get_step_health(step) == Health::NoData,
            step.id.iteration.is_none(),
            Reverse(step.id.execution),
        )
    })?;
    Some(step.id)
}
