//! Aggregates compared steps into one result, without keeping their rows.

mod aggregate;
mod observations;
mod overlap;
mod pair_totals;
mod ranking;
mod sinks;
mod summary;

pub use aggregate::Report;
