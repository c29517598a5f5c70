//! The queries on one tensor of a step, and on its call.

use super::values::TensorValues;
use crate::data_source::DataSource;
use crate::export::{FileExport, npy, npz};
use crate::step_queries::call_detail::describe_call;
use dump_analysis::tensor_rows::build_tensor_row;
use dump_analysis::trend::query_tensor_change;
use dump_analysis::verify::{build_call_report, verify_call};
use dump_api::{CallDetail, CallVerification, TensorChange, TensorDetail};
use dump_core::model::{StatsFrom, Tensor, TensorId};
use dump_graph::StepGraph;
use dump_store::{Result, Step, Store, TaskContext};
use std::sync::Arc;

/// One input or output of a call. The dump may have only its statistics.
#[derive(Clone)]
pub struct TensorHandle {
    source: DataSource,
    step: Arc<Step>,
    id: TensorId,
}

impl TensorHandle {
    pub(crate) fn new(source: DataSource, step: Arc<Step>, id: TensorId) -> Self {
        Self { source, step, id }
    }

    /// Returns the tensor's row, without reading its values.
    pub fn get_detail(&self) -> TensorDetail {
        let tensor = self.tensor();
        let mut row = build_tensor_row(&self.step, self.create_graph().structure(), tensor);
        // The header is enough to request a slice, long before a large tensor has statistics.
        if row.stats_from == StatsFrom::Pending
            && let Ok(reader) = self.store().tensors.open_tensor(&self.step, tensor)
        {
            row.dtype = Some(reader.layout.dtype);
            row.shape = Some(reader.layout.shape);
        }
        TensorDetail { row, file_error: self.step.find_file_error(tensor) }
    }

    /// Returns the attributes, stack, producers and consumers of the tensor's call.
    pub fn get_call_detail(&self, task: &TaskContext) -> Result<CallDetail> {
        describe_call(&self.create_graph(), self.tensor().call(), task)
    }

    /// Recomputes the tensor's call from its inputs. A large product is screened unless `is_full`.
    pub fn verify_call(&self, is_full: bool, task: &TaskContext) -> Result<CallVerification> {
        // A step whose statistics are pending has no shapes.
        let step = self.store().steps.load_step(&self.step.run, self.step.id, task)?;
        let call = step.find_tensor(self.tensor().key())?.call().id();
        let graph = StepGraph::new(self.store(), step);
        Ok(build_call_report(&graph, &verify_call(&graph, call, is_full, task)?))
    }

    /// Opens the values for repeated reads. A small file is kept in the cache.
    pub fn open_values(&self) -> Result<TensorValues> {
        let reader = self.store().tensors.open_cached_tensor(&self.step, self.tensor())?;
        Ok(TensorValues::new(self.source.clone(), reader))
    }

    /// Opens the values without reading or caching the rest of their file.
    pub fn open_uncached_values(&self) -> Result<TensorValues> {
        let reader = self.store().tensors.open_tensor(&self.step, self.tensor())?;
        Ok(TensorValues::new(self.source.clone(), reader))
    }

    /// Returns the difference from the previous dumped iteration, if that has the tensor.
    pub fn compute_change(&self, task: &TaskContext) -> Result<Option<TensorChange>> {
        query_tensor_change(self.store(), &self.step, self.tensor().key(), task)
    }

    /// Exports `slice`, in NumPy's syntax, as an `.npy` file. An empty `slice` is the whole tensor.
    pub fn export_values(&self, slice: &str) -> Result<FileExport> {
        let tensor = self.tensor();
        let reader = self.store().tensors.open_tensor(&self.step, tensor)?;
        let selection = reader.parse_selection(slice)?;
        let file_stem = format!("{}.{}.{}", tensor.call().op_name(), tensor.io.name(), tensor.slot);
        Ok(npy::create_export(file_stem, reader, selection))
    }

    /// Exports the tensors and attributes of the tensor's call as an `.npz` file.
    pub fn export_call(&self) -> Result<FileExport> {
        npz::create_export(self.source.store(), &self.step, self.tensor().call())
    }

    fn create_graph(&self) -> StepGraph<'_> {
        StepGraph::new(self.store(), self.step.clone())
    }

    fn tensor(&self) -> Tensor<'_> {
        self.step.table.get_tensor(self.id)
    }

    fn store(&self) -> &Store {
        self.source.store()
    }
}
