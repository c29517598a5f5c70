//! The result of an analysis, in the formats of the command line.

use crate::errors::{DumpscopeError, InvalidArgumentError, create_exception};
use crate::worker::run_task;
use clap::ValueEnum;
use dump_engine::{Engine, Status};
use dumpscope::{AnalysisReport, Language};
use pyo3::prelude::*;
use std::sync::Arc;

#[pyclass(frozen, module = "dumpscope._native")]
pub struct Report {
    engine: Engine,
    report: Arc<dyn AnalysisReport + Send + Sync>,
    status: Status,
}

impl Report {
    pub fn new(
        engine: Engine,
        report: impl AnalysisReport + Send + Sync + 'static,
        status: Status,
    ) -> Self {
        Self { engine, report: Arc::new(report), status }
    }
}

#[pymethods]
impl Report {
    #[getter]
    fn get_status(&self) -> &'static str {
        match self.status {
            Status::Success => "success",
            Status::Finding => "finding",
            Status::Incomplete => "incomplete",
        }
    }

    fn render_json(&self) -> PyResult<String> {
        self.report.render_json().map_err(create_exception::<DumpscopeError>)
    }

    fn render_text(&self, language: &str) -> PyResult<String> {
        Ok(self.report.render_text(parse_language(language)?))
    }

    fn render_html(&self, py: Python<'_>, language: &str) -> PyResult<String> {
        let (engine, report) = (self.engine.clone(), self.report.clone());
        let language = parse_language(language)?;
        run_task(py, move |task| Ok(report.render_html(&engine, language, task)))
    }
}

fn parse_language(tag: &str) -> PyResult<Language> {
    Language::from_str(tag, false).map_err(|_| {
        let message = format!("language must be \"en\" or \"zh-CN\", got {tag:?}");
        create_exception::<InvalidArgumentError>(message)
    })
}
