//! Borrowed views of one call and one tensor of a table.

use super::id::{CallId, TensorId};
use super::interner::{StringInterner, Symbol};
use super::key::{CallKey, TensorKey};
use super::record::TensorRecord;
use super::table_data::{CallEntry, CallHeader, TableData};
use crate::call_attributes::{CallKind, Io, Phase};
use crate::names;
use crate::stats::{NonFinite, Stat};
use std::ops::Deref;

/// One execution of an operator. It has at least one tensor.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    table: &'a TableData,
    index: usize,
}

impl<'a> Call<'a> {
    #[inline]
    pub(super) fn new(table: &'a TableData, index: usize) -> Self {
        Self { table, index }
    }

    pub(super) fn entry(self) -> &'a CallEntry {
        &self.table.calls[self.index]
    }

    pub(super) fn strings(self) -> &'a StringInterner {
        &self.table.strings
    }

    #[inline]
    fn header(self) -> CallHeader {
        self.table.headers[self.index]
    }

    fn get_first_record(self) -> &'a TensorRecord {
        &self.table.records[self.entry().records.start as usize]
    }

    #[inline]
    pub fn id(self) -> CallId {
        CallId::from_index(self.index)
    }

    /// The call's index in execution order.
    pub fn index(self) -> usize {
        self.index
    }

    pub fn key(self) -> CallKey {
        self.entry().key
    }

    pub fn kind(self) -> CallKind {
        self.header().kind
    }

    pub fn op_type(self) -> &'a str {
        &self.table.strings[self.header().op_type]
    }

    /// The operator name as recorded in the dump.
    pub fn op_name(self) -> &'a str {
        &self.table.strings[self.header().op_name]
    }

    pub fn graph(self) -> Option<u32> {
        self.entry().graph
    }

    /// The number of earlier calls with the same graph, type and name.
    pub fn occurrence(self) -> u32 {
        self.entry().occurrence
    }

    /// The index of the call's part in [`CallTable::merge`](super::CallTable::merge), or 0 in an
    /// assembled table.
    pub fn part_index(self) -> usize {
        self.entry().part_index as usize
    }

    /// The timestamp of the first output, or of the first input if there is no output.
    pub fn timestamp_us(self) -> Option<u64> {
        self.outputs()
            .next()
            .map_or(self.get_first_record().timestamp_us, |output| output.timestamp_us)
    }

    pub fn recorded_phase(self) -> Option<Phase> {
        self.header().phase
    }

    /// The recorded phase, or else the phase inferred from the operator name.
    pub fn phase(self) -> Option<Phase> {
        if let Some(phase) = self.recorded_phase() {
            return Some(phase);
        }
        match self.kind() {
            CallKind::Operator | CallKind::Module | CallKind::Gradient => {
                names::infer_phase_from_name(self.op_name())
            }
            _ => None,
        }
    }

    pub fn micro_step(self) -> Option<u32> {
        self.get_first_record().micro_step
    }

    /// The non-tensor arguments, as a JSON object.
    pub fn arguments(self) -> Option<&'a str> {
        self.tensors().find_map(|tensor| tensor.resolve_symbol(tensor.arguments))
    }

    /// The description of the device's overflow record for this call, if there is one.
    pub fn overflow(self) -> Option<&'a str> {
        self.entry().overflow.map(|symbol| &self.table.strings[symbol])
    }

    pub fn tensors(
        self,
    ) -> impl DoubleEndedIterator<Item = Tensor<'a>> + ExactSizeIterator + Clone {
        self.entry().records.clone().map(move |index| Tensor::new(self.table, index as usize))
    }

    pub fn inputs(self) -> impl Iterator<Item = Tensor<'a>> + Clone {
        self.tensors().take_while(|tensor| tensor.io == Io::Input)
    }

    pub fn outputs(self) -> impl Iterator<Item = Tensor<'a>> + Clone {
        self.tensors().skip_while(|tensor| tensor.io == Io::Input)
    }
}

/// One tensor of a call. It derefs to its [`TensorRecord`].
#[derive(Clone, Copy)]
pub struct Tensor<'a> {
    table: &'a TableData,
    index: usize,
}

impl Deref for Tensor<'_> {
    type Target = TensorRecord;

    #[inline]
    fn deref(&self) -> &TensorRecord {
        &self.table.records[self.index]
    }
}

impl<'a> Tensor<'a> {
    #[inline]
    pub(super) fn new(table: &'a TableData, index: usize) -> Self {
        Self { table, index }
    }

    fn resolve_symbol(self, symbol: Option<Symbol>) -> Option<&'a str> {
        symbol.map(|symbol| &self.table.strings[symbol])
    }

    #[inline]
    pub fn id(self) -> TensorId {
        TensorId::from_index(self.index)
    }

    /// The tensor's index in execution order.
    pub fn index(self) -> usize {
        self.index
    }

    pub fn call(self) -> Call<'a> {
        Call::new(self.table, self.table.call_indices[self.index] as usize)
    }

    pub fn key(self) -> TensorKey {
        TensorKey::new(self.call().key(), self.io, self.slot, self.item())
    }

    pub fn arg(self) -> Option<&'a str> {
        self.resolve_symbol(self.arg)
    }

    pub fn item(self) -> Option<&'a str> {
        self.resolve_symbol(self.item)
    }

    pub fn format(self) -> Option<&'a str> {
        self.resolve_symbol(self.format)
    }

    pub fn checksum(self) -> Option<&'a str> {
        self.resolve_symbol(self.checksum)
    }

    pub fn shape(self) -> Option<Vec<u64>> {
        self.iter_shape().map(Iterator::collect)
    }

    /// Like [`shape`](Self::shape), without an allocation.
    pub fn iter_shape(self) -> Option<impl Iterator<Item = u64>> {
        self.shape.map(|symbol| self.table.strings.iter_shape(symbol))
    }

    /// Whether a file holds the values, and not only their statistics.
    pub fn has_values(self) -> bool {
        self.file.is_some()
    }

    /// The file that stores the values, or else the file that reports their statistics, relative to
    /// the directory.
    pub fn file(self) -> &'a str {
        &self.table.strings[self.file.unwrap_or(self.source)]
    }

    /// The number of elements, from the statistics or else from the shape.
    pub fn element_count(self) -> Option<u64> {
        let multiply_shape = || self.shape()?.into_iter().try_fold(1, u64::checked_mul);
        self.stats.get_count(Stat::Count).or_else(multiply_shape)
    }

    pub fn infer_non_finite(self) -> NonFinite {
        self.stats.infer_non_finite()
    }
}

impl From<Call<'_>> for CallId {
    #[inline]
    fn from(call: Call<'_>) -> Self {
        call.id()
    }
}
