//! The comparison of the runs under one path with those under another.

use crate::metadata_errors::list_comparison_errors;
use crate::status::{Assessed, Status};
use dump_analysis::compare::Sides;
use dump_analysis::compare::{CompareOptions, ComparedStep, Comparer, RunSelection};
use dump_api::{Comparison, ComparisonOutcome};
use dump_store::{Error, Result, Store, TaskContext};
use std::path::{Path, PathBuf};

/// What to compare, and how. Each path is a volume, a run, a rank, an iteration or a file.
#[derive(Clone, Debug, Default)]
pub struct CompareRequest {
    pub target: PathBuf,
    pub reference: PathBuf,
    /// A second run of the reference, which sets the expected difference of each tensor.
    pub noise: Option<PathBuf>,
    /// If there are any patterns, only the calls whose name or type matches one are compared.
    pub only: Vec<String>,
    /// The calls whose name or type matches one of these patterns are excluded.
    pub ignore: Vec<String>,
    /// TOML text that maps the scopes of the target to those of the reference.
    pub name_map: String,
    /// If `rtol` or `atol` is set, they replace the rounding model, and the unset one is 0.
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
}

/// A [`CompareRequest`] with its options parsed and its runs found.
pub(crate) struct ComparisonInputs {
    pub target: RunSelection,
    pub reference: RunSelection,
    pub noise: Option<RunSelection>,
    pub options: CompareOptions,
}

#[derive(Clone, Debug)]
pub struct VolumeComparison {
    pub comparison: Comparison,
    pub target_run_count: usize,
}

impl CompareRequest {
    pub(crate) fn resolve(&self, store: &Store) -> Result<ComparisonInputs> {
        let only = self.only.join("|");
        let ignore = self.ignore.join("|");
        Ok(ComparisonInputs {
            options: CompareOptions::new(&only, &ignore, &self.name_map, self.rtol, self.atol)?,
            target: scan_side(store, &self.target)?,
            reference: scan_side(store, &self.reference)?,
            noise: self.noise.as_deref().map(|path| scan_side(store, path)).transpose()?,
        })
    }
}

fn scan_side(store: &Store, path: &Path) -> Result<RunSelection> {
    let volume = store.scan_volume(path)?;
    Ok(RunSelection { is_file: volume.is_single_file(), ..RunSelection::from_volume(&volume) })
}

/// Compares every step, and passes each to `visit` as soon as it is compared.
pub(crate) fn compare_volumes<E: From<Error>>(
    store: &Store,
    inputs: ComparisonInputs,
    task: &TaskContext,
    visit: impl FnMut(&ComparedStep) -> Result<(), E>,
) -> Result<Assessed<VolumeComparison>, E> {
    let ComparisonInputs { target, reference, noise, options } = inputs;
    let target_runs = target.runs.clone();
    let comparer = Comparer::new(store, Sides { target, reference }, noise, options, task)?;
    let mut comparison = comparer.compare_all(&Default::default(), visit)?;
    let status = if comparison.outcome == ComparisonOutcome::Incomplete {
        Status::Incomplete
    } else {
        Status::new(comparison.first_divergence.is_some(), comparison.file_errors.is_empty())
    };
    // An unreadable graph or stack file hides no tensor, so it does not affect the status.
    let metadata_errors = list_comparison_errors(store, &target_runs, &comparison, task)?;
    comparison.file_errors.extend(metadata_errors);
    let report = VolumeComparison { comparison, target_run_count: target_runs.len() };
    Ok(Assessed { report, status })
}
