//! Encodes and writes records.

use super::record::{Record, RecordBuilder};
use crate::export::batching::{BATCH_ROWS, CHUNK_ROWS};
use crate::export::file::{FileExport, FileFormat};
use rayon::prelude::*;
use std::io::{self, Write};
use std::sync::Arc;

/// The rows in each write of a [`FileExport`].
const ROWS_PER_WRITE: usize = 1024;

pub fn write_header<R: Record>(output: &mut dyn Write) -> io::Result<()> {
    output.write_all(format!("{}\n", R::list_columns().join(",")).as_bytes())
}

/// Writes `records` without a header.
pub fn write_records<R: Record>(
    output: &mut dyn Write,
    records: impl IntoIterator<Item = R>,
) -> io::Result<()> {
    output.write_all(&encode_records(records))
}

pub fn encode_records<R: Record>(records: impl IntoIterator<Item = R>) -> Vec<u8> {
    let mut builder = RecordBuilder::default();
    for record in records {
        builder.add_record(&record);
    }
    builder.into_bytes()
}

/// Writes the records `0..record_count` in order, and builds and encodes them in parallel.
pub fn write_in_parallel<R: Record>(
    output: &mut dyn Write,
    record_count: usize,
    build_record: impl Fn(usize) -> R + Sync,
) -> io::Result<()> {
    for chunk_start in (0..record_count).step_by(CHUNK_ROWS) {
        let chunk_end = record_count.min(chunk_start + CHUNK_ROWS);
        let batches: Vec<_> = (chunk_start..chunk_end)
            .into_par_iter()
            .step_by(BATCH_ROWS)
            .map(|start| encode_records((start..chunk_end).take(BATCH_ROWS).map(&build_record)))
            .collect();
        for batch in batches {
            output.write_all(&batch)?;
        }
    }
    Ok(())
}

/// Creates a file with a header and a record for each of `indices`.
pub fn create_export<R: Record>(
    file_stem: String,
    indices: Arc<Vec<u32>>,
    build_record: impl Fn(usize) -> R + Send + 'static,
) -> FileExport {
    FileExport::new(file_stem, FileFormat::Csv, move |output| {
        write_header::<R>(output)?;
        for batch in indices.chunks(ROWS_PER_WRITE) {
            write_records(output, batch.iter().map(|&index| build_record(index as usize)))?;
        }
        Ok(())
    })
}
