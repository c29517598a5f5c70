//! Encodes row groups, on any thread, and appends them to a file.

use super::column_data::ColumnData;
use crate::export::batching::BATCH_ROWS;
use crate::export::tensor_columns::{COLUMNS, Column, StepTensor};
use bytes::Bytes;
use itertools::Itertools;
use parquet::basic::Compression;
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::ColumnDescPtr;
use std::io::{self, Write};

/// The bytes and the metadata of each column.
pub struct RowGroup(Vec<(Bytes, ColumnCloseResult)>);

/// Starts a file, which is valid only after [`close_file`].
pub fn create_file<W: Write + Send>(output: W) -> io::Result<SerializedFileWriter<W>> {
    let fields = COLUMNS.iter().map(format_declaration).join(" ");
    let schema = parse_message_type(&format!("message stats {{ {fields} }}"))?;
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::LZ4_RAW)
        .set_statistics_enabled(EnabledStatistics::Chunk);
    for column in COLUMNS.iter() {
        let path = column.name().into();
        properties = match column {
            // Names are not sorted, so their extremes would let no query skip a row group.
            Column::Text(..) => {
                properties.set_column_statistics_enabled(path, EnabledStatistics::None)
            }
            // Compression removes repeated numbers faster than a dictionary does.
            _ => properties.set_column_dictionary_enabled(path, false),
        };
    }
    Ok(SerializedFileWriter::new(output, schema.into(), properties.build().into())?)
}

/// Returns the declaration of `column` in Parquet's schema language.
fn format_declaration(column: &Column) -> String {
    let name = column.name();
    match column {
        Column::Text(..) => format!("optional binary {name} (STRING);"),
        Column::Shape => format!(
            "optional group {name} (LIST) {{ repeated group list {{ required int64 element; }} }}"
        ),
        Column::Statistic(stat) if !stat.is_count() => format!("optional double {name};"),
        Column::Integer(..) | Column::Statistic(_) => format!("optional int64 {name};"),
    }
}

pub fn append_row_group<W: Write + Send>(
    file: &mut SerializedFileWriter<W>,
    RowGroup(columns): RowGroup,
) -> io::Result<()> {
    let append = || {
        let mut row_group = file.next_row_group()?;
        for (bytes, metadata) in columns {
            row_group.append_column(&bytes, metadata)?;
        }
        row_group.close()
    };
    append().map(drop).map_err(convert_error)
}

pub fn close_file<W: Write + Send>(file: SerializedFileWriter<W>) -> io::Result<()> {
    file.close().map(drop).map_err(convert_error)
}

/// Unwraps an error of the output, so that the caller can recognize a broken pipe by its kind.
fn convert_error(error: ParquetError) -> io::Error {
    let ParquetError::External(source) = error else { return error.into() };
    match source.downcast::<io::Error>() {
        Ok(error) => *error,
        Err(source) => io::Error::other(source),
    }
}

pub struct RowGroupEncoder {
    descriptors: Vec<ColumnDescPtr>,
    properties: WriterPropertiesPtr,
}

impl RowGroupEncoder {
    pub fn new<W: Write + Send>(file: &SerializedFileWriter<W>) -> Self {
        let descriptors = file.schema_descr().columns().to_vec();
        Self { descriptors, properties: file.properties().clone() }
    }

    pub fn encode_rows(&self, rows: &[StepTensor<'_>]) -> io::Result<RowGroup> {
        let mut buffers = COLUMNS.iter().map(|_| TrackedWrite::new(Vec::new())).collect_vec();
        let create_writer = |(descriptor, buffer): (&ColumnDescPtr, _)| {
            let page_writer = Box::new(SerializedPageWriter::new(buffer));
            get_column_writer(descriptor.clone(), self.properties.clone(), page_writer)
        };
        let mut writers =
            self.descriptors.iter().zip(&mut buffers).map(create_writer).collect_vec();
        // A batch stays in the CPU cache while each column reads it.
        for batch in rows.chunks(BATCH_ROWS) {
            for (column, writer) in COLUMNS.iter().zip(&mut writers) {
                ColumnData::new(column, batch).write_to(writer)?;
            }
        }
        let metadata: Vec<_> = writers.into_iter().map(ColumnWriter::close).try_collect()?;
        let bytes: Result<Vec<_>> = buffers.into_iter().map(TrackedWrite::into_inner).collect();
        Ok(RowGroup(bytes?.into_iter().map(Bytes::from).zip(metadata).collect()))
    }
}
