//! The statistics of the counterparts of the tensors that the drift rules cover.

use crate::compare::Sides;
use crate::series::{
    Counterparts, MIN_DRIFT_SAMPLES, RunSeries, StatisticsRow, find_counterparts, list_common_steps,
};
use dump_store::{Result, StatisticsGrid};
use itertools::Itertools;
use std::sync::Arc;

/// The counterparts on each rank. Pipeline stages give one name to different tensors.
pub struct TimelineCounterparts<'a> {
    reference: &'a RunSeries<'a>,
    /// By timeline of the checked run. Consecutive equal maps share one allocation.
    counterparts: Vec<Arc<Counterparts>>,
}

impl<'a> TimelineCounterparts<'a> {
    pub fn find(series: Sides<&'a RunSeries<'a>>, tensors: &[usize]) -> Result<Self> {
        let mut counterparts: Vec<Arc<Counterparts>> = Vec::new();
        for timeline in &series.target.timelines {
            let mut current = Counterparts::default();
            // A shorter timeline cannot show a drift.
            if list_common_steps(series, timeline.clone()).len() >= MIN_DRIFT_SAMPLES {
                current = find_counterparts(series, timeline.clone(), tensors)?;
            }
            counterparts.push(match counterparts.last() {
                Some(previous) if **previous == current => previous.clone(),
                _ => Arc::new(current),
            });
        }
        Ok(Self { reference: series.reference, counterparts })
    }

    /// Reads the statistics of the counterparts of `tensors` in every step of the reference.
    pub fn read_rows(&self, tensors: &[usize]) -> Result<ReferenceRows<'_>> {
        let distinct_maps = self.counterparts.iter().dedup_by(|a, b| Arc::ptr_eq(a, b));
        let rows = distinct_maps
            .flat_map(|map| tensors.iter().filter_map(|tensor| map.get(tensor).copied()))
            .sorted_unstable()
            .dedup()
            .collect_vec();
        let grid = self.reference.read_all_steps(&rows)?;
        Ok(ReferenceRows { counterparts: &self.counterparts, rows, grid })
    }
}

/// The statistics of the counterparts of one batch of tensors.
pub struct ReferenceRows<'a> {
    counterparts: &'a [Arc<Counterparts>],
    /// The reference's tensor in each row of `grid`, in ascending order.
    rows: Vec<usize>,
    grid: StatisticsGrid,
}

impl ReferenceRows<'_> {
    /// Returns the row of the counterpart that `tensor` has in the timeline at `timeline_index`.
    pub fn find_row(&self, timeline_index: usize, tensor: usize) -> Option<StatisticsRow<'_>> {
        let counterpart = self.counterparts[timeline_index].get(&tensor)?;
        Some(StatisticsRow::new(&self.grid, self.rows.binary_search(counterpart).ok()?))
    }
}
