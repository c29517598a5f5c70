//! The status of a run or a step. The badges count tensors and are not a diagnosis: an attention
//! mask contains -Inf by design.

use super::severity::{Severity, render_badge};
use super::text::{render_missing_value, render_muted};
use crate::format::{format_count, format_timestamp};
use crate::i18n::t;
use dump_api::{Health, RunSummary, StepSummary};
use dump_core::model::TensorCounts;
use leptos::prelude::*;

/// A run without NaN or Inf gets no badge, since only its diagnosis knows whether it is complete.
pub fn render_run_badges(run: &RunSummary) -> AnyView {
    let is_indexed = run.indexed_directory_count == run.directory_count;
    let fallback = if is_indexed && run.counts.tensors == 0 {
        Some(render_badge(Severity::Neutral, t!("No data")))
    } else {
        None
    };
    render_count_badges(run.counts, run.error_count, fallback)
}

pub fn render_step_badges(step: &StepSummary) -> AnyView {
    let fallback = match step.health {
        Health::Finite => Some(render_badge(Severity::Success, t!("All finite"))),
        Health::NoData => Some(render_badge(Severity::Neutral, t!("No data"))),
        Health::Pending => Some(render_badge(Severity::Neutral, t!("Being indexed"))),
        Health::Incomplete | Health::Inf | Health::Nan => None,
    };
    render_count_badges(step.counts, step.error_count, fallback)
}

/// Renders a badge for each non-zero count, or `fallback` if all are zero.
fn render_count_badges(
    counts: TensorCounts,
    file_error_count: u64,
    fallback: Option<AnyView>,
) -> AnyView {
    let categories = [
        (Severity::Nan, "NaN".to_owned(), counts.nan),
        (Severity::Inf, "Inf".to_owned(), counts.inf),
        (Severity::Inf, t!("Overflow"), counts.overflows),
        (Severity::Warning, t!("Unreadable"), file_error_count),
        (Severity::Neutral, t!("Unknown"), counts.nan_undetectable),
    ];
    let mut badges = Vec::new();
    for (severity, label, count) in categories {
        if count > 0 {
            badges.push(render_badge(severity, format!("{label} {}", format_count(count))));
        }
    }
    if badges.is_empty() {
        badges.extend(fallback);
    }
    view! { <span class="badges">{badges}</span> }.into_any()
}

pub fn render_modification_time(run: &RunSummary) -> AnyView {
    run.modified_s.map_or_else(render_missing_value, |seconds| format_timestamp(seconds).into_any())
}

pub fn render_index_progress(run: &RunSummary) -> AnyView {
    if run.indexed_directory_count >= run.directory_count {
        return render_muted(t!("Ready"));
    }
    let percent = u64::from(run.indexed_directory_count) * 100 / u64::from(run.directory_count);
    view! { <progress aria-label=t!("Index") max="100" value=percent />{format!(" {percent}%")} }
        .into_any()
}
