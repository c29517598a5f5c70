//! The Parquet encoding of a [`Part`].
//!
//! Most columns have the same value in every record, and that value is stored in the footer
//! instead. Integers are delta-encoded and nothing is compressed, because loading a part must be
//! faster than reading its source files.

use super::columns::{COLUMNS, Column};
use super::part::{Extent, Part};
use dump_core::ReadError;
use dump_core::model::{OverflowRecord, RecordBatch, StringInterner, Symbol, TensorRecord};
use parquet::basic::{Encoding, Repetition, Type as PhysicalType};
use parquet::data_type::{DataType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::io;
use std::sync::Arc;

/// This many records stay in the CPU cache while each column is processed in turn.
const ROW_GROUP_SIZE: usize = 2048;
/// The search for constant columns examines this many records at a time.
const CONSTANT_SCAN_SIZE: usize = 128;
const FOOTER_KEY: &str = "dumpscope";

/// The serialized field names are part of the index format.
#[derive(Serialize, Deserialize)]
struct Footer<'a> {
    /// For each of [`COLUMNS`]: its constant value, or `None` if it is stored as a column.
    constants: Vec<Option<i64>>,
    #[serde(rename = "rows")]
    record_count: usize,
    #[serde(rename = "text")]
    strings: Cow<'a, StringInterner>,
    extents: Cow<'a, [Extent]>,
    overflows: Cow<'a, [OverflowRecord]>,
    #[serde(rename = "faults")]
    errors: Cow<'a, [(Symbol, ReadError)]>,
}

pub(super) fn encode_part(part: &Part) -> Result<Vec<u8>> {
    let records = &part.batch.records;
    let footer = Footer {
        constants: find_constants(records),
        record_count: records.len(),
        strings: Cow::Borrowed(&part.batch.strings),
        extents: Cow::Borrowed(&part.extents),
        overflows: Cow::Borrowed(&part.batch.overflows),
        errors: Cow::Borrowed(&part.batch.errors),
    };
    let columns = list_stored_columns(&footer.constants);
    let footer_json = serde_json::to_string(&footer).map_err(io::Error::from)?;
    let estimated_bytes = records.len() * columns.len() * 4 + footer_json.len() + 4096;
    let mut file = SerializedFileWriter::new(
        Vec::with_capacity(estimated_bytes),
        Arc::new(build_schema(&columns)?),
        Arc::new(build_properties(&columns, footer_json)),
    )?;
    if columns.is_empty() {
        return file.into_inner();
    }
    let mut values = Vec::new();
    for group_records in records.chunks(ROW_GROUP_SIZE) {
        let mut group = file.next_row_group()?;
        for column in &columns {
            let Some(mut writer) = group.next_column()? else { break };
            values.clear();
            (column.gather)(group_records, &mut values);
            writer.typed::<Int64Type>().write_batch(&values, None, None)?;
            writer.close()?;
        }
        group.close()?;
    }
    file.into_inner()
}

pub(super) fn decode_part(bytes: Vec<u8>) -> Result<Part> {
    let file = SerializedFileReader::new(bytes::Bytes::from(bytes))?;
    let key_values = file.metadata().file_metadata().key_value_metadata();
    let footer_json = key_values
        .and_then(|key_values| key_values.first()?.value.as_deref())
        .ok_or_else(create_schema_error)?;
    let footer: Footer<'_> = serde_json::from_str(footer_json).map_err(io::Error::from)?;
    if footer.constants.len() != COLUMNS.len() {
        return Err(create_schema_error());
    }

    let template = build_template_record(&footer);
    let columns = list_stored_columns(&footer.constants);
    let mut records = Vec::with_capacity(footer.record_count);
    let mut values = Vec::new();
    for group_index in 0..file.num_row_groups() {
        let group = file.get_row_group(group_index)?;
        let group_size = group.metadata().num_rows() as usize;
        let start = records.len();
        records.resize(start + group_size, template);
        for (column_index, column) in columns.iter().enumerate() {
            values.clear();
            Int64Type::get_column_reader(group.get_column_reader(column_index)?)
                .ok_or_else(create_schema_error)?
                .read_records(group_size, None, None, &mut values)?;
            (column.scatter)(&mut records[start..], &values);
        }
    }
    // A part with only constant columns has no row group.
    records.resize(footer.record_count, template);

    let batch = RecordBatch {
        strings: footer.strings.into_owned(),
        records,
        overflows: footer.overflows.into_owned(),
        errors: footer.errors.into_owned(),
    };
    Ok(Part { batch, extents: footer.extents.into_owned() })
}

/// Returns the value of each of [`COLUMNS`] if it is the same in all `records`.
fn find_constants(records: &[TensorRecord]) -> Vec<Option<i64>> {
    let mut constants = vec![Some(0); COLUMNS.len()];
    let mut values = Vec::new();
    for (chunk_index, chunk) in records.chunks(CONSTANT_SCAN_SIZE).enumerate() {
        for (column, constant) in COLUMNS.iter().zip(&mut constants) {
            let Some(previous_value) = *constant else { continue };
            values.clear();
            (column.gather)(chunk, &mut values);
            let expected = if chunk_index == 0 { values[0] } else { previous_value };
            let differing_bits = values.iter().fold(0, |bits, value| bits | (value ^ expected));
            *constant = if differing_bits == 0 { Some(expected) } else { None };
        }
    }
    constants
}

fn list_stored_columns(constants: &[Option<i64>]) -> Vec<&'static Column> {
    let columns = COLUMNS.iter().zip(constants);
    columns.filter(|(_, constant)| constant.is_none()).map(|(column, _)| column).collect()
}

/// Returns a record with the values of the constant columns.
fn build_template_record(footer: &Footer<'_>) -> TensorRecord {
    let placeholder = Symbol::from_index(0);
    let mut records = [TensorRecord::new(placeholder, placeholder, placeholder)];
    // Without records, the constants are placeholders that may not decode.
    if footer.record_count > 0 {
        for (column, constant) in COLUMNS.iter().zip(&footer.constants) {
            if let Some(value) = constant {
                (column.scatter)(&mut records, &[*value]);
            }
        }
    }
    records[0]
}

fn build_schema(columns: &[&Column]) -> Result<Type> {
    let mut fields = Vec::new();
    for column in columns {
        let field = Type::primitive_type_builder(column.name, PhysicalType::INT64)
            .with_repetition(Repetition::REQUIRED)
            .build()?;
        fields.push(Arc::new(field));
    }
    Type::group_type_builder("part").with_fields(fields).build()
}

fn build_properties(columns: &[&Column], footer_json: String) -> WriterProperties {
    let mut builder = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true)
        .set_write_batch_size(ROW_GROUP_SIZE)
        .set_key_value_metadata(Some(vec![KeyValue::new(FOOTER_KEY.to_owned(), footer_json)]));
    for column in columns.iter().filter(|column| column.is_delta_encoded) {
        builder = builder.set_column_encoding(column.name.into(), Encoding::DELTA_BINARY_PACKED);
    }
    builder.build()
}

fn create_schema_error() -> ParquetError {
    ParquetError::General("the file does not have the schema of an index part".to_owned())
}
