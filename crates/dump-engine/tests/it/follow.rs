//! When `follow_volume` returns.

use crate::support::Fixture;
use dump_engine::{Error, FollowPolicy, Result, Status};
use dump_testkit::Dump;
use dump_testkit::script::create_scripted_dump;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// Long enough for many polls. A test that expects no result waits this long.
const OBSERVATION_TIME: Duration = Duration::from_millis(500);
/// Only a failing test waits this long.
const FAILURE_TIMEOUT: Duration = Duration::from_secs(60);
const NO_IDLE_TIMEOUT: Duration = Duration::MAX;

/// Follows `path` and diagnoses it. The task is cancelled after `cancel_after`.
fn follow_path(path: &Path, idle_timeout: Duration, cancel_after: Duration) -> Result<Status> {
    let Fixture { engine, task, .. } = &Fixture::new();
    let policy = FollowPolicy { poll_interval: POLL_INTERVAL, idle_timeout };
    let (sender, receiver) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            _ = receiver.recv_timeout(cancel_after);
            task.cancel();
        });
        let _sender = sender;
        let volume = engine.follow_volume(path, policy, task)?;
        Ok(engine.diagnose_runs(&volume, task)?.status)
    })
}

#[test]
fn a_finding_is_final_once_its_rank_has_a_later_iteration() {
    let dump = create_scripted_dump("Log -1 > nan; @0.1; Log 1 > 0");
    let status = follow_path(dump.path(), NO_IDLE_TIMEOUT, FAILURE_TIMEOUT);
    assert_eq!(status.unwrap(), Status::Finding);
}

#[test]
fn a_finding_in_the_last_iteration_is_final_only_after_the_idle_timeout() {
    let dump = create_scripted_dump("Log -1 > nan");
    let result = follow_path(dump.path(), NO_IDLE_TIMEOUT, OBSERVATION_TIME);
    assert!(matches!(result, Err(Error::Cancelled)), "{result:?}");
    let status = follow_path(dump.path(), 5 * POLL_INTERVAL, FAILURE_TIMEOUT);
    assert_eq!(status.unwrap(), Status::Finding);
}

#[test]
fn a_non_finite_weight_is_final_immediately() {
    let dump = create_scripted_dump("Parameter.weight > nan");
    let status = follow_path(dump.path(), NO_IDLE_TIMEOUT, FAILURE_TIMEOUT);
    assert_eq!(status.unwrap(), Status::Finding);
}

#[test]
fn an_idle_run_without_a_finding_is_followed_until_cancellation() {
    let dump = create_scripted_dump("Softmax 0 -inf > 1 0; @0.1; Softmax 0 -inf > 1 0");
    let result = follow_path(dump.path(), Duration::ZERO, OBSERVATION_TIME);
    assert!(matches!(result, Err(Error::Cancelled)), "{result:?}");
}

#[test]
fn a_path_that_does_not_exist_yet_is_awaited() {
    let parent = Dump::default();
    let path = parent.path().join("run");
    let result = follow_path(&path, Duration::ZERO, OBSERVATION_TIME);
    assert!(matches!(result, Err(Error::Cancelled)), "{result:?}");

    thread::scope(|scope| {
        let follower = scope.spawn(|| follow_path(&path, Duration::ZERO, FAILURE_TIMEOUT));
        fs::rename(create_scripted_dump("Log -1 > nan").path(), &path).unwrap();
        assert_eq!(follower.join().unwrap().unwrap(), Status::Finding);
    });
}
