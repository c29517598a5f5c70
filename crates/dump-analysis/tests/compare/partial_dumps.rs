//! Dumps that omit outputs, operators or steps.

use crate::fixtures::{add_jitter, generate_values, scale_values, zip_values};
use crate::harness::{DEFAULT, RunPair, compare, format_verdict, try_compare};
use dump_testkit::{Dump, copy_dump, get_shared_path, is_graph_file, unpack_demo_dumps};
use itertools::Itertools;

const ULP: f32 = 2e-7;

/// Small values that have nothing in common with those of the other side.
fn generate_noise(is_target: bool, size: f32) -> Vec<f32> {
    scale_values(&generate_values(50 + u64::from(is_target), 32), size)
}

#[test]
fn the_gradient_of_a_redundant_bias_may_be_rounding_noise_and_no_other_may() {
    let get_verdict = |gradient: fn(bool) -> Vec<f32>| {
        let runs = RunPair::new(|dump, is_target| {
            let op = "BiasAddGrad.Gradients_Default_Grad_BiasAddGrad-op0";
            dump.write_tensor(
                op,
                "input.0",
                &[4, 32],
                &add_jitter(&generate_values(1, 128), is_target, ULP),
            );
            let op = "Adam.Default_optimizer-Adam_Adam-op0";
            dump.write_tensor(op, "input.0", &[32], &generate_noise(is_target, 1e-3));
            dump.write_tensor(op, "input.9", &[32], &gradient(is_target));
        });
        runs.get_verdict(DEFAULT)
    };
    const DIVERGED: &str = "Default_optimizer-Adam_Adam-op0 input";
    assert_eq!(get_verdict(|is_target| generate_noise(is_target, 1e-8)), "close");
    // This is as much noise as a forward pass in bfloat16 would leave.
    assert_eq!(get_verdict(|is_target| generate_noise(is_target, 1e-2)), "incomplete");
    assert_eq!(get_verdict(|is_target| generate_noise(is_target, 0.5)), DIVERGED);
    assert_eq!(
        get_verdict(|is_target| generate_noise(false, if is_target { 2e-8 } else { 1e-8 })),
        DIVERGED
    );
    assert_eq!(
        get_verdict(|is_target| generate_noise(false, if is_target { 0.0 } else { 1e-8 })),
        DIVERGED
    );
}

/// Two iterations of one layer, with no optimizer. The second has these errors.
fn compare_one_layer(input_error: f32, bias_size: f32) -> String {
    let runs = RunPair::new(|dump, is_target| {
        for (iteration, error, size) in [(0, ULP, 0.0), (1, input_error, bias_size)] {
            let (x, bias) = (
                add_jitter(&generate_values(1, 32), is_target, error),
                generate_noise(is_target, size),
            );
            let y = zip_values(&x, &bias, |x, bias| x + bias);
            dump.select_step(0, iteration).write_call(
                "BiasAdd.Default_key-Dense_BiasAdd-op0",
                &[&x, &bias],
                &y,
            );
            dump.write_call("Muls.Default_Muls-op0", &[&y], &scale_values(&y, 2.0));
        }
    });
    runs.get_verdict(DEFAULT)
}

#[test]
fn undumped_updates_may_amplify_rounding_but_not_without_limit() {
    const DIVERGED: &str = "Default_key-Dense_BiasAdd-op0 input";
    assert_eq!([compare_one_layer(2e-5, 0.0), compare_one_layer(ULP, 1e-3)], ["close"; 2]);
    assert_eq!([compare_one_layer(1e-3, 0.0), compare_one_layer(ULP, 0.5)], [DIVERGED; 2]);
}

#[test]
fn a_gradient_that_is_the_first_thing_dumped_has_accumulated_rounding() {
    let get_verdict = |error: f32| {
        let runs = RunPair::new(|dump, is_target| {
            let dy = add_jitter(&generate_values(1, 64), is_target, error);
            dump.write_call("Neg.Gradients_Default_Grad_Neg-op0", &[&dy], &scale_values(&dy, -1.0));
        });
        runs.get_verdict(DEFAULT)
    };
    assert_eq!(get_verdict(3e-5), "close");
    // The forward pass is not in the dump, and may compute in 16 bits.
    assert_eq!(get_verdict(1e-3), "incomplete");
    assert_eq!(get_verdict(0.5), "Gradients_Default_Grad_Neg-op0 input");
}

#[test]
fn with_inputs_alone_another_epsilon_is_still_found() {
    let [target, reference] = ["perturbed", "healthy"]
        .map(|run| copy_dump(&unpack_demo_dumps().join(run), |file| !file.contains(".output.")));
    let expected = "Default_network-TinyGpt_norm-LayerNorm_LayerNorm-op0 attribute";
    assert_eq!(format_verdict(&compare(target.path(), reference.path(), DEFAULT)), expected);
}

#[test]
#[ignore = "reads ../shared"]
fn the_graph_tells_that_undumped_calls_compute_in_float16() {
    for (kept, port) in
        [("/ApplyMomentum.", "put."), ("/ApplyMomentum.", ".output."), ("/", ".input.")]
    {
        let keep = |file: &str| is_graph_file(file) || (file.contains(kept) && file.contains(port));
        let [target, reference] = ["float16", "float32"]
            .map(|run| copy_dump(&get_shared_path("dumps/precision").join(run), keep));
        assert_eq!(
            format_verdict(&compare(target.path(), reference.path(), DEFAULT)),
            "close",
            "{kept} {port}"
        );
    }
}

#[test]
#[ignore = "reads ../shared"]
fn without_the_graph_undumped_float16_rounding_is_undecided() {
    for port in ["put.", ".output."] {
        let keep = |file: &str| file.contains("/ApplyMomentum.") && file.contains(port);
        let [target, reference] = ["float16", "float32"]
            .map(|run| copy_dump(&get_shared_path("dumps/precision").join(run), keep));
        let report = compare(target.path(), reference.path(), DEFAULT);
        assert_eq!(format_verdict(&report), "incomplete", "{port}");
        assert!(report["summary"].to_string().contains("compare.gap.possible_rounding"), "{port}");
    }
}

#[test]
fn a_shorter_schedule_is_no_divergence_and_a_weight_of_another_shape_is_one() {
    let get_verdict = |name: &str, is_read: bool| {
        let runs = RunPair::new(|dump, is_target| {
            let table = vec![0.1; if is_target { 3 } else { 24 }];
            let inputs: &[&[f32]] = if is_read { &[&table] } else { &[] };
            dump.write_call("Gather.Default_Gather-op0", inputs, &[0.1, 0.1]);
            dump.write_call(&format!("Parameter.{name}"), &[], &table);
        });
        runs.get_verdict(DEFAULT)
    };
    assert_eq!([get_verdict("positions", true), get_verdict("learning_rate", false)], ["close"; 2]);
    assert_eq!(get_verdict("fc_weight", false), "fc_weight shape");
}

#[test]
fn what_only_one_side_has_is_named_and_is_no_sign_of_renamed_scopes() {
    let runs = RunPair::new(|dump, is_target| {
        let (ranks, iterations) = if is_target { (0..4, 0..1) } else { (0..1, 0..4) };
        for (rank, iteration) in itertools::iproduct!(ranks, iterations) {
            dump.select_step(rank, iteration).write_call("Neg.Default_Neg-op0", &[], &[1.0]);
        }
    });
    let report = runs.compare(DEFAULT);
    let messages: Vec<dump_api::Message> =
        serde_json::from_value(report["summary"].clone()).unwrap();
    let summary = messages.iter().join("\n");
    let parts = [
        "The reference lacks iteration 0 of rank 1-3.",
        "Iterations that only the reference has: 1-3.",
        "6 are in steps that only one side has.",
    ];
    assert!(parts.iter().all(|part| summary.contains(part)), "{summary}");
    assert!(report["outcome"] == "incomplete" && !summary.contains("renamed"), "{summary}");
}

#[test]
fn a_run_is_not_compared_with_itself_in_the_volume_that_holds_it() {
    let error = try_compare(&unpack_demo_dumps().join("nan"), &unpack_demo_dumps(), DEFAULT)
        .unwrap_err()
        .to_string();
    assert!(error.contains("holds 4 runs"), "{error}");

    let volume = Dump::default();
    for name in ["nan", "other"] {
        volume.write_file(&format!("{name}/a.npy"), dump_testkit::encode_npy("<f4", &[0], &[]));
    }
    assert_eq!(
        format_verdict(&compare(&unpack_demo_dumps().join("nan"), volume.path(), DEFAULT)),
        "incomplete"
    );
}
