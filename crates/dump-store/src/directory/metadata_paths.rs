//! The locations of the files that describe a dump's calls and configuration.

use dump_formats::msprobe::{Construct, Stacks};
use std::path::{Path, PathBuf};

pub(crate) const GRAPH_DIRECTORY: &str = "graphs";
const EXECUTION_ORDER_DIRECTORY: &str = "execution_order";
pub(crate) const CONFIG_DIRECTORY: &str = ".dump_metadata";
/// The subdirectories of a rank directory that contain metadata.
pub(crate) const RANK_METADATA_DIRECTORIES: [&str; 3] =
    [GRAPH_DIRECTORY, EXECUTION_ORDER_DIRECTORY, CONFIG_DIRECTORY];

/// The copy of the user's dump config in [`CONFIG_DIRECTORY`].
pub(crate) const DUMP_CONFIG_FILE: &str = "data_dump.json";
/// The MindSpore version and the device type in [`CONFIG_DIRECTORY`].
pub(crate) const ENVIRONMENT_FILE: &str = "config.json";
/// The call stacks and the module tree that msprobe writes into a tensor directory.
pub(crate) const HOOK_METADATA_FILES: [&str; 2] = [Stacks::FILE_NAME, Construct::FILE_NAME];

/// The location of a metadata file, which may not exist.
#[derive(Hash)]
pub(crate) struct MetadataPath {
    pub parent: PathBuf,
    pub name: String,
}

impl MetadataPath {
    pub fn new(parent: impl Into<PathBuf>, name: impl Into<String>) -> Self {
        Self { parent: parent.into(), name: name.into() }
    }

    pub fn to_path(&self) -> PathBuf {
        self.parent.join(&self.name)
    }
}

/// Returns the locations of the `.pb` file, the `.ir` file and the execution order of a graph.
pub(crate) fn get_graph_paths(rank_path: &Path, graph_id: u32) -> [MetadataPath; 3] {
    [
        (GRAPH_DIRECTORY, format!("ms_output_trace_code_graph_{graph_id}.pb")),
        (GRAPH_DIRECTORY, format!("ms_output_trace_code_graph_{graph_id}.ir")),
        (EXECUTION_ORDER_DIRECTORY, format!("ms_execution_order_graph_{graph_id}.csv")),
    ]
    .map(|(directory, name)| MetadataPath::new(rank_path.join(directory), name))
}
