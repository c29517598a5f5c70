//! The user's choice of heat map colours.

use crate::components::chart::Scale;
use crate::components::controls::{render_segmented_control, render_select};
use crate::i18n::t;
use crate::router::QueryState;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

/// Every scheme is safe for colour-blind users.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColorScheme {
    /// `BlueOrange` for values of both signs, and `Viridis` otherwise.
    #[default]
    Auto,
    Viridis,
    Cividis,
    BlueOrange,
    /// For ratios on a log scale: neutral at 1, blue below and orange above.
    #[serde(skip)]
    Ratios,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Palette {
    #[serde(rename = "colors")]
    pub scheme: ColorScheme,
    pub scale: Scale,
}

pub fn render_palette_controls(palette: QueryState<Palette>) -> AnyView {
    let get_schemes = || {
        vec![
            (ColorScheme::Auto, t!("Automatic")),
            (ColorScheme::Viridis, "Viridis".to_owned()),
            (ColorScheme::Cividis, "Cividis".to_owned()),
            (ColorScheme::BlueOrange, t!("Blue to orange")),
        ]
    };
    let scheme_select = render_select(
        t!("Colours"),
        get_schemes,
        palette.select(|palette| palette.scheme),
        move |scheme| palette.push(|palette| palette.scheme = scheme),
    );
    let scale_control = render_segmented_control(
        t!("Colour scale"),
        vec![
            (Scale::Linear, t!("Linear")),
            (Scale::Log, t!("Log |x|")),
            (Scale::Symlog, t!("Symlog")),
        ],
        palette.select(|palette| palette.scale),
        move |scale| palette.push(|palette| palette.scale = scale),
    );
    (scheme_select, scale_control).into_any()
}
