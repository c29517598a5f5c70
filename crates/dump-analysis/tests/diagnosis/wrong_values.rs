//! Finite outputs of calls that read a non-finite value: wrong, or right on purpose.

use crate::indexed_run::diagnose_script;
use crate::report::{assert_causes, assert_summaries};

const SQUARE: &str = "Mul f16 300 2 | f16 300 2 > f16 inf 4";
const SQUARE_FAULT: &str = "r0-i0 Mul inf operator";

#[test]
fn an_overflow_that_becomes_a_zero_is_an_origin() {
    let after_square = |calls| format!("{SQUARE}; {calls}");
    let division = after_square("Sqrt f16 inf 4 > f16 inf 2; Div f16 300 2 | f16 inf 2 > f16 0 1");
    assert_eq!(diagnose_script(&division)["harm"], "wrong_value");
    assert_summaries(&[
        (&division, SQUARE_FAULT),
        (&format!("{division}; @0.1; {division}"), SQUARE_FAULT),
        (&after_square("Rsqrt f16 inf 4 > f16 0 0.5"), SQUARE_FAULT),
        (&after_square("Reciprocal f16 inf 4 > f16 0 0.25"), SQUARE_FAULT),
        (&after_square("Pow f16 inf 4 | -0.5 > f16 0 0.5"), SQUARE_FAULT),
        (&after_square("Cast f16 inf 4 > i32 -2147483648 4"), SQUARE_FAULT),
        // Clipping by a norm that overflowed discards the whole gradient.
        (
            "Gradients:Neg 3e20 1 > -3e20 -1; Square -3e20 -1 > inf 1; ReduceSum inf 1 > inf; Div 1 | inf > 0",
            "r0-i0 Square inf operator",
        ),
        (
            "Tensor.pow.0.forward bf16 3e20 2 | int 2 > bf16 inf 4; Torch.rsqrt.0.forward inf 4 > 0 0.5",
            "r0-i0 pow inf operator",
        ),
        (
            "Torch.square.0.forward f16 300 2 > f16 inf 4; Tensor.__rtruediv__.0.forward f16 inf 4 | int 1 > f16 0 0.25",
            "r0-i0 square inf operator",
        ),
    ]);
}

#[test]
fn an_infinity_that_gives_the_exact_limit_or_is_replaced_is_benign() {
    let after_square = |calls| format!("{SQUARE}; {calls}");
    let exponential = "Exp f16 20 0 > f16 inf 1; Add f16 inf 1 | f16 1 > f16 inf 2";
    assert_summaries(&[
        (&format!("{exponential}; Reciprocal f16 inf 2 > f16 0 0.5"), "clean"),
        (&format!("{exponential}; Div f16 -20 0 | f16 inf 2 > f16 0 0"), "clean"),
        (
            &format!("{exponential}; Div f16 3e4 1 | f16 inf 2 > f16 0 0.5"),
            "r0-i0 Exp inf operator",
        ),
        (
            &format!(
                "{exponential}; Log f16 inf 2 > f16 inf 0.7; Reciprocal f16 inf 0.7 > f16 0 1.4"
            ),
            "r0-i0 Exp inf operator",
        ),
        ("Reciprocal 0 2 > inf 0.5; Reciprocal inf 0.5 > 0 2", "clean"),
        ("MaskedFill 3 2 | 1 0 > inf 2; Div 1 1 | inf 2 > 0 0.5", "clean"),
        ("Mask 1 0 > 0 -inf; Add 0 -inf | 1 2 > 1 -inf; Exp 1 -inf > 2.7 0", "clean"),
        (&after_square("Tanh f16 inf 4 > f16 1 0.99"), "clean"),
        (&after_square("NanToNum f16 inf 4 > f16 65504 4"), "clean"),
        (&after_square("Select 0 1 | f16 inf 4 > f16 1 4; Rsqrt f16 1 4 > f16 1 0.5"), "clean"),
        (&after_square("Minimum f16 inf 4 | f16 9 > f16 9 4"), "clean"),
    ]);
}

#[test]
fn an_operator_absorbs_a_value_only_if_its_output_is_valid() {
    let after_mask = |call| format!("Mask 1 0 > 0 -inf; Add 0 -inf | 1 2 > 1 -inf; {call}");
    let invalid = after_mask("Softmax 1 -inf > 2.2 -2.8");
    assert_eq!(diagnose_script(&invalid)["harmless_total"], 0);
    assert_causes(&[(&invalid, "returned 2.2, which is outside its range. The mask applied by")]);
    assert_summaries(&[
        (&invalid, "r0-i0 Softmax invalid operator"),
        // Both steps have the same non-finite tensors.
        (
            &format!("{}; @0.1; {invalid}", after_mask("Softmax 1 -inf > 1 0")),
            "r0-i1 Softmax invalid operator",
        ),
        (&after_mask("Softmax 1 -inf > 1.004 0"), "clean"),
        (&after_mask("LogSoftmax 1 -inf > 3 -2"), "r0-i0 LogSoftmax invalid operator"),
        (&after_mask("SoftmaxGrad 1 -inf > 3 -2"), "clean"),
        ("Exp 100 1 > inf 2; Softmax inf 2 > 7 0", "r0-i0 Exp inf operator"),
        ("Log -1 2 > NaN 0.7; ReLU NaN 0.7 > 0 0.7", "r0-i0 Log nan operator"),
        ("Log 0 2 > -inf 0.7; ReLU -inf 0.7 > 0 0.7", "clean"),
    ]);
}
