//! Point markers, merged into one SVG path for each shape and colour. Plotters would emit one
//! element for each point, which takes a browser longer than the rest of the screen.

use crate::color::ChartColor;
use std::fmt::Write;

/// An `(x, y)` offset from the top left corner of a chart.
pub type Pixel = (i32, i32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum MarkerShape {
    Dot,
    /// Replaces `Dot` in a large series, because it has no curves and is faster to paint.
    Square,
    Ring,
    Diamond,
    Cross,
    TriangleUp,
    TriangleDown,
}

impl MarkerShape {
    /// The outline in SVG path syntax, relative to the point.
    fn path_data(self) -> &'static str {
        match self {
            Self::Dot => "m-2 0a2 2 0 0 0 4 0a2 2 0 0 0 -4 0",
            Self::Square => "m-1 -1h3v3h-3z",
            Self::Ring => "m-3 0a3 3 0 0 0 6 0a3 3 0 0 0 -6 0",
            Self::Diamond => "m-5 0l5 -5l5 5l-5 5z",
            Self::Cross => "m-3 -3l6 6m0 -6l-6 6",
            Self::TriangleUp => "m-4 3h8l-4 -6z",
            Self::TriangleDown => "m-4 -3h8l-4 6z",
        }
    }

    fn css_class(self) -> &'static str {
        match self {
            Self::Dot | Self::Diamond | Self::TriangleUp | Self::TriangleDown => "filled",
            Self::Square => "filled crisp",
            Self::Ring => "outlined",
            Self::Cross => "outlined bold",
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct MarkerGroup {
    pub(crate) shape: MarkerShape,
    pub color: ChartColor,
    pub(crate) pixels: Vec<Pixel>,
}

impl MarkerGroup {
    pub fn get_css_class(&self) -> &'static str {
        self.shape.css_class()
    }

    /// Formats all markers in SVG path syntax.
    pub fn format_path_data(&self) -> String {
        let mut path_data = String::new();
        for (x, y) in &self.pixels {
            _ = write!(path_data, "M{x} {y}{}", self.shape.path_data());
        }
        path_data
    }
}

#[derive(Default)]
pub struct MarkerLayer {
    pub groups: Vec<MarkerGroup>,
}

impl MarkerLayer {
    pub(crate) fn add_marker(&mut self, shape: MarkerShape, color: ChartColor, pixel: Pixel) {
        match self.groups.iter_mut().find(|group| group.shape == shape && group.color == color) {
            Some(group) => group.pixels.push(pixel),
            None => self.groups.push(MarkerGroup { shape, color, pixels: vec![pixel] }),
        }
    }

    /// Keeps one of each set of coincident markers, which many ranks produce.
    pub(crate) fn remove_duplicates(&mut self) {
        for group in &mut self.groups {
            group.pixels.sort_unstable();
            group.pixels.dedup();
        }
    }
}
