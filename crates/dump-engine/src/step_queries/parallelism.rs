//! The granularity of parallel passes over a step's table.

/// For fewer rows than this, waking another thread costs more than it saves.
pub const MIN_ROWS_PER_THREAD: usize = 1 << 14;
