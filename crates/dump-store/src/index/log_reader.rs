//! Reads logs into parts of bounded size, each of which covers few iterations.

use super::file_reader::{FileReader, ReadRequest, compute_prefix_hash};
use super::part::{Extent, Part};
use crate::disk::{DirectoryHandle, FileHandle, FileVersion};
use crate::hash::compute_stable_hash;
use crate::task::TaskContext;
use dump_core::ReadError;
use dump_core::values::ByteSource;
use dump_formats::ReadContext;
use std::ops::Range;

/// The text in one part, about 10,000 lines. A part has less than three times as much, unless the
/// reader cannot resume in a file.
const PART_BYTES: u64 = 1 << 20;
/// The end of a line is searched in this many bytes, which hold hundreds of lines.
const LINE_SEARCH_BYTES: u64 = 64 << 10;

/// A request, and the size of its file.
pub(super) type SizedRequest<'a> = (ReadRequest<'a>, u64);

/// Sorts `requests` by iteration, and splits them into groups of at least [`PART_BYTES`].
pub(super) fn group_requests(mut requests: Vec<SizedRequest<'_>>) -> Vec<Vec<SizedRequest<'_>>> {
    requests.sort_by_cached_key(|&(ReadRequest { file, .. }, _)| {
        (file.parse_first_logged_iteration(), &file.name)
    });
    let mut groups = Vec::new();
    let (mut group, mut byte_count) = (Vec::new(), 0);
    for (request, file_size) in requests {
        group.push((request, file_size));
        byte_count += file_size.saturating_sub(request.get_start_offset());
        if byte_count >= PART_BYTES {
            groups.push(std::mem::take(&mut group));
            byte_count = 0;
        }
    }
    if !group.is_empty() {
        groups.push(group);
    }
    groups
}

/// Reads one group of requests, and returns the result of `save_part` for each part. Returns
/// `None` if `save_part` does, or if `task` is cancelled.
pub(super) fn read_group<T>(
    directory: &DirectoryHandle,
    group: &[SizedRequest<'_>],
    task: &TaskContext,
    save_part: impl Fn(Part) -> Option<T>,
) -> Option<Vec<T>> {
    let mut saved = Vec::new();
    let mut last_part = Part::default();
    for (mut request, file_size) in group.iter().copied() {
        let has_several_parts =
            |request: &ReadRequest<'_>| file_size >= request.get_start_offset() + 2 * PART_BYTES;
        if has_several_parts(&request)
            && let Ok(handle) = directory.open_file(&request.file.name)
        {
            while has_several_parts(&request)
                && let Some(part) = read_leading_lines(&handle, request)
            {
                task.check_cancelled().ok()?;
                let start_offset = request.get_start_offset();
                request.previous_extent = part.extents.last().copied();
                task.progress.byte_count.add(request.get_start_offset() - start_offset);
                saved.push(save_part(part)?);
            }
        }
        FileReader::parse(directory, request, &mut last_part).finish(task);
        task.check_cancelled().ok()?;
    }
    saved.push(save_part(last_part)?);
    Some(saved)
}

/// Reads the first [`PART_BYTES`] of `request`, as if the file ended with that line and grew
/// afterward. Returns `None` if a read could not resume there.
fn read_leading_lines(handle: &FileHandle, request: ReadRequest<'_>) -> Option<Part> {
    let search_start = request.get_start_offset() + PART_BYTES;
    let mut buffer = Vec::new();
    let bytes = handle.read(search_start..search_start + LINE_SEARCH_BYTES, &mut buffer).ok()?;
    let size = search_start + bytes.iter().position(|&byte| byte == b'\n')? as u64 + 1;

    let (file, mut part) = (request.file, Part::default());
    let mut context = ReadContext::new(&file.name, &mut part.batch);
    context.resume_point = request.get_resume_point();
    file.reader.read(&file.as_dump_file(), &FilePrefix { handle, size }, &mut context).ok()?;
    let (file_name, point) = (context.source, context.resume_point?);
    let hash = compute_stable_hash((handle.version.hash, size));
    part.extents.push(Extent {
        file_name,
        version: FileVersion { size, hash, ..handle.version },
        unqualified_hash: None,
        previous_hash: request.previous_extent.map(|extent| extent.version.hash),
        resume: Some((point, compute_prefix_hash(handle, point).ok()?)),
    });
    Some(part)
}

/// The first `size` bytes of a file.
struct FilePrefix<'a> {
    handle: &'a FileHandle,
    size: u64,
}

impl ByteSource for FilePrefix<'_> {
    fn size(&self) -> u64 {
        self.size
    }

    fn read<'a>(
        &'a self,
        range: Range<u64>,
        buffer: &'a mut Vec<u8>,
    ) -> Result<&'a [u8], ReadError> {
        self.handle.read(range, buffer)
    }
}
