//! Ascend's further attention kernels, and the caches that they read.

use crate::function::Function;
use crate::input::{data, state};
use crate::spec::{OperatorSpec, Outputs, operator};

/// Output 3, `softmax_out`, is reserved and never written. So is the gradient of an absent bias.
const fn fusion_attention(name: &'static str) -> OperatorSpec {
    operator(name, Function::Attention)
        .outputs(Outputs::Scratch(&[3]))
        .gradient_outputs(Outputs::Scratch(&[3]))
}

pub(super) static OPERATORS: &[OperatorSpec] = &[
    fusion_attention("speed_fusion_attention"),
    fusion_attention("npu_fusion_attention_v2")
        .aliases(&["npu_fusion_attention_v3"])
        .gradient_aliases(&["npu_fusion_attention_grad_v2", "npu_fusion_attention_grad_v3"]),
    fusion_attention("npu_quant_fusion_attention"),
    operator("npu_flash_attention", Function::Attention),
    operator("npu_fused_attention_score", Function::Attention),
    operator("npu_fused_infer_attention_score_v2", Function::Attention),
    operator("npu_multi_head_attention", Function::Attention),
    operator("multi_head_latent_attention", Function::Attention)
        .aliases(&["Mla", "npu_multi_head_latent_attention"]),
    operator("sparse_flash_attention", Function::Attention)
        .aliases(&["npu_sparse_flash_attention"])
        .gradient_aliases(&["npu_sparse_flash_attention_grad"]),
    operator("npu_block_sparse_attention", Function::Attention),
    operator("nsa_compress_attention", Function::Attention),
    operator("nsa_select_attention", Function::Attention),
    operator("paged_attention_mask", Function::Attention),
    operator("npu_paged_attention", Function::Attention),
    // Merges the partial results of context parallelism.
    operator("ring_attention_update", Function::Attention).aliases(&["npu_ring_attention_update"]),
    operator("npu_attention_update", Function::Attention),
    // Chooses the keys of a sparse attention.
    operator("lightning_indexer", Function::Step)
        .aliases(&["npu_lightning_indexer"])
        .gradient_aliases(&["npu_lightning_indexer_grad"]),
    // Megatron's and MindFormers' modules.
    operator("dot_product_attention", Function::Attention)
        .aliases(&["CoreAttention", "TEDotProductAttention"]),
    operator("multi_latent_attention", Function::Attention).aliases(&["MLASelfAttention"]),
    operator("reshape_and_cache", Function::Scatter)
        .aliases(&["npu_reshape_and_cache", "npu_scatter_pa_kv_cache"])
        .inputs(&[data("key"), data("value"), state("key_cache"), state("value_cache")])
        .outputs(Outputs::Uninitialized),
    operator("kv_cache_scatter_update", Function::Scatter).inputs(&[state("var")]),
];
