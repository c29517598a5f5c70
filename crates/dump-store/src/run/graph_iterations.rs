//! The iterations in which a graph ran, which MindSpore appends to a file beside its graph files.

use crate::directory::{MetadataPath, TensorDirectory, get_graph_paths};
use dump_formats::graph::{MAX_FILE_BYTES, parse_iteration_list};
use std::path::Path;

pub(super) fn get_iteration_list_path(rank_path: &Path, graph_id: u32) -> MetadataPath {
    let [.., execution_order] = get_graph_paths(rank_path, graph_id);
    let name = format!("ms_global_execution_order_graph_{graph_id}.csv");
    MetadataPath { name, ..execution_order }
}

/// The list is empty if the volume is `directory` itself, so that no other iteration is expected.
/// An unreadable file is added to the damaged files.
pub(super) fn read_graph_iterations(directory: &TensorDirectory) -> Vec<u32> {
    let Some((rank_path, graph_id)) = directory.get_graph_location() else { return Vec::new() };
    if directory.path() == &*directory.scope.root {
        return Vec::new();
    }
    let file = get_iteration_list_path(rank_path, graph_id);
    match directory.read_metadata_file(&file, MAX_FILE_BYTES) {
        Some(Ok(bytes)) => parse_iteration_list(&bytes),
        Some(Err(error)) => {
            directory.record_metadata_error(&file, error);
            Vec::new()
        }
        None => Vec::new(),
    }
}
