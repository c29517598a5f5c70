//! Lists and copies the files of a dump.

use crate::dump::Dump;
use std::fs;
use std::path::{Path, PathBuf};

/// Returns the sorted paths of all files below `directory`. Each starts with `directory`.
pub fn list_files(directory: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in directory.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(list_files(&path));
        } else {
            files.push(path);
        }
    }
    files.sort();
    files
}

/// Copies the files below `root` whose relative paths `is_included` accepts.
pub fn copy_dump(root: &Path, is_included: impl Fn(&str) -> bool) -> Dump {
    let dump = Dump::default();
    for path in list_files(root) {
        let relative_path = path.strip_prefix(root).unwrap().to_str().unwrap();
        if is_included(relative_path) {
            dump.write_file(relative_path, fs::read(&path).unwrap());
        }
    }
    dump
}

pub fn is_graph_file(path: &str) -> bool {
    path.contains("/graphs/") || path.contains("/execution_order/")
}
