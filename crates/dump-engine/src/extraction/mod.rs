//! Writes the dump that MindSpore would have written with another config, from an existing one.

mod destination;
pub mod plan;
mod run_extractor;
