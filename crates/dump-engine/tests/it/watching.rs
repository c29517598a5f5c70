//! A watched volume announces and serves every change, and drops the index of deleted runs.

use crate::support::{
    Fixture, WatchedVolume, backdate_files, copy_files, overwrite_last_element, wait_until_none,
};
use dump_api::{PageQuery, TableQuery};
use dump_engine::{Engine, TaskContext};
use dump_testkit::{Dump, list_files, unpack_demo_dumps};
use std::fs;

const MEMORY_BYTES: u64 = 64 << 20;
const ADD: &str = "Add.Default_Add-op0";

#[test]
fn graph_files_that_are_copied_in_later_are_announced_and_used() {
    let volume = Dump::default();
    let copy_directory =
        |prefix| copy_files(&unpack_demo_dumps(), volume.path(), |path| path.starts_with(prefix));
    copy_directory("nan/rank_0/TinyGpt/0/2");
    backdate_files(volume.path());
    let server = WatchedVolume::start(volume.path(), MEMORY_BYTES);
    let get_source_line = || {
        let verdict = server.catalog.get_run("nan").unwrap().get_verdict(&TaskContext::default());
        verdict.unwrap().origin.unwrap().source.map(|source| source.frame.line)
    };
    server.wait_until_idle();
    assert_eq!(get_source_line(), None);

    copy_directory("nan/rank_0/graphs");
    server.wait_for_event("nan", || get_source_line() == Some(44));
}

#[test]
fn a_tensor_that_is_overwritten_in_a_quiet_directory_is_announced_without_a_request() {
    let dump = Dump::default();
    let file = dump.write_tensor(ADD, "output.0", &[1], &[1.0]);
    let short_name = file.with_file_name("12345.npy");
    fs::rename(&file, &short_name).unwrap();
    let mapping = format!("12345.npy,{}\n", file.file_name().unwrap().display());
    fs::write(file.with_file_name("mapping.csv"), mapping).unwrap();
    backdate_files(dump.path());
    let server = WatchedVolume::start(dump.path(), MEMORY_BYTES);
    server.wait_until_idle();

    overwrite_last_element(&short_name, f32::NAN);
    let run = server.catalog.list_runs().remove(0);
    server.wait_for_event(&run.get_summary().id, || run.get_summary().counts.nan == 1);
}

#[test]
fn overwritten_kernel_arguments_are_announced_and_used() {
    let dump = Dump::default();
    dump.write_call(ADD, &[], &[1.0]);
    let write_arguments = |axis: u32| {
        dump.write_file(&format!("rank_0/Net/0/0/{ADD}.json"), format!(r#"{{"axis": {axis}}}"#))
    };
    write_arguments(1);
    backdate_files(dump.path());
    let server = WatchedVolume::start(dump.path(), MEMORY_BYTES);
    server.wait_until_idle();

    write_arguments(2);
    let (run, task) = (server.catalog.list_runs().remove(0), TaskContext::default());
    // A query on the whole run has its files verified.
    run.get_verdict(&task).unwrap();
    server.wait_for_event(&run.get_summary().id, || {
        let step = run.open_step(run.get_detail().first_step.unwrap(), &task).unwrap();
        let table = step.query_tensors(&TableQuery::default(), PageQuery::default()).unwrap();
        let tensor = step.open_tensor(table.rows.items[0].tensor.location.tensor_id).unwrap();
        tensor.get_call_detail(&task).unwrap().attributes[0].value == "2"
    });
}

#[test]
fn the_index_of_a_run_that_was_deleted_between_two_processes_is_pruned() {
    type Prune = fn(&Engine, &Dump) -> Option<dump_engine::RunCatalog>;
    let start_server: Prune =
        |engine, volume| Some(engine.watch_volumes(&[volume.path().to_owned()], |_| {}).unwrap());
    let run_index_command: Prune = |engine, volume| {
        engine.index_runs(volume.path(), None, &TaskContext::default()).unwrap();
        None
    };
    for prune in [start_server, run_index_command] {
        let (volume, other_volume, fixture) = (Dump::default(), Dump::default(), Fixture::new());
        let list_index_files = || list_files(fixture.index_directory.path());
        let add_run = |volume: &Dump, name: &str| {
            let file = format!("{name}/rank_0/Net/0/0/{ADD}.0.0.1.output.0.DefaultFormat.npy");
            volume.write_file(&file, dump_testkit::encode_npy("<f4", &[], &[0; 4]));
            let indexed = fixture.open_volume(volume.path());
            fixture.engine.check_rules(&indexed, &Default::default(), None, &fixture.task).unwrap();
        };
        add_run(&volume, "kept");
        add_run(&other_volume, "elsewhere");
        let expected = list_index_files();
        add_run(&volume, "old");
        assert!(list_index_files().len() > expected.len());

        fs::remove_dir_all(volume.path().join("old")).unwrap();
        fs::remove_dir_all(other_volume.path().join("elsewhere")).unwrap();
        let engine = Engine::new(fixture.index_directory.path(), MEMORY_BYTES).unwrap();
        let catalog = prune(&engine, &volume);
        let index_root = expected[0].parent().unwrap().parent().unwrap();
        // Two runs remain, each with the index of one directory and a series.
        wait_until_none(|| {
            let count = fs::read_dir(index_root).unwrap().count();
            if count == 4 { None } else { Some(format!("{count} cache directories")) }
        });
        assert_eq!(list_index_files(), expected);
        if let Some(catalog) = catalog {
            catalog.stop(std::time::Duration::ZERO);
        }
    }
}
