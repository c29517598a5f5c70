//! Reduces the findings of all tensors and ranks to a few hits, and builds the wire report.

mod builder;
mod grouping;
mod triggers;

pub use builder::{build_report, build_skipped_rule};
