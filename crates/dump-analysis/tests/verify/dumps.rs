//! Edits a copy of a recorded dump, and verifies it in process.

use dump_analysis::verify::{VerifyOptions, build_report, verify_run};
use dump_api::{Verification, VerifyQuery};
use dump_store::{Store, TaskContext, Volume};
use dump_testkit::{Dump, copy_dump, encode_f32, list_files, unpack_demo_dumps};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tempfile::TempDir;

pub fn index_volume(path: &Path) -> (Arc<Store>, Volume, TempDir) {
    let index_directory = tempfile::tempdir().unwrap();
    let store = Store::new(index_directory.path(), 64 << 20).unwrap();
    let (volume, task) = (Volume::scan(path).unwrap(), TaskContext::default());
    store.indexer.index_runs(volume.runs(), &task).unwrap();
    (store, volume, index_directory)
}

pub fn verify_selection(path: &Path, query: &VerifyQuery) -> Verification {
    let ((store, volume, _index_directory), task) = (index_volume(path), TaskContext::default());
    let options = VerifyOptions::new(query).unwrap();
    let runs = volume.runs().iter().map(|run| verify_run(&store, run, &options, &task).unwrap());
    build_report(&runs.collect::<Vec<_>>(), volume.list_all_errors())
}

pub fn verify_path(path: &Path) -> Verification {
    verify_selection(path, &VerifyQuery::default())
}

/// Copies the files of the demo run `name` whose path `is_included` accepts.
pub fn copy_demo(name: &str, is_included: impl Fn(&str) -> bool) -> Dump {
    copy_dump(&unpack_demo_dumps().join(name), is_included)
}

/// Returns the first file whose path contains all of `parts`.
pub fn find_file(dump: &Dump, parts: &[&str]) -> PathBuf {
    let mut files = list_files(dump.path());
    files.sort();
    let matches = |path: &PathBuf| parts.iter().all(|part| path.to_str().unwrap().contains(part));
    dump.path().join(files.into_iter().find(matches).unwrap())
}

/// Returns the header and the values of a float32 npy file.
pub fn read_tensor(path: &Path) -> (Vec<u8>, Vec<f32>) {
    let mut header = fs::read(path).unwrap();
    let data =
        header.split_off(header.iter().skip(10).position(|&byte| byte == b'\n').unwrap() + 11);
    (header, data.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
}

pub fn edit_tensor(path: &Path, edit: impl FnOnce(&mut [f32])) {
    let (header, mut values) = read_tensor(path);
    edit(&mut values);
    fs::remove_file(path).unwrap();
    fs::write(path, [header, encode_f32(&values)].concat()).unwrap();
}
