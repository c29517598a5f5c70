//! Displays the charts of dump-chart: a [`Plot`] inserts the SVG of a [`Chart`] unmodified.

mod plot;
mod standalone_axis;

pub use dump_chart::{
    AxisPlacement, Chart, ChartAxis, ChartColor, Domain, Point, PointId, ReferenceLine, Scale,
    Series, SeriesStyle, Tick,
};
pub use plot::Plot;
pub use standalone_axis::render_standalone_axis;
