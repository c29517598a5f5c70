//! The damaged graph, stack, module and kernel argument files that a report names.
//!
//! Those files are read on demand, so the errors that a run has accumulated depend on earlier
//! requests. A report instead lists those of the steps that its findings are in.

use dump_api::{Comparison, Diagnosis, TensorLocation};
use dump_core::FileError;
use dump_graph::StepStructure;
use dump_store::{Result, Run, Store, TaskContext, find_kernel_argument_error};
use itertools::Itertools;
use std::sync::Arc;

pub(crate) fn list_diagnosis_errors(
    store: &Store,
    run: &Arc<Run>,
    diagnosis: &Diagnosis,
    task: &TaskContext,
) -> Result<Vec<FileError>> {
    let origins = diagnosis.verdict.origin.iter().chain(&diagnosis.other_origins);
    let benign_locations = diagnosis.benign_values.iter().map(|benign| &benign.location);
    list_step_errors(
        store,
        run,
        origins.map(|origin| &origin.location).chain(benign_locations),
        task,
    )
}

pub(crate) fn list_comparison_errors(
    store: &Store,
    target_runs: &[Arc<Run>],
    comparison: &Comparison,
    task: &TaskContext,
) -> Result<Vec<FileError>> {
    if let Some(divergence) = &comparison.first_divergence
        && let location = &divergence.pair.location
        && let Some(run) = target_runs.iter().find(|run| run.id == location.run_id)
    {
        return list_step_errors(store, run, [location].into_iter(), task);
    }
    Ok(Vec::new())
}

fn list_step_errors<'a>(
    store: &Store,
    run: &Arc<Run>,
    locations: impl Iterator<Item = &'a TensorLocation>,
    task: &TaskContext,
) -> Result<Vec<FileError>> {
    let mut errors = Vec::new();
    let locations = locations.sorted_by_key(|location| location.step_id).collect_vec();
    for locations in locations.chunk_by(|a, b| a.step_id == b.step_id) {
        // The location may be in a reference run of the same id.
        let Ok(info) = run.find_step_info(locations[0].step_id) else { continue };
        let step = store.steps.load_partial_step(run, info.id, task)?;
        errors.extend(StepStructure::load(store, &step).list_errors());
        let calls =
            locations.iter().filter_map(|location| step.table.find_call(location.tensor_id.call));
        errors.extend(calls.filter_map(|call| find_kernel_argument_error(&step, call)));
    }
    Ok(errors.into_iter().unique_by(|error| error.file.clone()).collect())
}
