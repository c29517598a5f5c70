//! One line for each analysis, which links to its screen.

use super::analyses::{Analyses, AnalysisQuery};
use super::rules::render_rules_badge;
use crate::api_client::ApiResource;
use crate::components::{Card, Severity, format_source_location, render_badge, render_muted};
use crate::format::format_step;
use crate::i18n::{t, translate_message};
use crate::router::{Screen, append_query_state, build_screen_url, build_trend_url};
use crate::screens::diagnosis::verdict::render_verdict_link;
use crate::screens::titles::format_screen_title;
use crate::screens::verify::classify_outcome;
use dump_api::{CheckReport, Comparison, ComparisonOutcome, ReferenceQuery, Verification};
use itertools::Itertools;
use leptos::prelude::*;

pub(super) fn render_summary_panel(run_id: Memo<String>, analyses: Analyses) -> AnyView {
    let build_url = move |screen| build_screen_url(screen, &run_id.read());
    let query = analyses.query;
    let render_start_button = move |label: String, start: fn(&mut AnalysisQuery)| {
        let button = view! { <button on:click=move |_| query.replace(start)>{label}</button> };
        (button, render_muted(t!("This reads every tensor of the run."))).into_any()
    };
    let lines = [
        render_line(
            format_screen_title(Screen::Diagnosis),
            analyses.verdict,
            move |verdict| render_verdict_link(verdict, build_url(Screen::Diagnosis)),
            || ().into_any(),
        ),
        render_line(
            format_screen_title(Screen::Compare),
            analyses.comparison,
            move |report| {
                let reference = ReferenceQuery { reference: Some(query.get().reference) };
                render_comparison(
                    report,
                    append_query_state(&build_url(Screen::Compare), &reference),
                )
            },
            move || {
                if query.get().reference.is_empty() {
                    return render_muted(t!("Choose a reference"));
                }
                render_start_button(t!("Start the comparison"), |query| query.compare = true)
            },
        ),
        render_line(
            format_screen_title(Screen::Verify),
            analyses.verification,
            move |report| render_verification(report, build_url(Screen::Verify)),
            move || render_start_button(t!("Start the verification"), |query| query.verify = true),
        ),
        render_line(
            t!("Rules"),
            analyses.rules,
            move |report| render_rules(report, build_url(Screen::Trend)),
            || render_muted(t!("Rules are checked once the run is indexed.")),
        ),
    ];
    view! { <Card title=t!("Analyses") class="analyses"><dl>{lines}</dl></Card> }.into_any()
}

/// `render_idle_state` is for an analysis that has not been requested.
fn render_line<R: Send + Sync>(
    label: String,
    resource: ApiResource<R>,
    render_result: impl Fn(&R) -> AnyView + Send + Sync + 'static,
    render_idle_state: impl Fn() -> AnyView + Send + Sync + 'static,
) -> AnyView {
    let loader = resource.loader();
    let content = move || {
        if let Some(error) = loader.error() {
            (render_badge(Severity::Warning, t!("This could not be loaded")), error.message)
                .into_any()
        } else if loader.is_loading() {
            render_muted(t!("Loading…"))
        } else {
            resource.get().map_or_else(&render_idle_state, |result| render_result(&result))
        }
    };
    let is_busy = move || (loader.is_loading() || loader.is_outdated()).to_string();
    view! { <dt>{label}</dt><dd aria-busy=is_busy>{content}</dd> }.into_any()
}

fn render_result_link(url: String, badge: AnyView, parts: Vec<String>) -> AnyView {
    let text = parts.join(" · ");
    let title = text.clone();
    view! { <a class="verdict-cell" href=url title=title>{badge}<span>{text}</span></a> }.into_any()
}

fn render_comparison(report: &Comparison, url: String) -> AnyView {
    let badge = match report.outcome {
        ComparisonOutcome::Identical => render_badge(Severity::Success, t!("Identical")),
        ComparisonOutcome::Close => render_badge(Severity::Success, t!("In agreement")),
        ComparisonOutcome::Diverged => render_badge(Severity::Nan, t!("Diverges")),
        ComparisonOutcome::Incomplete => render_badge(Severity::Warning, t!("Incomplete")),
    };
    let Some(divergence) = &report.first_divergence else {
        return render_result_link(
            url,
            badge,
            report.summary.iter().take(1).map(translate_message).collect(),
        );
    };
    let location = &divergence.pair.location;
    let mut parts = vec![
        translate_message(&location.readable_name.to_message()),
        format_step(location.step_id),
    ];
    parts.extend(divergence.source.as_ref().map(format_source_location));
    parts.push(translate_message(&divergence.cause_message));
    render_result_link(url, badge, parts)
}

fn render_verification(report: &Verification, url: String) -> AnyView {
    let (severity, label) = classify_outcome(report.outcome);
    let verdict = report.summary.iter().take(1).map(|line| translate_message(&line.message));
    render_result_link(url, render_badge(severity, label), verdict.collect())
}

/// Links to the trend of the first violation, or else to `trend_url`.
fn render_rules(report: &CheckReport, trend_url: String) -> AnyView {
    let badge = render_rules_badge(report);
    let Some(first) = report.violations.first() else {
        let count = t!("Rules checked: %{count}", count = report.checked_rules.len());
        return render_result_link(trend_url, badge, vec![count]);
    };
    let rules = report.violations.iter().map(|violation| &violation.rule).unique().join(", ");
    render_result_link(build_trend_url(&first.location), badge, vec![rules])
}
