//! The tensors that a table query selects.

use super::filter::filter_tensors;
use super::sort::sort_tensors;
use dump_api::TableQuery;
use dump_core::model::CallTable;
use dump_graph::StepStructure;
use dump_store::{Result, Store};
use std::hash::Hash;
use std::sync::Arc;

/// Returns the indices of the tensors that match `query`, in the order that it requests.
pub fn select_tensors(
    store: &Store,
    table: &CallTable,
    structure: &StepStructure,
    query: &TableQuery,
) -> Result<Arc<Vec<u32>>> {
    store.caches.get_or_compute(compute_query_key(structure, query), || {
        let mut indices = filter_tensors(table, structure, query)?;
        sort_tensors(table, structure, query, &mut indices);
        Ok(indices)
    })
}

/// Returns the cache key of a result of `query` on the step with this `structure`.
pub fn compute_query_key(structure: &StepStructure, query: &TableQuery) -> impl Hash + use<> {
    // The query has float fields, so it does not implement `Hash`.
    (structure.version, format!("{query:?}"))
}
