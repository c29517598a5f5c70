//! The queries and analyses of the runs under one path. Wire types cross as JSON.

use crate::arrow_stream::Statistics;
use crate::errors::{InvalidArgumentError, convert_error, create_exception};
use crate::report::Report;
use crate::tensor::Tensor;
use crate::worker::run_task;
use dump_api::VerifyQuery;
use dump_engine::{Assessed, Engine, IndexedVolume, TensorLookup};
use dumpscope::{DiagnosisReport, RuleReport, VerificationReport};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::json;
use std::path::PathBuf;
use std::sync::Arc;

#[pyclass(frozen, module = "dumpscope._native")]
pub struct Volume {
    engine: Engine,
    volume: Arc<IndexedVolume>,
}

impl Volume {
    pub fn new(engine: Engine, volume: IndexedVolume) -> Self {
        Self { engine, volume: Arc::new(volume) }
    }

    fn clone_handles(&self) -> (Engine, Arc<IndexedVolume>) {
        (self.engine.clone(), self.volume.clone())
    }
}

#[pymethods]
impl Volume {
    /// Returns a `RunDetail` for each run, and the file errors, as JSON.
    fn describe_runs(&self, py: Python<'_>) -> PyResult<String> {
        let (engine, volume) = self.clone_handles();
        run_task(py, move |_| {
            let runs = Vec::from_iter(engine.list_runs(&volume).iter().map(|run| run.get_detail()));
            Ok(json!({ "runs": runs, "problems": volume.list_errors() }).to_string())
        })
    }

    fn query_stats(&self, steps: &str, filter: Option<&str>) -> PyResult<Statistics> {
        let (engine, volume) = self.clone_handles();
        Statistics::new(engine, volume, parse_json(steps)?, filter.map(parse_json).transpose()?)
    }

    fn open_tensor(&self, py: Python<'_>, lookup: &str) -> PyResult<Tensor> {
        let (engine, volume) = self.clone_handles();
        let lookup: TensorLookup = parse_json(lookup)?;
        run_task(py, move |task| {
            let tensor = engine.find_tensor(&volume, &lookup, task)?;
            Ok(Tensor::new(tensor.open_uncached_values()?, Some(tensor)))
        })
    }

    fn diagnose_runs(&self, py: Python<'_>) -> PyResult<Report> {
        let (engine, volume) = self.clone_handles();
        run_task(py, move |task| {
            let Assessed { report: result, status } = engine.diagnose_runs(&volume, task)?;
            Ok(Report::new(engine, DiagnosisReport { volume, result }, status))
        })
    }

    fn verify_runs(
        &self,
        py: Python<'_>,
        only: Vec<String>,
        ignore: Vec<String>,
        full: bool,
    ) -> PyResult<Report> {
        let (engine, volume) = self.clone_handles();
        let query = VerifyQuery { only: only.join("|"), ignore: ignore.join("|"), full };
        run_task(py, move |task| {
            let Assessed { report: result, status } = engine.verify_runs(&volume, &query, task)?;
            Ok(Report::new(engine, VerificationReport { volume, result }, status))
        })
    }

    fn check_rules(
        &self,
        py: Python<'_>,
        rules_file: Option<PathBuf>,
        only: Vec<String>,
        reference: Option<&Volume>,
    ) -> PyResult<Report> {
        let mut rules = dumpscope::read_rules(rules_file.as_deref())
            .map_err(create_exception::<InvalidArgumentError>)?;
        if !only.is_empty() {
            rules = rules.select(&only).map_err(convert_error)?;
        }
        let (engine, volume) = self.clone_handles();
        let reference = reference.map(|reference| reference.volume.clone());
        run_task(py, move |task| {
            let Assessed { report: result, status } =
                engine.check_rules(&volume, &rules, reference.as_deref(), task)?;
            Ok(Report::new(engine, RuleReport { volume, result }, status))
        })
    }
}

fn parse_json<T: DeserializeOwned>(text: &str) -> PyResult<T> {
    // The errors of a `Value` have no line and column, which would mean nothing to the caller.
    let result = serde_json::from_str(text).and_then(serde_json::from_value);
    result.map_err(create_exception::<InvalidArgumentError>)
}
