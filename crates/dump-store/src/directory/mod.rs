//! One directory of tensors: the unit of listing, indexing and polling.

mod damaged_files;
mod file_selection;
mod metadata_paths;
mod open_directory;
mod summary;
mod tensor_directory;
mod volume_scope;
mod write_times;

pub(crate) use file_selection::FileSelection;
pub(crate) use metadata_paths::{
    CONFIG_DIRECTORY, DUMP_CONFIG_FILE, ENVIRONMENT_FILE, GRAPH_DIRECTORY, HOOK_METADATA_FILES,
    MetadataPath, RANK_METADATA_DIRECTORIES, get_graph_paths,
};
pub(crate) use open_directory::{ListedFile, Listing, OpenDirectory};
pub(crate) use summary::{DirectorySummary, LogPartRef, StoredRecords};
pub use tensor_directory::TensorDirectory;
pub(crate) use volume_scope::{VolumeScope, format_relative_path};
pub(crate) use write_times::{WriteTimes, is_restart_pause};
