//! The flags, output and HTTP API of comparison. dump-analysis tests the verdicts.

mod api;
mod flags;
mod metrics;
mod output;
mod support;
