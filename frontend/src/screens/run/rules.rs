//! The result of checking a run against the rules.

use super::analyses::Analyses;
use crate::api_client::endpoints;
use crate::components::{
    Card, Severity, render_badge, render_export_link, render_muted, render_notice,
    render_pending_step_count, render_resource, render_violation_list,
};
use crate::format::format_count;
use crate::i18n::{t, translate_message};
use crate::router::build_trend_url;
use dump_api::{CheckReport, SkippedRule};
use leptos::prelude::*;

const MAX_VIOLATIONS: usize = 100;

pub(super) fn render_rules_panel(run_id: Memo<String>, analyses: Analyses) -> AnyView {
    let Analyses { is_indexed, rules: report, .. } = analyses;
    let status = move || {
        if !is_indexed.get() {
            return Some(render_muted(t!("Rules are checked once the run is indexed.")));
        }
        Some(render_report_status(&*report.get()?))
    };
    let body = render_resource(report, render_report);
    let export_link =
        render_export_link(move || Some(endpoints::build_check_report_url(&run_id.read())));
    let toolbar = (status, export_link).into_any();
    view! { <Card title=t!("Rules") class="no-padding" toolbar>{body}</Card> }.into_any()
}

pub(super) fn render_rules_badge(report: &CheckReport) -> AnyView {
    let violation_count = report.violations.len() as u64 + report.omitted_violation_count;
    let is_partial = !report.missing_data.is_empty()
        || report.pending_steps > 0
        || !report.file_errors.is_empty();
    let (severity, text) = if violation_count > 0 {
        (Severity::Warning, t!("Hits: %{count}", count = format_count(violation_count)))
    } else if report.checked_rules.is_empty() {
        (Severity::Neutral, t!("No rule could be checked"))
    } else if is_partial {
        (Severity::Warning, t!("No hits in what could be read"))
    } else {
        (Severity::Success, t!("No hits"))
    };
    render_badge(severity, text)
}

fn render_report_status(report: &CheckReport) -> AnyView {
    view! {
        {render_pending_step_count(report)}
        <span class="muted" title=report.checked_rules.join(", ")>
            {t!("Rules checked: %{count}", count = report.checked_rules.len())}
        </span>
        {render_rules_badge(report)}
    }
    .into_any()
}

fn render_report(report: &CheckReport) -> AnyView {
    let errors = report
        .file_errors
        .iter()
        .map(|error| render_notice(Severity::Warning, translate_message(&error.to_message())));
    let skipped_count =
        report.skipped_rules.chunk_by(|left, right| left.rule == right.rule).count();
    view! {
        {render_violation_list(report, MAX_VIOLATIONS, &build_trend_url)}
        {errors.collect_view()}
        <details class="skipped-rules" hidden=skipped_count == 0>
            <summary>
                {t!("Rules that lack some of their data: %{count}", count = skipped_count)}
            </summary>
            <dl>{report.skipped_rules.iter().map(render_skipped_rule).collect_view()}</dl>
        </details>
    }
    .into_any()
}

fn render_skipped_rule(skipped: &SkippedRule) -> AnyView {
    let mut tensor_count = None;
    if skipped.tensor_count > 0 {
        let text = t!("tensors: %{count}", count = format_count(skipped.tensor_count));
        tensor_count = Some(render_muted(format!(" · {text}")));
    }
    view! {
        <dt><code>{skipped.rule.clone()}</code></dt>
        <dd>{translate_message(&skipped.message)}{tensor_count}</dd>
    }
    .into_any()
}
