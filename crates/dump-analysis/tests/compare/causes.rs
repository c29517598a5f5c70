//! The cause that is reported for a divergence.

use crate::fixtures::{
    add_jitter, build_entry, build_statistics, generate_values, scale_values, write_entries,
};
use crate::harness::{DEFAULT, RunPair, compare, format_verdict};
use dump_testkit::{Dump, copy_dump, encode_f16, encode_npy, unpack_demo_dumps};
use serde_json::json;

#[test]
fn an_update_that_one_side_omits_is_named() {
    let runs = RunPair::new(|dump, is_target| {
        for (number, name) in [(0, "a_weight"), (1, "b_weight")] {
            let (mut weight, gradient) =
                (generate_values(number, 8), generate_values(number + 9, 8));
            if !(is_target && number == 1) {
                weight = scale_values(&weight, 0.9);
                let op = format!("ApplyMomentum.Default_ApplyMomentum-op{number}");
                dump.write_call(&op, &[&weight, &gradient, &[0.1], &gradient, &[0.9]], &weight);
            }
            dump.write_call(&format!("Parameter.{name}"), &[], &weight);
        }
    });
    let expected = "Only in the reference does ApplyMomentum update b_weight.";
    assert_eq!(runs.get_cause(), expected);
}

#[test]
fn a_saved_weight_is_not_reported_to_have_differed_before_its_update() {
    let runs = RunPair::new(|dump, is_target| {
        dump.write_call(
            "Parameter.fc_weight",
            &[],
            &add_jitter(&generate_values(1, 8), is_target, 0.1),
        );
    });
    assert!(runs.get_cause().contains("when the iteration ends"), "{}", runs.get_cause());
}

#[test]
fn a_gradient_that_one_side_lacks_is_no_other_shape_or_value() {
    for length in [2, 4] {
        let runs = RunPair::new(|dump, is_target| {
            let mut first = build_statistics(5.0);
            first["shape"] = json!([length]);
            let output = &[first, build_statistics(2.0)][usize::from(is_target)..];
            let entry = json!({"input": [build_statistics(1.0)], "output": output});
            write_entries(dump, 0, &[("Primitive.bias_add.BiasAdd.0.backward", entry)]);
        });
        assert!(runs.get_cause().contains("gradients is 1 here and 2"), "{}", runs.get_cause());
    }
}

#[test]
fn a_scalar_from_another_call_is_given_with_its_values() {
    let runs = RunPair::new(|dump, is_target| {
        let [first, second] = [[2.0; 2], [3.0; 2]];
        dump.write_call("Sqrt.Default_Sqrt-op0", &[], &first).write_call(
            "Add.Default_Add-op0",
            &[],
            &second,
        );
        let read = if is_target { first } else { second };
        dump.write_call("Neg.Default_Neg-op0", &[&read], &scale_values(&read, -1.0));
    });
    let expected = "input.0 is 2 here and 3 in the reference. It comes from Default_Sqrt-op0 here";
    assert!(runs.get_cause().starts_with(expected), "{}", runs.get_cause());
}

#[test]
fn float16_elsewhere_does_not_hide_a_changed_attribute() {
    let [target, reference] = ["perturbed", "healthy"].map(|run| {
        let dump = copy_dump(&unpack_demo_dumps().join(run), |file| !file.contains(".input."));
        let file = "Cast.Default_Cast-op99.0.0.1.output.0.DefaultFormat.Float16.npy";
        dump.write_file(
            &format!("rank_0/TinyGpt/0/0/{file}"),
            encode_npy("<f2", &[1], &encode_f16(&[1.0])),
        );
        dump
    });
    let report = compare(target.path(), reference.path(), DEFAULT);
    assert_eq!(report["first_divergence"]["iteration"], 0);
    let expected = "Default_network-TinyGpt_norm-LayerNorm_LayerNorm-op0 attribute";
    assert_eq!(format_verdict(&report), expected);
}

#[test]
fn a_normalization_with_no_dumped_input_has_a_limit() {
    let get_verdict = |error: f32| {
        let runs = RunPair::new(|dump: &Dump, is_target| {
            let output = add_jitter(&generate_values(1, 64), is_target, error);
            dump.write_call("BatchNorm.Default_BatchNorm-op0", &[], &output);
            let half = encode_npy("<f2", &[1], &encode_f16(&[1.0]));
            dump.write_tensor_file("Cast.Default_Cast-op0", "output.0", "Float16", &half);
        });
        runs.get_verdict(DEFAULT)
    };
    assert_eq!([get_verdict(0.02), get_verdict(0.9)], ["close", "Default_BatchNorm-op0 operator"]);
}

#[test]
fn a_changed_group_count_is_the_cause() {
    let runs = RunPair::new(|dump, is_target| {
        let mut entry = build_entry(
            &[build_statistics(1.0)],
            build_statistics(if is_target { 2.0 } else { 3.0 }),
        );
        entry["input_kwargs"]["num_groups"] =
            json!({"type": "int", "value": if is_target { 2 } else { 4 }});
        write_entries(dump, 0, &[("Functional.group_norm.0.forward", entry)]);
    });
    assert_eq!(runs.get_verdict(DEFAULT), "Functional.group_norm.0.forward attribute");
    assert_eq!(runs.get_cause(), "num_groups is 2 here and 4 in the reference.");
}

#[test]
fn metrics_exclude_the_elements_that_are_nan_on_one_side() {
    let report = RunPair::from_script("Log > NaN/1e30 6/3 8/4").compare(DEFAULT);
    let metrics = &report["first_divergence"]["metrics"];
    assert_eq!(
        (&metrics["non_finite_differing"], &metrics["relative_l2"]),
        (&json!(1), &json!(1.0))
    );
    assert!(metrics["cosine"].as_f64().unwrap() > 0.999_999, "{metrics}");
}
