//! The wall clock, for comparison with file modification times.

use std::time::SystemTime;

pub(crate) fn get_unix_time_s() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
