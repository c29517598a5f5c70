//! Builds the record of an npy file from its name and its header.

use super::header::Header;
use crate::device_layout::DeviceFormat;
use crate::file_record::{TensorDumpName, ToRecord, build_standalone_record};
use crate::read_context::ReadContext;
use crate::reader::{DumpFile, Reader};
use dump_core::model::{Io, StringInterner, Symbol, TensorRecord};
use dump_core::names::{self, TensorName};
use dump_core::values::ByteSource;
use dump_core::{DType, ReadError};

const FUSED_KERNEL_PREFIX: &str = "GraphKernel_";

pub(crate) struct NpyReader;

impl Reader for NpyReader {
    fn matches_file_name(&self, file: &DumpFile<'_>) -> bool {
        names::strip_extension(file.name, "npy").is_some()
    }

    fn parse_file_name(
        &self,
        file: &DumpFile<'_>,
        source: Symbol,
        strings: &mut StringInterner,
    ) -> Option<TensorRecord> {
        Some(build_record(file.name, source, strings))
    }

    fn read(
        &self,
        file: &DumpFile<'_>,
        bytes: &dyn ByteSource,
        context: &mut ReadContext<'_>,
    ) -> Result<(), ReadError> {
        let mut record = build_record(file.name, context.source, &mut context.batch.strings);
        let mut header = Header::read(bytes, record.dtype)?;
        record.dtype.get_or_insert(header.dtype);
        if let Some(format) = record.format
            && let Some(format) = DeviceFormat::parse(&context.batch.strings[format])
            && format.is_blocked()
            && let Some(layout) = header.find_host_view(format, bytes.size())?
        {
            context.add_tensor(record, layout);
            return Ok(());
        }
        // A fused kernel returns a 4-byte placeholder for an assignment, which it declares int64.
        let is_fused_output = record.io == Io::Output
            && context.batch.strings[record.op_type].starts_with(FUSED_KERNEL_PREFIX);
        if is_fused_output && header.is_int64_scalar_in_four_bytes(bytes.size()) {
            header.dtype = DType::Int32;
        }
        context.add_tensor(record, header.into_layout(bytes.size())?);
        Ok(())
    }
}

fn build_record(file_name: &str, source: Symbol, strings: &mut StringInterner) -> TensorRecord {
    let stem = names::strip_extension(file_name, "npy").unwrap_or(file_name);
    if let Some(name) = TensorName::parse(stem) {
        return name.to_record(source, strings);
    }
    if let Some(name) = TensorDumpName::parse(stem) {
        return name.to_record(source, strings);
    }
    let dtype = stem.rsplit_once('.').and_then(|(_, suffix)| DType::parse(suffix));
    TensorRecord { dtype, ..build_standalone_record(stem, source, strings) }
}
