//! The interactive heat map.

use super::canvas::paint_tile;
use super::cells::{
    SlicePosition, compute_cell_index, compute_element_bounds, count_cells, locate_cell,
    offset_position,
};
use super::color_map::ColorMap;
use super::legend::{render_color_bar, render_non_finite_legend};
use super::non_finite::NonFiniteStyle;
use super::overlay::{render_boundaries, render_cell_outline, render_non_finite_markers};
use super::palette::Palette;
use crate::browser::{capture_pointer, consume_arrow_key, get_pointer_fractions};
use crate::components::chart::{AxisPlacement, Domain, Scale, Tick, render_standalone_axis};
use crate::format::format_number;
use dump_core::values::Tile;
use itertools::Itertools;
use leptos::prelude::*;
use std::sync::Arc;
use web_sys::{KeyboardEvent, PointerEvent};

/// The maximum number of rows, and of columns, for which the image has one pixel for each cell.
pub const HEAT_MAP_MAX_CELLS: u32 = 320;
/// On the row axis and on the column axis.
const MAX_TICK_COUNTS: [usize; 2] = [20, 8];

/// Takes an axis (0 for rows, 1 for columns) and an element offset along it, and returns a label.
type OffsetFormatter = Callback<(usize, u64), String>;

#[component]
pub fn HeatMap(
    /// The accessible name.
    label: String,
    #[prop(into)] tile: Signal<Option<Arc<Tile>>>,
    #[prop(into)] palette: Signal<Palette>,
    format_offset: OffsetFormatter,
    /// Whether an element's index lists its column before its row.
    #[prop(optional, into)]
    is_transposed: Signal<bool>,
    #[prop(optional, into)] selected_position: Signal<Option<SlicePosition>>,
    /// The rows, and the columns, before which a line is drawn.
    #[prop(optional, into)]
    boundaries: Signal<[Vec<u64>; 2]>,
    /// Called on a click and on Enter.
    on_select: Callback<SlicePosition>,
    /// Called with the first and last element of a rectangle that the user dragged.
    #[prop(optional)]
    on_zoom: Option<Callback<[SlicePosition; 2]>>,
) -> impl IntoView {
    let canvas = NodeRef::<leptos::html::Canvas>::new();
    let color_map = Memo::new(move |_| Some(ColorMap::new(palette.get(), &tile.get()?.values)));
    Effect::new(move || {
        if let (Some(canvas), Some(tile), Some(color_map)) =
            (canvas.get(), tile.get(), color_map.get())
        {
            // An empty tile has no image data, and leaves the canvas blank.
            _ = paint_tile(&canvas, &tile, color_map);
        }
    });

    let hovered_position = RwSignal::new(None::<SlicePosition>);
    let drag_start = RwSignal::new(None::<SlicePosition>);
    let locate_pointer = move |event: &PointerEvent| {
        let (canvas, tile) = (canvas.get()?, tile.get()?);
        Some(locate_cell(&tile, get_pointer_fractions(event, &canvas)))
    };
    let on_pointerdown = move |event: PointerEvent| {
        capture_pointer(&event);
        drag_start.set(if event.button() == 0 { locate_pointer(&event) } else { None });
    };
    let on_pointerup = move |event: PointerEvent| {
        let (Some(start), Some(end)) = (drag_start.write().take(), locate_pointer(&event)) else {
            return;
        };
        match (on_zoom, tile.get()) {
            (Some(on_zoom), Some(tile)) if start != end => {
                on_zoom.run(compute_element_bounds(&tile, start, end))
            }
            _ => on_select.run(end),
        }
    };
    let on_pointerleave = move |_| {
        hovered_position.try_set(None);
        drag_start.try_set(None);
    };
    let on_keydown = move |event: KeyboardEvent| {
        let Some(tile) = tile.get() else { return };
        let position = hovered_position.get().or(selected_position.get()).unwrap_or_default();
        if let Some(delta) = consume_arrow_key(&event) {
            hovered_position.set(Some(offset_position(&tile, position, delta)));
        } else if event.key() == "Enter" {
            // The position may belong to an earlier, larger tile.
            on_select.run(offset_position(&tile, position, [0, 0]));
        }
    };

    let selection_outline = move || {
        let position = selected_position.get()?;
        Some(render_cell_outline(&*tile.get()?, "selected", position, position))
    };
    let hover_outline = move || {
        let end = hovered_position.get()?;
        Some(render_cell_outline(&*tile.get()?, "hovered", drag_start.get().unwrap_or(end), end))
    };
    let hover_text = move || {
        let position = hovered_position.get()?;
        let axes = if is_transposed.get() { [1, 0] } else { [0, 1] };
        let labels = axes.map(|axis| format_offset.run((axis, position[axis])));
        let index = labels.iter().filter(|label| !label.is_empty()).join(", ");
        Some(format!("[{index}]  {}", format_cell_value(&*tile.get()?, position)?))
    };
    let render_axis = |placement, axis| {
        let ticks = Signal::derive(move || match tile.get() {
            Some(tile) => compute_offset_ticks(&tile, axis, format_offset),
            None => Vec::new(),
        });
        render_standalone_axis(placement, String::new(), ticks)
    };
    let (row_axis, column_axis) =
        (render_axis(AxisPlacement::Left, 0), render_axis(AxisPlacement::Bottom, 1));
    view! {
        <div
            class="heat-map"
            class:single-row=move || tile.get().is_some_and(|tile| tile.row_count() == 1)
        >
            {row_axis}
            <div
                class="image"
                role="img"
                tabindex="0"
                aria-label=label
                on:pointerdown=on_pointerdown
                on:pointermove=move |event| hovered_position.set(locate_pointer(&event))
                on:pointerup=on_pointerup
                on:pointerleave=on_pointerleave
                on:keydown=on_keydown
            >
                <canvas node_ref=canvas />
                {move || tile.get().map(|tile| render_non_finite_markers(&tile))}
                {move || tile.get().map(|tile| render_boundaries(&tile, &boundaries.read()))}
                {selection_outline}
                {hover_outline}
            </div>
            {render_color_bar(tile, color_map)}
            {column_axis}
            <div class="legend">
                {move || tile.get().map(|tile| render_non_finite_legend(&tile))}
                <output>{hover_text}</output>
            </div>
        </div>
    }
    .into_any()
}

/// Lists the kinds of non-finite value in the cell at `position`, and then its finite value.
fn format_cell_value(tile: &Tile, position: SlicePosition) -> Option<String> {
    let cell_index = compute_cell_index(tile, position);
    let value = *tile.values.get(cell_index)?;
    let mut parts = Vec::new();
    for style in NonFiniteStyle::ALL {
        if style.is_present(tile.get_non_finite(cell_index)) {
            parts.push(style.label().to_owned());
        }
    }
    if value.is_finite() {
        parts.push(format_number(value));
    }
    Some(parts.join(", "))
}

fn compute_offset_ticks(tile: &Tile, axis: usize, format_offset: OffsetFormatter) -> Vec<Tick> {
    let last_offset = tile.extent[axis].saturating_sub(1) as f64;
    let axis_length = (count_cells(tile, axis) * tile.step[axis]) as f64;
    let domain = Domain::from_values(Scale::Linear, [0.0, last_offset]);
    let mut ticks = Vec::new();
    for offset in domain.compute_ticks(MAX_TICK_COUNTS[axis]) {
        if offset.fract() != 0.0 {
            continue;
        }
        let label = format_offset.run((axis, offset as u64));
        if !label.is_empty() {
            ticks.push(Tick { value: (offset + 0.5) / axis_length, label });
        }
    }
    ticks
}
