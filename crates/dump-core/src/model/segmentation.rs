//! Splits a table into [`Segment`]s at iteration changes and restarts.

use super::record::StatsFrom;
use super::segment::{Segment, TensorCounts};
use super::table_data::TableData;
use super::view::{Call, Tensor};
use crate::call_attributes::{CallKind, Io};
use crate::stats::Stat;
use std::ops::Range;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A pause can end a segment if it is this many times longer than every earlier pause in it.
const PAUSE_FACTOR: u64 = 10;
const MIN_PAUSE_US: u64 = 1_000;
/// The number of calls after a pause that are searched for a name that occurred before it.
const LOOKAHEAD_CALLS: usize = 16;

/// Returns the calls of each segment of `table`, and assigns the call keys within each.
pub(super) fn split_into_segments(table: &mut TableData) -> Vec<Range<usize>> {
    let ranges = find_segment_ranges(table);
    for range in &ranges {
        table.assign_call_keys(range.clone());
    }
    ranges
}

fn find_segment_ranges(table: &TableData) -> Vec<Range<usize>> {
    let get_first_record = |call: usize| &table.records[table.calls[call].records.start as usize];
    let mut ranges = Vec::new();
    // For each name, the index of its latest call plus 1, or 0 if it has not occurred.
    let mut name_end_indices = vec![0; table.strings.len()];
    let (mut start, mut longest_pause_us) = (0, 0);
    for index in 1..table.calls.len() {
        let (previous, record) = (get_first_record(index - 1), get_first_record(index));
        name_end_indices[previous.op_name.index()] = index;
        let timestamps =
            Call::new(table, index).timestamp_us().zip(Call::new(table, index - 1).timestamp_us());
        let pause_us = timestamps
            .map_or(0, |(current_us, previous_us)| current_us.saturating_sub(previous_us));
        // Parameters are written last, so an operator after them may start a new execution.
        let follows_parameters =
            previous.kind == CallKind::Parameter && record.kind == CallKind::Operator;
        let is_restart = pause_us >= MIN_PAUSE_US
            && (follows_parameters || pause_us / PAUSE_FACTOR >= longest_pause_us)
            && (index..table.calls.len())
                .take(LOOKAHEAD_CALLS)
                .any(|call| name_end_indices[get_first_record(call).op_name.index()] > start);
        if is_restart || record.iteration != previous.iteration {
            ranges.push(start..index);
            (start, longest_pause_us) = (index, 0);
        } else {
            longest_pause_us = longest_pause_us.max(pause_us);
        }
    }
    if start < table.calls.len() {
        ranges.push(start..table.calls.len());
    }
    ranges
}

/// Whether the first output of `call` is within [0, 1]. A softmax that fails on a fully masked row
/// can have the same non-finite tensors as in a healthy step, and differ only in this.
fn has_probability_output(call: Call<'_>) -> bool {
    let Some(output) = call.outputs().next() else { return false };
    let is_probability =
        |stat| output.stats.get(stat).is_some_and(|value| (0.0..=1.0).contains(&value));
    is_probability(Stat::Min) && is_probability(Stat::Max)
}

pub(super) fn summarise_segment(table: &TableData, range: Range<usize>) -> Segment {
    let calls = range.clone().map(|index| Call::new(table, index));
    let mut counts = TensorCounts::default();
    let (mut first_us, mut last_us, mut non_finite_hash, mut content_hash) =
        (u64::MAX, 0, 0u64, 0u64);
    counts.overflows = calls.clone().filter(|call| call.overflow().is_some()).count() as u64;
    for tensor in calls.flat_map(Call::tensors) {
        counts.tensors += 1;
        counts.bytes = counts.bytes.saturating_add(tensor.byte_count);
        match tensor.stats_from {
            StatsFrom::Computed => counts.computed += 1,
            StatsFrom::Reported => counts.reported += 1,
            StatsFrom::Pending => counts.pending += 1,
            StatsFrom::Unreadable => counts.unreadable += 1,
        }
        let may_hold_nan = || tensor.dtype.is_none_or(|dtype| dtype.is_float());
        let is_reported = tensor.stats_from == StatsFrom::Reported;
        counts.nan_undetectable +=
            u64::from(is_reported && !tensor.stats.can_show_nan() && may_hold_nan());
        if let Some(timestamp_us) = tensor.timestamp_us {
            (first_us, last_us) = (first_us.min(timestamp_us), last_us.max(timestamp_us));
        }
        let stat_bytes = Stat::ALL.map(|stat| tensor.stats.get_bits(stat).to_le_bytes());
        content_hash =
            xxh3_64_with_seed(stat_bytes.as_flattened(), content_hash ^ tensor.call().key().0);
        content_hash = hash_attributes(tensor, table, content_hash);
        let non_finite = tensor.infer_non_finite();
        if non_finite.has_any() {
            if non_finite.nan {
                counts.nan += 1;
            } else {
                counts.inf += 1;
            }
            let key = tensor.key();
            let kind_bytes = [
                key.io as u8,
                non_finite.nan.into(),
                non_finite.pos_inf.into(),
                non_finite.neg_inf.into(),
            ];
            let seed = key.call.0.wrapping_add(key.port.into());
            non_finite_hash = non_finite_hash.wrapping_add(xxh3_64_with_seed(&kind_bytes, seed));
            if non_finite.is_only_neg_inf()
                && tensor.io == Io::Input
                && has_probability_output(tensor.call())
            {
                non_finite_hash = non_finite_hash.wrapping_add(seed);
            }
        }
    }
    Segment {
        iteration: Call::new(table, range.start)
            .tensors()
            .next()
            .and_then(|tensor| tensor.iteration),
        calls: range.start as u32..range.end as u32,
        span_us: if first_us <= last_us { Some((first_us, last_us)) } else { None },
        counts,
        non_finite_hash,
        content_hash,
    }
}

/// Hashes the attributes of `tensor` that its call's key does not determine.
fn hash_attributes(tensor: Tensor<'_>, table: &TableData, seed: u64) -> u64 {
    let dtype = tensor.declared_dtype.or(tensor.dtype);
    let flag_bytes = [
        tensor.kind as u8,
        tensor.io as u8,
        tensor.phase.map_or(u8::MAX, |phase| phase as u8),
        dtype.map_or(u8::MAX, |dtype| dtype as u8),
        tensor.has_values().into(),
    ];
    let mut hash = xxh3_64_with_seed(&flag_bytes, seed ^ u64::from(tensor.slot));
    for symbol in [tensor.shape, tensor.arg, tensor.item, tensor.checksum].into_iter().flatten() {
        hash = xxh3_64_with_seed(table.strings[symbol].as_bytes(), hash);
    }
    hash
}
