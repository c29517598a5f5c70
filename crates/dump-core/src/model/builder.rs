//! Builds a table from chosen calls of other tables.

use super::record::TensorRecord;
use super::table_data::{CallEntry, TableData};
use super::view::Call;

/// A record whose symbols belong to the table of its call, and the shape that replaces its own.
pub type ReshapedRecord = (TensorRecord, Vec<u64>);

pub(super) fn build_table<'a>(
    calls: impl IntoIterator<Item = (Call<'a>, usize, Vec<ReshapedRecord>)>,
) -> TableData {
    let mut table = TableData::default();
    for (call, part_index, records) in calls {
        let start = table.records.len() as u32;
        for (mut record, shape) in records {
            record.map_symbols(|symbol| table.strings.intern(&call.strings()[symbol]));
            record.shape = Some(table.strings.intern_shape(&shape));
            record.arguments = call.arguments().map(|arguments| table.strings.intern(arguments));
            table.records.push(record);
        }
        table.calls.push(CallEntry {
            records: start..table.records.len() as u32,
            part_index: part_index as u32,
            overflow: call.overflow().map(|overflow| table.strings.intern(overflow)),
            ..*call.entry()
        });
    }
    table.reorder_records();
    table.assign_call_keys(0..table.calls.len());
    table
}
