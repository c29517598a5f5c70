//! Counts the system calls on dumps that failed for a reason that no file version reflects, such
//! as `EIO`, `ESTALE` or `EMFILE`. A result that such a failure may have affected is not cached.

use dump_core::ReadError;
use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicU64, Ordering};

/// One counter for the process, because a computation reads on many threads.
pub(crate) static TRANSIENT_FAILURE_COUNT: AtomicU64 = AtomicU64::new(0);

/// Converts the error of a system call on a dump, and counts it if a retry may succeed.
pub(crate) fn record_io_failure(error: impl Into<io::Error>) -> ReadError {
    let error = error.into();
    if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) {
        TRANSIENT_FAILURE_COUNT.fetch_add(1, Ordering::Relaxed);
    }
    error.into()
}
