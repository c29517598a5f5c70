//! The text of a cause that lies inside a fused kernel.

use dump_core::{Message, message};

/// Adds the fused kernel `kernel_type` to the `cause` of one of its operators.
pub fn render_inner_cause(cause: Message, kernel_type: &str, is_confirmed: bool) -> Message {
    let outer = if is_confirmed {
        message!(
            "diagnosis.inside_fused_kernel",
            "%{inner} It ran inside the fused kernel %{kernel}.",
            kernel = kernel_type,
        )
    } else {
        message!(
            "diagnosis.inside_fused_kernel_inferred",
            "%{inner} This is inferred from the ranges of the inputs of the fused kernel %{kernel}.",
            kernel = kernel_type,
        )
    };
    outer.with_inner(cause)
}
