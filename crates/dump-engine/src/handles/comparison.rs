//! The queries on a run against a reference, and on one of its steps.

use crate::cache::{compute_run_key, get_or_compute};
use crate::comparison_progress::ProgressSlot;
use crate::export::{FileExport, csv};
use crate::metadata_errors::list_comparison_errors;
use crate::reports::comparison::ComparisonInputs;
use dump_analysis::compare::Sides;
use dump_analysis::compare::{ComparedStep, Comparer};
use dump_api::{
    CompareQuery, Comparison, ErrorPoint, Page, PageQuery, PairDetail, PairQuery, PairRow, StepId,
    TileQuery,
};
use dump_core::model::TensorKey;
use dump_core::values::Tile;
use dump_store::{Error, Result, Store, TaskContext};
use std::sync::Arc;

/// A comparison that has not started. The steps that it finishes stay cached if it is cancelled.
pub struct RunComparison {
    store: Arc<Store>,
    run_id: String,
    query: CompareQuery,
    inputs: ComparisonInputs,
}

impl RunComparison {
    pub(crate) fn new(
        store: Arc<Store>,
        run_id: &str,
        query: &CompareQuery,
        inputs: ComparisonInputs,
    ) -> Self {
        Self { store, run_id: run_id.to_owned(), query: query.clone(), inputs }
    }

    /// Compares every step. Meanwhile, the catalog reports the progress.
    pub fn compare_all_steps(self, task: &TaskContext) -> Result<Comparison> {
        let slot = ProgressSlot::open(&self.store, &self.run_id, &self.query);
        let active = slot.register_comparison(task);
        let ComparisonInputs { target, reference, noise, options } = self.inputs;
        let sides = [&target, &reference].into_iter().chain(&noise);
        let runs: Vec<_> = sides.flat_map(|side| side.runs.clone()).collect();
        let target_runs = target.runs.clone();
        let comparer =
            Comparer::new(&self.store, Sides { target, reference }, noise, options, task)?;
        let key = compute_run_key(&runs, comparer.compute_version());
        let compare = || {
            let mut comparison = comparer.compare_all(&active.report, |_| Ok::<_, Error>(()))?;
            let errors = list_comparison_errors(&self.store, &target_runs, &comparison, task)?;
            comparison.file_errors.extend(errors);
            // After a cancellation, the report may lack the details that are read last.
            task.check_cancelled().map(|()| comparison)
        };
        Ok(Comparison::clone(&*get_or_compute(&self.store, key, compare)?))
    }

    /// Compares the step `id` of the target, after the earlier steps of its rank.
    pub fn compare_step(self, id: StepId, task: &TaskContext) -> Result<StepComparison> {
        let ComparisonInputs { target, reference, noise, options } = self.inputs;
        let sides = Sides { target, reference };
        let step = Comparer::new(&self.store, sides, noise, options, task)?.compare_step(id)?;
        let file_stem = format!("{}-against-{}-{id}", self.run_id, self.query.reference);
        Ok(StepComparison { store: self.store, step, file_stem })
    }
}

/// The pairs of one compared step, including the tensors that have no counterpart.
pub struct StepComparison {
    store: Arc<Store>,
    pub(super) step: ComparedStep,
    file_stem: String,
}

impl StepComparison {
    pub fn query_pairs(&self, query: &PairQuery, page: PageQuery) -> Result<Page<PairRow>> {
        let indices = self.step.select_rows(&self.store, query)?;
        Ok(page.paginate(indices.iter(), |&index| self.step.build_row(index as usize)))
    }

    /// Exports every pair that matches `query` as CSV.
    pub fn export_pairs(self, query: &PairQuery) -> Result<FileExport> {
        let Self { store, step, file_stem } = self;
        let indices = step.select_rows(&store, query)?;
        Ok(csv::create_export(file_stem, indices, move |index| step.build_row(index)))
    }

    /// Returns the errors of the outputs that differ, in execution order.
    pub fn get_error_profile(&self) -> Vec<ErrorPoint> {
        self.step.build_error_profile()
    }

    pub fn get_pair_detail(&self, tensor: TensorKey, task: &TaskContext) -> Result<PairDetail> {
        self.step.read_detail(&self.store, self.step.find_row(tensor)?, task)
    }

    /// Reads a tile of `tensor` minus its counterpart.
    pub fn read_difference_tile(
        &self,
        tensor: TensorKey,
        query: &TileQuery,
        task: &TaskContext,
    ) -> Result<Tile> {
        self.step.read_difference_tile(
            &self.store,
            self.step.find_row(tensor)?,
            &query.slice,
            query.get_cell_limits(),
            task,
        )
    }
}
