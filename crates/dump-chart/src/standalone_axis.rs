//! An axis that plotters draws next to content that it does not draw, such as a heat map's canvas.

use crate::axes::{Axes, CHARACTER_WIDTH, PixelSize, TICK_LENGTH, draw_svg};
use crate::coordinate::{AxisCoordinate, Tick};
use crate::format::truncate_start;
use crate::scale::{Domain, Scale};

/// Plotters needs a plot area, so the SVG extends this many pixels beyond the axis line.
const PLOT_AREA_SIZE: f64 = 2.0;

/// The side of the content that an axis is on.
#[derive(Clone, Copy, PartialEq)]
pub enum AxisPlacement {
    Left,
    Right,
    Bottom,
}

/// Returns the SVG markup. A tick's value is its offset from the top or left, as a fraction of the
/// axis' length.
pub fn draw_standalone_axis(
    placement: AxisPlacement,
    title: String,
    mut ticks: Vec<Tick>,
    mut size: PixelSize,
) -> String {
    let domain = Domain { scale: Scale::Linear, min: 0.0, max: 1.0 };
    let mut axes = Axes::default();
    if placement == AxisPlacement::Bottom {
        axes.x = AxisCoordinate { domain, ticks, ..axes.x };
        axes.x_title = title;
        axes.x_label_height = size.height as i32;
        size.height += PLOT_AREA_SIZE;
    } else {
        let max_label_chars =
            ((size.width - f64::from(2 * TICK_LENGTH)) / CHARACTER_WIDTH) as usize;
        for tick in &mut ticks {
            // Plotters' y axis points up.
            tick.value = 1.0 - tick.value;
            // A truncated number would be misread, so it overflows instead.
            if tick.label.parse::<f64>().is_err() {
                tick.label = truncate_start(&tick.label, max_label_chars);
            }
        }
        axes.y = AxisCoordinate { domain, ticks, ..axes.y };
        axes.y_title = title;
        axes.y_label_width = size.width as i32;
        if placement == AxisPlacement::Right {
            // Plotters' right label area would measure each label in the DOM, which forces layouts.
            axes.y_tick_length = -TICK_LENGTH;
        }
        size.width += PLOT_AREA_SIZE;
    }
    // Plotters' SVG backend returns errors only when it writes to a file.
    draw_svg(size, |area| axes.draw(area)).map(|(svg, _)| svg).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn left_axis_places_ticks_from_the_top_and_truncates_only_names() {
        let ticks = [(0.25, "layers.0.attention.weight"), (1.0, "123456789012")];
        let ticks = ticks.map(|(value, label)| Tick { value, label: label.to_owned() }).to_vec();
        let size = PixelSize { width: 60.0, height: 101.0 };
        let svg = draw_standalone_axis(AxisPlacement::Left, String::new(), ticks, size);
        let texts = svg.split("<text").skip(1).collect::<Vec<_>>();
        assert!(texts[0].contains(r#"y="25""#) && texts[0].contains("\n….weight\n"), "{svg}");
        assert!(texts[1].contains(r#"y="100""#) && texts[1].contains("\n123456789012\n"), "{svg}");
    }
}
