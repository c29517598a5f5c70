//! Operators that move elements without computing new values.

use crate::function::Function;
use crate::input::InputAccess::ReadWrite;
use crate::input::{OPERAND, attribute, data, state};
use crate::kind::OperatorKind;
use crate::reference::{indexing, layout};
use crate::spec::{OperatorSpec, kernel, operator, variant};

const fn view(name: &'static str) -> OperatorSpec {
    operator(name, Function::Identity).kind(OperatorKind::View).composite_reference(layout::view)
}

pub(super) static OPERATORS: &[OperatorSpec] = &[
    view("reshape")
        .aliases(&["view", "view_as", "reshape_as"])
        .kernels(&[kernel(&["Reshape"], &[data("x"), attribute("shape")])]),
    view("flatten"),
    view("expand_dims")
        .aliases(&["unsqueeze", "ExpandDimsView"])
        .kernels(&[kernel(&["ExpandDims"], &[data("x"), attribute("axis")])]),
    view("squeeze").kernels(&[kernel(&["Squeeze"], &[data("x"), attribute("axis")])]),
    view("identity"),
    view("stop_gradient").aliases(&["detach"]),
    view("clone").aliases(&["copy", "TensorMove"]),
    view("contiguous"),
    view("reformat"),
    operator("transpose", Function::Rearrangement)
        .aliases(&["permute", "TransposeD", "TransposeView", "TransposeExtView"])
        .kernels(&[kernel(&["Transpose"], &[data("x"), attribute("dims")])])
        .reference(layout::transpose),
    operator("tile", Function::Rearrangement)
        .aliases(&["repeat", "TileD"])
        .kernels(&[kernel(&["Tile"], &[data("x"), attribute("dims")])])
        .composite_reference(layout::tile),
    operator("broadcast_to", Function::Rearrangement)
        .monotonic(1)
        .aliases(&["expand", "expand_as", "BroadcastToView"])
        .kernels(&[kernel(&["BroadcastTo"], &[data("x"), attribute("shape")])])
        .composite_reference(layout::expand),
    operator("concat", Function::Concatenation)
        .aliases(&["cat", "concatenate", "ConcatD", "ConcatV2", "ConcatV2D"])
        .reference(layout::concatenate),
    operator("stack", Function::Concatenation)
        .aliases(&["Pack"])
        .composite_reference(layout::stack),
    operator("real_make_tuple", Function::Other).reference(layout::pack_tuple),
    operator("hstack", Function::Concatenation),
    operator("vstack", Function::Concatenation),
    operator("slice", Function::Slice)
        .aliases(&["SliceD", "SliceExtView"])
        .composite_reference(layout::slice),
    operator("strided_slice", Function::Slice)
        .aliases(&["StridedSliceD", "StridedSliceV2", "StridedSliceV3"])
        .kernels(&[kernel(
            &["StridedSlice"],
            &[
                data("x"),
                attribute("begin"),
                attribute("end"),
                attribute("strides"),
                attribute("begin_mask"),
                attribute("end_mask"),
                attribute("ellipsis_mask"),
                attribute("new_axis_mask"),
                attribute("shrink_axis_mask"),
            ],
        )])
        .variants(&[
            variant(&["StridedSlice"], layout::strided_slice),
            variant(&["StridedSliceGrad"], layout::strided_slice_backward),
        ]),
    operator("narrow", Function::Slice)
        .aliases(&["NarrowView"])
        .composite_reference(layout::narrow_axis),
    operator("split", Function::Slice)
        .aliases(&[
            "SplitD",
            "SplitV",
            "SplitVD",
            "SplitTensor",
            "SplitWithSize",
            "split_with_sizes",
            "tensor_split",
        ])
        .kernels(&[kernel(&["Split"], &[data("x"), attribute("axis"), attribute("output_num")])])
        .composite_reference(layout::split),
    operator("chunk", Function::Slice).composite_reference(layout::split),
    operator("unbind", Function::Slice)
        .aliases(&["Unstack", "Unpack"])
        .composite_reference(layout::unbind),
    operator("getitem", Function::Slice).aliases(&["Index"]),
    operator("gather", Function::Gather)
        .aliases(&["GatherV2", "GatherV2D", "GatherV3", "SparseGatherV2"])
        .kernels(&[kernel(
            &["Gather"],
            &[data("params"), data("indices"), attribute("axis"), attribute("batch_dims")],
        )])
        .reference(indexing::gather),
    operator("gather_elements", Function::Gather)
        .aliases(&["GatherD"])
        .reference(indexing::gather_along_axis)
        .variants(&[variant(&["GatherDGradV2"], indexing::gather_along_axis_backward)]),
    operator("gather_nd", Function::Gather),
    operator("index_select", Function::Gather).reference(indexing::select_indices),
    operator("embedding_lookup", Function::Gather),
    operator("one_hot", Function::Other)
        .kernels(&[kernel(
            &["OneHot"],
            &[
                data("indices"),
                data("depth"),
                data("on_value"),
                data("off_value"),
                attribute("axis"),
            ],
        )])
        .reference(indexing::one_hot),
    operator("setitem", Function::Scatter).inputs(&[OPERAND.with_access(ReadWrite)]),
    operator("scatter", Function::Scatter)
        .aliases(&["ScatterValue", "ScatterElements", "TensorScatterElements"])
        .composite_reference(indexing::scatter)
        .variants(&[variant(&["TensorScatterElements"], indexing::scatter_by_mode)]),
    operator("scatter_add", Function::Scatter)
        .kernels(&[kernel(&["ScatterAdd"], &[state("x"), data("indices"), data("updates")])])
        .composite_reference(indexing::scatter_sum)
        .variants(&[variant(&["ScatterAdd"], indexing::add_to_rows)]),
    operator("scatter_nd", Function::Scatter),
    operator("scatter_update", Function::Scatter).inputs(&[OPERAND.with_access(ReadWrite)]),
    operator("scatter_nd_update", Function::Scatter).inputs(&[OPERAND.with_access(ReadWrite)]),
    operator("scatter_nd_add", Function::Scatter).inputs(&[OPERAND.with_access(ReadWrite)]),
    operator("scatter_nd_sub", Function::Scatter).inputs(&[OPERAND.with_access(ReadWrite)]),
    operator("tensor_scatter_update", Function::Scatter),
    operator("tensor_scatter_add", Function::Scatter),
    operator("slice_scatter", Function::Scatter),
    operator("select_scatter", Function::Scatter),
    operator("masked_scatter", Function::Scatter),
    operator("index_add", Function::Scatter)
        .kernels(&[kernel(&["IndexAdd"], &[state("x"), data("indices"), data("y")])])
        .composite_reference(indexing::add_at_indices)
        .variants(&[variant(&["IndexAdd"], indexing::add_to_slices)]),
    operator("index_copy", Function::Scatter).composite_reference(indexing::copy_to_indices),
    operator("index_fill", Function::Scatter),
    operator("index_put", Function::Scatter).aliases(&["IndexPutV2", "IndexPutImpl"]),
    operator("scatter_sub", Function::Scatter).inputs(&[OPERAND.with_access(ReadWrite)]),
    operator("npu_scatter_nd_update", Function::Scatter),
    operator("inner_inplace_index_put", Function::Scatter)
        .inputs(&[OPERAND.with_access(ReadWrite)]),
    operator("tensor_copy_slices", Function::Scatter),
    operator("npu_confusion_transpose", Function::Rearrangement),
    operator("format_cast", Function::Identity)
        .aliases(&["npu_format_cast"])
        .kind(OperatorKind::View),
    operator("t", Function::Rearrangement).unary(layout::transpose_matrix),
    operator("flip", Function::Rearrangement).aliases(&["ReverseV2"]).reference(layout::flip),
    operator("roll", Function::Rearrangement).composite_reference(layout::roll),
    operator("repeat_interleave", Function::Rearrangement)
        .composite_reference(indexing::repeat_interleave),
    operator("pad", Function::Other).composite_reference(layout::pad),
];
