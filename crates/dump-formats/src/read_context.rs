//! The state and the output of reading one file.

use crate::device_layout::is_padded;
use dump_core::ReadError;
use dump_core::model::{RecordBatch, StatsFrom, Symbol, TensorRecord};
use dump_core::values::TensorLayout;
use serde::{Deserialize, Serialize};

/// The position at which reading an appendable file can resume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResumePoint {
    /// The offset of the first byte that no record has consumed.
    pub offset: u64,
    /// The number of lines before `offset`.
    pub line_count: u64,
}

/// Collects the output of a reader for one file.
pub struct ReadContext<'a> {
    /// The file's name on disk, for [`TensorRecord::source`].
    pub source: Symbol,
    /// Receives records with reported statistics, overflow records and recoverable errors.
    pub batch: &'a mut RecordBatch,
    /// On entry, the end of the previous read, if the file has only grown since. A reader that can
    /// resume replaces it with the end of this read.
    pub resume_point: Option<ResumePoint>,
    /// The tensors whose values are in the file. The caller computes their statistics.
    pub tensors: Vec<(TensorRecord, TensorLayout)>,
}

impl<'a> ReadContext<'a> {
    /// Creates the context for reading the file `name` from its start into `batch`.
    pub fn new(name: &str, batch: &'a mut RecordBatch) -> Self {
        Self { source: batch.strings.intern(name), batch, resume_point: None, tensors: Vec::new() }
    }

    /// Adds a tensor whose values are in this file. `record.dtype` is the declared dtype, which
    /// can differ from `layout.dtype`.
    pub fn add_tensor(&mut self, record: TensorRecord, layout: TensorLayout) {
        let format = record.format.map(|format| &self.batch.strings[format]);
        let record = TensorRecord {
            is_padded: record.is_padded || format.is_some_and(|format| is_padded(format, &layout)),
            file: Some(self.source),
            declared_dtype: if record.dtype == Some(layout.dtype) { None } else { record.dtype },
            dtype: Some(layout.dtype),
            shape: Some(self.batch.strings.intern_shape(&layout.shape)),
            byte_count: layout.byte_count(),
            stats_from: StatsFrom::Computed,
            ..record
        };
        self.tensors.push((record, layout));
    }

    /// Adds an error that leaves the rest of the file usable.
    pub fn add_error(&mut self, error: ReadError) {
        self.batch.errors.push((self.source, error));
    }
}
