//! Headerless files of little-endian values, whose dtype and shape are in the file name.

use crate::file_record::ToRecord;
use crate::read_context::ReadContext;
use crate::reader::{DumpFile, Reader};
use dump_core::model::{StringInterner, Symbol, TensorRecord};
use dump_core::names::{LegacyTensorName, TensorName};
use dump_core::values::{ByteSource, TensorLayout};
use dump_core::{DType, ReadError, message, names};

pub(crate) struct RawReader;

impl Reader for RawReader {
    fn matches_file_name(&self, file: &DumpFile<'_>) -> bool {
        RawFileName::parse(file.name).is_some()
    }

    fn parse_file_name(
        &self,
        file: &DumpFile<'_>,
        source: Symbol,
        strings: &mut StringInterner,
    ) -> Option<TensorRecord> {
        Some(RawFileName::parse(file.name)?.to_record(source, strings))
    }

    fn read(
        &self,
        file: &DumpFile<'_>,
        bytes: &dyn ByteSource,
        context: &mut ReadContext<'_>,
    ) -> Result<(), ReadError> {
        let missing_dtype = || {
            ReadError::unsupported(message!(
                "format.raw.missing_dtype",
                "expected a supported dtype in the file name"
            ))
        };
        let name = RawFileName::parse(file.name).ok_or_else(missing_dtype)?;
        let record = name.to_record(context.source, &mut context.batch.strings);
        let dtype = record.dtype.ok_or_else(missing_dtype)?;
        let layout = TensorLayout::row_major(0, dtype, name.into_shape(dtype, bytes.size()))?;
        layout.check_bounds(bytes.size())?;
        layout.check_length(bytes.size())?;
        context.add_tensor(record, layout);
        Ok(())
    }
}

enum RawFileName<'a> {
    /// A `.bin` file of MindSpore 1.2 or earlier.
    Legacy(LegacyTensorName<'a>),
    /// A `.bin` file from CANN's converter, or an msprobe file of a dtype that npy lacks.
    Timestamped(TensorName<'a>),
}

impl<'a> RawFileName<'a> {
    fn parse(file_name: &'a str) -> Option<Self> {
        let Some(stem) = names::strip_extension(file_name, "bin") else {
            // The dtype must come last: anything after it is another format's extension.
            let dtype = DType::parse(file_name.rsplit('.').next()?)?;
            let name = TensorName::parse(file_name)?;
            if name.dtype != Some(dtype) || name.shape.is_some() {
                return None;
            }
            return Some(Self::Timestamped(name));
        };
        match TensorName::parse(stem) {
            Some(name) if name.shape.is_some() || name.dtype.is_some() => {
                Some(Self::Timestamped(name))
            }
            _ => LegacyTensorName::parse(stem).map(Self::Legacy),
        }
    }

    fn into_shape(self, dtype: DType, file_bytes: u64) -> Vec<u64> {
        match self {
            // A legacy name gives a scalar the shape `0`.
            Self::Legacy(name) if name.shape == [0] && file_bytes > 0 => vec![],
            Self::Legacy(name) => name.shape,
            // msprobe does not record the shape. Rounding the count up makes a partial element or
            // an empty file a truncation error.
            Self::Timestamped(name) => {
                let element_count = file_bytes.saturating_mul(8).div_ceil(dtype.bit_width());
                name.shape.unwrap_or_else(|| vec![element_count.max(1)])
            }
        }
    }
}

impl ToRecord for RawFileName<'_> {
    fn to_record(&self, source: Symbol, strings: &mut StringInterner) -> TensorRecord {
        match self {
            Self::Legacy(name) => name.to_record(source, strings),
            Self::Timestamped(name) => name.to_record(source, strings),
        }
    }
}
