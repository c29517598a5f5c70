//! Writes results in the formats of other tools. Every export is streamed.

mod batching;
pub mod csv;
mod file;
pub(crate) mod json_lines;
pub(crate) mod npy;
pub(crate) mod npz;
pub(crate) mod parquet;
mod tensor_columns;

pub(crate) use batching::CHUNK_ROWS;
pub use file::{ExportError, FileExport, FileFormat};
pub use tensor_columns::{COLUMNS, Column, StepTensor};
