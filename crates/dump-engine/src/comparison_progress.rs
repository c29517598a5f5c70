//! Lets one caller read the progress of a comparison that another caller is running.

use crate::cache::{Cacheable, Cached, get_or_compute};
use dump_analysis::compare::Report;
use dump_api::{CompareQuery, ComparisonProgress};
use dump_store::{Store, TaskContext};
use parking_lot::Mutex;
use std::convert::Infallible;
use std::sync::{Arc, Weak};

/// A comparison that is running. It is visible to [`ProgressSlot::get_progress`] until dropped.
pub(crate) struct ActiveComparison {
    task: TaskContext,
    pub report: Mutex<Report>,
}

struct LatestComparison(Mutex<Weak<ActiveComparison>>);

impl Cacheable for LatestComparison {
    fn estimate_bytes(&self) -> usize {
        // A weak reference keeps the allocation alive.
        size_of::<ActiveComparison>()
    }
}

/// Refers to the latest comparison with one run id and query. The slots are cache entries, which
/// bounds their total size. Their keys have no run version, since a comparison can change it.
pub(crate) struct ProgressSlot(Arc<Cached<LatestComparison>>);

impl ProgressSlot {
    pub fn open(store: &Store, run_id: &str, query: &CompareQuery) -> Self {
        let Ok(latest) = get_or_compute(store, (run_id, format!("{query:?}")), || {
            Ok::<_, Infallible>(LatestComparison(Mutex::default()))
        });
        Self(latest)
    }

    fn latest(&self) -> &LatestComparison {
        &self.0
    }

    pub fn register_comparison(&self, task: &TaskContext) -> Arc<ActiveComparison> {
        let active = Arc::new(ActiveComparison { task: task.clone(), report: Mutex::default() });
        *self.latest().0.lock() = Arc::downgrade(&active);
        active
    }

    /// Returns `None` if no comparison is running.
    pub fn get_progress(&self) -> Option<ComparisonProgress> {
        let active = self.latest().0.lock().upgrade()?;
        let progress = &active.task.progress;
        let fraction =
            progress.completed_units.get() as f64 / progress.total_units.get().max(1) as f64;
        let so_far = active.report.lock().build_partial_comparison();
        Some(ComparisonProgress {
            completed_fraction: fraction.min(1.0),
            bytes: progress.byte_count.get(),
            partial_result: so_far,
        })
    }
}
