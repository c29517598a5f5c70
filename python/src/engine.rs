//! The operations that need no indexed volume.

use crate::errors::{DumpscopeError, InvalidArgumentError, create_exception};
use crate::report::Report;
use crate::tensor::Tensor;
use crate::volume::Volume;
use crate::worker::run_task;
use dump_engine::CompareRequest;
use dumpscope::{ComparisonReport, GlobalOptions};
use pyo3::prelude::*;
use std::ffi::OsString;
use std::path::PathBuf;

#[pyclass(frozen, module = "dumpscope._native")]
pub struct Engine {
    engine: dump_engine::Engine,
    index_directory: PathBuf,
}

/// The options of `dumpscope compare`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct CompareOptions {
    only: Vec<String>,
    ignore: Vec<String>,
    name_map: Option<PathBuf>,
    noise: Option<PathBuf>,
    rtol: Option<f64>,
    atol: Option<f64>,
}

#[pymethods]
impl Engine {
    /// `arguments` are global options of the command line, whose defaults and environment
    /// variables therefore apply.
    #[new]
    fn new(py: Python<'_>, arguments: Vec<OsString>) -> PyResult<Self> {
        let options =
            GlobalOptions::parse(&arguments).map_err(create_exception::<InvalidArgumentError>)?;
        let result = run_task(py, move |_| {
            let index_directory = options.get_index_directory();
            Ok(index_directory.and_then(|index_directory| {
                Ok(Self { engine: options.create_engine()?, index_directory })
            }))
        })?;
        result.map_err(create_exception::<DumpscopeError>)
    }

    fn open_volume(&self, py: Python<'_>, path: PathBuf) -> PyResult<Volume> {
        let engine = self.engine.clone();
        run_task(py, move |task| Ok(Volume::new(engine.clone(), engine.open_volume(&path, task)?)))
    }

    fn open_file(&self, py: Python<'_>, file: PathBuf, name: Option<String>) -> PyResult<Tensor> {
        let engine = self.engine.clone();
        run_task(py, move |_| Ok(Tensor::new(engine.open_file(&file, name.as_deref())?, None)))
    }

    fn compare_runs(
        &self,
        py: Python<'_>,
        target: PathBuf,
        reference: PathBuf,
        options: CompareOptions,
    ) -> PyResult<Report> {
        let CompareOptions { only, ignore, name_map, noise, rtol, atol } = options;
        let name_map = dumpscope::read_name_map(name_map.as_deref())
            .map_err(create_exception::<InvalidArgumentError>)?;
        let request =
            CompareRequest { target, reference, noise, only, ignore, name_map, rtol, atol };
        let engine = self.engine.clone();
        run_task(py, move |task| {
            let assessed = engine.compare_runs(&request, task)?;
            let report = ComparisonReport { request, result: assessed.report };
            Ok(Report::new(engine, report, assessed.status))
        })
    }

    fn unpack_demo(&self, py: Python<'_>) -> PyResult<PathBuf> {
        py.detach(|| dumpscope::unpack_demo(&self.index_directory))
            .map_err(create_exception::<DumpscopeError>)
    }
}
