//! Reports on a whole volume: each merges the results of its runs and decides the status.

pub mod check;
pub mod comparison;
pub mod diagnosis;
pub mod parameters;
pub mod verification;
