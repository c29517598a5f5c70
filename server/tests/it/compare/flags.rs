//! Each flag reaches the comparison, and the outcome determines the exit status.

use super::support::{RunPair, run_compare};
use dump_testkit::{Dump, encode_f32, encode_npy, script, unpack_demo_dumps};

#[test]
fn flags_change_the_outcome_and_the_exit_status() {
    const FAULT: &str = "A 1 > 1; B 1 > 2.1/2 4; C 2.1/2 4 > 2.1/2 4";
    const ROUNDING: &str = "A 1 > 2.0000005/2 4";
    const RENAMED: &str = "new:A/old:A 1 > 1";
    let (rerun, directory) = (script::create_scripted_dump(FAULT), Dump::default());
    let map = directory.write_file("map.toml", "new = 'old'");
    let cases: [(&str, &[&str], &str, i32); 14] = [
        (ROUNDING, &[], "close", 0),
        (ROUNDING, &["--exact"], "diverged", 1),
        (FAULT, &[], "diverged", 1),
        (FAULT, &["--memory", "1MiB"], "diverged", 1),
        (FAULT, &["--rtol", "0.06"], "close", 0),
        (FAULT, &["--rtol", "0.04"], "diverged", 1),
        (FAULT, &["--atol", "0.11"], "close", 0),
        (FAULT, &["--rtol", "0.03", "--atol", "0.05"], "close", 0),
        (FAULT, &["--only", "^a$"], "identical", 0),
        (FAULT, &["--only", "nothing"], "incomplete", 2),
        (FAULT, &["--ignore", "^b$", "--ignore", "^c$"], "identical", 0),
        (FAULT, &["--noise", rerun.path().to_str().unwrap()], "close", 0),
        (RENAMED, &[], "incomplete", 2),
        (RENAMED, &["--map", map.to_str().unwrap()], "identical", 0),
    ];
    for (script, flags, outcome, status) in cases {
        let output =
            RunPair::from_script(script).run_compare(&[flags, &["--format", "json"]].concat());
        assert!(
            output.status == status && output.parse_json()["outcome"] == outcome,
            "{flags:?}: {output:?}"
        );
    }
}

#[test]
fn two_files_are_compared_whatever_their_names() {
    let directory = Dump::default();
    let write = |name: &str, value: f32| {
        directory.write_file(name, encode_npy("<f4", &[1], &encode_f32(&[value])))
    };
    let reference = write("old.npy", 1.0);
    assert_eq!(run_compare(&write("equal.npy", 1.0), &reference, &[]).status, 0);
    assert_eq!(run_compare(&write("other.npy", 2.0), &reference, &[]).status, 1);
}

#[test]
fn invalid_arguments_are_rejected_with_the_reason() {
    let runs = RunPair::from_script("A 1 > 1");
    let cases = [
        (["--rtol", "-1"], "rtol must be a finite number >= 0, got -1"),
        (["--only", "("], "unclosed"),
        (["--map", "absent.toml"], "absent.toml"),
    ];
    for (flags, expected) in cases {
        let output = runs.run_compare(&flags);
        assert!(output.status == 2 && output.stderr.contains(expected), "{output:?}");
    }
    let output = run_compare(&unpack_demo_dumps().join("nan"), &unpack_demo_dumps(), &[]);
    assert!(output.status == 2 && output.stderr.contains("holds 4 runs"), "{output:?}");
}
