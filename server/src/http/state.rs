//! The state of a running server.

use super::error::ApiError;
use super::job_limit::{JobLimit, JobPermit};
use dump_api::RunChangeEvent;
use dump_engine::{Engine, Result, RuleSet, RunCatalog, TaskContext};
use std::path::PathBuf;
use std::sync::Arc;
use tokio::sync::{SetOnce, broadcast};

/// A subscriber that lags by more events than this is told that any run may have changed.
const MAX_QUEUED_EVENTS: usize = 64;
/// The working memory of a job outside the caches. The largest tile and its encoding take 18 MiB.
const JOB_MEMORY_BYTES: u64 = 20 << 20;

#[derive(Clone)]
pub struct AppState {
    pub engine: Engine,
    pub catalog: RunCatalog,
    pub change_events: broadcast::Sender<RunChangeEvent>,
    /// The served paths as the user typed them. The built-in demo has none.
    pub roots: Arc<[String]>,
    pub rules: RuleSet,
    pub jobs: JobLimit,
    shutdown: Arc<SetOnce<()>>,
}

impl AppState {
    /// Starts to index and watch `paths`.
    pub fn start(
        engine: Engine,
        paths: &[PathBuf],
        roots: Arc<[String]>,
        jobs: JobLimit,
        rules: RuleSet,
    ) -> Result<Self> {
        let change_events = broadcast::Sender::new(MAX_QUEUED_EVENTS);
        let sender = change_events.clone();
        // Sending fails only if there is no subscriber.
        let catalog =
            engine.watch_volumes(paths, move |runs| _ = sender.send(RunChangeEvent { runs }))?;
        Ok(Self { engine, catalog, change_events, roots, rules, jobs, shutdown: Arc::default() })
    }

    /// Stops the listener and ends the event streams, which would never finish by themselves.
    pub fn begin_shutdown(&self) {
        _ = self.shutdown.set(());
    }

    pub async fn wait_for_shutdown(self) {
        self.shutdown.wait().await;
    }

    /// Runs `query` on a blocking thread, and cancels its task if the client disconnects.
    pub async fn run_blocking<T: Send + 'static>(
        &self,
        query: impl FnOnce(&RunCatalog, &TaskContext) -> Result<T> + Send + 'static,
    ) -> Result<T, ApiError> {
        let catalog = self.catalog.clone();
        let task = TaskContext::default();
        let _guard = CancelOnDrop(task.clone());
        match tokio::task::spawn_blocking(move || query(&catalog, &task)).await {
            Ok(result) => Ok(result?),
            Err(_) => Err(ApiError::from_panic()),
        }
    }

    /// [`run_blocking`](Self::run_blocking) within `--max-jobs` and `--memory`, for a query that
    /// reads tensors or runs an analysis.
    pub async fn run_blocking_limited<T: Send + 'static>(
        &self,
        query: impl FnOnce(&RunCatalog, &TaskContext) -> Result<T> + Send + 'static,
    ) -> Result<T, ApiError> {
        self.run_with_permit(self.jobs.acquire(JOB_MEMORY_BYTES).await?, query).await
    }

    pub async fn run_with_permit<T: Send + 'static>(
        &self,
        permit: JobPermit,
        query: impl FnOnce(&RunCatalog, &TaskContext) -> Result<T> + Send + 'static,
    ) -> Result<T, ApiError> {
        self.run_blocking(move |catalog, task| {
            // The thread holds the permit, since it outlives a cancelled request.
            let _permit = permit;
            query(catalog, task)
        })
        .await
    }
}

struct CancelOnDrop(TaskContext);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
