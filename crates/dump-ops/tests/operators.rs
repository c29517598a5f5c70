//! The registry's answers, through its public interface.

use dump_ops::CallingConvention::{Api, CompiledFunction, DistributedApi, Kernel};
use dump_ops::{
    ArgumentKind, Domain, Function, InputRole, InputValue, Operator, OperatorKind, TensorAccess,
};

fn lookup(name: &str) -> Operator {
    Operator::from_kernel_name(name)
}

/// Lists the written inputs, the unread inputs and the uninitialized outputs among slots 0 to 5.
fn format_access(access: TensorAccess) -> String {
    let list = |predicate: &dyn Fn(u32) -> bool| -> String {
        (0..6).filter(|&slot| predicate(slot)).map(|slot| slot.to_string()).collect()
    };
    format!(
        "written={} unread={} uninitialized={}",
        list(&|slot| access.writes_input(slot)),
        list(&|slot| !access.reads_input(slot)),
        list(&|slot| access.is_output_uninitialized(slot)),
    )
}

#[test]
fn names_resolve_to_kind_and_function() {
    use OperatorKind::*;
    let cases = [
        ("DropoutDoMask", Compute, Function::Dropout),
        ("MaskedFill", Select, Function::Masking),
        ("Hadamard", Compute, Function::Other),
        ("ApplyAdaMax", Optimizer, Function::AdaptiveUpdate),
        ("_fused_adamw_", Optimizer, Function::AdaptiveUpdate),
        ("ApplyMomentum", Optimizer, Function::LinearUpdate),
        ("addcdiv_", Compute, Function::AdaptiveUpdate),
        ("LogicalNot", Compute, Function::Other),
        ("ConvertToTensor", Compute, Function::Other),
        ("vector_norm", Compute, Function::Norm),
        ("normal_", Fill, Function::Other),
        ("LlamaRMSNorm", Compute, Function::Normalization),
        ("ColumnParallelLinear", Compute, Function::Linear),
        ("AllGather", Collective, Function::Other),
        ("HcomAllReduce", Collective, Function::Sum),
        ("npu_mm_reduce_scatter_base", Collective, Function::MatMul),
        ("gather", Compute, Function::Gather),
        ("DistCommGather", Collective, Function::Other),
        ("copy", View, Function::Identity),
        ("copy_", Compute, Function::Other),
        ("Resize", Compute, Function::Other),
        ("resize_", Fill, Function::Other),
        ("GetNext", Batch, Function::Other),
        ("IsFinite", Check, Function::FinitePredicate),
        ("NPUGetFloatStatusV2", Check, Function::OverflowStatus),
        ("_amp_foreach_non_finite_check_and_unscale_", Check, Function::OverflowCheck),
    ];
    for (name, kind, function) in cases {
        assert_eq!((lookup(name).kind(), lookup(name).function()), (kind, function), "{name}");
    }
}

#[test]
fn divisions_locate_their_divisor() {
    let cases = [
        ("Div", 1),
        ("RealDiv", 1),
        ("divide", 1),
        ("true_divide", 1),
        ("__itruediv__", 1),
        ("__rtruediv__", 0),
    ];
    for (name, divisor_slot) in cases {
        let operator = Operator::new(name, Api);
        assert_eq!(operator.function(), Function::Division, "{name}");
        assert_eq!(operator.domain(), Domain::NonZeroDivisor, "{name}");
        assert_eq!(operator.find_input_slot(InputRole::Divisor), Some(divisor_slot), "{name}");
        assert_eq!(operator.get_operand_slot(0), 1 - divisor_slot, "{name}");
    }
    assert_eq!(lookup("DivNoNan").find_input_slot(InputRole::Divisor), None);
}

#[test]
fn ids_are_equal_only_for_the_same_operator() {
    let groups: [&[&str]; 10] = [
        &[
            "Add",
            "add_",
            "AddExt",
            "InplaceAddExt",
            "__iadd__",
            "__radd__",
            "_foreach_add_",
            "aclnnAdd",
        ],
        &["Dense", "Linear", "linear"],
        &["Maximum", "PrimFunc_Maximum"],
        &["Minimum"],
        &["Conv2D", "conv2d"],
        &["Conv2DBackpropInput"],
        &["Conv2DBackpropFilter"],
        &["Hadamard", "hadamard_", "aclnnHadamard"],
        &["HadamardGrad"],
        &["Zeta"],
    ];
    for (group_index, group) in groups.iter().enumerate() {
        for name in *group {
            for (other_index, other) in groups.iter().enumerate() {
                let is_equal = lookup(name).id() == lookup(other[0]).id();
                assert_eq!(is_equal, group_index == other_index, "{name} and {}", other[0]);
            }
        }
    }
}

#[test]
fn gradient_kernels_name_their_forward_operator() {
    let cases = [
        ("ReluGradV2", true, Some("relu")),
        ("ACosGrad", true, Some("acos")),
        ("GeluGradExt", true, Some("gelu")),
        ("GatherDGradV2", true, Some("gather_elements")),
        ("aclnnSoftmaxBackward", true, Some("softmax")),
        ("Conv2DBackpropFilter", true, Some("convolution")),
        ("HadamardGrad", true, None),
        ("ApplyAdagrad", false, Some("adagrad")),
        ("StopGradient", false, Some("stop_gradient")),
        ("zero_grad", false, None),
    ];
    for (name, is_gradient, forward) in cases {
        assert_eq!(
            (lookup(name).is_gradient(), lookup(name).name()),
            (is_gradient, forward),
            "{name}"
        );
    }
    assert_eq!(lookup("FlattenGrad").kind(), OperatorKind::View);
    assert_eq!(lookup("MaximumGrad").kind(), OperatorKind::Compute);
}

#[test]
fn access_depends_on_the_calling_convention() {
    // The third field is the number of inputs that the call has.
    let cases = [
        ("Hadamard", Kernel, 2, "written= unread= uninitialized="),
        ("hadamard_", Api, 2, "written=0 unread= uninitialized="),
        ("__setitem__", Api, 2, "written=0 unread= uninitialized="),
        ("Assign", Kernel, 2, "written=0 unread=0 uninitialized="),
        ("copy_", Api, 2, "written=0 unread=0 uninitialized="),
        ("empty_like", Api, 1, "written= unread=0 uninitialized=012345"),
        ("Adam", Kernel, 10, "written=012 unread= uninitialized=012345"),
        ("Adam", CompiledFunction, 1, "written= unread= uninitialized="),
        ("SGD", Kernel, 6, "written=035 unread= uninitialized="),
        ("_fused_adamw_", Api, 6, "written=0234 unread= uninitialized="),
        ("npu_apply_adam_w", Api, 8, "written= unread= uninitialized="),
        ("BatchNorm", Kernel, 5, "written=34 unread= uninitialized=12"),
        ("BatchNorm", Api, 5, "written= unread= uninitialized=12"),
        ("BatchNormGrad", Kernel, 6, "written= unread=5 uninitialized="),
        ("Send", Kernel, 1, "written= unread= uninitialized=012345"),
        ("isend", DistributedApi, 1, "written= unread= uninitialized="),
        ("Receive", Kernel, 1, "written= unread=0 uninitialized="),
        ("recv", DistributedApi, 1, "written=0 unread=0 uninitialized="),
        ("AllReduce", Kernel, 1, "written= unread= uninitialized="),
        ("DistCommAllReduce", Kernel, 1, "written=0 unread= uninitialized="),
        ("all_gather_into_tensor", DistributedApi, 2, "written=0 unread=0 uninitialized="),
        ("all_gather_into_tensor", DistributedApi, 1, "written= unread= uninitialized="),
        ("scatter", DistributedApi, 2, "written=0 unread=0 uninitialized="),
        ("scatter", Api, 3, "written= unread= uninitialized="),
    ];
    for (name, convention, input_count, expected) in cases {
        let access = Operator::new(name, convention).resolve_access(|slot| {
            if slot < input_count { InputValue::Present } else { InputValue::Missing }
        });
        assert_eq!(format_access(access), expected, "{name} as {convention:?}");
        assert!(access.reads_input(u32::MAX) && !access.writes_input(u32::MAX), "{name}");
    }
}

#[test]
fn batch_norm_keeps_its_moving_statistics_in_inference() {
    for name in ["BatchNorm", "BatchNormExt"] {
        let access = lookup(name)
            .resolve_access(|slot| if slot == 5 { InputValue::Zero } else { InputValue::Present });
        assert_eq!(format_access(access), "written= unread= uninitialized=12", "{name}");
        assert!(!access.are_all_outputs_uninitialized(), "{name}");
    }
}

#[test]
fn backward_calls_only_read_gradients() {
    let cases = [
        ("masked_fill_", OperatorKind::Compute),
        ("empty_like", OperatorKind::Compute),
        ("view", OperatorKind::View),
    ];
    for (name, kind) in cases {
        let forward = Operator::new(name, Api);
        let backward = forward.to_backward();
        assert_eq!((backward.kind(), backward.id()), (kind, forward.id()), "{name}");
        assert!(backward.is_gradient(), "{name}");
        assert_eq!(backward.resolve_access(|_| InputValue::Present), TensorAccess::default());
    }
}

#[test]
fn signatures_depend_on_the_exact_kernel_name() {
    let cases = [
        ("LayerNorm", Kernel, 3, Some("begin_norm_axis"), true),
        ("PrimFunc_LayerNorm", Kernel, 5, Some("epsilon"), true),
        ("LayerNorm", Kernel, 6, None, true),
        ("LayerNormExt", Kernel, 3, Some("bias"), false),
        ("LayerNormGrad", Kernel, 1, Some("dy"), false),
        ("LayerNorm", Api, 3, None, false),
        ("AddExt", Kernel, 2, Some("alpha"), true),
        ("AdamWeightDecay", Kernel, 9, Some("use_locking"), true),
        ("FusedSparseAdam", Kernel, 10, None, false),
        ("Add", Kernel, 2, None, false),
        ("Div", Kernel, 1, None, false),
    ];
    for (name, convention, slot, input_name, is_attribute) in cases {
        let operator = Operator::new(name, convention);
        let actual = (operator.get_input_name(slot), operator.is_attribute(slot));
        assert_eq!(actual, (input_name, is_attribute), "{name} as {convention:?}, slot {slot}");
    }
}

#[test]
fn optimizers_locate_weight_gradient_and_learning_rate() {
    let cases = [
        ("SGD", 1, 2),
        ("ApplyGradientDescent", 2, 1),
        ("ApplyMomentum", 3, 2),
        ("ApplyAdagradV2", 3, 2),
        ("ApplyFtrl", 3, 4),
        ("ApplyRMSProp", 4, 3),
        ("ApplyCenteredRMSProp", 4, 5),
        ("AdamW", 4, 6),
        ("ApplyAdadelta", 6, 3),
        ("AdamWeightDecay", 8, 3),
        ("ApplyAdaMax", 8, 4),
        ("Lamb", 8, 3),
        ("ApplyAdamD", 9, 5),
        ("ApplyAdamW", 10, 5),
    ];
    for (name, gradient_slot, rate_slot) in cases {
        let roles = [InputRole::Weight, InputRole::Gradient, InputRole::LearningRate];
        let slots = roles.map(|role| lookup(name).find_input_slot(role));
        assert_eq!(slots, [0, gradient_slot, rate_slot].map(Some), "{name}");
    }
}

#[test]
fn arguments_are_classified_by_exact_name() {
    let cases = [
        ("group_norm", "num_groups", ArgumentKind::Setting, true),
        ("all_reduce", "group", ArgumentKind::ProcessGroup, false),
        ("Conv2D", "group", ArgumentKind::Setting, true),
        ("Conv2DBackpropInput", "group", ArgumentKind::Setting, true),
        ("conv2d", "groups", ArgumentKind::Setting, true),
        ("embedding", "padding_idx", ArgumentKind::Setting, true),
        ("kl_div", "log_target", ArgumentKind::Setting, true),
        ("layer_norm", "eps", ArgumentKind::Epsilon, true),
        ("to", "device", ArgumentKind::Metadata, false),
        ("AllReduce", "rank_list", ArgumentKind::GroupRanks, false),
        ("send", "dst", ArgumentKind::GlobalPeerRank, true),
        ("Send", "dest_rank", ArgumentKind::GroupPeerRank, true),
        ("Send", "sr_tag", ArgumentKind::TransferTag, true),
    ];
    for (name, argument, kind, is_significant) in cases {
        let actual = lookup(name).classify_argument(argument);
        assert_eq!((actual, actual.is_significant()), (kind, is_significant), "{name}({argument})");
    }
}

#[test]
fn module_paths_suggest_a_class() {
    let cases = [
        ("block.relu2", Some("relu")),
        ("block.relu6", Some("relu6")),
        ("conv1", Some("convolution")),
        ("layers.0.mlp.linear_fc1", Some("linear")),
        ("dense_h_to_4h", Some("linear")),
        ("linear.converter", None),
        ("layers.0", None),
    ];
    for (path, expected) in cases {
        assert_eq!(Operator::guess_from_module_path(path).name(), expected, "{path}");
    }
}

#[test]
fn graph_kernels_list_their_components() {
    let cases: [(&str, &[Function]); 2] = [
        ("GraphKernel_Mul_Log_fusion", &[Function::Multiplication, Function::Log]),
        ("log_softmax", &[Function::LogSoftmax]),
    ];
    for (name, expected) in cases {
        let functions: Vec<_> = Operator::iter_components(name).map(Operator::function).collect();
        assert_eq!(functions, expected, "{name}");
    }
}

#[test]
fn ascend_training_operators_have_their_upstream_memory_access() {
    let cases = [
        ("InplaceMatmulAdd", "written=2 unread= uninitialized="),
        ("npu_matmul_add_fp32", "written=2 unread= uninitialized="),
        ("InplaceGroupedMatmulAdd", "written=3 unread= uninitialized="),
        ("npu_grouped_matmul_add_", "written=0 unread= uninitialized="),
        ("npu_grouped_matmul_add", "written= unread= uninitialized="),
        ("npu_mm_all_reduce_add_rms_norm", "written= unread= uninitialized="),
        ("npu_mm_all_reduce_add_rms_norm_", "written=2 unread= uninitialized="),
        ("npu_apply_fused_ema_adamw", "written=1234 unread= uninitialized="),
        ("npu_fusion_attention", "written= unread= uninitialized=3"),
        ("SpeedFusionAttentionGrad", "written= unread= uninitialized=3"),
        ("ReshapeAndCache", "written=23 unread= uninitialized=012345"),
        ("empty_with_format", "written= unread=0 uninitialized=012345"),
    ];
    for (name, expected) in cases {
        let access = lookup(name).resolve_access(|_| InputValue::Present);
        assert_eq!(format_access(access), expected, "{name}");
    }
    for name in ["MoeDistributeDispatch", "npu_moe_distribute_combine_v2", "npu_all_to_all_matmul"]
    {
        assert_eq!(lookup(name).kind(), OperatorKind::Collective, "{name}");
    }
}
