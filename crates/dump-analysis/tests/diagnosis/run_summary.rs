//! The results for a whole run: its benign values, coverage, health map and next dump.

use crate::indexed_run::{IndexedRun, diagnose_script};
use crate::report::select_fields;
use dump_testkit::script::create_scripted_dump;
use serde_json::{Value, json};
use std::fs;

#[test]
fn each_benign_value_is_listed_once_with_its_reason_and_step_count() {
    let masked = "Mask 1 0 > 0 -inf; Add 0 -inf | 1 2 > 1 -inf; Softmax 1 -inf > 1 0";
    let replaced = "Log -1 1 > NaN 0; IsNan NaN 0 > 1 0; Select 1 0 | NaN 0 > 0 0";
    let cases = [
        (
            format!("{masked}; @0.1; {masked}; @1.0; {masked}; @1.1; Abs 1 > 1"),
            json!([["Mask", "absorbed", 3]]),
        ),
        (format!("{masked}; {replaced}"), json!([["Mask", "absorbed", 1], ["Log", "absorbed", 1]])),
        // Beside a fault, a NaN is never benign.
        (format!("{masked}; {replaced}; Sqrt -4 > NaN"), json!([["Mask", "absorbed", 1]])),
        (
            "Mask > 0 -inf; Add > 1 -inf; Abs > 1; Fill > -inf".into(),
            json!([["Mask", "inert", 1], ["Fill", "inert", 1]]),
        ),
        ("Adam 1 | 0 | 0 | 3 > NaN".into(), json!([["Adam", "uninitialised", 1]])),
        ("Adam 1 | 0 | 0 | 3 > NaN; Sqrt -4 > NaN".into(), json!([])),
        (
            format!("{masked}; Gradients:Exp 100 1 > inf 2; AllFinite inf 2 > 0"),
            json!([["Mask", "absorbed", 1], ["Exp", "skipped", 1]]),
        ),
    ];
    for (script, expected) in cases {
        let report = diagnose_script(&script);
        assert_eq!(
            select_fields(&report["harmless"], &["op_type", "excuse", "steps"]),
            expected,
            "{script}"
        );
        assert_eq!(report["harmless_total"], expected.as_array().unwrap().len());
    }
    let report = diagnose_script(replaced);
    assert_eq!(report["harmless"][0]["reason"]["text"], "Select absorbs the NaN.");
}

#[test]
fn coverage_and_the_map_account_for_every_step() {
    let dump = create_scripted_dump(
        "Abs 1 > 1; @0.1; Softmax 0 -inf > 1 0; @0.2; Log -1 > NaN; @0.3; Exp 100 > inf; @0.4; Abs NaN > NaN;
         @1.0; Abs 1 > 1; @1.1; Softmax 0 -inf > 1 0; @1.2; Abs 1 > 1",
    );
    dump.select_step(1, 1).write_tensor_file(
        "Exp.Default_Exp-op0",
        "output.0",
        "Float32",
        b"\x93NUMPY",
    );
    fs::create_dir_all(dump.path().join("rank_1/Net/0/3")).unwrap();
    let run = IndexedRun::open(dump.path());
    assert_eq!(run.diagnose()["coverage"], json!({"steps": 10, "read": 7, "pending": 0}));

    let cells = json!([
        [["finite", 0], ["harmless", 1], ["origin", 2], ["inf", 3], ["nan", 4]],
        [["finite", 0], ["incomplete", 1], ["finite", 2], ["no_data", 3], ["no_data", 4]],
    ]);
    assert_eq!(run.build_health_map(None)["cells"], cells);
    let cells = json!([[["origin", 2], ["nan", 4]], [["incomplete", 1], ["no_data", 3]]]);
    assert_eq!(
        run.build_health_map(Some(2)),
        json!({"ranks": [0, 1], "columns": [[0, 2], [3, 4]], "cells": cells})
    );
}

#[test]
fn the_next_dump_requests_the_missing_data() {
    let all_ranks = json!([0, 1, 2, 3, 4, 5, 6, 7]);
    let cases = [
        ("Log -1 > NaN", Value::Null),
        ("Dense 1 1 | NaN 2 > NaN", Value::Null),
        ("@0.30; Dense 1 1 | NaN 2 > NaN", json!(["10-30", all_ranks])),
        ("@0.3; Dense 1 1 | 1 2 > 3; @0.7; Dense 1 1 | NaN 2 > NaN", json!(["3-7", all_ranks])),
        ("@0.2; Log > NaN", json!(["2", all_ranks])),
        ("@0.2; Log > 1; @1.2; Log > NaN", json!(["2", [1]])),
    ];
    for (script, expected) in cases {
        let requested = diagnose_script(script)["next_dump"]["config"].as_str().map(|text| {
            let settings = &serde_json::from_str::<Value>(text).unwrap()["common_dump_settings"];
            json!([settings["iteration"], settings["support_device"]])
        });
        assert_eq!(json!(requested), expected, "{script}");
    }
    let report =
        diagnose_script("Torch.neg.0.forward 1 2 > -1 -2; Torch.log.0.forward -1 -2 > NaN NaN");
    let config: Value =
        serde_json::from_str(report["next_dump"]["config"].as_str().unwrap()).unwrap();
    assert_eq!(config["tensor"]["list"], json!(["Torch.neg.0.forward", "Torch.log.0.forward"]));
}
