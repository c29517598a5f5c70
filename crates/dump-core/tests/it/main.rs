//! Tests of dump-core through its public interface.

mod assembly;
mod config;
mod cursor;
mod difference;
mod file_order;
mod float8;
mod histogram_bins;
mod metrics;
mod natural_order;
mod reductions;
mod reported_stats;
mod rounding;
mod support;
