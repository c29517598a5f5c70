//! The changes to runs that the server reports.

use leptos::prelude::*;
use std::cell::RefCell;
use std::time::Duration;

/// Events that arrive within this interval cause one refresh.
const BATCH_INTERVAL: Duration = Duration::from_millis(200);

thread_local! {
    static CHANGED_RUN_IDS: ArcRwSignal<Vec<String>> = ArcRwSignal::default();
    static PENDING_BATCH: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Returns the run ids of the latest batch of events, and subscribes the caller to later batches.
/// An empty list means that any run may have changed.
pub(super) fn get_changed_run_ids() -> Vec<String> {
    CHANGED_RUN_IDS.with(Get::get)
}

pub(super) fn add_to_batch(run_ids: Vec<String>) {
    PENDING_BATCH.with_borrow_mut(|batch| match batch {
        Some(batch) if batch.is_empty() || run_ids.is_empty() => batch.clear(),
        Some(batch) => batch.extend(run_ids),
        None => {
            *batch = Some(run_ids);
            set_timeout(publish_batch, BATCH_INTERVAL);
        }
    });
}

fn publish_batch() {
    CHANGED_RUN_IDS.with(|run_ids| run_ids.set(PENDING_BATCH.take().unwrap_or_default()));
}
