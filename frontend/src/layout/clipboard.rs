//! Copying an abbreviated number puts its exact value on the clipboard.

use leptos::ev;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::ClipboardEvent;

pub(super) fn listen_for_number_copy() {
    window_event_listener(ev::copy, |event| {
        if let Some(exact_value) = get_selected_exact_value()
            && let Some(clipboard) = event.unchecked_ref::<ClipboardEvent>().clipboard_data()
            && clipboard.set_data("text/plain", &exact_value).is_ok()
        {
            event.prevent_default();
        }
    });
}

/// Returns the `title` of a `.number` element, if the selection is exactly that element's text.
fn get_selected_exact_value() -> Option<String> {
    let selection = window().get_selection().ok()??;
    let number = selection.anchor_node()?.parent_element()?.closest(".number").ok()??;
    if String::from(selection.to_string()).trim() != number.text_content()? {
        return None;
    }
    number.get_attribute("title")
}
