//! Retries a load that failed because a directory was modified during it.

use crate::error::{Error, Result};

const MAX_ATTEMPTS: usize = 4;

/// Calls `load` until it returns anything but [`Error::Unreadable`], at most [`MAX_ATTEMPTS`]
/// times, and returns its last result.
///
/// A load that finds a directory modified also updates that directory's summary, so the next
/// attempt starts from the current state.
pub(crate) fn retry_if_unreadable<T>(mut load: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 1..MAX_ATTEMPTS {
        match load() {
            Err(Error::Unreadable(_)) => {}
            result => return result,
        }
    }
    load()
}

#[cfg(test)]
mod tests {
    use super::*;
    use dump_core::{FileError, ReadError};

    #[test]
    fn the_last_read_error_is_returned_when_all_attempts_fail() {
        let mut attempt_count = 0;
        let result: Result<()> = retry_if_unreadable(|| {
            attempt_count += 1;
            Err(FileError::new(attempt_count.to_string(), ReadError::truncated(2, 1)).into())
        });
        assert!(matches!(result, Err(Error::Unreadable(error)) if error.file == "4"));
    }
}
