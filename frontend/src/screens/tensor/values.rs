//! The panel that displays one slice of a tensor as a heat map and as numbers.

use super::value_grid::render_value_grid;
use crate::api_client::{ApiResource, TensorPath, endpoints, use_resource};
use crate::components::{
    Card, Palette, SliceState, get_stat_class, parse_element_index, render_muted,
    render_palette_controls, render_slice_field, render_slice_heat_map, render_transpose_checkbox,
    render_zoom_buttons,
};
use crate::format::{format_list, format_stat_name};
use crate::i18n::t;
use crate::router::use_query_state;
use dump_api::{Distribution, FirstElementIndices};
use dump_core::Stat;
use itertools::Itertools;
use leptos::prelude::*;

/// `shape` must have at least one element.
pub(super) fn render_values_panel(
    path: Memo<Option<TensorPath>>,
    shape: Vec<u64>,
    distribution: ApiResource<Distribution>,
) -> AnyView {
    let has_one_element = shape.iter().all(|&length| length == 1);
    let slice = SliceState::new(shape, None);
    let grid = render_value_grid(path, slice);
    if has_one_element {
        return view! { <Card title=t!("Values")>{grid}</Card> }.into_any();
    }
    let tile = use_resource(move || {
        Some(endpoints::get_tensor_tile(&path.get()?, &slice.build_tile_query()))
    });
    // A link to an element scrolls to it, after the content above has its final height.
    if slice.selected_position.get_untracked().is_some() {
        let is_loaded = Memo::new(move |_| tile.get().is_some() && distribution.get().is_some());
        Effect::new(move || {
            if is_loaded.get() {
                request_animation_frame(scroll_to_panel);
            }
        });
    }
    let jump_buttons = move || Some(render_jump_buttons(&distribution.get()?.first_indices, slice));
    let toolbar =
        view! { <div class="toolbar" role="group" aria-label=t!("Jump to")>{jump_buttons}</div> }
            .into_any();
    let palette = use_query_state::<Palette>();
    let heat_map = render_slice_heat_map(tile, slice, palette.select(|palette| palette));
    view! {
        <Card title=t!("Values") class="values" toolbar>
            <div class="toolbar">
                {render_slice_field(slice)}
                {render_zoom_buttons(slice)}
                {render_transpose_checkbox(slice)}
                <div class="toolbar align-end">{render_palette_controls(palette)}</div>
            </div>
            {heat_map}
            {grid}
        </Card>
    }
    .into_any()
}

/// On a laptop, the selected element would otherwise be below the viewport.
fn scroll_to_panel() {
    if let Ok(Some(panel)) = document().query_selector(".card.values") {
        panel.scroll_into_view();
    }
}

fn render_jump_buttons(indices: &FirstElementIndices, slice: SliceState) -> Vec<AnyView> {
    let targets = [
        (Stat::Nan, &indices.nan),
        (Stat::PosInf, &indices.pos_inf),
        (Stat::NegInf, &indices.neg_inf),
        (Stat::Min, &indices.min),
        (Stat::Max, &indices.max),
    ];
    let shape = slice.plane.get_untracked().shape;
    let mut buttons = Vec::new();
    for (stat, index) in targets {
        // The response may still be that of the previous tensor, so `index` may not fit `shape`.
        if let Some(index) = index
            && let Some(index) = parse_element_index(&index.iter().join(","), &shape)
        {
            buttons.push(render_jump_button(stat, index, slice));
        }
    }
    buttons
}

fn render_jump_button(stat: Stat, index: Vec<u64>, slice: SliceState) -> AnyView {
    let name = format_stat_name(stat);
    let label = if stat.is_count() { t!("First %{kind}", kind = name) } else { name };
    let index_label = render_muted(format_list(&index));
    let on_click = move |_| {
        slice.select_element(&index);
        scroll_to_panel();
    };
    view! {
        <button on:click=on_click>
            <span class=get_stat_class(stat)>{label}</span>
            {index_label}
        </button>
    }
    .into_any()
}
