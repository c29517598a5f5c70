//! Writes URLs to the browser's history, after the view that they stand for is on screen.

use leptos::prelude::*;
use std::cell::RefCell;
use std::time::Duration;
use wasm_bindgen::JsValue;

/// A write occupies Chromium for about 25 ms, in which it would otherwise load and paint the new
/// view. This delay is too short for a person to press Back or to copy the URL.
const WRITE_DELAY: Duration = Duration::from_millis(100);

thread_local! {
    static PENDING_WRITES: RefCell<Vec<(String, HistoryMode)>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Copy)]
pub enum HistoryMode {
    Push,
    Replace,
}

/// Writes `url` within [`WRITE_DELAY`].
pub fn schedule_history_write(url: String, mode: HistoryMode) {
    PENDING_WRITES.with_borrow_mut(|writes| {
        if writes.is_empty() {
            set_timeout(flush_history_writes, WRITE_DELAY);
        }
        writes.push((url, mode));
    });
}

pub fn cancel_history_writes() {
    PENDING_WRITES.take();
}

pub fn reload_page() {
    flush_history_writes();
    _ = location().reload();
}

fn flush_history_writes() {
    for (url, mode) in PENDING_WRITES.take() {
        // Browsers rate-limit history updates. After a rejected one, the next update sets the URL.
        _ = window().history().and_then(|history| match mode {
            HistoryMode::Push => history.push_state_with_url(&JsValue::NULL, "", Some(&url)),
            HistoryMode::Replace => history.replace_state_with_url(&JsValue::NULL, "", Some(&url)),
        });
    }
}
