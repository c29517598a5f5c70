//! Which execution of a job gives the verdict.

use crate::support::Fixture;
use crate::verdicts::{
    assert_incomplete, assert_success, check_path, compare_exactly, diagnose_path, get_diagnosis,
    parse_tensor_path,
};
use dump_api::{MapQuery, StepState};
use dump_core::config::Device;
use dump_engine::Status;
use dump_testkit::script::{create_scripted_dump, write_script};
use dump_testkit::{Dump, copy_dump, encode_f32, encode_npy, list_files, unpack_demo_dumps};
use itertools::Itertools;
use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

const DAY_US: u64 = 86_400_000_000;

/// Sets the modification time of `path` to `age_s` seconds before a fixed time.
fn set_age(path: &Path, age_s: u64) {
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000 - age_s);
    File::open(path).unwrap().set_modified(time).unwrap();
}

/// Returns the `nan` run, into which the `healthy` script ran a day later.
fn create_fixed_rerun() -> Dump {
    let dump = copy_dump(&unpack_demo_dumps().join("nan"), |_| true);
    let healthy = unpack_demo_dumps().join("healthy");
    for file in list_files(&healthy) {
        let mut path = file.strip_prefix(&healthy).unwrap().to_str().unwrap().to_owned();
        if let Some((_, time_us)) = parse_tensor_path(&path) {
            path = path.replace(&time_us.to_string(), &(time_us + DAY_US).to_string());
        }
        dump.write_file(&path, fs::read(file).unwrap());
    }
    dump
}

#[test]
fn a_fixed_rerun_gives_every_verdict_and_the_earlier_origin_is_listed_without_a_line() {
    let (dump, healthy) = (create_fixed_rerun(), unpack_demo_dumps().join("healthy"));
    let (status, diagnosis) = get_diagnosis(dump.path());
    assert_eq!(status, Status::Success);
    let [earlier] = &diagnosis.other_origins[..] else { panic!("{diagnosis:?}") };
    assert_eq!((&*earlier.location.op_type, earlier.location.execution), ("Exp", 0));
    assert!(earlier.source.is_none());
    assert_success(check_path(dump.path(), &["overflow"]));
    assert_success(compare_exactly(dump.path(), &healthy));

    let Fixture { engine, task, .. } = &Fixture::new();
    let open_run = |path| engine.list_runs(&engine.open_volume(path, task).unwrap()).remove(0);
    let run = open_run(dump.path());
    assert_eq!(run.get_detail().first_step.unwrap().execution, 1);
    let has_origin = |execution| {
        let map = run.get_health_map(&MapQuery { execution, columns: None }, task).unwrap();
        map.cells[0].iter().flatten().any(|&(state, _)| state == StepState::Origin)
    };
    assert!(!has_origin(None) && has_origin(Some(0)));

    let config = run.get_stored_config().text.unwrap();
    let [selected, expected] = [run, open_run(&healthy)]
        .map(|run| run.count_selection(&config, Device::Cpu, task).unwrap().selected);
    assert_eq!(selected, expected);
}

#[test]
fn a_rank_that_joins_in_the_second_execution_belongs_to_it() {
    let dump = create_scripted_dump("Abs 1 > 1; @0.1; Abs 1 > 1");
    let script = "@0.0; Abs 1 > 1; @1.0; Log -1 > nan";
    write_script(dump.advance_clock_s(60), script, true);
    let origin = get_diagnosis(dump.path()).1.verdict.origin.unwrap();
    assert_eq!(origin.location.step_id.to_string(), "r1-i0-e1");
}

#[test]
fn the_latest_process_is_found_by_time_and_not_by_its_id() {
    let dump = Dump::default();
    for (process, value, age_s) in [("proc900", "nan", 3600), ("proc100", "1", 0)] {
        let source = create_scripted_dump(&format!("Torch.log.0.forward 2 > {value}"));
        let bytes = fs::read(source.path().join("step0/rank0/dump.json")).unwrap();
        set_age(&dump.write_file(&format!("step0/{process}/dump.json"), bytes), age_s);
    }
    assert_success(diagnose_path(dump.path()));
    assert_eq!(get_diagnosis(dump.path()).1.other_origins.len(), 1);
}

#[test]
fn processes_in_unknown_order_are_never_clean_if_one_has_an_origin() {
    let write_processes = |values: [&str; 2]| {
        let dump = Dump::default();
        for (process, value) in ["proc100", "proc900"].into_iter().zip(values) {
            let source = create_scripted_dump(&format!("Torch.log.0.forward 2 > {value}"));
            let bytes = fs::read(source.path().join("step0/rank0/dump.json")).unwrap();
            set_age(&dump.write_file(&format!("step0/{process}/dump.json"), bytes), 60);
        }
        dump
    };
    assert_success(diagnose_path(write_processes(["1", "1"]).path()));
    assert_incomplete(diagnose_path(write_processes(["nan", "1"]).path()), "which ran last");
    let (_, diagnosis) = get_diagnosis(write_processes(["1", "nan"]).path());
    assert!(diagnosis.verdict.origin.unwrap().is_uncertain);
}

/// Writes one msprobe step for each output value and age in seconds.
fn write_aged_steps(steps: &[(&str, u64)]) -> Dump {
    let scripts = steps.iter().enumerate();
    let mut scripts =
        scripts.map(|(index, (value, _))| format!("@0.{index}; Torch.log.0.forward 2 > {value}"));
    let dump = create_scripted_dump(&scripts.join("; "));
    for (index, &(_, age_s)) in steps.iter().enumerate() {
        set_age(&dump.path().join(format!("step{index}/rank0/dump.json")), age_s);
    }
    dump
}

#[test]
fn the_steps_that_a_shorter_rerun_leaves_give_no_origin_and_no_clean_verdict() {
    let dump = write_aged_steps(&[("1", 70), ("1", 60), ("1", 3600), ("nan", 3590)]);
    let gap = "Iteration 2-3 of rank 0 is older than the rest";
    assert_incomplete(diagnose_path(dump.path()), gap);
    assert_incomplete(check_path(dump.path(), &["overflow"]), gap);
    assert_incomplete(compare_exactly(dump.path(), dump.path()), gap);
    assert_eq!(get_diagnosis(dump.path()).1.other_origins[0].location.iteration, Some(3));

    assert_success(diagnose_path(write_aged_steps(&[("1", 60), ("1", 3600)]).path()));
    for steps in [[("nan", 60), ("1", 3600)], [("1", 60), ("nan", 61)], [("1", 3600), ("nan", 60)]]
    {
        assert_eq!(diagnose_path(write_aged_steps(&steps).path()).0, Status::Finding);
    }
}

#[test]
fn a_tensor_file_without_an_entry_counts_only_if_it_is_not_older_than_the_step() {
    let diagnose_with_age = |age_s| {
        let dump = write_aged_steps(&[("1", 60)]);
        let path = "step0/rank0/dump_tensor_data/Torch.sqrt.0.forward.output.0.npy";
        set_age(&dump.write_file(path, encode_npy("<f4", &[1], &encode_f32(&[f32::NAN]))), age_s);
        diagnose_path(dump.path()).0
    };
    assert_eq!(diagnose_with_age(3600), Status::Incomplete);
    assert_eq!(diagnose_with_age(50), Status::Finding);
}

#[test]
fn a_monitor_that_starts_in_january_follows_one_that_started_in_december() {
    let dump = Dump::default();
    for (start, norm) in [("Dec31_23-00-00", "nan"), ("Jan01_01-00-00", "1.5")] {
        dump.write_file(
            &format!("{start}-rank0-726c0094/grad_reduced_0-0.csv"),
            format!("vpp_stage,name,step,norm\n0,fc.weight,0,{norm}\n"),
        );
    }
    assert_success(diagnose_path(dump.path()));
    assert_eq!(get_diagnosis(dump.path()).1.other_origins.len(), 1);
}
