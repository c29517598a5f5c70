//! A directory of logs, indexed in parts, has the steps that one table of it would have.

use crate::tests::{create_store, scan_run};
use crate::{Store, TaskContext};
use dump_core::Stat;
use dump_testkit::{Dump, list_files};
use itertools::{Itertools, iproduct};
use std::fs;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

const HEADER: &str = "vpp_stage,name,step,norm\r\n";
const KINDS: [&str; 2] = ["grad_reduced", "param_origin"];

/// Each norm is its step. `name_length` sets the size of a line.
fn format_lines(steps: Range<u32>, name_length: usize) -> String {
    let lines = iproduct!(steps, 0..4);
    lines.map(|(step, layer)| format!("0,{layer:w>name_length$},{step},{step}\r\n")).collect()
}

fn write_log(dump: &Dump, name: &str, lines: &str) -> PathBuf {
    dump.write_file(&format!("Jan03_09-39-56-rank0-6c85b1ce/{name}.csv"), [HEADER, lines].concat())
}

fn append_text(path: &Path, text: &str) {
    fs::File::options().append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

fn list_parts(index_directory: &TempDir) -> Vec<PathBuf> {
    let mut files = list_files(index_directory.path());
    files.retain(|path| path.extension().is_some_and(|extension| extension == "log-part"));
    files
}

/// Updates the index, compares the run with one table that is built from a new index, and returns
/// the number of records that the update read.
fn check_update(dump: &Dump, index_directory: &TempDir) -> u64 {
    // With this budget, a window has about 250 calls.
    let store = Store::new(index_directory.path(), 1 << 20).unwrap();
    let (run, task) = (scan_run(dump), TaskContext::default());
    store.indexer.index_runs(std::slice::from_ref(&run), &task).unwrap();
    let read_count = task.progress.tensor_count.get();

    let (expected_run, new_index) = (scan_run(dump), TempDir::new().unwrap());
    let (directory, expected_directory) = (&run.directories()[0], &expected_run.directories()[0]);
    let indexer = &create_store(&new_index).directory_indexer;
    let table = indexer.rebuild_table(expected_directory, &task).unwrap();
    let [summary, expected] = [directory, expected_directory].map(|each| each.summary().unwrap());
    assert_eq!(summary.segments, expected.segments);
    assert_eq!((summary.digest, &summary.errors), (expected.digest, &expected.errors));
    assert!(!store.directory_indexer.has_modified_files(directory, &summary));

    let mut tensors = Vec::new();
    for step in run.get_steps().iter() {
        let step = store.steps.load_step(&run, step.id, &task).unwrap();
        tensors
            .extend(step.table.tensors().map(|tensor| (tensor.key(), tensor.stats.get(Stat::L2))));
    }
    let expected = table.tensors().map(|tensor| (tensor.key(), tensor.stats.get(Stat::L2)));
    assert_eq!(tensors, expected.collect_vec());
    read_count
}

#[test]
fn an_append_reads_only_the_new_lines_and_few_parts_accumulate() {
    let (dump, index_directory) = (Dump::default(), TempDir::new().unwrap());
    let paths =
        KINDS.map(|kind| write_log(&dump, &format!("{kind}_0-999"), &format_lines(0..300, 1)));
    assert_eq!(check_update(&dump, &index_directory), 2400);
    let mut read_counts = Vec::new();
    for step in 300..320 {
        for path in &paths {
            append_text(path, &format_lines(step..step + 1, 1));
        }
        read_counts.push(check_update(&dump, &index_directory));
    }
    // The 18th update compacts the parts of 17 steps.
    assert_eq!(read_counts, [vec![8; 17], vec![18 * 8], vec![8; 2]].concat());
    assert_eq!(list_parts(&index_directory).len(), 4);
}

#[test]
fn a_large_file_is_split_and_resumes_after_an_incomplete_line() {
    let (dump, index_directory) = (Dump::default(), TempDir::new().unwrap());
    let path = write_log(&dump, "grad_reduced_0-999", &format_lines(0..200, 4000));
    write_log(&dump, "param_origin_0-999", &format_lines(0..200, 1));
    assert_eq!(check_update(&dump, &index_directory), 1600);
    assert_eq!(list_parts(&index_directory).len(), 4);

    append_text(&path, "0,last,200,20");
    assert_eq!(check_update(&dump, &index_directory), 1);
    append_text(&path, "0\r\n");
    assert_eq!(check_update(&dump, &index_directory), 1);
}

#[test]
fn rewritten_added_and_removed_files_change_their_iterations() {
    let (dump, index_directory) = (Dump::default(), TempDir::new().unwrap());
    let mut paths = Vec::new();
    for (first, kind) in iproduct!([10, 20, 30], KINDS) {
        let name = format!("{kind}_{first}-{}", first + 9);
        paths.push(write_log(&dump, &name, &format_lines(first..first + 10, 1)));
        check_update(&dump, &index_directory);
    }
    write_log(&dump, "param_origin_20-29", &(format_lines(20..25, 2) + "invalid\r\n"));
    assert_eq!(check_update(&dump, &index_directory), 20);
    write_log(&dump, "param_origin_0-9", &format_lines(0..10, 1));
    assert_eq!(check_update(&dump, &index_directory), 40);
    for path in &paths[4..] {
        fs::remove_file(path).unwrap();
        assert_eq!(check_update(&dump, &index_directory), 0);
    }
}

#[test]
fn a_corrupt_part_is_rebuilt() {
    let (dump, index_directory) = (Dump::default(), TempDir::new().unwrap());
    write_log(&dump, "grad_reduced_0-9", &format_lines(0..10, 1));
    check_update(&dump, &index_directory);
    let path = &list_parts(&index_directory)[0];
    let original = fs::read(path).unwrap();
    for offset in [7, 20, original.len() - 1] {
        let mut corrupt = original.clone();
        corrupt[offset] ^= 0x55;
        fs::write(path, corrupt).unwrap();
        check_update(&dump, &index_directory);
        assert!(fs::read(path).unwrap() == original, "offset {offset}");
    }
}
