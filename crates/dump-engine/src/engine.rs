//! The entry point of the crate.

use crate::config::report::ConfigCheck;
use crate::data_source::DataSource;
use crate::export::{ExportError, csv};
use crate::extraction::plan::{ExtractionConfig, ExtractionPlan};
use crate::follow::{FollowPolicy, wait_for_finding};
use crate::handles::catalog::RunCatalog;
use crate::handles::comparison::RunComparison;
use crate::handles::run::RunHandle;
use crate::handles::tensor::TensorHandle;
use crate::handles::tensor_query::TensorQuery;
use crate::handles::values::{SliceRequest, TensorSlice, TensorValues};
use crate::reports::check::check_volume;
use crate::reports::comparison::{CompareRequest, VolumeComparison, compare_volumes};
use crate::reports::diagnosis::{VolumeDiagnosis, diagnose_volume};
use crate::reports::parameters::{ParameterSummary, StepParameters, scan_parameters};
use crate::reports::verification::verify_volume;
use crate::rule_set::RuleSet;
use crate::status::{Assessed, Status};
use crate::tensor_lookup::TensorLookup;
use crate::volume::IndexedVolume;
use dump_analysis::name_filter::CallSearch;
use dump_api::{
    CheckReport, CompareQuery, ConfigReport, ErrorPoint, IndexReport, PairRow, StepId, TableQuery,
    Verification, VerifyQuery,
};
use dump_store::{Error, Result, RunRegistry, Shard, Store, TaskContext};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Answers queries about dumps. Clones share one index, one memory budget and one thread pool.
#[derive(Clone)]
pub struct Engine {
    store: Arc<Store>,
}

impl Engine {
    /// Creates an engine that keeps its index in `index_directory` and caches at most
    /// `memory_bytes`.
    pub fn new(index_directory: &Path, memory_bytes: u64) -> Result<Self> {
        Ok(Self { store: Store::new(index_directory, memory_bytes)? })
    }

    /// Finds the runs under `path` and updates their index.
    pub fn open_volume(&self, path: &Path, task: &TaskContext) -> Result<IndexedVolume> {
        let volume = self.store.scan_volume(path)?;
        self.store.indexer.index_runs(volume.runs(), task)?;
        Ok(IndexedVolume::new(path, volume))
    }

    /// Like [`open_volume`](Self::open_volume), for a dump that is being written: blocks until a
    /// run has a finding that the rest of its iteration cannot change. `path` need not exist yet.
    pub fn follow_volume(
        &self,
        path: &Path,
        policy: FollowPolicy,
        task: &TaskContext,
    ) -> Result<IndexedVolume> {
        Ok(IndexedVolume::new(path, wait_for_finding(&self.store, path, policy, task)?))
    }

    /// Indexes and watches the runs under `paths` in the background. `on_change` receives the ids
    /// of the runs that were added, changed or removed.
    pub fn watch_volumes(
        &self,
        paths: &[PathBuf],
        on_change: impl Fn(Vec<String>) + Send + 'static,
    ) -> Result<RunCatalog> {
        Ok(RunCatalog::new(RunRegistry::start(self.store.clone(), paths, on_change)?))
    }

    /// Returns a handle for each run of `volume`.
    pub fn list_runs(&self, volume: &IndexedVolume) -> Vec<RunHandle> {
        let source = DataSource::Direct(self.store.clone());
        volume.runs().iter().map(|run| RunHandle::new(source.clone(), run.clone())).collect()
    }

    /// Updates the index of the runs under `path`, or only the part that belongs to `shard`. The
    /// report has the counts of `task`. The index of deleted runs under `path` is removed.
    pub fn index_runs(
        &self,
        path: &Path,
        shard: Option<Shard>,
        task: &TaskContext,
    ) -> Result<Assessed<IndexReport>> {
        let volume = self.store.scan_volume(path)?;
        match shard {
            Some(shard) => self.store.indexer.index_shard(volume.runs(), shard, task)?,
            None => self.store.indexer.index_runs(volume.runs(), task)?,
        }
        self.store.indexer.prune_index(volume.root(), volume.runs());
        let report = IndexReport {
            tensors: task.progress.tensor_count.get(),
            bytes: task.progress.byte_count.get(),
            file_errors: volume.list_all_errors(),
        };
        let is_complete = report.file_errors.is_empty() && self.get_index_error().is_none();
        Ok(Assessed { report, status: Status::new(false, is_complete) })
    }

    /// Finds the origin of the non-finite values in each run, and merges the results.
    pub fn diagnose_runs(
        &self,
        volume: &IndexedVolume,
        task: &TaskContext,
    ) -> Result<Assessed<VolumeDiagnosis>> {
        diagnose_volume(&self.store, volume, task)
    }

    /// Recomputes the calls of each run from their inputs, and merges the results.
    pub fn verify_runs(
        &self,
        volume: &IndexedVolume,
        query: &VerifyQuery,
        task: &TaskContext,
    ) -> Result<Assessed<Verification>> {
        verify_volume(&self.store, volume, query, task)
    }

    /// Finds where the target of `request` first diverges from its reference.
    pub fn compare_runs(
        &self,
        request: &CompareRequest,
        task: &TaskContext,
    ) -> Result<Assessed<VolumeComparison>> {
        compare_volumes(&self.store, request.resolve(&self.store)?, task, |_| Ok::<_, Error>(()))
    }

    /// Returns the errors of the outputs of `step` that differ, for a `request` with one target run.
    /// After [`compare_runs`](Self::compare_runs), the step is usually in the cache.
    pub fn get_error_profile(
        &self,
        request: &CompareRequest,
        step: StepId,
        task: &TaskContext,
    ) -> Result<Vec<ErrorPoint>> {
        let inputs = request.resolve(&self.store)?;
        let comparison =
            RunComparison::new(self.store.clone(), "", &CompareQuery::default(), inputs);
        Ok(comparison.compare_step(step, task)?.get_error_profile())
    }

    /// Like [`compare_runs`](Self::compare_runs), and streams every pair to `output` as CSV.
    pub fn export_comparison(
        &self,
        request: &CompareRequest,
        output: &mut dyn Write,
        task: &TaskContext,
    ) -> Result<Assessed<VolumeComparison>, ExportError> {
        let inputs = request.resolve(&self.store)?;
        csv::write_header::<PairRow>(output)?;
        compare_volumes(&self.store, inputs, task, |step| {
            Ok(csv::write_in_parallel(output, step.get_row_count(), |index| step.build_row(index))?)
        })
    }

    /// Checks `rules` on each run, and merges the results. `reference` must have exactly one run.
    pub fn check_rules(
        &self,
        volume: &IndexedVolume,
        rules: &RuleSet,
        reference: Option<&IndexedVolume>,
        task: &TaskContext,
    ) -> Result<Assessed<CheckReport>> {
        check_volume(&self.store, volume, rules, reference, task)
    }

    /// Selects the tensors of `volume` that match `filter`, or all of them. Their rows are built
    /// only while the query is read.
    pub fn query_tensors<'a>(
        &'a self,
        volume: &'a IndexedVolume,
        filter: Option<TableQuery>,
    ) -> Result<TensorQuery<'a>> {
        volume.ensure_not_empty()?;
        if let Some(filter) = &filter {
            // An invalid pattern fails here, and not after the first rows are written.
            CallSearch::new(&filter.name, filter.regex)?;
        }
        Ok(TensorQuery::new(&self.store, volume, filter))
    }

    /// Returns the only tensor of `volume` that matches `lookup`.
    pub fn find_tensor(
        &self,
        volume: &IndexedVolume,
        lookup: &TensorLookup,
        task: &TaskContext,
    ) -> Result<TensorHandle> {
        let (step, id) = lookup.find_tensor(&self.store, volume, task)?;
        Ok(TensorHandle::new(DataSource::Direct(self.store.clone()), step, id))
    }

    /// Passes the weights of each step that has any to `visit`, and summarizes their flags.
    pub fn query_parameters<E: From<Error>>(
        &self,
        volume: &IndexedVolume,
        reference: Option<&IndexedVolume>,
        task: &TaskContext,
        visit: impl FnMut(StepParameters<'_>) -> Result<(), E>,
    ) -> Result<Assessed<ParameterSummary>, E> {
        scan_parameters(&self.store, volume, reference, task, visit)
    }

    /// Opens the tensor in `file` without an index. In a file with several tensors, `selector` is
    /// the name of one, or a port such as `input.1`.
    pub fn open_file(&self, file: &Path, selector: Option<&str>) -> Result<TensorValues> {
        let reader = self.store.tensors.open_file(file, selector)?;
        Ok(TensorValues::new(DataSource::Direct(self.store.clone()), reader))
    }

    /// Like [`open_file`](Self::open_file), and reads a slice of the tensor.
    pub fn read_slice(
        &self,
        file: &Path,
        selector: Option<&str>,
        request: SliceRequest<'_>,
    ) -> Result<(TensorValues, TensorSlice)> {
        let values = self.open_file(file, selector)?;
        let slice = values.read_slice(request)?;
        Ok((values, slice))
    }

    /// Validates a dump config, and counts what it selects in the runs under `path`.
    pub fn check_config(
        &self,
        check: ConfigCheck<'_>,
        path: &Path,
        task: &TaskContext,
    ) -> Result<Assessed<ConfigReport>> {
        check.validate_against(&self.store, &self.store.scan_volume(path)?, task)
    }

    /// Finds the runs under `path`, to copy what `config` selects or, without one, everything.
    pub fn plan_extraction(
        &self,
        path: &Path,
        config: Option<ExtractionConfig>,
    ) -> Result<ExtractionPlan> {
        Ok(ExtractionPlan::new(self.store.clone(), self.store.scan_volume(path)?, config))
    }

    /// Returns the cause of a failed write to the index, if there was one.
    pub fn get_index_error(&self) -> Option<String> {
        self.store.indexer.get_write_error()
    }

    /// Returns the part of the memory budget that the caches leave to running queries.
    pub fn get_working_memory_bytes(&self) -> u64 {
        self.store.caches.working_memory_bytes
    }

    pub fn get_cached_bytes(&self) -> u64 {
        self.store.caches.get_used_bytes()
    }
}
