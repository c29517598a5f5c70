//! Pairs of small runs on either side of each rule that tells a divergence from none, and one
//! cause from another.

use crate::harness::{DEFAULT, EXACT, Options, RunPair, check_verdicts};
use itertools::Itertools;

/// The first letter of each pair's verdict, or `!` for one that diverges.
fn abbreviate_verdicts(script: &str, options: Options<'_>) -> String {
    let runs = RunPair::from_script(script);
    let rows = runs.list_rows(options);
    rows.iter()
        .map(|row| row["verdict"].as_str().unwrap().replace("diverges", "!").remove(0))
        .join("")
}

#[test]
fn the_limit_is_four_times_the_error_of_the_inputs_and_epsilon() {
    const B: &str = "Default_B-op0 operator";
    let build_script = |output| format!("A 7 > 1000.003/1000; B 1000.003/1000 > {output}/2000");
    check_verdicts(
        DEFAULT,
        &[
            ("B 7 > 1000.0038/1000", "close"),
            ("B 7 > 1000.0042/1000", B),
            (&build_script("2000.031"), "close"),
            (&build_script("2000.033"), B),
            ("B f16 7 > f16 1027/1024", "close"),
            ("B f16 7 > f16 1029/1024", B),
            ("B i32 7 > i32 10000001/10000000", B),
            // The narrowest type of the call counts, and that of the run if inputs are unknown.
            ("A f16 7 > f16 8; B 7 > 1001/1000", B),
            ("A > f16 8; B > 1001/1000", "close"),
            // Subnormal values have a fixed resolution, and some devices flush them to zero.
            ("B f16 7 > f16 1.2e-7/6e-8", "close"),
            ("B f16 7 > f16 6e-7/6e-8", B),
            ("B 7 > 0/1e-39", "close"),
            ("B 7 > 0/1e-37", B),
            // Many operators in one may round many times.
            ("Attention 7 > 1000.02/1000", "close"),
            ("Attention 7 > 1000.05/1000", "Default_Attention-op0 operator"),
            // A weight that differs halves the limit.
            ("B 7 | 3/2 > 1000.003/1000", "Default_B-op0 constant"),
            ("B 7 | 3/2 > 1000.001/1000", "close"),
        ],
    );
}

#[test]
fn one_wrong_element_counts_though_it_is_small_beside_the_largest() {
    let build_script =
        |count: usize, element| format!("B 7 > 1000 {element}/0.5 {}", "1 ".repeat(count));
    let diverged = "Default_B-op0 operator";
    check_verdicts(
        DEFAULT,
        &[
            (&build_script(98, "0.502"), diverged),
            (&build_script(98, "0.5005"), "close"),
            (&build_script(97, "0.502"), "close"),
        ],
    );
}

#[test]
fn what_follows_a_divergence_is_carried_unless_it_is_mere_rounding() {
    let fault = "A 7 > 3/2 5; B 3/2 5 > 6/4 10";
    assert_eq!(abbreviate_verdicts(&format!("{fault}; C 8 > 1000.003/1000"), DEFAULT), "i!ccir");
    assert_eq!(
        abbreviate_verdicts(&format!("{fault}; C 8 > 9/8; Parameter.w > 6/4 10"), DEFAULT),
        "i!cci!c"
    );
    assert_eq!(abbreviate_verdicts(&format!("{fault}; C 8 > 1000.003/1000"), EXACT), "i!cci!");
    assert_eq!(abbreviate_verdicts(&format!("{fault}; C 7/6 1 > 9/8 1"), EXACT), "i!ccd!");
    assert_eq!(abbreviate_verdicts("A > 3/2 5; B > 6/4 10", EXACT), "!c");
    assert_eq!(abbreviate_verdicts("A 3/2 5 > 1 1; B 3/2 5 > 6/4 10", DEFAULT), "did!");
    assert_eq!(abbreviate_verdicts("ZerosLike 3/2 5 > 0 0", DEFAULT), "si");
}

#[test]
fn what_no_dumped_call_made_may_differ_only_as_far_as_its_history_allows() {
    let build_call = |value| format!("B 7 8 | {value}/1000 500 > {value}/1000 3");
    let rounding = "A 7 8 > 1000.003/1000 0";
    check_verdicts(
        DEFAULT,
        &[
            (&build_call("1000.05"), "Default_B-op0 input"),
            // Iterations that were not dumped have left their rounding in the weights.
            (&format!("@0.100; {}", build_call("1000.05")), "close"),
            (&format!("@0.100; {}", build_call("1000.5")), "Default_B-op0 input"),
            (&format!("@0.100/@0.99; {}", build_call("1000.05")), "Default_B-op0 input"),
            (&format!("@0.99; A 1 > 1; @0.100; {}", build_call("1000.05")), "Default_B-op0 input"),
            (
                &format!("@0.100; {}; Parameter.inputs0 > 1000.05/1000 500", build_call("1000.05")),
                "Default_B-op0 batch",
            ),
            // Calls that were not dumped may have amplified the rounding of a gradient.
            (&format!("{rounding}; Gradients:B 1000.3/1000 1 > 1000.3/1000 2"), "close"),
            (
                &format!("{rounding}; Gradients:B 1003/1000 1 > 1003/1000 2"),
                "Gradients_B-op0 input",
            ),
            (&format!("{rounding}; B 1000.3/1000 1 > 1000.3/1000 2"), "Default_B-op0 input"),
            // So may an optimizer, which does not write counters.
            (&format!("{rounding}; Parameter.w > 1002/1000 1"), "close"),
            (&format!("{rounding}; Parameter.w > 1010/1000 1"), "w weight"),
            (&format!("{rounding}; Parameter.w > 1002/1000"), "w weight"),
        ],
    );
}

#[test]
fn statistics_are_held_to_a_wider_limit_and_show_nan_and_inf() {
    const ABS: &str = "Torch.abs.0.forward operator";
    let build_abs_call = |output| format!("Torch.abs.0.forward 7 8 > {output}");
    check_verdicts(
        DEFAULT,
        &[
            (&build_abs_call("1000.03/1000 1"), "close"),
            (&build_abs_call("1000.05/1000 1"), ABS),
            (&build_abs_call("-1000 1.03/1"), "close"),
            (&build_abs_call("NaN 1/2"), "identical"),
            (&build_abs_call("NaN/2 1"), ABS),
            (&build_abs_call("inf/-inf 1"), ABS),
            (&build_abs_call("inf/2 1"), ABS),
            (&build_abs_call("inf 1"), "identical"),
        ],
    );
    // They cannot show that only a few elements crossed a threshold.
    let build_script = |rest| {
        format!("{}; Torch.gt.0.forward 1000.03/1000 1 > {rest}", build_abs_call("1000.03/1000 1"))
    };
    check_verdicts(
        DEFAULT,
        &[
            (&build_script("1.005/1 0"), "close"),
            (&build_script("1.05/1 0"), "Torch.gt.0.forward operator"),
            (&build_script("1.0001/1 0; Torch.neg.0.forward 1.0001/1 0 > 1.005/1 2"), "close"),
        ],
    );
    check_verdicts(
        Options { rtol: Some(0.1), ..DEFAULT },
        &[(&build_abs_call("21/20 10"), "close"), (&build_abs_call("20 10 12/1"), ABS)],
    );
}

#[test]
fn each_cause_describes_its_evidence() {
    let cases = [
        ("A 7 > 3/2", "its inputs are equal, and its output has a relative error of 0.5."),
        ("A 1000.001/1000 > 3/2", "Its inputs are close"),
        ("A > 3/2", "Its inputs were not dumped"),
        ("A 7 > NaN/2", "Its NaN or Inf values are not those of the reference."),
        ("A 7 > f16/1x1 inf/2", "It computes in float16 here and in float32 in the reference."),
        ("A 7 > f16/1x1 3/2", "Its inputs are close"),
        ("A 7 | 3/2 3/2 > 5/4 1", "The constant at input.1 is 3 here and 2 in the reference."),
        ("A 7 | 1.0001/1 > 5/4", "is 1.0001 here and 1 in the reference."),
        ("A 7 8 | 3/2 1 > 5/4 1", "input.1 already differs, with a relative error of 0.4472."),
        ("Torch.roll.0.forward 1 2 | int 10000001/10000000 > 3/2", "is 10000001 here"),
        ("A 9/8 1 | 3/1 1 > 5/4 1", "input.1 already differs"),
        ("A 3/2 1 > 5/4 1; Parameter.w > 3/2 1", "The weight w already differs"),
        ("A 3/2 > 5/4 1; Parameter.lr > 3/2", "lr is 3 here and 2 in the reference."),
        ("A 3/2 1 > 5/4 1; Parameter.w > 30/20 1", "No compared call made it"),
        ("A 7 > 2 1; B 3/2 1 > 5/4 1", "and from no compared call here"),
        ("A 7 > 2 1; -/C 2 1 > 3 1; B 2/3 1 > 5/4 1", "reference applies Default_C-op0 to"),
        ("C/- 1 > 3 1; A 7 > 2 1; B 3/2 1 > 5/4 1", "Only this run applies C"),
        ("A 7 > 2 1; C/- 2 1 > 3 1; D/- 1 1; B 3/2 1 > 5/4 1", "Only this run applies C"),
        ("A 3/2 1 9; B 1 > 1", "input.0 already differs"),
        ("A 3/2 1 9 > 0; AssignAdd 4/3 1 9 | 1 0 0", "input.0, which it updates in place"),
    ];
    for (script, expected) in cases {
        let cause = RunPair::from_script(script).get_cause();
        assert!(cause.contains(expected), "{script}: {cause}");
    }
}

#[test]
fn calls_of_other_scopes_match_only_where_values_inputs_or_a_missing_scope_allow() {
    let build_script = |rest| format!("X 1 > 1; X 2 > 2; {rest}");
    let cases = [
        ("Gradients_a:A/Gradients_b:A 1/1.3 2 > 100/101 2", "d!"),
        ("Gradients_a:A/Gradients_b:A 1 2 > 100/150 2", "i!"),
        ("Expand_a:A/Default_b:A 1 2 > 100/150 2", "i!"),
        // Neither names nor values confirm this match.
        ("Expand_a:A/Default_b:A 9/1 2 > 100/150 2", "nnrr"),
        ("Parameter.a/Parameter.b > 1 2", "i"),
        ("Parameter.a/Parameter.b > 1/3 2", "nr"),
    ];
    for (script, expected) in cases {
        assert_eq!(abbreviate_verdicts(&build_script(script), DEFAULT)[4..], *expected, "{script}");
    }
}
