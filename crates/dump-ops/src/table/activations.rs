//! Activation functions.

use crate::array::functions;
use crate::function::Function;
use crate::input::{attribute, data};
use crate::reference::activations::{
    self, activate, differentiate_at_input, differentiate_at_output, normalize_along_axis,
};
use crate::spec::{OperatorSpec, kernel, operator, variant};

pub(super) static OPERATORS: &[OperatorSpec] = &[
    operator("relu", Function::Relu)
        .monotonic(1)
        .aliases(&["ReLUV2", "ReLUV3"])
        .reference(|a| activate(a, activations::relu))
        .variants(&[variant(&["ReluGrad"], activations::relu_backward)]),
    operator("relu6", Function::Relu)
        .reference(|a| activate(a, activations::relu6))
        .variants(&[variant(&["ReLU6Grad"], |a| differentiate_at_input(a, activations::relu6))]),
    operator("leaky_relu", Function::Piecewise)
        .kernels(&[kernel(&["LeakyReLUExt"], &[data("x"), attribute("negative_slope")])])
        .reference(activations::leaky_relu),
    operator("prelu", Function::Piecewise).composite_reference(activations::prelu),
    operator("hardtanh", Function::Piecewise).reference(activations::hardtanh),
    operator("hardswish", Function::Piecewise)
        .aliases(&["HSwish"])
        .reference(|a| activate(a, activations::hardswish))
        .variants(&[variant(&["HSwishGrad"], |a| {
            differentiate_at_input(a, activations::hardswish)
        })]),
    operator("hardsigmoid", Function::Piecewise)
        .aliases(&["HSigmoid"])
        .reference(|a| activate(a, activations::hardsigmoid))
        .variants(&[variant(&["HSigmoidGrad"], |a| {
            differentiate_at_input(a, activations::hardsigmoid)
        })]),
    operator("threshold", Function::Step),
    operator("tanh", Function::Tanh)
        .monotonic(1)
        .unary(functions::tanh)
        .variants(&[variant(&["TanhGrad"], |a| differentiate_at_output(a, |y| -(y * y) + 1.0))]),
    operator("sigmoid", Function::Sigmoid)
        .monotonic(1)
        .unary(functions::sigmoid)
        .variants(&[variant(&["SigmoidGrad"], |a| differentiate_at_output(a, |y| y * (-y + 1.0)))]),
    operator("softplus", Function::Softplus)
        .aliases(&["SoftplusV2"])
        .reference(activations::softplus),
    operator("gelu", Function::SmoothActivation)
        .aliases(&["GeluV2", "npu_gelu", "GELUActivation", "NewGELUActivation"])
        .reference(activations::gelu)
        .variants(&[variant(&["GeLUGrad", "GeluGrad", "GeluGradExt"], |a| {
            differentiate_at_input(a, activations::approximate_gelu)
        })]),
    operator("fast_gelu", Function::SmoothActivation).aliases(&["npu_fast_gelu"]),
    operator("silu", Function::SmoothActivation)
        .aliases(&["Swish", "npu_silu", "SiLUActivation"])
        .reference(|a| activate(a, activations::silu))
        .variants(&[variant(&["SiLUGrad"], |a| differentiate_at_input(a, activations::silu))]),
    operator("swiglu", Function::SmoothActivation)
        .aliases(&["npu_swiglu"])
        .reference(activations::swiglu)
        .variants(&[variant(&["SwigluGrad"], activations::swiglu_backward)]),
    operator("mish", Function::SmoothActivation).reference(|a| activate(a, activations::mish)),
    operator("elu", Function::SmoothActivation)
        .kernels(&[kernel(&["Elu"], &[data("x"), attribute("alpha")])])
        .reference(activations::elu),
    operator("selu", Function::SmoothActivation).reference(|a| activate(a, activations::selu)),
    operator("log_sigmoid", Function::Other).unary(activations::log_sigmoid),
    operator("erf", Function::SmoothActivation).unary(functions::erf),
    operator("softmax", Function::Softmax)
        .aliases(&["SoftmaxV2"])
        .gradient_aliases(&["_softmax_backward_data"])
        .kernels(&[kernel(&["Softmax"], &[data("x"), attribute("axis")])])
        .reference(|a| normalize_along_axis(a, activations::compute_softmax))
        .variants(&[variant(
            &["SoftmaxBackward", "_softmax_backward_data"],
            activations::softmax_backward,
        )]),
    operator("scaled_masked_softmax", Function::Softmax)
        .aliases(&["npu_scaled_masked_softmax", "FusedScaleMaskSoftmax"]),
    operator("gumbel_softmax", Function::Softmax),
    operator("log_softmax", Function::LogSoftmax)
        .aliases(&["LogSoftmaxV2"])
        .gradient_aliases(&["_log_softmax_backward_data"])
        .kernels(&[kernel(&["LogSoftmax"], &[data("x"), attribute("axis")])])
        .reference(|a| normalize_along_axis(a, activations::compute_log_softmax))
        .variants(&[variant(&["LogSoftmaxGrad"], activations::log_softmax_backward)]),
    operator("scaled_upper_triang_masked_softmax", Function::Softmax),
    operator("scaled_softmax", Function::Softmax),
    operator("glu", Function::SmoothActivation).reference(activations::glu),
    operator("geglu", Function::SmoothActivation)
        .aliases(&["npu_geglu"])
        .gradient_aliases(&["npu_geglu_grad"]),
    operator("npu_gelu_mul", Function::SmoothActivation),
    operator("clipped_swiglu", Function::SmoothActivation).aliases(&["npu_clipped_swiglu"]),
    operator("dequant_swiglu_quant", Function::Step).aliases(&["npu_dequant_swiglu_quant"]),
];
