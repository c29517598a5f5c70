//! Limits the number and the working memory of the requests that read tensors or run an analysis.

use super::error::ApiError;
use axum::body::{Body, Bytes};
use axum::response::Response;
use dump_api::{ErrorCode, message};
use http_body_util::BodyExt;
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The size of one permit of the memory semaphore.
const PERMIT_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct JobLimit {
    jobs: Arc<Semaphore>,
    max_jobs: usize,
    memory: Arc<Semaphore>,
    memory_permit_count: u32,
}

/// Counts against the limit until every clone is dropped.
#[derive(Clone)]
pub struct JobPermit {
    _permits: Arc<[OwnedSemaphorePermit; 2]>,
}

impl JobPermit {
    /// Keeps the permit until the body of `response` is sent or dropped.
    pub fn attach_to_body(self, response: Response) -> Response {
        response.map(|body| {
            Body::new(body.map_frame(move |frame| {
                frame.map_data(|bytes| {
                    Bytes::from_owner(PermittedBytes { bytes, _permit: self.clone() })
                })
            }))
        })
    }
}

struct PermittedBytes {
    bytes: Bytes,
    _permit: JobPermit,
}

impl AsRef<[u8]> for PermittedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl JobLimit {
    pub fn new(max_jobs: usize, memory_bytes: u64) -> Self {
        let memory_permit_count = (memory_bytes / PERMIT_BYTES).clamp(1, u32::MAX.into()) as u32;
        Self {
            jobs: Arc::new(Semaphore::new(max_jobs)),
            max_jobs,
            memory: Arc::new(Semaphore::new(memory_permit_count as usize)),
            memory_permit_count,
        }
    }

    /// Waits until `memory_bytes` are free. A job that needs more than the limit runs alone.
    ///
    /// Fails immediately at the limit on jobs, which therefore bounds the queue too.
    pub async fn acquire(&self, memory_bytes: u64) -> Result<JobPermit, ApiError> {
        let job = self.jobs.clone().try_acquire_owned().map_err(|_| {
            let message = message!(
                "server.concurrency_limit_reached",
                "the limit of %{limit} concurrent jobs (--max-jobs) is reached; retry later",
                limit = self.max_jobs
            );
            ApiError::new(ErrorCode::Busy, message)
        })?;
        let permit_count = memory_bytes.div_ceil(PERMIT_BYTES).min(self.memory_permit_count.into());
        let memory = self.memory.clone().acquire_many_owned(permit_count as u32).await;
        Ok(JobPermit { _permits: Arc::new([job, memory.expect("the semaphore is never closed")]) })
    }

    pub fn get_active_count(&self) -> usize {
        self.max_jobs - self.jobs.available_permits()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;

    #[test]
    fn a_job_waits_for_memory_and_is_rejected_at_the_job_limit() {
        let limit = JobLimit::new(2, 10 * PERMIT_BYTES);
        let first = limit.acquire(6 * PERMIT_BYTES).now_or_never().unwrap().unwrap();
        let mut oversized = Box::pin(limit.acquire(100 * PERMIT_BYTES));
        assert!((&mut oversized).now_or_never().is_none());
        assert!(limit.acquire(0).now_or_never().unwrap().is_err());
        drop(first);
        assert!(oversized.now_or_never().unwrap().is_ok());
        assert_eq!(limit.get_active_count(), 0);
    }
}
