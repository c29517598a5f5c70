//! The whole diagram in miniature, with the part that is on screen. The keys do what it does.

use super::context::ModelContext;
use super::marks::describe_state;
use super::viewport::Viewport;
use crate::browser::{
    PixelSize, capture_pointer, get_pointer_fractions, to_css_percent, to_css_pixels,
};
use dump_api::{ModelBounds, ModelNode};
use itertools::Itertools;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::PointerEvent;

const MAX_SIZE: PixelSize = PixelSize { width: 150.0, height: 200.0 };
/// A very tall or wide diagram is stretched to this length, so that it can be clicked.
const MIN_LENGTH: f64 = 48.0;

pub(super) fn render_minimap(context: ModelContext, viewport: Viewport) -> AnyView {
    let Viewport { camera, screen, extent, .. } = viewport;
    let get_length = move |select: fn(PixelSize) -> f64| {
        let extent = extent.get();
        let scale = (MAX_SIZE.width / extent.width).min(MAX_SIZE.height / extent.height);
        to_css_pixels((select(extent) * scale).max(MIN_LENGTH))
    };
    // The visible part, as fractions of the diagram.
    let visible = Memo::new(move |_| {
        let (camera, screen, extent) = (camera.get(), screen.get(), extent.get());
        ModelBounds {
            x: camera.x / extent.width,
            y: camera.y / extent.height,
            width: screen.width / camera.zoom / extent.width,
            height: screen.height / camera.zoom / extent.height,
        }
    });
    let is_all_visible = move || {
        let ModelBounds { x, y, width, height } = visible.get();
        x.max(y) <= 0.0 && (x + width).min(y + height) >= 1.0
    };
    let on_pointer = move |event: PointerEvent| {
        let Some(target) = event.current_target() else { return };
        if event.buttons() == 1 {
            capture_pointer(&event);
            let ([top, left], extent) =
                (get_pointer_fractions(&event, target.unchecked_ref()), extent.get());
            viewport.move_camera(|camera| {
                camera.center_on(left * extent.width, top * extent.height, screen.get())
            });
        }
    };
    let shapes = move || Some(render_shapes(&context.diagram.get()?.nodes));
    view! {
        <div
            class="minimap"
            aria-hidden="true"
            hidden=is_all_visible
            style:width=move || get_length(|size| size.width)
            style:height=move || get_length(|size| size.height)
            on:pointerdown=on_pointer
            on:pointermove=on_pointer
        >
            <svg
                viewBox=move || format!("0 0 {} {}", extent.get().width, extent.get().height)
                preserveAspectRatio="none"
            >
                {shapes}
            </svg>
            <div
                style:left=move || to_css_percent(visible.get().x)
                style:top=move || to_css_percent(visible.get().y)
                style:width=move || to_css_percent(visible.get().width)
                style:height=move || to_css_percent(visible.get().height)
            ></div>
        </div>
    }
    .into_any()
}

/// Renders one path for the open scopes, and one for the other nodes of each state.
fn render_shapes(nodes: &[ModelNode]) -> AnyView {
    let get_state = |node: &&ModelNode| if node.is_open { None } else { Some(node.mark.state) };
    let states = nodes.iter().sorted_by_key(get_state).chunk_by(get_state);
    let paths = states.into_iter().map(|(state, nodes)| {
        let rectangles = nodes.map(|node| {
            let ModelBounds { x, y, width, height } = node.bounds;
            format!("M{x} {y}h{width}v{height}h-{width}z")
        });
        let class = state.map_or("frames", |state| describe_state(state).0);
        let rectangles: String = rectangles.collect();
        view! { <path class=class d=rectangles></path> }
    });
    paths.collect_view().into_any()
}
