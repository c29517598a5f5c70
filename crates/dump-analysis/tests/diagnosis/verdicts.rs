//! Pairs of small dumps on either side of each criterion for a sink or an origin.

use crate::indexed_run::diagnose_script;
use crate::report::{assert_summaries, summarize_verdict};
use serde_json::json;

#[test]
fn an_inf_is_benign_if_it_recurs_and_is_not_the_loss() {
    const EXP: &str = "r0-i0 Exp inf operator";
    let after_exp = |rest| format!("Exp 100 1 > inf 2; {rest}");
    assert_summaries(&[
        (&after_exp("@0.1; Exp 100 1 > inf 2"), "clean"),
        (&after_exp("@0.1; Exp 1 1 > 2 2"), EXP),
        (&after_exp("@0.1; Exp 100 1 > inf 2; Log -1 > NaN"), "r0-i1 Log nan operator"),
        (&after_exp("@0.1; Exp 1 1 > 2 2; Log -1 > NaN"), EXP),
        (
            &after_exp("@0.1; Exp 100 1 > inf 2; @0.2; Exp 100 1 > inf NaN"),
            "r0-i2 Exp nan operator",
        ),
        (
            "Exp 1 1 > 2 2; @0.1; Exp 100 1 > inf 2; @0.2; Exp 100 1 > inf 2",
            "r0-i1 Exp inf operator",
        ),
        ("Exp 100 > inf; @0.1; Exp 100 > inf", EXP),
        ("Exp > inf; @0.1; Exp > inf", "clean"),
    ]);
}

#[test]
fn an_unused_value_is_no_sink() {
    let power = |rest| format!("Torch.pow.0.backward 1 1 > 2 2 | NaN NaN{rest}");
    assert_summaries(&[
        ("Norm 1 2 > 3 4 | NaN 0", "clean"),
        ("Norm 1 2 > inf 4 | NaN 0; Select inf 4 > 0 4", "r0-i0 Norm nan operator"),
        ("Gradients:FlashAttentionScoreGrad 1 2 > 3 | 4 | 5 | NaN", "clean"),
        ("Gradients:Norm 1 2 > 3 4 | NaN 0", "r0-i0 Norm nan operator"),
        ("Torch.max.0.forward 1 2 > 3 4 | NaN 0", "r0-i0 max nan operator"),
        (&power("; Module.fc.Linear.parameters_grad > 2 2"), "clean"),
        (&power("; Module.fc.Linear.parameters_grad > NaN NaN"), "r0-i0 pow nan operator"),
        (&power(""), "r0-i0 pow nan operator"),
        (
            "Torch.log.0.forward -1 > NaN; Module.fc.Linear.parameters_grad > 2 2",
            "r0-i0 log nan operator",
        ),
        ("Torch.empty.0.forward > NaN 1; Torch.abs.0.forward NaN 1 > NaN 1", "clean"),
    ]);
}

#[test]
fn a_loss_that_is_only_inspected_is_a_result() {
    let read_by = |reader| format!("Torch.log.0.forward -1 > NaN; {reader}");
    assert_summaries(&[
        ("Log -1 > NaN; IsNan NaN > 1", "r0-i0 Log nan operator"),
        ("Log -1 1 > NaN 0; IsNan NaN 0 > 1 0", "clean"),
        ("Log -1 > NaN; IsNan NaN > 1; Select 1 | NaN > 0", "clean"),
        (&read_by("Tensor.item.0.forward NaN"), "r0-i0 log nan operator"),
        (&read_by("Torch.sign.0.forward NaN > 0"), "clean"),
    ]);
}

#[test]
fn without_links_a_later_replacement_of_the_same_size_absorbs() {
    const DIV: &str = "r0-i0 Div nan operator";
    assert_summaries(&[
        ("Div > NaN 1; Select > 0 1", "clean"),
        ("Div > NaN 1; Select > 0 1 2", DIV),
        ("Div > NaN; Select > 0", DIV),
        ("Div > NaN 1; Abs > 0 1", DIV),
        ("Select > 0 1; Div > NaN 1", DIV),
        ("Div > NaN 1; Select > NaN 1", DIV),
        ("Log -1 1; NanToNum NaN 0", "clean"),
        ("Log -1 1; Abs NaN 0; Neg NaN 2", "r0-i0 Abs nan undumped"),
    ]);
}

#[test]
fn a_step_is_skipped_only_if_a_lower_loss_scale_can_prevent_the_fault() {
    let overflow = "Mul 1e30 1 | 1e30 2 > inf 2; Neg inf 2 > -inf -2; Neg -inf -2 > inf 3";
    let half = "Mul f16 300 1 | f16 300 2 > f16 inf 2";
    let (healthy, faulty) = ("@0.1; Abs 1 > 1", "r0-i0 Mul inf operator");
    let checked = |fault: &str, rest: &str| format!("{fault}; AllFinite inf 3 > 0; {rest}");
    let cases = [
        (checked(&format!("Gradients:{overflow}"), "-"), "clean", 1),
        (checked(overflow, healthy), "clean", 1),
        (format!("{overflow}; AllFinite inf 3 > 0; ReduceSum inf 3 > inf; {healthy}"), "clean", 1),
        (format!("{overflow}; AllFinite inf 3 > 0; ReduceSum inf 3 > inf"), faulty, 0),
        (format!("{overflow}; AllFinite 1 3 > 1; {healthy}"), faulty, 0),
        (format!("{overflow}; NPUGetFloatStatus 0 0 > 1 1; {healthy}"), "clean", 1),
        (format!("Gradients:{half}; IsFinite f16 inf 2 > 0 1; Neg f16 inf 2 > inf"), "clean", 1),
        (format!("Log -1 > NaN; AllFinite NaN > 0; {healthy}"), "r0-i0 Log nan operator", 0),
        // The check is not in the dump, and the next iteration shows that it was made.
        (format!("Gradients:{half}; {healthy}"), "clean", 1),
        (format!("Gradients:{half}"), faulty, 0),
        (format!("{half}; {healthy}"), faulty, 0),
        (format!("Gradients:{overflow}; {healthy}"), faulty, 0),
        (
            format!(
                "Gradients:{half}; AssignAdd f16 inf 5 | f16 inf 2; Parameter.w > f16 inf 5; {healthy}"
            ),
            faulty,
            0,
        ),
    ];
    for (script, expected, skipped) in cases {
        let report = diagnose_script(&script);
        assert_eq!(
            (&*summarize_verdict(&report), &report["skipped_iterations"]),
            (expected, &json!(skipped)),
            "{script}"
        );
    }
}

#[test]
fn an_inf_that_small_operands_cannot_produce_is_a_mask() {
    let then_softmax = |call| format!("{call} > -inf 1; Softmax -inf 1 > NaN NaN");
    const MASK: &str = "r0-i0 Softmax nan operator";
    assert_summaries(&[
        (&then_softmax("Add 5 1"), MASK),
        (&then_softmax("Where 5 1"), MASK),
        (&then_softmax("Custom"), MASK),
        (&then_softmax("Add -3e38 1 | -3e38 0"), "r0-i0 Add inf operator"),
        (&then_softmax("Custom 5 1"), "r0-i0 Custom inf operator"),
        (&then_softmax("Log"), "r0-i0 Log inf operator"),
        ("GetNext > 0 -inf; Softmax 0 -inf > NaN NaN", MASK),
        ("GetNext > 1 -inf; Softmax 1 -inf > NaN NaN", "r0-i0 GetNext inf batch"),
        ("Minimum 1 inf | 2 2 > NaN 2", "r0-i0 Minimum inf undumped"),
        ("Maximum 1 2 | inf > inf inf", "clean"),
        ("Where 1 0 | 2 inf > 2 inf", "clean"),
        ("Abs 2 inf > 2 inf", "r0-i0 Abs inf undumped"),
    ]);
}

#[test]
fn a_value_without_a_producer_is_attributed_to_the_batch_or_a_weight() {
    let second = |call| format!("Torch.neg.0.forward 1 2 > -1 -2; {call}");
    assert_summaries(&[
        ("Abs NaN 1 > NaN 1; Parameter.inputs0 > NaN 1", "r0-i0 Abs nan batch"),
        ("Abs > NaN 1; Parameter.inputs0 > NaN 1", "r0-i0 Abs nan batch"),
        ("Abs > inf 1; Parameter.inputs0 > inf 1", "r0-i0 Abs inf batch"),
        ("Abs > inf 1; Parameter.inputs0 > 2 1", "r0-i0 Abs inf operator"),
        ("Log > NaN 1; Parameter.inputs0 > NaN 1", "r0-i0 Log nan operator"),
        ("Abs 1 2 > NaN 2; Parameter.inputs0 > NaN 1", "r0-i0 Abs nan operator"),
        ("Torch.abs.0.forward NaN 1 > NaN 1", "r0-i0 abs nan batch"),
        (&second("Torch.abs.0.forward NaN 1 > NaN 1"), "r0-i0 abs nan undumped"),
        (&second("Functional.mse_loss.0.forward -1 -2 | NaN 1 > NaN"), "r0-i0 mse_loss nan batch"),
        (
            &second("Functional.mse_loss.0.forward NaN 1 | -1 -2 > NaN"),
            "r0-i0 mse_loss nan undumped",
        ),
        ("@0.5; MatMul > NaN 1; Parameter.weight > NaN 2", "r0-i5 MatMul nan earlier"),
        ("@0.5; Abs > NaN 1; Parameter.weight > NaN 2", "r0-i5 Abs nan operator"),
        ("@0.5; MatMul > NaN 1; Parameter.weight > 1 2", "r0-i5 MatMul nan operator"),
        ("MatMul > NaN 1; Parameter.weight > NaN 2", "r0-i0 MatMul nan operator"),
        ("Dense 1 1 | NaN 2 > NaN", "r0-i0 Dense nan earlier"),
        ("Dense NaN 2 | 1 1 > NaN", "r0-i0 Dense nan undumped"),
        ("MatMul 1 1 | NaN 2 > NaN", "r0-i0 MatMul nan undumped"),
        ("Exp 100 1 > inf 2; Dense 1 1 | NaN 2 > NaN", "r0-i0 Exp inf operator"),
        ("Mul 1 1 | NaN 2 > NaN 3; Parameter.weight > 1 1", "r0-i0 Mul nan undumped"),
        ("Gradients:Dense 1 1 | NaN 2 > NaN", "r0-i0 Dense nan undumped"),
        ("Mul 1 1 | NaN 2 > NaN 3; Parameter.weight > NaN NaN", "r0-i0 Mul nan earlier"),
        ("Mul 1 1 | NaN 2 > NaN 3; Parameter.inputs0 > NaN NaN", "r0-i0 Mul nan undumped"),
    ]);
}

#[test]
fn non_finite_state_is_a_sink_even_if_the_results_are_finite() {
    assert_summaries(&[
        ("Adam NaN 1 | 0 0 | 0 0 | 0 3", "r0-i0 Adam nan optimizer"),
        ("Default_optimizer-Adam:Div 0 1 | 0 1 > NaN 1", "r0-i0 Div nan optimizer"),
        ("Adam > 0 0; Parameter.weight > NaN 1", "r0-i0 Adam nan optimizer"),
        ("Adam > 0 0 0; Parameter.weight > NaN 1", "r0-i0 Parameter nan undumped"),
        ("Abs 1 > 1; Parameter.inputs0 > NaN 1", "clean"),
        ("Abs 1 > 1; Parameter.weight > inf 1; @0.1; Abs 1 > 1; Parameter.weight > inf 1", "clean"),
        (
            "Abs 1 > 1; Parameter.weight > 1 1; @0.1; Abs 1 > 1; Parameter.weight > inf 1",
            "r0-i1 Parameter inf undumped",
        ),
        (
            "Log -1 2 > NaN 1; Assign NaN 1 | NaN 1; Parameter.weight > NaN 1",
            "r0-i0 Log nan operator",
        ),
        (
            "Log -1 1 > NaN 0; NanToNum NaN 0 > 0 0; @0.1; Abs NaN 5 > NaN 5",
            "r0-i1 Abs nan undumped",
        ),
        // The second iteration reads a value that the first produced.
        (
            "Log -1 1 > NaN 0; NanToNum NaN 0 > 0 0; @0.1; Abs NaN 0 > NaN 0",
            "r0-i0 Log nan operator",
        ),
    ]);
}

#[test]
fn of_several_faults_the_forward_one_that_reaches_a_sink_is_the_origin() {
    assert_summaries(&[
        ("Gradients:Div 0 1 > NaN 1; Log -1 2 > NaN 3", "r0-i0 Log nan operator"),
        ("Gradients:Div > NaN 1; Log > NaN 3", "r0-i0 Log nan operator"),
        ("Exp > inf 1; Gradients:Div > NaN 1", "r0-i0 Exp inf operator"),
        ("Exp > inf 1; Mask > 0 -inf; Sub > NaN 1", "r0-i0 Exp inf operator"),
        ("Mask > 0 -inf; Exp > inf 1; @0.1; Mask > 0 -inf; Exp > 1 1", "r0-i0 Exp inf operator"),
        (
            "Exp 100 1 > inf 2; Log -1 1 > NaN 0; Add inf 2 | NaN 0 > NaN 2",
            "r0-i0 Log nan operator",
        ),
    ]);
}

#[test]
fn each_transfer_is_followed_to_its_own_sender() {
    let sender = "Torch.log.0.forward -1 > NaN; Distributed.send.0.forward 5 | int 1;
                  Distributed.send.1.forward NaN | int 1";
    let receiver = |first, second| {
        format!(
            "{sender}; @1.0; Distributed.recv.0.forward 0 | int 0 > {first};
                 Distributed.recv.1.forward 0 | int 0 > {second}"
        )
    };
    let reduced = |input, earlier_call, sum| {
        let call = |input| format!("Distributed.all_reduce.0.forward {input} | group 0 1 > {sum}");
        format!("{}; @1.0; {earlier_call}; {}", call(input), call(input))
    };
    assert_summaries(&[
        (&receiver("5", "NaN"), "r0-i0 log nan operator"),
        (&receiver("NaN", "5"), "r1-i0 recv nan undumped"),
        (&reduced("3e38", "-", "inf"), "r0-i0 all_reduce inf operator"),
        (&reduced("3", "-", "NaN"), "r0-i0 all_reduce nan undumped"),
        ("Distributed.all_reduce.0.forward 3 | group 0 1 > inf", "r0-i0 all_reduce inf undumped"),
        ("AllReduce 3 > inf", "r0-i0 AllReduce inf undumped"),
        ("Receive > inf 1; @1.0; Abs 1 > 1", "r0-i0 Receive inf undumped"),
        ("Exp 100 > inf; Send inf", "r0-i0 Exp inf operator"),
        (
            "a:AllReduce 1 1 > NaN 7; @1.0; b:AllReduce 1 1 > 2 2; Log -1 2 > NaN 6; c:AllReduce NaN 6 > NaN 7; NanToNum NaN 7 > 0 7",
            "r1-i0 Log nan operator",
        ),
        ("AllReduce > NaN 7; @1.0; Log > NaN 6; AllReduce > NaN 7", "r1-i0 Log nan operator"),
    ]);
}
