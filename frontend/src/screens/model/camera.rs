//! The part of the diagram that is on screen.

use crate::browser::PixelSize;
use dump_api::ModelBounds;
use itertools::Itertools;

const MIN_ZOOM: f64 = 0.05;
const MAX_ZOOM: f64 = 2.0;
/// The first view is never smaller, because a label of 12 pixels would have under 9.
const MIN_READABLE_ZOOM: f64 = 0.75;
/// The distance in screen pixels that is kept between the diagram and the border.
const MARGIN: f64 = 20.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Camera {
    /// The point of the diagram at the top left corner of the screen.
    pub x: f64,
    pub y: f64,
    pub zoom: f64,
}

impl Default for Camera {
    fn default() -> Self {
        Self { x: 0.0, y: 0.0, zoom: 1.0 }
    }
}

impl Camera {
    pub fn parse(text: &str) -> Option<Self> {
        let numbers =
            text.split(',').map(|number| number.parse::<f64>().ok().filter(|n| n.is_finite()));
        let (x, y, zoom) = numbers.collect_tuple()?;
        Some(Self { x: x?, y: y?, zoom: zoom?.clamp(MIN_ZOOM, MAX_ZOOM) })
    }

    pub fn format_for_url(self) -> String {
        format!("{:.0},{:.0},{:.2}", self.x, self.y, self.zoom)
    }

    /// Shows the whole of a diagram with the size `extent`.
    pub fn fit(extent: PixelSize, screen: PixelSize) -> Self {
        let zoom = ((screen.width - 2.0 * MARGIN) / extent.width)
            .min((screen.height - 2.0 * MARGIN) / extent.height)
            .clamp(MIN_ZOOM, 1.0);
        Self { zoom, ..Self::default() }.center_on(extent.width / 2.0, extent.height / 2.0, screen)
    }

    /// Shows the whole diagram if it stays readable, and else the part around `focus` or its start.
    pub fn create_initial(
        extent: PixelSize,
        focus: Option<ModelBounds>,
        screen: PixelSize,
    ) -> Self {
        let fitted = Self::fit(extent, screen);
        if fitted.zoom >= MIN_READABLE_ZOOM {
            return fitted;
        }
        let zoom = ((screen.width - 2.0 * MARGIN) / extent.width).clamp(MIN_READABLE_ZOOM, 1.0);
        let position_axis = |center: f64, length: f64, screen_length: f64| {
            let (visible, margin) = (screen_length / zoom, MARGIN / zoom);
            if length + 2.0 * margin <= visible {
                return (length - visible) / 2.0;
            }
            (center - visible / 2.0).min(length + margin - visible).max(-margin)
        };
        let x = match focus {
            Some(focus) => focus.x + (focus.width - screen.width / zoom) / 2.0,
            None => position_axis(0.0, extent.width, screen.width),
        };
        Self {
            x,
            y: position_axis(focus.unwrap_or_default().y, extent.height, screen.height),
            zoom,
        }
    }

    pub fn center_on(self, x: f64, y: f64, screen: PixelSize) -> Self {
        Self {
            x: x - screen.width / self.zoom / 2.0,
            y: y - screen.height / self.zoom / 2.0,
            ..self
        }
    }

    /// Moves the view by a distance in screen pixels.
    pub fn pan(self, right: f64, down: f64) -> Self {
        Self { x: self.x + right / self.zoom, y: self.y + down / self.zoom, ..self }
    }

    /// Multiplies the zoom by `factor`. The point at the screen position `left`, `top` stays there.
    pub fn zoom_at(self, factor: f64, left: f64, top: f64) -> Self {
        let zoom = (self.zoom * factor).clamp(MIN_ZOOM, MAX_ZOOM);
        Self { zoom, ..self.pan(left, top) }.pan(-left, -top)
    }

    /// Moves as little as possible to show `bounds` or, if that is too large, its top left part.
    pub fn reveal(self, bounds: ModelBounds, screen: PixelSize) -> Self {
        let margin = MARGIN / self.zoom;
        let move_axis = |position: f64, start: f64, length: f64, screen_length: f64| {
            position.max(start + length + margin - screen_length / self.zoom).min(start - margin)
        };
        Self {
            x: move_axis(self.x, bounds.x, bounds.width, screen.width),
            y: move_axis(self.y, bounds.y, bounds.height, screen.height),
            ..self
        }
    }

    /// Keeps a part of the diagram on screen.
    pub fn constrain(self, extent: PixelSize, screen: PixelSize) -> Self {
        let margin = 2.0 * MARGIN / self.zoom;
        Self {
            x: self.x.min(extent.width - margin).max(margin - screen.width / self.zoom),
            y: self.y.min(extent.height - margin).max(margin - screen.height / self.zoom),
            ..self
        }
    }

    /// The offset is whole pixels, which keeps text sharp.
    pub fn to_css_transform(self) -> String {
        let Self { x, y, zoom } = self;
        format!("translate({:.0}px, {:.0}px) scale({zoom})", -x * zoom, -y * zoom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCREEN: PixelSize = PixelSize { width: 800.0, height: 600.0 };

    #[test]
    fn zoom_keeps_the_point_under_the_pointer() {
        let camera = Camera { x: 10.0, y: 20.0, zoom: 0.5 }.zoom_at(2.0, 100.0, 50.0);
        assert_eq!(camera, Camera { x: 110.0, y: 70.0, zoom: 1.0 });
    }

    #[test]
    fn first_view_of_a_tall_diagram_is_readable_and_centered_on_the_focus() {
        let extent = PixelSize { width: 400.0, height: 5000.0 };
        let focus = ModelBounds { x: 0.0, y: 3000.0, width: 100.0, height: 28.0 };
        let cameras =
            [Some(focus), None].map(|focus| Camera::create_initial(extent, focus, SCREEN));
        assert_eq!(
            cameras,
            [(-350.0, 2700.0), (-200.0, -MARGIN)].map(|(x, y)| Camera { x, y, zoom: 1.0 })
        );
    }

    #[test]
    fn invalid_view_in_a_url_is_ignored_or_clamped() {
        assert_eq!(["", "1,2", "NaN,0,1"].map(Camera::parse), [None; 3]);
        assert_eq!(Camera::parse("1,2,0"), Some(Camera { x: 1.0, y: 2.0, zoom: MIN_ZOOM }));
    }
}
