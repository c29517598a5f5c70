//! The storage of a [`CallTable`](super::CallTable), which assembly and merging fill.

use super::interner::{StringInterner, Symbol};
use super::key::CallKey;
use super::record::TensorRecord;
use crate::call_attributes::{CallKind, Phase};
use std::ops::Range;

#[derive(Clone, Debug)]
pub(super) struct CallEntry {
    /// The call's range in [`TableData::records`].
    pub records: Range<u32>,
    pub key: CallKey,
    pub graph: Option<u32>,
    pub occurrence: u32,
    /// In a merged table, the index of the part that contained the call.
    pub part_index: u32,
    pub overflow: Option<Symbol>,
}

/// A copy of the fields of a call's first record that most passes read. The records of a large
/// table do not fit the CPU cache.
#[derive(Clone, Copy, Debug)]
pub(super) struct CallHeader {
    pub op_type: Symbol,
    pub op_name: Symbol,
    pub kind: CallKind,
    pub phase: Option<Phase>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct TableData {
    pub strings: StringInterner,
    /// Grouped by call. Within a call, inputs precede outputs, and each are sorted by slot.
    pub records: Vec<TensorRecord>,
    pub calls: Vec<CallEntry>,
    /// By call.
    pub headers: Vec<CallHeader>,
    /// The call index of each record.
    pub call_indices: Vec<u32>,
}

impl TableData {
    /// Reorders `records` to follow `calls`, and rebuilds `headers` and `call_indices`.
    pub fn reorder_records(&mut self) {
        let is_sorted = self.calls.is_sorted_by_key(|call| call.records.start);
        let mut sorted_records = Vec::with_capacity(if is_sorted { 0 } else { self.records.len() });
        self.call_indices = Vec::with_capacity(self.records.len());
        self.headers = Vec::with_capacity(self.calls.len());
        for (call_index, call) in self.calls.iter_mut().enumerate() {
            let TensorRecord { op_type, op_name, kind, phase, .. } =
                self.records[call.records.start as usize];
            self.headers.push(CallHeader { op_type, op_name, kind, phase });
            let record_count = call.records.len();
            if !is_sorted {
                sorted_records.extend_from_slice(
                    &self.records[call.records.start as usize..][..record_count],
                );
            }
            let start = self.call_indices.len() as u32;
            self.call_indices.extend(std::iter::repeat_n(call_index as u32, record_count));
            call.records = start..self.call_indices.len() as u32;
        }
        if !is_sorted {
            self.records = sorted_records;
        }
    }

    /// Numbers the occurrences of each name within `call_range`, and derives the call keys.
    pub fn assign_call_keys(&mut self, call_range: Range<usize>) {
        let mut occurrence_counts = foldhash::HashMap::default();
        occurrence_counts.reserve(call_range.len());
        let calls = self.calls[call_range.clone()].iter_mut().zip(&self.headers[call_range]);
        for (call, &CallHeader { op_type, op_name, .. }) in calls {
            let count = occurrence_counts.entry((call.graph, op_type, op_name)).or_insert(0);
            call.occurrence = *count;
            *count += 1;
            let (op_type, op_name) = (&self.strings[op_type], &self.strings[op_name]);
            call.key = CallKey::new(call.graph, op_type, op_name, call.occurrence);
        }
    }
}
