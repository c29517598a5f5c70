//! Draws a chart with plotters.

use crate::axes::PixelSize;
use crate::axes::{Axes, DrawResult, Projection, SvgArea, create_text_style, draw_svg};
use crate::color::ChartColor;
use crate::coordinate::{AxisCoordinate, Tick};
use crate::geometry::{ChartGeometry, LABEL_GAP, LABEL_ROW_HEIGHT};
use crate::label_placement::LabelPlacement;
use crate::markers::{MarkerLayer, MarkerShape, Pixel};
use crate::model::{Chart, ReferenceLine};
use crate::series::{Point, Series, SeriesStyle};
use itertools::Itertools;
use plotters::coord::CoordTranslate;
use plotters::element::{PathElement, Rectangle};
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{Color, ShapeStyle};

/// A line with more points has no dots.
const MAX_DOTTED_LINE_POINTS: usize = 64;
/// A series with more points has square markers instead of round ones.
const MAX_ROUND_MARKERS: usize = 500;
/// The width of the only bar of a constant tensor's histogram, whose bin has no width.
const CONSTANT_BAR_WIDTH: i32 = 24;
/// Keeps a bin with one element among millions visible.
const MIN_BAR_HEIGHT: i32 = 2;
const BAR_OPACITY: f64 = 0.75;

#[derive(Default)]
pub struct ChartDrawing {
    /// The markup from plotters.
    pub svg: String,
    pub markers: MarkerLayer,
    /// The position of each point of each series. For a bar, it is the middle of the top edge.
    pub point_pixels: Vec<Vec<Pixel>>,
}

pub fn draw_chart(chart: &Chart, size: PixelSize) -> ChartDrawing {
    // Plotters' SVG backend returns errors only when it writes to a file.
    try_draw_chart(chart, size).unwrap_or_default()
}

fn try_draw_chart(chart: &Chart, size: PixelSize) -> DrawResult<ChartDrawing> {
    let geometry = ChartGeometry::new(chart, size);
    let (svg, (markers, point_pixels)) = draw_svg(size, |area| {
        let projection = geometry.axes.draw(area)?;
        if geometry.non_finite_height > 0 {
            draw_non_finite_labels(area, &geometry.axes)?;
        }
        let mut painter = ChartPainter { area, projection, markers: MarkerLayer::default() };
        let mut point_pixels = Vec::new();
        for series in &chart.series {
            point_pixels.push(painter.draw_series(series)?);
        }
        for (line, &placement) in chart.reference_lines.iter().zip(&geometry.label_placements) {
            painter.draw_reference_line(line, placement, geometry.labels_bottom)?;
        }
        painter.markers.remove_duplicates();
        Ok((painter.markers, point_pixels))
    })?;
    Ok(ChartDrawing { svg, markers, point_pixels })
}

/// Labels the rows for NaN and Inf. Plotters has one label colour for an axis, so each label is
/// drawn as an axis of its own.
fn draw_non_finite_labels(area: &SvgArea<'_>, axes: &Axes) -> DrawResult {
    for (value, label, label_color) in
        [(f64::NAN, "NaN", ChartColor::Nan), (f64::INFINITY, "Inf", ChartColor::Inf)]
    {
        let ticks = vec![Tick { value, label: label.to_owned() }];
        let Axes { x_label_height, y_label_width, right_margin, .. } = *axes;
        let y = AxisCoordinate { ticks, ..AxisCoordinate::default() };
        Axes { y, x_label_height, y_label_width, right_margin, label_color, ..Axes::default() }
            .draw(area)?;
    }
    Ok(())
}

struct ChartPainter<'a, 'svg> {
    area: &'a SvgArea<'svg>,
    projection: Projection,
    markers: MarkerLayer,
}

impl ChartPainter<'_, '_> {
    /// The y coordinate of the x axis.
    fn baseline(&self) -> i32 {
        self.projection.get_y_axis_pixel_range().end + 1
    }

    fn project_point(&self, point: &Point) -> Pixel {
        let (left, y) = self.projection.translate(&(point.x, point.y));
        if point.x_end == point.x {
            return (left, y);
        }
        let (right, _) = self.projection.translate(&(point.x_end, point.y));
        (left.midpoint(right), y)
    }

    /// Returns the position of each point.
    fn draw_series(&mut self, series: &Series) -> DrawResult<Vec<Pixel>> {
        let pixels = series.points.iter().map(|point| self.project_point(point)).collect_vec();
        let color = series.color.to_rgb();
        match series.style {
            SeriesStyle::Line => self.draw_line(series, &pixels)?,
            SeriesStyle::Bars => self.draw_bars(series, color.mix(BAR_OPACITY).filled())?,
            SeriesStyle::OutlinedBars => self.draw_bars(series, color.stroke_width(1))?,
            SeriesStyle::Dots | SeriesStyle::Rings | SeriesStyle::Diamonds => {}
        }
        for (point, &pixel) in series.points.iter().zip(&pixels) {
            if let Some((shape, color)) = select_marker(series, point.y) {
                self.markers.add_marker(shape, color, pixel);
            }
        }
        Ok(pixels)
    }

    /// Draws one segment for each run of finite points.
    fn draw_line(&mut self, series: &Series, pixels: &[Pixel]) -> DrawResult {
        let mut start = 0;
        for segment in series.points.split(|point| !point.y.is_finite()) {
            match &pixels[start..start + segment.len()] {
                [] => {}
                &[pixel] => self.markers.add_marker(MarkerShape::Dot, series.color, pixel),
                path => self
                    .area
                    .draw(&PathElement::new(path, series.color.to_rgb().stroke_width(2)))?,
            }
            start += segment.len() + 1;
        }
        Ok(())
    }

    fn draw_bars(&self, series: &Series, style: ShapeStyle) -> DrawResult {
        for point in series.points.iter().filter(|point| point.y.is_finite() && point.y != 0.0) {
            let (mut left, top) = self.projection.translate(&(point.x, point.y));
            let (mut right, _) = self.projection.translate(&(point.x_end, point.y));
            if point.x == point.x_end {
                left -= CONSTANT_BAR_WIDTH / 2;
                right += CONSTANT_BAR_WIDTH / 2;
            }
            // Adjacent bars have a gap of one pixel, and a bar is at least one pixel wide.
            let right = (right - 1).max(left + 1);
            let top = top.min(self.baseline() - MIN_BAR_HEIGHT);
            self.area.draw(&Rectangle::new([(left, top), (right, self.baseline())], style))?;
        }
        Ok(())
    }

    fn draw_reference_line(
        &self,
        line: &ReferenceLine,
        placement: Option<LabelPlacement>,
        labels_bottom: i32,
    ) -> DrawResult {
        let (x, _) = self.projection.translate(&(line.x, 0.0));
        let top =
            labels_bottom - placement.map_or(0, |label| label.row as i32 + 1) * LABEL_ROW_HEIGHT;
        self.area.draw(&PathElement::new([(x, top), (x, self.baseline())], line.color.to_rgb()))?;
        let Some(placement) = placement else { return Ok(()) };
        let (anchor, label_x) = if placement.is_left_of_line {
            (HPos::Right, x - LABEL_GAP)
        } else {
            (HPos::Left, x + LABEL_GAP)
        };
        let style = create_text_style(line.color).pos(Pos::new(anchor, VPos::Center));
        self.area.draw_text(&line.label, &style, (label_x, top + LABEL_ROW_HEIGHT / 2))
    }
}

/// Returns the marker for a point of `series` with the value `y`, if it has one.
fn select_marker(series: &Series, y: f64) -> Option<(MarkerShape, ChartColor)> {
    if y.is_nan() {
        return Some((MarkerShape::Cross, ChartColor::Nan));
    }
    if y.is_infinite() {
        let shape = if y > 0.0 { MarkerShape::TriangleUp } else { MarkerShape::TriangleDown };
        return Some((shape, ChartColor::Inf));
    }
    let point_count = series.points.len();
    let shape = match series.style {
        SeriesStyle::Bars | SeriesStyle::OutlinedBars => return None,
        SeriesStyle::Line if point_count > MAX_DOTTED_LINE_POINTS => return None,
        SeriesStyle::Dots if point_count > MAX_ROUND_MARKERS => MarkerShape::Square,
        SeriesStyle::Line | SeriesStyle::Dots => MarkerShape::Dot,
        SeriesStyle::Rings => MarkerShape::Ring,
        SeriesStyle::Diamonds => MarkerShape::Diamond,
    };
    Some((shape, series.color))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ChartAxis;
    use crate::scale::Scale;
    use dump_core::values::Histogram;

    fn draw(chart: &Chart) -> ChartDrawing {
        try_draw_chart(chart, PixelSize { width: 400.0, height: 200.0 }).unwrap()
    }

    /// Returns a chart with one series, whose x values are the indices of `y_values`.
    fn create_chart(style: SeriesStyle, scale: Scale, y_values: &[f64]) -> Chart {
        let points = y_values.iter().zip(0..).map(|(&y, x)| Point::new(x.into(), y)).collect();
        Chart {
            x_axis: ChartAxis::new_integer("Iteration".to_owned()),
            y_axis: ChartAxis::new("Norm".to_owned(), scale),
            series: vec![Series {
                name: String::new(),
                style,
                color: ChartColor::Series(0),
                points,
            }],
            reference_lines: Vec::new(),
        }
    }

    fn extract_texts(svg: &str) -> Vec<&str> {
        let elements = svg.split("<text").skip(1);
        elements.map(|element| element.split(['>', '<']).nth(1).unwrap().trim()).collect()
    }

    #[test]
    fn axes_have_titles_ticks_and_labels_for_zero_and_non_finite_values() {
        let chart = create_chart(SeriesStyle::Dots, Scale::Log, &[0.0, 1.0, 100.0, f64::NAN]);
        let expected =
            ["Norm", "Iteration", "1", "10", "100", "0", "0", "1", "2", "3", "NaN", "Inf"];
        assert_eq!(extract_texts(&draw(&chart).svg), expected);
    }

    #[test]
    fn non_finite_values_are_above_and_log_zero_is_below_other_values() {
        let descending = [f64::NAN, f64::INFINITY, f64::MAX, 5e-324, 0.0];
        let drawing = draw(&create_chart(SeriesStyle::Dots, Scale::Log, &descending));
        let pixels = &drawing.point_pixels[0];
        assert!(pixels.is_sorted_by(|upper, lower| upper.1 + 8 < lower.1), "{pixels:?}");
    }

    #[test]
    fn log_axis_keeps_the_sign_of_negative_values() {
        for descending in [[100.0, 1.0, 0.0, -1.0, -100.0], [-0.1, -1.0, -10.0, -100.0, -1000.0]] {
            let drawing = draw(&create_chart(SeriesStyle::Dots, Scale::Log, &descending));
            let pixels = &drawing.point_pixels[0];
            assert!(pixels.is_sorted_by(|upper, lower| upper.1 < lower.1), "{pixels:?}");
            assert!(extract_texts(&drawing.svg).iter().any(|label| label.starts_with("-1")));
        }
    }

    #[test]
    fn non_finite_values_interrupt_a_line_and_get_markers() {
        let y_values = [1.0, 2.0, f64::NAN, 3.0, 4.0, f64::NEG_INFINITY];
        let drawing = draw(&create_chart(SeriesStyle::Line, Scale::Symlog, &y_values));
        assert_eq!(drawing.svg.matches(r##"stroke="#3B78CF""##).count(), 2);
        let counts = drawing.markers.groups.iter().map(|group| (group.shape, group.pixels.len()));
        let expected =
            [(MarkerShape::Dot, 4), (MarkerShape::Cross, 1), (MarkerShape::TriangleDown, 1)];
        assert_eq!(counts.collect_vec(), expected);
    }

    #[test]
    fn coincident_markers_are_drawn_once() {
        let mut chart = create_chart(SeriesStyle::Dots, Scale::Linear, &[1.0]);
        chart.series.push(chart.series[0].clone());
        assert_eq!(draw(&chart).markers.groups[0].pixels.len(), 1);
    }

    #[test]
    fn constant_and_extreme_histograms_have_a_bar_for_each_bin() {
        for edges in [vec![3.0, 3.0], vec![f64::MIN, 0.0, f64::MAX]] {
            let histogram = Histogram { counts: vec![1; edges.len() - 1], edges };
            let series =
                vec![Series::from_histogram(String::new(), ChartColor::Series(0), &histogram)];
            let svg = draw(&Chart { series, ..Chart::default() }).svg;
            assert_eq!(svg.matches("<rect").count(), histogram.counts.len());
        }
    }

    #[test]
    fn labels_are_escaped_and_no_inline_style_is_emitted() {
        let line = ReferenceLine { x: 0.0, label: "<b>\"".to_owned(), color: ChartColor::Muted };
        let svg = draw(&Chart { reference_lines: vec![line], ..Chart::default() }).svg;
        assert!(svg.contains("&lt;b&gt;&quot;"), "{svg}");
        // The Content-Security-Policy forbids inline styles.
        assert!(!svg.contains("style="), "{svg}");
    }
}
