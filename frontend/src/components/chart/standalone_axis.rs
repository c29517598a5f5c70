//! An axis that plotters draws next to content that it does not draw, such as a heat map's canvas.

use crate::browser::use_element_size;
use dump_chart::{AxisPlacement, Tick, draw_standalone_axis};
use leptos::html::Div;
use leptos::prelude::*;

/// Renders an axis that fills its element, which CSS must size. A tick's value is its offset from
/// the top or left, as a fraction of the axis' length. `title` may be empty.
pub fn render_standalone_axis(
    placement: AxisPlacement,
    title: String,
    ticks: Signal<Vec<Tick>>,
) -> AnyView {
    let node = NodeRef::<Div>::new();
    let size = use_element_size(node);
    let svg = move || {
        if size.get().width == 0.0 {
            return String::new();
        }
        draw_standalone_axis(placement, title.clone(), ticks.get(), size.get())
    };
    let class = match placement {
        AxisPlacement::Left => "plotters axis axis-left",
        AxisPlacement::Right => "plotters axis axis-right",
        AxisPlacement::Bottom => "plotters axis axis-bottom",
    };
    view! { <div node_ref=node class=class aria-hidden="true" inner_html=svg /> }.into_any()
}
