//! The text that says what a dump lacks.

use crate::diagnosis::findings::Gap;
use dump_core::{Message, message};
use itertools::Itertools;

pub fn render_gap(gap: &Gap) -> Message {
    match gap {
        Gap::MissingSenders { ranks } => message!(
            "diagnosis.gap_missing_senders",
            "The dump lacks this iteration on these ranks: %{ranks}.",
            ranks = ranks.iter().join(", "),
        ),
        Gap::UnmatchedSend { rank, peer } => message!(
            "diagnosis.gap_unmatched_send",
            "Rank %{rank} sends the value to rank %{peer}, and the dump does not show it arrive.",
            rank = rank,
            peer = peer,
        ),
        Gap::UnknownImpact { step, op_name, kind } => message!(
            "diagnosis.gap_unknown_impact",
            "%{call} holds %{kind} in iteration %{iteration} of rank %{rank}, and the dump does not show whether that reaches the loss or weights. Dump every operator of that iteration.",
            call = op_name,
            kind = kind.name(),
            iteration = step.iteration.unwrap_or_default(),
            rank = step.rank,
        ),
    }
}
