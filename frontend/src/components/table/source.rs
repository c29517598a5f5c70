//! The data source of a table.

use super::viewport::Viewport;
use crate::api_client::{ApiResource, PagedEndpoint, PagedResponse, use_resource};
use leptos::prelude::*;

/// The page of a paged endpoint that its table is scrolled to.
pub struct TableSource<R: PagedResponse> {
    pub resource: ApiResource<R>,
    pub(super) viewport: Viewport,
}

impl<R: PagedResponse> TableSource<R> {
    /// The table scrolls to the top when the endpoint's filter or order changes. It keeps its
    /// position when only the run or the step does.
    pub fn new(
        get_endpoint: impl Fn() -> Option<PagedEndpoint<R>> + Send + Sync + 'static,
    ) -> Self {
        let list_request = Memo::new(move |_| Some(get_endpoint()?.into_request()));
        let viewport = Viewport::new(list_request);
        let resource = use_resource(move || {
            Some(PagedEndpoint::<R>::from(list_request.get()?).with_page(viewport.compute_page()))
        });
        Self { resource, viewport }
    }

    /// Selects the row at `row_index`, and scrolls it to the middle of the table.
    pub fn center_row(self, row_index: u64) {
        self.viewport.center_row(row_index);
    }
}

// Derived implementations would require `R: Copy`.
impl<R: PagedResponse> Clone for TableSource<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R: PagedResponse> Copy for TableSource<R> {}
