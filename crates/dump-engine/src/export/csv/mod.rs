//! Rows as CSV.

mod record;
mod schemas;
mod writer;

pub use record::{Record, RecordBuilder};
pub(crate) use schemas::StructuredTensorRow;
pub(crate) use writer::{create_export, encode_records, write_in_parallel};
pub use writer::{write_header, write_records};
