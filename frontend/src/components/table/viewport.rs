//! The scroll position of a table, and the rows that it makes visible. Lengths are in pixels.

use crate::api_client::Request;
use crate::browser::{PixelSize, get_window_size, use_element_size};
use dump_api::PageQuery;
use leptos::html::Div;
use leptos::prelude::*;
use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

/// The height of a row and of the header. It must match `03-table.css`.
pub(super) const ROW_HEIGHT: f64 = 28.0;
/// Browsers limit an element's height, some to 11 million pixels. A taller table is scrolled at a
/// ratio above 1.
const MAX_BODY_HEIGHT: f64 = 8e6;
/// The number of rows that are rendered beyond each edge, so that scrolling shows no gap.
const OVERSCAN_ROWS: u64 = 4;
/// A page starts at a multiple of this row count, and extends at least as far beyond each edge.
const CHUNK_ROWS: u64 = 20;

/// The state that a table restores when the user returns to its list.
#[derive(Clone, Copy)]
struct ScrollState {
    virtual_scroll_top: f64,
    selected_row: Option<u64>,
}

thread_local! {
    /// By the URL of the list.
    static SAVED_SCROLL_STATES: RefCell<HashMap<String, ScrollState>> = RefCell::default();
}

#[derive(Clone, Copy)]
pub(super) struct Viewport {
    list_request: Memo<Option<Request>>,
    pub node: NodeRef<Div>,
    pub row_count: RwSignal<u64>,
    pub selected_row: RwSignal<Option<u64>>,
    /// The scroll offset in a body that is not limited to [`MAX_BODY_HEIGHT`].
    virtual_scroll_top: RwSignal<f64>,
    element_scroll_top: RwSignal<f64>,
    size: Memo<PixelSize>,
    /// Set by horizontal scrolling or a key press. Until then, cells beyond the right edge are not
    /// rendered.
    pub renders_all_columns: RwSignal<bool>,
}

impl Viewport {
    pub fn new(list_request: Memo<Option<Request>>) -> Self {
        let node = NodeRef::new();
        let viewport = Self {
            list_request,
            node,
            row_count: RwSignal::new(0),
            selected_row: RwSignal::new(None),
            virtual_scroll_top: RwSignal::new(0.0),
            element_scroll_top: RwSignal::new(0.0),
            size: use_element_size(node),
            renders_all_columns: RwSignal::new(false),
        };
        viewport.follow_list_changes();
        viewport.restore_scroll_state();
        viewport
    }

    fn follow_list_changes(self) {
        Effect::new(move |previous_query: Option<Option<String>>| {
            let query = self.list_request.read().as_ref().map(|list| list.query().to_owned());
            self.selected_row.set(None);
            // Scrolling forces a synchronous layout, so it is skipped at the top.
            if previous_query.flatten() != query && self.virtual_scroll_top.get_untracked() > 0.0 {
                untrack(|| self.scroll_to(0.0));
            }
            query
        });
        Effect::new(move || {
            let max_scroll_top = self.max_virtual_scroll_top();
            if self.virtual_scroll_top.get_untracked() > max_scroll_top {
                untrack(|| self.scroll_to(max_scroll_top));
            }
        });
    }

    /// Restores the saved state once the table is laid out, and saves each later state.
    fn restore_scroll_state(self) {
        let is_laid_out = Memo::new(move |was_laid_out: Option<&bool>| {
            was_laid_out == Some(&true) || (self.row_count.get() > 0 && self.height() > 0.0)
        });
        Effect::new(move |was_laid_out: Option<bool>| {
            if !is_laid_out.get() {
                return false;
            }
            if was_laid_out != Some(true) {
                untrack(|| self.apply_saved_state());
            }
            self.save_scroll_state();
            true
        });
    }

    fn apply_saved_state(self) {
        let Some(url) = self.list_request.read().as_ref().map(Request::to_url) else { return };
        if let Some(state) = SAVED_SCROLL_STATES.with_borrow(|states| states.get(&url).copied()) {
            self.selected_row.set(state.selected_row);
            self.scroll_to(state.virtual_scroll_top);
        }
    }

    /// Call it before a navigation that unmounts the table, which cancels its pending effects.
    pub fn save_scroll_state(self) {
        let Some(url) = self.list_request.read().as_ref().map(Request::to_url) else { return };
        let state = ScrollState {
            virtual_scroll_top: self.virtual_scroll_top.get(),
            selected_row: self.selected_row.get(),
        };
        SAVED_SCROLL_STATES.with_borrow_mut(|states| states.insert(url, state));
    }

    /// Zero until the table is laid out.
    pub fn width(self) -> f64 {
        self.size.get().width
    }

    /// The visible height below the header.
    pub fn height(self) -> f64 {
        (self.size.get().height - ROW_HEIGHT).max(0.0)
    }

    fn virtual_height(self) -> f64 {
        self.row_count.get() as f64 * ROW_HEIGHT
    }

    pub fn body_height(self) -> f64 {
        self.virtual_height().min(MAX_BODY_HEIGHT)
    }

    /// The ratio of the virtual scroll offset to the element's.
    pub fn scroll_ratio(self) -> f64 {
        ((self.virtual_height() - self.height()) / (MAX_BODY_HEIGHT - self.height())).max(1.0)
    }

    fn max_virtual_scroll_top(self) -> f64 {
        (self.virtual_height() - self.height()).max(0.0)
    }

    /// The first row that is completely visible.
    pub fn first_visible_row(self) -> u64 {
        (self.virtual_scroll_top.get() / ROW_HEIGHT).ceil() as u64
    }

    pub fn compute_rendered_rows(self) -> Range<u64> {
        let top = self.virtual_scroll_top.get();
        let first_row = (top / ROW_HEIGHT) as u64;
        let last_row = ((top + self.height()) / ROW_HEIGHT) as u64;
        let end = (last_row + 1 + OVERSCAN_ROWS).min(self.row_count.get());
        first_row.saturating_sub(OVERSCAN_ROWS)..end
    }

    /// Returns the offset of the first rendered row from the top of the body.
    pub fn compute_rows_offset(self) -> f64 {
        let virtual_offset = self.compute_rendered_rows().start as f64 * ROW_HEIGHT;
        virtual_offset - self.virtual_scroll_top.get() + self.element_scroll_top.get()
    }

    /// Returns the rows to request from the server.
    pub fn compute_page(self) -> PageQuery {
        let chunk_index = (self.virtual_scroll_top.get() / ROW_HEIGHT) as u64 / CHUNK_ROWS;
        // The window's height gives the same request before and after the table is laid out.
        let height = get_window_size().height.max(self.height());
        let chunk_count = (height / ROW_HEIGHT) as u64 / CHUNK_ROWS + 3;
        let offset = chunk_index.saturating_sub(1) * CHUNK_ROWS;
        PageQuery { offset, limit: Some((chunk_count * CHUNK_ROWS) as u32) }
    }

    /// Handles a scroll event, unless [`scroll_to`](Self::scroll_to) caused it.
    pub fn handle_scroll(self) {
        let Some(element) = self.node.try_get().flatten() else { return };
        if element.scroll_left() > 0 {
            self.renders_all_columns.set(true);
        }
        let scroll_top = f64::from(element.scroll_top());
        if scroll_top != self.element_scroll_top.get() {
            self.element_scroll_top.set(scroll_top);
            let virtual_scroll_top = scroll_top * self.scroll_ratio();
            self.virtual_scroll_top.set(virtual_scroll_top.min(self.max_virtual_scroll_top()));
        }
    }

    pub fn scroll_by(self, distance: f64) {
        self.scroll_to(self.virtual_scroll_top.get() + distance);
    }

    fn scroll_to(self, virtual_scroll_top: f64) {
        let virtual_scroll_top = virtual_scroll_top.clamp(0.0, self.max_virtual_scroll_top());
        self.virtual_scroll_top.set(virtual_scroll_top);
        if let Some(element) = self.node.get() {
            element.set_scroll_top((virtual_scroll_top / self.scroll_ratio()).round() as i32);
            self.element_scroll_top.set(f64::from(element.scroll_top()));
        }
    }

    /// Selects a row, and scrolls by the smallest distance that makes it visible.
    pub fn select_row(self, row_index: u64) {
        let row_top = row_index as f64 * ROW_HEIGHT;
        let min_scroll_top = row_top + ROW_HEIGHT - self.height();
        self.selected_row.set(Some(row_index));
        self.scroll_to(self.virtual_scroll_top.get().max(min_scroll_top).min(row_top));
    }

    /// Selects a row, and scrolls it to the middle.
    pub fn center_row(self, row_index: u64) {
        self.selected_row.set(Some(row_index));
        self.scroll_to(row_index as f64 * ROW_HEIGHT - (self.height() - ROW_HEIGHT) / 2.0);
    }
}
