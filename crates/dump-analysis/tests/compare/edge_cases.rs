//! Degenerate tensors, and pairs that cannot be compared by values.

use crate::fixtures::{
    build_entry, build_statistics, generate_values, scale_values, write_entries,
};
use crate::harness::{DEFAULT, EXACT, Options, RunPair, compare, format_verdict};
use dump_testkit::{Dump, encode_f16, encode_f32, encode_npy};
use serde_json::{Value, json};
use std::fs;

const OP: &str = "Add.Default_Add-op0";
const DIVERGED: &str = "Default_Add-op0 operator";

/// Compares two files with unrelated names.
fn compare_files(target: Vec<u8>, reference: Vec<u8>) -> Value {
    let directory = Dump::default();
    compare(
        &directory.write_file("new.npy", target),
        &directory.write_file("old.npy", reference),
        DEFAULT,
    )
}

fn encode_vector(values: &[f32]) -> Vec<u8> {
    encode_npy("<f4", &[values.len() as u64], &encode_f32(values))
}

#[test]
fn zeros_have_no_cosine() {
    assert_eq!(
        format_verdict(&compare_files(encode_vector(&[0.0; 3]), encode_vector(&[0.0; 3]))),
        "identical"
    );
    let report = compare_files(encode_vector(&[0.0; 3]), encode_vector(&[0.0, 0.0, 1.0]));
    let metrics = &report["first_divergence"]["metrics"];
    assert_eq!(
        (&report["outcome"], &metrics["max_abs_error"], &metrics["cosine"]),
        (&json!("diverged"), &json!(1.0), &Value::Null)
    );
    assert_eq!(
        metrics["worst"],
        json!([{"index": [2], "value": 0.0, "reference": 1.0, "abs_error": 1.0}])
    );
}

#[test]
fn the_sign_of_an_inf_counts_and_a_nan_equals_a_nan() {
    const INF: f32 = f32::INFINITY;
    let report = compare_files(encode_vector(&[INF, 1.0, 2.0]), encode_vector(&[-INF, 1.0, 2.0]));
    assert_eq!(
        (&report["outcome"], &report["first_divergence"]["metrics"]["non_finite_differing"]),
        (&json!("diverged"), &json!(1))
    );
    assert_eq!(compare_files(encode_vector(&[INF]), encode_vector(&[-INF]))["outcome"], "diverged");
    assert_eq!(
        format_verdict(&compare_files(
            encode_vector(&[f32::NAN, INF]),
            encode_vector(&[-f32::NAN, INF])
        )),
        "identical"
    );
}

#[test]
fn another_scale_differs_though_the_cosine_is_one() {
    let report = compare_files(encode_vector(&[0.1, 0.2, 0.3]), encode_vector(&[0.2, 0.4, 0.6]));
    let metrics = &report["first_divergence"]["metrics"];
    assert_eq!((&report["outcome"], &metrics["relative_l2"]), (&json!("diverged"), &json!(0.5)));
    assert!(metrics["cosine"].as_f64().unwrap() > 0.999_999);
}

#[test]
fn scalars_integers_and_phases_are_compared() {
    let encode_scalar = |value: f32| encode_npy("<f4", &[], &encode_f32(&[value]));
    let encode_integer = |value: i64| encode_npy("<i8", &[1], &value.to_le_bytes());
    let encode_complex = |imaginary: f32| encode_npy("<c8", &[1], &encode_f32(&[3.0, imaginary]));
    let encode_float64 = |value: f64| encode_npy("<f8", &[1], &value.to_le_bytes());
    assert_eq!(compare_files(encode_scalar(3.0), encode_scalar(300.0))["outcome"], "diverged");
    assert_eq!(
        compare_files(encode_integer(i64::MAX), encode_integer(i64::MAX - 1))["outcome"],
        "diverged"
    );
    assert_eq!(compare_files(encode_complex(4.0), encode_complex(-4.0))["outcome"], "diverged");
    assert_eq!(compare_files(encode_float64(1e300), encode_float64(2e300))["outcome"], "diverged");
    assert_eq!(
        compare_files(encode_float64(1e-300), encode_float64(2e-300))["outcome"],
        "diverged"
    );
    assert_eq!(
        compare_files(encode_npy("<f4", &[0, 4], &[]), encode_npy("<f4", &[0, 4], &[]))["outcome"],
        "identical"
    );
}

#[test]
fn float16_is_compared_at_its_own_precision() {
    let values = generate_values(1, 64);
    let encode_float16 =
        |factor| encode_npy("<f2", &[64], &encode_f16(&scale_values(&values, factor)));
    assert_eq!(
        format_verdict(&compare_files(encode_float16(1.0), encode_vector(&values))),
        "close"
    );
    assert_eq!(compare_files(encode_float16(1.01), encode_vector(&values))["outcome"], "diverged");
}

#[test]
fn statistics_differ_both_ways() {
    let runs = RunPair::new(|dump, is_target| {
        let header = "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape,Max Value";
        let max = if is_target { 1 } else { 1000 };
        let row =
            format!("Add,Default_Add-op0,0,0,1700000000000000,output,0,12,float32,\"(3)\",{max}");
        dump.write_file("rank_0/Net/0/0/statistic.csv", format!("{header}\n{row}\n"));
    });
    let (target, reference) = runs.get_paths();
    for report in [compare(target, reference, DEFAULT), compare(reference, target, DEFAULT)] {
        assert_eq!(report["first_divergence"]["metrics"]["compared_by"], "statistics");
        assert_eq!(format_verdict(&report), DIVERGED);
    }
    let values = Dump::default();
    values.write_call(OP, &[], &[0.0, 1.0, -4.0]);
    assert_eq!(format_verdict(&compare(values.path(), target, DEFAULT)), "identical");
    assert_eq!(format_verdict(&compare(values.path(), reference, DEFAULT)), DIVERGED);
}

#[test]
fn checksums_find_a_nondeterministic_call() {
    let create_runs = |base: Value| {
        RunPair::new(move |dump, is_target| {
            let add_checksum = |sum: &str| {
                let mut tensor = base.clone();
                tensor["md5"] = json!(sum);
                tensor
            };
            let [produced, propagated] =
                if is_target { ["0000000b", "0000000c"] } else { ["000000b0", "000000c0"] };
            let entries = [
                (
                    "Torch.index_add.0.forward",
                    build_entry(&[add_checksum("0000000a")], add_checksum(produced)),
                ),
                (
                    "Torch.tanh.0.forward",
                    build_entry(&[add_checksum(produced)], add_checksum(propagated)),
                ),
            ];
            write_entries(dump, 0, &entries);
        })
    };
    let report =
        create_runs(json!({"type": "torch.Tensor", "dtype": "torch.float32", "shape": [4]}))
            .compare(DEFAULT);
    assert_eq!(report["first_divergence"]["metrics"]["compared_by"], "checksum");
    assert_eq!(
        (&report["unequal_outputs"]["total"], &report["counts"]["diverging"]),
        (&json!(1), &json!(1))
    );
    assert_eq!(format_verdict(&report), "Torch.index_add.0.forward operator");

    let too_small_for_statistics = create_runs(build_statistics(1.0));
    let report = too_small_for_statistics.compare(DEFAULT);
    assert_eq!(
        (&report["outcome"], &report["unequal_outputs"]["items"][0]["op_type"]),
        (&json!("close"), &json!("index_add"))
    );
    assert_eq!(too_small_for_statistics.get_verdict(EXACT), "Torch.index_add.0.forward operator");
}

#[test]
fn a_shape_mismatch_names_both_shapes_and_a_reshape_is_none() {
    let create_runs = |target: [u64; 2], reference: [u64; 2]| {
        RunPair::new(move |dump, is_target| {
            let shape = if is_target { target } else { reference };
            dump.write_tensor(
                OP,
                "output.0",
                &shape,
                &generate_values(1, (shape[0] * shape[1]) as usize),
            );
        })
    };
    let report = create_runs([5, 8], [6, 8]).compare(DEFAULT);
    let cause = "output.0 has the shape (5, 8) here and (6, 8) in the reference.";
    assert_eq!(
        (&report["outcome"], &report["first_divergence"]["cause"]),
        (&json!("diverged"), &json!(cause))
    );
    assert_eq!([&report["counts"]["shape_mismatches"], &report["counts"]["diverging"]], [1, 0]);
    assert_eq!(create_runs([5, 8], [4, 10]).get_verdict(DEFAULT), "identical");
}

#[test]
fn what_could_not_be_read_or_paired_is_never_equal() {
    let runs = RunPair::new(|dump, is_target| {
        dump.write_call(OP, &[&[1.0]], &[2.0]);
        let file = dump.write_tensor("Mul.Default_Mul-op0", "output.0", &[2], &[1.0, 2.0]);
        if !is_target {
            fs::write(&file, &fs::read(&file).unwrap()[..130]).unwrap();
        }
        dump.select_step(0, 1).write_call(OP, &[], &[3.0]);
    });
    let (target, reference) = runs.get_paths();
    let errors = runs.compare(DEFAULT)["problems"].to_string();
    assert!(errors.contains("Default_Mul-op0") && errors.contains("in the reference"), "{errors}");
    assert_eq!(runs.get_verdict(DEFAULT), "incomplete");
    assert_eq!(runs.get_verdict(Options { only: "nothing", ..DEFAULT }), "incomplete");

    let empty = reference.join("rank_0/Net/0/2");
    fs::create_dir(&empty).unwrap();
    assert_eq!(compare(&target.join("rank_0/Net/0/1"), &empty, DEFAULT)["outcome"], "incomplete");

    let unrelated = RunPair::new(|dump, is_target| {
        _ = dump.write_call(if is_target { OP } else { "Neg.Default_Neg-op0" }, &[], &[1.0])
    });
    let report = unrelated.compare(DEFAULT);
    assert_eq!(
        (&report["outcome"], &report["pairs"], &report["unmatched"]),
        (&json!("incomplete"), &json!(0), &json!(2))
    );
}

#[test]
fn the_worst_element_is_found_in_a_tensor_larger_than_the_memory() {
    let runs = RunPair::new(|dump, is_target| {
        let mut values = vec![1.0; 3 << 19];
        values[1_500_007] += f32::from(is_target);
        dump.write_tensor(OP, "output.0", &[3 << 9, 1024], &values);
    });
    let report = runs.compare(Options { memory_bytes: 1 << 20, ..DEFAULT });
    assert_eq!(report["first_divergence"]["metrics"]["worst"][0]["index"], json!([1464, 871]));
}

#[test]
fn equal_statistics_do_not_prove_that_a_call_is_nondeterministic() {
    let runs = RunPair::new(|dump, is_target| {
        let output = build_statistics(if is_target { 2.0 } else { 3.0 });
        write_entries(
            dump,
            0,
            &[("Torch.tanh.0.forward", build_entry(&[build_statistics(1.0)], output))],
        );
    });
    let report = runs.compare(DEFAULT);
    assert_eq!(
        (&report["outcome"], &report["unequal_outputs"]["total"]),
        (&json!("diverged"), &json!(0))
    );
}
