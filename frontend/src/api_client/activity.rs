//! Counts of the requests in flight and of the responses that are out of date.

use leptos::prelude::*;

thread_local! {
    static PENDING_REQUEST_COUNT: ArcRwSignal<usize> = ArcRwSignal::default();
    static OUTDATED_RESPONSE_COUNT: ArcRwSignal<usize> = ArcRwSignal::default();
}

/// Returns the number of requests in flight, and subscribes the caller to it.
pub fn get_pending_request_count() -> usize {
    PENDING_REQUEST_COUNT.with(Get::get)
}

/// Returns whether any response predates a change of its run, and subscribes the caller to that.
pub fn has_outdated_response() -> bool {
    OUTDATED_RESPONSE_COUNT.with(Get::get) > 0
}

/// Adds one to a count until it is dropped.
pub(super) struct CountGuard(ArcRwSignal<usize>);

impl CountGuard {
    pub fn for_pending_request() -> Self {
        PENDING_REQUEST_COUNT.with(Self::new)
    }

    pub fn for_outdated_response() -> Self {
        OUTDATED_RESPONSE_COUNT.with(Self::new)
    }

    fn new(count: &ArcRwSignal<usize>) -> Self {
        *count.write() += 1;
        Self(count.clone())
    }
}

impl Drop for CountGuard {
    fn drop(&mut self) {
        *self.0.write() -= 1;
    }
}
