//! The rows of a table.

use super::column_widths::ColumnWidths;
use super::header::ColumnHeader;
use super::viewport::Viewport;
use crate::router::navigate_to;
use itertools::izip;
use leptos::prelude::*;
use std::sync::Arc;
use web_sys::{Element, MouseEvent};

pub(super) struct RowContent {
    pub cells: Vec<AnyView>,
    pub url: String,
}

/// Takes a row index and a column count, and returns that many cells if the row is loaded.
pub(super) type RowGetter = Arc<dyn Fn(u64, usize) -> Option<RowContent> + Send + Sync>;

#[derive(Clone)]
pub(super) struct RowRenderer {
    element_id_prefix: String,
    headers: Arc<[ColumnHeader]>,
    get_row: RowGetter,
    rendered_column_count: Memo<usize>,
    viewport: Viewport,
    widths: ColumnWidths,
}

impl RowRenderer {
    pub fn new(
        table_label: &str,
        headers: Arc<[ColumnHeader]>,
        get_row: RowGetter,
        viewport: Viewport,
        widths: ColumnWidths,
    ) -> Self {
        let rendered_column_count =
            Memo::new(move |_| count_rendered_columns(&widths.list_widths(), viewport));
        let element_id_prefix = table_label.replace(' ', "-");
        Self { element_id_prefix, headers, get_row, rendered_column_count, viewport, widths }
    }

    pub fn build_element_id(&self, row_index: u64) -> String {
        format!("{}-{row_index}", self.element_id_prefix)
    }

    pub fn open_row(&self, row_index: u64) {
        if let Some(row) = (self.get_row)(row_index, 0) {
            navigate_to(&row.url);
        }
    }

    pub fn render_row(&self, row_index: u64) -> AnyView {
        let selected_row = self.viewport.selected_row;
        let on_click = {
            let rows = self.clone();
            move |event| rows.handle_click(&event, row_index)
        };
        let rows = self.clone();
        view! {
            <div
                class="row"
                role="row"
                id=self.build_element_id(row_index)
                aria-rowindex=row_index + 2
                aria-selected=move || (selected_row.get() == Some(row_index)).to_string()
                on:click=on_click
            >
                {move || rows.render_cells(row_index)}
            </div>
        }
        .into_any()
    }

    fn handle_click(&self, event: &MouseEvent, row_index: u64) {
        self.viewport.selected_row.set(Some(row_index));
        self.viewport.save_scroll_state();
        let is_on_control =
            matches!(event_target::<Element>(event).closest("a, button"), Ok(Some(_)));
        let has_selected_text =
            matches!(window().get_selection(), Ok(Some(selection)) if !selection.is_collapsed());
        if !is_on_control && !has_selected_text {
            self.open_row(row_index);
        }
    }

    fn render_cells(&self, row_index: u64) -> AnyView {
        let Some(RowContent { cells, url }) =
            (self.get_row)(row_index, self.rendered_column_count.get())
        else {
            return view! { <div class="cell placeholder" role="gridcell">"…"</div> }.into_any();
        };
        self.widths.schedule_fit();
        let render_cell = |(mut content, header, number): (AnyView, &ColumnHeader, usize)| {
            if header.is_primary {
                content = view! { <a href=url.clone() tabindex="-1">{content}</a> }.into_any();
            }
            view! { <div class=header.cell_class() role="gridcell" aria-colindex=number>{content}</div> }
        };
        izip!(cells, self.headers.iter(), 1..).map(render_cell).collect_view().into_any()
    }
}

fn count_rendered_columns(widths: &[f64], viewport: Viewport) -> usize {
    if viewport.renders_all_columns.get() {
        return widths.len();
    }
    let mut remaining_width = viewport.width();
    for (column_index, width) in widths.iter().enumerate() {
        if remaining_width <= 0.0 {
            return column_index;
        }
        remaining_width -= width;
    }
    widths.len()
}
