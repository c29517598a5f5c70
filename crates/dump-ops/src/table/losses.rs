//! Loss functions.

use crate::array::functions;
use crate::function::{Domain, Function};
use crate::reference::losses;
use crate::spec::{OperatorSpec, operator, variant};

pub(super) static OPERATORS: &[OperatorSpec] = &[
    operator("cross_entropy", Function::SoftmaxCrossEntropy)
        .aliases(&["CrossEntropyLoss", "npu_cross_entropy_loss", "VocabParallelCrossEntropy"])
        .composite_reference(losses::cross_entropy),
    operator("softmax_cross_entropy_with_logits", Function::SoftmaxCrossEntropy)
        .composite_reference(losses::softmax_cross_entropy),
    operator("sparse_softmax_cross_entropy_with_logits", Function::SoftmaxCrossEntropy)
        .aliases(&["SparseSoftmaxCrossEntropyWithLogitsV2"])
        .variants(&[variant(
            &["SparseSoftmaxCrossEntropyWithLogits"],
            losses::sparse_softmax_cross_entropy,
        )]),
    operator("nll_loss", Function::LogLoss)
        .aliases(&["nll_loss2d"])
        .composite_reference(losses::negative_log_likelihood),
    operator("binary_cross_entropy", Function::LogLoss)
        .aliases(&["BCELoss"])
        .domain(Domain::Interval { min: 0.0, max: 1.0 })
        .composite_reference(losses::binary_cross_entropy),
    operator("binary_cross_entropy_with_logits", Function::LogLoss)
        .aliases(&[
            "BCEWithLogitsLoss",
            "SigmoidCrossEntropyWithLogits",
            "SigmoidCrossEntropyWithLogitsV2",
        ])
        .composite_reference(losses::binary_cross_entropy_with_logits),
    operator("kl_div", Function::LogLoss)
        .aliases(&["KLDivLoss"])
        .composite_reference(losses::kl_divergence),
    operator("ctc_loss", Function::LogLoss).aliases(&["CTCLossV2"]),
    operator("mse_loss", Function::DistanceLoss)
        .composite_reference(|a| losses::distance_loss(a, functions::square)),
    operator("l1_loss", Function::DistanceLoss)
        .aliases(&["MAELoss"])
        .composite_reference(|a| losses::distance_loss(a, functions::abs)),
    operator("smooth_l1_loss", Function::DistanceLoss)
        .aliases(&["SmoothL1LossV2"])
        .composite_reference(losses::smooth_l1_loss),
    operator("huber_loss", Function::DistanceLoss).composite_reference(losses::huber_loss),
    operator("npu_softmax_cross_entropy_with_logits", Function::SoftmaxCrossEntropy),
    operator("chunk_cross_entropy_loss", Function::SoftmaxCrossEntropy),
];
