//! The text and the colour of a node's state.

use crate::format::format_number;
use crate::i18n::t;
use dump_api::{Float, ModelMark, ModelState};

/// Returns the CSS class of `state`, and its name.
pub(super) fn describe_state(state: ModelState) -> (&'static str, String) {
    match state {
        ModelState::None => ("state-none", String::new()),
        ModelState::Finite => ("state-finite", t!("Finite")),
        ModelState::Identical => ("state-correct", t!("Identical")),
        ModelState::Verified => ("state-correct", t!("Verified")),
        ModelState::Rounding => ("state-rounding", t!("Within tolerance")),
        ModelState::Restructured => ("state-restructured", t!("Restructured")),
        ModelState::Unknown => ("state-unknown", t!("Not checked")),
        ModelState::NegInf => ("state-neg-inf", "−Inf".to_owned()),
        ModelState::Unmatched => ("state-unmatched", t!("No counterpart")),
        ModelState::Propagated => ("state-propagated", t!("Carried")),
        ModelState::Inf => ("state-inf", "Inf".to_owned()),
        ModelState::Nan => ("state-nan", "NaN".to_owned()),
        ModelState::InfOrigin => ("state-inf origin", t!("Inf starts")),
        ModelState::NanOrigin => ("state-nan origin", t!("NaN starts")),
        ModelState::Diverges => ("state-nan origin", t!("Diverges")),
        ModelState::Mismatched => ("state-nan origin", t!("Mismatch")),
    }
}

/// Whether the colour of a node in `state` shows its value.
pub(super) fn is_graded(state: ModelState) -> bool {
    matches!(state, ModelState::Finite | ModelState::Propagated)
}

/// Formats the state and the value, such as `Carried 1.2e-3`.
pub(super) fn format_mark(mark: ModelMark) -> String {
    let name = describe_state(mark.state).1;
    match mark.value {
        Some(Float(value)) if mark.state == ModelState::Finite => {
            format!("{} {}", t!("Largest magnitude"), format_number(value))
        }
        Some(Float(value)) if mark.state != ModelState::Identical => {
            format!("{name} {}", format_number(value))
        }
        _ => name,
    }
}

/// Returns the text that repeats a node's colour, unless the state is the expected one.
pub(super) fn format_tag(mark: ModelMark) -> Option<String> {
    match (mark.state, mark.value) {
        (
            ModelState::Finite | ModelState::Propagated | ModelState::Rounding,
            Some(Float(value)),
        ) => Some(format_number(value)),
        (state, _) if state >= ModelState::Restructured => Some(describe_state(state).1),
        _ => None,
    }
}

/// Returns the position of the value of `mark` in `range` on a logarithmic scale, from 0 to 1.
pub(super) fn compute_level(mark: ModelMark, range: Option<(f64, f64)>) -> f64 {
    match (mark.value, range) {
        (Some(Float(value)), Some((min, max))) if value > 0.0 && max > min => {
            ((value.ln() - min.ln()) / (max.ln() - min.ln())).clamp(0.0, 1.0)
        }
        (Some(Float(value)), _) if value > 0.0 => 1.0,
        _ => 0.0,
    }
}
