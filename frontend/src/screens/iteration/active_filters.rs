//! The active filters whose controls are outside the table's toolbar, and can be hidden.

use crate::components::render_filter_chip;
use crate::format::{format_number, format_phase};
use crate::i18n::t;
use crate::router::QueryState;
use dump_api::TableQuery;
use leptos::prelude::*;

pub(super) fn render_active_filters(query: QueryState<TableQuery>) -> AnyView {
    let render_chip = move |name: String, value: Option<String>, clear: fn(&mut TableQuery)| {
        Some(render_filter_chip(&name, &value?, Callback::new(move |()| query.push(clear))))
    };
    let chips = move || {
        let TableQuery {
            graph,
            scope,
            phase,
            micro_step,
            layer,
            min_gain,
            max_gain,
            file,
            line,
            ..
        } = query.get();
        let scope = if scope.is_empty() { None } else { Some(scope) };
        let file_name = file.rsplit(['/', '\\']).next().unwrap_or_default();
        let source = match line {
            Some(line) => Some(format!("{file_name}:{line}")),
            None if file.is_empty() => None,
            None => Some(file_name.to_owned()),
        };
        let format_index = |index: Option<u32>| index.map(|index| index.to_string());
        let min_gain = min_gain.map(|gain| format!("≥ {}", format_number(gain)));
        let max_gain = max_gain.map(|gain| format!("≤ {}", format_number(gain)));
        [
            render_chip(t!("Graph"), format_index(graph), |query| query.graph = None),
            render_chip(t!("Scope"), scope, |query| query.scope.clear()),
            render_chip(t!("Source"), source, |query| {
                (query.file, query.line) = (String::new(), None)
            }),
            render_chip(t!("Phase"), phase.map(format_phase), |query| query.phase = None),
            render_chip(t!("Micro-step"), format_index(micro_step), |query| {
                query.micro_step = None
            }),
            render_chip(t!("Layer"), format_index(layer), |query| query.layer = None),
            render_chip(t!("Gain"), min_gain, |query| query.min_gain = None),
            render_chip(t!("Gain"), max_gain, |query| query.max_gain = None),
        ]
    };
    view! { <div class="toolbar active-filters">{chips}</div> }.into_any()
}
