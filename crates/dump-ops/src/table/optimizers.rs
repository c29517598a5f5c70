//! Fused optimizer updates.

use crate::array::arithmetic;
use crate::function::Function;
use crate::input::InputRole::{Divisor, Gradient, LearningRate, Weight};
use crate::input::{InputSpec, OPERAND, attribute, data, state};
use crate::kind::OperatorKind;
use crate::reference::{elementwise, optimizers};
use crate::spec::{OperatorSpec, Outputs, kernel, operator, variant};

const fn optimizer(name: &'static str, function: Function) -> OperatorSpec {
    operator(name, function).kind(OperatorKind::Optimizer)
}

/// The results are in the inputs, and few kernels write the outputs too.
const fn in_place_optimizer(name: &'static str, function: Function) -> OperatorSpec {
    optimizer(name, function).outputs(Outputs::Uninitialized)
}

const fn weight(name: &'static str) -> InputSpec {
    state(name).with_role(Weight)
}

const fn gradient(name: &'static str) -> InputSpec {
    data(name).with_role(Gradient)
}

const fn learning_rate(name: &'static str) -> InputSpec {
    data(name).with_role(LearningRate)
}

pub(super) static OPERATORS: &[OperatorSpec] = &[
    optimizer("sgd", Function::LinearUpdate)
        .inputs(&[
            weight("parameters"),
            gradient("gradient"),
            learning_rate("learning_rate"),
            state("accum"),
            data("momentum"),
            state("stat"),
        ])
        .variants(&[variant(&["SGD"], optimizers::sgd)]),
    optimizer("momentum", Function::LinearUpdate)
        .aliases(&["ApplyMomentum", "ApplyMomentumD", "ApplyKerasMomentum"])
        .inputs(&[
            weight("variable"),
            state("accumulation"),
            learning_rate("learning_rate"),
            gradient("gradient"),
            data("momentum"),
        ])
        .variants(&[variant(&["ApplyMomentum"], optimizers::apply_momentum)]),
    in_place_optimizer("gradient_descent", Function::LinearUpdate)
        .aliases(&["ApplyGradientDescent"])
        .inputs(&[weight("var"), learning_rate("alpha"), gradient("delta")]),
    in_place_optimizer("proximal_gradient_descent", Function::LinearUpdate)
        .aliases(&["ApplyProximalGradientDescent"])
        .inputs(&[
            weight("var"),
            learning_rate("alpha"),
            data("l1"),
            data("l2"),
            gradient("delta"),
        ]),
    in_place_optimizer("adam", Function::AdaptiveUpdate)
        .aliases(&["ApplyAdam", "ApplyAdamD"])
        .inputs(&[
            weight("var"),
            state("m"),
            state("v"),
            data("beta1_power"),
            data("beta2_power"),
            learning_rate("lr"),
            data("beta1"),
            data("beta2"),
            data("epsilon"),
            gradient("gradient"),
            attribute("use_locking"),
            attribute("use_nesterov"),
        ])
        .variants(&[variant(&["Adam"], optimizers::adam)]),
    in_place_optimizer("fused_sparse_adam", Function::AdaptiveUpdate)
        .aliases(&["FusedSparseLazyAdam"])
        .inputs(&[
            weight("var"),
            state("m"),
            state("v"),
            data("beta1_power"),
            data("beta2_power"),
            learning_rate("lr"),
            data("beta1"),
            data("beta2"),
            data("epsilon"),
            gradient("gradient"),
        ]),
    in_place_optimizer("adam_weight_decay", Function::AdaptiveUpdate)
        .aliases(&["FusedAdamWeightDecay"])
        .inputs(&[
            weight("var"),
            state("m"),
            state("v"),
            learning_rate("lr"),
            data("beta1"),
            data("beta2"),
            data("epsilon"),
            data("decay"),
            gradient("gradient"),
            attribute("use_locking"),
        ])
        .variants(&[variant(&["AdamWeightDecay"], optimizers::adam_weight_decay)]),
    in_place_optimizer("fused_cast_adam_weight_decay", Function::AdaptiveUpdate).inputs(&[
        weight("var"),
        state("m"),
        state("v"),
        learning_rate("lr"),
        data("beta1"),
        data("beta2"),
        data("epsilon"),
        data("decay"),
        gradient("gradient"),
    ]),
    in_place_optimizer("adamw", Function::AdaptiveUpdate)
        .inputs(&[
            weight("var"),
            state("m"),
            state("v"),
            state("max_v"),
            gradient("gradient"),
            data("step"),
        ])
        .kernels(&[kernel(
            &["AdamW"],
            &[
                weight("var"),
                state("m"),
                state("v"),
                state("max_v"),
                gradient("gradient"),
                data("step"),
                attribute("lr").with_role(LearningRate),
                attribute("beta1"),
                attribute("beta2"),
                attribute("decay"),
                attribute("epsilon"),
                attribute("amsgrad"),
                attribute("maximize"),
            ],
        )])
        .variants(&[variant(&["AdamW"], optimizers::adamw)]),
    in_place_optimizer("apply_adamw", Function::AdaptiveUpdate).inputs(&[
        weight("var"),
        state("m"),
        state("v"),
        data("beta1_power"),
        data("beta2_power"),
        learning_rate("lr"),
        data("weight_decay"),
        data("beta1"),
        data("beta2"),
        data("epsilon"),
        gradient("gradient"),
    ]),
    in_place_optimizer("adam_with_amsgrad", Function::AdaptiveUpdate)
        .aliases(&["ApplyAdamWithAmsgrad", "ApplyAdamWithAmsgradV2"])
        .inputs(&[
            weight("var"),
            state("m"),
            state("v"),
            state("vhat"),
            data("beta1_power"),
            data("beta2_power"),
            learning_rate("lr"),
        ]),
    in_place_optimizer("adamax", Function::AdaptiveUpdate)
        .aliases(&["ApplyAdaMax", "ApplyAdaMaxD"])
        .inputs(&[
            weight("var"),
            state("m"),
            state("v"),
            data("beta1_power"),
            learning_rate("lr"),
            data("beta1"),
            data("beta2"),
            data("epsilon"),
            gradient("grad"),
        ]),
    in_place_optimizer("lamb", Function::AdaptiveUpdate).inputs(&[
        weight("var"),
        state("m"),
        state("v"),
        learning_rate("lr"),
        data("beta1"),
        data("beta2"),
        data("epsilon"),
        data("decay"),
        gradient("gradient"),
    ]),
    in_place_optimizer("adadelta", Function::AdaptiveUpdate)
        .aliases(&["ApplyAdadelta", "ApplyAdadeltaD"])
        .inputs(&[
            weight("var"),
            state("accum"),
            state("accum_update"),
            learning_rate("lr"),
            data("rho"),
            data("epsilon"),
            gradient("grad"),
        ]),
    in_place_optimizer("adagrad", Function::AdaptiveUpdate)
        .aliases(&["ApplyAdagrad", "ApplyAdagradD", "ApplyAdagradV2"])
        .inputs(&[weight("var"), state("accum"), learning_rate("lr"), gradient("grad")]),
    in_place_optimizer("sparse_adagrad", Function::AdaptiveUpdate)
        .aliases(&["SparseApplyAdagrad", "SparseApplyAdagradV2"])
        .inputs(&[weight("var"), state("accum")]),
    in_place_optimizer("proximal_adagrad", Function::AdaptiveUpdate)
        .aliases(&[
            "ApplyProximalAdagrad",
            "SparseApplyProximalAdagrad",
            "FusedSparseProximalAdagrad",
        ])
        .inputs(&[
            weight("var"),
            state("accum"),
            learning_rate("lr"),
            data("l1"),
            data("l2"),
            gradient("grad"),
        ]),
    in_place_optimizer("ftrl", Function::AdaptiveUpdate)
        .aliases(&["ApplyFtrl", "ApplyFtrlD"])
        .inputs(&[
            weight("var"),
            state("accum"),
            state("linear"),
            gradient("grad"),
            learning_rate("lr"),
        ]),
    in_place_optimizer("sparse_ftrl", Function::AdaptiveUpdate)
        .aliases(&["SparseApplyFtrl", "SparseApplyFtrlV2", "FusedSparseFtrl"])
        .inputs(&[weight("var"), state("accum"), state("linear"), gradient("grad")]),
    in_place_optimizer("rmsprop", Function::AdaptiveUpdate)
        .aliases(&["ApplyRMSProp", "ApplyRMSPropD"])
        .inputs(&[
            weight("var"),
            state("mean_square"),
            state("moment"),
            learning_rate("learning_rate"),
            gradient("grad"),
        ]),
    in_place_optimizer("centered_rmsprop", Function::AdaptiveUpdate)
        .aliases(&["ApplyCenteredRMSProp"])
        .inputs(&[
            weight("var"),
            state("mean_gradient"),
            state("mean_square"),
            state("moment"),
            gradient("grad"),
            learning_rate("learning_rate"),
        ]),
    in_place_optimizer("adafactor", Function::AdaptiveUpdate)
        .aliases(&["FusedAdaFactor", "FusedAdaFactorWithGlobalNorm"]),
    // Ascend fusions of an update that is written with element-wise operators.
    optimizer("adam_apply_one", Function::AdaptiveUpdate).aliases(&[
        "AdamApplyOneAssign",
        "AdamApplyOneWithDecay",
        "AdamApplyOneWithDecayAssign",
    ]),
    optimizer("lamb_apply_optimizer_assign", Function::AdaptiveUpdate),
    optimizer("lamb_apply_weight_assign", Function::AdaptiveUpdate),
    // PyTorch's multi-tensor updates. Each input is a list.
    optimizer("fused_sgd", Function::LinearUpdate).inputs(&[
        weight("params"),
        gradient("grads"),
        state("momentum_buffer_list"),
    ]),
    optimizer("fused_adam", Function::AdaptiveUpdate).inputs(&[
        weight("params"),
        gradient("grads"),
        state("exp_avgs"),
        state("exp_avg_sqs"),
        state("max_exp_avg_sqs"),
    ]),
    optimizer("fused_adamw", Function::AdaptiveUpdate).inputs(&[
        weight("params"),
        gradient("grads"),
        state("exp_avgs"),
        state("exp_avg_sqs"),
        state("max_exp_avg_sqs"),
    ]),
    optimizer("fused_adagrad", Function::AdaptiveUpdate).inputs(&[
        weight("params"),
        gradient("grads"),
        state("state_sums"),
    ]),
    // torch_npu passes the weight and the moments as `out`, and returns their new values.
    optimizer("npu_apply_adam", Function::AdaptiveUpdate).inputs(&[
        data("beta1_power"),
        data("beta2_power"),
        learning_rate("lr"),
        data("beta1"),
        data("beta2"),
        data("epsilon"),
        gradient("grad"),
    ]),
    optimizer("npu_apply_adam_w", Function::AdaptiveUpdate).inputs(&[
        data("beta1_power"),
        data("beta2_power"),
        learning_rate("lr"),
        data("weight_decay"),
        data("beta1"),
        data("beta2"),
        data("epsilon"),
        gradient("grad"),
    ]),
    optimizer("npu_bert_apply_adam", Function::AdaptiveUpdate).inputs(&[
        learning_rate("lr"),
        data("beta1"),
        data("beta2"),
        data("epsilon"),
        gradient("grad"),
    ]),
    optimizer("npu_apply_fused_ema_adamw", Function::AdaptiveUpdate).inputs(&[
        gradient("grad"),
        weight("var"),
        state("m"),
        state("v"),
        state("s"),
        data("step"),
        learning_rate("lr"),
    ]),
    // The last step of PyTorch's unfused Adam, but a general-purpose operator.
    operator("addcdiv", Function::AdaptiveUpdate)
        .inputs(&[OPERAND, OPERAND, OPERAND.with_role(Divisor)])
        .reference(|a| elementwise::add_combination(a, arithmetic::divide)),
];
