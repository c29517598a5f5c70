//! The definition of a table column.

use super::header::{ColumnHeader, SortToggle};
use leptos::prelude::*;

pub struct TableColumn<Row> {
    pub(super) header: ColumnHeader,
    pub(super) render_cell: Box<dyn Fn(&Row) -> AnyView + Send + Sync>,
}

/// A table's sort order, as a column key and whether the order is descending.
#[derive(Clone, Copy)]
pub struct SortState<Key: Send + Sync + 'static> {
    pub order: Signal<(Key, bool)>,
    pub on_change: Callback<(Key, bool)>,
}

impl<Row> TableColumn<Row> {
    /// Returns a left-aligned column.
    pub fn new(
        title: String,
        width_px: u32,
        render_cell: impl Fn(&Row) -> AnyView + Send + Sync + 'static,
    ) -> Self {
        let header = ColumnHeader {
            title,
            width_px,
            is_numeric: false,
            fits_content: false,
            is_primary: false,
            is_flexible: false,
            sort: None,
        };
        Self { header, render_cell: Box::new(render_cell) }
    }

    /// Aligns the column right, and fits it to its content. Called before
    /// [`sortable`](Self::sortable), it also makes the initial sort order descending.
    pub fn numeric(mut self) -> Self {
        self.header.is_numeric = true;
        self.fit_content()
    }

    /// Widens the column instead of truncating a cell.
    pub fn fit_content(mut self) -> Self {
        self.header.fits_content = true;
        self
    }

    /// Puts the row's link in this column, which takes the spare width unless one is flexible.
    pub fn primary(mut self) -> Self {
        self.header.is_primary = true;
        self
    }

    /// Gives the spare width to this column.
    pub fn flexible(mut self) -> Self {
        self.header.is_flexible = true;
        self
    }

    /// Makes a click on the header sort by `key`, or reverse the order if it already does.
    pub fn sortable<Key: Copy + PartialEq + Send + Sync>(
        mut self,
        key: Key,
        sort: SortState<Key>,
    ) -> Self {
        let is_descending = Signal::derive(move || {
            let (sort_key, is_descending) = sort.order.get();
            if sort_key == key { Some(is_descending) } else { None }
        });
        let starts_descending = self.header.is_numeric;
        let on_toggle = Callback::new(move |()| {
            sort.on_change
                .run((key, is_descending.get().map_or(starts_descending, |current| !current)));
        });
        self.header.sort = Some(SortToggle { is_descending, on_toggle });
        self
    }
}
