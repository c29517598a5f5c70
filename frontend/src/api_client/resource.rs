//! The decoded response of a reactive endpoint.

use super::endpoint::{Decoder, Endpoint};
use super::loader::Loader;
use crate::query_string::decode_query;
use leptos::prelude::*;
use serde::de::DeserializeOwned;
use std::sync::Arc;

/// The latest response of an endpoint whose parameters may change. The previous response remains
/// until the next one arrives.
pub struct ApiResource<R: Send + Sync + 'static> {
    loader: Loader,
    value: Memo<Option<Arc<R>>>,
}

/// Requests the endpoint that `get_endpoint` returns, and again whenever a signal that it reads,
/// or the run, changes. `None` sends no request and clears the response.
pub fn use_resource<R: Send + Sync, D: Decoder<R>>(
    get_endpoint: impl Fn() -> Option<Endpoint<R, D>> + Send + Sync + 'static,
) -> ApiResource<R> {
    ApiResource::new(Loader::new(Box::new(move || Some(get_endpoint()?.request))), D::decode)
}

impl<R: Send + Sync> ApiResource<R> {
    fn new(loader: Loader, decode: fn(&[u8]) -> Option<R>) -> Self {
        let value = Memo::new_with_compare(
            move |_| decode(&loader.response.read().as_ref()?.body).map(Arc::new),
            |_, _| true,
        );
        Self { loader, value }
    }

    /// Returns the latest response, which may belong to an earlier request.
    pub fn get(self) -> Option<Arc<R>> {
        self.value.get()
    }

    /// Decodes the query string of the request that the latest response belongs to.
    pub fn decode_response_query<Q: DeserializeOwned + Default>(self) -> Q {
        match &*self.loader.response.read() {
            Some(response) => decode_query(response.request.query()),
            None => Q::default(),
        }
    }

    pub fn loader(self) -> Loader {
        self.loader
    }
}

// Derived implementations would require `R: Copy`.
impl<R: Send + Sync> Clone for ApiResource<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R: Send + Sync> Copy for ApiResource<R> {}
