//! The statistics of one tensor in every step of a run.

use crate::series::{RunSeries, Sample, StatisticsCell, StatisticsRow};
use dump_core::Stat;
use dump_store::{Plane, Result, StatisticsGrid};
use itertools::Itertools;

pub struct TensorTrack<'a> {
    pub series: &'a RunSeries<'a>,
    pub tensor: usize,
    /// The statistic to plot.
    pub stat: Stat,
    /// One row, with a column for each step.
    grid: StatisticsGrid,
}

impl<'a> TensorTrack<'a> {
    /// Reads `stat`, and the statistics from which magnitudes are computed.
    pub fn read(series: &'a RunSeries<'a>, tensor: usize, stat: Stat) -> Result<Self> {
        let stats = [stat, Stat::L2, Stat::Min, Stat::Max].into_iter().unique();
        let planes = stats.map(Plane::Stat).chain([Plane::State]).collect_vec();
        let steps = (0..series.get_step_count()).collect_vec();
        let grid = series.statistics.read_grid(&planes, &[tensor], &steps)?;
        Ok(Self { series, tensor, stat, grid })
    }

    pub fn get_cell(&self, step: usize) -> StatisticsCell<'_> {
        StatisticsRow::new(&self.grid, 0).get_cell(step)
    }

    pub fn collect_magnitudes(&self, steps: impl Iterator<Item = usize> + Clone) -> Vec<Sample> {
        StatisticsRow::new(&self.grid, 0).collect_magnitudes(steps)
    }
}
