//! The metadata that a dump records for a tensor.

use crate::components::{Card, collect_text_properties, render_properties};
use crate::format::{format_count, format_statistics_source, format_timestamp};
use crate::i18n::t;
use dump_api::TensorRow;
use leptos::prelude::*;

pub(super) fn render_metadata_panel(row: Memo<Option<TensorRow>>) -> AnyView {
    let metadata = move || row.read().as_ref().map(render_metadata);
    view! { <Card title=t!("Details") class="details">{metadata}</Card> }.into_any()
}

fn render_metadata(row: &TensorRow) -> AnyView {
    let occurrence = row.location.occurrence;
    let call_number = if occurrence > 0 { Some((occurrence + 1).to_string()) } else { None };
    let layout = if row.is_padded { Some(t!("The device's, padding included")) } else { None };
    let mut properties = collect_text_properties(vec![
        (t!("Execution order"), Some(format_count(row.order))),
        (t!("Call of this name"), call_number),
        (t!("Graph"), row.location.graph.map(|graph| graph.to_string())),
        (t!("Task"), row.task.map(|task| task.to_string())),
        (t!("Stream"), row.stream.map(|stream| stream.to_string())),
        (
            t!("Written"),
            row.timestamp.map(|microseconds| format_timestamp(microseconds / 1_000_000)),
        ),
        (t!("Format"), row.format.clone()),
        (t!("Layout"), layout),
        (t!("Declared dtype"), row.declared_dtype.map(|dtype| dtype.to_string())),
        (t!("Checksum"), row.checksum.clone()),
        (t!("Statistics"), Some(format_statistics_source(row.stats_from))),
    ]);
    properties.push((t!("File"), view! { <code>{row.location.file.clone()}</code> }.into_any()));
    render_properties(properties)
}
