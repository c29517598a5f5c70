//! The verdict of a comparison, with its findings and rankings.

use super::consequence::{render_restructured_regions, render_sinks};
use super::context::CompareContext;
use super::pair_verdict::render_pair_verdict;
use crate::components::{
    Severity, render_badge, render_button_link, render_call_name, render_float, render_location,
    render_model_link, render_muted, render_muted_paragraph, render_source_details,
    render_source_line,
};
use crate::format::{format_count, format_step};
use crate::i18n::{t, translate_message};
use crate::router::{build_model_error_url, build_tensor_url};
use dump_api::{
    CallChange, Comparison, ComparisonOutcome, ComparisonSide, Divergence, Float, PairRow,
};
use itertools::Itertools;
use leptos::prelude::*;
use std::iter::once;

const MAX_RANKING_ROWS: usize = 5;

pub(super) fn render_comparison_summary(
    comparison: &Comparison,
    context: CompareContext,
) -> AnyView {
    let severity = match comparison.outcome {
        ComparisonOutcome::Identical | ComparisonOutcome::Close => Severity::Success,
        ComparisonOutcome::Diverged => Severity::Nan,
        ComparisonOutcome::Incomplete => Severity::Warning,
    };
    let mut messages = comparison.summary.iter().map(translate_message);
    let title = messages.next();
    let counts = t!(
        "Pairs compared: %{pairs}. Identical: %{identical}. Tensors with no counterpart: %{unmatched}.",
        pairs = format_count(comparison.pairs),
        identical = format_count(comparison.counts.identical),
        unmatched = format_count(comparison.unmatched),
    );
    let notes = once(counts).chain(messages).join(" ");
    let lists = [
        render_restructured_regions(comparison, context),
        render_rank_divergences(comparison, context),
        render_ranking(
            t!("Calls that add the most error"),
            &comparison.ranking,
            |row| row.added_error,
            context,
        ),
        render_ranking(
            t!("Equal inputs, unequal outputs"),
            &comparison.unequal_outputs.items,
            |row| row.error,
            context,
        ),
    ];
    view! {
        <section
            class=format!("card comparison-summary {}", severity.css_class())
            aria-label=t!("Verdict")
        >
            <div class="stack">
                <h2>{title}</h2>
                {render_sinks(comparison, context)}
                {render_findings(comparison, context)}
                {render_muted_paragraph(notes)}
            </div>
            <div class="stack">{lists}</div>
        </section>
    }
    .into_any()
}

fn render_findings(comparison: &Comparison, context: CompareContext) -> Vec<AnyView> {
    let divergence = comparison.first_divergence.as_ref();
    let mut findings = Vec::new();
    if let Some(divergence) = divergence {
        findings.push(render_divergence(divergence, context));
    }
    if let Some(change) = &comparison.first_dtype_change {
        findings.push(render_call_change(t!("First change of type"), change, context));
    }
    // A change that causes the divergence is already named there.
    if let Some(change) = &comparison.first_argument_change
        && divergence.is_none_or(|divergence| !divergence.is_caused_by(change))
    {
        findings.push(render_call_change(t!("First change of argument"), change, context));
    }
    findings
}

fn render_pair_link(row: &PairRow, context: CompareContext) -> AnyView {
    view! {
        <a class="tensor-name" href=context.derive_row_url(row)>{render_location(&row.location)}</a>
    }
    .into_any()
}

fn render_divergence(divergence: &Divergence, context: CompareContext) -> AnyView {
    let location = &divergence.pair.location;
    let input_link = divergence.input.as_ref().map(|input| {
        view! { " "<a href=context.derive_row_url(input)>{t!("Show that input")}</a> }
    });
    let effect_link = divergence.effect.as_ref().map(|effect| {
        view! { " "<a href=context.derive_row_url(effect)>{t!("Show that result")}</a> }
    });
    let wrong_side = divergence.wrong_side.map(|side| {
        let text = match side {
            ComparisonSide::Run => t!("This run's kernel is wrong"),
            ComparisonSide::Reference => t!("The reference's kernel is wrong"),
        };
        view! { <div>{render_badge(Severity::Nan, text)}</div> }
    });
    let producer_source = divergence.nearby_source.as_ref().map(|frame| {
        let note = t!("It has no line of its own. A call that feeds it is here:");
        (render_muted_paragraph(note), render_source_line(frame))
    });
    view! {
        <div class="finding">
            <h3>{t!("First divergence")}" "{render_muted(format_step(location.step_id))}</h3>
            {render_pair_link(&divergence.pair, context)}
            <p><strong>{translate_message(&divergence.cause_message)}</strong>{input_link}{effect_link}</p>
            {wrong_side}
            {divergence.source.as_ref().map(render_source_details)}
            {producer_source}
            <div class="toolbar">
                {render_button_link(t!("Open the tensor"), build_tensor_url(location))}
                {render_model_link(build_model_error_url(location, &context.query.read_value()))}
            </div>
        </div>
    }
    .into_any()
}

fn render_call_change(title: String, change: &CallChange, context: CompareContext) -> AnyView {
    let CallChange { location, name, value, reference, .. } = change;
    let (step, tensor) = (location.step_id, location.tensor_id);
    view! {
        <div class="finding">
            <h3>{title}" "{render_muted(format_step(step))}</h3>
            <a class="tensor-name" href=move || context.build_url(step, Some(tensor))>
                {render_call_name(location)}
            </a>
            <p>
                {t!("%{name} is %{value} here and %{reference} in the reference.", name, value, reference)}
            </p>
            {change.source.as_ref().map(render_source_line)}
        </div>
    }
    .into_any()
}

fn render_rank_divergences(comparison: &Comparison, context: CompareContext) -> Option<AnyView> {
    if comparison.ranks.len() < 2 {
        return None;
    }
    let items = comparison.ranks.iter().map(|divergence| {
        let badge = match divergence.received_from {
            Some(rank) => render_badge(Severity::Neutral, t!("From rank %{rank}", rank)),
            None => render_badge(Severity::Nan, t!("Starts here")),
        };
        render_pair_item(&divergence.pair, badge, context)
    });
    Some(render_pair_list(t!("First divergence of each rank"), items.collect()))
}

fn render_ranking(
    title: String,
    rows: &[PairRow],
    get_error: fn(&PairRow) -> Option<Float>,
    context: CompareContext,
) -> Option<AnyView> {
    if rows.is_empty() {
        return None;
    }
    let items = rows.iter().take(MAX_RANKING_ROWS).map(|row| {
        let (verdict, error) = (render_pair_verdict(row.verdict), render_float(get_error(row)));
        let prefix = view! { <span class="error-metric">{verdict}{error}</span> };
        render_pair_item(row, prefix.into_any(), context)
    });
    Some(render_pair_list(title, items.collect()))
}

fn render_pair_item(row: &PairRow, prefix: AnyView, context: CompareContext) -> AnyView {
    let step = render_muted(format_step(row.location.step_id));
    view! { <li><span>{prefix}</span>{render_pair_link(row, context)}{step}</li> }.into_any()
}

fn render_pair_list(title: String, items: Vec<AnyView>) -> AnyView {
    let accessible_name = title.clone();
    view! { <div><h3>{title}</h3><ul class="calls" aria-label=accessible_name>{items}</ul></div> }
        .into_any()
}
