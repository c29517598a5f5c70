//! The text field and zoom buttons of a slice.

use super::state::SliceState;
use crate::components::buttons::render_icon_button;
use crate::components::controls::render_text_field;
use crate::i18n::t;
use leptos::prelude::*;

pub fn render_slice_field(slice: SliceState) -> AnyView {
    let text = Memo::new(move |_| slice.get_slice_text());
    let on_change = Callback::new(move |text| slice.set_slice_text(text));
    let field = render_text_field(t!("Slice"), text.into(), on_change);
    view! { <label class="field slice"><span>{t!("Slice")}</span>{field}</label> }.into_any()
}

pub fn render_zoom_buttons(slice: SliceState) -> AnyView {
    let render_button = |symbol, label, factor| {
        let on_click = Callback::new(move |()| {
            slice
                .push_plane(&slice.plane.get().scale_extent(factor, &slice.compute_center_index()));
        });
        render_icon_button(symbol, label, on_click)
    };
    let buttons = [render_button("+", t!("Zoom in"), 0.5), render_button("−", t!("Zoom out"), 2.0)];
    let on_reset =
        move |_| slice.push_plane(&slice.plane.get().reset_zoom(&slice.compute_center_index()));
    view! { <div class="segmented">{buttons}<button on:click=on_reset>{t!("Fit")}</button></div> }
        .into_any()
}
