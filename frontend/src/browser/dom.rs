//! Sizes and attributes of DOM elements.

use leptos::html::Div;
use leptos::prelude::*;
use wasm_bindgen::closure::Closure;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Element, MouseEvent, PointerEvent, ResizeObserver};

pub use dump_chart::PixelSize;

/// Tracks the inner size of `node`, which is zero until the element is laid out.
pub fn use_element_size(node: NodeRef<Div>) -> Memo<PixelSize> {
    let size = RwSignal::new(PixelSize::default());
    Effect::new(move || {
        let Some(element) = node.get() else { return };
        let observed = element.clone();
        let on_resize = Closure::<dyn Fn()>::new(move || {
            let (width, height) = (observed.client_width().into(), observed.client_height().into());
            size.try_set(PixelSize { width, height });
        });
        let Ok(observer) = ResizeObserver::new(on_resize.as_ref().unchecked_ref()) else { return };
        observer.observe(&element);
        // The closure must live as long as the observer.
        let handles = StoredValue::new_local((observer, on_resize));
        on_cleanup(move || _ = handles.try_with_value(|(observer, _)| observer.disconnect()));
    });
    Memo::new(move |_| size.get())
}

pub fn get_window_size() -> PixelSize {
    let to_pixels = |length: Result<JsValue, JsValue>| length.ok()?.as_f64();
    PixelSize {
        width: to_pixels(window().inner_width()).unwrap_or_default(),
        height: to_pixels(window().inner_height()).unwrap_or_default(),
    }
}

/// Returns the pointer's vertical and horizontal offset in `element`, as fractions of its size.
pub fn get_pointer_fractions(event: &MouseEvent, element: &Element) -> [f64; 2] {
    let bounds = element.get_bounding_client_rect();
    [
        (f64::from(event.client_y()) - bounds.top()) / bounds.height(),
        (f64::from(event.client_x()) - bounds.left()) / bounds.width(),
    ]
}

/// Sends the pointer's events to the listener of `event` until the button is released, so that a
/// drag can leave the element.
pub fn capture_pointer(event: &PointerEvent) {
    if let Some(target) = event.current_target() {
        _ = target.unchecked_into::<Element>().set_pointer_capture(event.pointer_id());
    }
}

/// Sets an attribute of `<html>`.
pub fn set_root_attribute(name: &str, value: &str) {
    if let Some(root) = document().document_element() {
        _ = root.set_attribute(name, value);
    }
}

pub fn to_css_percent(fraction: f64) -> String {
    format!("{:.3}%", fraction * 100.0)
}

pub fn to_css_pixels(length: f64) -> String {
    format!("{length:.0}px")
}
