//! When the files of a directory were written.

use serde::{Deserialize, Serialize};

/// The shortest pause between two jobs. A framework takes over a second to start, and truncating
/// the times to whole seconds turns any shorter interval into 0 or 1.
const MIN_RESTART_PAUSE_S: u64 = 2;

/// Modification times, in seconds since the Unix epoch.
///
/// The serialized field names are part of the index format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WriteTimes {
    /// The time of the directory itself, which overwriting a file does not change.
    pub directory_s: u64,
    pub first_s: u64,
    pub last_s: u64,
}

/// Whether a job that wrote a file at `end_s` can have restarted by `start_s`.
pub(crate) fn is_restart_pause(end_s: u64, start_s: u64) -> bool {
    start_s.saturating_sub(end_s) >= MIN_RESTART_PAUSE_S
}
