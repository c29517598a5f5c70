//! Sorts tensor records by time and groups them into calls.

use super::interner::{StringInterner, Symbol};
use super::key::CallKey;
use super::record::TensorRecord;
use super::table_data::CallEntry;
use crate::call_attributes::{CallKind, Io};
use crate::names::compare_naturally;
use crate::stats::Stat;
use std::cmp::Ordering;

#[inline]
pub(super) fn get_order_key(record: &TensorRecord) -> (Option<u32>, Option<u64>, u32) {
    (record.iteration, record.timestamp_us, record.sequence)
}

/// Sorts `records` by [`get_order_key`], then by the natural order of their names, and then by port.
/// The standalone tensors of one file stay together, in the file's order.
pub(super) fn sort_records(records: &mut [TensorRecord], strings: &StringInterner) {
    let get_name = |record: &TensorRecord| {
        if record.kind == CallKind::Standalone { record.source } else { record.op_name }
    };
    let compare_names = |a: Symbol, b: Symbol| {
        if a == b { Ordering::Equal } else { compare_naturally(&strings[a], &strings[b]) }
    };
    let get_position = |record: &TensorRecord| (record.member_index, record.io, record.slot);
    let compare = |a: &TensorRecord, b: &TensorRecord| {
        get_order_key(a)
            .cmp(&get_order_key(b))
            .then_with(|| compare_names(get_name(a), get_name(b)))
            .then_with(|| get_position(a).cmp(&get_position(b)))
    };
    if !records.is_sorted_by(|a, b| compare(a, b).is_le()) {
        let mut permutation: Vec<u32> = (0..records.len() as u32).collect();
        permutation.sort_by(|&a, &b| compare(&records[a as usize], &records[b as usize]));
        permute_records(records, permutation);
    }
}

/// Groups records that are sorted by time, and reorders them so that each call is contiguous.
pub(super) fn group_into_calls(
    records: &mut [TensorRecord],
    string_count: usize,
    graph: Option<u32>,
) -> Vec<CallEntry> {
    const NONE: u32 = u32::MAX;
    // The latest record of each name, and the predecessor of each record within its call.
    let mut latest_by_name = vec![NONE; string_count];
    let mut previous_in_call: Vec<u32> = Vec::with_capacity(records.len());
    let mut call_indices: Vec<u32> = Vec::with_capacity(records.len());
    // The record count and the highest port of each call.
    let mut calls: Vec<(u32, (Io, u32))> = Vec::new();
    for (index, record) in records.iter().enumerate() {
        let last = std::mem::replace(&mut latest_by_name[record.op_name.index()], index as u32);
        let is_same_call = last != NONE && {
            let get_previous = |&record_index: &u32| match previous_in_call[record_index as usize] {
                NONE => None,
                index => Some(index),
            };
            let call_records = std::iter::successors(Some(last), get_previous)
                .map(|record_index| &records[record_index as usize]);
            continues_call(
                record,
                &records[last as usize],
                calls[call_indices[last as usize] as usize].1,
                call_records,
            )
        };
        previous_in_call.push(if is_same_call { last } else { NONE });
        call_indices.push(if is_same_call {
            call_indices[last as usize]
        } else {
            calls.len() as u32
        });
        match calls.get_mut(call_indices[index] as usize) {
            Some(call) => *call = (call.0 + 1, call.1.max((record.io, record.slot))),
            None => calls.push((1, (record.io, record.slot))),
        }
    }
    let get_sort_key = |&record_index: &u32| {
        (
            call_indices[record_index as usize],
            records[record_index as usize].io,
            records[record_index as usize].slot,
        )
    };
    if !(0..records.len() as u32).is_sorted_by_key(|record_index| get_sort_key(&record_index)) {
        let mut permutation: Vec<u32> = (0..records.len() as u32).collect();
        permutation.sort_by_key(get_sort_key);
        permute_records(records, permutation);
    }
    for record in records {
        infer_byte_count(record);
    }
    let mut end = 0;
    let create_entry = |(record_count, _): (u32, (Io, u32))| {
        let start = end;
        end += record_count;
        CallEntry {
            records: start..end,
            key: CallKey::default(),
            graph,
            occurrence: 0,
            part_index: 0,
            overflow: None,
        }
    };
    calls.into_iter().map(create_entry).collect()
}

/// Whether `record` belongs to the most recent call of its name, whose latest record is `last`.
fn continues_call<'a>(
    record: &TensorRecord,
    last: &TensorRecord,
    highest_port: (Io, u32),
    mut call_records: impl Iterator<Item = &'a TensorRecord>,
) -> bool {
    if (record.op_type, record.iteration) != (last.op_type, last.iteration) {
        return false;
    }
    if record.timestamp_us.is_none() {
        // Two files, or two members of one, can have the same name.
        let repeats_slot = record.kind == CallKind::Standalone
            && (record.io, record.slot, record.item) == (last.io, last.slot, last.item);
        return record.sequence == last.sequence && !repeats_slot;
    }
    // A call writes each slot once, and writes no further inputs after an output.
    let is_input_after_output = (last.io, record.io) == (Io::Output, Io::Input);
    let conflicts = |other: &TensorRecord| {
        other.io == record.io && (is_input_after_output || other.slot == record.slot)
    };
    (record.io, record.slot) > highest_port || !call_records.any(conflicts)
}

/// Sets the byte count of a record that has only a dtype and an element count.
#[inline]
fn infer_byte_count(record: &mut TensorRecord) {
    if let (0, Some(dtype), Some(count)) =
        (record.byte_count, record.dtype, record.stats.get_count(Stat::Count))
    {
        record.byte_count = dtype.compute_byte_count(count).unwrap_or(0);
    }
}

/// Moves `records[permutation[i]]` to `records[i]` in place, to avoid copying a large table.
fn permute_records(records: &mut [TensorRecord], mut permutation: Vec<u32>) {
    for start in 0..records.len() {
        let (first, mut record_index) = (records[start], start);
        loop {
            let source_index =
                std::mem::replace(&mut permutation[record_index], record_index as u32) as usize;
            if source_index == start || source_index == record_index {
                if source_index == start {
                    records[record_index] = first;
                }
                break;
            }
            (records[record_index], record_index) = (records[source_index], source_index);
        }
    }
}
