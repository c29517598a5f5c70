//! A run's verdict, as a table cell of the Runs screen and as a banner.

use crate::components::{
    Severity, format_source_location, render_badge, render_button_link, render_model_link,
    render_muted_paragraph, render_notice, render_properties, render_source_details,
    render_tensor_link,
};
use crate::format::{format_count, format_list, format_step};
use crate::i18n::{t, translate_message};
use crate::router::{build_element_url, build_model_url};
use dump_api::{Coverage, ModelColoring, NonFiniteKind, Origin, OriginCategory, Outcome, Verdict};
use dump_core::names::STANDALONE_OP_TYPE;
use itertools::Itertools;
use leptos::prelude::*;

/// Renders a one-line summary that links to `url`.
pub fn render_verdict_link(verdict: &Verdict, url: String) -> AnyView {
    let Coverage { steps, read, .. } = verdict.coverage;
    let mut progress = None;
    // An incomplete run needs the width for its reason. The tooltip has the counts.
    if read < steps && verdict.outcome != Outcome::Incomplete {
        progress = Some(t!(
            "%{read} of %{steps} steps read",
            read = format_count(read),
            steps = format_count(steps)
        ));
    }
    let summary = verdict.origin.as_ref().map(|origin| match &origin.source {
        Some(source) => format!("{} · {}", format_origin(origin), format_source_location(source)),
        None => format_origin(origin),
    });
    let summary = summary.or_else(|| format_first_gap(verdict));
    let tooltip = summary.iter().cloned().chain([format_coverage(verdict)]).join("\n");
    view! {
        <a class="verdict-cell" href=url title=tooltip>
            {render_outcome_badge(verdict)}
            <span>{summary}</span>
            <span class="muted">{progress}</span>
        </a>
    }
    .into_any()
}

/// Renders the complete verdict, with `links` to the right of its title.
pub fn render_verdict_banner(verdict: &Verdict, links: Vec<AnyView>) -> AnyView {
    let origin = verdict.origin.as_ref();
    let outcome_badge =
        if verdict.outcome == Outcome::Clean { None } else { Some(render_outcome_badge(verdict)) };
    let mut confidence_badge = None;
    if origin.is_some_and(|origin| origin.is_uncertain) {
        confidence_badge = Some(render_badge(Severity::Warning, t!("A guess")));
    }
    let model_link = origin.map(|origin| {
        render_model_link(build_model_url(&origin.location, ModelColoring::NonFinite))
    });
    let class = format!("card verdict {}", get_verdict_severity(verdict).css_class());
    view! {
        <section class=class aria-label=t!("Verdict")>
            <div class="heading">
                {outcome_badge}
                <h2>{format_title(verdict)}</h2>
                {confidence_badge}
                <div class="toolbar">{model_link}{origin.and_then(render_element_link)}{links}</div>
            </div>
            {origin.map(render_origin_details)}
            {format_first_gap(verdict).map(|text| view! { <p class="cause">{text}</p> })}
            {render_muted_paragraph(format_notes(verdict))}
        </section>
    }
    .into_any()
}

/// Formats the category and step of `origin`.
pub(super) fn format_origin(origin: &Origin) -> String {
    let op = &origin.location.op_type;
    let category = match origin.category {
        OriginCategory::Operator => t!("Born in %{op}", op),
        OriginCategory::Optimizer => t!("Born in the optimizer (%{op})", op),
        OriginCategory::Batch => t!("Came in with the batch"),
        OriginCategory::Earlier => t!("Born before the dump begins"),
        OriginCategory::Undumped if op == STANDALONE_OP_TYPE => {
            let name = &origin.location.op_name;
            t!("First appears in %{name}", name)
        }
        OriginCategory::Undumped => t!("Born outside the dump"),
    };
    format!("{category} · {}", format_step(origin.location.step_id))
}

fn get_verdict_severity(verdict: &Verdict) -> Severity {
    match (verdict.origin.as_ref().map(|origin| origin.kind), verdict.outcome) {
        (Some(NonFiniteKind::Nan | NonFiniteKind::Invalid), _) => Severity::Nan,
        (Some(NonFiniteKind::Inf), _) => Severity::Inf,
        (_, Outcome::Clean) => Severity::Success,
        (_, Outcome::Pending) => Severity::Neutral,
        _ => Severity::Warning,
    }
}

fn render_outcome_badge(verdict: &Verdict) -> AnyView {
    let text = match (&verdict.origin, verdict.outcome) {
        (Some(origin), _) if origin.kind == NonFiniteKind::Invalid => t!("Invalid value"),
        (Some(origin), _) => origin.kind.name().to_owned(),
        (None, Outcome::Clean) => t!("No harmful NaN or Inf"),
        (None, Outcome::Pending) if verdict.coverage.read == 0 => t!("Being indexed"),
        (None, Outcome::Pending) => t!("No harmful NaN or Inf so far"),
        (None, _) => t!("Incomplete"),
    };
    render_badge(get_verdict_severity(verdict), text)
}

fn format_title(verdict: &Verdict) -> String {
    if let Some(origin) = &verdict.origin {
        return format_origin(origin);
    }
    let has_read_nothing = verdict.coverage.read == 0;
    match verdict.outcome {
        Outcome::Clean => t!("No NaN or Inf reaches the loss or weights"),
        Outcome::Pending if has_read_nothing => t!("Being indexed"),
        Outcome::Pending => t!("No NaN or Inf reaches the loss or weights in the indexed steps"),
        Outcome::Incomplete if has_read_nothing => t!("No step could be read in full"),
        _ => t!("No origin was found, but some data is missing or unreadable"),
    }
}

/// Returns the reason for an incomplete verdict.
fn format_first_gap(verdict: &Verdict) -> Option<String> {
    if verdict.outcome != Outcome::Incomplete {
        return None;
    }
    Some(translate_message(&verdict.first_gap.as_ref()?.message))
}

fn format_coverage(verdict: &Verdict) -> String {
    let (read, steps) = (format_count(verdict.coverage.read), format_count(verdict.coverage.steps));
    t!("Covers %{read} of %{steps} steps (ranks × iterations).", read, steps)
}

fn format_notes(verdict: &Verdict) -> String {
    let mut notes = vec![format_coverage(verdict)];
    if verdict.skipped_iterations > 0 {
        let count = format_count(verdict.skipped_iterations);
        notes.push(t!("Iterations that the loss scaler skipped: %{count}.", count));
    }
    if verdict.benign_count > 0 {
        notes.push(t!("Benign values: %{count}.", count = format_count(verdict.benign_count)));
    }
    notes.join(" ")
}

fn render_element_link(origin: &Origin) -> Option<AnyView> {
    let (first_index, _) = origin.elements.as_ref()?.ranges.first()?;
    let label = t!("Show the first bad element %{index}", index = format_list(first_index));
    Some(render_button_link(label, build_element_url(&origin.location, first_index)))
}

fn render_origin_details(origin: &Origin) -> AnyView {
    let mut properties = vec![(t!("Operator"), render_tensor_link(&origin.location))];
    if let Some(forward_operator) = &origin.gradient_of {
        properties.push((t!("Gradient of"), forward_operator.clone().into_any()));
    }
    if origin.location.execution > 0 {
        properties.push((t!("Execution"), origin.location.execution.to_string().into_any()));
    }
    let mut corruption_notice = None;
    if let Some(elements) = &origin.elements {
        if elements.element_count > 1 {
            let (count, total) =
                (format_count(elements.count), format_count(elements.element_count));
            let text = t!(
                "%{count} of %{total}, at %{ranges}",
                count,
                total,
                ranges = elements.format_ranges()
            );
            properties.push((t!("Bad elements"), text.into_any()));
        }
        if elements.is_contiguous_block {
            let text = t!(
                "The bad elements are one block that ignores the rows. That points to memory, and not to arithmetic."
            );
            corruption_notice = Some(render_notice(Severity::Warning, text));
        }
    }
    view! {
        <p class="cause">{translate_message(&origin.cause_message)}</p>
        {origin.source.as_ref().map(render_source_details)}
        {render_properties(properties)}
        {corruption_notice}
    }
    .into_any()
}
