//! Dumps of some kernels only, or with a partly written last iteration.

use crate::indexed_run::diagnose_path;
use crate::report::{select_fields, summarize_verdict};
use dump_testkit::{Dump, copy_dump, is_graph_file, unpack_fault_dumps};
use serde_json::{Value, json};

const NAN: f32 = f32::NAN;

/// Diagnoses a model's graphs and its kernels of some types in the iterations before `end`.
fn diagnose_kernels(model: &str, types: &[&str], end: u32) -> Value {
    let keep = |file: &str| {
        let is_kept =
            |op: &&str| (0..end).any(|iteration| file.contains(&format!("/{iteration}/{op}.")));
        is_graph_file(file) || types.iter().any(is_kept)
    };
    diagnose_path(copy_dump(&unpack_fault_dumps().join(model), keep).path())
}

fn format_gaps(report: &Value) -> String {
    select_fields(&report["gaps"], &["text"]).to_string()
}

#[test]
fn a_value_that_an_undumped_operator_may_replace_is_inconclusive_and_hides_no_later_fault() {
    let diagnose_until = |end| diagnose_kernels("padding_box", &["MatMul", "Log", "Abs"], end);
    assert_eq!(summarize_verdict(&diagnose_until(2)), "incomplete");
    assert!(
        format_gaps(&diagnose_until(2)).contains("Log-op0 holds Inf in iteration 1"),
        "{}",
        diagnose_until(2)
    );
    assert_eq!(summarize_verdict(&diagnose_until(3)), "r0-i2 Log nan operator");
}

#[test]
fn a_check_that_only_the_graph_shows_counts_if_the_weights_stay_finite() {
    let diagnose_until =
        |end| diagnose_kernels("healthy_scaled", &["Conv2D", "SigmoidGrad", "Div"], end);
    assert_eq!(
        (summarize_verdict(&diagnose_until(3)), &diagnose_until(3)["skipped_iterations"]),
        ("clean".into(), &json!(1))
    );
    assert_eq!(
        (summarize_verdict(&diagnose_until(1)), &diagnose_until(1)["skipped_iterations"]),
        ("incomplete".into(), &json!(0))
    );
}

#[test]
fn a_last_iteration_that_lacks_calls_is_never_clean() {
    let dump = Dump::default();
    let write_iteration = |iteration, calls: std::ops::Range<u32>| {
        for call in calls {
            dump.select_step(0, iteration).write_call(
                &format!("Abs.Default_Abs-op{call}"),
                &[&[-3.0]],
                &[3.0],
            );
        }
    };
    write_iteration(0, 0..4);
    write_iteration(1, 0..1);
    let report = diagnose_path(dump.path());
    assert_eq!(summarize_verdict(&report), "incomplete");
    assert!(format_gaps(&report).contains("has 2 of 8 tensors"), "{report}");
    write_iteration(1, 1..4);
    assert_eq!(summarize_verdict(&diagnose_path(dump.path())), "clean");
}

#[test]
fn a_nan_that_reaches_a_weight_takes_precedence_over_an_unconfirmed_one() {
    let dump = Dump::default();
    let write_iteration = |iteration, unread: f32, root: f32| {
        dump.select_step(0, iteration).write_call(
            "Custom.Default_net-Net_Custom-op0",
            &[],
            &[unread, 1.0],
        );
        dump.write_call("Sqrt.Default_net-Net_Sqrt-op0", &[], &[root, 1.0]);
        dump.write_call(
            "ApplyMomentum.Default_optimizer-Momentum_ApplyMomentum-op0",
            &[],
            &[root, 2.0],
        );
    };
    write_iteration(0, NAN, 1.0);
    write_iteration(1, 1.0, 1.0);
    assert_eq!(summarize_verdict(&diagnose_path(dump.path())), "r0-i0 Custom nan operator");
    write_iteration(2, 1.0, NAN);
    assert_eq!(summarize_verdict(&diagnose_path(dump.path())), "r0-i2 Sqrt nan operator");
}
