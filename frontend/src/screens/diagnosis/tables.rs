//! The tables of the Diagnosis screen: ranks, other executions and benign values.

use super::verdict::format_origin;
use crate::components::{
    Severity, render_badge, render_muted, render_non_finite_badges, render_optional_source_line,
    render_table_card, render_tensor_link, render_truncatable,
};
use crate::format::{format_count, format_count_of_total, format_step};
use crate::i18n::{t, translate_message};
use dump_api::{BenignNonFinite, BenignReason, FirstNonFinite, Origin};
use leptos::prelude::*;

pub(super) fn render_rank_table(entries: &[FirstNonFinite]) -> Option<AnyView> {
    let render_cells = |entry: &FirstNonFinite| {
        let role_badge = if entry.is_received {
            render_badge(Severity::Neutral, t!("Carrier"))
        } else {
            render_badge(Severity::Nan, t!("Its own"))
        };
        [
            render_tensor_link(&entry.location),
            render_non_finite_badges(entry.non_finite),
            (render_truncatable(&entry.format_ranks()), " ", role_badge).into_any(),
            render_optional_source_line(entry.source.as_ref()),
        ]
    };
    render_table_card(
        t!("First bad call on each rank"),
        t!("A carrier only brings the value in from another rank."),
        [t!("Operator"), t!("Values"), t!("Rank"), t!("Line of Python")],
        entries.iter().map(render_cells).collect(),
    )
}

pub(super) fn render_other_origin_table(origins: &[Origin]) -> Option<AnyView> {
    let render_cells = |origin: &Origin| {
        [
            render_tensor_link(&origin.location),
            origin.location.execution.to_string().into_any(),
            render_truncatable(&format_origin(origin)),
            render_optional_source_line(origin.source.as_ref()),
        ]
    };
    render_table_card(
        t!("Earlier executions"),
        t!("These are older than the execution that gives the verdict."),
        [t!("Operator"), t!("Execution"), t!("Verdict"), t!("Line of Python")],
        origins.iter().map(render_cells).collect(),
    )
}

/// `entries` are the first of `total_count`. Those that the loss scaler skipped are listed first.
pub(super) fn render_benign_table(
    entries: &[BenignNonFinite],
    total_count: u64,
) -> Option<AnyView> {
    let render_cells = |entry: &BenignNonFinite| {
        let (steps, first) = (format_count(entry.step_count), format_step(entry.location.step_id));
        let extent = render_muted(t!("Steps: %{steps}. First: %{first}.", steps, first));
        [
            render_tensor_link(&entry.location),
            render_non_finite_badges(entry.non_finite),
            (translate_message(&entry.reason.message), " ", extent).into_any(),
            render_optional_source_line(entry.source.as_ref()),
        ]
    };
    let (skipped, others): (Vec<_>, Vec<_>) =
        entries.iter().partition(|entry| entry.category == BenignReason::Skipped);
    let listed_count = entries.len() as u64;
    render_table_card(
        t!("Benign"),
        if listed_count < total_count {
            format_count_of_total(listed_count, total_count)
        } else {
            String::new()
        },
        [t!("Operator"), t!("Values"), t!("Why it is benign"), t!("Line of Python")],
        skipped.into_iter().chain(others).map(render_cells).collect(),
    )
}
