//! The verdict and similarity of a pair, as they appear in every panel.

use crate::components::{Severity, render_badge, render_missing_value};
use crate::i18n::t;
use dump_api::{Float, PairVerdict};
use leptos::prelude::*;

pub(super) fn render_pair_verdict(verdict: PairVerdict) -> AnyView {
    let (severity, text) = match verdict {
        PairVerdict::Identical => (Severity::Success, t!("Identical")),
        PairVerdict::Rounding => (Severity::Success, t!("Within tolerance")),
        PairVerdict::Propagated => (Severity::Neutral, t!("Carried")),
        PairVerdict::Received => (Severity::Warning, t!("Received")),
        PairVerdict::Differs => (Severity::Warning, t!("Differs")),
        PairVerdict::Diverges => (Severity::Nan, t!("Diverges")),
        PairVerdict::Restructured => (Severity::Neutral, t!("Restructured")),
        PairVerdict::ShapeMismatch => (Severity::Nan, t!("Other shape")),
        PairVerdict::Skipped => (Severity::Neutral, t!("Unused")),
        PairVerdict::Unknown => (Severity::Warning, t!("Not compared")),
        PairVerdict::TargetOnly => (Severity::Neutral, t!("No counterpart")),
        PairVerdict::ReferenceOnly => (Severity::Neutral, t!("Reference only")),
    };
    render_badge(severity, text)
}

/// Renders a cosine or a fraction with six decimals, because it is usually close to 1.
pub(super) fn render_similarity(value: Option<Float>) -> AnyView {
    value.map_or_else(render_missing_value, |Float(value)| format!("{value:.6}").into_any())
}
