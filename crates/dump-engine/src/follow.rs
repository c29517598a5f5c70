//! Polls a dump that is being written, until a diagnosis has a final finding.

use dump_analysis::diagnosis::diagnose_run;
use dump_api::{Diagnosis, Impact};
use dump_store::{Result, Run, Store, TaskContext, Volume};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug)]
pub struct FollowPolicy {
    /// The minimum delay between polls. After a slower poll, the delay is that poll's duration.
    pub poll_interval: Duration,
    /// The last iteration counts as complete once no run has changed for this long.
    pub idle_timeout: Duration,
}

impl Default for FollowPolicy {
    fn default() -> Self {
        Self { poll_interval: Duration::from_secs(1), idle_timeout: Duration::from_secs(5) }
    }
}

/// Returns the indexed volume at `path` as soon as one of its runs has a final finding.
pub(crate) fn wait_for_finding(
    store: &Store,
    path: &Path,
    policy: FollowPolicy,
    task: &TaskContext,
) -> Result<Volume> {
    // The training job may not have created its directory yet.
    while Volume::is_missing(path) {
        task.check_cancelled()?;
        thread::sleep(policy.poll_interval);
    }
    let mut volume = store.open_volume(path, None)?;
    let mut known_versions = Vec::new();
    let mut last_change = Instant::now();
    loop {
        let poll_start = Instant::now();
        store.indexer.index_runs(volume.runs(), task)?;
        let versions: Vec<u64> = volume.runs().iter().map(|run| run.get_version()).collect();
        if versions != known_versions {
            known_versions = versions;
            last_change = Instant::now();
        }
        let is_idle = last_change.elapsed() >= policy.idle_timeout;
        // A file that changes during a read fails this poll only.
        if let Ok(true) = has_final_finding(store, volume.runs(), is_idle, task) {
            return Ok(volume);
        }
        thread::sleep(policy.poll_interval.max(poll_start.elapsed()));
        volume.rescan();
    }
}

fn has_final_finding(
    store: &Store,
    runs: &[Arc<Run>],
    is_idle: bool,
    task: &TaskContext,
) -> Result<bool> {
    let mut is_any_final = false;
    // Every run is diagnosed, since the report that follows needs all of them to be readable.
    for run in runs {
        is_any_final |= is_finding_final(run, &diagnose_run(store, run, task)?.diagnosis, is_idle);
    }
    Ok(is_any_final)
}

/// Whether `diagnosis` has a finding that the rest of its iteration cannot make benign, as a mask
/// or a loss scaler's skipped update would.
fn is_finding_final(run: &Run, diagnosis: &Diagnosis, is_idle: bool) -> bool {
    let Some(affected_step) = diagnosis.get_affected_step() else { return false };
    let has_later_step = run.get_steps().iter().any(|step| {
        step.id.rank == affected_step.rank
            && step.id.execution == affected_step.execution
            && step.id > affected_step
    });
    is_idle || has_later_step || diagnosis.impact == Some(Impact::State)
}
