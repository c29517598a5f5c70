//! One module for each subcommand. The doc comments of its fields are its `--help`.

pub mod check;
pub mod compare;
pub mod completions;
pub mod config;
pub mod diagnose;
pub mod extract;
pub mod index;
mod indexing;
mod report_output;
pub mod serve;
mod shard_argument;
pub mod show;
pub mod stats;
pub mod verify;
