//! What a report counts, lists and remarks on.

use crate::fixtures::{build_entry, build_statistics, write_entries};
use crate::harness::{DEFAULT, Options, RunPair};
use dump_testkit::Dump;
use dump_testkit::script::write_script;
use serde_json::{Value, json};

fn extract_column(rows: &Value, pointer: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row.pointer(pointer).unwrap().clone()).collect()
}

/// A rounds, B and E diverge, C carries, D reads what it does not use, and F has no counterpart.
const MIXED: &str = "A 7 > 1000.003/1000 0; B 8 > 4/3 0; C 4/3 0 > 10/6 0; ZerosLike 5/1 > 0;
                     E 9 > 0/8 6; F/- 1 > 1";

#[test]
fn pairs_are_counted_by_verdict_and_calls_are_ranked_by_the_error_that_they_add() {
    let report = RunPair::from_script(&format!("{MIXED}; @0.1; A 7 > 1 0")).compare(DEFAULT);
    let counts = json!({"identical": 6, "rounding": 1, "carried": 2, "differing_inputs": 0,
        "diverging": 2, "restructured": 0, "shape_mismatches": 0, "skipped": 1, "unknown": 0, "by_values": 12,
        "by_statistics": 0, "by_checksum": 0});
    assert_eq!(report["counts"], counts);
    assert_eq!(extract_column(&report["ranking"], "/op_type"), json!(["E", "B", "C"]));
    assert!((report["ranking"][2]["added"].as_f64().unwrap() - (0.4 - 0.25)).abs() < 1e-6);
    assert_eq!(
        extract_column(&report["unequal_outputs"]["items"], "/op_type"),
        json!(["A", "B", "E"])
    );
    assert_eq!(extract_column(&report["unmatched_calls"], "/io"), json!(["input"]));
    assert_eq!(extract_column(&report["steps"], "/pairs"), json!([10, 2]));
    assert_eq!(extract_column(&report["steps"], "/error"), json!([0.4, 0.0]));
    assert_eq!(extract_column(&report["steps"], "/diverges"), json!([true, false]));
    let metrics = &report["ranking"][0]["metrics"];
    assert_eq!([&metrics["mean_error"], &metrics["differing"]], [&json!(-4.0), &json!(1)]);
    assert_eq!(metrics["worst"][0]["reference"], 8.0);
}

#[test]
fn the_summary_has_the_remarks_that_apply_and_no_others() {
    let cases: [(&str, Options<'_>, &[&str]); 12] = [
        ("A 1 > 1; ZerosLike 5/1 > 0", DEFAULT, &["Identical"]),
        ("Torch.abs.0.forward 1 > 1", DEFAULT, &["statistics of every pair", "by statistics"]),
        ("A 1 > 1000.003/1000", DEFAULT, &["rounding only", "typical relative error"]),
        (
            "A 1 > 3/2",
            Options { atol: Some(2.0), ..DEFAULT },
            &["within the tolerance", "typical relative error"],
        ),
        ("A 3/2 > 1", DEFAULT, &["no output differs", "no effect on an output"]),
        ("A 3/2 > 3/2", DEFAULT, &["diverges"]),
        ("A 1 > 1x1/1 1", DEFAULT, &["diverges", "shapes do not match"]),
        ("A 1 > 1; B/C 1 > 1", DEFAULT, &["Identical"]),
        ("A 1 > 1; B/C 1 > 1; D/E 1 > 1", DEFAULT, &["no divergence. Only 1 of 3 calls"]),
        (
            "A/B 1 > 1",
            Options { only: "^A$", ..DEFAULT },
            &["nothing was compared. One side has no call that the patterns admit"],
        ),
        (
            "A 1 > 1; @0.1; A/- 1 > 1",
            DEFAULT,
            &["The reference lacks iteration 1", "only one side has"],
        ),
        ("@0.0/@0.2; A > 1; @0.1/@0.3; A > 1", DEFAULT, &["in common", "lacks iteration 0-1"]),
    ];
    for (script, options, expected) in cases {
        let summary = RunPair::from_script(script).compare(options)["summary"].clone();
        let messages: Vec<dump_api::Message> = serde_json::from_value(summary).unwrap();
        let actual: Vec<String> = messages.iter().map(ToString::to_string).collect();
        let agree = actual.iter().zip(expected).all(|(actual, part)| actual.contains(part));
        assert!(agree && actual.len() == expected.len(), "{script}: {actual:?}");
    }
}

#[test]
fn more_unmeasured_than_equal_pairs_are_incomplete() {
    let runs = RunPair::new(|dump, _| {
        let no_statistics = json!({"type": "torch.Tensor", "dtype": "torch.float32", "shape": [4]});
        let entries = [
            ("Torch.abs.0.forward", build_entry(&[build_statistics(1.0)], build_statistics(1.0))),
            (
                "Torch.add.0.forward",
                build_entry(&[no_statistics.clone(), no_statistics.clone()], no_statistics),
            ),
        ];
        write_entries(dump, 0, &entries);
    });
    let report = runs.compare(DEFAULT);
    assert_eq!(
        (&report["outcome"], &report["pairs"], &report["counts"]["unknown"]),
        (&json!("incomplete"), &json!(2), &json!(3))
    );
}

#[test]
fn statistics_give_the_largest_of_their_lower_bounds_on_the_error() {
    let cases = [("Max", 5.0, 0.2), ("Min", -1.0, 0.25), ("Mean", 1.65, 0.25), ("Norm", 3.9, 0.25)];
    for (stat, value, expected) in cases {
        let runs = RunPair::new(|dump, is_target| {
            // The peak is 4, the norm 5.2 and the root mean square 2.6.
            let mut output = build_statistics(4.0);
            if is_target {
                output[stat] = json!(value);
            }
            write_entries(dump, 0, &[("Torch.abs.0.forward", build_entry(&[], output))]);
        });
        let actual = runs.compare(DEFAULT)["first_divergence"]["metrics"]["relative_l2"].as_f64();
        assert!((actual.unwrap() - expected).abs() < 1e-9, "{stat}: {actual:?}");
    }
}

#[test]
fn the_first_change_is_that_of_the_earliest_iteration_on_any_rank() {
    let build_changed_call = |op| format!("{op} 7 | 3/2 > f16/1x1 1");
    let [late, first, as_early] = ["A", "B", "C"].map(build_changed_call);
    let script = format!("X 1 > 1; @0.1; {late}; @1.0; {first}; @1.1; {late}; @2.0; {as_early}");
    let report = RunPair::from_script(&script).compare(DEFAULT);
    for change in ["first_dtype_change", "first_argument_change"] {
        assert_eq!(report[change]["place"]["op_type"], "B", "{change}");
    }
}

#[test]
fn runs_of_two_volumes_pair_by_name() {
    let volumes = RunPair::new(|volume, is_target| {
        for (name, script) in [("a", "A 1 > 1"), ("b", "A 1 > 2")] {
            let dump = Dump::default();
            write_script(&dump, script, is_target);
            std::fs::rename(dump.path(), volume.path().join(name)).unwrap();
        }
    });
    assert_eq!(volumes.get_verdict(DEFAULT), "identical");
}
