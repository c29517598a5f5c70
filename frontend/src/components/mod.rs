//! The views that screens are composed of. A `render_*` function returns an `AnyView`, because
//! type erasure keeps the wasm small.
//!
//! | Purpose | Items |
//! |---|---|
//! | Loading and error states | [`render_resource`], [`render_with_load_state`] |
//! | Panels | [`Card`], [`render_empty_state`], [`render_notice`], [`render_properties`] |
//! | Input | [`render_select`], [`render_checkbox`], [`render_text_field`], [`render_slider`] |
//! | Tables | [`PagedTable`], [`TableSource`], [`TableColumn`] |
//! | Charts | [`Plot`], [`Chart`], [`HeatMap`] |
//! | Values and names | [`render_number`], [`render_name`], [`render_tensor_link`] |

mod buttons;
mod chart;
mod controls;
mod file_errors;
mod heat_map;
mod links;
mod load_state;
mod mismatch;
mod names;
mod numbers;
mod panels;
mod rule_violations;
mod run_select;
mod run_status;
mod severity;
mod static_table;
mod table;
mod tensor_slice;
mod text;

pub use buttons::*;
pub use chart::*;
pub use controls::*;
pub use file_errors::*;
pub use heat_map::*;
pub use links::*;
pub use load_state::*;
pub use mismatch::*;
pub use names::*;
pub use numbers::*;
pub use panels::*;
pub use rule_violations::*;
pub use run_select::*;
pub use run_status::*;
pub use severity::*;
pub use static_table::*;
pub use table::*;
pub use tensor_slice::*;
pub use text::*;
