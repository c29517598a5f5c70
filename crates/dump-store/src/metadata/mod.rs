//! Reads what a dump records about its calls besides their tensors: graph files, stacks, module
//! trees and kernel arguments. dump-graph interprets them.

mod directory_metadata;
mod graph_files;
mod step_metadata;

pub use graph_files::LoadedGraph;
pub use step_metadata::{
    CallMetadata, MetadataFiles, ModuleTrees, find_kernel_argument_error, get_capture_info,
};
