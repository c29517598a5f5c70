//! The prefixes that distinguish the runs of several volumes.

use crate::disk;
use std::path::{Path, PathBuf};

/// Returns the label of each volume: the last component of its canonical path if that is unique,
/// and otherwise the path as passed. A single volume has no label.
pub(super) fn create_labels(paths: &[PathBuf]) -> Vec<Option<String>> {
    if paths.len() == 1 {
        return vec![None];
    }
    let names: Vec<Option<String>> = paths.iter().map(|path| get_canonical_name(path)).collect();
    let mut labels = Vec::new();
    for (path, name) in paths.iter().zip(&names) {
        let is_unique = names.iter().filter(|other| *other == name).count() == 1;
        labels.push(Some(match name {
            Some(name) if is_unique => name.clone(),
            _ => path.to_string_lossy().into_owned(),
        }));
    }
    labels
}

fn get_canonical_name(path: &Path) -> Option<String> {
    Some(disk::canonicalize(path).ok()?.file_name()?.to_string_lossy().into_owned())
}
