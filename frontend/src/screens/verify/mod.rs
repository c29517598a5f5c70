//! The Verify screen: the results that disagree with a float64 replay of their calls.

mod tables;

use crate::api_client::{endpoints, use_resource};
use crate::components::{
    Card, Severity, render_badge, render_checkbox, render_export_link, render_file_errors,
    render_mismatch, render_model_link, render_muted, render_muted_paragraph, render_notice,
    render_resource, render_text_field,
};
use crate::format::format_step;
use crate::i18n::{t, translate_message};
use crate::router::{QueryState, build_model_url, use_query_state, use_route};
use dump_api::{ModelColoring, Verification, VerificationOutcome, VerifyQuery};
use leptos::prelude::*;
use tables::{Selection, render_mismatch_table, render_rank_table, render_unsupported_table};

pub(super) fn render_verify_screen() -> AnyView {
    let route = use_route();
    let (query, selection) = (use_query_state::<VerifyQuery>(), use_query_state::<Selection>());
    let verification =
        use_resource(move || Some(endpoints::get_verification(&route.read().run_id, &query.get())));
    let export_link = render_export_link(move || {
        Some(endpoints::build_verification_report_url(&route.read().run_id, &query.get()))
    });
    view! {
        <div class="heading">
            <h1>{t!("Verify")}</h1>
            <div class="toolbar">{render_options(query)}{export_link}</div>
        </div>
        {render_resource(verification, move |report| render_report(report, selection))}
    }
    .into_any()
}

fn render_options(query: QueryState<VerifyQuery>) -> Vec<AnyView> {
    vec![
        render_text_field(
            t!("Only these operators"),
            query.select(|query| query.only),
            Callback::new(move |only| query.replace(|query| query.only = only)),
        ),
        render_text_field(
            t!("Ignore these operators"),
            query.select(|query| query.ignore),
            Callback::new(move |ignore| query.replace(|query| query.ignore = ignore)),
        ),
        render_checkbox(
            t!("Recompute every element"),
            query.select(|query| query.full),
            move |checked| {
                query.push(|query| query.full = checked);
            },
        ),
    ]
}

fn render_report(report: &Verification, selection: QueryState<Selection>) -> AnyView {
    let mismatches = report.mismatches.clone();
    let last_index = mismatches.len().saturating_sub(1);
    let selected_index = Memo::new(move |_| selection.get().mismatch.min(last_index));
    let selected_mismatch = move || {
        let index = selected_index.get();
        let mismatch = mismatches.get(index)?;
        let title = if index == 0 {
            t!("First mismatch")
        } else {
            t!("Mismatch %{number}", number = index + 1)
        };
        let step = render_muted(format_step(mismatch.location.step_id));
        let model_url = build_model_url(&mismatch.location, ModelColoring::Verification);
        let toolbar = (step, render_model_link(model_url)).into_any();
        let body = render_mismatch(mismatch);
        Some(view! { <Card title toolbar>{body}</Card> })
    };
    let is_in_summary = |text: &str| report.summary.iter().any(|line| line.text.contains(text));
    let gaps = report.missing.iter().filter(|gap| !is_in_summary(&gap.text));
    let gap_notices =
        gaps.map(|gap| render_notice(Severity::Warning, translate_message(&gap.message)));
    view! {
        <div class="stack">
            {render_verdict(report)}
            {gap_notices.collect_view()}
            {selected_mismatch}
            {render_mismatch_table(&report.mismatches, selection, selected_index)}
            {render_rank_table(&report.ranks)}
            {render_unsupported_table(&report.unsupported)}
            {render_file_errors(&report.file_errors, usize::MAX)}
        </div>
    }
    .into_any()
}

/// Returns the severity and the label of the badge of `outcome`.
pub(super) fn classify_outcome(outcome: VerificationOutcome) -> (Severity, String) {
    match outcome {
        VerificationOutcome::Verified => (Severity::Success, t!("Verified")),
        VerificationOutcome::Mismatched => (Severity::Nan, t!("Mismatch")),
        VerificationOutcome::Incomplete => (Severity::Warning, t!("Incomplete")),
    }
}

fn render_verdict(report: &Verification) -> AnyView {
    let (severity, label) = classify_outcome(report.outcome);
    let mut lines = report.summary.iter().map(|line| translate_message(&line.message));
    let title = lines.next();
    let notes = lines.map(render_muted_paragraph).collect_view();
    view! {
        <section class=format!("card verdict {}", severity.css_class()) aria-label=t!("Verdict")>
            <div class="heading">{render_badge(severity, label)}<h2>{title}</h2></div>
            {notes}
        </section>
    }
    .into_any()
}
