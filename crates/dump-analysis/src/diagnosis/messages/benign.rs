//! The text that says why a non-finite value has no impact.

use crate::diagnosis::findings::BenignCause;
use dump_api::NonFiniteKind;
use dump_core::{Message, NonFinite, message};

pub fn render_benign_cause(cause: BenignCause<'_>, non_finite: NonFinite) -> Message {
    let kind = if non_finite.is_only_neg_inf() {
        "-Inf"
    } else {
        NonFiniteKind::from_non_finite(non_finite).name()
    };
    match cause {
        BenignCause::Uninitialized { op_type } => message!(
            "diagnosis.benign_uninitialized",
            "%{op} leaves this output uninitialised.",
            op = op_type,
        ),
        BenignCause::Absorbed { op_type } => message!(
            "diagnosis.benign_absorbed",
            "%{op} absorbs the %{kind}.",
            op = op_type,
            kind = kind,
        ),
        BenignCause::Inert => message!(
            "diagnosis.benign_inert",
            "The %{kind} is a mask or a bound, or leads nowhere.",
            kind = kind,
        ),
        BenignCause::SkippedUpdate { are_weights_dumped: true } => message!(
            "diagnosis.benign_skipped_update",
            "The loss scaler skipped the update, so the weights are untouched."
        ),
        BenignCause::SkippedUpdate { are_weights_dumped: false } => message!(
            "diagnosis.benign_skipped_update_unconfirmed",
            "A loss scaler tested the value, and no update is seen to apply it."
        ),
    }
}
