//! Unpacks archives into the index directory, and removes the least recently used ones.

mod cache;
mod member_files;

pub(crate) use cache::{ArchiveCache, UnpackedArchive};
