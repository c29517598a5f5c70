//! Limits how often the files of a directory are compared with the index.

use crate::directory::TensorDirectory;
use std::time::Duration;

/// The interval before the next poll or refresh is the duration of the last one times this factor.
pub(super) const INTERVAL_FACTOR: u32 = 20;
/// If no file was modified within this time, polling checks only the directory's listing version
/// and its polled files.
pub(super) const SETTLE_TIME: Duration = Duration::from_secs(30);

pub(super) fn is_refresh_due(directory: &TensorDirectory) -> bool {
    directory.last_refresh().is_none_or(|refresh| {
        refresh.end_time.elapsed() > (refresh.duration * INTERVAL_FACTOR).min(SETTLE_TIME)
    })
}
