//! Progress, cancellation and priority of a long-running operation.

use crate::error::{Error, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// Limits each wait of a paused task, so that continuous requests cannot starve it.
const MAX_PAUSE_MS: usize = 250;

/// A counter that can be incremented and read concurrently.
#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// The progress of a task.
#[derive(Debug, Default)]
pub struct Progress {
    /// The number of work units known so far. Each stage adds its own and defines their unit.
    pub total_units: Counter,
    pub completed_units: Counter,
    /// The number of tensors read from the dump, excluding those loaded from the index.
    pub tensor_count: Counter,
    /// The number of bytes read from the dump.
    pub byte_count: Counter,
}

/// A handle to one task. Clones share the progress, the cancellation flag and the pause count.
#[derive(Clone, Debug, Default)]
pub struct TaskContext {
    is_cancelled: Arc<AtomicBool>,
    pub progress: Arc<Progress>,
    /// The number of existing [`PauseGuard`]s.
    pause_count: Arc<AtomicUsize>,
    /// No request waits for the task, so it runs on low-priority threads.
    pub(crate) is_background: bool,
    /// The task visits each step once, so caching its tables would only evict other entries.
    pub(crate) is_single_pass: bool,
}

impl TaskContext {
    /// Creates a task that runs at low priority.
    pub fn new_background() -> Self {
        Self { is_background: true, ..Self::default() }
    }

    /// Returns a handle to the same task with normal priority.
    pub(crate) fn to_foreground(&self) -> Self {
        Self { is_background: false, ..self.clone() }
    }

    /// Returns a handle to the same task that does not cache the tables of the steps it loads.
    #[must_use]
    pub fn to_single_pass(&self) -> Self {
        Self { is_single_pass: true, ..self.clone() }
    }

    /// Suspends the task's tensor reads until the guard is dropped.
    pub(crate) fn pause(&self) -> PauseGuard<'_> {
        self.pause_count.fetch_add(1, Relaxed);
        PauseGuard(self)
    }

    /// Blocks while the task is [paused](Self::pause), for at most [`MAX_PAUSE_MS`].
    pub(crate) fn wait_while_paused(&self) {
        for _ in 0..MAX_PAUSE_MS {
            if self.pause_count.load(Relaxed) == 0 {
                return;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }

    /// Returns [`Error::Cancelled`] if the task is cancelled. Long loops call this regularly.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}

pub(crate) struct PauseGuard<'a>(&'a TaskContext);

impl Drop for PauseGuard<'_> {
    fn drop(&mut self) {
        self.0.pause_count.fetch_sub(1, Relaxed);
    }
}
