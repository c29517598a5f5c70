//! Rows of statistics as a Parquet file, for DuckDB and Polars.

mod column_data;
mod writer;

pub use writer::{RowGroupEncoder, append_row_group, close_file, create_file};
