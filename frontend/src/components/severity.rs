//! Badges and notices that are coloured by severity.

use crate::format::format_stat_name;
use dump_core::{NonFinite, Stat};
use leptos::prelude::*;

/// Selects a colour. The text must carry the same information, so that colour is not the only cue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Severity {
    Neutral,
    Success,
    Warning,
    Inf,
    Nan,
}

impl Severity {
    pub fn css_class(self) -> &'static str {
        match self {
            Self::Neutral => "severity-neutral",
            Self::Success => "severity-success",
            Self::Warning => "severity-warning",
            Self::Inf => "severity-inf",
            Self::Nan => "severity-nan",
        }
    }
}

pub fn render_badge(severity: Severity, text: String) -> AnyView {
    view! { <span class=format!("badge {}", severity.css_class())>{text}</span> }.into_any()
}

/// Renders a message across the width of its panel.
pub fn render_notice(severity: Severity, text: String) -> AnyView {
    view! { <div class=format!("notice {}", severity.css_class())>{text}</div> }.into_any()
}

/// Returns the count statistic of each kind of non-finite value that is present.
pub fn list_non_finite_stats(non_finite: NonFinite) -> Vec<Stat> {
    let flags = [
        (non_finite.nan, Stat::Nan),
        (non_finite.pos_inf, Stat::PosInf),
        (non_finite.neg_inf, Stat::NegInf),
    ];
    flags.into_iter().filter(|(is_present, _)| *is_present).map(|(_, stat)| stat).collect()
}

/// Renders a badge for each kind of non-finite value that is present.
pub fn render_non_finite_badges(non_finite: NonFinite) -> AnyView {
    let render_stat = |stat| {
        let severity = if stat == Stat::Nan { Severity::Nan } else { Severity::Inf };
        render_badge(severity, format_stat_name(stat))
    };
    list_non_finite_stats(non_finite).into_iter().map(render_stat).collect_view().into_any()
}
