//! The Iteration screen: every tensor of one step, as a plot and as a table.

mod active_filters;
mod columns;
mod filters;
mod profile;
mod scope_tree;
mod structure_panel;

use crate::api_client::{ApiResource, StepPath, endpoints};
use crate::components::{
    Card, PagedTable, TableSource, render_download_link, render_empty_state, render_step_badges,
};
use crate::format::{format_count, format_count_of_total, format_step};
use crate::i18n::t;
use crate::router::{build_run_url, build_tensor_url, use_query_state, use_route};
use active_filters::render_active_filters;
use columns::create_tensor_columns;
use dump_api::{StepSummary, TablePage, TableQuery};
use filters::render_table_filters;
use leptos::prelude::*;
use profile::render_profile_plot;
use structure_panel::render_structure_panel;

/// The part of a table page that describes the step.
#[derive(Clone, PartialEq)]
struct StepMetadata {
    summary: StepSummary,
    op_types: Vec<String>,
}

pub(super) fn render_iteration_screen() -> AnyView {
    let route = use_route();
    let query = use_query_state::<TableQuery>();
    let path = Memo::new(move |_| route.read().step_path());
    let source =
        TableSource::new(move || Some(endpoints::list_tensors(&path.get()?, &query.get())));
    let metadata = use_step_metadata(source.resource, path);
    let op_types =
        Memo::new(move |_| metadata.get().map(|metadata| metadata.op_types).unwrap_or_default());
    let is_empty = Memo::new(move |_| {
        source
            .resource
            .get()
            .is_some_and(|page| page.step.counts.tensors == 0 && page.op_types.is_empty())
    });

    let table = PagedTable {
        label: t!("Tensors"),
        source,
        columns: create_tensor_columns(query),
        build_row_url: Box::new(|row| build_tensor_url(&row.tensor.location)),
        empty_reason: t!("No tensor matches"),
        empty_hint: t!("Loosen or clear the filters."),
    };
    let csv_url =
        Signal::derive(move || Some(endpoints::build_tensors_csv_url(&path.get()?, &query.get())));
    let toolbar = view! {
        <output class="muted" aria-label=t!("Rows")>
            {move || source.resource.get().map(|page| format_row_count(&page))}
        </output>
        {render_table_filters(query, op_types)}
        {render_download_link(t!("Export CSV"), csv_url)}
    }
    .into_any();
    let (plot, table) = (render_profile_plot(path, query, source), table.render());
    let empty_state = move || {
        if !is_empty.get() {
            return None;
        }
        Some(render_empty_step(&metadata.get()?.summary))
    };
    view! {
        <div class="heading">
            <h1>{move || route.read().step.map(format_step)}</h1>
            {move || {
                metadata.get().map(|metadata| render_step_status(&metadata.summary, &route.read().run_id))
            }}
        </div>
        <div class="card" hidden=move || !is_empty.get()>{empty_state}</div>
        <div class="iteration" hidden=is_empty>
            {plot}
            <div class="panes">
                {render_structure_panel(path, query)}
                <Card title=t!("Tensors") class="no-padding grow" toolbar>
                    {render_active_filters(query)}{table}
                </Card>
            </div>
        </div>
    }
    .into_any()
}

/// Keeps the current step's metadata while a request fails, so that an invalid filter does not
/// clear the heading and the filter's own options.
fn use_step_metadata(
    page: ApiResource<TablePage>,
    path: Memo<Option<StepPath>>,
) -> Memo<Option<StepMetadata>> {
    Memo::new(move |previous: Option<&Option<StepMetadata>>| {
        if let Some(page) = page.get() {
            return Some(StepMetadata {
                summary: page.step.clone(),
                op_types: page.op_types.clone(),
            });
        }
        let previous = previous?.as_ref()?;
        if previous.summary.id == path.get()?.step { Some(previous.clone()) } else { None }
    })
}

fn render_empty_step(step: &StepSummary) -> AnyView {
    if step.error_count > 0 {
        return render_empty_state(
            t!("This iteration could not be read"),
            t!("The run's overview lists the cause."),
        );
    }
    render_empty_state(
        t!("No data"),
        t!("This iteration holds no tensor. It fills in by itself if the job is still writing."),
    )
}

fn format_row_count(page: &TablePage) -> String {
    let (matching_count, total_count) = (page.rows.total, page.step.counts.tensors);
    if matching_count < total_count {
        format_count_of_total(matching_count, total_count)
    } else {
        format_count(matching_count)
    }
}

fn render_step_status(step: &StepSummary, run_id: &str) -> AnyView {
    let statistics_source = match (step.counts.computed, step.counts.reported) {
        (0, 0) => String::new(),
        (_, 0) => t!("Statistics computed from the values"),
        (0, _) => t!("Statistics reported by the dump"),
        _ => t!("Statistics partly computed from the values, partly reported by the dump"),
    };
    let mut errors_link = None;
    if step.error_count > 0 {
        errors_link =
            Some(view! { <a href=build_run_url(run_id)>{t!("See what could not be read")}</a> });
    }
    view! {
        {render_step_badges(step)}
        {errors_link}
        <p class="toolbar muted">{statistics_source}</p>
    }
    .into_any()
}
