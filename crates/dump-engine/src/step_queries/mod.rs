//! The computations behind the queries on one step.

pub mod call_detail;
mod filter;
mod parallelism;
pub mod profile;
pub mod scope_tree;
pub mod selection;
mod sort;
pub mod source_listing;
