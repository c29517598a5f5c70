//! The widths of a table's columns, in pixels, as the user and the content determine them.

use crate::browser::to_css_pixels;
use itertools::Itertools;
use leptos::html::Div;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::Element;

const MIN_COLUMN_WIDTH: f64 = 40.0;
/// The right padding of a cell in `03-table.css`, which not every browser adds to `scrollWidth`.
const CELL_PADDING: i32 = 6;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct ColumnWidth {
    /// The default, until the user resizes the column.
    requested: f64,
    /// Grows whenever a cell that must not be truncated overflows.
    minimum: f64,
    takes_spare_width: bool,
}

impl ColumnWidth {
    pub fn new(width_px: u32, takes_spare_width: bool) -> Self {
        Self { requested: width_px.into(), minimum: MIN_COLUMN_WIDTH, takes_spare_width }
    }

    fn to_pixels(self) -> f64 {
        self.requested.max(self.minimum)
    }
}

#[derive(Clone, Copy)]
pub(super) struct ColumnWidths {
    table: NodeRef<Div>,
    columns: RwSignal<Vec<ColumnWidth>>,
    is_fit_scheduled: StoredValue<bool>,
}

impl ColumnWidths {
    pub fn new(table: NodeRef<Div>, columns: Vec<ColumnWidth>) -> Self {
        Self { table, columns: RwSignal::new(columns), is_fit_scheduled: StoredValue::new(false) }
    }

    pub fn list_widths(self) -> Vec<f64> {
        self.columns.read().iter().map(|column| column.to_pixels()).collect()
    }

    /// Returns the value of the CSS property `grid-template-columns`.
    pub fn format_grid_tracks(self) -> String {
        let format_track = |column: &ColumnWidth| {
            let width = to_css_pixels(column.to_pixels());
            if column.takes_spare_width { format!("minmax({width}, 1fr)") } else { width }
        };
        self.columns.read().iter().map(format_track).join(" ")
    }

    pub fn resize_column(self, column_index: usize, width: f64) {
        self.columns.update(|columns| {
            columns[column_index].requested = width;
            columns[column_index].takes_spare_width = false;
        });
        self.schedule_fit();
    }

    /// Before the next paint, widens each column that fits its content and has an overflowing cell.
    pub fn schedule_fit(self) {
        if self.is_fit_scheduled.get_value() {
            return;
        }
        self.is_fit_scheduled.set_value(true);
        request_animation_frame(move || {
            if self.is_fit_scheduled.try_set_value(false).is_some() {
                return;
            }
            for (column_index, width) in self.measure_overflowing_cells().unwrap_or_default() {
                let mut columns = self.columns.write();
                columns[column_index].minimum = columns[column_index].minimum.max(width);
            }
        });
    }

    /// Returns the column index and the required width of each cell.
    fn measure_overflowing_cells(self) -> Option<Vec<(usize, f64)>> {
        let cells = self.table.get_untracked()?.query_selector_all(".body .fit").ok()?;
        let mut overflowing_cells = Vec::new();
        for cell_index in 0..cells.length() {
            let cell: Element = cells.item(cell_index)?.unchecked_into();
            if cell.scroll_width() > cell.client_width() {
                let column_number: usize = cell.get_attribute("aria-colindex")?.parse().ok()?;
                let width = cell.scroll_width() + CELL_PADDING;
                overflowing_cells.push((column_number - 1, width.into()));
            }
        }
        Some(overflowing_cells)
    }
}
