//! The data series of a chart.

use crate::color::ChartColor;
use dump_api::{Float, TrendLine};
use dump_core::values::Histogram;
use itertools::Itertools;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SeriesStyle {
    Line,
    Dots,
    Rings,
    Diamonds,
    Bars,
    /// Unfilled bars, to overlay other bars.
    OutlinedBars,
}

impl SeriesStyle {
    pub fn is_bars(self) -> bool {
        matches!(self, Self::Bars | Self::OutlinedBars)
    }

    pub fn legend_symbol(self) -> &'static str {
        match self {
            Self::Line => "━",
            Self::Dots => "●",
            Self::Rings => "○",
            Self::Diamonds => "◆",
            Self::Bars => "■",
            Self::OutlinedBars => "□",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    pub x: f64,
    /// The right edge of a bar. For other styles it equals `x`.
    pub x_end: f64,
    /// A non-finite value is drawn as a marker above the finite values, and interrupts a line.
    pub y: f64,
    /// The title of the tooltip. If it is empty, the series' name is used.
    pub label: String,
}

impl Point {
    pub fn new(x: f64, y: f64) -> Self {
        Self { x, x_end: x, y, label: String::new() }
    }

    pub fn with_label(self, label: &str) -> Self {
        Self { label: label.to_owned(), ..self }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    pub name: String,
    pub style: SeriesStyle,
    pub color: ChartColor,
    pub points: Vec<Point>,
}

impl Series {
    /// Returns a series with one bar for each bin.
    pub fn from_histogram(name: String, color: ChartColor, histogram: &Histogram) -> Self {
        let bins = histogram.edges.array_windows().zip(&histogram.counts);
        let points =
            bins.map(|(&[x, x_end], &count)| Point { x_end, ..Point::new(x, count as f64) });
        Self { name, style: SeriesStyle::Bars, color, points: points.collect() }
    }

    /// Returns one or two series. An iteration with no finite value interrupts the line. One that
    /// also has finite values gets its non-finite marker from the second series.
    pub fn from_trend_line(name: String, color: ChartColor, line: &TrendLine) -> Vec<Self> {
        let create_point =
            |&(iteration, Float(value)): &(u32, Float)| Point::new(iteration.into(), value);
        let (markers, gaps): (Vec<_>, Vec<_>) =
            line.non_finite.iter().partition(|(iteration, _)| line.has_finite_value(*iteration));
        let points = line
            .points
            .iter()
            .merge_by(gaps, |left, right| left.0 <= right.0)
            .map(create_point)
            .collect();
        let mut series = vec![Self { name: name.clone(), style: SeriesStyle::Line, color, points }];
        if !markers.is_empty() {
            let points = markers.into_iter().map(create_point).collect();
            series.push(Self { name, style: SeriesStyle::Dots, color, points });
        }
        series
    }

    pub(crate) fn has_legend_entry(&self) -> bool {
        !self.name.is_empty() && !self.points.is_empty() && self.color != ChartColor::Faint
    }
}
