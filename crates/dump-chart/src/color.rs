//! The theme colours of charts.
//!
//! Plotters accepts only RGB values, so it draws with those of the light theme. `04-charts.css`
//! selects elements by that value and assigns the CSS variable, so a chart follows the theme
//! without being redrawn.

use plotters::style::RGBColor;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChartColor {
    /// The colour of the data series with this index. The colours repeat after six.
    Series(usize),
    Muted,
    /// For axis lines, and for series that are the background to a few others.
    Faint,
    Grid,
    Nan,
    Inf,
}

const SERIES_COLORS: [(&str, u32); 6] = [
    ("--series-0", 0x3b78cf),
    ("--series-1", 0xd08400),
    ("--series-2", 0x00916b),
    ("--series-3", 0x8460c9),
    ("--series-4", 0x2fa3c4),
    ("--series-5", 0x6d7480),
];

impl ChartColor {
    /// Returns the name of the CSS variable, and the RGB value that plotters draws with.
    fn get_definition(self) -> (&'static str, u32) {
        match self {
            Self::Series(index) => SERIES_COLORS[index % SERIES_COLORS.len()],
            Self::Muted => ("--muted", 0x59626f),
            Self::Faint => ("--edge", 0xc3c9d2),
            Self::Grid => ("--line", 0xe1e4e9),
            Self::Nan => ("--nan", 0xad1188),
            Self::Inf => ("--inf", 0xa8400a),
        }
    }

    pub fn to_css(self) -> String {
        let (variable, _) = self.get_definition();
        format!("var({variable})")
    }

    pub(crate) fn to_rgb(self) -> RGBColor {
        let (_, rgb) = self.get_definition();
        let [_, red, green, blue] = rgb.to_be_bytes();
        RGBColor(red, green, blue)
    }
}

#[cfg(test)]
mod tests {
    use super::ChartColor::*;
    use super::*;

    #[test]
    fn style_sheet_maps_every_color_to_its_variable() {
        let style_sheet = include_str!("../../../frontend/style/04-charts.css");
        for color in (0..SERIES_COLORS.len()).map(Series).chain([Muted, Faint, Grid, Nan, Inf]) {
            let (variable, rgb) = color.get_definition();
            let rule = format!(
                r##"[fill="#{rgb:06X}"], [stroke="#{rgb:06X}"] {{ color: var({variable}); }}"##
            );
            assert!(style_sheet.contains(&rule), "add to 04-charts.css: {rule}");
        }
    }
}
