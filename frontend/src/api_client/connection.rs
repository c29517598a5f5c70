//! Keeps the server's event stream open, and reports when it is lost.
//!
//! `EventSource` gives up after an HTTP error, such as a proxy's status 502, and does not notice a
//! server that hangs. This module therefore reconnects by itself, and expects a heartbeat.

use super::endpoints::{build_events_url, list_runs};
use super::events::add_to_batch;
use super::paging::select_first_rows;
use dump_api::{RunChangeEvent, RunsQuery};
use leptos::ev;
use leptos::prelude::*;
use leptos::task::spawn_local;
use std::cell::{Cell, RefCell};
use std::time::Duration;
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;
use web_sys::{AbortSignal, Event, EventSource, MessageEvent};

/// Four times the server's heartbeat interval.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(8);
const RECONNECT_DELAY: Duration = Duration::from_secs(2);

thread_local! {
    static IS_DISCONNECTED: ArcRwSignal<bool> = ArcRwSignal::default();
    static SOURCE: RefCell<Option<EventSource>> = const { RefCell::new(None) };
    /// The heartbeat timeout while there is a source, and otherwise the reconnect delay.
    static TIMER: Cell<Option<TimeoutHandle>> = const { Cell::new(None) };
    static LISTENER: Closure<dyn Fn(Event)> = Closure::new(|event| handle_event(&event));
}

/// Returns whether the event stream is lost, and subscribes the caller to that.
pub fn is_disconnected() -> bool {
    IS_DISCONNECTED.with(Get::get)
}

/// Keeps the stream open while the tab is visible. A browser allows six connections to a host,
/// which hidden tabs would otherwise exhaust.
pub fn subscribe_to_run_changes() {
    open_stream();
    window_event_listener(ev::visibilitychange, |_| open_stream());
}

/// The first event of a stream says that any run may have changed, which refreshes every resource.
fn open_stream() {
    close_stream();
    if document().hidden() {
        return;
    }
    let Ok(source) = EventSource::new(&build_events_url()) else { return };
    LISTENER.with(|listener| {
        for name in ["message", "heartbeat", "error"] {
            _ = source.add_event_listener_with_callback(name, listener.as_ref().unchecked_ref());
        }
    });
    SOURCE.set(Some(source));
    restart_timer(handle_connection_loss, HEARTBEAT_TIMEOUT);
}

fn close_stream() {
    cancel_timer();
    if let Some(source) = SOURCE.take() {
        source.close();
    }
}

fn handle_event(event: &Event) {
    let Some(message) = event.dyn_ref::<MessageEvent>() else { return handle_connection_loss() };
    set_disconnected(false);
    restart_timer(handle_connection_loss, HEARTBEAT_TIMEOUT);
    if event.type_() == "message" {
        let json = message.data().as_string().unwrap_or_default();
        let change = serde_json::from_str::<RunChangeEvent>(&json);
        add_to_batch(change.map(|change| change.runs).unwrap_or_default());
    }
}

fn handle_connection_loss() {
    close_stream();
    set_disconnected(true);
    restart_timer(open_stream, RECONNECT_DELAY);
    // `EventSource` hides the status. If it was 401, this request opens the login page.
    let probe = list_runs(&RunsQuery::default()).with_page(select_first_rows(0)).request;
    let timeout = AbortSignal::timeout_with_u32(HEARTBEAT_TIMEOUT.as_millis() as u32);
    spawn_local(async move { _ = probe.send(&timeout).await });
}

fn set_disconnected(value: bool) {
    IS_DISCONNECTED.with(|signal| {
        if signal.get_untracked() != value {
            signal.set(value);
        }
    });
}

fn restart_timer(callback: fn(), delay: Duration) {
    cancel_timer();
    TIMER.set(set_timeout_with_handle(callback, delay).ok());
}

fn cancel_timer() {
    if let Some(timer) = TIMER.take() {
        timer.clear();
    }
}
