//! A tile as an image, with axes, a colour bar and a legend of non-finite values.

mod canvas;
mod cells;
mod color_map;
mod legend;
mod non_finite;
mod overlay;
mod palette;
mod view;

pub use cells::SlicePosition;
pub use palette::{ColorScheme, Palette, render_palette_controls};
pub use view::{HEAT_MAP_MAX_CELLS, HeatMap};
