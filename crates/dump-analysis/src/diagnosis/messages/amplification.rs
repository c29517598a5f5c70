//! The text that says why an origin's input was so large.

use crate::diagnosis::findings::AmplificationCause;
use dump_api::Float;
use dump_core::{Message, message};

pub fn render_amplification(cause: &AmplificationCause) -> Message {
    match cause {
        AmplificationCause::AlteredInput { producer } => message!(
            "diagnosis.amplifier_altered_input",
            "This call's input is not what %{producer} wrote. Something overwrote that memory in between.",
            producer = producer,
        ),
        AmplificationCause::LargeState { name, magnitude } => message!(
            "diagnosis.amplifier_large_state",
            "%{name} had already grown to %{value} when the iteration began. The learning rate may be too large.",
            name = name,
            value = Float(*magnitude).format_brief(),
        ),
        AmplificationCause::LargeBatch { name, magnitude } => message!(
            "diagnosis.amplifier_large_batch",
            "The batch already reaches %{value}, in %{name}.",
            name = name,
            value = Float(*magnitude).format_brief(),
        ),
        AmplificationCause::LargeUnlinkedInput { magnitude } => message!(
            "diagnosis.amplifier_large_unlinked_input",
            "This input already reaches %{value}, and no dumped call made it. It may be a weight that has grown.",
            value = Float(*magnitude).format_brief(),
        ),
        AmplificationCause::Gain { op_type, input_magnitude, output_magnitude } => message!(
            "diagnosis.amplifier_gain",
            "%{op} raised the magnitude from %{from} to %{to}.",
            op = op_type,
            from = Float(*input_magnitude).format_brief(),
            to = Float(*output_magnitude).format_brief(),
        ),
    }
}
