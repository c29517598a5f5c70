//! Kernels that compute and communicate.

use super::communication::collective;
use crate::function::Function;
use crate::input::{OPERAND, state};
use crate::kind::CommunicationPattern::{AllToAll, Replicating};
use crate::reference::collectives;
use crate::spec::OperatorSpec;

pub(super) static OPERATORS: &[OperatorSpec] = &[
    collective("matmul_all_reduce", Function::MatMul)
        .pattern(Replicating)
        .aliases(&["npu_mm_all_reduce_base"]),
    collective("matmul_reduce_scatter", Function::MatMul)
        .aliases(&["npu_mm_reduce_scatter_base"])
        .composite_reference(collectives::multiply_and_reduce_scatter),
    collective("all_gather_matmul", Function::MatMul).aliases(&["npu_all_gather_base_mm"]),
    collective("npu_matmul_all_to_all", Function::MatMul),
    collective("npu_all_to_all_matmul", Function::MatMul),
    collective("npu_alltoallv_gmm", Function::MatMul).pattern(AllToAll),
    collective("npu_gmm_alltoallv", Function::MatMul).pattern(AllToAll),
    collective("npu_grouped_mat_mul_all_reduce", Function::MatMul),
    collective("matmul_all_reduce_add_rms_norm", Function::Normalization)
        .aliases(&["npu_mm_all_reduce_add_rms_norm"]),
    collective("matmul_all_reduce_accumulate_rms_norm", Function::Normalization)
        .in_place_aliases(&["npu_mm_all_reduce_add_rms_norm"])
        .inputs(&[OPERAND, OPERAND, state("residual")]),
    // The quantized forms, which take scales.
    collective("npu_quant_all_reduce", Function::Sum),
    collective("npu_quant_reduce_scatter", Function::Sum),
    collective("npu_quant_mm_reduce_scatter", Function::MatMul),
    collective("npu_all_gather_quant_mm", Function::MatMul),
    collective("npu_quant_matmul_all_to_all", Function::MatMul),
    collective("npu_all_to_all_quant_matmul", Function::MatMul),
    collective("npu_alltoallv_quant_gmm", Function::MatMul),
    collective("npu_quant_gmm_alltoallv", Function::MatMul),
];
