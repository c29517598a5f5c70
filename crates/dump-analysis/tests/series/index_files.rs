//! A check gives the same result after the index of a series is extended or repaired.

use crate::fixtures::write_monitor_run;
use crate::support::{NO_HITS, Session, format_hits};
use dump_analysis::rules::Rules;
use dump_api::CheckReport;
use dump_testkit::{Dump, list_files};
use std::fs;
use std::path::PathBuf;
use tempfile::TempDir;

const SPIKE_HITS: [&str; 1] = ["spike 70 layers.1.weight"];

fn write_spike_run(dump: &Dump, step_count: u32) {
    let get_factor = |layer, step| if (layer, step) == (1, 70) { 50.0 } else { 1.0 };
    write_monitor_run(dump, "run", 0, 0..step_count, get_factor);
}

fn check_with_index(dump: &Dump, index: &TempDir) -> CheckReport {
    Session::open_with_index(dump.path(), index.path()).check(&Rules::default())
}

fn list_index_files(index: &TempDir, extension: &str) -> Vec<PathBuf> {
    let mut files = list_files(index.path());
    files.retain(|file| file.extension().is_some_and(|actual| actual == extension));
    files
}

#[test]
fn a_growing_run_keeps_its_first_block_and_adds_few() {
    let (dump, index) = (Dump::default(), TempDir::new().unwrap());
    let mut first_block = None;
    for step_count in 200..216 {
        write_spike_run(&dump, step_count);
        assert_eq!(format_hits(&check_with_index(&dump, &index)), SPIKE_HITS);
        let blocks = list_index_files(&index, "block");
        let first_block = first_block.get_or_insert_with(|| blocks[0].clone());
        assert!(blocks.contains(first_block) && blocks.len() <= 5, "{blocks:?}");
    }
}

#[test]
fn a_rewritten_step_is_read_again() {
    let (dump, index) = (Dump::default(), TempDir::new().unwrap());
    write_spike_run(&dump, 200);
    assert_eq!(format_hits(&check_with_index(&dump, &index)), SPIKE_HITS);
    write_monitor_run(&dump, "run", 0, 0..200, |_, _| 1.0);
    let report = check_with_index(&dump, &index);
    assert_eq!(format_hits(&report), NO_HITS);
    assert!(report.file_errors.is_empty());
}

#[test]
fn a_corrupted_or_truncated_file_is_rebuilt() {
    let (dump, index) = (Dump::default(), TempDir::new().unwrap());
    write_spike_run(&dump, 200);
    let expected = check_with_index(&dump, &index);
    for extension in ["block", "names"] {
        let file = &list_index_files(&index, extension)[0];
        let original = fs::read(file).unwrap();
        for offset in [0, 20, original.len() / 2, original.len() - 1] {
            let mut corrupted = original.clone();
            corrupted[offset] ^= 0x55;
            for content in [&corrupted[..], &original[..offset]] {
                fs::write(file, content).unwrap();
                assert_eq!(check_with_index(&dump, &index), expected);
                assert!(fs::read(file).unwrap() == original, "{extension}, offset {offset}");
            }
        }
    }
}
