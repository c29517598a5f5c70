//! The metadata files that describe the calls of one directory.

use super::graph_files::{GraphFiles, LoadedGraph};
use crate::directory::{MetadataPath, TensorDirectory};
use crate::memory_cache::{MemoryCaches, MemorySize};
use dump_core::model::Call;
use dump_core::names::mangle_name;
use dump_core::{FileError, ReadError, message};
use dump_formats::graph::MAX_FILE_BYTES;
use dump_formats::msprobe::{Construct, Stacks};
use serde_json::{Map, Value};
use std::sync::{Arc, OnceLock};

const MAX_FILE_NAME_BYTES: usize = 255;
/// Limits the memory estimate for parsed stacks, in which equal stacks are stored once.
const MAX_STACK_MEMORY_BYTES: u64 = 16 << 20;

/// The metadata files of a directory, located but not read.
pub(super) struct DirectoryFiles<'a> {
    directory: &'a Arc<TensorDirectory>,
    graph_files: Option<GraphFiles<'a>>,
}

impl<'a> DirectoryFiles<'a> {
    /// If `is_superseded`, the graph files are those of a later execution, and are ignored.
    pub fn find(directory: &'a Arc<TensorDirectory>, is_superseded: bool) -> Self {
        let graph_files = if is_superseded { None } else { GraphFiles::find(directory) };
        Self { directory, graph_files }
    }

    /// Returns the version of the graph files. The version of a step covers the other files.
    pub fn get_graph_version(&self) -> Option<u64> {
        self.graph_files.as_ref().map(|files| files.version)
    }

    /// Reads the graph and the module tree. The tree is returned separately, because it is not
    /// needed once the scope of each call is known.
    pub fn load(&self, caches: &MemoryCaches) -> (DirectoryMetadata, Construct) {
        let (graph, errors) = self.graph_files.as_ref().map(|files| files.load(caches)).unzip();
        let mut errors = errors.unwrap_or_default();
        let module_tree = parse_local_file(self.directory, Construct::FILE_NAME, Construct::parse)
            .unwrap_or_else(|error| {
                errors.push(error);
                Construct::default()
            });
        let metadata = DirectoryMetadata {
            directory: self.directory.clone(),
            graph,
            stacks: OnceLock::new(),
            stack_file_bytes: self.directory.read_version(Stacks::FILE_NAME).size,
            errors,
        };
        (metadata, module_tree)
    }
}

/// The graph, stacks and kernel arguments of one directory.
pub(super) struct DirectoryMetadata {
    directory: Arc<TensorDirectory>,
    pub graph: Option<Arc<LoadedGraph>>,
    /// Read on first use: only the details of a call need them, and the file can be very large.
    stacks: OnceLock<Result<Stacks, FileError>>,
    stack_file_bytes: u64,
    /// The errors of the graph files and the module tree.
    errors: Vec<FileError>,
}

impl DirectoryMetadata {
    pub fn get_stacks(&self) -> &Result<Stacks, FileError> {
        self.stacks
            .get_or_init(|| parse_local_file(&self.directory, Stacks::FILE_NAME, Stacks::parse))
    }

    /// Reads the attributes that `save_kernel_args` wrote for `call`. A damaged file gives no
    /// attributes, and is added to the run's damaged files.
    pub fn read_kernel_arguments(&self, call: Call<'_>) -> Map<String, Value> {
        load_kernel_arguments(&self.directory, call).unwrap_or_default()
    }

    /// Iterates over the errors of the graph files, the module tree and the stacks.
    pub fn iter_errors(&self) -> impl Iterator<Item = &FileError> {
        self.errors.iter().chain(self.get_stacks().as_ref().err())
    }

    pub fn memory_bytes(&self) -> usize {
        let stack_bytes = self.stack_file_bytes.min(MAX_STACK_MEMORY_BYTES) as usize;
        stack_bytes + self.graph.as_ref().map_or(0, |graph| graph.memory_bytes())
    }
}

/// `directory` holds the files of `call`. A missing file gives no attributes.
pub(super) fn load_kernel_arguments(
    directory: &TensorDirectory,
    call: Call<'_>,
) -> Result<Map<String, Value>, FileError> {
    let name = format!("{}.{}.json", mangle_name(call.op_type()), mangle_name(call.op_name()));
    if directory.coordinates.graph.is_none() || name.len() > MAX_FILE_NAME_BYTES {
        return Ok(Map::new());
    }
    parse_local_file(directory, &name, parse_kernel_arguments)
}

fn parse_kernel_arguments(bytes: &[u8]) -> Result<Map<String, Value>, ReadError> {
    serde_json::from_slice(bytes).map_err(|error| {
        ReadError::corrupt(message!(
            "store.kernel_arguments_invalid",
            "the kernel arguments are not valid JSON: %{cause}",
            cause = error
        ))
    })
}

/// Parses the file `name` in `directory`. A missing file gives the default value.
fn parse_local_file<T: Default>(
    directory: &TensorDirectory,
    name: &str,
    parse: fn(&[u8]) -> Result<T, ReadError>,
) -> Result<T, FileError> {
    let file = MetadataPath::new(directory.path(), name);
    let Some(content) = directory.read_metadata_file(&file, MAX_FILE_BYTES) else {
        return Ok(T::default());
    };
    content
        .and_then(|bytes| parse(&bytes))
        .map_err(|error| directory.record_metadata_error(&file, error))
}
