//! The links to an exported report and to the Source screen.

use super::buttons::render_button_link;
use super::text::render_source_location;
use crate::i18n::t;
use crate::router::build_source_url;
use dump_api::{SourceLine, TensorLocation};
use leptos::prelude::*;

/// Renders the link that downloads a report. It is hidden while `get_url` returns `None`.
pub fn render_export_link(get_url: impl Fn() -> Option<String> + Send + Sync + 'static) -> AnyView {
    let (url, title) = (Signal::derive(get_url), t!("Save this report as one HTML file"));
    view! { <a class="button" download href=url title=title hidden=move || url.read().is_none()>{t!("Export")}</a> }.into_any()
}

/// Renders the location of `source`, the line of the call of `location`. A reliable one links to the
/// Source screen.
pub fn render_linked_source_location(source: &SourceLine, location: &TensorLocation) -> AnyView {
    let label = render_source_location(source);
    if !source.is_reliable {
        return label;
    }
    let url = build_source_url(location, &source.frame);
    view! { <a class="source-location" href=url><bdi>{label}</bdi></a> }.into_any()
}

/// Renders a button that opens the Source screen at `source`, unless that is missing or unreliable.
pub fn render_source_link(
    source: Option<&SourceLine>,
    location: &TensorLocation,
) -> Option<AnyView> {
    match source {
        Some(source) if source.is_reliable => Some(render_button_link(
            t!("Show in the source"),
            build_source_url(location, &source.frame),
        )),
        _ => None,
    }
}
