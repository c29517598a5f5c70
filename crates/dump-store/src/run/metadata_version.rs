//! Detects changes to the metadata files of a run.

use super::graph_iterations::get_iteration_list_path;
use super::stored_config::list_config_directories;
use crate::directory::{DUMP_CONFIG_FILE, ENVIRONMENT_FILE, TensorDirectory, get_graph_paths};
use crate::disk::FileVersion;
use crate::hash::compute_hash;
use itertools::Itertools;
use std::path::Path;
use std::sync::Arc;

pub(super) fn compute_metadata_version(
    run_root: &Path,
    directories: &[Arc<TensorDirectory>],
) -> u64 {
    let mut versions = Vec::new();
    if let Some(first_directory) = directories.first() {
        for parent in list_config_directories(run_root, first_directory) {
            for name in [DUMP_CONFIG_FILE, ENVIRONMENT_FILE] {
                versions.push(FileVersion::from_target(&parent.join(name)).hash);
            }
        }
    }
    // All iterations of a graph share its files.
    let graph_locations = directories.iter().filter_map(|directory| directory.get_graph_location());
    for (rank_path, graph_id) in graph_locations.unique() {
        let iteration_list = get_iteration_list_path(rank_path, graph_id);
        for file in get_graph_paths(rank_path, graph_id).into_iter().chain([iteration_list]) {
            versions.push(FileVersion::from_target(&file.to_path()).hash);
        }
    }
    compute_hash(versions)
}
