//! Reads dump files into records, and computes the statistics of their tensors.

use super::part::{Extent, Part};
use super::tensor_statistics::{FoundTensor, compute_statistics};
use crate::directory::ListedFile;
use crate::disk::{DirectoryHandle, FileHandle, FileVersion};
use crate::error::Result;
use crate::task::TaskContext;
use dump_core::ReadError;
use dump_core::model::{CallKind, RecordBatch, StatsFrom, TensorRecord};
use dump_core::values::ByteSource;
use dump_formats::{ReadContext, ResumePoint};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A file counts as appended to if this many bytes at each end of the indexed prefix are unchanged.
const PREFIX_SAMPLE_BYTES: u64 = 32 << 10;
/// The tensors of one file are read in parallel, this many at a time. Between two batches, the
/// threads can take the work of other directories.
const TENSORS_PER_BATCH: usize = 1024;

#[derive(Clone, Copy)]
pub(super) struct ReadRequest<'a> {
    pub file: &'a ListedFile,
    /// The last indexed extent, if the file was only appended to since then.
    pub previous_extent: Option<Extent>,
}

impl ReadRequest<'_> {
    pub fn get_resume_point(&self) -> Option<ResumePoint> {
        let (point, _) = self.previous_extent?.resume?;
        Some(point)
    }

    pub fn get_start_offset(&self) -> u64 {
        self.get_resume_point().map_or(0, |point| point.offset)
    }
}

/// Reads files sequentially into one part. Cancellation discards the whole part.
pub(super) fn read_part(
    directory: &DirectoryHandle,
    requests: &[ReadRequest<'_>],
    task: &TaskContext,
) -> Result<Part> {
    let mut part = Part::default();
    for &request in requests {
        FileReader::parse(directory, request, &mut part).finish(task);
        task.check_cancelled()?;
    }
    Ok(part)
}

/// A file whose headers are parsed, and whose tensors are not read yet.
pub(super) struct FileReader<'a> {
    /// `None` if the file cannot be opened.
    pub handle: Option<FileHandle>,
    /// The tensors that were found before any error.
    pub tensors: Vec<FoundTensor>,
    request: ReadRequest<'a>,
    part: &'a mut Part,
    extent: Extent,
    parse_result: Result<(), ReadError>,
    initial_record_count: usize,
    initial_error_count: usize,
}

impl<'a> FileReader<'a> {
    /// Runs the file's reader, which appends reported records and recoverable errors to `part`.
    pub fn parse(
        directory: &DirectoryHandle,
        request: ReadRequest<'a>,
        part: &'a mut Part,
    ) -> Self {
        let ReadRequest { file, previous_extent } = request;
        let initial_record_count = part.batch.records.len();
        let initial_error_count = part.batch.errors.len();
        let mut context = ReadContext::new(&file.name, &mut part.batch);
        context.resume_point = request.get_resume_point();
        let mut extent = Extent {
            file_name: context.source,
            version: FileVersion::default(),
            unqualified_hash: None,
            previous_hash: previous_extent.map(|extent| extent.version.hash),
            resume: None,
        };

        let mut opened = None;
        let parse_result = directory.open_file(&file.name).and_then(|handle| {
            let handle = &*opened.insert(handle);
            extent.version = file.qualify_version(handle.version);
            if extent.version != handle.version {
                extent.unqualified_hash = Some(handle.version.hash);
            }
            file.reader.read(&file.as_dump_file(), handle, &mut context)?;
            if let Some(point) = context.resume_point {
                extent.resume = Some((point, compute_prefix_hash(handle, point)?));
            }
            Ok(())
        });
        let tensors = context.tensors.into_iter();
        Self {
            handle: opened,
            tensors: tensors
                .map(|(record, layout)| FoundTensor { record, layout, moments: None })
                .collect(),
            request,
            part,
            extent,
            parse_result,
            initial_record_count,
            initial_error_count,
        }
    }

    /// Appends the records of the tensors, the errors and the extent to the part.
    pub fn finish(mut self, task: &TaskContext) {
        let Part { batch, extents } = self.part;
        let ReadRequest { file, previous_extent } = self.request;
        if let Some(handle) = &self.handle {
            let tensor_bytes = append_tensors(&mut self.tensors, handle, batch, task);
            // `compute_statistics` has added the tensor bytes to the progress.
            let start_offset = self.request.get_start_offset();
            task.progress.byte_count.add(handle.size().saturating_sub(start_offset + tensor_bytes));
        }
        if let Err(error) = self.parse_result {
            let source = self.extent.file_name;
            batch.errors.push((source, error));
            if batch.records.len() == self.initial_record_count
                && previous_extent.is_none()
                && let Some(record) =
                    file.reader.parse_file_name(&file.as_dump_file(), source, &mut batch.strings)
            {
                batch.records.push(TensorRecord { stats_from: StatsFrom::Unreadable, ..record });
            }
        }

        // An I/O or permission error can be transient. A hash of 0 makes the next refresh retry.
        let new_errors = &batch.errors[self.initial_error_count..];
        if new_errors.iter().any(|(_, error)| !error.is_content_error()) {
            self.extent.version.hash = 0;
            self.extent.resume = None;
        }
        extents.push(self.extent);
    }
}

/// Computes the statistics of `tensors`, and appends their records and errors to `batch`. Returns
/// the size of those that were read.
fn append_tensors(
    tensors: &mut [FoundTensor],
    handle: &FileHandle,
    batch: &mut RecordBatch,
    task: &TaskContext,
) -> u64 {
    let mut tensor_bytes = 0;
    for chunk in tensors.chunks_mut(TENSORS_PER_BATCH) {
        let compute = |tensor: &mut FoundTensor| compute_statistics(tensor, handle, task);
        let results: Vec<Result<(), ReadError>> = match chunk {
            [tensor] => vec![compute(tensor)],
            _ => chunk.par_iter_mut().map(compute).collect(),
        };
        for (FoundTensor { record, layout, .. }, result) in chunk.iter_mut().zip(results) {
            match result {
                Ok(()) => tensor_bytes += layout.byte_count(),
                Err(mut error) => {
                    record.stats_from = StatsFrom::Unreadable;
                    if record.kind == CallKind::Standalone {
                        error = error.with_tensor_name(&batch.strings[record.op_name]);
                    }
                    batch.errors.push((record.source, error));
                }
            }
            batch.records.push(*record);
        }
    }
    tensor_bytes
}

/// Hashes the first and the last [`PREFIX_SAMPLE_BYTES`] before `point`.
pub(super) fn compute_prefix_hash(
    handle: &FileHandle,
    point: ResumePoint,
) -> Result<u64, ReadError> {
    let sample_bytes = point.offset.min(PREFIX_SAMPLE_BYTES);
    let mut buffer = Vec::new();
    let mut hash = 0;
    for range in [0..sample_bytes, point.offset - sample_bytes..point.offset] {
        hash = xxh3_64_with_seed(handle.read(range, &mut buffer)?, hash);
    }
    Ok(hash)
}
