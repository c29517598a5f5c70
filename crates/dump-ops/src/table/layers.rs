//! Matrix products, convolutions, normalizations and other network layers.

use crate::function::Function;
use crate::input::InputAccess::{ReadWriteInTraining, Unused};
use crate::input::InputRole::TrainingFlag;
use crate::input::{InputSpec, OPERAND, attribute, data, state};
use crate::reference::products::{GroupedForm, multiply_groups};
use crate::reference::{
    activations, attention, convolution, einsum, indexing, normalization, products,
};
use crate::spec::{OperatorSpec, Outputs, kernel, operator, variant};

/// Only the sixth input is special: a workspace that the forward kernel reserved.
const BATCH_NORM_GRADIENT_INPUTS: &[InputSpec] =
    &[OPERAND, OPERAND, OPERAND, OPERAND, OPERAND, OPERAND.with_access(Unused)];
const MATMUL_INPUTS: &[InputSpec] =
    &[data("x"), data("y"), attribute("transpose_a"), attribute("transpose_b")];

pub(super) static OPERATORS: &[OperatorSpec] = &[
    operator("matmul", Function::MatMul)
        .aliases(&["mm", "MatMulV2", "MatMulV3"])
        .kernels(&[kernel(&["MatMul"], MATMUL_INPUTS)])
        .reference(products::multiply_matrices)
        .variants(&[variant(&["MatMul", "MatMulV2", "MatMulV3"], products::multiply_transposed)]),
    operator("batch_matmul", Function::MatMul)
        .aliases(&["bmm", "BatchMatMulV2", "BatchMatMulV3"])
        .kernels(&[kernel(&["BatchMatMul"], MATMUL_INPUTS)])
        .reference(products::multiply_matrices)
        .variants(&[variant(
            &["BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"],
            products::multiply_transposed,
        )]),
    operator("grouped_matmul", Function::MatMul)
        .aliases(&["grouped_mm", "npu_grouped_matmul", "GroupedMatmulV2", "GroupedMatmulV4"])
        .composite_reference(|a| multiply_groups(a, GroupedForm::API))
        .variants(&[
            variant(&["GroupedMatmul"], |a| {
                multiply_groups(
                    a,
                    GroupedForm { group_list: 7, split_item: 8, transpose: 10, ..GroupedForm::API },
                )
            }),
            variant(&["GroupedMatmulV2"], |a| {
                multiply_groups(a, GroupedForm { group_list: 7, split_item: 8, ..GroupedForm::API })
            }),
            variant(&["GroupedMatmulV4"], |a| {
                multiply_groups(
                    a,
                    GroupedForm {
                        group_list: 8,
                        split_item: 12,
                        group_list_type: 14,
                        ..GroupedForm::API
                    },
                )
            }),
        ]),
    operator("quant_batch_matmul", Function::MatMul).aliases(&[
        "npu_quant_matmul",
        "QuantBatchMatmulV3",
        "WeightQuantBatchMatmul",
    ]),
    operator("addmm", Function::MatMul).reference(products::add_product),
    operator("baddbmm", Function::MatMul).reference(products::add_product),
    operator("einsum", Function::MatMul).composite_reference(einsum::einsum),
    operator("dot", Function::MatMul).composite_reference(products::multiply_vectors),
    operator("mv", Function::MatMul).reference(products::multiply_matrices),
    operator("linear", Function::Linear)
        .aliases(&[
            "Dense",
            "npu_linear",
            "ColumnParallelLinear",
            "RowParallelLinear",
            "MatMulBiasAddFusion",
            "FusedMatMulBiasAdd",
        ])
        .kernels(&[kernel(&["Dense"], &[data("x"), data("weight"), data("bias")])])
        .reference(products::linear)
        .variants(&[variant(
            &["MatMulBiasAddFusion", "FusedMatMulBiasAdd"],
            products::multiply_transposed_with_bias,
        )]),
    operator("convolution", Function::Convolution)
        .aliases(&[
            "conv",
            "conv1d",
            "conv2d",
            "conv3d",
            "Conv3DV2",
            "Conv2DPadding",
            "ConvolutionStr",
            "npu_conv2d",
        ])
        .gradient_aliases(&[
            "Conv2DBackpropInput",
            "Conv2DBackpropInputD",
            "Conv2DBackpropFilter",
            "Conv2DBackpropFilterD",
            "Conv3DBackpropInput",
            "Conv3DBackpropInputV2",
            "Conv3DBackpropFilter",
            "Conv3DBackpropFilterV2",
        ])
        .reference(convolution::convolution)
        .variants(&[
            variant(&["Conv2D"], convolution::convolution_by_attributes),
            variant(&["Conv2DBackpropInput"], convolution::convolution_input_backward),
            variant(&["Conv2DBackpropFilter"], convolution::convolution_filter_backward),
        ]),
    operator("depthwise_convolution", Function::Convolution)
        .aliases(&["DepthwiseConv2D", "DepthwiseConv2dNative"])
        .gradient_aliases(&[
            "DepthwiseConv2DBackpropInput",
            "DepthwiseConv2DBackpropFilter",
            "DepthwiseConv2dNativeBackpropInput",
            "DepthwiseConv2dNativeBackpropFilter",
        ]),
    operator("transposed_convolution", Function::Convolution)
        .aliases(&[
            "conv_transpose1d",
            "conv_transpose2d",
            "conv_transpose3d",
            "Conv1dTranspose",
            "Conv2DTranspose",
            "Conv3DTranspose",
            "Deconvolution",
        ])
        .composite_reference(convolution::transposed_convolution)
        .variants(&[variant(&["Conv2DTranspose"], convolution::convolution_input_backward)]),
    operator("embedding", Function::Embedding)
        .aliases(&["VocabEmbedding", "VocabParallelEmbedding"])
        .gradient_aliases(&["EmbeddingDenseBackward", "EmbeddingDenseGrad", "EmbeddingDenseGradV2"])
        .kernels(&[kernel(
            &["Embedding"],
            &[
                data("indices"),
                data("weight"),
                attribute("padding_idx"),
                attribute("max_norm"),
                attribute("norm_type"),
                attribute("scale_grad_by_freq"),
            ],
        )])
        .reference(indexing::embedding)
        .variants(&[variant(&["EmbeddingDenseBackward"], indexing::embedding_backward)]),
    operator("embedding_bag", Function::Embedding),
    operator("layer_norm", Function::Normalization)
        .aliases(&["native_layer_norm", "LayerNormV3", "LayerNormV4", "FusedLayerNorm"])
        .gradient_aliases(&[
            "LayerNormXBackprop",
            "LayerNormXBackpropV2",
            "LayerNormXBackpropV3",
            "LayerNormBetaGammaBackprop",
            "LayerNormBetaGammaBackpropV2",
        ])
        .kernels(&[
            kernel(
                &["LayerNorm"],
                &[
                    data("x"),
                    data("gamma"),
                    data("beta"),
                    attribute("begin_norm_axis"),
                    attribute("begin_params_axis"),
                    attribute("epsilon"),
                ],
            ),
            kernel(
                &["LayerNormExt"],
                &[
                    data("x"),
                    data("normalized_shape"),
                    data("weight"),
                    data("bias"),
                    attribute("epsilon"),
                ],
            ),
            kernel(
                &["LayerNormGrad"],
                &[
                    data("x"),
                    data("dy"),
                    data("variance"),
                    data("mean"),
                    data("gamma"),
                    attribute("begin_norm_axis"),
                    attribute("begin_params_axis"),
                ],
            ),
        ])
        .reference(normalization::layer_norm)
        .variants(&[
            variant(&["LayerNorm"], normalization::layer_norm_by_axis),
            variant(&["LayerNormGrad"], normalization::layer_norm_backward),
        ]),
    operator("add_layer_norm", Function::Normalization)
        .aliases(&["AddLayerNormV2", "npu_add_layer_norm"]),
    operator("rms_norm", Function::Normalization)
        .aliases(&["npu_rms_norm", "FusedRMSNorm", "LlamaRMSNorm", "Qwen2RMSNorm", "Qwen3RMSNorm"])
        .kernels(&[kernel(&["RmsNorm"], &[data("x"), data("gamma"), attribute("epsilon")])])
        .composite_reference(normalization::rms_norm_by_shape)
        .variants(&[
            variant(&["RmsNorm", "npu_rms_norm"], normalization::rms_norm),
            variant(&["RmsNormGrad"], normalization::rms_norm_backward),
        ]),
    operator("add_rms_norm", Function::Normalization)
        .aliases(&["npu_add_rms_norm"])
        .reference(normalization::add_rms_norm),
    operator("group_norm", Function::Normalization)
        .aliases(&["native_group_norm"])
        .kernels(&[kernel(
            &["GroupNorm"],
            &[data("x"), data("num_groups"), data("weight"), data("bias"), attribute("epsilon")],
        )])
        .composite_reference(normalization::group_norm),
    operator("instance_norm", Function::Normalization)
        .aliases(&["InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d", "InstanceNormV2"])
        .composite_reference(normalization::instance_norm),
    operator("batch_norm", Function::Normalization)
        .aliases(&["BatchNorm1d", "BatchNorm2d", "BatchNorm3d"])
        .outputs(Outputs::Scratch(&[1, 2]))
        .kernels(&[
            kernel(
                &["BatchNorm"],
                &[
                    data("x"),
                    data("scale"),
                    data("bias"),
                    data("mean").with_access(ReadWriteInTraining),
                    data("variance").with_access(ReadWriteInTraining),
                    attribute("is_training").with_role(TrainingFlag),
                    attribute("epsilon"),
                    attribute("momentum"),
                    attribute("data_format"),
                ],
            ),
            kernel(
                &["BatchNormExt", "aclnnBatchNorm"],
                &[
                    data("x"),
                    data("weight"),
                    data("bias"),
                    data("mean").with_access(ReadWriteInTraining),
                    data("variance").with_access(ReadWriteInTraining),
                    attribute("training").with_role(TrainingFlag),
                    attribute("momentum"),
                    attribute("epsilon"),
                ],
            ),
            kernel(&["BatchNormGrad", "BatchNormGradExt"], BATCH_NORM_GRADIENT_INPUTS),
        ])
        .reference(normalization::batch_norm)
        .variants(&[variant(&["BatchNormGrad"], normalization::batch_norm_backward)]),
    operator("batch_norm_with_activation", Function::Normalization)
        .aliases(&["BatchNormWithAddAndActivation"])
        .gradient_aliases(&["BatchNormGradWithActivation", "BatchNormGradWithAddAndActivation"])
        .outputs(Outputs::Scratch(&[1, 2]))
        .kernels(&[kernel(
            &["BatchNormGradWithActivation", "BatchNormGradWithAddAndActivation"],
            BATCH_NORM_GRADIENT_INPUTS,
        )]),
    // Unlike `BatchNorm`, these have no scratch outputs.
    operator("native_batch_norm", Function::Normalization)
        .aliases(&["BatchNormV3", "SyncBatchNorm"]),
    operator("normalize", Function::Normalization)
        .aliases(&["L2Normalize"])
        .composite_reference(normalization::normalize_vectors),
    operator("cosine_similarity", Function::Other)
        .composite_reference(normalization::cosine_similarity),
    operator("flash_attention_score", Function::Attention)
        .gradient_outputs(Outputs::Scratch(&[3]))
        .outputs(Outputs::Scratch(&[2]))
        .kernels(&[kernel(
            &["FlashAttentionScore"],
            &[
                data("query"),
                data("key"),
                data("value"),
                data("real_shift"),
                data("drop_mask"),
                data("padding_mask"),
                data("attn_mask"),
                data("prefix"),
                data("actual_seq_qlen"),
                data("actual_seq_kvlen"),
                attribute("head_num"),
                attribute("keep_prob"),
                attribute("scale_value"),
                attribute("pre_tokens"),
                attribute("next_tokens"),
                attribute("inner_precise"),
                attribute("input_layout"),
                attribute("sparse_mode"),
            ],
        )])
        .variants(&[
            variant(&["FlashAttentionScore"], attention::flash_attention_score),
            variant(&["FlashAttentionScoreGrad"], attention::flash_attention_score_backward),
        ]),
    operator("scaled_dot_product_attention", Function::Attention)
        .aliases(&["FlashAttention", "npu_fusion_attention"])
        .gradient_aliases(&["npu_fusion_attention_grad"])
        // torch_npu's reserved `softmax_out`, and the gradient of a bias that may be absent.
        .outputs(Outputs::Scratch(&[3]))
        .gradient_outputs(Outputs::Scratch(&[3]))
        .composite_reference(attention::scaled_dot_product_attention)
        .variants(&[variant(&["npu_fusion_attention"], attention::npu_fusion_attention)]),
    operator("prompt_flash_attention", Function::Attention)
        .aliases(&["npu_prompt_flash_attention"]),
    operator("incre_flash_attention", Function::Attention).aliases(&["npu_incre_flash_attention"]),
    operator("fused_infer_attention_score", Function::Attention)
        .aliases(&["npu_fused_infer_attention_score"]),
    operator("paged_attention", Function::Attention),
    operator("multi_head_attention", Function::Attention).aliases(&[
        "multi_head_attention_forward",
        "Attention",
        "SelfAttention",
        "LlamaAttention",
    ]),
    operator("rotary_position_embedding", Function::RotaryEmbedding)
        .aliases(&[
            "RotaryEmbedding",
            "LlamaRotaryEmbedding",
            "RotaryMul",
            "npu_rotary_mul",
            "ApplyRotaryPosEmb",
            "npu_apply_rotary_pos_emb",
        ])
        .variants(&[variant(
            &["RotaryPositionEmbedding", "RotaryMul", "npu_rotary_mul"],
            attention::rotate_halves,
        )]),
    operator("lstm", Function::Recurrent)
        .aliases(&["LSTMV2"])
        .gradient_aliases(&["LSTMGradData", "LSTMGradWeight"])
        .outputs(Outputs::Scratch(&[3, 4])),
    operator("lstm_cell", Function::Recurrent),
    operator("gru", Function::Recurrent)
        .aliases(&["DynamicGRUV2"])
        .gradient_aliases(&["GruGradData", "GruGradWeight"]),
    operator("cudnn_gru", Function::Recurrent)
        .aliases(&["GRUV2"])
        .outputs(Outputs::Scratch(&[2, 3])),
    operator("gru_cell", Function::Recurrent),
    operator("rnn", Function::Recurrent).aliases(&["rnn_tanh", "rnn_relu", "DynamicRNN"]),
    operator("rnn_cell", Function::Recurrent),
    operator("dropout", Function::Dropout)
        .aliases(&[
            "dropout1d",
            "dropout2d",
            "dropout3d",
            "native_dropout",
            "npu_dropout",
            "DropoutV3",
        ])
        .kernels(&[kernel(
            &["Dropout"],
            &[data("x"), attribute("keep_prob"), attribute("seed0"), attribute("seed1")],
        )])
        .composite_reference(activations::dropout),
    // Multiplies by an existing mask and by `1 / keep_prob`, which can overflow.
    operator("dropout_do_mask", Function::Dropout)
        .aliases(&["DropoutDoMaskV3", "DropoutDoMaskV3D"])
        .composite_reference(activations::apply_dropout_mask),
    operator("outer", Function::Multiplication)
        .aliases(&["ger"])
        .composite_reference(products::multiply_outer),
    // Accumulates a weight's gradient.
    operator("matmul_add", Function::MatMul).aliases(&["npu_matmul_add_fp32"]).inputs(&[
        OPERAND,
        OPERAND,
        state("out"),
    ]),
    operator("transpose_batch_matmul", Function::MatMul)
        .aliases(&["TransposeBatchMatmulTranspose", "npu_transpose_batchmatmul"]),
    operator("npu_bmm_v2", Function::MatMul),
    operator("npu_fused_matmul", Function::MatMul),
    operator("npu_weight_quant_batchmatmul", Function::MatMul),
    operator("ffn", Function::MatMul).aliases(&["npu_ffn"]),
    operator("te_linear", Function::Linear)
        .aliases(&["TEColumnParallelLinear", "TERowParallelLinear"]),
    operator("te_layer_norm_column_parallel_linear", Function::Linear),
    operator("language_model_embedding", Function::Embedding),
    operator("npu_gemma_rms_norm", Function::Normalization),
    operator("npu_deep_norm", Function::Normalization),
    operator("npu_dropout_add_layer_norm", Function::Normalization),
    operator("npu_group_norm_silu", Function::Normalization).aliases(&["npu_group_norm_swish"]),
    operator("batch_norm_gather_stats_with_counts", Function::Variance).inputs(&[
        OPERAND,
        data("mean"),
        data("invstd"),
        state("running_mean"),
        state("running_var"),
    ]),
    operator("npu_rotary_position_embedding", Function::RotaryEmbedding),
    operator("npu_interleave_rope", Function::RotaryEmbedding),
    operator("npu_mrope", Function::RotaryEmbedding),
    operator("func_dropout", Function::Dropout),
    operator("npu_dropout_do_mask", Function::Dropout),
];
