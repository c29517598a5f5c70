//! Faults that cross ranks, in msprobe's statistics and in kernel dumps.

use crate::indexed_run::diagnose_path;
use crate::report::{get_cause, select_fields, summarize_verdict};
use dump_testkit::{Dump, get_shared_path, unpack_demo_dumps};
use serde_json::{Value, json};
use std::fs;

/// A tensor of msprobe's, all of whose statistics are `value`.
fn format_tensor(value: &str) -> String {
    format!(
        r#"{{"type": "torch.Tensor", "dtype": "torch.float32", "shape": [4],
            "Max": {value}, "Min": {value}, "Mean": {value}, "Norm": {value}}}"#
    )
}

fn format_entry(key: &str, inputs: &[String], output: &str) -> String {
    let (inputs, output) = (inputs.join(", "), format_tensor(output));
    format!(r#""{key}.forward": {{"input_args": [{inputs}], "output": [{output}]}}"#)
}

fn format_computation(name: &str, input: &str, output: &str) -> String {
    format_entry(&format!("Torch.{name}.0"), &[format_tensor(input)], output)
}

/// A send or a receive whose tensor holds `before`, and then `after`.
fn format_transfer(name: &str, peer: u32, before: &str, after: &str) -> String {
    let peer = format!(r#"{{"type": "int", "value": {peer}}}"#);
    format_entry(&format!("Distributed.{name}"), &[format_tensor(before), peer], after)
}

fn format_all_reduce(group: [u32; 2], before: &str, after: &str) -> String {
    let group = format!(r#"{{"type": "torch.ProcessGroup", "group_ranks": {group:?}}}"#);
    format_entry("Distributed.all_reduce.0", &[format_tensor(before), group], after)
}

fn diagnose_ranks(ranks: &[(u32, &[String])]) -> Value {
    let dump = Dump::default();
    for (rank, entries) in ranks {
        let text = format!(r#"{{"task": "statistics", "data": {{{}}}}}"#, entries.join(", "));
        dump.write_file(&format!("step0/rank{rank}/dump.json"), text);
    }
    diagnose_path(dump.path())
}

#[test]
fn tracing_crosses_a_collective_and_a_send_to_the_origin_rank() {
    let last_stage =
        [format_all_reduce([0, 1], "3", "NaN"), format_computation("abs", "NaN", "NaN")];
    let middle_stage =
        [format_transfer("recv.0", 2, "0", "NaN"), format_all_reduce([0, 1], "NaN", "NaN")];
    let first_stage =
        [format_computation("sqrt", "-1", "NaN"), format_transfer("send.0", 1, "NaN", "NaN")];
    let report = diagnose_ranks(&[(0, &last_stage), (1, &middle_stage), (2, &first_stage)]);
    assert_eq!(summarize_verdict(&report), "r2-i0 sqrt nan operator");
    let expected = json!([[2, "sqrt", false], [0, "all_reduce", true], [1, "recv", true]]);
    assert_eq!(select_fields(&report["ranks"], &["rank", "op_type", "carrier"]), expected);
    assert_eq!(report["gaps"], json!([]));

    let without_sender = diagnose_ranks(&[(0, &last_stage), (1, &middle_stage)]);
    assert_eq!(summarize_verdict(&without_sender), "r1-i0 recv nan undumped");
    let config = without_sender["next_dump"]["config"].as_str().unwrap();
    assert_eq!(serde_json::from_str::<Value>(config).unwrap()["rank"], json!([2]));

    let unmatched =
        diagnose_ranks(&[(1, &[format_computation("abs", "1", "1")]), (2, &first_stage)]);
    assert_eq!(summarize_verdict(&unmatched), "r2-i0 sqrt nan operator");
    assert!(unmatched["gaps"][0]["text"].as_str().unwrap().contains("to rank 1"));
}

#[test]
fn the_previous_content_of_a_receive_buffer_is_ignored() {
    let sender = [format_computation("abs", "-2", "2"), format_transfer("send.0", 1, "2", "2")];
    let receiver = [format_transfer("recv.0", 0, "NaN", "2"), format_computation("neg", "2", "-2")];
    assert_eq!(summarize_verdict(&diagnose_ranks(&[(0, &sender), (1, &receiver)])), "clean");
}

#[test]
fn a_collective_is_followed_only_within_its_group() {
    let affected = [format_all_reduce([0, 1], "3", "NaN")];
    let report = diagnose_ranks(&[(0, &affected), (2, &[format_all_reduce([2, 3], "1", "2")])]);
    assert_eq!(summarize_verdict(&report), "r0-i0 all_reduce nan undumped");
    assert!(get_cause(&report).ends_with("not dumped: 1."), "{}", get_cause(&report));
}

#[test]
fn a_missing_rank_is_a_gap_unless_the_config_excludes_it() {
    let dump = Dump::default();
    for rank in [0, 1, 3] {
        dump.select_step(rank, 0).write_call("Abs.Default_Abs-op0", &[&[1.0]], &[1.0]);
    }
    let report = diagnose_path(dump.path());
    assert_eq!(summarize_verdict(&report), "incomplete");
    assert_eq!(report["gaps"][0]["text"], "These ranks are not in the dump: 2.");

    let stored = unpack_demo_dumps().join("healthy/rank_0/.dump_metadata/data_dump.json");
    let mut config: Value = serde_json::from_slice(&fs::read(stored).unwrap()).unwrap();
    config["common_dump_settings"]["support_device"] = json!([0, 1, 3]);
    dump.write_file("rank_0/.dump_metadata/data_dump.json", config.to_string());
    assert_eq!(summarize_verdict(&diagnose_path(dump.path())), "clean");
}

#[test]
fn ranks_with_different_iterations_are_a_gap() {
    let dump = Dump::default();
    for (rank, iteration) in [(0, 0), (0, 1), (1, 0)] {
        dump.select_step(rank, iteration).write_call("Abs.Default_Abs-op0", &[&[1.0]], &[1.0]);
    }
    let report = diagnose_path(dump.path());
    assert_eq!(summarize_verdict(&report), "incomplete");
    assert_eq!(report["gaps"][0]["text"], "Iteration 1 of rank 1 is missing from the dump.");
}

#[test]
fn an_all_reduce_with_a_finite_input_is_a_carrier() {
    let run = unpack_demo_dumps().join("multi-rank");
    let report = diagnose_path(&run);
    assert_eq!(summarize_verdict(&report), "r1-i1 Log nan operator");
    let expected = json!([[1, "Log", false], [0, "AllReduce", true]]);
    assert_eq!(select_fields(&report["ranks"], &["rank", "op_type", "carrier"]), expected);
    assert_eq!(
        summarize_verdict(&diagnose_path(&run.join("rank_0"))),
        "r0-i1 AllReduce nan undumped"
    );
}

#[test]
#[ignore = "reads ../shared"]
fn a_real_pipeline_marks_its_three_carriers() {
    let report = diagnose_path(&get_shared_path("dumps/msprobe/pipeline-nan"));
    let expected = json!([
        [1, "sqrt", false],
        [0, "all_reduce", true],
        [2, "all_reduce", true],
        [3, "recv", true]
    ]);
    let rows = report["ranks"].as_array().unwrap().iter().flat_map(|first| {
        let ranks = first["ranks"].as_array().unwrap().iter();
        ranks.map(|rank| json!([rank, first["op_type"], first["carrier"]]))
    });
    assert_eq!(rows.collect::<Value>(), expected);
}
