//! What a comparison's differences amount to: its sinks, and the regions that converge again.

use super::context::CompareContext;
use crate::components::{Severity, render_badge, render_muted, render_source_line};
use crate::format::{format_count, format_step};
use crate::i18n::t;
use dump_api::{Comparison, ComparisonOutcome, SinkKind, SinkSummary};
use leptos::prelude::*;

pub(super) fn render_sinks(comparison: &Comparison, context: CompareContext) -> Option<AnyView> {
    if comparison.sinks.is_empty() || comparison.outcome == ComparisonOutcome::Identical {
        return None;
    }
    let items = comparison.sinks.iter().map(|sink| render_sink(sink, context)).collect_view();
    Some(view! { <ul class="sinks" aria-label=t!("Consequence")>{items}</ul> }.into_any())
}

/// Links to the sink's worst tensor.
fn render_sink(sink: &SinkSummary, context: CompareContext) -> AnyView {
    let name = match sink.kind {
        SinkKind::Loss => t!("Loss"),
        SinkKind::Output => t!("Outputs"),
        SinkKind::Gradient => t!("Gradients"),
        SinkKind::Weight => t!("Weights"),
        SinkKind::State => t!("Other state"),
    };
    let badge = if sink.agrees {
        render_badge(Severity::Success, t!("In agreement"))
    } else {
        render_badge(Severity::Nan, t!("Different"))
    };
    let error = if sink.error.0 == 0.0 {
        t!("Exactly equal")
    } else {
        t!("Error %{error}", error = sink.error.format_brief())
    };
    view! {
        <li>
            <a href=context.derive_row_url(&sink.worst) title=format_step(sink.worst.location.step_id)>
                <strong>{name}</strong>{badge}{render_muted(error)}
            </a>
        </li>
    }
    .into_any()
}

pub(super) fn render_restructured_regions(
    comparison: &Comparison,
    context: CompareContext,
) -> Option<AnyView> {
    let regions = &comparison.restructured;
    if regions.items.is_empty() {
        return None;
    }
    let items = regions.items.iter().map(|region| {
        let text = t!(
            "%{operators} in place of %{reference}",
            operators = region.operators.join(", "),
            reference = region.reference_operators.join(", "),
        );
        view! {
            <li>
                <a href=context.derive_row_url(&region.result)>{text}</a>
                {region.source.as_ref().map(render_source_line)}
            </li>
        }
    });
    let items = items.collect_view();
    let title = t!(
        "Computed differently, with results that agree (%{count})",
        count = format_count(regions.total)
    );
    let accessible_name = title.clone();
    let list = view! { <ul class="regions" aria-label=accessible_name>{items}</ul> };
    Some(view! { <div><h3>{title}</h3>{list}</div> }.into_any())
}
