//! Writes to stdout and stderr.

pub mod output;
pub mod progress;
