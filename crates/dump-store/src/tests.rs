//! Tests of the components together, on temporary dumps.

use crate::metadata::MetadataFiles;
use crate::{
    CHUNK_ELEMENT_COUNT, Plane, Run, StatisticsSeries, Step, Store, TaskContext, TensorReader,
    Volume,
};
use dump_core::Stat;
use dump_core::values::{Difference, Tolerance, split_into_blocks};
use dump_testkit::Dump;
use itertools::Itertools;
use std::fs;
use std::sync::Arc;
use tempfile::TempDir;

const GRAPH_FILE: &str = "rank_0/graphs/ms_output_trace_code_graph_0.pb";

/// Writes a scalar whose value is the iteration number.
fn write_iteration(dump: &Dump, iteration: u32) {
    let timestamp_us = 1_700_000_000_000_000 + u64::from(iteration);
    let name = format!("Add.Default_Add-op0.0.0.{timestamp_us}.output.0.DefaultFormat.npy");
    let bytes = dump_testkit::encode_npy("<f4", &[], &(iteration as f32).to_le_bytes());
    dump.write_file(&format!("rank_0/Net/0/{iteration}/{name}"), bytes);
}

pub(crate) fn create_store(index_directory: &TempDir) -> Arc<Store> {
    Store::new(index_directory.path(), 64 << 20).unwrap()
}

pub(crate) fn scan_run(dump: &Dump) -> Arc<Run> {
    Volume::scan(dump.path()).unwrap().runs()[0].clone()
}

fn load_first_step(store: &Store, run: &Arc<Run>) -> Step {
    store.steps.load_step(run, run.get_steps()[0].id, &TaskContext::default()).unwrap()
}

/// Checks that creating, modifying and removing each of `paths` changes the metadata version.
fn check_metadata_version(dump: &Dump, paths: &[&str]) {
    let run = scan_run(dump);
    let initial = run.compute_metadata_version();
    for path in paths {
        dump.write_file(path, "a");
        let created = run.compute_metadata_version();
        assert_ne!(created, initial, "{path}");
        let file = dump.write_file(path, "ab");
        assert_ne!(run.compute_metadata_version(), created, "{path}");
        fs::remove_file(file).unwrap();
        assert_eq!(run.compute_metadata_version(), initial, "{path}");
    }
}

#[test]
fn the_metadata_version_covers_graph_files_and_the_stored_config() {
    let dump = Dump::default();
    write_iteration(&dump, 0);
    dump.write_file("rank_1/Net/2/0/statistic.csv", "");
    check_metadata_version(
        &dump,
        &[
            GRAPH_FILE,
            "rank_1/graphs/ms_output_trace_code_graph_2.ir",
            "rank_1/execution_order/ms_execution_order_graph_2.csv",
            "rank_0/.dump_metadata/data_dump.json",
            "rank_0/.dump_metadata/config.json",
        ],
    );
}

#[test]
fn the_run_version_covers_stacks_module_trees_and_kernel_arguments() {
    let (dump, index_directory) = (Dump::default(), TempDir::new().unwrap());
    let store = create_store(&index_directory);
    write_iteration(&dump, 0);
    let run = scan_run(&dump);
    let directory = &run.directories()[0];
    let index_run = || {
        store.indexer.index_runs(std::slice::from_ref(&run), &TaskContext::default()).unwrap();
        (run.get_version(), run.get_steps()[0].version)
    };
    let is_modified =
        || store.directory_indexer.has_modified_files(directory, &directory.summary().unwrap());
    for name in ["stack.json", "construct.json", "Add.Default_Add-op0.json"] {
        let path = format!("rank_0/Net/0/0/{name}");
        dump.write_file(&path, "{}");
        let before = index_run();
        assert!(!is_modified(), "{name}");
        dump.write_file(&path, "{ }");
        assert!(is_modified(), "{name}");
        let after = index_run();
        assert!(before.0 != after.0 && before.1 != after.1, "{name}");
    }
}

#[test]
fn a_damaged_graph_is_listed_once_across_rescans_until_it_changes() {
    let dump = Dump::default();
    let index_directory = TempDir::new().unwrap();
    let store = create_store(&index_directory);
    write_iteration(&dump, 1);
    let graph_path = dump.write_file(GRAPH_FILE, [0xff; 3]);
    let mut volume = Volume::scan(dump.path()).unwrap();
    MetadataFiles::find(&load_first_step(&store, &volume.runs()[0]).info).load(&store);

    write_iteration(&dump, 0);
    volume.rescan();
    let run = &volume.runs()[0];
    assert_eq!(run.list_metadata_errors()[0].file, GRAPH_FILE);
    MetadataFiles::find(&load_first_step(&store, run).info).load(&store);
    assert_eq!(run.count_errors(), 1);

    fs::remove_file(graph_path).unwrap();
    assert_eq!(run.count_errors(), 0);
}

#[test]
fn a_step_is_loaded_from_the_dump_if_its_index_files_are_removed() {
    let dump = Dump::default();
    let index_directory = TempDir::new().unwrap();
    let store = create_store(&index_directory);
    write_iteration(&dump, 3);
    let run = scan_run(&dump);
    store.indexer.index_runs(std::slice::from_ref(&run), &TaskContext::default()).unwrap();
    fs::remove_dir_all(index_directory.path().join("v3")).unwrap();
    assert_eq!(load_first_step(&store, &run).table.records()[0].stats.get(Stat::Max), Some(3.0));
}

#[test]
fn a_series_reuses_the_index_as_its_run_grows() {
    let dump = Dump::default();
    let index_directory = TempDir::new().unwrap();
    for iteration in 0..5 {
        write_iteration(&dump, iteration);
        let store = create_store(&index_directory);
        let run = scan_run(&dump);
        let task = TaskContext::default();
        store.indexer.index_runs(std::slice::from_ref(&run), &task).unwrap();
        assert_eq!(task.progress.tensor_count.get(), 1);

        let steps: Vec<usize> = (0..=iteration as usize).collect();
        let grid = store
            .series
            .query_series(&run, &task, |series| {
                series.read_grid(&[Plane::Stat(Stat::Max)], &[0], &steps)
            })
            .unwrap();
        let expected: Vec<f64> = (0..=iteration).map(f64::from).collect();
        assert_eq!(grid.get_row(Stat::Max, 0), expected);
    }
}

#[test]
fn a_series_describes_each_tensor_as_in_its_first_step_whatever_was_indexed_before() {
    let dump = Dump::default();
    let write_tensor = |rank: u32, iteration: u32, op: &str, shape: &[u64]| {
        dump.select_step(rank, iteration).write_tensor(op, "output.0", shape, &[1.0, 2.0])
    };
    let describe_tensors = |index_directory: &TempDir, memory_bytes: u64| {
        let store = Store::new(index_directory.path(), memory_bytes).unwrap();
        let (run, task) = (scan_run(&dump), TaskContext::default());
        store.indexer.index_runs(std::slice::from_ref(&run), &task).unwrap();
        let describe = |series: &StatisticsSeries| {
            let tensors = series.tensors.iter();
            Ok(tensors
                .map(|tensor| (tensor.key, tensor.shape_hash, tensor.execution_index))
                .collect::<Vec<_>>())
        };
        store.series.query_series(&run, &task, describe).unwrap()
    };
    let reused_index = TempDir::new().unwrap();
    let check_against_new_index = || {
        // With this budget, each step has its own block.
        let expected = describe_tensors(&TempDir::new().unwrap(), 1 << 10);
        assert_eq!(describe_tensors(&reused_index, 64 << 20), expected);
    };

    let first_file = write_tensor(0, 0, "Add.Add-op0", &[2]);
    let removed_file = write_tensor(1, 0, "Neg.Neg-op0", &[2]);
    for iteration in 1..5 {
        write_tensor(0, iteration, "Add.Add-op0", &[2]);
    }
    write_tensor(1, 0, "Mul.Mul-op0", &[2]);
    check_against_new_index();
    // This step is indexed after that of rank 1, but precedes it in the series.
    write_tensor(0, 5, "Mul.Mul-op0", &[2, 1]);
    check_against_new_index();
    fs::remove_file(removed_file).unwrap();
    check_against_new_index();
    let bytes = dump_testkit::encode_npy("<f4", &[1, 2], &dump_testkit::encode_f32(&[1.0, 2.0]));
    fs::write(first_file, bytes).unwrap();
    check_against_new_index();
}

/// Writes tensors of several sizes and dtypes, of which one has a NaN and one is truncated.
fn write_side(seed: u32) -> Dump {
    let dump = Dump::default();
    dump.advance_clock_s(seed.into());
    for (index, count) in [0, 1, 5000, (1 << 20) + 77].into_iter().enumerate() {
        let mut values: Vec<f32> =
            (0..count).map(|i| (i as f32 + 0.1 * seed as f32).sin()).collect();
        let op = format!("Sin.Default_Sin-op{index}");
        let half = dump_testkit::encode_npy("<f2", &[count], &dump_testkit::encode_f16(&values));
        dump.write_tensor_file(&op, "input.0", "Float16", &half);
        values.iter_mut().skip(4500).take(1).for_each(|value| *value = f32::NAN);
        dump.write_tensor(&op, "output.0", &[count], &values);
    }
    let content = dump_testkit::encode_npy("<f4", &[2], &[0; 8]);
    let length = content.len() - seed as usize;
    dump.write_tensor_file("Neg.Default_Neg-op0", "output.0", "Float32", &content[..length]);
    dump
}

#[test]
fn indexing_two_directories_together_equals_reading_each_alone() {
    let (dumps, task) = ([write_side(1), write_side(0)], TaskContext::default());
    let tolerance = Tolerance { absolute: 0.01, relative: 0.0 };
    for is_reference_indexed in [false, true] {
        let index_directories = [(); 2].map(|()| TempDir::new().unwrap());
        let [paired_store, single_store] = index_directories.each_ref().map(create_store);
        let runs = dumps.each_ref().map(scan_run);
        if is_reference_indexed {
            paired_store.indexer.index_runs(&runs[1..], &task).unwrap();
        }
        let directories = runs.each_ref().map(|run| &*run.directories()[0]);
        paired_store.indexer.index_directory_pairs(&[directories], tolerance, &task).unwrap();
        let steps = runs.each_ref().map(|run| load_first_step(&paired_store, run));
        for (step, dump) in steps.iter().zip(&dumps) {
            let expected = load_first_step(&single_store, &scan_run(dump));
            let list_stats = |step: &Step| step.table.tensors().map(|t| t.stats).collect_vec();
            assert_eq!(list_stats(step), list_stats(&expected));
            assert_eq!(step.run.list_errors(), expected.run.list_errors());
        }

        let (opener, steps) = (&paired_store.tensors, steps.each_ref());
        let pairs = steps[0].table.tensors().zip(steps[1].table.tensors());
        let pairs = pairs.map(<[_; 2]>::from).collect_vec();
        let (truncated, readable) = pairs.split_last().unwrap();
        assert_eq!(opener.find_difference(steps, *truncated, tolerance), None);
        for &tensors in readable {
            let readers =
                [0, 1].map(|side| opener.open_tensor(steps[side], tensors[side]).unwrap());
            let [mut target, mut reference] = readers.each_ref().map(TensorReader::create_cursor);
            let mut expected = Difference::new(tolerance, 1);
            for chunk in split_into_blocks(0..target.element_count(), CHUNK_ELEMENT_COUNT) {
                let mut totals = Difference::new(tolerance, 1);
                totals.add_from_cursors([&mut target, &mut reference], chunk).unwrap();
                expected = expected.merge(totals);
            }
            assert_eq!(opener.find_difference(steps, tensors, tolerance), Some(expected));
            assert_eq!(opener.find_difference(steps, tensors, Tolerance::default()), None);
        }
    }
}
