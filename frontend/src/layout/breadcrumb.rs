//! The pickers for run, execution, rank, iteration and graph.

use super::step_navigation::{clear_step, open_adjacent_iteration, open_run, open_step};
use crate::api_client::{
    ApiResource, endpoints, select_first_rows, use_current_run, use_resource, use_run_options,
};
use crate::components::{build_optional_options, render_icon_button, render_select};
use crate::format::MISSING_VALUE;
use crate::i18n::t;
use crate::query_string::decode_query;
use crate::router::{Route, Screen, append_query_state, build_iteration_url, navigate_to};
use dump_api::{RunDetail, StepId, TableQuery};
use leptos::prelude::*;

/// The iteration picker lists this many iterations on each side of the current one, and about as
/// many evenly spaced ones from the rest.
const NEARBY_ITERATION_COUNT: usize = 200;

pub(super) fn render_breadcrumb(route: Memo<Route>) -> AnyView {
    let run = use_current_run();
    let step = Memo::new(move |_| route.read().step);
    let execution_picker = render_step_picker(
        t!("Execution"),
        step,
        |run| (0..run.summary.execution_count).collect(),
        |step| &mut step.execution,
    );
    let rank_picker =
        render_step_picker(t!("Rank"), step, |run| run.ranks.clone(), |step| &mut step.rank);
    let has_one_execution = move || run.get().is_none_or(|run| run.summary.execution_count < 2);
    let has_no_steps = move || run.get().is_none_or(|run| run.first_step.is_none());
    view! {
        <nav class="breadcrumb" aria-label=t!("Location")>
            <div>{render_run_picker(route)}</div>
            <div hidden=has_one_execution>{execution_picker}</div>
            <div hidden=has_no_steps>{rank_picker}</div>
            <div hidden=has_no_steps>{render_iteration_picker(step)}</div>
            {render_graph_picker(route)}
        </nav>
    }
    .into_any()
}

fn render_run_picker(route: Memo<Route>) -> AnyView {
    let (run, run_options) = (use_current_run(), use_run_options());
    let get_options = move || {
        let mut options = vec![(String::new(), t!("All runs"))];
        options.extend(run_options.get());
        // The list lacks the current run if it is on a later page, or was deleted.
        let run_id = route.get().run_id;
        if options.iter().all(|(id, _)| *id != run_id) {
            let name = run.get().map_or_else(|| run_id.clone(), |run| run.summary.name.clone());
            options.push((run_id, name));
        }
        options
    };
    let run_id = Signal::derive(move || route.get().run_id);
    render_select(t!("Run"), get_options, run_id, open_run)
}

/// Returns the step whose other fields a picker keeps.
fn get_base_step(step: Memo<Option<StepId>>, run: ApiResource<RunDetail>) -> StepId {
    step.get().or_else(|| run.get()?.first_step).unwrap_or_default()
}

/// Renders the picker for the field of the step that `get_field` selects.
fn render_step_picker(
    label: String,
    step: Memo<Option<StepId>>,
    list_values: fn(&RunDetail) -> Vec<u32>,
    get_field: fn(&mut StepId) -> &mut u32,
) -> AnyView {
    let run = use_current_run();
    let get_options = move || {
        let values = run.get().map(|run| list_values(&run)).unwrap_or_default();
        build_optional_options(MISSING_VALUE.to_owned(), values, u32::to_string)
    };
    let value = Signal::derive(move || step.get().map(|mut step| *get_field(&mut step)));
    render_select(label, get_options, value, move |value| {
        let Some(value) = value else { return clear_step() };
        let mut step = get_base_step(step, run);
        *get_field(&mut step) = value;
        open_step(step);
    })
}

fn render_iteration_picker(step: Memo<Option<StepId>>) -> AnyView {
    let run = use_current_run();
    // The outer `None` is no step, and the inner `None` is the constants.
    let iteration = Signal::derive(move || step.get().map(|step| step.iteration));
    let get_options = move || {
        let iterations = run.get().map(|run| list_iterations(&run, iteration.get().flatten()));
        build_optional_options(
            MISSING_VALUE.to_owned(),
            iterations.unwrap_or_default(),
            |iteration| match iteration {
                Some(iteration) => iteration.to_string(),
                None => t!("Constants"),
            },
        )
    };
    let on_change = move |iteration| match iteration {
        Some(iteration) => open_step(StepId { iteration, ..get_base_step(step, run) }),
        None => clear_step(),
    };
    let create_stepper = |delta| Callback::new(move |()| open_adjacent_iteration(run, delta));
    vec![
        render_select(t!("Iteration"), get_options, iteration, on_change),
        render_icon_button("‹", t!("Previous iteration"), create_stepper(-1)),
        render_icon_button("›", t!("Next iteration"), create_stepper(1)),
    ]
    .into_any()
}

/// Returns the iterations that the picker offers, where `None` is the constants.
fn list_iterations(run: &RunDetail, current: Option<u32>) -> Vec<Option<u32>> {
    let current_index = run.iterations.partition_point(|&iteration| Some(iteration) < current);
    let stride = run.iterations.len().div_ceil(NEARBY_ITERATION_COUNT).max(1);
    let mut iterations = Vec::new();
    for (index, &iteration) in run.iterations.iter().enumerate() {
        let is_nearby = index.abs_diff(current_index) <= NEARBY_ITERATION_COUNT;
        if is_nearby || index.is_multiple_of(stride) || index + 1 == run.iterations.len() {
            iterations.push(Some(iteration));
        }
    }
    if run.has_constants {
        iterations.push(None);
    }
    iterations
}

/// Renders the Iteration screen's graph filter. It is hidden unless the step has several graphs.
fn render_graph_picker(route: Memo<Route>) -> AnyView {
    let page = use_resource(move || {
        let tensors = endpoints::list_tensors(&route.read().step_path()?, &TableQuery::default());
        Some(tensors.with_page(select_first_rows(0)))
    });
    let graphs =
        Memo::new(move |_| page.get().map(|page| page.step.graphs.clone()).unwrap_or_default());
    let get_options = move || build_optional_options(t!("All"), graphs.get(), u32::to_string);
    let get_table_query = move || {
        let route = route.read();
        if route.screen == Screen::Iteration {
            decode_query(&route.query)
        } else {
            TableQuery::default()
        }
    };
    let on_change = move |graph| {
        let route = route.get();
        let url = build_iteration_url(&route.run_id, route.step.unwrap_or_default());
        navigate_to(&append_query_state(&url, &TableQuery { graph, ..get_table_query() }));
    };
    let graph = Signal::derive(move || get_table_query().graph);
    let select = render_select(t!("Graph"), get_options, graph, on_change);
    view! { <div hidden=move || graphs.read().len() < 2>{select}</div> }.into_any()
}
