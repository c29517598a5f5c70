//! A two-dimensional slice of a tensor as a heat map, with the controls that select it.

mod axis_controls;
mod controls;
mod plane;
mod slice_heat_map;
mod state;

pub use axis_controls::render_transpose_checkbox;
pub use controls::{render_slice_field, render_zoom_buttons};
pub use plane::{Plane, center_window, parse_element_index};
pub use slice_heat_map::render_slice_heat_map;
pub use state::SliceState;
