//! The verdicts on dumps that lack data, and on complete dumps that only appear to.

use crate::support::Fixture;
use crate::verdicts::{
    assert_incomplete, assert_success, check_path, compare_exactly, diagnose_path, get_diagnosis,
    list_timestamps, parse_tensor_path,
};
use dump_api::{MapQuery, StepState};
use dump_engine::Status;
use dump_testkit::script::create_scripted_dump;
use dump_testkit::{Dump, copy_dump, encode_npy, unpack_demo_dumps};
use itertools::Itertools;
use std::fs;
use std::path::PathBuf;

const STORED_CONFIG: &str = "rank_0/.dump_metadata/data_dump.json";
const ITERATION_LIST: &str = "rank_0/execution_order/ms_global_execution_order_graph_0.csv";

fn get_demo(name: &str) -> PathBuf {
    unpack_demo_dumps().join(name)
}

/// Copies a demo run with the tensor files whose iteration and timestamp `is_kept` accepts.
fn copy_demo(name: &str, is_kept: impl Fn(u32, u64) -> bool) -> Dump {
    copy_dump(&get_demo(name), |path| {
        parse_tensor_path(path).is_none_or(|(iteration, time_us)| is_kept(iteration, time_us))
    })
}

/// Copies a demo run as if its job was killed after the first `file_count` files.
fn copy_first_files(name: &str, file_count: usize) -> Dump {
    let end_us = list_timestamps(&get_demo(name), 0)[file_count];
    let dump = copy_demo(name, |_, time_us| time_us < end_us);
    dump.write_file(ITERATION_LIST, "0\n");
    dump
}

fn edit_config(dump: &Dump, from: &str, to: &str) {
    let text = fs::read_to_string(dump.path().join(STORED_CONFIG)).unwrap();
    assert!(text.contains(from), "{text}");
    dump.write_file(STORED_CONFIG, text.replace(from, to));
}

/// Returns the script of a hooked training step: forward, backward and update of two layers.
fn list_eager_calls() -> [&'static str; 6] {
    [
        "Functional.linear.0.forward 1 > 2",
        "Functional.linear.1.forward 2 > 3",
        "Functional.linear.1.backward 4 > 5",
        "Functional.linear.0.backward 5 > 6",
        "Tensor.add_.0.forward 7 > 8",
        "Tensor.add_.1.forward 9 > 10",
    ]
}

/// Writes the first `call_count` calls of [`list_eager_calls`] in each rank and iteration.
fn write_eager_steps(steps: &[(u32, u32, usize)]) -> Dump {
    let mut scripts = steps.iter().map(|&(rank, iteration, call_count)| {
        format!("@{rank}.{iteration}; {}", list_eager_calls()[..call_count].join("; "))
    });
    create_scripted_dump(&scripts.join("; "))
}

#[test]
fn a_run_that_was_killed_after_four_files_is_not_identical_to_a_whole_one() {
    let (killed, healthy) = (copy_first_files("perturbed", 4), get_demo("healthy"));
    assert_incomplete(compare_exactly(killed.path(), &healthy), "ends early");
    assert_incomplete(compare_exactly(&healthy, killed.path()), "lacks iteration 1-3");
    assert_incomplete(check_path(killed.path(), &[]), "ends early");

    let bare = copy_dump(killed.path(), |path| path.ends_with(".npy"));
    assert_incomplete(compare_exactly(bare.path(), &healthy), "ends early");
}

#[test]
fn each_run_of_a_volume_has_its_own_coverage() {
    let reference = create_scripted_dump("Abs -1 > 1");
    let compare_with = |other: Dump| {
        let volume = Dump::default();
        fs::rename(copy_dump(reference.path(), |_| true).path(), volume.path().join("good"))
            .unwrap();
        fs::rename(other.path(), volume.path().join("other")).unwrap();
        compare_exactly(volume.path(), reference.path())
    };
    assert_success(compare_with(copy_dump(reference.path(), |_| true)));
    assert_incomplete(
        compare_with(create_scripted_dump("@2.0; Abs -1 > 5; @3.0; Abs -1 > 5")),
        "other: The reference lacks iteration 0 of rank 2-3",
    );
    let empty = Dump::default();
    fs::create_dir_all(empty.path().join("rank_0/Net/0/0")).unwrap();
    assert_incomplete(compare_with(empty), "other: There is no data for rank 0");
}

#[test]
fn a_truncated_file_without_a_counterpart_makes_a_comparison_incomplete() {
    let [target, reference] = [(); 2].map(|()| create_scripted_dump("Abs -1 > 1; Neg 1 > -1"));
    assert_success(compare_exactly(target.path(), reference.path()));
    let bytes = encode_npy("<f4", &[4], &[0; 6]);
    target.write_tensor_file("Exp.Default_Exp-op0", "output.0", "Float32", &bytes);
    assert_incomplete(compare_exactly(target.path(), reference.path()), "could not be read: 1");
}

#[test]
fn a_check_is_incomplete_if_no_rule_or_a_named_rule_reaches_no_verdict() {
    let healthy = get_demo("healthy");
    assert_success(check_path(&healthy, &["overflow"]));
    assert_incomplete(check_path(&healthy, &["drift"]), "No rule could be checked");
    assert_incomplete(check_path(&healthy, &["overflow", "drift"]), "The rule drift");
}

#[test]
fn the_graph_files_show_that_an_only_iteration_is_partial() {
    let dump = copy_first_files("nan", 20);
    assert_incomplete(diagnose_path(dump.path()), "kernels are missing");
    fs::remove_file(dump.path().join(STORED_CONFIG)).unwrap();
    assert_incomplete(diagnose_path(dump.path()), "kernels are missing");
}

#[test]
fn other_iterations_show_that_a_middle_one_is_partial() {
    let end_us = list_timestamps(&get_demo("healthy"), 1)[10];
    let dump = copy_demo("healthy", |iteration, time_us| iteration != 1 || time_us < end_us);
    assert_incomplete(diagnose_path(dump.path()), "Iteration 1 of rank 0 ends early");

    let fixture = Fixture::new();
    let run = fixture.engine.list_runs(&fixture.open_volume(dump.path())).remove(0);
    let map = run.get_health_map(&MapQuery::default(), &fixture.task).unwrap();
    let is_incomplete = |cell: &Option<(StepState, u32)>| cell.unwrap().0 == StepState::Incomplete;
    assert_eq!(map.cells[0].iter().positions(is_incomplete).collect_vec(), [1]);
}

#[test]
fn other_steps_or_ranks_show_that_an_eager_step_is_partial() {
    for steps in [[(0, 0, 6), (0, 1, 1)], [(0, 0, 6), (0, 1, 4)], [(0, 0, 6), (1, 0, 3)]] {
        assert_incomplete(diagnose_path(write_eager_steps(&steps).path()), "ends early");
    }
}

#[test]
fn gradient_accumulation_and_evaluation_are_no_gaps() {
    for call_counts in [[4, 6, 4], [6, 4, 6], [6, 2, 6], [2, 6, 2]] {
        let steps = (0..).zip(call_counts).map(|(iteration, count)| (0, iteration, count));
        assert_success(diagnose_path(write_eager_steps(&steps.collect_vec()).path()));
    }
}

#[test]
fn a_last_step_with_a_whole_forward_pass_and_no_autograd_is_an_evaluation() {
    let diagnose_last_step = |call_count, requires_grad| {
        let dump = write_eager_steps(&[(0, 0, 6), (0, 1, call_count)]);
        for (iteration, requires_grad) in [(0, true), (1, requires_grad)] {
            let path = format!("step{iteration}/rank0/dump.json");
            let text = fs::read_to_string(dump.path().join(&path)).unwrap();
            let members = format!(r#""requires_grad": {requires_grad}, "Max""#);
            dump.write_file(&path, text.replace(r#""Max""#, &members));
        }
        diagnose_path(dump.path())
    };
    assert_success(diagnose_last_step(2, false));
    assert_incomplete(diagnose_last_step(2, true), "ends early");
    assert_incomplete(diagnose_last_step(1, false), "ends early");
}

#[test]
fn an_iteration_that_ran_is_missing_unless_the_config_excludes_it() {
    let dump = copy_demo("nan", |iteration, _| iteration < 2);
    assert_incomplete(diagnose_path(dump.path()), "Iteration 2-3 of rank 0 is missing");
    assert_success(diagnose_path(&dump.path().join("rank_0/TinyGpt/0/1")));
    edit_config(&dump, r#""all""#, r#""0-1""#);
    assert_success(diagnose_path(dump.path()));
    assert_success(compare_exactly(dump.path(), &get_demo("nan")));
}

#[test]
fn a_dump_of_selected_kernels_is_complete() {
    let dump = copy_dump(&get_demo("healthy"), |path| {
        parse_tensor_path(path).is_none() || path.contains("/0/0/Gather.")
    });
    edit_config(&dump, r#""all""#, r#""0""#);
    assert_incomplete(diagnose_path(dump.path()), "kernels are missing");
    edit_config(&dump, r#""dump_mode": 0"#, r#""dump_mode": 1"#);
    edit_config(&dump, r#""kernels": []"#, r#""kernels": ["Gather"]"#);
    assert_success(diagnose_path(dump.path()));
    assert_success(compare_exactly(dump.path(), &get_demo("healthy")));
}

#[test]
fn a_transfer_shows_that_the_highest_rank_is_missing() {
    let stages = [
        "@0.0; Distributed.send.0.forward 1 | int 1 >",
        "@1.0; Distributed.recv.0.forward int 0 > 1; Distributed.send.0.forward 1 | int 2 >",
        "@2.0; Distributed.recv.0.forward int 1 > 1",
    ];
    assert_success(diagnose_path(create_scripted_dump(&stages.join("; ")).path()));
    let dump = create_scripted_dump(&stages[..2].join("; "));
    assert_incomplete(diagnose_path(dump.path()), "These ranks are not in the dump: 2.");
    let coverage = get_diagnosis(dump.path()).1.verdict.coverage;
    assert_eq!((coverage.read, coverage.steps), (2, 3));
}

#[test]
fn a_sampled_dump_is_never_clean_and_its_origin_is_a_guess() {
    let [healthy, nan] = ["healthy", "nan"].map(|name| {
        let dump = copy_demo(name, |_, _| true);
        edit_config(&dump, r#""trans_flag": true"#, r#""trans_flag": true, "sample_mode": 1"#);
        dump
    });
    assert_incomplete(diagnose_path(healthy.path()), "at most 100 elements");
    assert_incomplete(compare_exactly(healthy.path(), healthy.path()), "at most 100 elements");
    let (status, diagnosis) = get_diagnosis(nan.path());
    assert_eq!(status, Status::Finding);
    assert!(diagnosis.verdict.origin.unwrap().is_uncertain);
}

#[test]
fn max_and_min_alone_rule_out_a_nan_only_from_mindspore_2_5() {
    let diagnose_release = |version: &str, mean_title: &str| {
        let dump = Dump::default();
        dump.write_file(
            "rank_0/Net/0/0/statistic.csv",
            format!("Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape,Max Value,Min Value,{mean_title}\n\
             Abs,Default_Abs-op0,0,0,1700000000000000,output,0,80000,float32,\"(20000)\",2,1,1.5\n"),
        );
        let environment = format!(r#"{{"device_target":"Ascend","ms_version":"{version}"}}"#);
        dump.write_file("rank_0/.dump_metadata/config.json", environment);
        diagnose_path(dump.path())
    };
    assert_incomplete(diagnose_release("2.4.10", "Note"), "only max and min");
    assert_incomplete(diagnose_release("2.3.1", "Avg Value"), "only max and min");
    assert_success(diagnose_release("2.4.10", "Avg Value"));
    assert_success(diagnose_release("2.5.0", "Note"));
}
