//! Limits the rate at which a client can try tokens, without rejecting a valid one.

use dump_engine::compute_stable_hash;
use parking_lot::Mutex;
use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

/// The distinct invalid tokens that a client may send in each [`WINDOW_DURATION`].
const MAX_FAILURES: usize = 10;
const WINDOW_DURATION: Duration = Duration::from_secs(60);
/// Past [`MAX_FAILURES`], the delay between an invalid token and the client's next response.
const FAILURE_DELAY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuthOutcome {
    Accepted,
    Rejected,
    /// An invalid token from a client that is past the limit.
    RateLimited,
}

pub struct LoginRateLimit {
    window: Mutex<Window>,
    /// Whether the secret is short enough to be guessed. Otherwise no request is delayed.
    is_secret_guessable: bool,
}

struct Window {
    start: Instant,
    clients: HashMap<IpAddr, Failures>,
}

struct Failures {
    /// An outdated cookie that a browser sends with every request counts once.
    token_hashes: HashSet<u64>,
    /// Concurrent requests queue on this lock, so that they cannot multiply the rate.
    next_response: Arc<tokio::sync::Mutex<Instant>>,
}

impl Window {
    fn new() -> Self {
        Self { start: Instant::now(), clients: HashMap::new() }
    }
}

impl LoginRateLimit {
    pub fn new(is_secret_guessable: bool) -> Self {
        Self { window: Mutex::new(Window::new()), is_secret_guessable }
    }

    pub async fn record_attempt(
        &self,
        client: IpAddr,
        token_hash: &str,
        is_valid: bool,
    ) -> AuthOutcome {
        let Some(next_response) = self.get_queue_if_limited(client) else {
            if is_valid {
                return AuthOutcome::Accepted;
            }
            self.record_failure(client, token_hash);
            return AuthOutcome::Rejected;
        };
        // A valid token waits too, since an early response would reveal that it is valid.
        let mut next_response = next_response.lock().await;
        if *next_response > Instant::now() {
            tokio::time::sleep_until(*next_response).await;
        }
        if is_valid {
            return AuthOutcome::Accepted;
        }
        if self.is_secret_guessable {
            *next_response = Instant::now() + FAILURE_DELAY;
        }
        AuthOutcome::RateLimited
    }

    fn get_queue_if_limited(&self, client: IpAddr) -> Option<Arc<tokio::sync::Mutex<Instant>>> {
        let mut window = self.window.lock();
        if window.start.elapsed() >= WINDOW_DURATION {
            *window = Window::new();
        }
        let failures = window.clients.get(&client)?;
        if failures.token_hashes.len() < MAX_FAILURES {
            return None;
        }
        Some(failures.next_response.clone())
    }

    fn record_failure(&self, client: IpAddr, token_hash: &str) {
        let mut window = self.window.lock();
        let failures = window.clients.entry(client).or_insert_with(|| Failures {
            token_hashes: HashSet::new(),
            next_response: Arc::new(Instant::now().into()),
        });
        if failures.token_hashes.insert(compute_stable_hash(token_hash)) {
            tracing::warn!(%client, "rejected an invalid token");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::future::join_all;
    use std::net::Ipv4Addr;

    const CLIENT: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

    /// Returns the virtual time that 30 concurrent invalid tokens and then a valid one take.
    async fn measure_guessing(is_secret_guessable: bool) -> Duration {
        let (limit, start) = (LoginRateLimit::new(is_secret_guessable), Instant::now());
        let hashes: Vec<_> = (0..30).map(|index| index.to_string()).collect();
        let outcomes =
            join_all(hashes.iter().map(|hash| limit.record_attempt(CLIENT, hash, false))).await;
        assert_eq!(outcomes[..10], [AuthOutcome::Rejected; 10]);
        assert_eq!(outcomes[10..], [AuthOutcome::RateLimited; 20]);
        assert_eq!(limit.record_attempt(CLIENT, "valid", true).await, AuthOutcome::Accepted);
        start.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_guessable_secret_delays_responses() {
        assert_eq!(measure_guessing(true).await, 20 * FAILURE_DELAY);
        assert_eq!(measure_guessing(false).await, Duration::ZERO);
    }
}
