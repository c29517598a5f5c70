//! Reads the elements of a tensor into NumPy arrays.

use crate::errors::{InvalidSliceError, create_exception};
use crate::worker::{run_scoped_task, run_task};
use dump_engine::{SliceRequest, TensorHandle, TensorValues};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use serde_json::json;

#[pyclass(frozen, module = "dumpscope._native")]
pub struct Tensor {
    values: TensorValues,
    /// `None` for a file that was opened without its run.
    handle: Option<TensorHandle>,
}

impl Tensor {
    pub fn new(values: TensorValues, handle: Option<TensorHandle>) -> Self {
        Self { values, handle }
    }
}

#[pymethods]
impl Tensor {
    #[getter]
    fn get_shape(&self) -> &[u64] {
        self.values.shape()
    }

    #[getter]
    fn get_dtype(&self) -> &'static str {
        self.values.get_loadable_dtype().name()
    }

    #[getter]
    fn get_stored_dtype(&self) -> &'static str {
        self.values.dtype().name()
    }

    #[getter]
    fn get_is_padded(&self) -> bool {
        self.values.is_padded()
    }

    /// Returns the tensor's `TensorRow`, or null, as JSON.
    fn describe_row(&self, py: Python<'_>) -> PyResult<String> {
        let handle = self.handle.clone();
        run_task(py, move |_| Ok(json!(handle.map(|handle| handle.get_detail().row)).to_string()))
    }

    /// Reads a slice in NumPy's syntax, such as `0,:,2:5`.
    fn read_slice<'py>(&self, py: Python<'py>, expression: &str) -> PyResult<Bound<'py, PyAny>> {
        let selection = self.values.select_elements(SliceRequest::Expression(expression));
        let selection = selection.map_err(create_exception::<InvalidSliceError>)?;
        // NumPy allocates, so that an array that is too large raises MemoryError and not SIGABRT.
        let arguments = (selection.shape(), self.get_dtype());
        let array = py.import("numpy")?.call_method1("empty", arguments)?;
        let bytes = array.call_method0("ravel")?.call_method1("view", ("uint8",))?;
        let mut bytes = bytes.cast::<PyArray1<u8>>()?.try_readwrite()?;
        let output = bytes.as_slice_mut()?;
        run_scoped_task(py, |task| self.values.read_into_buffer(&selection, output, task))?;
        Ok(array)
    }
}
