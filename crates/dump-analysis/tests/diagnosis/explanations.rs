//! The report on an origin: its cause, non-finite elements, amplifier and path.

use crate::indexed_run::{diagnose_path, diagnose_script};
use crate::report::{assert_causes, get_cause, select_fields, summarize_verdict};
use dump_testkit::{Dump, encode_f32, encode_npy};
use itertools::Itertools;
use serde_json::{Value, json};

const NAN: f32 = f32::NAN;

#[test]
fn an_input_outside_the_domain_is_named() {
    assert_causes(&[
        ("Log1p -2 0 > NaN 0", "only between -1 and"),
        ("Asin 0.5 2 > 0.5 NaN", "between -1 and 1, and its input reaches 2."),
        ("ACosGrad -1 0 | 1 1 > -inf -1", "between -1 and 1, and its input reaches -1."),
        ("Log 0 -3 > -inf NaN", "negative number: its input reaches -3."),
        ("Log 0 3 > NaN 1", "made NaN from finite inputs"),
        ("Log 2 3 > inf 1", "made Inf from finite inputs"),
        ("Pow 4 -2 | 0.5 > 2 NaN", "root of a negative number: its input reaches -2."),
        ("Pow 0 2 | -1 > inf 0.5", "raised zero to a negative power"),
        ("Pow 1e-30 0 | -2 2 > inf 0", "made Inf from finite inputs"),
        ("Rsqrt 1 0 > 1 inf", "divided by zero"),
        ("Torch.rsqrt.0.forward 1 -4 > 1 NaN", "root of a negative number"),
        ("Reciprocal 1e-40 0.5 > inf 2", "made Inf from finite inputs"),
    ]);
}

#[test]
fn a_division_is_explained_by_its_first_non_finite_element() {
    let divided =
        |divisor| format!("Div 3x3 0 0 0 0 1e30 0 0 0 0 | {divisor} > 3x3 0 0 0 0 inf 0 0 0 0");
    assert_causes(&[
        (&divided("3x3 -3 2 3 4 1e-20 5 6 7 8"), "divides by 1e-20"),
        (&divided("3x1 -3 1e-20 2"), "divides by 1e-20"),
        (&divided("-3 -1e-20 -1e-30"), "divides by 1e-20"),
        (&divided("1e-30 1e-20 2"), "divides by 1e-20"),
        ("NormGrad 0 0 > NaN NaN", "gradient at 0"),
        ("NormGrad -1 1 > NaN NaN", "made NaN from finite inputs"),
        ("Div 1 2 | 0.5 0.25 > 2 NaN", "made NaN from finite inputs"),
        // Statistics show only the range of the divisor.
        ("Torch.div.0.forward 1 2 | 0 1 > inf 2", "divided by zero"),
        ("Torch.div.0.forward 1e30 2 | 1e-20 1 > inf 2", "divides by 1e-20"),
        ("Torch.div.0.forward 1e30 2 | -1e-20 -1 > -inf inf", "divides by 1e-20"),
        ("Torch.sqrt.0.forward 0 4 > 0 2; Torch.sqrt.0.backward 1 1 > inf 0.25", "gradient at 0"),
    ]);
}

#[test]
fn every_spelling_of_a_division_is_explained_by_its_divisor() {
    assert_causes(&[
        ("Torch.divide.0.forward 1 2 | 0 1 > inf 2", "divide divided by zero."),
        // `2 / x` calls `x.__rtruediv__(2)`, so the divisor is in slot 0.
        ("Tensor.__rtruediv__.0.forward 0 1 | 2 2 > inf 2", "__rtruediv__ divided by zero."),
        ("Tensor.__rtruediv__.0.forward 1e-20 1 | 1e30 0 > inf 0", "divides by 1e-20"),
    ]);
}

#[test]
fn a_float16_overflow_in_dropout_do_mask_is_not_taken_for_a_mask() {
    for (inputs, output) in [
        ("f16 60000 1 | i32 1 1 | f16 0.5", "inf 2"),
        ("f16 -60000 1 | i32 1 1 | f16 0.5", "-inf 2"),
        // The output has only -Inf and zeros, as an additive mask does.
        ("f16 -60000 1 | i32 1 0 | f16 0.5", "-inf 0"),
        ("", "inf 2"),
        ("", "-inf 2"),
    ] {
        let script = format!("DropoutDoMask {inputs} > f16 {output}");
        let report = diagnose_script(&script);
        assert_eq!(summarize_verdict(&report), "r0-i0 DropoutDoMask inf operator", "{script}");
        assert!(get_cause(&report).starts_with("DropoutDoMask overflowed float16"), "{script}");
    }
}

#[test]
fn an_overflow_is_reported_only_for_large_inputs() {
    assert_causes(&[
        ("Exp -500 89 > 0 inf", "its input reaches 89, and the limit is 88.72."),
        ("Exp 1 2 > inf 7", "made Inf from finite inputs"),
        ("Cast 65520 1 > f16 inf 1", "overflowed float16: its input reaches 65520"),
        ("MatMul 1e20 1e20 | 1e20 -1e20 > NaN", "overflowed float32: its inputs reach 1e20"),
        ("MatMul 1e19 1 | 1 1 > NaN", "overflowed float32"),
        ("MatMul 1e10 1 | 1 1 > NaN", "made NaN from finite inputs"),
        ("Square > inf 1", "Square overflowed float32."),
        ("Square > NaN 1", "Its inputs were not dumped."),
        ("LayerNorm f16 150 -150 > f16 NaN NaN", "variance in LayerNorm may have overflowed"),
        ("LayerNorm 1e18 -1e18 > NaN NaN", "variance in LayerNorm may have overflowed"),
        ("LayerNorm f16 50 50 > f16 NaN NaN", "spread of zero"),
        ("LayerNorm 1e6 1e6 > NaN NaN", "spread of zero"),
        ("Adam NaN 1 | 0 0 | 0 0 | 0 3", "although the gradient is finite"),
        ("Adam NaN 1 | 0 0 | 0 0 | 0 1e20", "overflowed float32"),
    ]);
}

#[test]
fn a_mask_that_causes_a_fault_is_named() {
    let masked = |rest| format!("Mask 1 0 > 0 -inf; {rest}");
    assert_causes(&[
        (&masked("Softmax 0 -inf > NaN NaN"), "met a row that is all -Inf"),
        (&masked("Tan 0 -inf > 0 NaN"), "NaN from the Inf of the mask applied by Default_Mask-op0"),
        (&masked("Add 0 -inf | 1 2 > 1 -inf; Tan 1 -inf > 1 NaN"), "by Default_Mask-op0"),
        (&masked("NLLLoss 0 -inf > inf"), "reaches the loss"),
        (&masked("Mul 0 -inf | 1e30 -1 > -inf inf"), "from inputs that hold an Inf"),
    ]);
}

#[test]
fn an_external_value_is_explained_by_its_source() {
    let received = "Distributed.recv.0.forward 0 | int 1 > NaN";
    assert_causes(&[
        ("Dense 1 1 | NaN 2 > NaN", "held NaN before the first iteration"),
        ("@0.4; Dense 1 1 | inf 2 > NaN", "already held Inf in iteration 4"),
        ("ReduceMean 1 2 > NaN", "made NaN from finite inputs"),
        (received, "from a rank that was not dumped: 1."),
        (&format!("{received}; @1.0; Torch.abs.0.forward 1 > 1"), "no call in the dump sent it"),
    ]);
    assert!(diagnose_script(received)["gaps"][0]["text"].as_str().unwrap().ends_with("ranks: 1."));

    let directory = Dump::default();
    let file = directory.write_file("loss.npy", encode_npy("<f4", &[], &encode_f32(&[NAN])));
    assert!(get_cause(&diagnose_path(&file)).contains("nothing shows what made it"));
}

#[test]
fn the_path_goes_through_weights_and_transfers() {
    let cases = [
        (
            "Exp 100 1 > inf 2.1; AssignAdd inf 3.1 | inf 2.1; Sub inf 3.1 > NaN 0; Parameter.w > inf 3.1",
            json!([["Exp", false], ["AssignAdd", false], ["Sub", false]]),
        ),
        // Without a graph, a kernel has no peer rank, so transfers are matched by value.
        (
            "Receive > NaN 0.7; Abs NaN 0.7 > NaN 9; @1.0; Log -1 2 > NaN 0.7; Exp -1 3 > NaN 8; Send NaN 8; Send NaN 0.7",
            json!([["Log", false], ["Send", false], ["Receive", true], ["Abs", false]]),
        ),
    ];
    for (script, expected) in cases {
        assert_eq!(
            select_fields(&diagnose_script(script)["path"], &["op_type", "guessed"]),
            expected,
            "{script}"
        );
    }
}

#[test]
fn without_links_the_first_nan_is_attributed_to_an_earlier_inf() {
    let cases = [
        ("Exp > inf 1; Mask > 0 -inf; Sub > NaN 1", "Exp", json!("Sub")),
        ("Exp > inf 1; Gradients:Div > NaN 1", "Exp", json!("Div")),
        ("Exp > inf 1; Log > NaN 1; Square > inf 3", "Exp", json!("Log")),
        ("Exp 100 1 > inf 2; Abs NaN 1 > NaN 1", "Exp", json!("Abs")),
        ("Exp 100 1 > inf 2; Tanh inf 2 > 1 0.9; Abs NaN 1 > NaN 1", "Abs", json!("Abs")),
        ("Exp 100 1 > inf 2; Tanh inf 2 > 1 0.9; Sub > NaN 1", "Exp", json!("Sub")),
        ("Exp 100 1 > inf 2; Log -1 1 > NaN 0", "Exp", Value::Null),
        ("AllReduce > NaN 7; @1.0; Exp > inf 6; AllReduce > NaN 7", "Exp", json!("AllReduce")),
    ];
    for (script, origin, first_nan) in cases {
        let report = diagnose_script(script);
        let named = ["origin", "first_nan"].map(|finding| &report[finding]["op_type"]);
        assert_eq!(named, [&json!(origin), &first_nan], "{script}");
    }
}

#[test]
fn elements_are_listed_as_ranges_and_a_block_is_not_aligned_to_rows() {
    let describe_elements = |shape: &[u64], is_nan: fn(u64) -> bool| {
        let values = (0..shape.iter().product()).map(|index| if is_nan(index) { NAN } else { 1.0 });
        let dump = Dump::default();
        dump.write_tensor("Custom.Default_Custom-op0", "output.0", shape, &values.collect_vec());
        let elements = &diagnose_path(dump.path())["origin"]["elements"];
        let last_range = elements["ranges"].as_array().unwrap().last();
        json!([elements["count"], elements["range_count"], last_range, elements["block"]])
    };
    let cases = [
        (
            describe_elements(&[4, 4], |index| (4..12).contains(&index)),
            json!([8, 1, [[1, 0], [2, 3]], false]),
        ),
        (
            describe_elements(&[4, 4], |index| (4..13).contains(&index)),
            json!([9, 1, [[1, 0], [3, 0]], true]),
        ),
        (
            describe_elements(&[4, 4], |index| (3..12).contains(&index)),
            json!([9, 1, [[0, 3], [2, 3]], true]),
        ),
        (
            describe_elements(&[4, 4], |index| (3..10).contains(&index)),
            json!([7, 1, [[0, 3], [2, 1]], false]),
        ),
        (describe_elements(&[4, 4], |index| index != 5), json!([15, 2, [[1, 2], [3, 3]], false])),
        (
            describe_elements(&[16], |index| (3..12).contains(&index)),
            json!([9, 1, [[3], [11]], false]),
        ),
        // Eight ranges are listed, and the rest are counted.
        (describe_elements(&[30], |index| index % 3 < 2), json!([20, 10, [[21], [22]], false])),
    ];
    for (actual, expected) in cases {
        assert_eq!(actual, expected);
    }
}

#[test]
fn the_amplifier_is_the_first_call_with_a_significant_gain() {
    let cases = [
        (
            "A 1 2 > 1 3; B 1 3 > 1 5; C 1 5 | 900 > 1 100; Exp 1 100",
            "C raised the magnitude from 5",
        ),
        ("A 0.1 1 > 1 60; B 1 60 > 1 9000; Exp 1 9000", "A raised the magnitude from 1 to 60."),
        ("A 1 20 > 1 100; B 1 100 > 1 90000; Exp 1 90000", "B raised the magnitude from 100"),
        ("A 1 500 > 1 600; Exp 1 600", "This input already reaches 500"),
        ("Parameter.inputs0 > 1 500; Exp 1 500", "The batch already reaches 500, in inputs0."),
        ("A 1 50 > 1 100; Exp 1 100", "none"),
    ];
    for (script, expected) in cases {
        let report = diagnose_script(&format!("{script} > 3 inf"));
        let reason = report["amplifier"]["reason"]["text"].as_str().unwrap_or("none");
        assert!(reason.starts_with(expected), "{script}: {reason}");
    }
    let report = diagnose_script(&format!("{} > 3 inf", cases[0].0));
    assert_eq!(
        select_fields(&report["build_up"], &["op_type", "guessed"]),
        json!([["B", false], ["C", false]])
    );
    assert_eq!(select_fields(&report["producers"], &["op_type", "guessed"]), json!([["C", false]]));
}

#[test]
fn a_long_path_keeps_its_ends_and_counts_the_rest() {
    let carriers = (1..25).map(|index| format!("Add NaN {index} > NaN {}", index + 1)).join(";");
    let report = diagnose_script(&format!("Log -1 2 > NaN 1; {carriers}"));
    let kept =
        (1..=12).chain(20..=25).map(|max| json!([max as f64, if max == 20 { 7 } else { 0 }]));
    assert_eq!(select_fields(&report["path"], &["max", "omitted"]), kept.collect::<Value>());
}
