//! The light or dark theme. It is a user preference, so it is in local storage and not in the URL.

use crate::browser::set_root_attribute;
use crate::components::render_icon_button;
use crate::i18n::t;
use leptos::prelude::*;

const STORAGE_KEY: &str = "dumpscope-theme";

#[derive(Clone, Copy)]
enum Theme {
    System,
    Light,
    Dark,
}

impl Theme {
    fn from_name(name: &str) -> Option<Self> {
        [Self::System, Self::Light, Self::Dark].into_iter().find(|theme| theme.name() == name)
    }

    /// The value in local storage, and of the `data-theme` attribute.
    fn name(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::Light => "light",
            Self::Dark => "dark",
        }
    }
}

/// Renders a button that cycles through the themes.
pub(super) fn render_theme_button() -> AnyView {
    let theme = RwSignal::new(load_theme().unwrap_or(Theme::System));
    Effect::new(move || apply_theme(theme.get()));
    let button = move || {
        let (symbol, label, next_theme) = match theme.get() {
            Theme::System => ("◐", t!("Theme: follows the system"), Theme::Light),
            Theme::Light => ("○", t!("Theme: light"), Theme::Dark),
            Theme::Dark => ("●", t!("Theme: dark"), Theme::System),
        };
        render_icon_button(symbol, label, Callback::new(move |()| theme.set(next_theme)))
    };
    button.into_any()
}

fn load_theme() -> Option<Theme> {
    Theme::from_name(&window().local_storage().ok()??.get_item(STORAGE_KEY).ok()??)
}

fn apply_theme(theme: Theme) {
    set_root_attribute("data-theme", theme.name());
    if let Ok(Some(storage)) = window().local_storage() {
        _ = storage.set_item(STORAGE_KEY, theme.name());
    }
}
