//! Maps finite values to colours.

use super::palette::{ColorScheme, Palette};
use crate::components::chart::Domain;
use itertools::Itertools;

const VIRIDIS: &[u32] =
    &[0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962, 0xaddc30, 0xfde725];
const CIVIDIS: &[u32] =
    &[0x00224e, 0x1a386f, 0x434e6c, 0x61656f, 0x7d7c78, 0x9b9476, 0xbcae6c, 0xdec958, 0xfee838];
const BLUE_ORANGE: &[u32] = &[0x173f7a, 0x3f7fbf, 0x9cc3e3, 0xeeeeea, 0xf7c485, 0xdd8a2b, 0x8f4d08];
/// Odd, so that zero has the middle colour of a centred map.
const LOOKUP_TABLE_SIZE: u16 = 255;
/// A smaller ratio never gets the most saturated colour, so that noise is not emphasised.
const MIN_SATURATED_RATIO: f64 = 10.0;

pub(super) type Rgba = [u8; 4];

/// A palette that is fitted to a set of values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ColorMap {
    pub domain: Domain,
    stops: &'static [u32],
}

impl ColorMap {
    pub fn new(palette: Palette, values: &[f64]) -> Self {
        let domain = Domain::from_values(palette.scale, values.iter().copied());
        let has_both_signs = domain.min < 0.0 && domain.max > 0.0;
        let (domain, stops) = match palette.scheme {
            ColorScheme::Cividis => (domain, CIVIDIS),
            ColorScheme::Viridis => (domain, VIRIDIS),
            ColorScheme::Auto if !has_both_signs => (domain, VIRIDIS),
            ColorScheme::Auto | ColorScheme::BlueOrange => (domain.center_on_zero(), BLUE_ORANGE),
            ColorScheme::Ratios => (domain.center_on_one(MIN_SATURATED_RATIO), BLUE_ORANGE),
        };
        Self { domain, stops }
    }

    /// Returns a function from value to colour. NaN, which marks an empty cell, is transparent.
    pub fn create_lookup(self) -> impl Fn(f64) -> Rgba {
        let normalize = self.domain.create_normalizer();
        let max_index = f64::from(LOOKUP_TABLE_SIZE - 1);
        let table = (0..LOOKUP_TABLE_SIZE)
            .map(|index| self.interpolate(f64::from(index) / max_index))
            .collect_vec();
        move |value| {
            if value.is_nan() {
                [0; 4]
            } else {
                table[(normalize(value) * max_index + 0.5) as usize]
            }
        }
    }

    fn interpolate(self, fraction: f64) -> Rgba {
        let position = fraction * (self.stops.len() - 1) as f64;
        let lower_index = (position as usize).min(self.stops.len() - 2);
        let (lower, upper) =
            (to_rgba(self.stops[lower_index]), to_rgba(self.stops[lower_index + 1]));
        let weight = position - lower_index as f64;
        std::array::from_fn(|channel| {
            (f64::from(lower[channel]) * (1.0 - weight) + f64::from(upper[channel]) * weight)
                .round() as u8
        })
    }

    pub fn to_css_gradient(self) -> String {
        format!(
            "linear-gradient(to top, {})",
            self.stops.iter().copied().map(to_css_color).join(",")
        )
    }
}

pub(super) fn to_rgba(rgb: u32) -> Rgba {
    (rgb << 8 | 0xff).to_be_bytes()
}

pub(super) fn to_css_color(rgb: u32) -> String {
    format!("#{rgb:06x}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::components::chart::Scale;

    const NEUTRAL: Rgba = [0xee, 0xee, 0xea, 0xff];

    #[test]
    fn ratio_of_one_is_neutral_in_every_domain() {
        let palette = Palette { scheme: ColorScheme::Ratios, scale: Scale::Log };
        for ratios in [[0.9, 1.1], [1.0, 1e30], [1e-6, 2.0]] {
            assert_eq!(ColorMap::new(palette, &ratios).create_lookup()(1.0), NEUTRAL);
        }
    }

    #[test]
    fn signed_values_are_centered_and_empty_cells_are_transparent() {
        let get_color = ColorMap::new(Palette::default(), &[-1.0, 4.0, f64::NAN]).create_lookup();
        assert_eq!(
            [0.0, 4.0, f64::NAN].map(get_color),
            [NEUTRAL, [0x8f, 0x4d, 0x08, 0xff], [0; 4]]
        );
    }
}
