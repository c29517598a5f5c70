//! The state, errors, extractors and response types that every handler shares.

pub mod download;
pub mod error;
pub mod extractors;
pub mod headers;
pub mod job_limit;
pub mod state;
