//! The directories that wait for background indexing.

use crate::directory::TensorDirectory;
use foldhash::HashSet;
use parking_lot::{Condvar, Mutex, MutexGuard};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

/// The priority of a queued directory, and of a worker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Priority {
    /// A job is writing to the directory. Served last in, first out.
    Live,
    /// Served first in, first out.
    Backlog,
}

#[derive(Default)]
struct QueueState {
    live: Vec<Arc<TensorDirectory>>,
    backlog: VecDeque<Arc<TensorDirectory>>,
    /// The keys of the directories that are queued or in progress.
    keys: HashSet<u64>,
    busy_worker_count: usize,
    is_live_worker_busy: bool,
    is_closed: bool,
}

impl QueueState {
    /// The live worker takes only live directories. A backlog worker takes one while the live
    /// worker is busy, and otherwise takes from the backlog.
    fn pop_directory(&mut self, worker: Priority) -> Option<Arc<TensorDirectory>> {
        if worker == Priority::Live || (self.is_live_worker_busy && !self.live.is_empty()) {
            self.live.pop()
        } else {
            self.backlog.pop_front()
        }
    }
}

#[derive(Default)]
pub(super) struct IndexQueue {
    state: Mutex<QueueState>,
    state_changed: Condvar,
}

impl IndexQueue {
    /// Returns whether `directory` is queued or in progress.
    pub fn contains(&self, directory: &TensorDirectory) -> bool {
        self.state.lock().keys.contains(&directory.key)
    }

    /// Adds `directory` unless it is queued or in progress.
    pub fn push(&self, directory: &Arc<TensorDirectory>, priority: Priority) {
        let mut state = self.state.lock();
        if state.keys.insert(directory.key) {
            match priority {
                Priority::Live => state.live.push(directory.clone()),
                Priority::Backlog => state.backlog.push_back(directory.clone()),
            }
            self.state_changed.notify_all();
        }
    }

    /// Calls `process` for one directory after another until the queue is closed. Exactly one
    /// worker must have [`Priority::Live`].
    pub fn run_worker(&self, worker: Priority, process: impl Fn(&TensorDirectory)) {
        let mut state = self.state.lock();
        while !state.is_closed {
            let Some(directory) = state.pop_directory(worker) else {
                self.state_changed.wait(&mut state);
                continue;
            };
            state.busy_worker_count += 1;
            if worker == Priority::Live {
                state.is_live_worker_busy = true;
                self.state_changed.notify_all();
            }
            MutexGuard::unlocked(&mut state, || process(&directory));
            state.busy_worker_count -= 1;
            if worker == Priority::Live {
                state.is_live_worker_busy = false;
            }
            state.keys.remove(&directory.key);
        }
        self.state_changed.notify_all();
    }

    /// Stops the workers, and waits at most `timeout` for the directories in progress.
    pub fn close(&self, timeout: Duration) {
        let mut state = self.state.lock();
        state.is_closed = true;
        self.state_changed.notify_all();
        self.state_changed.wait_while_for(&mut state, |state| state.busy_worker_count > 0, timeout);
    }
}
