//! The health map: a grid of ranks by iterations, in which each cell opens its step.

use super::health_map_image::{
    CellIndex, format_step_state, get_map_shape, render_cell_overlay, render_health_cells,
    render_health_legend,
};
use super::health_map_ticks::compute_range_ticks;
use crate::api_client::{ApiResource, endpoints, use_current_run, use_resource};
use crate::browser::{consume_arrow_key, get_pointer_fractions, offset_index, to_css_pixels};
use crate::components::{
    AxisPlacement, Card, render_select, render_standalone_axis, render_with_load_state,
};
use crate::format::format_step;
use crate::i18n::t;
use crate::router::{QueryState, build_iteration_url, navigate_to, use_query_state};
use dump_api::{HealthMap, MapQuery, StepId};
use itertools::Itertools;
use leptos::prelude::*;
use web_sys::{KeyboardEvent, MouseEvent};

/// The height of a cell, until the map reaches its maximum height. A cell is at most twice as wide.
const CELL_HEIGHT_PX: f64 = 24.0;
const MAX_HEIGHT_PX: f64 = 512.0;

pub(super) fn render_health_map_panel(run_id: Memo<String>) -> AnyView {
    let query = use_query_state::<MapQuery>();
    let map = use_resource(move || Some(endpoints::get_health_map(&run_id.read(), &query.get())));
    let run = use_current_run();
    let latest_execution =
        Memo::new(move |_| run.get().map_or(0, |run| run.summary.execution_count - 1));
    let execution = Memo::new(move |_| query.get().execution.unwrap_or(latest_execution.get()));
    let selected_cell = RwSignal::new(None::<CellIndex>);
    let get_selected_step = move || {
        let (map, [row, column]) = (map.get()?, selected_cell.get()?);
        let (state, iteration) = (*map.cells.get(row)?.get(column)?)?;
        let (rank, execution) = (map.ranks[row], execution.get());
        Some((StepId { rank, execution, iteration: Some(iteration) }, state))
    };
    let open_selected_step = Callback::new(move |()| {
        if let Some((step, _)) = get_selected_step() {
            navigate_to(&build_iteration_url(&run_id.get(), step));
        }
    });
    let status = move || {
        let (step, state) = get_selected_step()?;
        Some(format!("{}: {}", format_step(step), format_step_state(state)))
    };
    let content = view! {
        {render_grid(map, selected_cell, open_selected_step)}
        <div class="toolbar health-legend">
            {move || map.get().map(|map| render_health_legend(&map))}
            <span class="align-end" role="status">{status}</span>
        </div>
    };
    let toolbar = render_execution_select(query, execution, latest_execution);
    let content = render_with_load_state(map, content.into_any());
    view! { <Card title=t!("Health by rank and iteration") toolbar>{content}</Card> }.into_any()
}

fn render_grid(
    map: ApiResource<HealthMap>,
    selected_cell: RwSignal<Option<CellIndex>>,
    on_open: Callback<()>,
) -> AnyView {
    let get_shape = move || map.get().map_or([0; 2], |map| get_map_shape(&map));
    let select_pointer_cell = move |event: &MouseEvent| {
        let (fractions, shape) = (get_pointer_fractions(event, &event_target(event)), get_shape());
        let cell = [0, 1].map(|axis| {
            ((fractions[axis] * shape[axis] as f64) as usize).min(shape[axis].saturating_sub(1))
        });
        selected_cell.set(Some(cell));
    };
    let on_click = move |event: MouseEvent| {
        select_pointer_cell(&event);
        on_open.run(());
    };
    let on_keydown = move |event: KeyboardEvent| {
        if let Some(delta) = consume_arrow_key(&event) {
            let shape = get_shape();
            let offset_cell = |cell: CellIndex| {
                [0, 1].map(|axis| {
                    offset_index(cell[axis] as u64, delta[axis], shape[axis] as u64) as usize
                })
            };
            selected_cell.set(Some(selected_cell.get().map_or([0, 0], offset_cell)));
        } else if event.key() == "Enter" {
            on_open.run(());
        }
    };
    let rank_ticks = Signal::derive(move || {
        let ranges = map.get().map(|map| map.ranks.iter().map(|&rank| (rank, rank)).collect_vec());
        compute_range_ticks(&ranges.unwrap_or_default())
    });
    let iteration_ticks = Signal::derive(move || {
        map.get().map(|map| compute_range_ticks(&map.columns)).unwrap_or_default()
    });
    let max_width = move || to_css_pixels(get_shape()[1] as f64 * CELL_HEIGHT_PX * 2.0);
    let height = move || to_css_pixels((get_shape()[0] as f64 * CELL_HEIGHT_PX).min(MAX_HEIGHT_PX));
    view! {
        <div class="health-map" style=("--width", max_width)>
            {render_standalone_axis(AxisPlacement::Left, t!("Rank"), rank_ticks)}
            <div
                class="cells"
                role="application"
                tabindex="0"
                aria-label=t!("Ranks by iterations. Arrows move, and Enter opens the step.")
                style:height=height
                on:mousemove=move |event| select_pointer_cell(&event)
                on:click=on_click
                on:keydown=on_keydown
            >
                {move || map.get().map(|map| render_health_cells(&map))}
                {move || {
                    selected_cell.get().map(|cell| render_cell_overlay(cell, get_shape(), "selected"))
                }}
            </div>
            {render_standalone_axis(AxisPlacement::Bottom, t!("Iteration"), iteration_ticks)}
        </div>
    }
    .into_any()
}

fn render_execution_select(
    query: QueryState<MapQuery>,
    selected: Memo<u32>,
    latest: Memo<u32>,
) -> AnyView {
    let select = render_select(
        t!("Execution"),
        move || (0..=latest.get()).map(|execution| (execution, execution.to_string())).collect(),
        selected.into(),
        move |execution| query.push(|query| query.execution = Some(execution)),
    );
    view! { <div hidden=move || latest.get() == 0>{select}</div> }.into_any()
}
