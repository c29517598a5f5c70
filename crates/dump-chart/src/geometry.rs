//! Fits a chart's axes to its data and size. Lengths are in pixels.

use crate::axes::PixelSize;
use crate::axes::{Axes, CHARACTER_WIDTH, TEXT_LINE_HEIGHT, TICK_LENGTH};
use crate::coordinate::{AxisCoordinate, NON_FINITE_ROW_HEIGHT, Tick};
use crate::format::{format_count, format_distinct_numbers};
use crate::label_placement::{LabelPlacement, LabelRequest, place_labels};
use crate::model::{Chart, ChartAxis, ReferenceLine};
use crate::scale::{Domain, Scale};

const X_LABEL_HEIGHT: i32 = 35;
/// Half of the widest label of the x axis.
const RIGHT_MARGIN: i32 = 16;
/// A lower bound keeps the y axis from moving whenever the data changes.
const MIN_Y_LABEL_CHARS: usize = 5;
const MIN_X_TICK_SPACING: f64 = 60.0;
const MIN_Y_TICK_SPACING: f64 = 17.0;
/// Separates the outermost points from the axes and from the rows above the data.
const DATA_PADDING: i32 = 8;
/// Zero lies on the x axis of a log scale, this far below the smallest positive value.
const LOG_ZERO_PADDING: i32 = 16;
pub(crate) const LABEL_ROW_HEIGHT: i32 = 13;
/// The gap between a reference line and its label.
pub(crate) const LABEL_GAP: i32 = 4;

/// From the top, the plot area has the rows for NaN and Inf, the rows for the labels of reference
/// lines, and the finite data.
pub(crate) struct ChartGeometry {
    pub axes: Axes,
    /// Zero if every point is finite.
    pub non_finite_height: i32,
    /// The y coordinate of the bottom of the lowest label row.
    pub labels_bottom: i32,
    /// For each reference line.
    pub label_placements: Vec<Option<LabelPlacement>>,
}

impl ChartGeometry {
    pub fn new(chart: &Chart, size: PixelSize) -> Self {
        let is_finite = chart.iter_points().all(|point| point.y.is_finite());
        let non_finite_height = if is_finite { 0 } else { 2 * NON_FINITE_ROW_HEIGHT };
        let x_domain = fit_x_domain(chart);
        // The y axis depends on the label rows, so the labels are placed for its minimum width.
        let min_margins = compute_y_label_width(&[], &chart.y_axis.title) + RIGHT_MARGIN;
        let label_placements =
            place_reference_labels(chart, x_domain, size.width - f64::from(min_margins));
        let label_row_count =
            label_placements.iter().flatten().map(|label| label.row + 1).max().unwrap_or(0);
        let labels_bottom = non_finite_height + label_row_count as i32 * LABEL_ROW_HEIGHT;
        let y = fit_y_coordinate(
            chart,
            size.height - f64::from(X_LABEL_HEIGHT),
            labels_bottom + DATA_PADDING,
        );
        let y_label_width = compute_y_label_width(&y.ticks, &chart.y_axis.title);
        let plot_width = size.width - f64::from(y_label_width + RIGHT_MARGIN);
        let x = AxisCoordinate {
            domain: x_domain,
            ticks: compute_axis_ticks(&chart.x_axis, x_domain, plot_width / MIN_X_TICK_SPACING),
            start_padding: DATA_PADDING,
            end_padding: DATA_PADDING,
        };
        let axes = Axes {
            x,
            y,
            x_title: chart.x_axis.title.clone(),
            y_title: chart.y_axis.title.clone(),
            x_label_height: X_LABEL_HEIGHT,
            y_label_width,
            right_margin: RIGHT_MARGIN,
            has_grid: true,
            ..Axes::default()
        };
        Self { axes, non_finite_height, labels_bottom, label_placements }
    }
}

fn place_reference_labels(
    chart: &Chart,
    x_domain: Domain,
    plot_width: f64,
) -> Vec<Option<LabelPlacement>> {
    let create_request = |line: &ReferenceLine| {
        if line.label.is_empty() {
            return None;
        }
        let width = estimate_text_width(&line.label) + f64::from(2 * LABEL_GAP);
        Some(LabelRequest { x: x_domain.normalize(line.x) * plot_width, width })
    };
    let requests: Vec<_> = chart.reference_lines.iter().map(create_request).collect();
    place_labels(&requests, plot_width)
}

/// Counts a non-ASCII character twice, because a Chinese character is about twice as wide.
fn estimate_text_width(text: &str) -> f64 {
    let column_counts = text.chars().map(|character| if character.is_ascii() { 1.0 } else { 2.0 });
    column_counts.sum::<f64>() * CHARACTER_WIDTH
}

fn fit_x_domain(chart: &Chart) -> Domain {
    let values = chart
        .iter_points()
        .flat_map(|point| [point.x, point.x_end])
        .chain(chart.reference_lines.iter().map(|line| line.x))
        .chain(chart.x_axis.included_values.iter().copied());
    Domain::from_values(chart.x_axis.scale, values)
}

fn fit_y_coordinate(chart: &Chart, height: f64, end_padding: i32) -> AxisCoordinate {
    let mut scale = chart.y_axis.scale;
    // A log scale would draw a negative value as its magnitude.
    if scale == Scale::Log && chart.iter_points().any(|point| point.y.is_finite() && point.y < 0.0)
    {
        scale = Scale::Symlog;
    }
    let is_log = scale == Scale::Log;
    let has_bars = chart.series.iter().any(|series| series.style.is_bars());
    let has_log_zero = is_log && !has_bars && chart.iter_points().any(|point| point.y == 0.0);
    let mut included_values = chart.y_axis.included_values.clone();
    let mut start_padding = DATA_PADDING;
    if has_bars {
        // On a log scale, a baseline below 1 makes a count of 1 visible.
        included_values.push(if is_log { 0.5 } else { 0.0 });
        start_padding = 0;
    } else if has_log_zero {
        start_padding = LOG_ZERO_PADDING;
    }
    let values = chart.iter_points().map(|point| point.y).chain(included_values);
    let domain = Domain::from_values(scale, values);
    let data_height = height - f64::from(start_padding + end_padding);
    let mut ticks = compute_axis_ticks(&chart.y_axis, domain, data_height / MIN_Y_TICK_SPACING);
    if has_log_zero {
        ticks.push(Tick { value: 0.0, label: "0".to_owned() });
    }
    AxisCoordinate { domain, ticks, start_padding, end_padding }
}

fn compute_axis_ticks(axis: &ChartAxis, domain: Domain, max_count: f64) -> Vec<Tick> {
    let mut values = domain.compute_ticks(max_count as usize);
    let labels = if axis.is_integer {
        values.retain(|value| value.fract() == 0.0);
        values.iter().map(|&value| format_count(value as u64)).collect()
    } else {
        format_distinct_numbers(&values)
    };
    values.into_iter().zip(labels).map(|(value, label)| Tick { value, label }).collect()
}

fn compute_y_label_width(ticks: &[Tick], title: &str) -> i32 {
    let label_chars = ticks.iter().map(|tick| tick.label.len()).fold(MIN_Y_LABEL_CHARS, usize::max);
    let title_width = if title.is_empty() { 0 } else { TEXT_LINE_HEIGHT };
    title_width + (label_chars as f64 * CHARACTER_WIDTH).ceil() as i32 + 2 * TICK_LENGTH
}
