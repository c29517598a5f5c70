//! Draws a pair of axes with plotters. Lengths are in pixels.

use crate::color::ChartColor;
use crate::coordinate::AxisCoordinate;
use plotters::backend::SVGBackend;
use plotters::chart::{ChartBuilder, LabelAreaPosition};
use plotters::coord::Shift;
use plotters::coord::cartesian::Cartesian2d;
use plotters::drawing::{DrawingArea, DrawingAreaErrorKind, IntoDrawingArea};
use plotters::style::{IntoFont, TextStyle};

/// Plotters divides the size by 1.24 for SVG, which gives 11 px.
const FONT_SIZE: f64 = 13.64;
/// An upper estimate of a label's width per character. Measuring text would force a page layout.
pub(crate) const CHARACTER_WIDTH: f64 = 6.4;
pub(crate) const TICK_LENGTH: i32 = 4;
/// The height of a line of text, with its spacing.
pub(crate) const TEXT_LINE_HEIGHT: i32 = 16;

pub(crate) type SvgArea<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub(crate) type DrawResult<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;
/// Maps data values to pixels.
pub(crate) type Projection = Cartesian2d<AxisCoordinate, AxisCoordinate>;

/// A size in CSS pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PixelSize {
    pub width: f64,
    pub height: f64,
}

#[derive(Clone)]
pub(crate) struct Axes {
    pub x: AxisCoordinate,
    pub y: AxisCoordinate,
    pub x_title: String,
    pub y_title: String,
    /// The size of the area for the x axis' labels and title. Zero omits the axis.
    pub x_label_height: i32,
    /// The size of the area for the y axis' labels and title. Zero omits the axis.
    pub y_label_width: i32,
    pub right_margin: i32,
    /// A negative length puts the y axis to the left of its labels.
    pub y_tick_length: i32,
    pub has_grid: bool,
    pub label_color: ChartColor,
}

impl Default for Axes {
    fn default() -> Self {
        Self {
            x: AxisCoordinate::default(),
            y: AxisCoordinate::default(),
            x_title: String::new(),
            y_title: String::new(),
            x_label_height: 0,
            y_label_width: 0,
            right_margin: 0,
            y_tick_length: TICK_LENGTH,
            has_grid: false,
            label_color: ChartColor::Muted,
        }
    }
}

impl Axes {
    /// Draws the axis lines, ticks, labels, titles and horizontal grid lines.
    pub fn draw(&self, area: &SvgArea<'_>) -> DrawResult<Projection> {
        let mut context = ChartBuilder::on(area)
            .margin_right(self.right_margin)
            .x_label_area_size(self.x_label_height)
            .y_label_area_size(self.y_label_width)
            .build_cartesian_2d(self.x.clone(), self.y.clone())?;
        let mut mesh = context.configure_mesh();
        mesh.disable_x_mesh()
            .bold_line_style(ChartColor::Grid.to_rgb())
            .axis_style(ChartColor::Faint.to_rgb())
            .label_style(create_text_style(self.label_color))
            .set_tick_mark_size(LabelAreaPosition::Bottom, TICK_LENGTH)
            .set_tick_mark_size(LabelAreaPosition::Left, self.y_tick_length);
        if !self.has_grid {
            mesh.disable_y_mesh();
        }
        if !self.x_title.is_empty() {
            mesh.x_desc(&self.x_title);
        }
        if !self.y_title.is_empty() {
            mesh.y_desc(&self.y_title);
        }
        mesh.draw()?;
        Ok(context.as_coord_spec().clone())
    }
}

pub(crate) fn create_text_style(color: ChartColor) -> TextStyle<'static> {
    ("sans-serif", FONT_SIZE).into_font().color(&color.to_rgb())
}

/// Runs `draw` on an SVG document of `size`. Returns the markup, in which plotters has escaped
/// all text, and the result of `draw`.
pub(crate) fn draw_svg<T>(
    size: PixelSize,
    draw: impl FnOnce(&SvgArea<'_>) -> DrawResult<T>,
) -> DrawResult<(String, T)> {
    let mut svg = String::new();
    let backend = SVGBackend::with_string(&mut svg, (size.width as u32, size.height as u32));
    let area = backend.into_drawing_area();
    let output = draw(&area)?;
    area.present()?;
    drop(area);
    Ok((svg, output))
}
