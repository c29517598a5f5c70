//! The norms of the weights in every step of a volume.

use crate::status::{Assessed, Status};
use crate::volume::IndexedVolume;
use dump_analysis::series::SeriesRuns;
use dump_analysis::trend;
use dump_api::{ParameterFlag, ParameterRow, StepId};
use dump_core::FileError;
use dump_store::{Error, Result, Store, TaskContext};
use std::collections::BTreeMap;

/// The weights of one step.
pub struct StepParameters<'a> {
    pub run_name: &'a str,
    pub step_id: StepId,
    pub rows: &'a [ParameterRow],
}

impl StepParameters<'_> {
    pub fn iter_records(&self) -> impl Iterator<Item = ParameterRecord<'_>> {
        let StepId { execution, rank, iteration } = self.step_id;
        let run = self.run_name;
        self.rows.iter().map(move |row| ParameterRecord { run, execution, rank, iteration, row })
    }
}

/// One weight in one step, as a line of JSON or CSV.
#[derive(serde::Serialize)]
pub struct ParameterRecord<'a> {
    pub run: &'a str,
    pub execution: u32,
    pub rank: u32,
    pub iteration: Option<u32>,
    #[serde(flatten)]
    pub row: &'a ParameterRow,
}

/// A weight that has `flag` in at least one step.
#[derive(Clone, Debug)]
pub struct FlaggedWeight {
    pub flag: ParameterFlag,
    pub run_name: String,
    pub name: String,
    pub first_step: StepId,
    pub step_count: usize,
}

#[derive(Clone, Debug)]
pub struct ParameterSummary {
    /// The number of steps that have weights.
    pub step_count: usize,
    /// Sorted by flag, run and name.
    pub flagged_weights: Vec<FlaggedWeight>,
    pub errors: Vec<FileError>,
}

pub(crate) fn scan_parameters<E: From<Error>>(
    store: &Store,
    volume: &IndexedVolume,
    reference: Option<&IndexedVolume>,
    task: &TaskContext,
    mut visit: impl FnMut(StepParameters<'_>) -> Result<(), E>,
) -> Result<Assessed<ParameterSummary>, E> {
    volume.ensure_not_empty()?;
    let reference = reference.map(IndexedVolume::get_reference_run).transpose()?;
    let mut step_count = 0;
    let mut flagged_weights = BTreeMap::new();
    for run in volume.runs() {
        let visit_step = |step_id, rows: Vec<ParameterRow>| {
            if rows.is_empty() {
                return Ok(());
            }
            for row in &rows {
                let Some(flag) = row.flag else { continue };
                let entry = flagged_weights.entry((flag, &run.name, row.name.clone()));
                let weight = entry.or_insert_with(|| FlaggedWeight {
                    flag,
                    run_name: run.name.clone(),
                    name: row.name.clone(),
                    first_step: step_id,
                    step_count: 0,
                });
                weight.step_count += 1;
            }
            step_count += 1;
            visit(StepParameters { run_name: &run.name, step_id, rows: &rows })
        };
        trend::scan_parameters(SeriesRuns { store, run, reference, task }, visit_step)?;
    }
    let mut errors = volume.list_errors();
    if let Some(reference) = reference {
        errors.extend(reference.list_errors());
    }
    let status = Status::from_errors(&errors);
    let flagged_weights = flagged_weights.into_values().collect();
    Ok(Assessed { report: ParameterSummary { step_count, flagged_weights, errors }, status })
}
