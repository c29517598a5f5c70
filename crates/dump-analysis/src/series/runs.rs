//! The runs that a query over iterations reads.

use super::run_series::RunSeries;
use dump_store::{Result, Run, Store, TaskContext};
use std::sync::Arc;

/// A run, and optionally a reference run to compare it with.
#[derive(Clone, Copy)]
pub struct SeriesRuns<'a> {
    pub store: &'a Store,
    pub run: &'a Arc<Run>,
    pub reference: Option<&'a Arc<Run>>,
    pub task: &'a TaskContext,
}

impl SeriesRuns<'_> {
    /// Calls `query` with the series of the run and of the reference. The store calls it again
    /// after it has rebuilt a damaged index block.
    pub(crate) fn query_series<T>(
        self,
        mut query: impl FnMut(&RunSeries<'_>, Option<&RunSeries<'_>>) -> Result<T>,
    ) -> Result<T> {
        self.query_run(self.run, |series| match self.reference {
            Some(run) => self.query_run(run, |reference| query(series, Some(reference))),
            None => query(series, None),
        })
    }

    fn query_run<T>(
        self,
        run: &Arc<Run>,
        mut query: impl FnMut(&RunSeries<'_>) -> Result<T>,
    ) -> Result<T> {
        self.store.series.query_series(run, self.task, |statistics| {
            query(&RunSeries::new(self.store, run, statistics, self.task)?)
        })
    }
}
