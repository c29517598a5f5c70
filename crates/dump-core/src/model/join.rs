//! Joins the two records of a tensor that is both reported (statistics) and stored (values).

use super::interner::Symbol;
use super::record::{StatsFrom, TensorRecord};
use crate::call_attributes::{CallKind, Io};
use foldhash::HashMap;
use itertools::Itertools;
use std::cmp::Reverse;

#[derive(PartialEq, Eq, Hash)]
enum JoinKey {
    File(Symbol),
    Slot(Symbol, Option<u64>, Io, u32, Option<Symbol>),
}

#[inline]
fn get_slot_key(record: &TensorRecord) -> JoinKey {
    JoinKey::Slot(record.op_name, record.timestamp_us, record.io, record.slot, record.item)
}

#[inline]
fn is_reported(record: &TensorRecord) -> bool {
    record.stats_from == StatsFrom::Reported
}

/// Whether a reported record only gives the position of a file, which may not exist.
fn is_order_only(record: &TensorRecord) -> bool {
    record.kind == CallKind::Standalone && record.file.is_some() && record.shape.is_none()
}

/// Replaces each pair of a reported and a stored record of the same tensor with one record.
pub(super) fn join_reported_records(records: &mut Vec<TensorRecord>) {
    if !records.iter().any(is_reported) || records.iter().all(|record| record.file.is_none()) {
        return;
    }
    restore_timestamps(records);
    let mut stored_indices = HashMap::default();
    for (index, record) in records.iter().enumerate().filter(|(_, record)| !is_reported(record)) {
        stored_indices.insert(get_slot_key(record), index);
        if let Some(file) = record.file {
            stored_indices.insert(JoinKey::File(file), index);
        }
    }
    let mut is_removed = vec![false; records.len()];
    for index in 0..records.len() {
        let reported = records[index];
        if !is_reported(&reported) {
            continue;
        }
        let key = reported.file.map_or(get_slot_key(&reported), JoinKey::File);
        let Some(&stored_index) = stored_indices.get(&key) else {
            is_removed[index] = is_order_only(&reported);
            records[index].file = None;
            continue;
        };
        is_removed[stored_index] = true;
        records[index] = join_pair(reported, &records[stored_index]);
    }
    let mut is_removed = is_removed.into_iter();
    records.retain(|_| is_removed.next() == Some(false));
}

/// Takes the call's attributes from `reported`, and the statistics from `stored` if its values
/// were read.
#[inline]
fn join_pair(reported: TensorRecord, stored: &TensorRecord) -> TensorRecord {
    let format = stored.format.or(reported.format);
    match stored.stats_from {
        StatsFrom::Computed => {
            let declared_dtype = stored.declared_dtype.or(reported.dtype);
            TensorRecord {
                source: stored.source,
                file: stored.file,
                dtype: stored.dtype,
                declared_dtype: if declared_dtype == stored.dtype { None } else { declared_dtype },
                rounded_dtype: stored.rounded_dtype,
                shape: stored.shape,
                format,
                is_padded: stored.is_padded,
                byte_count: stored.byte_count,
                stats_from: StatsFrom::Computed,
                stats: stored.stats,
                ..reported
            }
        }
        StatsFrom::Pending => TensorRecord { file: stored.file, format, ..reported },
        StatsFrom::Reported | StatsFrom::Unreadable => TensorRecord { file: None, ..reported },
    }
}

/// Restores the timestamps that a spreadsheet application rounded in a statistics file. The tensor
/// files of the same slots still have them, in the same order.
fn restore_timestamps(records: &mut [TensorRecord]) {
    let lacks_timestamp =
        |record: &TensorRecord| is_reported(record) && record.timestamp_us.is_none();
    if !records.iter().any(lacks_timestamp) {
        return;
    }
    let get_port = |record: &TensorRecord| (record.op_name, record.io, record.slot);
    let mut descending_timestamps = records
        .iter()
        .filter(|record| !is_reported(record))
        .filter_map(|record| Some((get_port(record), record.timestamp_us?)))
        .sorted_by_key(|&(_, timestamp_us)| Reverse(timestamp_us))
        .into_group_map();
    for record in records.iter_mut().filter(|record| lacks_timestamp(record)) {
        record.timestamp_us = descending_timestamps.get_mut(&get_port(record)).and_then(Vec::pop);
    }
}
