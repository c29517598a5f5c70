//! The container of an asynchronous dump: all the tensors of one call, read in place.

use super::header::{Header, TensorEntry};
use super::thread_slice::{SliceTable, parse_thread_id};
use crate::device_layout::{
    DeviceFormat, HostOrderHint, is_channels_last, list_host_orders, map_ordered_shape,
};
use crate::file_record::{ToRecord, build_standalone_record};
use crate::read_context::ReadContext;
use crate::reader::{DumpFile, Reader};
use dump_core::model::{StatsFrom, StringInterner, Symbol, TensorRecord};
use dump_core::names::CallName;
use dump_core::values::{ByteSource, TensorLayout};
use dump_core::{ReadError, message, names};

/// A file name that is too long is replaced by a decimal hash of at least this many digits.
const MIN_HASHED_NAME_DIGITS: usize = 16;

pub(crate) struct ContainerReader;

impl Reader for ContainerReader {
    fn matches_file_name(&self, file: &DumpFile<'_>) -> bool {
        let is_hashed = file.name.len() >= MIN_HASHED_NAME_DIGITS && names::is_number(file.name);
        is_hashed
            || CallName::parse(file.name).is_some()
            || (file.is_explicitly_selected && !file.name.contains('.'))
    }

    /// Only the header lists the tensors, but nearly every call has a first output.
    fn parse_file_name(
        &self,
        file: &DumpFile<'_>,
        source: Symbol,
        strings: &mut StringInterner,
    ) -> Option<TensorRecord> {
        Some(build_call_record(file.name, file.name, source, strings))
    }

    fn read(
        &self,
        file: &DumpFile<'_>,
        bytes: &dyn ByteSource,
        context: &mut ReadContext<'_>,
    ) -> Result<(), ReadError> {
        let mut header = Header::read(bytes)?;
        let strings = &mut context.batch.strings;
        let fallback_name = if header.op_name.is_empty() { file.name } else { &header.op_name };
        let mut template = build_call_record(file.name, fallback_name, context.source, strings);
        // The threads finish in any order, so their names must identify them.
        if let Some(thread_id) = parse_thread_id(file.name)
            && narrow_to_slices(&mut header, thread_id)
        {
            let op_name = format!("{}_slice{thread_id}", &strings[template.op_name]);
            template.op_name = strings.intern(&op_name);
        }
        let is_call_channels_last =
            header.entries.iter().any(|entry| entry.original_format.is_some_and(is_channels_last));
        for entry in header.entries.into_iter().filter(|entry| !entry.is_absent()) {
            let format = entry.get_format_name();
            let record = TensorRecord {
                io: entry.io,
                slot: entry.slot,
                format: Some(context.batch.strings.intern(&format)),
                is_padded: entry.may_include_padding,
                ..template
            };
            let hint =
                HostOrderHint { original_format: entry.original_format, is_call_channels_last };
            match build_layout(&entry, &format, hint, bytes.size()) {
                Ok(layout) => context.add_tensor(record, layout),
                Err(error) => {
                    let slot = format!("{}.{}", entry.io.name(), entry.slot);
                    context.add_error(error.with_context(message!(
                        "format.container.tensor_error",
                        "%{slot}: %{inner}",
                        slot = slot
                    )));
                    context.batch.records.push(TensorRecord {
                        dtype: entry.get_dtype().ok(),
                        stats_from: StatsFrom::Unreadable,
                        ..record
                    });
                }
            }
        }
        Ok(())
    }
}

/// Builds the record of the call in `file_name`, or else a standalone one named `fallback_name`.
fn build_call_record(
    file_name: &str,
    fallback_name: &str,
    source: Symbol,
    strings: &mut StringInterner,
) -> TensorRecord {
    match CallName::parse(file_name) {
        Some(call) => TensorRecord { file: Some(source), ..call.to_record(source, strings) },
        None => build_standalone_record(fallback_name, source, strings),
    }
}

/// Returns whether any tensor of `header` is a slice.
fn narrow_to_slices(header: &mut Header, thread_id: usize) -> bool {
    let table = SliceTable::parse(&header.decode_attribute_values());
    let mut has_slice = false;
    for entry in &mut header.entries {
        has_slice |= table.narrow_entry(entry, thread_id);
    }
    has_slice
}

fn build_layout(
    entry: &TensorEntry,
    format: &str,
    hint: HostOrderHint<'_>,
    file_bytes: u64,
) -> Result<TensorLayout, ReadError> {
    let device =
        TensorLayout::row_major(entry.payload.start, entry.get_dtype()?, entry.shape.clone())?;
    // The device rounds the size of a buffer up, so only a payload that is too short is an error.
    device.check_length(device.byte_count().min(entry.payload.end - entry.payload.start))?;
    device.check_bounds(file_bytes)?;
    Ok(find_host_view(entry, format, hint, &device).unwrap_or(device))
}

/// Returns the host view if the host shape reproduces the device shape. It may not: an operator can
/// add axes to a shape in its own way, which the file does not record.
fn find_host_view(
    entry: &TensorEntry,
    format: &str,
    hint: HostOrderHint<'_>,
    device: &TensorLayout,
) -> Option<TensorLayout> {
    if entry.host_shape.is_empty() {
        return None;
    }
    let format = DeviceFormat::parse(format)?;
    let c0 = match device.shape[..] {
        [_, .., last] if format.is_blocked() => last,
        _ => format.get_default_c0(device.dtype),
    };
    let mapping = list_host_orders(format, hint)
        .into_iter()
        .filter_map(|order| {
            map_ordered_shape(format, order, &entry.host_shape, c0, entry.group_count)
        })
        .find(|mapping| mapping.device_shape == device.shape)?;
    Some(mapping.into_host_view(device, entry.host_shape.clone()))
}
