//! The analyses: coverage, diagnosis, comparison, rules and trends.
//!
//! This crate decides verdicts from what dump-graph says a step means. It does not know file
//! formats, file paths or HTTP.

pub mod compare;
pub mod coverage;
pub mod diagnosis;
pub mod distribution;
mod element_ranges;
pub mod health;
pub mod model;
pub mod name_filter;
pub mod rules;
pub mod series;
pub mod tensor_rows;
pub mod trend;
pub mod values;
pub mod verify;
