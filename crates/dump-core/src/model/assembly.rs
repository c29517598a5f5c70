//! Assembles the records of a directory's files into calls in execution order.

use super::batch::{OverflowRecord, RecordBatch};
use super::extraction_metadata::MetadataIndex;
use super::grouping::{get_order_key, group_into_calls, sort_records};
use super::interner::Symbol;
use super::join::join_reported_records;
use super::segmentation::split_into_segments;
use super::table_data::{CallEntry, TableData};
use super::view::Call;
use crate::call_attributes::Io;
use crate::error::ReadError;
use crate::message;
use foldhash::HashMap;
use itertools::Itertools;
use std::ops::Range;

/// Returns the table, the calls of each segment, and the read errors sorted by file name and line.
pub(super) fn assemble_table(
    batch: RecordBatch,
    graph: Option<u32>,
) -> (TableData, Vec<Range<usize>>, Vec<(String, ReadError)>) {
    let RecordBatch { strings, mut records, overflows, mut errors } = batch;
    let metadata = MetadataIndex::extract_from(&mut records, &strings);
    join_reported_records(&mut records);
    sort_records(&mut records, &strings);
    let calls = group_into_calls(&mut records, strings.len(), graph);
    // This follows grouping: metadata restores repeated slots, each of which would start a call.
    if let Some(metadata) = metadata {
        for record in &mut records {
            metadata.apply_to(record);
        }
    }
    let mut table = TableData { strings, records, calls, ..TableData::default() };
    sort_calls(&mut table);
    errors.extend(attach_overflows(&mut table, &overflows));
    let segments = split_into_segments(&mut table);
    let mut errors: Vec<(String, ReadError)> =
        errors.into_iter().map(|(file, error)| (table.strings[file].to_owned(), error)).collect();
    errors.sort_by(|a, b| (&a.0, a.1.line).cmp(&(&b.0, b.1.line)));
    (table, segments, errors)
}

/// Sorts calls by their first output, because old releases write all inputs before any output.
fn sort_calls(table: &mut TableData) {
    let get_call_order_key = |call: &CallEntry| {
        let records = &table.records[call.records.start as usize..call.records.end as usize];
        get_order_key(records.iter().find(|record| record.io == Io::Output).unwrap_or(&records[0]))
    };
    if !table.calls.is_sorted_by_key(get_call_order_key) {
        table.calls.sort_by_cached_key(get_call_order_key);
    }
    table.reorder_records();
}

/// Attaches each overflow record to the call that it names, or else to the call with its task and
/// stream ids and the nearest timestamp. Returns an error for each record that matches no call.
fn attach_overflows(
    table: &mut TableData,
    overflows: &[OverflowRecord],
) -> Vec<(Symbol, ReadError)> {
    if overflows.is_empty() {
        return Vec::new();
    }
    let calls_by_ids = (0..table.calls.len())
        .filter_map(|index| {
            let call = Call::new(table, index);
            let first_tensor = call.tensors().next()?;
            Some(((first_tensor.task?, first_tensor.stream), (call.timestamp_us(), index)))
        })
        .into_group_map();
    let calls_by_name: HashMap<Symbol, usize> = (table.calls.iter().enumerate())
        .map(|(index, call)| (table.records[call.records.start as usize].op_name, index))
        .collect();
    let mut errors = Vec::new();
    for OverflowRecord { source, candidate_ids, timestamp_us, op_name, description } in overflows {
        let find_nearest_call = |&(task, stream): &(u32, u32)| {
            let calls =
                calls_by_ids.get(&(task, Some(stream))).or(calls_by_ids.get(&(task, None)))?;
            let next_index = calls.partition_point(|call| call.0 < *timestamp_us);
            let neighbours = calls.iter().skip(next_index.saturating_sub(1)).take(2);
            neighbours.min_by_key(|call| Some(call.0?.abs_diff((*timestamp_us)?)))
        };
        let call_index = match op_name {
            Some(op_name) => calls_by_name.get(&table.strings.intern(op_name)).copied(),
            None => candidate_ids.iter().find_map(find_nearest_call).map(|&(_, index)| index),
        };
        match call_index {
            Some(index) => table.calls[index].overflow = Some(table.strings.intern(description)),
            None => {
                let message = message!(
                    "core.overflow_record_unmatched",
                    "no dumped operator matches the task and stream ids of the overflow record: %{record}",
                    record = description
                );
                errors.push((*source, ReadError::corrupt(message)));
            }
        }
    }
    errors
}
