//! Opens a [`TensorReader`] for a tensor of a step, or for a file path.

use super::inflation::inflate_member;
use super::merging::{open_tree, sum_readers};
use super::parsed_file::{FileTensor, ParsedFile};
use crate::directory::OpenDirectory;
use crate::discovery::Volume;
use crate::error::{Error, Result};
use crate::hash::compute_hash;
use crate::index::DifferenceTable;
use crate::memory_cache::MemoryCaches;
use crate::step::Step;
use crate::tensor_reader::TensorReader;
use dump_core::model::{ShardId, ShardTree, Tensor};
use dump_core::values::{ByteSource, Difference, Tolerance};
use dump_core::{FileError, ReadError, ReadErrorKind, message};
use itertools::Itertools;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A larger file is not cached, because copying it into memory would delay the first response.
const MAX_CACHED_FILE_BYTES: u64 = 32 << 20;
/// The headers of a file with this many tensors are cached. Parsing them again for each tensor
/// would take quadratic time.
const MIN_CACHED_TENSOR_COUNT: usize = 16;
/// An error message lists this many of a file's tensors.
const MAX_LISTED_TENSOR_COUNT: usize = 20;

/// Opens the values of tensors.
#[derive(Clone)]
pub struct TensorOpener {
    caches: Arc<MemoryCaches>,
    /// The directory for the temporary files of large inflated tensors.
    temporary_directory: PathBuf,
}

/// The content and the headers of a file.
struct OpenFile {
    source: Arc<dyn ByteSource + Send>,
    version: u64,
    parsed: Arc<ParsedFile>,
}

impl TensorOpener {
    pub(crate) fn new(caches: Arc<MemoryCaches>, temporary_directory: &Path) -> Self {
        Self { caches, temporary_directory: temporary_directory.to_owned() }
    }

    /// Opens `tensor` without caching its file, for a single pass.
    pub fn open_tensor(&self, step: &Step, tensor: Tensor<'_>) -> Result<TensorReader> {
        self.open_step_tensor(step, tensor, 0)
    }

    /// Opens `tensor` and caches its file if that is small enough, for repeated reads.
    pub fn open_cached_tensor(&self, step: &Step, tensor: Tensor<'_>) -> Result<TensorReader> {
        let cache_limit_bytes = MAX_CACHED_FILE_BYTES.min(self.caches.tensors.capacity_bytes() / 4);
        self.open_step_tensor(step, tensor, cache_limit_bytes)
    }

    /// Returns the difference between the values of a target's tensor and a reference's, if it was
    /// measured while they were indexed and is still cached.
    pub fn find_difference(
        &self,
        steps: [&Step; 2],
        tensors: [Tensor<'_>; 2],
        tolerance: Tolerance,
    ) -> Option<Difference> {
        let get_version = |side: usize| {
            if steps[side].is_derived(tensors[side]) {
                return None;
            }
            let segment = &steps[side].info.segments[tensors[side].call().part_index()];
            Some((&*segment.directory, segment.summary.as_deref()?))
        };
        let key = DifferenceTable::compute_key([get_version(0)?, get_version(1)?], tolerance);
        self.caches.results.get::<DifferenceTable>(key)?.find(tensors)
    }

    /// Merges the shards of `tree`, which `open_shard` opens.
    pub fn open_merged(
        tree: &ShardTree,
        open_shard: impl Fn(ShardId) -> Result<TensorReader>,
    ) -> Result<TensorReader> {
        open_tree(tree, &open_shard)
    }

    /// Opens a tensor in the file `path` without using the index. If the file has several tensors,
    /// `selector` is the name of one, or a port such as `input.1`.
    pub fn open_file(&self, path: &Path, selector: Option<&str>) -> Result<TensorReader> {
        let volume = Volume::open(path, None)?;
        let display_name = path.to_string_lossy().into_owned();
        let directory = volume.runs().first().and_then(|run| run.directories().first());
        let file_name = directory.and_then(|directory| directory.selected_file.clone());
        let (Some(directory), Some(file_name)) = (directory, file_name) else {
            return Err(Error::InvalidRequest(message!(
                "store.not_tensor_file",
                "%{file} is not a tensor file; `dumpscope stats` lists the tensors of a dump",
                file = display_name
            )));
        };
        let file = directory
            .open()
            .and_then(|directory| self.parse_file(&directory, file_name, 0))
            .map_err(|error| FileError::new(&display_name, error))?;

        if let Some(tensor) = file.parsed.find_selected(selector) {
            return self.create_reader(&file, tensor, display_name);
        }
        if let Some(error) = file.parsed.file_error.clone() {
            return Err(FileError::new(display_name, error).into());
        }
        let mut ports = file.parsed.iter_selectors().take(MAX_LISTED_TENSOR_COUNT).join(", ");
        if file.parsed.tensors.len() > MAX_LISTED_TENSOR_COUNT {
            ports.push_str(", …");
        }
        if ports.is_empty() {
            return Err(Error::NotFound(message!(
                "store.file_without_values",
                "%{file} contains no tensor values; `dumpscope stats` lists its statistics",
                file = display_name
            )));
        }
        if selector.is_none() {
            return Err(Error::InvalidRequest(message!(
                "store.tensor_not_selected",
                "%{file} holds %{count} tensors; select one with --tensor: %{names}",
                file = display_name,
                count = file.parsed.tensors.len(),
                names = ports
            )));
        }
        Err(Error::NotFound(message!(
            "store.tensor_not_in_file",
            "%{file} has no such tensor; it holds %{ports}",
            file = display_name,
            ports = ports
        )))
    }

    fn open_step_tensor(
        &self,
        step: &Step,
        tensor: Tensor<'_>,
        cache_limit_bytes: u64,
    ) -> Result<TensorReader> {
        let display_name = step.get_directory(tensor.call()).format_file_path(tensor.file());
        if !tensor.has_values() {
            return Err(Error::NotFound(message!(
                "store.tensor_without_values",
                "%{file} has only the statistics of this tensor; dump its values to inspect them",
                file = display_name
            )));
        }
        if let Some(scaling) = step.get_scaling() {
            let (original, factor) = (&scaling.original, scaling.get_factor(tensor.index()));
            let tensor = original.table.get_tensor(tensor.id());
            let reader = self.open_step_tensor(original, tensor, cache_limit_bytes)?;
            return if factor == 1.0 { Ok(reader) } else { sum_readers(vec![reader], factor) };
        }
        if let Some((tree, steps)) = step.find_shard_tree(tensor) {
            return open_tree(tree, &|id| {
                let step = &steps[id.step_index];
                self.open_step_tensor(step, step.table.get_tensor(id.tensor), cache_limit_bytes)
            });
        }
        let file = step
            .open_directory(tensor.call())
            .and_then(|directory| {
                self.parse_file(directory, tensor.file().to_owned(), cache_limit_bytes)
            })
            .map_err(|error| FileError::new(&display_name, error))?;
        if let Some(tensor) = file.parsed.find_indexed(tensor) {
            return self.create_reader(&file, tensor, display_name);
        }
        let error = file.parsed.file_error.clone().unwrap_or_else(create_tensor_removed_error);
        Err(FileError::new(display_name, error).into())
    }

    /// Parses the headers of a file. Its content is cached if smaller than `cache_limit_bytes`.
    fn parse_file(
        &self,
        directory: &OpenDirectory,
        file_name: String,
        cache_limit_bytes: u64,
    ) -> Result<OpenFile, ReadError> {
        let file = directory.identify_file(file_name).ok_or_else(create_tensor_removed_error)?;
        let handle = directory.handle.open_file(&file.name)?;
        let version = compute_hash((&file.name, file.qualify_version(handle.version)));
        let size = handle.size();
        let source: Arc<dyn ByteSource + Send> = if size < cache_limit_bytes {
            self.caches.tensors.get_or_build(version, || handle.into_bytes(size))?
        } else {
            Arc::new(handle)
        };

        let key = compute_hash((version, file.as_dump_file().is_explicitly_selected));
        let parsed = self.caches.tables.get(key).unwrap_or_else(|| {
            let parsed = Arc::new(ParsedFile::parse(&file, &*source));
            let mut errors =
                parsed.tensors.iter().filter_map(|tensor| tensor.layout.as_ref().err());
            if parsed.tensors.len() >= MIN_CACHED_TENSOR_COUNT
                && errors.all(ReadError::is_content_error)
            {
                self.caches.tables.insert(key, parsed.clone());
            }
            parsed
        });
        Ok(OpenFile { source, version, parsed })
    }

    fn create_reader(
        &self,
        file: &OpenFile,
        tensor: &FileTensor,
        file_name: String,
    ) -> Result<TensorReader> {
        let add_file_name = |error| FileError::new(&file_name, error);
        let FileTensor { record, layout } = tensor;
        let mut layout = layout.clone().map_err(add_file_name)?;
        let version = compute_hash((file.version, layout.start_byte, record.member_index));
        let source = match layout.deflated_member.take() {
            Some(member) => {
                let (cache, directory) = (&self.caches.tensors, &self.temporary_directory);
                inflate_member(&*file.source, member, cache, version, directory)
                    .map_err(add_file_name)?
            }
            None => file.source.clone(),
        };
        let (declared_dtype, is_padded) = (record.declared_dtype, record.is_padded);
        Ok(TensorReader { source, layout, declared_dtype, is_padded, version, file_name })
    }
}

fn create_tensor_removed_error() -> ReadError {
    let message = message!("store.tensor_removed", "the file no longer contains this tensor");
    ReadError::new(ReadErrorKind::Io, message)
}
