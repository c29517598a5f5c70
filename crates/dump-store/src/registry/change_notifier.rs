//! Reports which runs have changed.

use super::published_runs::PublishedRuns;
use crate::task::TaskContext;
use dump_core::FileError;
use foldhash::HashMap;
use itertools::Itertools;
use std::time::Duration;

const NOTIFICATION_INTERVAL: Duration = Duration::from_millis(250);
/// An analysis can refresh a directory without setting the dirty flag, so the runs are compared
/// unconditionally once in this many intervals.
const INTERVALS_PER_FORCED_COMPARISON: u64 = 16;

/// The state whose change causes a notification.
#[derive(PartialEq)]
struct ObservedState {
    /// By run id: the version, the metadata version and the number of damaged metadata files.
    runs: HashMap<String, (u64, Option<u64>, usize)>,
    volume_errors: Vec<FileError>,
}

impl ObservedState {
    fn capture(published: &PublishedRuns) -> Self {
        let mut runs = HashMap::default();
        for run in published.list_runs() {
            let metadata_version = published.get_metadata_version(&run);
            let error_count = run.list_metadata_errors().len();
            runs.insert(run.id.clone(), (run.get_version(), metadata_version, error_count));
        }
        Self { runs, volume_errors: published.list_errors() }
    }

    fn list_changed_run_ids(&self, previous: &Self) -> Vec<String> {
        let ids = self.runs.keys().chain(previous.runs.keys()).unique();
        ids.filter(|&id| self.runs.get(id) != previous.runs.get(id)).cloned().collect()
    }
}

/// Calls `notify` after each change until `task` is cancelled. Its argument is the ids of the
/// added, modified and removed runs, which is empty if only a volume's errors changed.
pub(super) fn notify_changes(
    published: &PublishedRuns,
    task: &TaskContext,
    notify: impl Fn(Vec<String>),
) {
    let mut previous =
        ObservedState { runs: HashMap::default(), volume_errors: published.list_errors() };
    let mut interval_count: u64 = 0;
    while !task.is_cancelled() {
        if published.take_dirty_flag()
            || interval_count.is_multiple_of(INTERVALS_PER_FORCED_COMPARISON)
        {
            let current = ObservedState::capture(published);
            if current != previous {
                notify(current.list_changed_run_ids(&previous));
            }
            previous = current;
        }
        interval_count += 1;
        std::thread::sleep(NOTIFICATION_INTERVAL);
    }
}
