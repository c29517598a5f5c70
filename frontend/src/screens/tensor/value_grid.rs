//! The grid of exact values around the selected element.

use super::grid_layout::{GridCell, GridLayout};
use crate::api_client::{TensorPath, endpoints, use_resource};
use crate::browser::{consume_arrow_key, offset_index, use_element_size};
use crate::components::{Plane, SliceState, get_number_class, render_with_load_state};
use crate::format::format_list;
use crate::i18n::t;
use dump_api::{Float, SliceQuery, Value};
use leptos::html::Div;
use leptos::prelude::*;
use web_sys::KeyboardEvent;

/// It must match `tensor.css`.
const CELL_WIDTH_PX: f64 = 84.0;

/// The values of the visible part of the plane, in display order.
#[derive(Clone, PartialEq)]
struct LoadedValues {
    plane: Plane,
    values: Vec<Value>,
}

pub(super) fn render_value_grid(path: Memo<Option<TensorPath>>, slice: SliceState) -> AnyView {
    let node = NodeRef::<Div>::new();
    let size = use_element_size(node);
    let layout = Memo::new(move |_| GridLayout {
        plane: slice.plane.get(),
        max_visible_columns: count_fitting_columns(size.get().width),
    });
    let get_selected_cell =
        move || layout.read().compute_cell(slice.selected_position.get().unwrap_or_default());
    let origin = Memo::new(move |previous: Option<&Option<GridCell>>| {
        if size.get().width == 0.0 {
            return None;
        }
        Some(layout.read().compute_origin(get_selected_cell(), previous.copied().flatten()))
    });
    let response = use_resource(move || {
        let visible_slice = layout.read().crop_visible_plane(origin.get()?).format_slice();
        Some(endpoints::get_slice_values(&path.get()?, &SliceQuery { slice: Some(visible_slice) }))
    });
    // The indices belong to the displayed response, which lags behind `slice` during a request.
    let loaded = Memo::new(move |_| {
        let response = response.get()?;
        let plane = slice.plane.read().with_slice(&response.slice)?;
        let values = plane.to_display_order(flatten_values(&response.values));
        Some(LoadedValues { plane, values })
    });
    let selected_index =
        Memo::new(move |_| Some(slice.plane.read().compute_index(slice.selected_position.get()?)));

    let rows = move || {
        let LoadedValues { plane, values } = loaded.get()?;
        let layout = GridLayout { plane, max_visible_columns: layout.read().max_visible_columns };
        Some(render_rows(&layout, &values, selected_index.get().as_deref(), slice))
    };
    let selected_element_text = move || {
        let loaded = loaded.get()?;
        let index = match selected_index.get() {
            Some(index) => index,
            None if slice.plane.read().selection.element_count() == 1 => {
                loaded.plane.compute_index([0, 0])
            }
            None => return None,
        };
        format_element(&loaded, &index)
    };
    let on_keydown = move |event: KeyboardEvent| {
        let Some(delta) = consume_arrow_key(&event) else { return };
        let (layout, mut cell) = (layout.get(), get_selected_cell());
        // Without a selection, the first key press selects the first cell.
        if slice.selected_position.get().is_some() {
            cell = [0, 1].map(|axis| offset_index(cell[axis], delta[axis], layout.extent()[axis]));
        }
        slice.replace_plane(&layout.plane, Some(layout.compute_position(cell)));
    };
    let is_fully_visible = move || layout.read().visible_extent() == layout.read().extent();
    let content = view! {
        <div class="scroller">
            <table
                role="grid"
                tabindex="0"
                aria-label=t!("Values of the slice")
                on:keydown=on_keydown
            >
                {rows}
            </table>
        </div>
        <div class="legend">
            <output aria-label=t!("Marked element")>{selected_element_text}</output>
            <span hidden=is_fully_visible>
                {t!("Click the map, or use the arrow keys here, to see other values")}
            </span>
        </div>
    };
    let content = render_with_load_state(response, content.into_any());
    view! { <div node_ref=node class="value-grid">{content}</div> }.into_any()
}

/// Reserves one column for the row headers. The result is even, so that the row and column labels
/// of a wrapped axis are easy to add.
fn count_fitting_columns(width_px: f64) -> u64 {
    ((width_px / CELL_WIDTH_PX) as u64).saturating_sub(1).max(2) / 2 * 2
}

fn flatten_values(value: &Value) -> Vec<Value> {
    match value {
        Value::List(items) => items.iter().flat_map(flatten_values).collect(),
        element => vec![element.clone()],
    }
}

fn format_exact_value(value: &Value) -> String {
    value.format_cell(|float| float.to_string())
}

/// Formats the element at `index`, if it is loaded: `[1, 2] = 0.5`.
fn format_element(LoadedValues { plane, values }: &LoadedValues, index: &[u64]) -> Option<String> {
    let [row, column] = plane.find_position(index)?;
    let value = values.get((row * plane.extent()[1] + column) as usize)?;
    Some(format!("{} = {}", format_list(index), format_exact_value(value)))
}

fn render_rows(
    layout: &GridLayout,
    values: &[Value],
    selected_index: Option<&[u64]>,
    slice: SliceState,
) -> AnyView {
    let [row_axis, column_axis] = layout.plane.axes();
    let [_, column_count] = layout.extent();
    let compute_index = |cell: GridCell| layout.plane.compute_index(layout.compute_position(cell));
    let render_column_header = |column: u64| {
        let label = if layout.is_wrapped() {
            Some(format!("+{column}"))
        } else {
            column_axis.map(|axis| compute_index([0, column])[axis].to_string())
        };
        view! { <th scope="col">{label}</th> }
    };
    let render_row = |(row_values, row): (&[Value], u64)| {
        // The label of a wrapped row is the index of its first element.
        let label = row_axis.or(column_axis).map_or(0, |axis| compute_index([row, 0])[axis]);
        let cells = row_values.iter().zip(0..).map(|(value, column)| {
            let index = compute_index([row, column]);
            let is_selected = selected_index == Some(index.as_slice());
            render_value_cell(value, index, is_selected, slice)
        });
        view! { <tr><th scope="row">{label}</th>{cells.collect_view()}</tr> }
    };
    view! {
        <thead><tr><td />{(0..column_count).map(render_column_header).collect_view()}</tr></thead>
        <tbody>
            {values.chunks(column_count as usize).zip(0..).map(render_row).collect_view()}
        </tbody>
    }
    .into_any()
}

fn render_value_cell(
    value: &Value,
    index: Vec<u64>,
    is_selected: bool,
    slice: SliceState,
) -> AnyView {
    let class =
        if let Value::Float(Float(number)) = value { get_number_class(*number) } else { "" };
    let on_click = move |_| {
        let plane = slice.plane.get();
        slice.replace_plane(&plane, plane.find_position(&index));
    };
    view! {
        <td
            class=format!("number {class}")
            aria-selected=is_selected.to_string()
            title=format_exact_value(value)
            on:click=on_click
        >
            {value.format_cell(Float::format_brief)}
        </td>
    }
    .into_any()
}
