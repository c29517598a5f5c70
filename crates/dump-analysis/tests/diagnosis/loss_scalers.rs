//! Steps that a loss scaler skipped, where the dump does not record its check.

use crate::indexed_run::diagnose_script;
use crate::report::{assert_summaries, summarize_verdict};

const FORWARD: &str = "Functional.linear.0.forward f16 1 2 | 0.3 0.7 > f16 1.7 0.4";
const POISONED_FORWARD: &str = "Functional.linear.0.forward f16 1 2 | NaN 0.7 > f16 NaN NaN";
const SCALING: &str = "Tensor.__mul__.0.backward 1 > 65536";
const OVERFLOW: &str = "Functional.linear.0.backward f16 6e4 3e4 > f16 inf 5e4 4e4";
const UNSCALING: &str = "Tensor.reciprocal.0.forward 65536 > 0.0000152587890625";
const UPDATE: &str = "Tensor.add_.0.forward 0.3 0.7 > 0.2 0.6";
const FAULT: &str = "r0-i0 linear inf operator";

#[test]
fn finite_weights_after_a_gradient_overflow_show_a_skipped_step() {
    let step = format!("{FORWARD}; {SCALING}; {OVERFLOW}");
    let clipping = "Torch.norm.0.forward inf 0.76 0.61 > inf; Tensor.reciprocal.1.forward inf > 0";
    let nan_overflow = "Functional.linear.0.backward f16 6e4 3e4 > f16 NaN NaN";
    let fused_update = "Torch._fused_adamw_.0.forward 0.3 0.7 0.1 | f16 inf 5e4 4e4";
    let float32_overflow = "Gradients:Mul 1e30 1 | 1e30 2 > inf 2";
    for (script, skipped_count) in [
        (format!("{step}; @0.1; {FORWARD}; {UPDATE}"), 1),
        // A pipeline stage before the last does not see the loss.
        (format!("{FORWARD}; {OVERFLOW}; @0.1; {FORWARD}; {UPDATE}"), 1),
        (format!("{step}; {UNSCALING}; {clipping}; @0.1; {FORWARD}; {UPDATE}"), 1),
        (format!("{step}; {fused_update}; @0.1; {FORWARD}; {UPDATE}"), 1),
        // The initial scale is too large in every dumped step.
        (
            format!("{step}; {UNSCALING}; @0.1; {FORWARD}; {SCALING}; {nan_overflow}; {UNSCALING}"),
            2,
        ),
        (format!("Gradients:Mul 1 | 1024 > 1024; {float32_overflow}; @0.1; Abs 1 > 1"), 1),
    ] {
        let report = diagnose_script(&script);
        assert_eq!(summarize_verdict(&report), "clean", "{script}");
        assert_eq!(report["skipped_iterations"], skipped_count, "{script}");
    }
}

#[test]
fn a_step_is_not_skipped_without_a_scaler_or_with_non_finite_weights() {
    let step = format!("{FORWARD}; {SCALING}; {OVERFLOW}");
    let unscaled = "Functional.linear.0.backward bf16 3e38 1e38 > bf16 inf 5e4";
    assert_summaries(&[
        (&format!("{step}; @0.1; {POISONED_FORWARD}"), FAULT),
        (&format!("{FORWARD}; {unscaled}; @0.1; {FORWARD}"), FAULT),
        (&format!("{step}; Torch._fused_adamw_.0.forward 0.3 0.7 0.1 | f16 inf 5e4 4e4"), FAULT),
        // A constant scale has no check, and no later step shows the weights.
        (&step, "incomplete"),
    ]);
}

#[test]
fn a_skipped_step_does_not_hide_a_fault_in_the_next_step() {
    let fault =
        "Torch.log.0.forward -1 2 > NaN 1; Functional.linear.0.forward NaN 1 | 0.3 0.7 > NaN";
    let script = format!("{FORWARD}; {SCALING}; {OVERFLOW}; @0.1; {fault}");
    assert_summaries(&[(&script, "r0-i1 log nan operator")]);
}

#[test]
fn no_loss_scale_prevents_a_domain_error_in_a_gradient() {
    let root = "Torch.sqrt.0.forward 0 4 > 0 2; Torch.sqrt.0.backward f16 8 8 > f16 inf 2";
    let square =
        "Tensor.pow.0.forward -3 4 | int 2 > 9 16; Tensor.pow.0.backward f16 8 6e4 > f16 -48 inf";
    assert_summaries(&[
        (&format!("{root}; {UNSCALING}; @0.1; {FORWARD}"), "r0-i0 sqrt inf operator"),
        (&format!("{square}; {UNSCALING}; @0.1; {FORWARD}"), "clean"),
        (
            "Gradients:SqrtGrad 0 2 | 1 1 > inf 0.25; AllFinite inf 0.25 > 0; ReduceSum inf 0.25 > inf; @0.1; Abs 1 > 1",
            "r0-i0 SqrtGrad inf operator",
        ),
        // Only the check reads the gradient.
        (
            "Gradients:SqrtGrad 0 2 | 1 1 > inf 0.25; AllFinite inf 0.25 > 0; @0.1; Abs 1 > 1",
            "r0-i0 SqrtGrad inf operator",
        ),
        ("Gradients:Mul 1e30 1 | 1e30 2 > inf 2; AllFinite inf 2 > 0; @0.1; Abs 1 > 1", "clean"),
    ]);
}
