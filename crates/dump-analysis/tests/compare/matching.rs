//! Which calls are counterparts.

use crate::fixtures::{
    build_entry, build_statistics, generate_values, scale_values, write_entries,
};
use crate::harness::{DEFAULT, Options, RunPair, compare, format_verdict};
use dump_testkit::{Dump, encode_f32, encode_npy};
use serde_json::json;

/// Writes a call for each of `seeds`, numbered by `number`. That of `faulty_seed` has a 1% error.
fn write_calls(dump: &Dump, seeds: &[u64], number: fn(usize) -> usize, faulty_seed: Option<u64>) {
    for (index, &seed) in seeds.iter().enumerate() {
        let output = scale_values(
            &generate_values(seed + 100, 16),
            if faulty_seed == Some(seed) { 1.01 } else { 1.0 },
        );
        dump.write_call(
            &format!("Neg.Default_Neg-op{}", number(index)),
            &[&generate_values(seed, 16)],
            &output,
        );
    }
}

#[test]
fn counterparts_are_found_whatever_is_inserted_removed_renumbered_or_reordered() {
    type Case = (&'static [u64], fn(usize) -> usize, u64);
    let cases: [Case; 6] = [
        (&[9, 0, 1, 2, 3], |index| index, 2),
        (&[0, 2, 3], |index| index, 2),
        (&[0, 1, 2, 3], |index| 3 - index, 0),
        (&[3, 1, 2, 0], |index| index + 10, 0),
        (&[9, 0, 2, 3], |index| index + 10, 4),
        // A loop that makes one more iteration.
        (&[0, 1, 2, 3, 4], |_| 0, 2),
    ];
    for (seeds, number, unmatched) in cases {
        let create_runs = |faulty_seed| {
            RunPair::new(|dump, is_target| {
                if is_target {
                    write_calls(dump, seeds, number, faulty_seed)
                } else {
                    write_calls(dump, &[0, 1, 2, 3], |index| index, None)
                }
            })
        };
        let report = create_runs(None).compare(DEFAULT);
        assert_eq!(
            (&report["outcome"], &report["unmatched"]),
            (&json!("identical"), &json!(unmatched)),
            "{seeds:?}"
        );
        let report = create_runs(Some(2)).compare(DEFAULT);
        assert_eq!(
            report["first_divergence"]["reference"]["op_name"], "Default_Neg-op2",
            "{seeds:?}"
        );
    }
}

#[test]
fn an_inserted_call_that_changes_values_is_the_cause() {
    let runs = RunPair::new(|dump, is_target| {
        let x = generate_values(1, 16);
        dump.write_call("Neg.Default_Neg-op0", &[&scale_values(&x, -1.0)], &x);
        let y = scale_values(&x, if is_target { 0.9 } else { 1.0 });
        if is_target {
            dump.write_call("Dropout.Default_Dropout-op0", &[&x], &y);
        }
        dump.write_call("Neg.Default_Neg-op1", &[&y], &scale_values(&y, -1.0));
    });
    let cause = "Only this run applies Dropout, and the result has a relative error of 0.1. The \
                 result is 0.9 times the reference.";
    assert_eq!(runs.get_cause(), cause);
}

#[test]
fn calls_of_other_layers_and_phases_are_not_counterparts() {
    let runs = RunPair::new(|dump, is_target| {
        let names = if is_target {
            ["Default_0-Block", "Default_1-Block", "recompute_Default_3-Block"]
        } else {
            ["Default_0-Block", "Default_2-Block", "Default_3-Block"]
        };
        for name in names {
            dump.write_call(&format!("Neg.{name}_Neg-op0"), &[], &[1.0]);
        }
    });
    let report = runs.compare(DEFAULT);
    assert_eq!(
        (&report["outcome"], &report["pairs"], &report["unmatched"]),
        (&json!("incomplete"), &json!(1), &json!(4))
    );
}

#[test]
fn a_call_missing_from_one_micro_step_does_not_shift_the_next() {
    let runs = RunPair::new(|dump, is_target| {
        let keys = ["Torch.tanh.0.forward", "Torch.tanh.1.forward"];
        let micro_steps: &[u32] = if is_target { &[1] } else { &[0, 1] };
        let iter_calls = || keys.iter().zip(micro_steps);
        let entries: Vec<_> = iter_calls()
            .map(|(key, _)| (*key, build_entry(&[build_statistics(1.0)], build_statistics(0.5))))
            .collect();
        write_entries(dump, 0, &entries);
        let mut tree = json!({"megatron_micro_step_number": 2});
        for (key, micro_step) in iter_calls() {
            tree[key] = json!([null, micro_step]);
        }
        dump.write_file("step0/rank0/construct.json", tree.to_string());
    });
    let rows = runs.list_rows(DEFAULT);
    assert_eq!(rows[0]["reference"]["op_name"], "Torch.tanh.1.forward");
}

#[test]
fn a_map_pairs_renamed_scopes() {
    let runs = RunPair::new(|dump, is_target| {
        for layer in 0..2 {
            let key = if is_target {
                format!("Cell.layers.{layer}.attention.Attention.forward.0")
            } else {
                format!("Module.blocks.{layer}.attn.SelfAttention.forward.0")
            };
            let size = if is_target && layer == 1 { 3.0 } else { 2.0 };
            write_entries(
                dump,
                layer,
                &[(&key, build_entry(&[build_statistics(1.0)], build_statistics(size)))],
            );
        }
    });
    let map = "'layers.*.attention' = 'blocks.*.attn'\nmlp = 'ffn'";
    let summary = runs.compare(Options { map, ..DEFAULT })["summary"].clone();
    let remark = summary.as_array().unwrap().last().unwrap();
    assert_eq!(remark["values"]["list"], "mlp", "{summary}");
    let verdict = runs.get_verdict(Options { map, ..DEFAULT });
    assert_eq!(verdict, "Cell.layers.1.attention.Attention.forward.0 operator");
}

#[test]
fn a_long_name_pairs_whatever_digits_stand_for_it() {
    let scope = "x".repeat(300);
    let runs = RunPair::new(|dump, is_target| {
        let short = if is_target { "12345.npy" } else { "678.npy" };
        let long =
            format!("Neg.Default_{scope}_Neg-op0.0.0.1700000000000000.output.0.DefaultFormat.npy");
        dump.write_file("rank_0/Net/0/0/mapping.csv", format!("{short},{long}\n"));
        dump.write_file(
            &format!("rank_0/Net/0/0/{short}"),
            encode_npy("<f4", &[1], &encode_f32(&[is_target.into()])),
        );
    });
    assert_eq!(runs.get_verdict(DEFAULT), format!("Default_{scope}_Neg-op0 operator"));
}

#[test]
fn of_two_executions_the_latest_is_compared() {
    let [twice, once] = [Dump::default(), Dump::default()];
    write_calls(&twice, &[0, 1], |index| index, Some(1));
    write_calls(twice.advance_clock_s(600), &[0, 1], |index| index, None);
    write_calls(&once, &[0, 1], |index| index, None);
    let report = compare(twice.path(), once.path(), DEFAULT);
    assert_eq!((&report["pairs"], &report["unmatched"]), (&json!(4), &json!(0)));
    assert_eq!(format_verdict(&report), "identical");
}

#[test]
fn matches_persist_after_the_values_have_drifted_apart() {
    let runs = RunPair::new(|dump, is_target| {
        for iteration in 0..2 {
            let error = if is_target { 2.0 } else { 1.0 };
            dump.select_step(0, iteration).write_call("Abs.Default_Abs-op0", &[&[1.0]], &[error]);
            let seeds: &[u64] = if is_target { &[1, 2] } else { &[0, 1, 2] };
            // By the second iteration, the run's values are unrelated to the reference's.
            let shift = if is_target && iteration == 1 { 10 } else { 0 };
            let seeds: Vec<u64> = seeds.iter().map(|seed| seed + shift).collect();
            write_calls(dump, &seeds, |index| index, None);
        }
    });
    let mut rows = runs.list_rows(DEFAULT);
    rows.retain(|row| row["op_type"] == "Neg" && row["io"] == "output");
    let counterparts = rows
        .iter()
        .filter_map(|row| row["reference"]["op_name"].as_str()?.strip_prefix("Default_Neg-"));
    assert_eq!(counterparts.collect::<Vec<_>>(), ["op1", "op2", "op1", "op2"]);
}

#[test]
fn statistics_without_a_mean_find_their_counterparts_among_values() {
    let [target, reference] = [Dump::default(), Dump::default()];
    for (index, level) in [9.0, 1.0, 5.0].into_iter().enumerate() {
        reference.write_call(&format!("Neg.Default_Neg-op{index}"), &[], &[level; 4]);
    }
    let header = "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape,L2Norm Value";
    let format_row = |index: u32, norm: f32| {
        format!(
            "Neg,Default_Neg-op{index},0,0,170000000000000{index},output,0,16,float32,\"(4)\",{norm}"
        )
    };
    target.write_file(
        "rank_0/Net/0/0/statistic.csv",
        format!("{header}\n{}\n{}\n", format_row(0, 10.0), format_row(1, 2.0)),
    );
    assert_eq!(format_verdict(&compare(target.path(), reference.path(), DEFAULT)), "identical");
}

#[test]
fn an_input_from_another_call_is_not_taken_for_overwritten_memory() {
    let runs = RunPair::new(|dump, is_target| {
        let (gate, rest) = (generate_values(1, 16), generate_values(2, 16));
        dump.write_call("Sigmoid.Default_Sigmoid-op0", &[&generate_values(3, 16)], &gate);
        dump.write_call("Sub.Default_Sub-op0", &[&gate], &rest);
        let factor = if is_target { gate } else { rest };
        dump.write_call("Mul.Default_Mul-op0", &[&factor], &scale_values(&factor, 2.0));
    });
    let cause =
        "input.0 comes from Default_Sigmoid-op0 here and from Default_Sub-op0 in the reference.";
    assert_eq!(runs.get_cause(), cause);
}

#[test]
fn a_sum_that_lacks_a_term_names_the_call_that_made_the_term() {
    let runs = RunPair::new(|dump, is_target| {
        let terms = [[1.0, 2.0, 3.0], [0.5, 0.7, 0.2], [4.0, 5.0, 7.0]];
        let producers = ["Exp.Default_Exp-op0", "MatMul.Default_MatMul-op0", "Abs.Default_Abs-op0"];
        let kept =
            producers.iter().zip(&terms).filter(|(op, _)| !(is_target && op.contains("MatMul")));
        let kept: Vec<&[f32]> = kept
            .map(|(op, term)| {
                dump.write_call(op, &[], term);
                &term[..]
            })
            .collect();
        let sum = [0, 1, 2].map(|index| kept.iter().map(|term| term[index]).sum::<f32>());
        dump.write_call("AddN.Default_AddN-op0", &kept, &sum);
    });
    let (lacking, whole) = runs.get_paths();
    let get_cause =
        |run, reference| compare(run, reference, DEFAULT)["first_divergence"]["cause"].to_string();
    let expected = "Only in the reference does it also take the output of Default_MatMul-op0.";
    assert!(get_cause(lacking, whole).contains(expected));
    assert!(get_cause(whole, lacking).contains("Only this run applies MatMul"));
}

#[test]
fn without_a_graph_the_saved_kernel_arguments_are_the_attributes() {
    let runs = RunPair::new(|dump, is_target| {
        let (op, flag) = ("MatMul.Default_MatMul-op0", if is_target { "True" } else { "False" });
        dump.write_call(op, &[&[1.0, 2.0]], &[if is_target { 3.0 } else { 4.0 }, 1.0]);
        dump.write_file(
            &format!("rank_0/Net/0/0/{op}.json"),
            format!(r#"{{"transpose_a": "{flag}"}}"#),
        );
    });
    assert_eq!(runs.get_cause(), "transpose_a is True here and False in the reference.");
}

#[test]
fn another_schedule_is_no_weight() {
    let runs = RunPair::new(|dump, is_target| {
        dump.write_call(
            "Parameter.learning_rate",
            &[],
            &[0.1, if is_target { 8.0 } else { 0.1 }, 0.01],
        );
    });
    assert_eq!(runs.get_cause(), "The schedule of the learning rate, learning_rate, differs.");
}

#[test]
fn a_gradient_that_equals_the_optimizer_state_of_the_reference_still_differs() {
    let runs = RunPair::new(|dump, is_target| {
        let describe = |norm: f64| {
            serde_json::json!({"type": "torch.Tensor", "dtype": "torch.float32", "shape": [4, 4],
                "Max": norm * 0.6, "Min": norm * -0.4, "Mean": norm * 0.05, "Norm": norm})
        };
        let gradient = describe(if is_target { 3.0 } else { 2.0 });
        let report = serde_json::json!({"data": {
            "Module.fc.Linear.parameters_grad.0": {"weight": [gradient]},
            "Tensor.add_.0.forward": {"output": [describe(3.0)]},
        }});
        dump.write_file("step0/rank0/dump.json", report.to_string());
    });
    let report = runs.compare(DEFAULT);
    assert_eq!(report["first_divergence"]["op_name"], "Module.fc.Linear.parameters_grad.0");
}
