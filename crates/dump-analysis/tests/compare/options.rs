//! Tolerances, patterns, reruns, and changes that do not affect the values.

use crate::fixtures::{add_jitter, build_entry, build_statistics, generate_values, write_entries};
use crate::harness::{DEFAULT, EXACT, Options, RunPair};
use dump_testkit::Dump;
use serde_json::json;

fn create_runs_with_error(error: f32) -> RunPair {
    RunPair::new(move |dump, is_target| {
        let y = if is_target { [2.0 + error, 4.0] } else { [2.0, 4.0] };
        dump.write_call("Neg.Default_a-A_Neg-op0", &[&[1.0]], &[-1.0]);
        dump.write_call("Mul.Default_b-B_Mul-op0", &[&[-1.0]], &y).write_call(
            "Abs.Default_b-B_Abs-op0",
            &[&y],
            &y,
        );
    })
}

#[test]
fn a_tolerance_replaces_the_error_bound() {
    const MUL: &str = "Default_b-B_Mul-op0 operator";
    let cases: [(f32, Options<'_>, &str); 7] = [
        (5e-7, DEFAULT, "close"),
        (5e-7, EXACT, MUL),
        (0.1, DEFAULT, MUL),
        (0.1, Options { rtol: Some(0.06), ..DEFAULT }, "close"),
        (0.1, Options { rtol: Some(0.04), ..DEFAULT }, MUL),
        (0.1, Options { atol: Some(0.11), ..DEFAULT }, "close"),
        (0.1, Options { rtol: Some(0.03), atol: Some(0.05), ..DEFAULT }, "close"),
    ];
    for (error, options, expected) in cases {
        assert_eq!(
            create_runs_with_error(error).get_verdict(options),
            expected,
            "{error} {options:?}"
        );
    }
    let report = create_runs_with_error(0.1).compare(EXACT);
    assert_eq!([&report["counts"]["diverging"], &report["unequal_outputs"]["total"]], [1, 1]);
}

#[test]
fn patterns_choose_the_calls() {
    let runs = create_runs_with_error(0.1);
    for options in [
        Options { only: "a-A/*", ..DEFAULT },
        Options { only: "Default/*/Neg", ..DEFAULT },
        Options { only: "^neg$", ..DEFAULT },
        Options { ignore: "*Mul*|Abs", ..DEFAULT },
    ] {
        let report = runs.compare(options);
        assert_eq!(
            (&report["outcome"], &report["pairs"], &report["unmatched"]),
            (&json!("identical"), &json!(2), &json!(0)),
            "{options:?}"
        );
    }
}

#[test]
fn a_rerun_sets_the_expected_error_of_each_tensor() {
    let write = |dump: &Dump, [noisy, steady]: [f32; 2]| {
        dump.write_call(
            "Layer.Default_a_Layer-op0",
            &[&[1.0]],
            &add_jitter(&generate_values(1, 64), true, noisy),
        );
        dump.write_call(
            "Layer.Default_b_Layer-op0",
            &[&[2.0]],
            &add_jitter(&generate_values(2, 64), true, steady),
        );
    };
    let rerun = Dump::default();
    write(&rerun, [-1e-3, 0.0]);
    let with_rerun = Options { rerun: Some(rerun.path()), ..DEFAULT };
    let create_runs = |errors| {
        RunPair::new(|dump, is_target| write(dump, if is_target { errors } else { [0.0; 2] }))
    };
    assert_eq!(create_runs([2e-3, 0.0]).get_verdict(DEFAULT), "Default_a_Layer-op0 operator");
    assert_eq!(create_runs([2e-3, 0.0]).get_verdict(with_rerun), "close");
    assert_eq!(create_runs([2e-2, 0.0]).get_verdict(with_rerun), "Default_a_Layer-op0 operator");
    assert_eq!(create_runs([2e-3, 1e-3]).get_verdict(with_rerun), "Default_b_Layer-op0 operator");
}

#[test]
fn another_argument_or_type_is_named_though_the_values_agree() {
    let runs = RunPair::new(|dump, is_target| {
        let mut call = build_entry(&[build_statistics(1.0)], build_statistics(2.0));
        call["input_kwargs"]["eps"] =
            json!({"type": "float", "value": if is_target { 1e-12 } else { 1e-8 }});
        call["output"][0]["dtype"] =
            json!(if is_target { "torch.bfloat16" } else { "torch.float32" });
        write_entries(dump, 0, &[("Functional.layer_norm.0.forward", call)]);
    });
    let report = runs.compare(DEFAULT);
    let (argument, dtype) = (&report["first_argument_change"], &report["first_dtype_change"]);
    assert_eq!(
        (&report["outcome"], &argument["name"], &argument["value"]),
        (&json!("identical"), &json!("eps"), &json!("1e-12"))
    );
    assert_eq!((&dtype["name"], &dtype["value"]), (&json!("output.0"), &json!("bfloat16")));
}
