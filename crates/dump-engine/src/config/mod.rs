//! Applies a dump config to existing runs.

mod node_names;
pub mod report;
pub mod selection;
pub mod selector;
mod totals;
