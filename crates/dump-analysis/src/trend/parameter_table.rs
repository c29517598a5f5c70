//! The table of the weights in one step, beside those of a reference run.

use super::messages::describe_parameter_anomaly;
use super::parameter_anomalies::{AnomalyDetector, ParameterAnomaly};
use super::parameter_norms::compute_norms;
use super::parameter_window::WindowReader;
use crate::series::{ReadBudget, RunSeries, Sample, SeriesRuns};
use dump_api::{Float, ParameterNorms, ParameterRow, StepId};
use dump_store::{Error, Result};
use foldhash::HashMap;

/// What the table shows of a weight of the reference run.
struct Counterpart {
    norms: ParameterNorms,
    gradient_magnitudes: Vec<Sample>,
}

/// Returns a row for each weight in `step_id`. Update ratios are exact if the dump has the values
/// of the weights and at most `max_bytes` of them have to be read in all.
pub fn query_parameters(
    runs: SeriesRuns<'_>,
    step_id: StepId,
    max_bytes: u64,
) -> Result<Vec<ParameterRow>> {
    runs.query_series(|series, reference| {
        ParameterTables::new(series, reference, false).build_rows(step_id, max_bytes)
    })
}

/// Calls `visit` with the result of [`query_parameters`] for each step, without a limit on bytes.
pub fn scan_parameters<E: From<Error>>(
    runs: SeriesRuns<'_>,
    mut visit: impl FnMut(StepId, Vec<ParameterRow>) -> Result<(), E>,
) -> Result<(), E> {
    let steps = runs.run.get_steps();
    // If a damaged index block restarts the query, it continues with the step that failed.
    let mut unvisited = steps.iter().peekable();
    runs.query_series(|series, reference| {
        let mut tables = ParameterTables::new(series, reference, true);
        while let Some(step) = unvisited.peek() {
            if let Err(error) = visit(step.id, tables.build_rows(step.id, u64::MAX)?) {
                return Ok(Err(error));
            }
            unvisited.next();
        }
        Ok(Ok(()))
    })?
}

struct ParameterTables<'a, 'b> {
    target: WindowReader<'a>,
    reference: Option<WindowReader<'b>>,
}

impl<'a, 'b> ParameterTables<'a, 'b> {
    fn new(
        series: &'a RunSeries<'a>,
        reference: Option<&'b RunSeries<'b>>,
        is_sequential: bool,
    ) -> Self {
        Self {
            target: WindowReader::new(series, is_sequential),
            reference: reference.map(|reference| WindowReader::new(reference, is_sequential)),
        }
    }

    fn build_rows(&mut self, step_id: StepId, max_bytes: u64) -> Result<Vec<ParameterRow>> {
        let series = self.target.series;
        let reference = self.reference.as_ref().map(|reader| reader.series);
        let Some(step) = series.statistics.find_step_index(step_id) else { return Ok(Vec::new()) };
        let window = self.target.read_window(step)?;
        let mut budget = ReadBudget::new(max_bytes);
        let norms = compute_norms(&window, &mut budget)?;
        let counterparts = match &mut self.reference {
            Some(reader) => read_counterparts(reader, step_id, &mut budget)?,
            None => HashMap::default(),
        };
        let detector = AnomalyDetector::new(&window);
        let mut rows = Vec::new();
        for (weight, norms) in window.weights.iter().zip(norms) {
            let counterpart = counterparts.get(weight.name.as_str());
            let ratios = match reference.zip(counterpart) {
                Some((reference, counterpart)) => series.compute_ratios(
                    &window.collect_gradient_magnitudes(weight),
                    reference,
                    &counterpart.gradient_magnitudes,
                ),
                None => Vec::new(),
            };
            let factor = match window.find_current_sample(&ratios) {
                Some(ratio) if !ratio.is_nan() => Some(Float(ratio)),
                _ => None,
            };
            let anomaly = detector.find_anomaly(weight, &ratios);
            rows.push(ParameterRow {
                name: weight.name.clone(),
                weight_id: weight.value.map(|tensor| series.get_tensor(tensor).key),
                gradient_id: weight.gradient.map(|tensor| series.get_tensor(tensor).key),
                norms,
                reference: counterpart.map(|counterpart| counterpart.norms),
                factor,
                flag: anomaly.map(ParameterAnomaly::get_flag),
                flag_reason: anomaly.map(describe_parameter_anomaly),
            });
        }
        Ok(rows)
    }
}

/// Returns the weights of the run of `reader` in the iteration of `step_id`, by name.
fn read_counterparts<'a>(
    reader: &'a mut WindowReader<'_>,
    step_id: StepId,
    budget: &mut ReadBudget,
) -> Result<HashMap<&'a str, Counterpart>> {
    let mut counterparts = HashMap::default();
    let Some(step) = reader.series.find_counterpart_step(step_id) else { return Ok(counterparts) };
    let window = reader.read_window(step)?;
    for (&weight, norms) in window.weights.iter().zip(compute_norms(&window, budget)?) {
        let gradient_magnitudes = window.collect_gradient_magnitudes(weight);
        counterparts.insert(weight.name.as_str(), Counterpart { norms, gradient_magnitudes });
    }
    Ok(counterparts)
}
