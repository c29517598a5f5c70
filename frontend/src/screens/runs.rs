//! The Runs screen: every run that the server found.

use super::diagnosis::verdict::render_verdict_link;
use crate::api_client::{ApiResource, endpoints, use_resource};
use crate::components::{
    PagedTable, TableColumn, TableSource, render_checkbox, render_count, render_empty_state,
    render_file_errors, render_index_progress, render_modification_time, render_name,
    render_text_field, render_truncatable,
};
use crate::format::format_bytes;
use crate::i18n::t;
use crate::router::{QueryState, Screen, build_run_url, build_screen_url, use_query_state};
use dump_api::{RunList, RunSummary, RunsQuery, Verdict};
use leptos::prelude::*;
use std::collections::HashMap;

pub(super) fn render_runs_screen() -> AnyView {
    let query = use_query_state::<RunsQuery>();
    let source = TableSource::new(move || Some(endpoints::list_runs(&query.get())));
    let run_list = source.resource;
    let table = PagedTable {
        label: t!("Runs"),
        source,
        columns: create_columns(),
        build_row_url: Box::new(|run| build_run_url(&run.id)),
        empty_reason: t!("No dump was found"),
        empty_hint: t!(
            "Serve the folder that the dump config names as its path. New runs appear here by themselves."
        ),
    };
    let has_no_match = Memo::new(move |_| {
        let is_filtered = !run_list.decode_response_query::<RunsQuery>().name.is_empty();
        is_filtered && run_list.get().is_some_and(|list| list.total == 0)
    });
    let no_match_state = move || {
        if !has_no_match.get() {
            return None;
        }
        Some(render_empty_state(t!("No run matches"), t!("Loosen or clear the filters.")))
    };
    view! {
        <div class="heading">
            <h1>{t!("Runs")}</h1>
            <p class="muted">{move || run_list.get().map(|list| format_roots(&list))}</p>
            {render_filters(query)}
        </div>
        <div class="card runs">
            <div hidden=has_no_match>{table.render()}</div>
            {no_match_state}
        </div>
        {move || render_file_errors(&run_list.get()?.file_errors, usize::MAX)}
    }
    .into_any()
}

fn format_roots(list: &RunList) -> String {
    if list.roots.is_empty() {
        return t!("The built-in demo. To open your own dumps, run: dumpscope serve PATH");
    }
    list.roots.join(", ")
}

fn render_filters(query: QueryState<RunsQuery>) -> AnyView {
    let name_field = render_text_field(
        t!("Filter by name"),
        query.select(|query| query.name),
        Callback::new(move |name| query.replace(|query| query.name = name)),
    );
    let order_checkbox = render_checkbox(
        t!("Newest first"),
        query.select(|query| query.newest_first),
        move |checked| query.push(|query| query.newest_first = checked),
    );
    view! { <div class="toolbar">{name_field}{order_checkbox}</div> }.into_any()
}

fn create_columns() -> Vec<TableColumn<RunSummary>> {
    let create_count_column = |title, get_count: fn(&RunSummary) -> u64| {
        TableColumn::new(title, 84, move |run| render_count(get_count(run))).numeric()
    };
    let render_size = |run: &RunSummary| format_bytes(run.disk_bytes).into_any();
    vec![
        TableColumn::new(t!("Run"), 240, |run: &RunSummary| render_name(&run.name))
            .primary()
            .flexible(),
        create_verdict_column(),
        create_count_column(t!("Ranks"), |run| run.rank_count.into()),
        create_count_column(t!("Iterations"), |run| run.iteration_count.into()),
        create_count_column(t!("Tensors"), |run| run.counts.tensors),
        TableColumn::new(t!("Size"), 88, render_size).numeric(),
        TableColumn::new(t!("Last write"), 136, render_modification_time).numeric(),
        TableColumn::new(t!("Index"), 120, render_index_progress).numeric(),
    ]
}

/// Each run's verdict is a separate request that starts when its row becomes visible, so that a
/// slow one delays no other. The screen owns the resources, because cells are re-rendered often.
fn create_verdict_column() -> TableColumn<RunSummary> {
    let screen_owner = Owner::current().unwrap_or_default();
    let verdicts = StoredValue::new(HashMap::<String, ApiResource<Verdict>>::new());
    let render_cell = move |run: &RunSummary| {
        let verdict = *verdicts.write_value().entry(run.id.clone()).or_insert_with(|| {
            let run_id = run.id.clone();
            screen_owner.with(|| use_resource(move || Some(endpoints::get_verdict(&run_id))))
        });
        let url = build_screen_url(Screen::Diagnosis, &run.id);
        let content = move || {
            if let Some(verdict) = verdict.get() {
                return render_verdict_link(&verdict, url.clone());
            }
            let text = verdict.loader().error().map_or("…".to_owned(), |error| error.message);
            view! { <span class="muted">{render_truncatable(&text)}</span> }.into_any()
        };
        content.into_any()
    };
    TableColumn::new(t!("Verdict"), 440, render_cell)
}
