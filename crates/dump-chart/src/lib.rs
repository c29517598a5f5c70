//! Line, scatter and bar charts, and the axes of heat maps, for the dashboard and the HTML reports.
//!
//! A [`Chart`] is plain data. [`draw_chart`] has plotters draw its axes, grid, labels, lines and
//! bars to SVG, and `color` explains how CSS themes that. [`error_charts`] and [`training_charts`]
//! build the charts that both a screen and a report show.
//!
//! This crate does not know the DOM, HTTP or translations, and it builds for WebAssembly.

mod axes;
mod color;
mod coordinate;
mod drawing;
pub mod error_charts;
pub mod format;
mod geometry;
mod label_placement;
mod markers;
mod model;
mod scale;
mod series;
mod standalone_axis;
pub mod training_charts;

pub use axes::PixelSize;
pub use color::ChartColor;
pub use coordinate::Tick;
pub use drawing::{ChartDrawing, draw_chart};
pub use markers::{MarkerGroup, MarkerLayer, Pixel};
pub use model::{Chart, ChartAxis, PointId, ReferenceLine, Translate};
pub use scale::{Domain, Scale};
pub use series::{Point, Series, SeriesStyle};
pub use standalone_axis::{AxisPlacement, draw_standalone_axis};
