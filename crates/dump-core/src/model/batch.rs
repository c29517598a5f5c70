//! The output of readers, before it is assembled into calls.

use super::interner::{StringInterner, Symbol};
use super::record::TensorRecord;
use crate::error::ReadError;
use serde::{Deserialize, Serialize};

/// A device's record of an overflow in an operator.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OverflowRecord {
    /// The file that holds the record, relative to its directory.
    pub source: Symbol,
    /// Candidate `(task, stream)` ids of the operator, the most likely first.
    #[serde(rename = "suspects")]
    pub candidate_ids: Vec<(u32, u32)>,
    pub timestamp_us: Option<u64>,
    /// The name of the call, if the record identifies it by name instead of by ids.
    pub op_name: Option<String>,
    /// The decoded status that the device reported.
    pub description: String,
}

/// The records and read errors of some files in one directory.
#[derive(Clone, Debug, Default)]
pub struct RecordBatch {
    pub strings: StringInterner,
    pub records: Vec<TensorRecord>,
    pub overflows: Vec<OverflowRecord>,
    /// Each error with its file, relative to the directory.
    pub errors: Vec<(Symbol, ReadError)>,
}

impl RecordBatch {
    /// Appends the content of `other`. The symbols of `self` remain valid. Returns the new symbols
    /// of `other` by their old index, or `None` if they are unchanged.
    pub fn append(&mut self, mut other: Self) -> Option<Vec<Symbol>> {
        if self.strings.is_empty() {
            *self = other;
            return None;
        }
        let symbols = self.strings.intern_all(&other.strings);
        let map_symbol = |symbol: Symbol| symbols[symbol.index()];
        for record in &mut other.records {
            record.map_symbols(map_symbol);
        }
        for overflow in &mut other.overflows {
            overflow.source = map_symbol(overflow.source);
        }
        for (source, _) in &mut other.errors {
            *source = map_symbol(*source);
        }
        self.records.append(&mut other.records);
        self.overflows.append(&mut other.overflows);
        self.errors.append(&mut other.errors);
        Some(symbols)
    }

    /// Retains the entries whose source file satisfies `should_keep`.
    pub fn retain_sources(&mut self, should_keep: impl Fn(Symbol) -> bool) {
        self.records.retain(|record| should_keep(record.source));
        self.overflows.retain(|overflow| should_keep(overflow.source));
        self.errors.retain(|(source, _)| should_keep(*source));
    }
}
