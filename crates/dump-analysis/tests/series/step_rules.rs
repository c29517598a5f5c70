//! The built-in rules with conditions on one step.

use crate::fixtures::{build_training, write_update};
use crate::support::{NO_HITS, check_defaults, format_hits};
use dump_testkit::{Dump, encode_f16, encode_npy};
use itertools::Itertools;

#[test]
fn each_fault_of_a_weight_violates_its_rule() {
    type Case = (fn(f32) -> ([f32; 2], [f32; 2]), &'static [&'static str]);
    let cases: [Case; 7] = [
        (|step| ([0.3, step / 50.0], [0.1, 0.2]), &[]),
        (|step| ([0.3, step / 50.0], [1e-12, 0.0]), &["vanishing_gradient 0 fc2_weight"]),
        (|step| ([0.3, step / 50.0], [1e6, 0.0]), &["exploding_gradient 0 fc2_weight"]),
        (|_| ([0.3, 0.1], [0.1, 0.2]), &["weight_unchanged 1 fc2_weight"]),
        (
            |step| ([0.3, 0.1].map(|value| value * (-1f32).powf(step)), [0.1, 0.2]),
            &["weight_change_too_large 1 fc2_weight"],
        ),
        (
            |_| ([0.0; 2], [0.1, 0.2]),
            &["weight_all_zero 0 fc2_weight", "weight_unchanged 1 fc2_weight"],
        ),
        // A low-rank adapter starts at zero with no gradient, and then grows quickly.
        (|step| ([step * step * 1e-4, 0.0], [step.min(1.0) * 0.1, 0.0]), &[]),
    ];
    for (get_second_layer, expected) in cases {
        let report = check_defaults(build_training(get_second_layer).path());
        assert_eq!(format_hits(&report), expected);
        assert!(report.file_errors.is_empty());
    }
}

#[test]
fn frozen_weights_biases_and_gradient_accumulation_violate_no_rule() {
    let dump = Dump::default();
    for iteration in 0..8 {
        let weight = [0.5 + (iteration / 3) as f32 / 100.0, -0.25];
        write_update(dump.select_step(0, iteration), 0, "fc_weight", &weight, &[0.1, 0.02]);
        write_update(&dump, 1, "key_bias", &[0.0, 1e-9], &[1e-12, 0.0]);
        dump.write_call("Parameter.backbone_weight", &[], &[0.7, 0.1]);
    }
    assert_eq!(format_hits(&check_defaults(dump.path())), NO_HITS);
}

#[test]
fn dead_saturated_and_nearly_overflowing_activations_are_reported_unless_masked() {
    let dump = Dump::default();
    let write_float16 = |call: &str, values: &[f32]| {
        dump.write_tensor_file(
            call,
            "output.0",
            "Float16",
            &encode_npy("<f2", &[2], &encode_f16(values)),
        )
    };
    dump.write_call("ReLU.Default_ReLU-op0", &[], &[0.0; 8]);
    dump.write_call("ReLU.Default_ReLU-op1", &[], &[0.0, 1.0].repeat(4));
    dump.write_call("Tanh.Default_Tanh-op0", &[], &[&[0.5][..], &[1.0; 4], &[-1.0; 5]].concat());
    dump.write_call("Tanh.Default_Tanh-op1", &[], &[1.0, 0.5].repeat(4));
    write_float16("MatMul.Default_MatMul-op0", &[40000.0, -3.0]);
    write_float16("Add.Default_Add-op0", &[2.0, -65504.0]);
    write_float16("Mul.Gradients_Default_Mul-op0", &[60000.0, 1.0]);
    let report = check_defaults(dump.path());
    let expected = [
        "dead_relu 0 Default_ReLU-op0",
        "saturated_tanh 0 Default_Tanh-op0",
        "float16_headroom 0 Default_MatMul-op0",
    ];
    assert_eq!(format_hits(&report), expected);
    assert_eq!(report.violations[1].value.0, 10.0);
}

#[test]
fn an_operator_is_selected_by_its_function_and_not_by_a_part_of_its_name() {
    let dump = Dump::default();
    for op_type in ["Conv2D", "Addmm", "ConvertToDynamic", "ResizeBilinearV2", "ReluGrad"] {
        dump.write_call(&format!("{op_type}.Default_{op_type}-op0"), &[], &[0.0; 8]);
    }
    let expected = ["all_zero 0 Default_Conv2D-op0", "all_zero 0 Default_Addmm-op0"];
    assert_eq!(format_hits(&check_defaults(dump.path())), expected);
}

#[test]
fn a_loss_scale_is_divided_out_of_a_gradient() {
    const SEED_GRADIENT: &str = "Mul.Gradients_Default_Grad_Mul_Mul-op0";
    let cases = [
        (SEED_GRADIENT, 65536.0, 1e6, false),
        ("Parameter.loss_scale", 1000.0, 1e6, false),
        (SEED_GRADIENT, 65536.0, 1e11, true),
        (SEED_GRADIENT, 70000.0, 1e6, true),
        ("Parameter.global_step", 1024.0, 1e6, true),
    ];
    for (call, scale, gradient, is_expected) in cases {
        let dump = Dump::default();
        dump.write_tensor(call, "output.0", &[], &[scale]);
        dump.write_call(
            "MatMul.Gradients_Default_Grad_MatMul_MatMul-op0",
            &[],
            &[gradient, -gradient],
        );
        let hits = check_defaults(dump.path()).violations;
        let is_reported = hits.iter().any(|hit| hit.rule == "exploding_gradient");
        assert_eq!(is_reported, is_expected, "{call}, scale {scale}, gradient {gradient}");
    }
}

#[test]
fn equal_rounded_norms_are_reported_only_if_most_weights_show_their_updates() {
    for (changing_count, expected) in [(1, &[][..]), (2, &["weight_unchanged 1 fc2.weight"][..])] {
        let mut text = "name,step,norm,nans\n".to_owned();
        for (step, layer) in itertools::iproduct!(0..4u32, 0..3u32) {
            let last_digit = if layer < changing_count { step } else { 0 };
            text += &format!("fc{layer}.weight,{step},3.00000{last_digit},0\n");
        }
        let dump = Dump::default();
        dump.write_file("Jan03_09-39-56-rank0-6c85b1ce/param_updated_0-3.csv", text);
        assert_eq!(format_hits(&check_defaults(dump.path())), expected);
    }
}

/// Writes the bfloat16 statistics of 16 weights. `get_norm` takes the layer and the step, and
/// returns the norm in units of the last place above 4.
fn build_bfloat16_statistics(step_count: u32, get_norm: fn(u32, u32) -> u32) -> Dump {
    let dump = Dump::default();
    for step in 0..step_count {
        let entries = (0..16).map(|layer| {
            let norm = 4.0 + f64::from(get_norm(layer, step)) / 32.0;
            let tensor = format!(
                r#"{{"type": "torch.Tensor", "dtype": "torch.bfloat16", "shape": [32, 32],
                    "Max": 0.5, "Min": -0.5, "Mean": 0.001953125, "Norm": {norm:?}}}"#
            );
            format!(
                r#""Module.fc{layer}.Linear.forward.0": {{"parameters": {{"weight": {tensor}}}}},
                   "Module.fc{layer}.Linear.parameters_grad": {{"weight": [{tensor}]}}"#
            )
        });
        let text = format!(r#"{{"task": "statistics", "data": {{{}}}}}"#, entries.format(", "));
        dump.write_file(&format!("step{step}/rank0/dump.json"), text);
    }
    dump
}

#[test]
fn equal_bfloat16_statistics_are_reported_only_if_chance_does_not_explain_them() {
    // Each norm stands still in one of three steps.
    let healthy = |layer, step| (layer + step) * 2 / 3;
    for step_count in [2, 3, 12] {
        let dump = build_bfloat16_statistics(step_count, healthy);
        assert_eq!(format_hits(&check_defaults(dump.path())), NO_HITS);
    }
    let stalled = |layer, step| if layer == 5 { 0 } else { (layer + step) * 2 / 3 };
    let dump = build_bfloat16_statistics(12, stalled);
    assert_eq!(format_hits(&check_defaults(dump.path())), ["weight_unchanged 1 fc5.weight"]);
}

#[test]
fn a_zero_initialized_layer_is_reported_only_if_it_outlasts_the_first_iteration() {
    let check_iterations = |iteration_count: u32| {
        let dump = Dump::default();
        for iteration in 0..iteration_count {
            let inputs: [&[f32]; 2] = [&[1.0, 2.0], &[0.0; 2]];
            dump.select_step(0, iteration).write_call(
                "MatMul.Default_MatMul-op0",
                &inputs,
                &[0.0; 2],
            );
        }
        check_defaults(dump.path())
    };
    let report = check_iterations(1);
    assert_eq!(format_hits(&report), NO_HITS);
    assert!(report.skipped_rules.iter().any(|skipped| skipped.rule == "all_zero"), "{report:?}");
    assert_eq!(format_hits(&check_iterations(2)), ["all_zero 0 Default_MatMul-op0"]);
}
