//! The verification of every run of a volume, and of one run.

use crate::cache::{compute_run_key, get_or_compute};
use crate::status::{Assessed, Status};
use crate::volume::IndexedVolume;
use dump_analysis::verify::{VerifyOptions, build_report, verify_run};
use dump_api::{Verification, VerificationOutcome, VerifyQuery};
use dump_store::{Error, Result, Run, Store, TaskContext};
use std::sync::Arc;

/// The most errors that the report of one run lists.
const MAX_LISTED_ERRORS: usize = 100;

pub(crate) fn verify_volume(
    store: &Store,
    volume: &IndexedVolume,
    query: &VerifyQuery,
    task: &TaskContext,
) -> Result<Assessed<Verification>> {
    let options = VerifyOptions::new(query)?;
    volume.ensure_not_empty()?;
    let runs = volume.runs().iter().map(|run| verify_run(store, run, &options, task));
    let mut report = build_report(&runs.collect::<Result<Vec<_>>>()?, volume.list_errors());
    // An unreadable graph file only makes calls unsupported, which the outcome already reflects.
    report.file_errors.extend(volume.runs().iter().flat_map(|run| run.list_metadata_errors()));
    let status = Status::new(
        report.outcome == VerificationOutcome::Mismatched,
        report.outcome == VerificationOutcome::Verified,
    );
    Ok(Assessed { report, status })
}

/// Verifies `run`, or returns the cached report.
pub(crate) fn get_run_verification(
    store: &Store,
    run: &Arc<Run>,
    query: &VerifyQuery,
    task: &TaskContext,
) -> Result<Verification> {
    let options = VerifyOptions::new(query)?;
    // The key must be that of the indexed run.
    if run.get_steps().iter().any(|step| step.is_pending) {
        store.indexer.index_runs(std::slice::from_ref(run), task)?;
    }
    let report = get_or_compute(store, compute_run_key([run], query), || {
        let mut report =
            build_report(&[verify_run(store, run, &options, task)?], run.list_errors());
        report.file_errors.extend(run.list_metadata_errors());
        report.file_errors.truncate(MAX_LISTED_ERRORS);
        Ok::<_, Error>(report)
    })?;
    Ok(Verification::clone(&report))
}
