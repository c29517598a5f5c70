//! The table of a run's steps, with one row for each rank and iteration.

use crate::api_client::{endpoints, use_current_run};
use crate::components::{
    Card, PagedTable, TableColumn, TableSource, build_optional_options, render_filter_chip,
    render_missing_value, render_select, render_step_badges,
};
use crate::format::{format_bytes, format_count, format_step};
use crate::i18n::t;
use crate::router::{QueryState, build_iteration_url, use_query_state};
use dump_api::{Health, StepSummary, StepsQuery};
use dump_core::model::TensorCounts;
use itertools::Itertools;
use leptos::prelude::*;

pub(super) fn render_steps_panel(run_id: Memo<String>) -> AnyView {
    let query = use_query_state::<StepsQuery>();
    let table = PagedTable {
        label: t!("Iterations"),
        source: TableSource::new(move || Some(endpoints::list_steps(&run_id.read(), &query.get()))),
        columns: create_columns(),
        build_row_url: Box::new(move |step| build_iteration_url(&run_id.read(), step.id)),
        empty_reason: t!("No data"),
        empty_hint: t!("Iterations appear here as the job writes them."),
    };
    let (toolbar, table) =
        ((render_execution_filter(query), render_rank_filter(query)).into_any(), table.render());
    view! { <Card title=t!("Iterations") class="no-padding steps" toolbar>{table}</Card> }
        .into_any()
}

/// The health map's select sets this filter.
fn render_execution_filter(query: QueryState<StepsQuery>) -> AnyView {
    let on_clear = Callback::new(move |()| query.push(|query| query.execution = None));
    let chip = move || {
        let execution = query.get().execution?.to_string();
        Some(render_filter_chip(&t!("Execution"), &execution, on_clear))
    };
    chip.into_any()
}

fn render_rank_filter(query: QueryState<StepsQuery>) -> AnyView {
    let run = use_current_run();
    let get_ranks = move || {
        // The selected rank remains an option in a run that lacks it.
        let ranks = run.get().map(|run| run.ranks.clone()).unwrap_or_default();
        ranks.into_iter().merge(query.get().rank).dedup().collect_vec()
    };
    let select = render_select(
        t!("Only rank"),
        move || build_optional_options(t!("All"), get_ranks(), u32::to_string),
        query.select(|query| query.rank),
        move |rank| query.push(|query| query.rank = rank),
    );
    let is_hidden = move || get_ranks().len() < 2 && query.get().rank.is_none();
    view! { <div hidden=is_hidden>{select}</div> }.into_any()
}

fn create_columns() -> Vec<TableColumn<StepSummary>> {
    let create_count_column = |title, format_counts: fn(TensorCounts) -> String| {
        let render_cell = move |step: &StepSummary| {
            if step.health == Health::Pending {
                render_missing_value()
            } else {
                format_counts(step.counts).into_any()
            }
        };
        TableColumn::new(title, 110, render_cell).numeric()
    };
    let render_step = |step: &StepSummary| format_step(step.id).into_any();
    vec![
        TableColumn::new(t!("Iteration"), 260, render_step).primary(),
        TableColumn::new(t!("Values"), 340, render_step_badges).flexible(),
        create_count_column(t!("Tensors"), |counts| format_count(counts.tensors)),
        create_count_column(t!("Size"), |counts| format_bytes(counts.bytes)),
    ]
}
