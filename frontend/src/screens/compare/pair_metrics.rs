//! The card with a pair's locations and metrics, and links to the other pairs of its call.

use super::context::CompareContext;
use super::pair_verdict::{render_pair_verdict, render_similarity};
use crate::components::{
    Card, render_count, render_float, render_highlighted_count, render_missing_value,
    render_model_link, render_properties, render_source_line, render_tensor_link,
};
use crate::format::format_list;
use crate::i18n::t;
use crate::router::build_model_error_url;
use dump_api::{ComparedBy, PairDetail, PairRow, TensorLocation};
use leptos::prelude::*;

pub(super) fn render_pair_metrics(detail: &PairDetail, context: CompareContext) -> AnyView {
    let pair = &detail.pair;
    let mut sides = vec![render_side(t!("Run"), &pair.location)];
    if let Some(counterpart) = &pair.reference {
        sides.push(render_side(t!("Reference"), counterpart));
    }
    let render_slot_link = |row: &PairRow| {
        let aria_current = if row.order == pair.order { Some("true") } else { None };
        view! {
            <a href=context.derive_row_url(row) aria-current=aria_current>
                {row.location.format_port()}{render_pair_verdict(row.verdict)}
            </a>
        }
    };
    let slot_links = detail.call.iter().map(render_slot_link).collect_view();
    let source_line = detail.source.as_ref().map(render_source_line);
    let metrics = render_properties(list_metrics(pair));
    let model_url = build_model_error_url(&pair.location, &context.query.read_value());
    let toolbar = (render_pair_verdict(pair.verdict), render_model_link(model_url)).into_any();
    view! {
        <Card title=t!("Pair") toolbar>
            <dl class="sides">{sides}</dl>
            {source_line}
            {metrics}
            <nav class="slots" aria-label=t!("Inputs and outputs")>{slot_links}</nav>
        </Card>
    }
    .into_any()
}

fn render_side(label: String, location: &TensorLocation) -> AnyView {
    view! { <dt title=location.run.clone()>{label}</dt><dd>{render_tensor_link(location)}</dd> }
        .into_any()
}

fn list_metrics(pair: &PairRow) -> Vec<(String, AnyView)> {
    let metrics = &pair.metrics;
    let dtypes = [pair.dtype, pair.reference_dtype].map(|dtype| Some(dtype?.to_string()));
    let shapes =
        [&pair.shape, &pair.reference_shape].map(|shape| shape.as_deref().map(format_list));
    let method = match metrics.compared_by {
        ComparedBy::Values => t!("Values").into_any(),
        ComparedBy::Statistics => t!("Statistics").into_any(),
        ComparedBy::Checksum => t!("Checksum").into_any(),
        ComparedBy::Nothing => render_missing_value(),
    };
    let mut properties = vec![
        (t!("Dtype"), render_both_sides(dtypes)),
        (t!("Shape"), render_both_sides(shapes)),
        (t!("Compared by"), method),
        (t!("Relative error"), render_float(pair.error)),
        (t!("Limit"), render_float(pair.error_bound)),
    ];
    // The other metrics exist only if the pair was compared element by element.
    if let Some(differing_count) = metrics.differing_count {
        let non_finite_count = match metrics.non_finite_differing {
            Some(count) => render_highlighted_count(count, "nan"),
            None => render_missing_value(),
        };
        properties.extend([
            (t!("Cosine"), render_similarity(metrics.cosine)),
            (t!("Euclidean distance"), render_float(metrics.euclidean_distance)),
            (t!("Max absolute error"), render_float(metrics.max_abs_error)),
            (t!("Max relative error"), render_float(metrics.max_relative_error)),
            (t!("Mean error"), render_float(metrics.mean_error)),
            (t!("Share under 0.1%"), render_similarity(metrics.one_thousandth_ratio)),
            (t!("Share under 0.5%"), render_similarity(metrics.five_thousandths_ratio)),
            (t!("Elements that differ"), render_count(differing_count)),
            (t!("NaN or Inf that differ"), non_finite_count),
        ]);
    }
    properties
}

/// Renders both values if they differ, and otherwise the one that is known.
fn render_both_sides([target, reference]: [Option<String>; 2]) -> AnyView {
    if let (Some(target), Some(reference)) = (&target, &reference)
        && target != reference
    {
        return t!("%{target} against %{reference}", target, reference).into_any();
    }
    target.or(reference).map_or_else(render_missing_value, IntoAny::into_any)
}
