//! Tests of the facade, in process.

mod archives;
mod caching;
mod differential;
mod exports;
mod follow;
mod merging;
mod model;
mod profile;
mod support;
mod tensor_files;
mod watching;
