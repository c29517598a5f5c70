//! Buttons, and links that look like buttons.

use crate::i18n::t;
use leptos::prelude::*;

/// Renders a button that displays `symbol`, with `label` as its accessible name and tooltip.
pub fn render_icon_button(symbol: &'static str, label: String, on_click: Callback<()>) -> AnyView {
    let title = label.clone();
    view! {
        <button class="icon" aria-label=label title=title on:click=move |_| on_click.run(())>
            {symbol}
        </button>
    }
    .into_any()
}

pub fn render_button_link(label: String, url: String) -> AnyView {
    view! { <a class="button" href=url>{label}</a> }.into_any()
}

/// Renders the link from a finding to its call on the Model screen.
pub fn render_model_link(url: String) -> AnyView {
    render_button_link(t!("Show in the model"), url)
}

pub fn render_download_link(label: String, url: Signal<Option<String>>) -> AnyView {
    view! { <a class="button" download href=url>{label}</a> }.into_any()
}

/// Renders a button that copies `text`. It is hidden outside a secure context (TLS or loopback),
/// where browsers have no clipboard API.
pub fn render_copy_button(label: String, text: String) -> AnyView {
    let is_copied = RwSignal::new(false);
    let on_click = move |_| {
        _ = window().navigator().clipboard().write_text(&text);
        is_copied.set(true);
    };
    view! {
        <button
            hidden=!window().is_secure_context()
            on:click=on_click
            on:blur=move |_| _ = is_copied.try_set(false)
        >
            {move || if is_copied.get() { t!("Copied") } else { label.clone() }}
        </button>
    }
    .into_any()
}
