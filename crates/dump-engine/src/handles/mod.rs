//! The handle types. Each has the queries on one subject, and opens the next smaller subject.

pub mod catalog;
pub mod comparison;
pub mod model;
pub mod run;
pub mod step;
pub mod tensor;
pub mod tensor_query;
pub mod trends;
pub mod values;
