//! Copies the metadata files that give tensors their source lines, order and overflow records.

use crate::directory::{
    CONFIG_DIRECTORY, DUMP_CONFIG_FILE, HOOK_METADATA_FILES, ListedFile, RANK_METADATA_DIRECTORIES,
    format_relative_path,
};
use crate::disk::{DirectoryHandle, FileVersion, compute_common_mode};
use crate::error::{Error, Result};
use crate::run::Run;
use crate::step::Step;
use crate::writer::{DirectoryWriter, NewFile, Writer};
use dump_core::FileError;
use dump_core::model::{RecordBatch, Tensor};
use dump_core::values::{ByteSource, split_into_blocks};
use dump_formats::ReadContext;
use foldhash::HashSet;
use itertools::Itertools;
use std::io::ErrorKind;
use std::path::Path;

const COPY_BUFFER_BYTES: u64 = 1 << 20;

/// Copies the graphs, execution order and configuration of `run`, which has one rank. `config`
/// replaces the stored dump config. Unreadable files are skipped and added to `errors`.
pub fn copy_rank_metadata(
    run: &Run,
    config: Option<&[u8]>,
    writer: &Writer,
    errors: &mut Vec<FileError>,
) -> Result<()> {
    let Some(source) = run.directories().first() else { return Ok(()) };
    let rank = source.coordinates.rank;
    if let Some(text) = config {
        writer
            .write_rank_file(rank, CONFIG_DIRECTORY, DUMP_CONFIG_FILE, |file| file.append(text))?;
    }
    let Some(rank_path) = source.get_rank_path() else { return Ok(()) };
    let root = &source.scope.root;
    for subdirectory in RANK_METADATA_DIRECTORIES {
        let path = rank_path.join(subdirectory);
        if !FileVersion::from_path(&path).is_accessible() {
            continue;
        }
        let display_path =
            format_relative_path(&path, root).unwrap_or_else(|| path.display().to_string());
        let listing = DirectoryHandle::open(&path, root)
            .and_then(|handle| Ok((handle.list_file_names()?, handle)));
        let (names, handle) = match listing {
            Ok(listing) => listing,
            Err(error) => {
                errors.push(FileError::new(display_path, error));
                continue;
            }
        };
        writer.restrict_mode(compute_common_mode(&path, names.iter().map(String::as_str), root));
        for name in names.iter().filter(|name| config.is_none() || *name != DUMP_CONFIG_FILE) {
            let result = writer.write_rank_file(rank, subdirectory, name, |file| {
                copy_file(&handle, name, &format!("{display_path}/{name}"), file)
            });
            collect_read_error(result, errors)?;
        }
    }
    Ok(())
}

/// Restricts the mode of later files to that of the sources of `tensors`, which are all in one
/// directory.
pub fn restrict_mode_to_sources(step: &Step, tensors: &[Tensor<'_>], writer: &Writer) {
    let Some(first) = tensors.first() else { return };
    let source = step.get_directory(first.call());
    let names = tensors.iter().map(|tensor| tensor.file()).dedup();
    let metadata_names = list_hook_metadata_files(source.path());
    writer.restrict_mode(compute_common_mode(
        source.path(),
        names.chain(metadata_names),
        &source.scope.root,
    ));
}

fn list_hook_metadata_files<'a>(directory: &Path) -> impl Iterator<Item = &'a str> {
    HOOK_METADATA_FILES
        .into_iter()
        .filter(move |name| FileVersion::from_path(&directory.join(name)).is_accessible())
}

/// Copies the stacks, the module tree and the overflow records for `tensors`, which are all in one
/// directory. Unreadable files are skipped and added to `errors`.
pub fn copy_directory_metadata(
    step: &Step,
    tensors: &[Tensor<'_>],
    writer: &DirectoryWriter<'_>,
    errors: &mut Vec<FileError>,
) -> Result<()> {
    let Some(call) = tensors.first().map(|tensor| tensor.call()) else { return Ok(()) };
    let Ok(directory) = step.open_directory(call) else { return Ok(()) };
    let mut names =
        list_hook_metadata_files(directory.handle.path()).map(str::to_owned).collect_vec();
    let overflowed = tensors.iter().filter(|tensor| tensor.call().overflow().is_some());
    let task_streams: HashSet<(u32, u32)> =
        overflowed.filter_map(|tensor| tensor.task.zip(tensor.stream)).collect();
    if !task_streams.is_empty() {
        for file in directory.list_files().unwrap_or_default().files {
            if is_overflow_record_for(&directory.handle, &file, &task_streams) {
                names.push(file.name);
            }
        }
    }
    for name in names {
        let display_path = step.get_directory(call).format_file_path(&name);
        match writer
            .write_file(&name, |file| copy_file(&directory.handle, &name, &display_path, file))
        {
            // The file was copied for an earlier execution of the same iteration.
            Err(Error::Unwritable { cause, .. }) if cause.kind() == ErrorKind::AlreadyExists => {}
            result => collect_read_error(result, errors)?,
        }
    }
    Ok(())
}

/// Returns whether `file` is an overflow record for one of the task and stream ids.
fn is_overflow_record_for(
    directory: &DirectoryHandle,
    file: &ListedFile,
    task_streams: &HashSet<(u32, u32)>,
) -> bool {
    if !file.name.starts_with("Opdebug.") {
        return false;
    }
    let Ok(handle) = directory.open_file(&file.name) else { return false };
    let mut batch = RecordBatch::default();
    let mut context = ReadContext::new(&file.name, &mut batch);
    if file.reader.read(&file.as_dump_file(), &handle, &mut context).is_err() {
        return false;
    }
    batch
        .overflows
        .iter()
        .flat_map(|record| &record.candidate_ids)
        .any(|ids| task_streams.contains(ids))
}

fn copy_file(
    directory: &DirectoryHandle,
    name: &str,
    display_path: &str,
    destination: &mut NewFile,
) -> Result<()> {
    let add_path = |error| FileError::new(display_path, error);
    let source = directory.open_file(name).map_err(add_path)?;
    let mut buffer = Vec::new();
    for range in split_into_blocks(0..source.size(), COPY_BUFFER_BYTES) {
        destination.append(source.read(range, &mut buffer).map_err(add_path)?)?;
    }
    Ok(())
}

/// Moves a read error to `errors`, and propagates any other error.
fn collect_read_error(result: Result<()>, errors: &mut Vec<FileError>) -> Result<()> {
    if let Err(Error::Unreadable(error)) = result {
        errors.push(error);
        return Ok(());
    }
    result
}
