//! The violations in a rule check report.

use super::names::render_tensor_label;
use super::severity::{Severity, render_badge};
use super::text::{render_muted, render_source_line};
use crate::format::{format_count, format_step};
use crate::i18n::{t, translate_message};
use crate::router::build_model_url;
use dump_api::{CheckReport, ModelColoring, RuleViolation, TensorLocation};
use leptos::prelude::*;

/// Renders the first `limit` violations, each as a link to the URL that `build_url` returns.
pub fn render_violation_list(
    report: &CheckReport,
    limit: usize,
    build_url: &dyn Fn(&TensorLocation) -> String,
) -> AnyView {
    let violations = report.violations.iter().take(limit);
    let items = violations
        .map(|violation| render_violation(violation, build_url(&violation.location)))
        .collect_view();
    let omitted_count =
        report.violations.len().saturating_sub(limit) as u64 + report.omitted_violation_count;
    let mut omitted_note = None;
    if omitted_count > 0 {
        let count = format_count(omitted_count);
        let text = t!("And %{count} more. dumpscope check lists them all.", count);
        omitted_note = Some(view! { <p class="muted padded">{text}</p> });
    }
    view! { <ul class="violations" hidden=report.violations.is_empty()>{items}</ul>{omitted_note} }
        .into_any()
}

/// Renders the number of steps that `report` does not cover yet, unless it is zero.
pub fn render_pending_step_count(report: &CheckReport) -> Option<AnyView> {
    if report.pending_steps == 0 {
        return None;
    }
    Some(render_muted(t!(
        "Steps not indexed yet: %{count}",
        count = format_count(report.pending_steps)
    )))
}

fn render_violation(violation: &RuleViolation, url: String) -> AnyView {
    let source_line = violation.source.as_ref().map(render_source_line);
    let model_url = build_model_url(&violation.location, ModelColoring::Magnitude);
    view! {
        <li>
            <a href=url>
                <span>{render_badge(Severity::Warning, violation.rule.clone())}</span>
                <span>{format_step(violation.location.step_id)}</span>
                <span>{render_tensor_label(&violation.tensor)}{source_line}</span>
                <span>
                    {translate_message(&violation.message)}
                    {render_muted(format_extent(violation))}
                </span>
            </a>
            <a class="model-link" href=model_url>{t!("Show in the model")}</a>
        </li>
    }
    .into_any()
}

/// Formats how many iterations, ranks and downstream tensors `violation` affects.
fn format_extent(violation: &RuleViolation) -> String {
    let mut parts = vec![String::new()];
    if violation.iteration_count > 1 {
        parts.push(t!("iterations: %{count}", count = violation.iteration_count));
    }
    if violation.ranks.len() > 1 {
        parts.push(t!("ranks: %{count}", count = violation.ranks.len()));
    }
    if violation.grouped_tensor_count > 0 {
        parts.push(t!(
            "tensors that follow: %{count}",
            count = format_count(violation.grouped_tensor_count)
        ));
    }
    parts.join(" · ")
}
