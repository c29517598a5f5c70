//! The routing, dispatch and grouped products of a mixture of experts.

use super::communication::collective;
use crate::function::Function;
use crate::input::{OPERAND, data, state};
use crate::spec::{OperatorSpec, operator};

pub(super) static OPERATORS: &[OperatorSpec] = &[
    // Routers, whose choice is discontinuous in the scores.
    operator("moe_gating_top_k_softmax", Function::Step)
        .aliases(&["npu_moe_gating_top_k_softmax", "npu_moe_gating_top_k_softmax_v2"]),
    operator("moe_gating_top_k", Function::Step).aliases(&["npu_moe_gating_top_k"]),
    operator("fused_add_topk_div", Function::Step).aliases(&["npu_fused_add_topk_div"]),
    operator("group_topk", Function::Step).inputs(&[state("token")]),
    operator("top_k_router", Function::Step),
    operator("top_p_router", Function::Step),
    operator("moe_compute_expert_tokens", Function::Step)
        .aliases(&["npu_moe_compute_expert_tokens"]),
    // These sort the tokens by expert.
    operator("moe_token_permute", Function::Gather)
        .aliases(&["npu_moe_token_permute"])
        .gradient_aliases(&["npu_moe_token_permute_grad", "npu_moe_token_permute_grad_v2"]),
    operator("npu_moe_token_permute_with_routing_map", Function::Gather)
        .gradient_aliases(&["npu_moe_token_permute_with_routing_map_grad"]),
    operator("moe_init_routing", Function::Gather).aliases(&["npu_moe_init_routing"]),
    operator("moe_init_routing_v2", Function::Gather).aliases(&["npu_moe_init_routing_v2"]),
    operator("npu_moe_re_routing", Function::Gather),
    // These restore the order, and sum each token's experts with the router's weights.
    operator("moe_token_unpermute", Function::Sum)
        .aliases(&["InnerMoeTokenUnpermute", "npu_moe_token_unpermute"])
        .gradient_aliases(&["npu_moe_token_unpermute_grad", "npu_moe_token_unpermute_grad_v2"]),
    operator("npu_moe_token_unpermute_with_routing_map", Function::Sum)
        .gradient_aliases(&["npu_moe_token_unpermute_with_routing_map_grad"]),
    operator("moe_finalize_routing", Function::Sum)
        .aliases(&["npu_moe_finalize_routing", "npu_moe_finalize_routing_v2"]),
    // Expert parallelism: the same two steps, across ranks.
    collective("moe_distribute_dispatch", Function::Other)
        .aliases(&["npu_moe_distribute_dispatch", "npu_moe_distribute_dispatch_v2"]),
    collective("moe_distribute_combine", Function::Sum)
        .aliases(&["npu_moe_distribute_combine", "npu_moe_distribute_combine_v2"]),
    collective("npu_moe_distribute_combine_add_rms_norm", Function::Normalization),
    operator("gmm", Function::MatMul)
        .aliases(&["GmmV2", "npu_gmm", "npu_gmm_v2"])
        .gradient_aliases(&["GmmBackwardFusion", "GmmV2BackwardFusion"]),
    operator("npu_quant_gmm", Function::MatMul).aliases(&["npu_quant_gmm_v2"]),
    operator("npu_grouped_matmul_swiglu_quant", Function::MatMul)
        .aliases(&["npu_grouped_matmul_swiglu_quant_v2"]),
    operator("npu_grouped_matmul_finalize_routing", Function::MatMul),
    // These accumulate a weight's gradient, into the last input or, with `_`, into the first.
    operator("grouped_matmul_add", Function::MatMul)
        .aliases(&["npu_groupmatmul_add_fp32"])
        .inputs(&[OPERAND, OPERAND, data("group_list"), state("out")]),
    operator("npu_grouped_matmul_add", Function::MatMul),
];
