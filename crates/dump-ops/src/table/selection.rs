//! Operators that replace, bound or test values.

use crate::array::arithmetic;
use crate::array::functions::test_elements;
use crate::function::Function;
use crate::input::{attribute, data};
use crate::kind::OperatorKind;
use crate::reference::{elementwise, indexing};
use crate::spec::{OperatorSpec, kernel, operator};

const fn select(name: &'static str, function: Function) -> OperatorSpec {
    operator(name, function).kind(OperatorKind::Select)
}

const fn check(name: &'static str, function: Function) -> OperatorSpec {
    operator(name, function).kind(OperatorKind::Check)
}

pub(super) static OPERATORS: &[OperatorSpec] = &[
    select("where", Function::Masking)
        .monotonic(3)
        .aliases(&["Select", "SelectV2", "SWhere"])
        .kernels(&[kernel(&["Select"], &[data("condition"), data("x"), data("other")])])
        .reference(elementwise::choose),
    select("masked_fill", Function::Masking)
        .aliases(&["MaskedFillScalar", "MaskedFillTensor"])
        .kernels(&[kernel(&["MaskedFill"], &[data("x"), data("mask"), data("value")])])
        .reference(elementwise::fill_masked),
    select("masked_select", Function::Masking).composite_reference(indexing::select_masked),
    select("tril", Function::Masking).reference(|a| elementwise::keep_triangle(a, f64::le)),
    select("triu", Function::Masking).reference(|a| elementwise::keep_triangle(a, f64::ge)),
    select("nan_to_num", Function::Other)
        .kernels(&[kernel(
            &["NanToNum"],
            &[data("x"), attribute("nan"), attribute("posinf"), attribute("neginf")],
        )])
        .composite_reference(elementwise::replace_non_finite),
    select("clamp", Function::Piecewise)
        .aliases(&["clip", "ClampScalar", "ClampTensor", "ClipByValue", "ClipByValueV2"])
        .kernels(&[kernel(&["ClampScalar"], &[data("x"), attribute("min"), attribute("max")])])
        .reference(elementwise::clamp),
    select("clamp_min", Function::Piecewise).reference(elementwise::clamp_min),
    select("clamp_max", Function::Piecewise).reference(elementwise::clamp_max),
    select("maximum", Function::Piecewise).monotonic(2).binary(arithmetic::maximum),
    select("minimum", Function::Piecewise).monotonic(2).binary(arithmetic::minimum),
    select("fmax", Function::Piecewise),
    select("fmin", Function::Piecewise),
    operator("sequence_mask", Function::MaskGeneration),
    operator("attention_mask", Function::MaskGeneration).aliases(&[
        "Mask",
        "CausalMask",
        "LowerTriangularMaskWithDynamic",
    ]),
    check("isfinite", Function::FinitePredicate).unary(|x| test_elements(x, f64::is_finite)),
    check("isnan", Function::FinitePredicate).unary(|x| test_elements(x, f64::is_nan)),
    check("isinf", Function::FinitePredicate).unary(|x| test_elements(x, f64::is_infinite)),
    check("isposinf", Function::FinitePredicate),
    check("isneginf", Function::FinitePredicate),
    check("all_finite", Function::OverflowCheck),
    check("non_finite_check_and_unscale", Function::OverflowCheck)
        .aliases(&["_amp_foreach_non_finite_check_and_unscale_"]),
    check("float_status", Function::OverflowStatus),
    check("npu_get_float_status", Function::OverflowStatus).aliases(&["NPUGetFloatStatusV2"]),
];
