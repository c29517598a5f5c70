//! The index: a private cache, outside the dump, of the records in each directory's files.
//!
//! Each tensor directory has a [`CacheDirectory`] with immutable Parquet [`part`]s and one summary.
//! A directory of logs has [`log_part`]s instead, so that it is never loaded whole.
//! Every file is written under a temporary name and then renamed, and has a checksum. Concurrent
//! processes therefore need no lock, and a corrupt file is rebuilt.

mod batch_reader;
mod cache_directory;
mod columns;
mod difference_table;
mod directory_indexer;
mod directory_update;
mod file_reader;
mod file_versions;
mod index_root;
mod log_part;
mod log_reader;
mod log_update;
mod pair_reader;
mod part;
mod part_encoding;
mod part_file;
mod part_set;
mod shard;
mod source_location;
mod summary_builder;
mod summary_file;
mod tensor_statistics;
#[cfg(test)]
mod tests;
mod update_plan;

pub(crate) use cache_directory::{CacheDirectory, CacheFile};
pub(crate) use difference_table::DifferenceTable;
pub(crate) use directory_indexer::DirectoryIndexer;
pub(crate) use index_root::IndexRoot;
pub(crate) use log_part::load_iterations;
pub(crate) use part_file::load_records;
pub use shard::Shard;
