//! The metadata files of all directories of one step.

use super::directory_metadata::{DirectoryFiles, DirectoryMetadata, load_kernel_arguments};
use super::graph_files::LoadedGraph;
use crate::hash::compute_hash;
use crate::run::StepInfo;
use crate::step::Step;
use crate::store::Store;
use dump_core::FileError;
use dump_core::graph::Graph;
use dump_core::model::{Call, CaptureInfo, ModuleNesting, StackFrame};
use dump_formats::describe_capture;
use dump_formats::msprobe::Construct;
use foldhash::HashMap;
use itertools::Itertools;
use serde_json::{Map, Value};
use std::sync::Arc;

/// Returns how `call` was recorded.
pub fn get_capture_info(call: Call<'_>) -> CaptureInfo<'_> {
    describe_capture(call.kind(), call.op_name(), call.recorded_phase())
}

/// Returns the error of the file that `save_kernel_args` wrote for `call`, if it is damaged.
pub fn find_kernel_argument_error(step: &Step, call: Call<'_>) -> Option<FileError> {
    load_kernel_arguments(step.get_directory(call), call).err()
}

/// The metadata files of a step, found but not read.
pub struct MetadataFiles<'a> {
    /// Changes whenever the step or one of the files does.
    pub version: u64,
    directories: Vec<DirectoryFiles<'a>>,
    /// By [`Call::part_index`]: the index in `directories`.
    directory_indices: Vec<usize>,
}

impl<'a> MetadataFiles<'a> {
    pub fn find(step: &'a StepInfo) -> Self {
        let mut directories = Vec::new();
        let mut index_by_key = HashMap::default();
        let mut directory_indices = Vec::new();
        for directory in step.iter_directories() {
            directory_indices.push(*index_by_key.entry(directory.key).or_insert_with(|| {
                directories.push(DirectoryFiles::find(directory, step.is_superseded));
                directories.len() - 1
            }));
        }
        let version = compute_hash((
            step.version,
            directories.iter().map(DirectoryFiles::get_graph_version).collect_vec(),
        ));
        Self { version, directories, directory_indices }
    }

    /// Reads the files. A damaged file is listed in [`CallMetadata::list_errors`] and otherwise
    /// treated as absent. The module trees are separate so that they can be dropped after use.
    pub fn load(&self, store: &Store) -> (CallMetadata, ModuleTrees) {
        let (directories, trees) =
            self.directories.iter().map(|files| files.load(&store.caches)).unzip();
        (
            CallMetadata { directories, directory_indices: self.directory_indices.clone() },
            ModuleTrees { trees, directory_indices: self.directory_indices.clone() },
        )
    }
}

/// The graphs, stacks and kernel arguments of one step.
pub struct CallMetadata {
    directories: Vec<DirectoryMetadata>,
    directory_indices: Vec<usize>,
}

impl CallMetadata {
    /// Returns the number of values that [`Call::part_index`] takes in the step.
    pub fn get_part_count(&self) -> usize {
        self.directory_indices.len()
    }

    /// Returns a number that is equal for the calls of one directory.
    pub fn get_directory_index(&self, call: Call<'_>) -> usize {
        self.directory_indices[call.part_index()]
    }

    fn get_directory_metadata(&self, call: Call<'_>) -> &DirectoryMetadata {
        &self.directories[self.get_directory_index(call)]
    }

    /// Returns the graph that `call` ran in, if it has files.
    pub fn get_graph(&self, call: Call<'_>) -> Option<&Arc<LoadedGraph>> {
        self.get_directory_metadata(call).graph.as_ref()
    }

    pub fn iter_graphs(&self) -> impl Iterator<Item = &Graph> {
        self.directories.iter().filter_map(|directory| Some(&directory.graph.as_ref()?.graph))
    }

    /// Returns the stack that a hook recorded for `call`, innermost frame first.
    pub fn get_recorded_stack(&self, call: Call<'_>) -> &[StackFrame] {
        self.get_directory_metadata(call)
            .get_stacks()
            .as_ref()
            .map_or(&[], |stacks| stacks.get_frames(call.op_name()))
    }

    /// Reads the attributes that `save_kernel_args` wrote for `call`.
    pub fn read_kernel_arguments(&self, call: Call<'_>) -> Map<String, Value> {
        self.get_directory_metadata(call).read_kernel_arguments(call)
    }

    pub fn list_errors(&self) -> Vec<FileError> {
        self.directories.iter().flat_map(DirectoryMetadata::iter_errors).cloned().collect()
    }

    pub fn memory_bytes(&self) -> usize {
        self.directories.iter().map(DirectoryMetadata::memory_bytes).sum()
    }
}

/// The module tree of each directory of one step.
pub struct ModuleTrees {
    trees: Vec<Construct>,
    directory_indices: Vec<usize>,
}

impl ModuleTrees {
    pub fn get_nesting(&self, call: Call<'_>) -> ModuleNesting<'_> {
        self.trees[self.directory_indices[call.part_index()]].get_nesting(call.op_name())
    }
}
