//! The diagnosis of every run of a volume.

use crate::metadata_errors::list_diagnosis_errors;
use crate::status::{Assessed, Status};
use crate::volume::IndexedVolume;
use dump_analysis::coverage::{Gap, prefix_run_name};
use dump_analysis::diagnosis::diagnose_run;
use dump_api::{Diagnosis, Message, Outcome, RenderedMessage};
use dump_store::{Result, Run, Store, TaskContext};
use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct VolumeDiagnosis {
    /// The diagnosis of the first run that has an origin, with the lists and counts of all other
    /// runs added, and the errors of the volume.
    pub merged: Diagnosis,
    pub runs: Vec<RunDiagnosis>,
}

#[derive(Clone, Debug)]
pub struct RunDiagnosis {
    pub run_name: String,
    pub run_root: PathBuf,
    /// False if the volume's path is inside the run, such as one of its iterations.
    pub covers_whole_run: bool,
    pub diagnosis: Diagnosis,
}

pub(crate) fn diagnose_volume(
    store: &Store,
    volume: &IndexedVolume,
    task: &TaskContext,
) -> Result<Assessed<VolumeDiagnosis>> {
    let mut runs = Vec::new();
    for run in volume.runs() {
        runs.push(RunDiagnosis {
            run_name: run.name.clone(),
            run_root: run.root.clone(),
            covers_whole_run: volume.contains_whole_run(run),
            diagnosis: diagnose_run(store, run, task)?.diagnosis.clone(),
        });
    }
    let mut merged = merge_diagnoses(runs.iter().map(|run| run.diagnosis.clone()).collect());
    merged.missing_data = list_gaps(volume, &runs);
    merged.verdict.first_gap = merged.missing_data.first().cloned();
    merged.file_errors = volume.list_errors();
    if !merged.missing_data.is_empty() {
        merged.verdict.outcome = merged.verdict.outcome.max(Outcome::Incomplete);
    }
    // An unreadable graph or stack file hides no tensor, so it does not affect the outcome.
    for (run, RunDiagnosis { diagnosis, .. }) in volume.runs().iter().zip(&runs) {
        merged.file_errors.extend(list_diagnosis_errors(store, run, diagnosis, task)?);
    }
    let verdict = &merged.verdict;
    let status = Status::new(verdict.origin.is_some(), verdict.outcome == Outcome::Clean);
    Ok(Assessed { report: VolumeDiagnosis { merged, runs }, status })
}

fn list_gaps(volume: &IndexedVolume, diagnoses: &[RunDiagnosis]) -> Vec<RenderedMessage> {
    let mut gaps = Vec::new();
    for (run, RunDiagnosis { diagnosis, .. }) in volume.runs().iter().zip(diagnoses) {
        let messages = diagnosis.missing_data.iter().map(|gap| gap.message.clone());
        gaps.extend(messages.map(|gap| attribute_gap(volume, run, gap).into()));
    }
    let file_count = count_errors_outside_runs(volume) as u64;
    if file_count > 0 {
        gaps.push(Gap::UnreadableFiles { file_count }.render().into());
    }
    gaps
}

/// Counts the discovery errors that are in no run, and therefore in no run's coverage.
pub(super) fn count_errors_outside_runs(volume: &IndexedVolume) -> usize {
    let run_error_count: usize = volume.runs().iter().map(|run| run.list_errors().len()).sum();
    volume.list_errors().len().saturating_sub(run_error_count)
}

/// Adds the name of `run` to one of its gaps, if `volume` has other runs.
pub(super) fn attribute_gap(volume: &IndexedVolume, run: &Run, gap: Message) -> Message {
    if volume.runs().len() > 1 { prefix_run_name(&run.name, gap) } else { gap }
}

fn merge_diagnoses(mut diagnoses: Vec<Diagnosis>) -> Diagnosis {
    let mut merged = match diagnoses.iter().position(|run| run.verdict.origin.is_some()) {
        Some(index) => diagnoses.remove(index),
        None => Diagnosis::default(),
    };
    for Diagnosis { verdict, benign_values, other_origins, .. } in diagnoses {
        merged.benign_values.extend(benign_values);
        merged.other_origins.extend(verdict.origin);
        merged.other_origins.extend(other_origins);
        let total = &mut merged.verdict;
        total.outcome = total.outcome.max(verdict.outcome);
        total.benign_count += verdict.benign_count;
        total.skipped_iterations += verdict.skipped_iterations;
        total.coverage.steps += verdict.coverage.steps;
        total.coverage.read += verdict.coverage.read;
    }
    merged
}
