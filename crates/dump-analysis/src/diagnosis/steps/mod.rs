//! The view of an execution's steps that all stages share.

mod baseline;
mod execution_cache;
pub mod graph_queries;
mod location;
mod non_finite_graph;
mod pattern;

pub use execution_cache::ExecutionCache;
pub use location::TraceLocation;
pub use non_finite_graph::{NonFiniteGraph, NonFiniteRead};
pub use pattern::NonFinitePattern;
