//! Merges call ranges of several tables into one table.

use super::interner::create_symbol_mapper;
use super::table_data::{CallEntry, TableData};
use super::view::Call;
use std::ops::Range;

/// Interleaves the calls of `parts` by timestamp. Equal timestamps keep the order of `parts`.
pub(super) fn merge_tables<'a>(
    parts: impl Iterator<Item = (&'a TableData, Range<u32>)>,
) -> TableData {
    let mut merged = TableData::default();
    let mut timed_calls = Vec::new();
    for (part_index, (table, call_range)) in parts.enumerate() {
        let mut map_symbol = create_symbol_mapper(&table.strings, &mut merged.strings);
        for call in call_range.map(|index| Call::new(table, index as usize)) {
            let start = merged.records.len() as u32;
            for mut record in call.tensors().map(|tensor| *tensor) {
                record.map_symbols(&mut map_symbol);
                merged.records.push(record);
            }
            let entry = CallEntry {
                records: start..merged.records.len() as u32,
                part_index: part_index as u32,
                overflow: call.entry().overflow.map(&mut map_symbol),
                ..*call.entry()
            };
            timed_calls.push((call.timestamp_us(), entry));
        }
    }
    timed_calls.sort_by_key(|(timestamp_us, _)| *timestamp_us);
    merged.calls = timed_calls.into_iter().map(|(_, entry)| entry).collect();
    merged.reorder_records();
    merged.assign_call_keys(0..merged.calls.len());
    merged
}
