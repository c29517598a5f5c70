//! Reductions, pooling, sorting and sampling.

use crate::array::{functions, reduction};
use crate::function::Function;
use crate::input::{InputSpec, attribute, data};
use crate::kind::OperatorKind;
use crate::reference::convolution::{self, Pooling};
use crate::reference::reductions::{self, reduce};
use crate::reference::{indexing, resampling};
use crate::spec::{OperatorSpec, kernel, operator, variant};

const REDUCTION_INPUTS: &[InputSpec] = &[data("x"), attribute("axis"), attribute("keep_dims")];
const EXT_REDUCTION_INPUTS: &[InputSpec] =
    &[data("x"), attribute("dim"), attribute("keepdim"), attribute("dtype")];
const SCAN_INPUTS: &[InputSpec] =
    &[data("x"), attribute("axis"), attribute("exclusive"), attribute("reverse")];

pub(super) static OPERATORS: &[OperatorSpec] = &[
    operator("sum", Function::Sum)
        .aliases(&["ReduceSum", "ReduceSumD"])
        .kernels(&[
            kernel(
                &["ReduceSum"],
                &[data("x"), attribute("axis"), attribute("keep_dims"), attribute("skip_mode")],
            ),
            kernel(&["SumExt"], EXT_REDUCTION_INPUTS),
        ])
        .reference(|a| reduce(a, reduction::sum)),
    operator("nansum", Function::Sum).kind(OperatorKind::Select),
    operator("cumsum", Function::Sum)
        .aliases(&["CumsumD"])
        .kernels(&[kernel(&["CumSum"], SCAN_INPUTS)])
        .composite_reference(reductions::accumulate),
    operator("segment_sum", Function::Sum),
    operator("unsorted_segment_sum", Function::Sum)
        .aliases(&["UnsortedSegmentSumD"])
        .kernels(&[kernel(
            &["UnsortedSegmentSum"],
            &[data("x"), data("segment_ids"), attribute("num_segments")],
        )])
        .reference(indexing::segment_sum),
    operator("square_sum", Function::Sum).aliases(&["SquareSumV1", "SquareSumAll"]),
    operator("logsumexp", Function::LogSumExp)
        .aliases(&["ReduceLogSumExp"])
        .reference(|a| reduce(a, reductions::log_sum_exp)),
    operator("mean", Function::Mean)
        .aliases(&["ReduceMean", "ReduceMeanD"])
        .kernels(&[
            kernel(&["ReduceMean"], REDUCTION_INPUTS),
            kernel(&["MeanExt"], EXT_REDUCTION_INPUTS),
        ])
        .reference(|a| reduce(a, reduction::mean)),
    operator("nanmean", Function::Mean).kind(OperatorKind::Select),
    operator("prod", Function::Other)
        .aliases(&["ReduceProd"])
        .kernels(&[kernel(&["ReduceProd"], REDUCTION_INPUTS)])
        .composite_reference(|a| reduce(a, reduction::product)),
    operator("cumprod", Function::Other)
        .kernels(&[kernel(&["CumProd"], SCAN_INPUTS)])
        .composite_reference(reductions::accumulate_product),
    operator("diff", Function::Other).composite_reference(reductions::subtract_neighbors),
    operator("all", Function::Other)
        .aliases(&["ReduceAll"])
        .kernels(&[kernel(&["ReduceAll"], REDUCTION_INPUTS)])
        .reference(|a| reduce(a, reductions::reduce_all)),
    operator("any", Function::Other)
        .aliases(&["ReduceAny"])
        .kernels(&[kernel(&["ReduceAny"], REDUCTION_INPUTS)])
        .reference(|a| reduce(a, reductions::reduce_any)),
    operator("max", Function::Piecewise)
        .aliases(&["amax", "ReduceMax", "ReduceMaxD", "MaxDim"])
        .kernels(&[kernel(&["ReduceMax"], REDUCTION_INPUTS)])
        .reference(|a| reductions::find_extreme(a, true)),
    operator("min", Function::Piecewise)
        .aliases(&["amin", "ReduceMin", "ReduceMinD", "MinDim"])
        .kernels(&[kernel(&["ReduceMin"], REDUCTION_INPUTS)])
        .reference(|a| reductions::find_extreme(a, false)),
    operator("var", Function::Variance)
        .aliases(&["ReduceVar"])
        .composite_reference(|a| Ok(vec![reductions::compute_variance(a)?])),
    operator("var_mean", Function::Variance),
    operator("std", Function::Variance)
        .aliases(&["ReduceStd"])
        .composite_reference(|a| Ok(vec![functions::sqrt(&reductions::compute_variance(a)?)])),
    operator("std_mean", Function::Variance),
    operator("norm", Function::Norm)
        .aliases(&[
            "LpNorm",
            "LpNormV2",
            "vector_norm",
            "linalg_vector_norm",
            "linalg_norm",
            "matrix_norm",
        ])
        .composite_reference(reductions::norm),
    operator("max_pool", Function::Piecewise)
        .aliases(&["max_pool1d", "max_pool2d", "max_pool3d", "MaxPoolV3"])
        .composite_reference(convolution::max_pool)
        .variants(&[
            variant(&["MaxPool"], |a| convolution::pool_by_attributes(a, Pooling::Max)),
            variant(&["MaxPoolGrad"], |a| convolution::pool_backward(a, Pooling::Max)),
        ]),
    operator("max_pool_with_indices", Function::Piecewise)
        .aliases(&[
            "max_pool2d_with_indices",
            "MaxPoolWithMask",
            "MaxPoolWithArgmax",
            "MaxPoolWithArgmaxV2",
        ])
        .gradient_aliases(&[
            "MaxPoolGradWithIndices",
            "MaxPoolGradWithMask",
            "MaxPoolGradWithArgmax",
            "MaxPoolGradWithArgmaxV2",
        ]),
    operator("adaptive_max_pool", Function::Piecewise).aliases(&[
        "adaptive_max_pool1d",
        "adaptive_max_pool2d",
        "adaptive_max_pool3d",
    ]),
    operator("avg_pool", Function::AveragePool)
        .aliases(&["avg_pool1d", "avg_pool2d", "avg_pool3d", "AvgPoolV2"])
        .composite_reference(convolution::average_pool)
        .variants(&[
            variant(&["AvgPool"], |a| convolution::pool_by_attributes(a, Pooling::Average)),
            variant(&["AvgPoolGrad"], |a| convolution::pool_backward(a, Pooling::Average)),
        ]),
    operator("adaptive_avg_pool", Function::AveragePool)
        .aliases(&["adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d"])
        .composite_reference(resampling::adaptive_average_pool),
    operator("interpolate", Function::Other).composite_reference(resampling::interpolate),
    operator("argmax", Function::IndexChoice)
        .aliases(&["ArgMaxV2", "ArgMaxD"])
        .kernels(&[kernel(&["Argmax"], &[data("x"), attribute("axis"), attribute("output_type")])])
        .reference(|a| reductions::find_extreme_index(a, true)),
    operator("argmin", Function::IndexChoice)
        .aliases(&["ArgMinV2", "ArgMinD"])
        .reference(|a| reductions::find_extreme_index(a, false)),
    operator("multinomial", Function::IndexChoice),
    operator("argmax_with_value", Function::Step)
        .kernels(&[kernel(&["ArgMaxWithValue"], REDUCTION_INPUTS)])
        .composite_reference(|a| reductions::find_extreme_with_index(a, true)),
    operator("argmin_with_value", Function::Step)
        .kernels(&[kernel(&["ArgMinWithValue"], REDUCTION_INPUTS)])
        .composite_reference(|a| reductions::find_extreme_with_index(a, false)),
    operator("topk", Function::Step)
        .aliases(&["TopKV2", "TopKD"])
        .composite_reference(reductions::select_top),
    operator("sort", Function::Step).composite_reference(reductions::sort),
    operator("argsort", Function::Step).reference(reductions::argsort),
    operator("nonzero", Function::Step),
];
