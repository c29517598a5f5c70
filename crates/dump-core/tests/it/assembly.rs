//! Assembly of unordered records into calls in execution order.

use crate::support::create_seeded_config;
use dump_core::model::{CallTable, Io, RecordBatch, StatsFrom, TensorRecord};
use dump_core::{Stat, Stats};
use itertools::Itertools;
use proptest::prelude::*;

/// A call's name, and its numbers of inputs and of outputs.
type CallSpec = (usize, u32, u32);

/// Creates the stored records of `calls`, executed in sequence. Each `Max` is the record's index.
fn create_stored_batch(calls: &[CallSpec], one_timestamp_per_call: bool) -> RecordBatch {
    let mut batch = RecordBatch::default();
    for (call_index, &(name, inputs, outputs)) in calls.iter().enumerate() {
        let (op_type, op_name) =
            (batch.strings.intern("Add"), batch.strings.intern(&format!("op{name}")));
        let inputs = (0..inputs).map(|slot| (Io::Input, slot));
        for (io, slot) in inputs.chain((0..outputs).map(|slot| (Io::Output, slot))) {
            let position = batch.records.len();
            let source = batch.strings.intern(&format!("{position}.npy"));
            batch.records.push(TensorRecord {
                file: Some(source),
                timestamp_us: Some(
                    if one_timestamp_per_call { call_index } else { position } as u64
                ),
                io,
                slot,
                stats_from: StatsFrom::Computed,
                stats: Stats::from_iter([(Stat::Max, position as f64)]),
                ..TensorRecord::new(source, op_type, op_name)
            });
        }
    }
    batch
}

fn create_reported_record(batch: &mut RecordBatch, stored: TensorRecord) -> TensorRecord {
    let (source, stats_from) = (batch.strings.intern("statistic.csv"), StatsFrom::Reported);
    TensorRecord {
        source,
        file: None,
        stats_from,
        stats: Stats::from_iter([(Stat::Max, -1.0)]),
        ..stored
    }
}

fn summarise_calls(table: &CallTable) -> Vec<CallSpec> {
    let calls = table.calls().map(|call| {
        let name = call.op_name()["op".len()..].parse().unwrap();
        (name, call.inputs().count() as u32, call.outputs().count() as u32)
    });
    calls.collect()
}

fn list_maxima(table: &CallTable) -> Vec<u64> {
    table.tensors().map(|tensor| tensor.stats.get_count(Stat::Max).unwrap()).collect()
}

/// Generates calls with few names, so that they recur as in a loop. A name determines its ports.
fn generate_calls() -> impl Strategy<Value = Vec<CallSpec>> {
    let call = (0..5usize).prop_map(|name| (name, name as u32 % 3, 1 + name as u32 % 2));
    prop::collection::vec(call, 1..12)
}

proptest! {
    #![proptest_config(create_seeded_config(200))]

    #[test]
    fn shuffled_stored_and_reported_records_assemble_in_execution_order(
        calls in generate_calls(),
        one_timestamp_per_call: bool,
        reported in prop::collection::vec(any::<bool>(), 48),
        order in prop::collection::vec(any::<u32>(), 96),
    ) {
        let mut batch = create_stored_batch(&calls, one_timestamp_per_call);
        let count = batch.records.len() as u64;
        for (record, _) in batch.records.clone().into_iter().zip(reported).filter(|pair| pair.1) {
            let reported_record = create_reported_record(&mut batch, record);
            batch.records.push(reported_record);
        }
        batch.records = batch.records.iter().zip(order).sorted_by_key(|pair| pair.1).map(|pair| *pair.0).collect();
        let (table, segments, _) = CallTable::assemble(batch, None);
        prop_assert_eq!(summarise_calls(&table), calls);
        prop_assert_eq!(list_maxima(&table), (0..count).collect_vec());
        prop_assert_eq!((segments.len(), segments[0].counts.computed), (1, count));
        prop_assert!(table.tensors().map(|tensor| tensor.key()).all_unique());
    }

    #[test]
    fn reported_records_without_timestamps_join_their_stored_records(calls in generate_calls()) {
        let mut batch = create_stored_batch(&calls, false);
        let count = batch.records.len() as u64;
        for (record, sequence) in batch.records.clone().into_iter().zip(0..) {
            let reported_record = TensorRecord { timestamp_us: None, sequence, ..create_reported_record(&mut batch, record) };
            batch.records.push(reported_record);
        }
        let table = CallTable::assemble(batch, None).0;
        prop_assert_eq!(summarise_calls(&table), calls);
        prop_assert_eq!(list_maxima(&table), (0..count).collect_vec());
    }
}

#[test]
fn outputs_determine_the_order_when_all_inputs_were_written_first() {
    let mut batch = create_stored_batch(&[(0, 1, 1), (1, 1, 1)], false);
    for (record, timestamp_us) in batch.records.iter_mut().zip([1, 4, 2, 3]) {
        record.timestamp_us = Some(timestamp_us);
    }
    assert_eq!(summarise_calls(&CallTable::assemble(batch, None).0), [(1, 1, 1), (0, 1, 1)]);
}

#[test]
fn a_restart_after_a_pause_begins_a_second_segment() {
    let mut batch = create_stored_batch(&[(0, 1, 1), (1, 1, 1), (0, 1, 1), (1, 1, 1)], false);
    for record in &mut batch.records[4..] {
        record.timestamp_us = record.timestamp_us.map(|timestamp_us| timestamp_us + 60_000_000);
    }
    let (table, segments, _) = CallTable::assemble(batch, None);
    assert_eq!(segments.iter().map(|segment| segment.calls.clone()).collect_vec(), [0..2, 2..4]);
    assert_eq!(table.get_call_by_index(0).key(), table.get_call_by_index(2).key());
}
