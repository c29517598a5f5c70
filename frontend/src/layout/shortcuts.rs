//! Global keyboard shortcuts.

use super::step_navigation::open_adjacent_iteration;
use crate::api_client::use_current_run;
use crate::router::get_current_route;
use leptos::ev;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, KeyboardEvent};

/// Selects the elements in which a key press is text input or belongs to a dialog.
const TEXT_INPUT_SELECTOR: &str =
    "input:not([type=checkbox], [type=range]), textarea, dialog[open]";

pub(super) fn listen_for_shortcuts(open_search: Callback<()>, open_help: Callback<()>) {
    let run = use_current_run();
    window_event_listener(ev::keydown, move |event| {
        if !is_shortcut(&event) {
            return;
        }
        match event.key().as_str() {
            "/" if untrack(get_current_route).has_run() => open_search.run(()),
            "?" => open_help.run(()),
            "[" => open_adjacent_iteration(run, -1),
            "]" => open_adjacent_iteration(run, 1),
            _ => return,
        }
        event.prevent_default();
    });
}

fn is_shortcut(event: &KeyboardEvent) -> bool {
    if event.ctrl_key() || event.meta_key() {
        return false;
    }
    let target = event.target().and_then(|target| target.dyn_into::<Element>().ok());
    target.is_some_and(|target| matches!(target.closest(TEXT_INPUT_SELECTOR), Ok(None)))
}
