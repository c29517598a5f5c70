//! Which directories form a run, and which entries beside a dump are ignored.

use crate::support::{Cli, read_stats_rows};
use dump_testkit::{Dump, copy_dump, encode_npy, list_files, unpack_demo_dumps};
use serde_json::json;
use std::os::unix::fs::symlink;

const TENSOR_FILE: &str = "Add.Default_Add-op0.2.7.1700000000000000.output.0.ND.npy";

#[test]
fn node_directories_are_one_run_and_separate_jobs_are_not() {
    let cases: [(&[&str], &[&str]); 8] = [
        (&["node0/rank_0", "node1/rank_8"], &["job", "job"]),
        (&["10.0.0.1/dump/rank_0", "10.0.0.2/dump/rank_1"], &["job", "job"]),
        (&["a/rank_0", "a/rank_1", "b/rank_2", "b/rank_3"], &["job/a", "job/a", "job/b", "job/b"]),
        (&["node0/rank_0", "node1/rank_1", "old/rank_0"], &["job", "job", "job/old"]),
        (&["node0/rank_0", "node1/rank_0"], &["job/node0", "job/node1"]),
        (&["try0/rank_0", "try1/rank_1"], &["job/try0", "job/try1"]),
        (&["a/rank_0", "a/rank_1", "b/rank_4", "b/rank_5"], &["job/a", "job/a", "job/b", "job/b"]),
        (
            &["node0/a/rank_0", "node1/a/rank_1", "node0/b/rank_0", "node1/b/rank_1"],
            &["job/node0/a", "job/node0/a", "job/node0/b", "job/node0/b"],
        ),
    ];
    for (rank_paths, expected_runs) in cases {
        let dump = Dump::default();
        for rank_path in rank_paths {
            let path = format!("job/{rank_path}/Net/0/0/{TENSOR_FILE}");
            dump.write_file(&path, encode_npy("<f4", &[], &[0; 4]));
        }
        let expected: Vec<_> = expected_runs.iter().map(|run| json!([run])).collect();
        assert_eq!(read_stats_rows(dump.path(), &["run"]), expected, "{rank_paths:?}");
    }
}

#[test]
fn verl_stages_are_in_the_order_of_a_training_step() {
    let dump = Dump::default();
    let stages = ["actor_compute_log_prob", "ref_compute_log_prob", "actor_update"];
    for (position, stage) in stages.iter().enumerate() {
        let tensor = json!({"type": "torch.Tensor", "shape": [], "Max": position});
        let report = json!({"data": {"Torch.add.0.forward": {"output": [tensor]}}});
        dump.write_file(&format!("step_5/{stage}/step0/rank0/dump.json"), report.to_string());
    }
    assert_eq!(
        read_stats_rows(dump.path(), &["iteration", "max"]),
        [json!([5, 0.0]), json!([5, 1.0]), json!([5, 2.0])]
    );
}

#[test]
fn monitor_v2_rank_directories_are_one_run() {
    let dump = Dump::default();
    for rank in 0..2 {
        let csv = "step,module_name,scope,norm\n3,w,reduced,1\n";
        dump.write_file(&format!("job/rank_{rank}/weight_grad_step3-5.csv"), csv);
    }
    assert_eq!(
        read_stats_rows(dump.path(), &["run", "rank", "iteration"]),
        [json!(["job", 0, 3]), json!(["job", 1, 3])]
    );
}

#[test]
fn entries_that_are_no_part_of_a_dump_change_no_result() {
    let dump = copy_dump(&unpack_demo_dumps().join("healthy"), |_| true);
    let run_commands = || {
        ["diagnose", "check", "stats"].map(|command| {
            let output = Cli::default().run_json(command, dump.path(), &[]);
            (output.status, output.stdout, output.stderr)
        })
    };
    let expected = run_commands();
    assert!(expected.iter().all(|(status, ..)| *status == 0));

    for file in list_files(dump.path()) {
        let file = file.strip_prefix(dump.path()).unwrap_or(&file);
        let (directory, name) = (file.parent().unwrap().display(), file.file_name().unwrap());
        let name = name.display();
        dump.write_file(&format!("__MACOSX/{directory}/._{name}"), "AppleDouble");
        for temporary_name in [format!("._{name}"), format!(".{name}.Xa9f2Q"), format!("{name}~")] {
            dump.write_file(&format!("./{directory}/{temporary_name}"), "partial");
        }
    }
    let unrelated_files = [
        ".DS_Store",
        "ckpt/step100/rank0/model.ckpt",
        "step100/rank0/model.ckpt",
        "logs/statistics.csv",
        "rank_0/worker.log",
        "rank_0/@eaDir/0/9/SYNOINDEX",
    ];
    for path in unrelated_files {
        dump.write_file(path, "unrelated\n");
    }
    let data_set = Dump::default();
    symlink(data_set.path(), dump.path().join("imagenet")).unwrap();
    symlink(data_set.path(), dump.path().join("logs/train_data")).unwrap();
    assert_eq!(run_commands(), expected);
}

#[test]
fn a_link_that_may_lead_to_a_run_is_reported() {
    let (dump, outside) = (Dump::default(), Dump::default());
    let run_stats = || Cli::default().run("stats", dump.path(), &[]);
    symlink(outside.path(), dump.path().join("data")).unwrap();
    assert!(run_stats().stderr.contains("data: a link"));
    dump.write_file(
        &format!("first/rank_0/Net/0/0/{TENSOR_FILE}"),
        encode_npy("<f4", &[], &[0; 4]),
    );
    assert_eq!(run_stats().status, 0);
    symlink(outside.path(), dump.path().join("second")).unwrap();
    assert!(run_stats().stderr.contains("second: a link"));
}
