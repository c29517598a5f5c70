//! The runs that are watched in the background, by id.

use super::comparison::RunComparison;
use super::model::StepModel;
use super::run::RunHandle;
use crate::comparison_progress::ProgressSlot;
use crate::data_source::DataSource;
use crate::reports::comparison::ComparisonInputs;
use dump_analysis::compare::{CompareOptions, RunSelection};
use dump_analysis::name_filter::NameFilter;
use dump_api::{
    CompareQuery, ComparisonProgress, ModelColoring, Page, PageQuery, RunSummary, RunsQuery, StepId,
};
use dump_core::{FileError, message};
use dump_store::{Error, Result, Run, RunRegistry, TaskContext};
use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

/// The current runs of some volumes. A query answers from what is indexed so far.
#[derive(Clone)]
pub struct RunCatalog {
    registry: Arc<RunRegistry>,
}

impl RunCatalog {
    pub(crate) fn new(registry: Arc<RunRegistry>) -> Self {
        Self { registry }
    }

    /// Stops watching, and waits at most `timeout` for the indexers to save their work.
    pub fn stop(&self, timeout: Duration) {
        self.registry.stop(timeout);
    }

    pub fn get_run(&self, id: &str) -> Result<RunHandle> {
        Ok(self.create_handle(self.registry.find_run(id)?))
    }

    /// Returns every run, sorted by name.
    pub fn list_runs(&self) -> Vec<RunHandle> {
        self.registry.list_runs().into_iter().map(|run| self.create_handle(run)).collect()
    }

    pub fn query_runs(&self, query: &RunsQuery, page: PageQuery) -> Result<Page<RunSummary>> {
        let filter = NameFilter::new(&query.name, false)?;
        let mut runs = self.list_runs();
        runs.retain(|run| filter.matches_names(&[run.name()]));
        if query.newest_first {
            runs.sort_by_cached_key(|run| Reverse(run.get_summary().modified_s));
        }
        Ok(page.paginate(runs.iter(), RunHandle::get_summary))
    }

    /// Returns the errors of the search for runs, outside any run that was found.
    pub fn list_errors(&self) -> Vec<FileError> {
        self.registry.list_errors()
    }

    /// Validates `query`, and opens the comparison of the run `run_id` with `query.reference`.
    pub fn open_comparison(&self, run_id: &str, query: &CompareQuery) -> Result<RunComparison> {
        if query.reference.is_empty() {
            return Err(Error::InvalidRequest(message!(
                "query.reference_required",
                "`reference` is required: the id of the run to compare with"
            )));
        }
        let reference_rank = query.reference_rank.or(query.rank);
        let reference_iteration = query.reference_iteration.or(query.iteration);
        let select_reference = |id| self.select_side(id, reference_rank, reference_iteration);
        let inputs = ComparisonInputs {
            target: self.select_side(run_id, query.rank, query.iteration)?,
            reference: select_reference(&query.reference)?,
            noise: query.noise.as_deref().map(select_reference).transpose()?,
            options: CompareOptions::new(
                &query.only,
                &query.ignore,
                &query.map,
                query.rtol,
                query.atol,
            )?,
        };
        Ok(RunComparison::new(self.registry.store.clone(), run_id, query, inputs))
    }

    /// Opens the diagram of a step. Only [`ModelColoring::Error`] reads `comparison`.
    pub fn open_model(
        &self,
        run_id: &str,
        id: StepId,
        coloring: ModelColoring,
        comparison: &CompareQuery,
        task: &TaskContext,
    ) -> Result<StepModel> {
        let (store, run) = (self.registry.store.clone(), self.registry.find_run(run_id)?);
        match coloring {
            ModelColoring::NonFinite => {
                Ok(StepModel::from_non_finite(store, self.registry.load_step(&run, id, task)?))
            }
            ModelColoring::Magnitude => {
                Ok(StepModel::from_magnitudes(store, self.registry.load_step(&run, id, task)?))
            }
            ModelColoring::Error => {
                let compared = self.open_comparison(run_id, comparison)?.compare_step(id, task)?;
                Ok(StepModel::from_comparison(store, &compared.step))
            }
            ModelColoring::Verification => StepModel::from_verification(store, &run, id, task),
        }
    }

    /// Returns the progress of the running comparison with the same arguments, if there is one.
    pub fn get_comparison_progress(
        &self,
        run_id: &str,
        query: &CompareQuery,
    ) -> Option<ComparisonProgress> {
        ProgressSlot::open(&self.registry.store, run_id, query).get_progress()
    }

    fn select_side(
        &self,
        id: &str,
        rank: Option<u32>,
        iteration: Option<u32>,
    ) -> Result<RunSelection> {
        let run = self.registry.find_run(id)?;
        self.registry.refresh_run(&run);
        Ok(RunSelection { runs: vec![run], rank, iteration, ..RunSelection::default() })
    }

    fn create_handle(&self, run: Arc<Run>) -> RunHandle {
        RunHandle::new(DataSource::Watched(self.registry.clone()), run)
    }
}
