//! The options, the text and the exit status of `check` and `stats --parameters`.

use super::fixtures::{build_training, write_spike_run};
use crate::support::{Cli, Output};
use dump_testkit::{Dump, encode_npy, unpack_demo_dumps};
use serde_json::json;

/// Checks only the rules that the TOML `text` names.
fn check_rule_file(dump: &Dump, text: &str) -> Output {
    let file = dump.write_file("rules.toml", format!("defaults = false\n{text}"));
    Cli::default().run_json("check", dump.path(), &["--rules", file.to_str().unwrap()])
}

#[test]
fn the_status_is_1_only_with_a_hit() {
    for (run_name, status) in [("healthy", 0), ("perturbed", 0), ("nan", 1), ("multi-rank", 1)] {
        let output = Cli::default().run_json("check", unpack_demo_dumps().join(run_name), &[]);
        let has_hits = output.parse_json()["hits"] != json!([]);
        assert_eq!((output.status, has_hits), (status, status == 1), "{output:?}");
    }
}

#[test]
fn a_check_without_any_checked_rule_is_incomplete() {
    let output = check_rule_file(&build_training(1.0), "[rules.dead_relu]");
    assert_eq!((output.status, &output.parse_json()["checked"]), (2, &json!([])));
    assert_eq!(output.parse_json()["unchecked"][0]["rule"], "dead_relu");
}

#[test]
fn unreadable_data_without_a_hit_is_incomplete() {
    let dump = build_training(1.0);
    dump.write_tensor_file(
        "Exp.Default_Exp-op0",
        "output.0",
        "Float32",
        &encode_npy("<f4", &[4], &[0; 6]),
    );
    let output = Cli::default().run("check", dump.path(), &[]);
    assert_eq!(output.status, 2);
    assert!(output.stdout.starts_with("Incomplete"), "{output:?}");
    assert!(output.stderr.contains("Exp-op0"), "{output:?}");
}

#[test]
fn an_invalid_rules_file_or_rule_name_is_rejected() {
    let dump = build_training(1.0);
    let output = check_rule_file(&dump, "[rules.spike]\nspike_factr_gt = 3");
    assert_eq!((output.status, &*output.stdout), (2, ""));
    let expected = "rules.toml line 3: rules.spike.spike_factr_gt = 3: unknown field";
    assert!(output.stderr.contains(expected), "{output:?}");

    let output = Cli::default().run_json("check", dump.path(), &["--only", "spikes"]);
    assert!(output.status == 2 && output.stderr.contains("the rules are"), "{output:?}");
}

#[test]
fn the_selected_rules_are_checked_against_the_reference() {
    let dump = Dump::default();
    write_spike_run(&dump, "run", 100);
    let args = ["--only", "spike,drift", "--reference", dump.path().to_str().unwrap()];
    let output = Cli::default().run_json("check", dump.path(), &args);
    assert_eq!((output.status, &output.parse_json()["checked"]), (1, &json!(["drift", "spike"])));
}

#[test]
fn the_table_shows_a_finding_with_its_trigger() {
    let dump = Dump::default();
    for iteration in 0..4 {
        let batch = [if iteration == 3 { 200.0 } else { 1.0 }; 4];
        dump.select_step(0, iteration).write_call("Abs.Default_Abs-op0", &[&batch], &batch);
    }
    let table = Cli::default().run("check", dump.path(), &[]).stdout;
    let expected = "Jumps to 200 times its usual magnitude of 2, and its input.0 is already off";
    assert!(table.contains(expected), "{table}");
}

#[test]
fn parameters_are_compared_with_the_reference() {
    let (dump, reference) = (build_training(8.0), build_training(1.0));
    let args = ["--parameters", "--reference", reference.path().to_str().unwrap()];
    let rows = Cli::default().run_json("stats", dump.path(), &args).parse_json_lines();
    assert_eq!(rows.len(), 4);
    assert_eq!([&rows[3]["name"], &rows[3]["flag"]], ["fc_weight", "scaled"]);
}
