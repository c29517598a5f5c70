//! The parts that the readers of CSV files share.
//!
//! A CSV library does not fit: one corrupt quote would consume all following lines, and the shapes
//! that msprobe leaves unquoted would be split at their commas. Here a record never spans lines.

pub mod cells;
pub mod errors;
pub mod header;
pub mod lines;
pub mod numbers;
