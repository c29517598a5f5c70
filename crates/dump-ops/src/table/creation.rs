//! Operators that create, assign or load tensors.

use crate::function::Function;
use crate::input::InputAccess::{Unused, Write};
use crate::input::{InputSpec, OPERAND, data, state};
use crate::kind::OperatorKind;
use crate::reference::{elementwise, optimizers};
use crate::spec::{OperatorSpec, Outputs, operator};

const fn fill(name: &'static str) -> OperatorSpec {
    const INPUTS: &[InputSpec] = &[OPERAND.with_access(Unused)];
    operator(name, Function::Other).kind(OperatorKind::Fill).inputs(INPUTS)
}

pub(super) static OPERATORS: &[OperatorSpec] = &[
    fill("zeros").aliases(&["zero", "new_zeros"]).reference(|a| elementwise::fill(a, 0.0)),
    fill("zeros_like").reference(|a| elementwise::fill(a, 0.0)),
    fill("ones").aliases(&["new_ones"]).reference(|a| elementwise::fill(a, 1.0)),
    fill("ones_like").reference(|a| elementwise::fill(a, 1.0)),
    fill("full")
        .aliases(&["Fill", "FillV2", "FillScalar", "FillTensor", "new_full"])
        .reference(elementwise::fill_with_argument),
    fill("full_like").reference(elementwise::fill_with_argument),
    fill("rand_like"),
    fill("randn_like"),
    fill("normal"),
    fill("uniform"),
    fill("shape").aliases(&["TensorShape"]),
    fill("size").aliases(&["numel"]),
    fill("rank"),
    fill("dtype"),
    // `resize_` reallocates a tensor, whereas the kernel `Resize` interpolates an image.
    fill("empty")
        .aliases(&[
            "empty_like",
            "empty_strided",
            "new_empty",
            "new_empty_strided",
            "empty_with_format",
            "empty_with_swapped_memory",
        ])
        .in_place_aliases(&["resize"])
        .outputs(Outputs::Uninitialized),
    operator("assign", Function::Other)
        .in_place_aliases(&["copy"])
        .inputs(&[data("variable").with_access(Write), data("value")])
        .composite_reference(|a| optimizers::assign(a, |_, value| value.clone())),
    operator("assign_add", Function::Addition)
        .inputs(&[state("variable"), data("value")])
        .composite_reference(|a| optimizers::assign(a, |x, value| x + value)),
    operator("assign_sub", Function::Subtraction)
        .inputs(&[state("variable"), data("value")])
        .composite_reference(|a| optimizers::assign(a, |x, value| x - value)),
    operator("get_next", Function::Other).aliases(&["DynamicGetNextV2"]).kind(OperatorKind::Batch),
    operator("set_data", Function::Other)
        .inputs(&[data("variable").with_access(Write), data("value")]),
    fill("exponential").aliases(&["npu_sim_exponential"]),
    operator("eye", Function::Other).reference(elementwise::fill_diagonal),
    operator("arange", Function::Other).aliases(&["range"]).reference(elementwise::arange),
];
