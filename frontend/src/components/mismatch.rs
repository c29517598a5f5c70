//! A result that disagrees with its float64 replay.

use super::names::render_tensor_link;
use super::numbers::render_float;
use super::panels::render_properties;
use super::text::render_source_details;
use crate::format::{format_count, format_list};
use crate::i18n::{t, translate_message};
use crate::router::build_element_url;
use dump_api::{Mismatch, ReplayedElement};
use leptos::prelude::*;

/// Renders the cause, the source line, and the expected and dumped values of the first wrong elements.
pub fn render_mismatch(mismatch: &Mismatch) -> AnyView {
    let Mismatch { location, elements, metrics, .. } = mismatch;
    let wrong_elements = t!(
        "%{count} of %{total}, at %{ranges}",
        count = format_count(elements.count),
        total = format_count(metrics.checked_elements),
        ranges = elements.format_ranges()
    );
    let properties = vec![
        (t!("Operator"), render_tensor_link(location)),
        (t!("Wrong elements"), wrong_elements.into_any()),
        (t!("Largest error ÷ bound"), render_float(Some(metrics.max_error_ratio))),
    ];
    let render_row = |element: &ReplayedElement| {
        let url = build_element_url(location, &element.index);
        view! {
            <tr>
                <th scope="row"><a href=url>{format_list(&element.index)}</a></th>
                <td>{format_precisely(element.expected.0)}</td>
                <td>{format_precisely(element.dumped.0)}</td>
                <td>{render_float(Some(element.bound))}</td>
            </tr>
        }
    };
    let rows = mismatch.values.iter().map(render_row).collect_view();
    let headers = [t!("Index"), t!("Expected"), t!("Dumped"), t!("Bound")];
    let headers = headers.map(|header| view! { <th scope="col">{header}</th> });
    view! {
        <div class="mismatch">
            <div class="stack">
                <p class="cause">{translate_message(&mismatch.cause_message)}</p>
                {mismatch.source.as_ref().map(render_source_details)}
                {render_properties(properties)}
            </div>
            <div class="element-table">
                <table aria-label=t!("Wrong elements")>
                    <thead><tr>{headers}</tr></thead>
                    <tbody>{rows}</tbody>
                </table>
            </div>
        </div>
    }
    .into_any()
}

/// Nine significant digits distinguish any two float32 values.
fn format_precisely(value: f64) -> String {
    format!("{value:.8e}")
}
