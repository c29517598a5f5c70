//! The units in which rows are encoded in parallel.

/// The rows that one thread encodes at a time.
pub const BATCH_ROWS: usize = 512;
/// The rows that are held in memory before they are written in order.
pub const CHUNK_ROWS: usize = 32 * BATCH_ROWS;
