//! The `table` format of the commands that have no HTML report.

pub mod cells;
pub mod config;
pub mod parameters;
pub mod statistics;
pub mod tensor;
