//! Calls in execution order, each with its tensors.

use super::assembly::assemble_table;
use super::batch::RecordBatch;
use super::builder::{ReshapedRecord, build_table};
use super::id::{CallId, TensorId};
use super::interner::StringInterner;
use super::key::{CallKey, TensorKey};
use super::merge::merge_tables;
use super::record::TensorRecord;
use super::segment::Segment;
use super::segmentation::summarise_segment;
use super::table_data::{CallEntry, CallHeader, TableData};
use super::view::{Call, Tensor};
use crate::error::ReadError;
use crate::stats::Stat;
use std::ops::Range;

/// The calls of a directory, or of a rank's whole iteration.
#[derive(Clone, Debug, Default)]
pub struct CallTable {
    data: TableData,
}

impl CallTable {
    /// Builds the table of one directory. Also returns its segments, and its read errors sorted by
    /// file name and line.
    pub fn assemble(
        batch: RecordBatch,
        graph: Option<u32>,
    ) -> (Self, Vec<Segment>, Vec<(String, ReadError)>) {
        let (data, ranges, errors) = assemble_table(batch, graph);
        let segments = ranges.into_iter().map(|range| summarise_segment(&data, range)).collect();
        (Self { data }, segments, errors)
    }

    /// Returns the table of [`assemble`](Self::assemble), without the cost of hashing its segments.
    pub fn from_batch(batch: RecordBatch, graph: Option<u32>) -> Self {
        let (data, _, _) = assemble_table(batch, graph);
        Self { data }
    }

    /// Interleaves call ranges of other tables by timestamp, such as the graphs of one iteration.
    pub fn merge(parts: &[(&CallTable, Range<u32>)]) -> Self {
        Self { data: merge_tables(parts.iter().map(|(table, range)| (&table.data, range.clone()))) }
    }

    /// Copies calls of other tables in the given order, each with its part index and with records
    /// that replace its own. A call must have a record, and its inputs must precede its outputs.
    pub fn from_calls<'a>(
        calls: impl IntoIterator<Item = (Call<'a>, usize, Vec<ReshapedRecord>)>,
    ) -> Self {
        Self { data: build_table(calls) }
    }

    /// Returns a copy in which no tensor has values, as if the dump held only their statistics.
    #[must_use]
    pub fn to_statistics_only(&self) -> Self {
        let mut data = self.data.clone();
        for record in &mut data.records {
            record.file = None;
        }
        Self { data }
    }

    /// Returns a copy with the statistics that each tensor has after it is multiplied by its
    /// positive factor. `get_factor` takes a tensor's index.
    #[must_use]
    pub fn scale_statistics(&self, get_factor: impl Fn(usize) -> f64) -> Self {
        let mut data = self.data.clone();
        for (index, record) in data.records.iter_mut().enumerate() {
            let factor = get_factor(index);
            if factor == 1.0 {
                continue;
            }
            record.checksum = None;
            for stat in Stat::ALL.into_iter().filter(|stat| !stat.is_count()) {
                if let Some(value) = record.stats.get(stat) {
                    record.stats.set(stat, value * factor);
                }
            }
        }
        Self { data }
    }

    pub fn strings(&self) -> &StringInterner {
        &self.data.strings
    }

    /// The record of every tensor, indexed by [`Tensor::index`].
    pub fn records(&self) -> &[TensorRecord] {
        &self.data.records
    }

    #[inline]
    pub fn get_call(&self, id: CallId) -> Call<'_> {
        self.get_call_by_index(id.index())
    }

    #[inline]
    pub fn get_tensor(&self, id: TensorId) -> Tensor<'_> {
        self.get_tensor_by_index(id.index())
    }

    pub fn get_call_by_index(&self, index: usize) -> Call<'_> {
        Call::new(&self.data, index)
    }

    pub fn calls(&self) -> impl DoubleEndedIterator<Item = Call<'_>> + ExactSizeIterator + Clone {
        (0..self.data.calls.len()).map(|index| self.get_call_by_index(index))
    }

    pub fn get_tensor_by_index(&self, index: usize) -> Tensor<'_> {
        Tensor::new(&self.data, index)
    }

    pub fn tensors(
        &self,
    ) -> impl DoubleEndedIterator<Item = Tensor<'_>> + ExactSizeIterator + Clone {
        (0..self.data.records.len()).map(|index| self.get_tensor_by_index(index))
    }

    pub fn find_call(&self, key: CallKey) -> Option<Call<'_>> {
        self.data
            .calls
            .iter()
            .position(|call| call.key == key)
            .map(|index| self.get_call_by_index(index))
    }

    pub fn find_tensor(&self, key: TensorKey) -> Option<Tensor<'_>> {
        self.find_call(key.call)?.tensors().find(|tensor| tensor.key() == key)
    }

    pub fn memory_bytes(&self) -> usize {
        self.data.strings.memory_bytes()
            + self.data.records.capacity() * (size_of::<TensorRecord>() + size_of::<u32>())
            + self.data.calls.capacity() * size_of::<(CallEntry, CallHeader)>()
    }
}
