//! The indicators that the page is behind the server. They cover every resource on the page.

use crate::api_client::{has_outdated_response, is_disconnected};
use crate::browser::use_delayed_flag;
use crate::components::{OUTDATED_INDICATOR_DELAY, Severity, render_badge, render_notice};
use crate::i18n::t;
use leptos::prelude::*;

pub(super) fn render_disconnected_notice() -> AnyView {
    let notice = || {
        if !is_disconnected() {
            return None;
        }
        let text =
            t!("Disconnected from the server, so this page may be out of date. Reconnecting…");
        let notice = render_notice(Severity::Inf, text);
        Some(view! { <div class="disconnected" role="alert">{notice}</div> })
    };
    notice.into_any()
}

pub(super) fn render_updating_badge() -> AnyView {
    let is_updating = Memo::new(|_| has_outdated_response() && !is_disconnected());
    let is_visible = use_delayed_flag(is_updating.into(), OUTDATED_INDICATOR_DELAY);
    let badge = render_badge(Severity::Warning, t!("Updating…"));
    view! { <span hidden=move || !is_visible.get()>{badge}</span> }.into_any()
}
