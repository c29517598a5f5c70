//! A difference counts only through its effect on a sink, unless a kernel is proven wrong.

use crate::fixtures::{add_jitter, generate_values, scale_values, zip_values};
use crate::harness::{DEFAULT, EXACT, RunPair, check_verdicts, format_verdict};
use dump_testkit::{encode_f16, encode_npy};
use serde_json::json;

const MASK: &str = "Add 1 2 3 | 0 0 -1e9/-inf > 1 2 -1e9/-inf; Softmax 1 2 -1e9/-inf > 0.3 0.7 0";

#[test]
fn differences_that_converge_again_are_no_divergence() {
    let buffer = "Allocate > 7/0.3 5/9; Overwrite 7/0.3 5/9 | 1 2 > 1 2";
    let moved_scale =
        "Mul/- 2 4 | 0.5 > 1 2; MatMul 1/2 2/4 | 3 5 > 3/6 10/20; -/Mul 6 20 | 0.5 > 3 10";
    check_verdicts(DEFAULT, &[(MASK, "close"), (buffer, "close")]);
    check_verdicts(DEFAULT, &[(&format!("{moved_scale}; Neg 3 10 > -3 -10"), "close")]);
    check_verdicts(EXACT, &[(MASK, "Default_Add-op0 input")]);
    let regions = &RunPair::from_script(MASK).compare(DEFAULT)["restructured"];
    assert_eq!(regions["total"], 1);
    assert_eq!(regions["items"][0]["operators"], json!(["Add", "Softmax"]));
}

#[test]
fn a_difference_that_converges_does_not_hide_a_later_fault() {
    let script = format!("{MASK}; Mul 0.3 0.7 0 | 3/2 > 0.9/0.6 2.1/1.4 0");
    check_verdicts(DEFAULT, &[(&script, "Default_Mul-op0 constant")]);
}

#[test]
fn a_wrong_kernel_counts_although_its_error_has_no_effect() {
    check_verdicts(DEFAULT, &[("A 1 2 > -5/-4 3; B -5/-4 3 > 0 3", "Default_A-op0 operator")]);
}

#[test]
fn a_replaced_operator_is_named_and_not_its_consumer() {
    for consumer in ["", "; Neg 2/1 3/2 > -2/-1 -3/-2"] {
        let runs = RunPair::from_script(&format!(
            "A 7 > 1 3; Maximum/Minimum 1 3 | 2 > 2/1 3/2{consumer}"
        ));
        assert_eq!(runs.get_verdict(DEFAULT), "Default_Maximum-op0 unpaired");
        assert!(runs.get_cause().starts_with("Maximum replaces Minimum"), "{}", runs.get_cause());
    }
}

#[test]
fn an_omitted_last_operator_is_found() {
    let runs = RunPair::from_script("A 7 > 1 3; B 1 3 > 4 6; -/Div 4 6 | 2 > 2 3");
    assert!(runs.get_cause().starts_with("Only the reference applies Div"), "{}", runs.get_cause());
}

#[test]
fn the_sinks_tell_the_consequence() {
    let script = "ReduceMean 1 2 > 1.5; Gradients:Mul 1 2 | 3/2 > 3/2 6/4; \
                  ApplyGradientDescent 0.7/0.8 0.4/0.6 | 0.1 | 3/2 6/4; Parameter.w > 0.7/0.8 0.4/0.6";
    let report = RunPair::from_script(script).compare(DEFAULT);
    let sinks = report["sinks"].as_array().unwrap().iter();
    let actual: Vec<_> = sinks.map(|sink| json!([sink["kind"], sink["agrees"]])).collect();
    assert_eq!(
        json!(actual),
        json!([["loss", true], ["gradient", false], ["weight", false], ["state", true]])
    );
    assert!((report["sinks"][1]["error"].as_f64().unwrap() - 1.0 / 3.0).abs() < 1e-9);
}

#[test]
fn a_near_tie_is_named_and_is_no_divergence() {
    let scores = "1000.003/1000 1000.002";
    let script =
        format!("A 7 > {scores}; ArgMax {scores} > i32 0/1; Route 5 6 | i32 0/1 > 1x1/5 6");
    let report = RunPair::from_script(&script).compare(DEFAULT);
    assert_eq!(format_verdict(&report), "close");
    assert!(report["summary"].to_string().contains("near tie"), "{}", report["summary"]);
}

#[test]
fn rounding_that_grows_to_a_material_error_is_a_precision_finding() {
    let get_verdict = |magnitude: f32| {
        let runs = RunPair::new(|dump, is_target| {
            let phase =
                add_jitter(&scale_values(&generate_values(1, 64), magnitude), is_target, 1e-6);
            dump.write_call("Layer.Default_Layer-op0", &[&[1.0]], &phase);
            dump.write_call(
                "Cos.Default_Cos-op0",
                &[&phase],
                &zip_values(&phase, &phase, |x, _| x.cos()),
            );
        });
        runs.get_verdict(DEFAULT)
    };
    assert_eq!([get_verdict(1e3), get_verdict(3e6)], ["close", "Default_Cos-op0 precision"]);
}

#[test]
fn rounding_that_doubles_in_each_call_is_found_where_it_becomes_material() {
    let get_verdict = |layer_count: i32| {
        let runs = RunPair::new(|dump, is_target| {
            let mut input = vec![1.0];
            for layer in 0..layer_count {
                let error = 1e-6 * 2f32.powi(layer);
                let output = add_jitter(&generate_values(layer as u64, 64), is_target, error);
                dump.write_call(&format!("Layer.Default_{layer}_Layer-op0"), &[&input], &output);
                input = output;
            }
        });
        runs.get_verdict(DEFAULT)
    };
    assert_eq!([get_verdict(15), get_verdict(20)], ["close", "Default_18_Layer-op0 precision"]);
}

#[test]
fn one_call_in_a_narrower_dtype_is_a_precision_finding() {
    let get_verdict = |other_dtype: &str| {
        let runs = RunPair::new(|dump, is_target| {
            let (x, y) = (generate_values(1, 64), generate_values(2, 64));
            let half = encode_npy("<f2", &[64], &encode_f16(&y));
            dump.write_call("A.Default_A-op0", &[&[1.0]], &x);
            dump.write_tensor("B.Default_B-op0", "input.0", &[64], &x);
            if is_target {
                dump.write_tensor_file("B.Default_B-op0", "output.0", "Float16", &half);
            } else {
                dump.write_tensor("B.Default_B-op0", "output.0", &[64], &y);
            }
            if other_dtype == "Float16" {
                dump.write_tensor_file("C.Default_C-op0", "output.0", other_dtype, &half);
            }
        });
        runs.get_verdict(DEFAULT)
    };
    assert_eq!(
        [get_verdict("Float32"), get_verdict("Float16")],
        ["close", "Default_B-op0 precision"]
    );
}

#[test]
fn a_difference_of_unknown_effect_in_a_restructured_run_is_undecided() {
    let report = RunPair::from_script("C/- > 9 8; A > 3/2 5; B > 1 4").compare(DEFAULT);
    assert_eq!(format_verdict(&report), "incomplete");
    assert!(report["summary"].to_string().contains("dump the inputs"), "{}", report["summary"]);
}

#[test]
fn a_transposed_weight_is_named() {
    let script = "A 1 0 | 2x2 1 3/2 2/3 4 > 1 3/2; Parameter.w > 2x2 1 3/2 2/3 4";
    assert_eq!(RunPair::from_script(script).get_cause(), "w is the reference's transposed.");
}

#[test]
fn a_replay_tells_which_kernel_is_wrong() {
    for (product, expected) in
        [("3 9/8", json!("run")), ("3 8/9", json!("reference")), ("3 7/9", json!(null))]
    {
        let report = RunPair::from_script(&format!("Mul 1 2 | 3 4 > {product}")).compare(DEFAULT);
        assert_eq!(format_verdict(&report), "Default_Mul-op0 operator");
        assert_eq!(report["first_divergence"]["wrong_side"], expected, "{product}");
    }
}

#[test]
fn a_hooked_call_does_not_inherit_from_an_unrelated_one_that_has_no_counterpart() {
    let script = "Torch.abs.0.forward 7 8 > 7 8; Torch.tril.0.forward/- 1 1 1 > 1 0 0; \
                  Torch.cos.0.forward 3/2 5 > 6/4 9";
    check_verdicts(DEFAULT, &[(script, "Torch.cos.0.forward input")]);
}

#[test]
fn a_weight_differs_after_a_wrong_gradient_although_rounding_could_explain_its_error() {
    let find_weight_agreement = |gradient: &str| {
        let script = format!(
            "A 7 > 1000.0001/1000 2000; Gradients:B 1000.0001/1000 2000 > {gradient}; \
             ApplyAdagrad 1.01/1 2 | 1 1 | 0.1 | {gradient}"
        );
        let report = RunPair::from_script(&script).compare(DEFAULT);
        let mut sinks = report["sinks"].as_array().unwrap().iter();
        sinks.find(|sink| sink["kind"] == "weight").unwrap()["agrees"].clone()
    };
    assert_eq!(["3/2 6/4", "2.0000002/2 4"].map(find_weight_agreement), [false, true]);
}
