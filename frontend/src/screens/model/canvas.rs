//! The surface that holds the diagram, and its response to the pointer.

use super::context::ModelContext;
use super::edges::render_edges;
use super::keyboard::{activate_node, handle_key};
use super::legend::render_legend;
use super::minimap::render_minimap;
use super::nodes::{format_element_id, render_nodes};
use super::viewport::{Viewport, ZOOM_STEP};
use crate::browser::{capture_pointer, get_pointer_fractions};
use crate::components::render_icon_button;
use crate::i18n::t;
use leptos::html::Div;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, MouseEvent, PointerEvent, WheelEvent};

/// A shorter movement with the button down is a click.
const MIN_DRAG_PIXELS: f64 = 4.0;
/// The wheel distance that doubles the zoom: three notches of a mouse.
const WHEEL_PIXELS_PER_DOUBLING: f64 = 300.0;
/// The distance of one unit of a wheel event that is measured in lines.
const WHEEL_LINE_PIXELS: f64 = 32.0;

pub(super) fn render_canvas(context: ModelContext) -> AnyView {
    let element = NodeRef::<Div>::new();
    let viewport = Viewport::new(context, element);
    let (last_position, is_dragging) = (StoredValue::new((0.0, 0.0)), RwSignal::new(false));
    let get_position =
        |event: &PointerEvent| (f64::from(event.client_x()), f64::from(event.client_y()));
    let on_pointer_down = move |event: PointerEvent| {
        last_position.set_value(get_position(&event));
        is_dragging.set(false);
    };
    let on_pointer_move = move |event: PointerEvent| {
        let (position, last) = (get_position(&event), last_position.get_value());
        let (right, down) = (last.0 - position.0, last.1 - position.1);
        if event.buttons() != 1 || (!is_dragging.get() && right.hypot(down) < MIN_DRAG_PIXELS) {
            return;
        }
        capture_pointer(&event);
        is_dragging.set(true);
        last_position.set_value(position);
        viewport.move_camera(|camera| camera.pan(right, down));
    };
    let on_click = move |event: MouseEvent| {
        if !is_dragging.get() {
            handle_click(&event, context, viewport);
        }
        is_dragging.set(false);
    };
    let on_wheel = move |event: WheelEvent| {
        if let Some(element) = element.get() {
            handle_wheel(&event, &element, viewport);
        }
    };
    view! {
        <div class="model-canvas">
            <div
                node_ref=element
                class="surface"
                class:dragging=is_dragging
                role="tree"
                tabindex="0"
                aria-label=t!("Scopes and calls")
                aria-activedescendant=move || context.selected.read().as_ref().map(format_element_id)
                on:pointerdown=on_pointer_down
                on:pointermove=on_pointer_move
                on:click=on_click
                on:wheel=on_wheel
                on:keydown=move |event| handle_key(&event, context, viewport)
            >
                <div class="diagram" style:transform=move || viewport.camera.get().to_css_transform()>
                    {render_nodes(context)}
                    {render_edges(context)}
                </div>
            </div>
            {render_minimap(context, viewport)}
        </div>
        <div class="model-footer">{render_legend(context)}{render_zoom_controls(viewport)}</div>
    }
    .into_any()
}

fn render_zoom_controls(viewport: Viewport) -> AnyView {
    let create_zoom = |factor| Callback::new(move |()| viewport.zoom_at_center(factor));
    view! {
        <div class="segmented">
            {render_icon_button("−", t!("Zoom out"), create_zoom(1.0 / ZOOM_STEP))}
            {render_icon_button("+", t!("Zoom in"), create_zoom(ZOOM_STEP))}
            <button on:click=move |_| viewport.fit_diagram()>{t!("Fit")}</button>
        </div>
    }
    .into_any()
}

/// A click selects a node. It also opens or closes a scope, and a double click opens a tensor.
fn handle_click(event: &MouseEvent, context: ModelContext, viewport: Viewport) -> Option<()> {
    let target = event.target()?.dyn_into::<Element>().ok()?;
    let find_index = |name: &str| {
        let element = target.closest(&format!("[{name}]")).ok()??;
        element.get_attribute(name)?.parse::<u32>().ok()
    };
    let diagram = context.diagram.get()?;
    let node = diagram.nodes.get(find_index("data-node")? as usize)?;
    let is_double_click = event.detail() > 1;
    // The first click has opened a scope, which puts one of its calls under the second.
    let was_selected =
        context.selected.read().as_ref().is_some_and(|selected| selected.id == node.id);
    if let Some(index) = find_index("data-member") {
        viewport.anchor_node(node);
        context.show_member(&node.id, index);
    } else if is_double_click && was_selected && !node.kind.has_children() {
        activate_node(node, context, viewport);
        return None;
    } else if node.kind.has_children() && !is_double_click {
        activate_node(node, context, viewport);
    }
    context.select_node(&node.id);
    Some(())
}

/// The wheel pans. With Ctrl, which a pinch on a touchpad also sets, it zooms.
fn handle_wheel(event: &WheelEvent, element: &Element, viewport: Viewport) {
    event.prevent_default();
    let unit =
        if event.delta_mode() == WheelEvent::DOM_DELTA_PIXEL { 1.0 } else { WHEEL_LINE_PIXELS };
    let (right, down) = (event.delta_x() * unit, event.delta_y() * unit);
    let ([top, left], screen) = (get_pointer_fractions(event, element), viewport.screen.get());
    viewport.move_camera(|camera| {
        if event.ctrl_key() || event.meta_key() {
            let factor = (-down / WHEEL_PIXELS_PER_DOUBLING).exp2();
            camera.zoom_at(factor, left * screen.width, top * screen.height)
        } else if event.shift_key() {
            camera.pan(right + down, 0.0)
        } else {
            camera.pan(right, down)
        }
    });
}
