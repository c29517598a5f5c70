//! The part of a column that is independent of the row type.

use super::column_widths::ColumnWidths;
use crate::browser::{capture_pointer, consume_arrow_key};
use leptos::html::Div;
use leptos::prelude::*;
use web_sys::{KeyboardEvent, PointerEvent};

/// Shift and an arrow key resize a column by this many pixels.
const RESIZE_STEP_PX: f64 = 20.0;

#[derive(Clone)]
pub(super) struct ColumnHeader {
    pub title: String,
    pub width_px: u32,
    pub is_numeric: bool,
    pub fits_content: bool,
    pub is_primary: bool,
    pub is_flexible: bool,
    pub sort: Option<SortToggle>,
}

#[derive(Clone, Copy)]
pub(super) struct SortToggle {
    /// `None` unless the table is sorted by this column.
    pub is_descending: Signal<Option<bool>>,
    pub on_toggle: Callback<()>,
}

impl ColumnHeader {
    pub fn cell_class(&self) -> &'static str {
        if self.is_primary {
            "cell primary"
        } else if self.is_numeric {
            "cell numeric fit"
        } else if self.fits_content {
            "cell fit"
        } else {
            "cell"
        }
    }

    pub fn render(&self, column_index: usize, widths: ColumnWidths) -> AnyView {
        let (title, sort) = (self.title.clone(), self.sort);
        let content = match sort {
            Some(SortToggle { on_toggle, .. }) => {
                view! { <button on:click=move |_| on_toggle.run(())>{title}</button> }.into_any()
            }
            None => title.into_any(),
        };
        let direction =
            move || Some(if sort?.is_descending.get()? { "descending" } else { "ascending" });
        let node = NodeRef::<Div>::new();
        let get_bounds = move || Some(node.get_untracked()?.get_bounding_client_rect());
        let on_keydown = move |event: KeyboardEvent| {
            if event.shift_key()
                && let Some([_, delta]) = consume_arrow_key(&event)
                && let Some(bounds) = get_bounds()
            {
                widths.resize_column(column_index, bounds.width() + delta as f64 * RESIZE_STEP_PX);
            }
        };
        // The column's width minus the pointer's x coordinate, while the handle is dragged.
        let drag_offset = StoredValue::new(None::<f64>);
        let on_pointerdown = move |event: PointerEvent| {
            capture_pointer(&event);
            let pointer_x = f64::from(event.client_x());
            drag_offset.set_value(get_bounds().map(|bounds| bounds.width() - pointer_x));
        };
        let on_pointermove = move |event: PointerEvent| {
            if let Some(offset) = drag_offset.get_value() {
                widths.resize_column(column_index, offset + f64::from(event.client_x()));
            }
        };
        view! {
            <div
                node_ref=node
                role="columnheader"
                class=self.cell_class()
                aria-sort=direction
                on:keydown=on_keydown
            >
                {content}
                <span
                    class="resize-handle"
                    on:pointerdown=on_pointerdown
                    on:pointermove=on_pointermove
                    on:lostpointercapture=move |_| _ = drag_offset.try_set_value(None)
                />
            </div>
        }
        .into_any()
    }
}
