//! Rows of statistics as an Arrow C stream. A thread produces each batch while the consumer reads
//! the previous one, so memory does not grow with the number of rows.

use crate::errors::{DumpscopeError, convert_error, create_exception};
use crate::record_batch::encode_rows;
use crate::worker::{check_signals, configure_thread, create_panic_exception, receive_message};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::ArrowError;
use dump_api::TableQuery;
use dump_engine::export::ExportError;
use dump_engine::{Engine, IndexedVolume, StepFilter, TaskContext, TensorQuery};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};

/// A batch, `None` after the last one, or the error that ends the stream.
type Message = Result<Option<RecordBatch>, ExportError>;

/// A query that starts anew for each consumer.
#[derive(Clone)]
#[pyclass(frozen, module = "dumpscope._native")]
pub struct Statistics {
    engine: Engine,
    volume: Arc<IndexedVolume>,
    steps: StepFilter,
    filter: Option<TableQuery>,
}

impl Statistics {
    /// Fails if the query is invalid, since a consumer would hide the type of a later exception.
    pub fn new(
        engine: Engine,
        volume: Arc<IndexedVolume>,
        steps: StepFilter,
        filter: Option<TableQuery>,
    ) -> PyResult<Self> {
        let statistics = Self { engine, volume, steps, filter };
        statistics.create_query().map_err(convert_error)?;
        Ok(statistics)
    }

    fn create_query(&self) -> dump_engine::Result<TensorQuery<'_>> {
        let query = self.engine.query_tensors(&self.volume, self.filter.clone())?;
        Ok(query.select_steps(self.steps.clone()))
    }

    fn send_batches(
        &self,
        sender: &SyncSender<Message>,
        task: &TaskContext,
    ) -> Result<(), ExportError> {
        self.create_query()?.export_groups(
            task,
            |rows| encode_rows(rows).map_err(io::Error::other),
            |batch| sender.send(Ok(Some(batch))).or(Err(io::ErrorKind::BrokenPipe.into())),
        )?;
        Ok(())
    }
}

#[pymethods]
impl Statistics {
    /// Returns a capsule of Arrow's PyCapsule interface.
    fn export_stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let schema = encode_rows(&[]).map_err(create_exception::<DumpscopeError>)?.schema();
        let (sender, receiver) = mpsc::sync_channel(1);
        let task = TaskContext::default();
        let batches = BatchReceiver { receiver, task: task.clone(), is_finished: false };
        let statistics = self.clone();
        configure_thread()?.spawn(move || {
            _ = sender.send(statistics.send_batches(&sender, &task).map(|()| None));
        })?;
        let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema)));
        PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
    }
}

struct BatchReceiver {
    receiver: Receiver<Message>,
    task: TaskContext,
    is_finished: bool,
}

impl BatchReceiver {
    fn receive_batch(&mut self) -> PyResult<Option<RecordBatch>> {
        check_signals(&self.task)?;
        let message = receive_message(&self.receiver, &self.task)?;
        message.ok_or_else(create_panic_exception)?.map_err(create_exception::<DumpscopeError>)
    }
}

impl Iterator for BatchReceiver {
    type Item = Result<RecordBatch, ArrowError>;

    /// A consumer calls this on any thread, with or without the GIL.
    fn next(&mut self) -> Option<Self::Item> {
        if self.is_finished {
            return None;
        }
        let result = Python::try_attach(|py| {
            py.detach(|| self.receive_batch()).map_err(|error| convert_exception(py, &error))
        });
        let batch = result.unwrap_or_else(|| {
            Err(ArrowError::CDataInterface("the interpreter is shutting down".to_owned()))
        });
        self.is_finished = matches!(batch, Ok(None));
        batch.transpose()
    }
}

impl Drop for BatchReceiver {
    fn drop(&mut self) {
        self.task.cancel();
    }
}

/// The stream passes an error only as text, so a Ctrl-C is also signalled again. Python then raises
/// `KeyboardInterrupt` when the consumer returns.
fn convert_exception(py: Python<'_>, error: &PyErr) -> ArrowError {
    let description = error.to_string();
    if error.is_instance_of::<PyKeyboardInterrupt>(py) {
        _ = py.import("_thread").and_then(|module| module.call_method0("interrupt_main"));
    }
    ArrowError::CDataInterface(description)
}
