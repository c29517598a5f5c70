//! The threads that read files.

use crate::error::Result;
use crate::task::TaskContext;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::OnceLock;

/// A network volume has high latency, so this many reads run concurrently even with fewer cores.
const MIN_READER_COUNT: usize = 8;

/// One thread pool for foreground tasks, and a low-priority one for background tasks.
pub struct ReaderPool {
    foreground: ThreadPool,
    /// Created on first use. If that fails, background tasks use the foreground pool.
    background: OnceLock<Option<ThreadPool>>,
}

impl ReaderPool {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self { foreground: configure_pool().build()?, background: OnceLock::new() })
    }

    /// Runs `operation` so that its parallel iterators use the reader threads that match the
    /// priority of `task`.
    pub fn run_in_pool<T: Send>(
        &self,
        task: &TaskContext,
        operation: impl FnOnce() -> T + Send,
    ) -> T {
        self.select_pool(task).install(operation)
    }

    /// Applies `operation` to both `items` in parallel.
    pub(crate) fn map_pair<T: Send, U: Send>(
        &self,
        task: &TaskContext,
        [first, second]: [T; 2],
        operation: impl Fn(T) -> U + Sync,
    ) -> [U; 2] {
        self.select_pool(task).join(|| operation(first), || operation(second)).into()
    }

    fn select_pool(&self, task: &TaskContext) -> &ThreadPool {
        let build_pool =
            || configure_pool().start_handler(|_| lower_thread_priority()).build().ok();
        if task.is_background
            && let Some(pool) = self.background.get_or_init(build_pool)
        {
            return pool;
        }
        &self.foreground
    }
}

fn configure_pool() -> ThreadPoolBuilder {
    ThreadPoolBuilder::new()
        .thread_name(|index| format!("reader-{index}"))
        .num_threads(get_reader_count())
}

/// Returns the number of threads in each pool.
pub fn get_reader_count() -> usize {
    get_core_count().max(MIN_READER_COUNT)
}

pub(crate) fn get_core_count() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Lowers the priority of the calling thread. Does nothing outside Linux, where `nice` applies to
/// the whole process.
pub(crate) fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::process::nice(10) {
        tracing::debug!(%error, "cannot lower the priority of a background thread");
    }
}
