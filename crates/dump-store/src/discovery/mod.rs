//! Discovers the runs under a path, without reading any tensor.

mod layout;
mod listing;
mod run_roots;
mod unrelated;
mod volume;
mod walker;

pub use volume::Volume;
