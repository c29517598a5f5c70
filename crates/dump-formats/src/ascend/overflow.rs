//! `Opdebug` files, in which the device records which task overflowed and why.

use super::header::Header;
use super::overflow_status::{UnitReport, decode_binary_record, decode_json_record};
use crate::npy;
use crate::read_context::ReadContext;
use crate::reader::{DumpFile, Reader};
use dump_core::model::{Io, OverflowRecord};
use dump_core::names::{CallName, TensorName};
use dump_core::values::ByteSource;
use dump_core::{ReadError, message, names};
use itertools::Itertools;

const MAX_FILE_BYTES: u64 = 1 << 20;

pub(crate) struct OverflowReader;

impl Reader for OverflowReader {
    fn matches_file_name(&self, file: &DumpFile<'_>) -> bool {
        file.name.starts_with("Opdebug.") && parse_call_name(file.name).is_some()
    }

    fn read(
        &self,
        file: &DumpFile<'_>,
        bytes: &dyn ByteSource,
        context: &mut ReadContext<'_>,
    ) -> Result<(), ReadError> {
        let reports = read_reports(file.name, bytes)?;
        let call = parse_call_name(file.name);
        let reported_ids = reports.iter().filter_map(|report| {
            Some((report.task.try_into().ok()?, report.stream.try_into().ok()?))
        });
        // The ids in the file name are usually those of the debug task, so they come last.
        let file_name_ids = call.and_then(|call| Some((call.task, call.stream?)));
        // The file is written only after an overflow, even if no unit reports a status.
        let description = if reports.is_empty() {
            "an overflow was recorded, with no status".into()
        } else {
            reports.iter().map(|report| &report.description).join("; ")
        };
        context.batch.overflows.push(OverflowRecord {
            op_name: None,
            source: context.source,
            candidate_ids: reported_ids.chain(file_name_ids).unique().collect(),
            timestamp_us: call.map(|call| call.timestamp_us),
            description,
        });
        Ok(())
    }
}

/// Parses the name of a container, or of the tensor file that it was converted to.
fn parse_call_name(file_name: &str) -> Option<CallName<'_>> {
    if let Some(call) = CallName::parse(file_name) {
        return Some(call);
    }
    let stem = ["json", "npy", "bin"]
        .iter()
        .find_map(|extension| names::strip_extension(file_name, extension))?;
    Some(TensorName::parse(stem)?.call)
}

fn read_reports(file_name: &str, bytes: &dyn ByteSource) -> Result<Vec<UnitReport>, ReadError> {
    let file_bytes = bytes.size();
    if file_bytes > MAX_FILE_BYTES {
        return Err(ReadError::too_large(message!(
            "format.overflow.file_too_large",
            "the overflow record has %{size} bytes; the limit is %{limit}",
            size = file_bytes,
            limit = MAX_FILE_BYTES
        )));
    }
    let mut buffer = Vec::new();
    let has_extension = |extension: &str| names::strip_extension(file_name, extension).is_some();
    if has_extension("json") {
        return decode_json_record(bytes.read(0..file_bytes, &mut buffer)?);
    }
    let range = if has_extension("npy") {
        npy::Header::read(bytes, None)?.data_offset..file_bytes
    } else if has_extension("bin") {
        0..file_bytes
    } else {
        let entries = Header::read(bytes)?.entries;
        let Some(output) = entries.into_iter().find(|entry| entry.io == Io::Output) else {
            return Err(ReadError::corrupt(message!(
                "format.overflow.missing_output",
                "the container holds no overflow record"
            )));
        };
        output.payload
    };
    if range.end > file_bytes {
        return Err(ReadError::truncated(range.end, file_bytes));
    }
    decode_binary_record(bytes.read(range, &mut buffer)?)
}
