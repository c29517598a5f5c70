//! Dumps that real jobs wrote, complete and reduced.

use crate::dump_files::{alter_first_input, convert_to_statistics};
use crate::indexed_run::diagnose_path;
use crate::report::{get_cause, select_fields, summarize_verdict};
use dump_testkit::{
    Dump, copy_dump, get_shared_path, is_graph_file, list_files, unpack_demo_dumps,
    unpack_fault_dumps,
};
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};

/// Each model of the test kit: its origin, a part of the cause, and a part of the source line.
const EXPECTED_ANSWERS: [(&str, &str, &str, &str); 16] = [
    ("always_skipped", "r0-i1 ACos nan operator", "between -1 and 1", "ops.acos"),
    ("batch_nan", "r0-i2 Sub nan batch", "The batch holds NaN", "x - 0.5"),
    ("empty_mean", "r0-i1 Div nan operator", "0/0", "total / tokens"),
    ("exploding", "r0-i3 MatMul inf operator", "overflowed float32", "self.fc2("),
    ("half_overflow", "r0-i2 Cast inf operator", "overflowed float16", ""),
    ("healthy_masks", "clean", "", ""),
    ("healthy_sampling", "clean", "", ""),
    ("healthy_scaled", "clean", "", ""),
    ("hidden_branch", "r0-i1 Div nan operator", "0/0", "ops.log"),
    ("inf_minus_inf", "r0-i2 Sub nan operator", "Inf minus Inf", "shifted ="),
    ("log_zero", "r0-i1 Log inf operator", "logarithm of zero", "ops.log"),
    ("masked_row", "r0-i2 LogSoftmax nan operator", "MaskedFill", "log_softmax"),
    ("norm_gradient", "r0-i1 SqrtGrad inf operator", "no finite gradient at 0", "ops.sqrt"),
    ("padding_box", "r0-i2 Log nan operator", "logarithm of a negative", "ops.log"),
    ("skipped_then_lasting", "r0-i3 Sqrt nan operator", "root of a negative", "ops.sqrt"),
    ("zero_variance", "r0-i1 Rsqrt inf operator", "divided by zero", "ops.rsqrt"),
];

/// Returns copies of `run` with less information, which must all have its origin.
fn create_reduced_dumps(run: &Path) -> [(&'static str, Dump); 4] {
    let statistics = convert_to_statistics(run);
    [
        ("no graph", copy_dump(run, |file| !is_graph_file(file))),
        ("outputs only", copy_dump(run, |file| !file.contains(".input."))),
        ("statistics, no graph", copy_dump(statistics.path(), |file| !is_graph_file(file))),
        ("statistics", statistics),
    ]
}

#[test]
fn each_model_gives_its_origin_cause_and_line() {
    for (model, origin, cause, code) in EXPECTED_ANSWERS {
        let report = diagnose_path(&unpack_fault_dumps().join(model));
        assert_eq!(summarize_verdict(&report), origin, "{model}");
        for (pointer, part) in [("/origin/cause", cause), ("/origin/source/code", code)] {
            let text = report.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            assert!(text.contains(part), "{model}: {text}");
        }
    }
}

#[test]
fn each_model_gives_the_same_origin_from_a_reduced_dump() {
    for (model, origin, ..) in EXPECTED_ANSWERS {
        for (reduction, dump) in create_reduced_dumps(&unpack_fault_dumps().join(model)) {
            assert_eq!(
                summarize_verdict(&diagnose_path(dump.path())),
                origin,
                "{model}, {reduction}"
            );
        }
    }
}

#[test]
fn with_inputs_only_the_graph_identifies_the_origin() {
    for (run, origin) in [("nan", "r0-i2 Exp inf operator"), ("healthy", "clean")] {
        let inputs = copy_dump(&unpack_demo_dumps().join(run), |file| !file.contains(".output."));
        assert_eq!(summarize_verdict(&diagnose_path(inputs.path())), origin);
    }
}

#[test]
fn the_demo_has_its_path_amplifier_and_mask() {
    let report = diagnose_path(&unpack_demo_dumps().join("nan"));
    let expected = "Exp overflowed float32: its input reaches 137.7, and the limit is 88.72.";
    assert_eq!(
        (summarize_verdict(&report).as_str(), get_cause(&report)),
        ("r0-i2 Exp inf operator", expected)
    );
    assert_eq!(report["origin"]["source"]["line"], 44);
    assert_eq!(report["first_nan"]["op_type"], "Div");
    assert_eq!(report["path"].as_array().unwrap().last().unwrap()["op_type"], "ReduceMean");
    assert_eq!(report["amplifier"]["source"]["code"], "h = self.up(x) * gain");
    let harmless = select_fields(&report["harmless"], &["op_type", "excuse"]);
    assert_eq!(harmless, json!([["Add", "absorbed"]]));
    assert_eq!(report["next_dump"], Value::Null);
}

#[test]
fn the_amplifier_is_the_gain_or_the_weight_that_grew() {
    let find_amplifier =
        |model: &str| diagnose_path(&unpack_fault_dumps().join(model))["amplifier"].clone();
    assert_eq!(find_amplifier("half_overflow")["source"]["code"], "loud = self.fc1(x) * gain");
    assert!(
        find_amplifier("exploding")["reason"]["text"].as_str().unwrap().contains("learning rate")
    );
    assert_eq!(find_amplifier("log_zero"), Value::Null);
}

#[test]
fn a_skipped_step_is_listed_and_hides_no_later_fault() {
    let report = diagnose_path(&unpack_fault_dumps().join("skipped_then_lasting"));
    assert_eq!(
        select_fields(&report["harmless"], &["iteration", "excuse"]),
        json!([[0, "skipped"]])
    );
    assert_eq!((&report["harm"], &report["skipped_iterations"]), (&json!("state"), &json!(1)));
}

#[test]
fn an_origin_outside_the_dump_has_a_config_for_the_next_dump() {
    let parse_settings = |report: &Value| {
        let config = report["next_dump"]["config"].as_str().unwrap();
        serde_json::from_str::<Value>(config).unwrap()["common_dump_settings"].clone()
    };
    let nan = unpack_demo_dumps().join("nan");
    let late =
        diagnose_path(copy_dump(&nan, |file| is_graph_file(file) || file.contains("/0/3/")).path());
    assert_eq!(summarize_verdict(&late), "r0-i3 Gather nan earlier");
    assert_eq!(parse_settings(&late)["iteration"], "0-3");

    let partial = diagnose_path(copy_dump(&nan, |file| !file.contains("/Exp.")).path());
    assert_eq!(summarize_verdict(&partial), "r0-i2 Add inf undumped");
    let exp = "Default/network-TinyGpt/mlp-Mlp/Exp-op0";
    assert!(get_cause(&partial).contains(exp));
    let any_number = "name-regex(Default/network-TinyGpt/mlp-Mlp/Exp-op[0-9_]+)";
    assert_eq!(parse_settings(&partial)["kernels"][0], any_number);

    let statistics = diagnose_path(convert_to_statistics(&nan).path());
    assert_eq!(parse_settings(&statistics)["saved_data"], "tensor");
}

#[test]
fn an_input_that_its_producer_did_not_write_is_corruption() {
    let dump = copy_dump(&unpack_demo_dumps().join("healthy"), |_| true);
    assert_eq!(summarize_verdict(&diagnose_path(dump.path())), "clean");
    alter_first_input(&dump, "/0/1/LayerNorm.", |values| values[11 * 4..30 * 4].fill(0xff));

    let report = diagnose_path(dump.path());
    assert_eq!(summarize_verdict(&report), "r0-i1 LayerNorm nan undumped");
    assert!(get_cause(&report).contains("overwrote"), "{}", get_cause(&report));
    let elements = &report["origin"]["elements"];
    assert_eq!(
        (&elements["ranges"], &elements["block"]),
        (&json!([[[1, 3], [3, 5]]]), &json!(true))
    );
    assert_eq!(
        diagnose_path(&unpack_demo_dumps().join("nan"))["origin"]["elements"]["block"],
        false
    );
}

#[test]
fn an_altered_finite_input_is_the_amplifier() {
    let dump = copy_dump(&unpack_demo_dumps().join("nan"), |_| true);
    alter_first_input(&dump, "/0/2/Exp.", |values| {
        values[..4].copy_from_slice(&1e30f32.to_le_bytes())
    });
    let report = diagnose_path(dump.path());
    assert_eq!(summarize_verdict(&report), "r0-i2 Exp inf operator");
    assert!(report["amplifier"]["reason"]["text"].as_str().unwrap().contains("overwrote"));
}

#[test]
#[ignore = "reads ../shared"]
fn every_reference_dump_gives_its_known_answer() {
    let root = get_shared_path("dumps");
    let truths = list_files(&root).into_iter().filter(|file| file.ends_with("TRUTH.json"));
    let runs: Vec<PathBuf> = truths.map(|file| file.parent().unwrap().to_owned()).collect();
    assert!(runs.len() > 25);
    for run in runs {
        let truth: Value =
            serde_json::from_slice(&fs::read(run.join("TRUTH.json")).unwrap()).unwrap();
        let report = diagnose_path(&run);
        assert_eq!(report["verdict"] == "clean", truth["origin"].is_null(), "{run:?}");
        for finding in ["origin", "first_nan"] {
            for (field, expected) in truth[finding].as_object().into_iter().flatten() {
                let source = &report[finding]["source"];
                let actual = match field.as_str() {
                    "ir_source_lines" => continue,
                    "source_line" if source.is_null() => Value::Null,
                    "source_line" => json!(format!("train.py:{}", source["line"])),
                    _ => report[finding][field].clone(),
                };
                assert_eq!(&actual, expected, "{run:?} {finding} {field}");
            }
        }
        if !run.join("rank_0").exists() {
            continue;
        }
        for (reduction, dump) in create_reduced_dumps(&run) {
            let identify_origin =
                |report: &Value| (summarize_verdict(report), report["origin"]["op_name"].clone());
            assert_eq!(
                identify_origin(&diagnose_path(dump.path())),
                identify_origin(&report),
                "{run:?}, {reduction}"
            );
        }
    }
}

#[test]
fn a_nan_is_followed_into_a_subgraph_whose_arguments_are_not_dumped() {
    let report = diagnose_path(&unpack_fault_dumps().join("split_graph"));
    assert_eq!(summarize_verdict(&report), "r0-i1 Log nan operator");
    assert_eq!(report["path"].as_array().unwrap().last().unwrap()["op_type"], "ReduceMean");
}
