//! The heat map of a slice.

use super::axis_controls::render_axis_controls;
use super::plane::Plane;
use super::state::SliceState;
use crate::api_client::ApiResource;
use crate::components::heat_map::{HeatMap, Palette, SlicePosition};
use crate::components::load_state::render_with_load_state;
use crate::components::severity::{Severity, render_notice};
use crate::i18n::t;
use dump_api::TileQuery;
use dump_core::values::{Axis, Tile};
use leptos::prelude::*;
use std::sync::Arc;

/// Renders the axis controls, the error of an invalid slice, and the heat map of `tile`.
pub fn render_slice_heat_map(
    tile: ApiResource<Tile>,
    slice: SliceState,
    palette: Signal<Palette>,
) -> AnyView {
    // The axes belong to the displayed tile, which lags behind `slice` during a request.
    let tile_plane = Memo::new(move |_| {
        slice.plane.read().with_slice(&tile.decode_response_query::<TileQuery>().slice)
    });
    let format_offset = Callback::new(move |(dimension, offset): (usize, u64)| {
        if let Some(plane) = &*tile_plane.read()
            && let Some(axis) = plane.axes()[dimension]
        {
            return plane.selection.0[axis].get_index(offset).to_string();
        }
        String::new()
    });
    let on_select = Callback::new(move |position| {
        if let Some(plane) = tile_plane.get() {
            slice.replace_plane(&plane, Some(position));
        }
    });
    let on_zoom = Callback::new(move |[first, last]: [SlicePosition; 2]| {
        if let Some(plane) = tile_plane.get() {
            slice.push_plane(&plane.crop(first, last));
        }
    });
    let selected_position = Signal::derive(move || {
        if tile_plane.get()? == slice.plane.get() { slice.selected_position.get() } else { None }
    });
    let is_transposed =
        Memo::new(move |_| tile_plane.read().as_ref().is_some_and(Plane::is_column_major));
    let oriented_tile = Memo::new_with_compare(
        move |_| {
            let tile = tile.get()?;
            Some(if is_transposed.get() { Arc::new(tile.transpose()) } else { tile })
        },
        |_, _| true,
    );
    let boundaries = Signal::derive(move || {
        [0, 1].map(|dimension| {
            let plane = tile_plane.get();
            let list_offsets = |plane: Plane| {
                let axis = plane.axes()[dimension]?;
                Some(list_boundary_offsets(
                    plane.selection.0[axis],
                    slice.boundaries.read_value().get(axis)?,
                ))
            };
            plane.and_then(list_offsets).unwrap_or_default()
        })
    });
    let heat_map = view! {
        <HeatMap
            label=t!("Heat map of the slice")
            tile=oriented_tile
            palette
            format_offset
            is_transposed
            boundaries
            selected_position
            on_select
            on_zoom
        />
    };
    let error = move || Some(render_notice(Severity::Warning, slice.error.get()?));
    view! {
        {render_axis_controls(slice)}
        <div role="status">{error}</div>
        {render_with_load_state(tile, heat_map.into_any())}
    }
    .into_any()
}

/// Returns the offsets in the slice `axis` whose elements lie across one of `boundaries` from
/// their predecessors.
fn list_boundary_offsets(axis: Axis, boundaries: &[u64]) -> Vec<u64> {
    let find_offset = |&boundary: &u64| {
        let distance = match axis.step {
            1.. => boundary.checked_sub(axis.start)?,
            _ => (axis.start + 1).checked_sub(boundary)?,
        };
        Some(distance.div_ceil(axis.step.unsigned_abs()))
    };
    boundaries
        .iter()
        .filter_map(find_offset)
        .filter(|offset| (1..axis.len).contains(offset))
        .collect()
}
