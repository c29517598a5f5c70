//! The description of a chart.

use crate::color::ChartColor;
use crate::format::{format_count, format_distinct_numbers, format_number};
use crate::scale::Scale;
use crate::series::{Point, Series};
use dump_core::Message;
use itertools::Itertools;

/// Renders a message in the language of the chart.
pub type Translate<'a> = &'a dyn Fn(&Message) -> String;

/// A labelled vertical line, such as a dtype's limit or the first divergence.
#[derive(Clone, Debug, PartialEq)]
pub struct ReferenceLine {
    pub x: f64,
    pub label: String,
    pub color: ChartColor,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChartAxis {
    pub title: String,
    pub scale: Scale,
    /// Whether ticks are restricted to integers.
    pub is_integer: bool,
    /// Values that the axis covers in addition to the data.
    pub included_values: Vec<f64>,
}

impl ChartAxis {
    pub fn new(title: String, scale: Scale) -> Self {
        Self { title, scale, ..Self::default() }
    }

    /// Returns a linear axis for iterations, indices or counts.
    pub fn new_integer(title: String) -> Self {
        Self { title, is_integer: true, ..Self::default() }
    }

    fn format_value(&self, value: f64) -> String {
        if self.is_integer { format_count(value as u64) } else { format_number(value) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PointId {
    pub series_index: usize,
    pub point_index: usize,
}

/// The axes cover the finite points and the reference lines.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chart {
    pub x_axis: ChartAxis,
    pub y_axis: ChartAxis,
    pub series: Vec<Series>,
    pub reference_lines: Vec<ReferenceLine>,
}

impl Chart {
    pub fn get_point(&self, id: PointId) -> Option<&Point> {
        self.series.get(id.series_index)?.points.get(id.point_index)
    }

    pub fn iter_points(&self) -> impl Iterator<Item = &Point> {
        self.series.iter().flat_map(|series| &series.points)
    }

    /// Iterates over the series that the legend lists.
    pub fn iter_legend_entries(&self) -> impl Iterator<Item = &Series> {
        let listed_series = self.series.iter().filter(|series| series.has_legend_entry());
        listed_series.dedup_by(|left, right| left.name == right.name)
    }

    pub fn format_tooltip(&self, id: PointId) -> Option<String> {
        let point = self.get_point(id)?;
        let series = &self.series[id.series_index];
        let (title, key) = if !point.label.is_empty() {
            (&point.label, series.name.clone())
        } else if series.style.is_bars() {
            (&series.name, format_distinct_numbers(&[point.x, point.x_end]).join(" … "))
        } else {
            (&series.name, format!("{} {}", self.x_axis.title, self.x_axis.format_value(point.x)))
        };
        let value = self.y_axis.format_value(point.y);
        let detail = if key.is_empty() { value } else { format!("{key}: {value}") };
        Some(format!("{title}\n{detail}").trim_start().to_owned())
    }
}
