//! The typed definition of a table.

use super::column::TableColumn;
use super::grid::Grid;
use super::rows::RowContent;
use super::source::TableSource;
use crate::api_client::PagedResponse;
use crate::components::load_state::render_with_load_state;
use dump_api::PageQuery;
use leptos::prelude::*;
use std::sync::Arc;

pub struct PagedTable<R: PagedResponse> {
    pub label: String,
    pub source: TableSource<R>,
    pub columns: Vec<TableColumn<R::Row>>,
    /// Returns the URL that a click on a row, or Enter, opens.
    pub build_row_url: RowUrlBuilder<R::Row>,
    /// The empty state, for a table with no rows.
    pub empty_reason: String,
    pub empty_hint: String,
}

type RowUrlBuilder<Row> = Box<dyn Fn(&Row) -> String + Send + Sync>;

impl<R: PagedResponse> PagedTable<R> {
    /// Renders the table with its loading, empty and error states. Its maximum height is the CSS
    /// variable `--table-height`, or the height of an enclosing `grow` card.
    pub fn render(self) -> AnyView {
        let Self { label, source, columns, build_row_url, empty_reason, empty_hint } = self;
        let TableSource { resource, viewport } = source;
        let headers = columns.iter().map(|column| column.header.clone()).collect();
        let page_offset = Memo::new(move |_| resource.decode_response_query::<PageQuery>().offset);
        let get_row = Arc::new(move |row_index: u64, column_count: usize| {
            let page = resource.get()?;
            let row = page.rows().get(row_index.checked_sub(page_offset.get())? as usize)?;
            let cells = columns.iter().take(column_count).map(|column| (column.render_cell)(row));
            Some(RowContent { cells: cells.collect(), url: build_row_url(row) })
        });
        let row_count = Memo::new(move |_| resource.get().map_or(0, |page| page.total_row_count()));
        let grid = Grid { label, headers, row_count, get_row, viewport, empty_reason, empty_hint };
        render_with_load_state(resource, grid.render())
    }
}
