//! Endpoints that return a list one page at a time.

use super::endpoint::Endpoint;
use super::request::Request;
use dump_api::{Page, PageQuery, RunList, RunSummary, TablePage, TableRow};
use serde::de::DeserializeOwned;
use std::marker::PhantomData;

/// An [`Endpoint`] that still needs an offset and a limit.
pub struct PagedEndpoint<R> {
    request: Request,
    response_type: PhantomData<fn() -> R>,
}

impl<R> PagedEndpoint<R> {
    pub fn with_page(self, page: PageQuery) -> Endpoint<R> {
        self.request.with_query(&page).into()
    }

    /// Returns the request without a page, which identifies the list.
    pub fn into_request(self) -> Request {
        self.request
    }
}

impl<R> From<Request> for PagedEndpoint<R> {
    fn from(request: Request) -> Self {
        Self { request, response_type: PhantomData }
    }
}

pub fn select_first_rows(limit: u32) -> PageQuery {
    PageQuery { offset: 0, limit: Some(limit) }
}

/// A response that contains one page of a list.
pub trait PagedResponse: DeserializeOwned + Send + Sync + 'static {
    type Row;

    /// The number of rows on all pages.
    fn total_row_count(&self) -> u64;

    fn rows(&self) -> &[Self::Row];
}

impl<T: DeserializeOwned + Send + Sync + 'static> PagedResponse for Page<T> {
    type Row = T;

    fn total_row_count(&self) -> u64 {
        self.total
    }

    fn rows(&self) -> &[T] {
        &self.items
    }
}

impl PagedResponse for RunList {
    type Row = RunSummary;

    fn total_row_count(&self) -> u64 {
        self.total
    }

    fn rows(&self) -> &[RunSummary] {
        &self.runs
    }
}

impl PagedResponse for TablePage {
    type Row = TableRow;

    fn total_row_count(&self) -> u64 {
        self.rows.total
    }

    fn rows(&self) -> &[TableRow] {
        &self.rows.items
    }
}
