//! Element-wise arithmetic, elementary functions and comparisons.

use crate::array::arithmetic::{self, compare};
use crate::array::functions;
use crate::function::{Domain, Function};
use crate::input::InputRole::Divisor;
use crate::input::{InputSpec, OPERAND, attribute, data};
use crate::reference::activations::{differentiate_at_leading_input, differentiate_at_output};
use crate::reference::elementwise::{self, apply_to_booleans, compute_remainder, round_quotient};
use crate::spec::{OperatorSpec, kernel, operator, variant};

const DIVISION_INPUTS: &[InputSpec] = &[OPERAND, OPERAND.with_role(Divisor)];
const UNIT_INTERVAL: Domain = Domain::Interval { min: -1.0, max: 1.0 };

const fn division(name: &'static str, function: Function) -> OperatorSpec {
    operator(name, function).domain(Domain::NonZeroDivisor).inputs(DIVISION_INPUTS)
}

pub(super) static OPERATORS: &[OperatorSpec] = &[
    operator("add", Function::Addition)
        .monotonic(2)
        .aliases(&["AddV2", "Adds", "AddScalar", "AddList", "TensorAdd"])
        .kernels(&[kernel(
            &["AddExt", "InplaceAddExt"],
            &[data("x"), data("other"), attribute("alpha")],
        )])
        .reference(elementwise::add),
    operator("bias_add", Function::BiasAddition)
        .kernels(&[
            kernel(&["BiasAdd"], &[data("x"), data("bias"), attribute("data_format")]),
            kernel(&["BiasAddGrad"], &[data("dout"), attribute("data_format")]),
        ])
        .reference(elementwise::add_bias)
        .variants(&[variant(&["BiasAddGrad"], elementwise::add_bias_backward)]),
    operator("add_n", Function::VariadicSum)
        .aliases(&["AccumulateNV2"])
        .reference(elementwise::add_n),
    operator("sub", Function::Subtraction)
        .monotonic(2)
        .aliases(&["subtract", "rsub", "Subs", "SubScalar", "SubList"])
        .kernels(&[kernel(
            &["SubExt", "InplaceSubExt"],
            &[data("x"), data("other"), attribute("alpha")],
        )])
        .reference(elementwise::subtract)
        .variants(&[variant(&["rsub"], elementwise::subtract_reversed)]),
    operator("lerp", Function::Subtraction)
        .aliases(&["LerpScalar"])
        .reference(elementwise::interpolate),
    operator("squared_difference", Function::Subtraction)
        .binary(|a, b| functions::square(&(a - b))),
    operator("mul", Function::Multiplication)
        .monotonic(2)
        .aliases(&["multiply", "Muls", "MulScalar", "MulList"])
        .binary(arithmetic::multiply),
    operator("addcmul", Function::Multiplication)
        .reference(|a| elementwise::add_combination(a, arithmetic::multiply)),
    division("div", Function::Division)
        .monotonic(2)
        .aliases(&["divide", "true_divide", "truediv", "RealDiv", "Divs", "DivScalar", "DivList"])
        .reference(elementwise::divide),
    operator("div_no_nan", Function::Division),
    division("floor_div", Function::IntegerDivision)
        .aliases(&["floor_divide"])
        .binary(|a, b| round_quotient(a, b, true)),
    division("truncate_div", Function::IntegerDivision).binary(|a, b| round_quotient(a, b, false)),
    division("div_mod", Function::IntegerDivision).aliases(&["DivMods"]),
    division("remainder", Function::IntegerDivision)
        .aliases(&["mod", "FloorMod", "RemainderTensorTensor", "RemainderTensorScalar"])
        .binary(|a, b| compute_remainder(a, b, true))
        .variants(&[variant(&["Mod"], |a| {
            Ok(vec![compute_remainder(&a.get_input()?, &a.get_other()?, false)])
        })]),
    division("fmod", Function::IntegerDivision)
        .aliases(&["TruncateMod", "FmodTensor", "FmodScalar"])
        .binary(|a, b| compute_remainder(a, b, false)),
    operator("reciprocal", Function::Reciprocal)
        .monotonic(1)
        .aliases(&["Inv"])
        .domain(Domain::NonZeroDivisor)
        .inputs(&[OPERAND.with_role(Divisor)])
        .unary(functions::reciprocal)
        .variants(&[variant(&["ReciprocalGrad", "InvGrad"], |a| {
            differentiate_at_output(a, |y| -(y * y))
        })]),
    operator("sqrt", Function::Sqrt)
        .monotonic(1)
        .domain(Domain::NonNegative)
        .unary(functions::sqrt)
        .variants(&[variant(&["SqrtGrad"], |a| {
            differentiate_at_output(a, |y| arithmetic::constant(0.5) / y)
        })]),
    operator("rsqrt", Function::Rsqrt)
        .monotonic(1)
        .domain(Domain::Positive)
        .unary(functions::rsqrt)
        .variants(&[variant(&["RsqrtGrad"], |a| differentiate_at_output(a, |y| y * y * y * -0.5))]),
    operator("pow", Function::Power)
        .monotonic(2)
        .aliases(&["float_power", "Pows", "PowTensorScalar", "PowTensorTensor", "PowScalarTensor"])
        .domain(Domain::PowerBase)
        .binary(functions::power),
    operator("exp", Function::Exp).monotonic(1).unary(functions::exp),
    operator("exp2", Function::Exp).unary(|x| functions::exp(&(x * std::f64::consts::LN_2))),
    operator("expm1", Function::Exp).monotonic(1).unary(functions::expm1),
    operator("sinh", Function::Exp).unary(functions::sinh),
    operator("cosh", Function::Exp).unary(functions::cosh),
    operator("log", Function::Log).monotonic(1).domain(Domain::Positive).unary(functions::log),
    operator("log2", Function::Log).domain(Domain::Positive).unary(functions::log2),
    operator("log10", Function::Log).domain(Domain::Positive).unary(functions::log10),
    operator("log1p", Function::Log)
        .monotonic(1)
        .domain(Domain::Interval { min: -1.0, max: f64::INFINITY })
        .unary(functions::log1p),
    operator("sin", Function::Sinusoid).unary(functions::sin),
    operator("cos", Function::Sinusoid).unary(functions::cos),
    operator("tan", Function::Tan).unary(functions::tan),
    operator("acos", Function::Inverse)
        .monotonic(1)
        .aliases(&["arccos"])
        .domain(UNIT_INTERVAL)
        .unary(functions::acos)
        .variants(&[variant(&["ACosGrad"], |a| {
            differentiate_at_leading_input(a, functions::acos)
        })]),
    operator("asin", Function::Inverse)
        .monotonic(1)
        .aliases(&["arcsin"])
        .domain(UNIT_INTERVAL)
        .unary(functions::asin)
        .variants(&[variant(&["AsinGrad"], |a| {
            differentiate_at_leading_input(a, functions::asin)
        })]),
    operator("atanh", Function::Inverse).aliases(&["arctanh"]).domain(UNIT_INTERVAL),
    operator("erfinv", Function::Inverse).domain(UNIT_INTERVAL),
    operator("acosh", Function::Inverse)
        .aliases(&["arccosh"])
        .domain(Domain::Interval { min: 1.0, max: f64::INFINITY }),
    operator("logit", Function::Inverse).domain(Domain::Interval { min: 0.0, max: 1.0 }),
    operator("abs", Function::Piecewise).monotonic(1).aliases(&["absolute"]).unary(functions::abs),
    operator("sign", Function::Step).aliases(&["sgn"]).unary(functions::sign),
    operator("round", Function::Step).aliases(&["Rint"]).unary(functions::round),
    operator("floor", Function::Step).unary(functions::floor),
    operator("ceil", Function::Step).unary(functions::ceil),
    operator("trunc", Function::Step).unary(functions::trunc),
    operator("heaviside", Function::Step),
    operator("greater", Function::Step)
        .monotonic(2)
        .aliases(&["gt"])
        .binary(|a, b| compare(a, b, f64::gt)),
    operator("greater_equal", Function::Step)
        .monotonic(2)
        .aliases(&["ge"])
        .binary(|a, b| compare(a, b, f64::ge)),
    operator("less", Function::Step)
        .monotonic(2)
        .aliases(&["lt"])
        .binary(|a, b| compare(a, b, f64::lt)),
    operator("less_equal", Function::Step)
        .monotonic(2)
        .aliases(&["le"])
        .binary(|a, b| compare(a, b, f64::le)),
    operator("equal", Function::Step).aliases(&["eq"]).binary(|a, b| compare(a, b, f64::eq)),
    operator("not_equal", Function::Step).aliases(&["ne"]).binary(|a, b| compare(a, b, f64::ne)),
    operator("quantize", Function::Step).aliases(&[
        "Quant",
        "QuantV2",
        "AscendQuant",
        "npu_quantize",
        "quantize_per_tensor",
        "quantize_per_channel",
    ]),
    operator("dynamic_quant", Function::Step).aliases(&["npu_dynamic_quant"]),
    operator("fake_quantize", Function::Step).aliases(&[
        "FakeQuantPerLayer",
        "FakeQuantPerChannel",
        "FakeQuantWithMinMaxVars",
        "fake_quantize_per_tensor_affine",
        "fake_quantize_per_channel_affine",
    ]),
    operator("cast", Function::Cast)
        .monotonic(1)
        .aliases(&[
            "to",
            "astype",
            "type",
            "type_as",
            "half",
            "bfloat16",
            "float",
            "double",
            "long",
            "int",
            "short",
            "char",
            "byte",
            "bool",
            "npu_dtype_cast",
        ])
        .kernels(&[kernel(&["Cast"], &[data("x"), attribute("dtype")])])
        .composite_reference(elementwise::cast),
    operator("neg", Function::Other).monotonic(1).aliases(&["negative"]).unary(arithmetic::negate),
    operator("square", Function::Other).monotonic(1).unary(functions::square),
    operator("atan", Function::Other).aliases(&["arctan"]).unary(functions::atan).variants(&[
        variant(&["AtanGrad"], |a| differentiate_at_leading_input(a, functions::atan)),
    ]),
    operator("logical_not", Function::Other).unary(elementwise::is_false),
    operator("bitwise_not", Function::Other).aliases(&["invert"]).reference(elementwise::invert),
    operator("logical_and", Function::Other).binary(elementwise::logical_and),
    operator("bitwise_and", Function::Other)
        .aliases(&["and"])
        .reference(|a| apply_to_booleans(a, elementwise::logical_and)),
    operator("logical_or", Function::Other).binary(elementwise::logical_or),
    operator("bitwise_or", Function::Other)
        .aliases(&["or"])
        .reference(|a| apply_to_booleans(a, elementwise::logical_or)),
    operator("logical_xor", Function::Other).binary(elementwise::logical_xor),
    operator("bitwise_xor", Function::Other)
        .aliases(&["xor"])
        .reference(|a| apply_to_booleans(a, elementwise::logical_xor)),
];
