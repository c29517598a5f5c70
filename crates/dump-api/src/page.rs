//! Pagination.

use crate::macros::query;

/// The maximum number of items in one response.
pub const MAX_PAGE_SIZE: u32 = 5000;
const DEFAULT_PAGE_SIZE: u32 = 200;

query! {
    #[derive(Copy)]
    pub struct PageQuery {
        /// The number of items to skip.
        pub offset: u64,
        /// The number of items to return: 200 by default, and at most 5000.
        pub limit: Option<u32>,
    }
}

// utoipa cannot derive a generic schema from inside `wire!`.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Page<T> {
    /// The number of items on all pages.
    pub total: u64,
    pub items: Vec<T>,
}

impl PageQuery {
    /// Selects the requested page of `items`, and applies `convert` to that page only.
    pub fn paginate<I: ExactSizeIterator, T>(
        self,
        items: I,
        convert: impl FnMut(I::Item) -> T,
    ) -> Page<T> {
        let total = items.len() as u64;
        let limit = self.limit.unwrap_or(DEFAULT_PAGE_SIZE).min(MAX_PAGE_SIZE);
        let items = items.skip(self.offset.min(total) as usize).take(limit as usize);
        Page { total, items: items.map(convert).collect() }
    }
}
