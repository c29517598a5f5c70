//! The current route, synchronised with the browser's history.

use super::route::Route;
use super::screen::Screen;
use crate::browser::{HistoryMode, cancel_history_writes, schedule_history_write};
use leptos::ev;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlAnchorElement, MouseEvent};

thread_local! {
    static CURRENT_ROUTE: ArcRwSignal<Route> = ArcRwSignal::new(read_browser_route());
}

/// Returns the current route, and subscribes the caller to it. Screens call [`use_route`] instead.
pub fn get_current_route() -> Route {
    CURRENT_ROUTE.with(Get::get)
}

/// Tracks the current route while it selects the calling screen. A screen that is being unmounted
/// therefore sends no request with the next screen's parameters.
pub fn use_route() -> Memo<Route> {
    let initial_route = untrack(get_current_route);
    Memo::new(move |previous_route: Option<&Route>| {
        let route = get_current_route();
        if route.screen == initial_route.screen {
            return route;
        }
        previous_route.unwrap_or(&initial_route).clone()
    })
}

/// Opens `url`, which is relative to the document's base, as a new history entry.
pub fn navigate_to(url: &str) {
    update_history(url, HistoryMode::Push);
}

pub(super) fn update_history(url: &str, mode: HistoryMode) {
    let route = Route::parse(url);
    if route == untrack(get_current_route) {
        return;
    }
    // An unknown path cannot be printed from its route.
    let url = if route.screen == Screen::NotFound { url.to_owned() } else { route.to_url() };
    schedule_history_write(url, mode);
    CURRENT_ROUTE.with(|current| current.set(route));
}

/// Makes Back, Forward and clicks on `<a href>` change the route without loading the page.
pub fn listen_for_navigation() {
    window_event_listener(ev::popstate, |_| {
        cancel_history_writes();
        CURRENT_ROUTE.with(|current| current.set(read_browser_route()));
    });
    window_event_listener(ev::click, |event| {
        if let Some(url) = get_clicked_url(&event) {
            event.prevent_default();
            navigate_to(&url);
        }
    });
}

fn read_browser_route() -> Route {
    let url = location().href().unwrap_or_default();
    Route::parse(strip_base_url(&url).unwrap_or_default())
}

/// Returns `None` if `absolute_url` is outside the document's base.
fn strip_base_url(absolute_url: &str) -> Option<&str> {
    absolute_url.strip_prefix(&document().base_uri().ok()??)
}

/// Returns the relative URL of the clicked link, unless the browser should handle the click.
fn get_clicked_url(event: &MouseEvent) -> Option<String> {
    let has_modifier = event.ctrl_key() || event.meta_key() || event.shift_key() || event.alt_key();
    if has_modifier || event.default_prevented() {
        return None;
    }
    let target = event.target()?.dyn_into::<Element>().ok()?;
    let link = target.closest("a[href]:not([download], [target])").ok()??;
    let url = link.dyn_into::<HtmlAnchorElement>().ok()?.href();
    strip_base_url(&url).map(str::to_owned)
}
