//! View state that is stored in the URL's query string.

use super::history::{update_history, use_route};
use super::route::Route;
use crate::browser::HistoryMode;
use crate::query_string::{
    decode_query, encode_non_default_query, encode_query, replace_query_pairs,
};
use leptos::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A flat struct with `#[serde(default)]`. Its serialised field names are part of released URLs.
pub trait QueryFields:
    Serialize + DeserializeOwned + Default + Clone + PartialEq + Send + Sync + 'static
{
}

impl<Q> QueryFields for Q where
    Q: Serialize + DeserializeOwned + Default + Clone + PartialEq + Send + Sync + 'static
{
}

/// The query parameters that are fields of `Q`. Other parameters are preserved, so each panel can
/// have its own state. Default values are omitted, and invalid values are ignored.
#[derive(Clone)]
pub struct QueryState<Q: QueryFields> {
    route: Memo<Route>,
    value: Memo<Q>,
}

impl<Q: QueryFields> Copy for QueryState<Q> {}

pub fn use_query_state<Q: QueryFields>() -> QueryState<Q> {
    let route = use_route();
    QueryState { route, value: Memo::new(move |_| decode_query(&route.read().query)) }
}

impl<Q: QueryFields> QueryState<Q> {
    pub fn get(self) -> Q {
        self.value.get()
    }

    /// Returns a signal that notifies only when the result of `get_field` changes.
    pub fn select<T: PartialEq + Send + Sync + 'static>(self, get_field: fn(Q) -> T) -> Signal<T> {
        Memo::new(move |_| get_field(self.get())).into()
    }

    /// Applies `update` as a new history entry. Use it for clicks and selections.
    pub fn push(self, update: impl FnOnce(&mut Q)) {
        update_history(&untrack(|| self.build_url(update)), HistoryMode::Push);
    }

    /// Applies `update` to the current history entry. Use it for typing and dragging.
    pub fn replace(self, update: impl FnOnce(&mut Q)) {
        update_history(&untrack(|| self.build_url(update)), HistoryMode::Replace);
    }

    /// Returns the current URL with `update` applied.
    pub fn build_url(self, update: impl FnOnce(&mut Q)) -> String {
        let (route, mut state) = (self.route.get(), self.get());
        let old_pairs = encode_query(&state);
        update(&mut state);
        // A `None` field is not encoded, so the keys of `Q` are those of both states.
        let own_pairs = format!("{old_pairs}&{}", encode_query(&state));
        let query =
            replace_query_pairs(&route.query, &own_pairs, &encode_non_default_query(&state));
        Route { query, ..route }.to_url()
    }
}
