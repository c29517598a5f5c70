//! The loading, error and outdated states of an API resource.

use super::severity::{Severity, render_badge};
use crate::api_client::{ApiResource, ErrorKind, Loader, RequestError};
use crate::browser::use_delayed_flag;
use crate::i18n::t;
use leptos::prelude::*;
use std::time::Duration;

/// A faster response shows no loading indicator, which would only flicker.
const LOADING_INDICATOR_DELAY: Duration = Duration::from_millis(250);
/// A faster refresh is not indicated, because a job that is running causes one every few seconds.
pub const OUTDATED_INDICATOR_DELAY: Duration = Duration::from_secs(1);

/// Renders each response of `resource` with `render_response`, or else its loading or error state.
pub fn render_resource<R: Send + Sync>(
    resource: ApiResource<R>,
    render_response: impl Fn(&R) -> AnyView + Send + Sync + 'static,
) -> AnyView {
    let content = move || resource.get().map(|response| render_response(&response));
    render_with_load_state(resource, content.into_any())
}

/// Wraps `content`, which is built once and reads `resource` itself, in the loading and error
/// states. Use it where focus or scroll position must be preserved between responses.
pub fn render_with_load_state<R: Send + Sync>(
    resource: ApiResource<R>,
    content: AnyView,
) -> AnyView {
    render_loader(resource.loader(), Memo::new(move |_| resource.get().is_some()), content)
}

fn render_loader(loader: Loader, has_value: Memo<bool>, content: AnyView) -> AnyView {
    let is_slow =
        use_delayed_flag(Signal::derive(move || loader.is_loading()), LOADING_INDICATOR_DELAY);
    let error = Memo::new(move |_| {
        if loader.has_response() && !has_value.get() {
            let message = t!("The reply could not be read. Reload the page.");
            return Some(RequestError { kind: ErrorKind::Other, message });
        }
        loader.error()
    });
    let state = move || {
        if let Some(error) = error.get() {
            return Some(render_error_state(error, loader));
        }
        if has_value.get() || !loader.is_loading() {
            return None;
        }
        let text = move || if is_slow.get() { Some(t!("Loading…")) } else { None };
        Some(view! { <div class="panel-state loading" role="status">{text}</div> }.into_any())
    };
    let is_busy = move || (loader.is_loading() || loader.is_outdated()).to_string();
    view! {
        <div class="resource" class:stale=is_slow aria-busy=is_busy>
            {render_outdated_badge(loader)}
            {state}
            <div class="resource-content" hidden=move || !has_value.get()>{content}</div>
        </div>
    }
    .into_any()
}

/// Marks the nearest positioned ancestor while a slow refresh of `loader` is pending.
pub fn render_outdated_badge(loader: Loader) -> AnyView {
    let is_outdated = Memo::new(move |_| loader.is_outdated());
    let is_visible = use_delayed_flag(is_outdated.into(), OUTDATED_INDICATOR_DELAY);
    let badge = move || {
        if !is_visible.get() {
            return None;
        }
        let badge = render_badge(Severity::Warning, t!("Out of date"));
        Some(view! { <div class="outdated">{badge}</div> })
    };
    badge.into_any()
}

fn render_error_state(RequestError { kind, message }: RequestError, loader: Loader) -> AnyView {
    let title = if kind == ErrorKind::Removed {
        t!("This data was deleted or moved")
    } else {
        t!("This could not be loaded")
    };
    view! {
        <div class="panel-state error" role="alert">
            <strong>{title}</strong>
            <p>{message}</p>
            <button on:click=move |_| loader.retry()>{t!("Try again")}</button>
        </div>
    }
    .into_any()
}
