//! The controls that select a slice's axes, and its offset along each axis.

use super::plane::Plane;
use super::state::SliceState;
use crate::components::controls::{render_checkbox, render_select, render_slider};
use crate::i18n::t;
use itertools::Itertools;
use leptos::prelude::*;

pub(super) fn render_axis_controls(slice: SliceState) -> AnyView {
    let axes = slice.plane.read_untracked().list_non_singleton_axes();
    let mut controls = Vec::new();
    if axes.len() > 2 {
        controls.push(render_axes_select(slice, axes.clone()));
    }
    controls.extend(axes.into_iter().map(|axis| render_offset_slider(slice, axis)));
    view! { <div class="toolbar">{controls}</div> }.into_any()
}

/// Renders nothing unless the tensor has two axes that are longer than 1.
pub fn render_transpose_checkbox(slice: SliceState) -> Option<AnyView> {
    if slice.plane.read_untracked().list_non_singleton_axes().len() < 2 {
        return None;
    }
    let is_transposed = Signal::derive(move || slice.plane.read().transposed);
    let on_change = move |transposed| slice.push_plane(&Plane { transposed, ..slice.plane.get() });
    Some(render_checkbox(t!("Transpose"), is_transposed, on_change))
}

fn render_axes_select(slice: SliceState, axes: Vec<usize>) -> AnyView {
    let get_options = move || {
        let is_transposed = slice.plane.read().transposed;
        let create_option = |[earlier, later]: [usize; 2]| {
            let (rows, columns) = if is_transposed { (later, earlier) } else { (earlier, later) };
            let label = t!("%{down} down, %{across} across", down = rows, across = columns);
            ([Some(rows), Some(columns)], label)
        };
        axes.iter().copied().array_combinations().map(create_option).collect()
    };
    let on_change = move |axes: [Option<usize>; 2]| {
        let axes = axes.into_iter().flatten().collect_vec();
        let index = slice.compute_center_index();
        slice.push_plane(&Plane::from_axes(&slice.plane.get().shape, &axes, &index));
    };
    let selected_axes = Signal::derive(move || slice.plane.read().axes());
    render_select(t!("Axes"), get_options, selected_axes, on_change)
}

/// Renders a slider for the index on `axis`, or for the start of its range if that can move.
fn render_offset_slider(slice: SliceState, axis: usize) -> AnyView {
    let offset_count = Memo::new(move |_| {
        let plane = slice.plane.read();
        let range = plane.selection.0[axis];
        if range.step == 1 { plane.shape[axis] - range.len + 1 } else { 1 }
    });
    let offset = Signal::derive(move || slice.plane.read().selection.0[axis].start);
    let on_change = Callback::new(move |offset: u64| {
        let mut plane = slice.plane.get();
        plane.selection.0[axis].start = offset.min(offset_count.get() - 1);
        slice.replace_plane(&plane, slice.selected_position.get());
    });
    let slider = move || {
        if offset_count.get() < 2 {
            return None;
        }
        Some(render_slider(t!("Axis %{axis}", axis), offset_count.get(), offset, on_change))
    };
    slider.into_any()
}
