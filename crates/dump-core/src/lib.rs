//! The model that every dump is read into, and the arithmetic on tensor values.
//!
//! This crate also parses dump [`config`]s and decodes MindSpore's file [`names`]. It does not know
//! files, threads, clocks or the formats of other tools, and it builds for WebAssembly.

mod call_attributes;
pub mod config;
mod dtype;
mod error;
pub mod graph;
mod message;
pub mod model;
pub mod names;
mod readable_name;
mod serde_string;
mod stats;
pub mod values;

pub use dtype::{DType, FloatLimits};
pub use error::{FileError, ReadError, ReadErrorKind};
pub use message::Message;
pub use readable_name::{ReadableName, format_module_path, split_scope_segment};
pub use stats::{NonFinite, Stat, Stats};
