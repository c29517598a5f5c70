//! The scrolling element of a table. It is independent of the row type, so it is compiled once.

use super::column_widths::{ColumnWidth, ColumnWidths};
use super::header::ColumnHeader;
use super::rows::{RowGetter, RowRenderer};
use super::viewport::{ROW_HEIGHT, Viewport};
use crate::browser::{offset_index, to_css_pixels};
use crate::components::panels::render_empty_state;
use leptos::prelude::*;
use std::sync::Arc;
use web_sys::{KeyboardEvent, WheelEvent};

pub(super) struct Grid {
    pub label: String,
    pub headers: Arc<[ColumnHeader]>,
    pub row_count: Memo<u64>,
    pub get_row: RowGetter,
    pub viewport: Viewport,
    pub empty_reason: String,
    pub empty_hint: String,
}

impl Grid {
    pub fn render(self) -> AnyView {
        let Self { label, headers, row_count, get_row, viewport, empty_reason, empty_hint } = self;
        Effect::new(move || viewport.row_count.set(row_count.get()));
        let widths = ColumnWidths::new(viewport.node, list_default_widths(&headers));
        let rows = RowRenderer::new(&label, headers.clone(), get_row, viewport, widths);
        let rendered_rows =
            Memo::new(
                move |_| {
                    if viewport.width() > 0.0 { viewport.compute_rendered_rows() } else { 0..0 }
                },
            );
        let active_row_id = {
            let rows = rows.clone();
            move || {
                let row_index = viewport.selected_row.get()?;
                if !rendered_rows.read().contains(&row_index) {
                    return None;
                }
                Some(rows.build_element_id(row_index))
            }
        };
        let on_keydown = {
            let rows = rows.clone();
            move |event| handle_key(&event, viewport, &rows)
        };
        // With a scroll ratio above 1, the browser's own wheel scrolling would skip rows.
        let on_wheel = move |event: WheelEvent| {
            if viewport.scroll_ratio() > 1.0 && event.delta_y().abs() > event.delta_x().abs() {
                event.prevent_default();
                viewport.scroll_by(event.delta_y());
            }
        };
        let empty_state = move || {
            if row_count.get() > 0 {
                return None;
            }
            Some(render_empty_state(empty_reason.clone(), empty_hint.clone()))
        };
        let min_width = move || to_css_pixels(widths.list_widths().into_iter().sum());
        let header_cells = headers
            .iter()
            .zip(0..)
            .map(|(header, index)| header.render(index, widths))
            .collect_view();
        view! {
            <div
                node_ref=viewport.node
                class="table"
                class:all-columns=viewport.renders_all_columns
                role="grid"
                tabindex="0"
                hidden=move || row_count.get() == 0
                aria-label=label
                aria-colcount=headers.len()
                aria-rowcount=move || row_count.get() + 1
                aria-activedescendant=active_row_id
                style=("--tracks", move || widths.format_grid_tracks())
                style=("--width", min_width)
                on:scroll=move |_| viewport.handle_scroll()
                on:wheel=on_wheel
                on:keydown=on_keydown
            >
                <div class="row header" role="row" aria-rowindex="1">{header_cells}</div>
                <div
                    class="body"
                    role="rowgroup"
                    style:height=move || to_css_pixels(viewport.body_height())
                >
                    <div style:top=move || to_css_pixels(viewport.compute_rows_offset())>
                        <For
                            each=move || rendered_rows.get()
                            key=|row_index| *row_index
                            children=move |row_index| rows.render_row(row_index)
                        />
                    </div>
                </div>
            </div>
            {empty_state}
        }
        .into_any()
    }
}

fn list_default_widths(headers: &[ColumnHeader]) -> Vec<ColumnWidth> {
    let has_flexible_column = headers.iter().any(|header| header.is_flexible);
    let create_width = |header: &ColumnHeader| {
        let grows = if has_flexible_column { header.is_flexible } else { header.is_primary };
        ColumnWidth::new(header.width_px, grows)
    };
    headers.iter().map(create_width).collect()
}

fn handle_key(event: &KeyboardEvent, viewport: Viewport, rows: &RowRenderer) {
    viewport.renders_all_columns.set(true);
    let selected_row = viewport.selected_row.get();
    let rows_per_page = (viewport.height() / ROW_HEIGHT) as i64;
    let delta = match (event.key().as_str(), selected_row) {
        ("Enter", Some(row_index)) if event.target() == event.current_target() => {
            rows.open_row(row_index);
            return;
        }
        ("ArrowDown" | "ArrowUp", None) => 0,
        ("ArrowDown", _) => 1,
        ("ArrowUp", _) => -1,
        ("PageDown", _) => rows_per_page,
        ("PageUp", _) => -rows_per_page,
        ("End", _) => i64::MAX,
        ("Home", _) => i64::MIN,
        _ => return,
    };
    event.prevent_default();
    let start_row = selected_row.unwrap_or(viewport.first_visible_row());
    viewport.select_row(offset_index(start_row, delta, viewport.row_count.get()));
}
