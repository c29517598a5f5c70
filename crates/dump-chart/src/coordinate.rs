//! A plotters coordinate over a [`Domain`]. Plotters' own float coordinates loop forever if
//! `max - min` overflows, have no symlog scale, and map NaN and Inf as if they were finite.

use crate::scale::{Domain, Scale};
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use std::ops::Range;

/// The height of the row for NaN markers, and of the row for Inf markers below it.
pub(crate) const NON_FINITE_ROW_HEIGHT: i32 = 12;

#[derive(Clone, Debug, PartialEq)]
pub struct Tick {
    pub value: f64,
    pub label: String,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct AxisCoordinate {
    pub domain: Domain,
    pub ticks: Vec<Tick>,
    /// The pixels between the start of the axis and the domain's minimum. On a log scale, zero
    /// maps to the start of the axis.
    pub start_padding: i32,
    /// The pixels between the domain's maximum and the end of the axis. The rows for non-finite
    /// values are at the end, inside this padding.
    pub end_padding: i32,
}

impl Ranged for AxisCoordinate {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, &value: &f64, (start, end): (i32, i32)) -> i32 {
        let direction = (end - start).signum();
        if value.is_nan() {
            return end - direction * NON_FINITE_ROW_HEIGHT / 2;
        }
        if value.is_infinite() {
            return end - direction * NON_FINITE_ROW_HEIGHT * 3 / 2;
        }
        if value == 0.0 && self.domain.scale == Scale::Log {
            return start;
        }
        let min_pixel = start + direction * self.start_padding;
        let max_pixel = end - direction * self.end_padding;
        min_pixel + (self.domain.normalize(value) * f64::from(max_pixel - min_pixel)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        // There are no minor grid lines.
        if hint.weight().allow_light_points() {
            return Vec::new();
        }
        self.ticks.iter().map(|tick| tick.value).collect()
    }

    fn range(&self) -> Range<f64> {
        self.domain.min..self.domain.max
    }
}

impl ValueFormatter<f64> for AxisCoordinate {
    fn format_ext(&self, value: &f64) -> String {
        // Comparing bits makes NaN equal to itself.
        let tick = self.ticks.iter().find(|tick| tick.value.to_bits() == value.to_bits());
        tick.map(|tick| tick.label.clone()).unwrap_or_default()
    }
}
