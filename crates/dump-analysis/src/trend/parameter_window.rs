//! The statistics of a rank's weights and gradients in the steps around one step.

use super::parameter_grid::ParameterGrid;
use crate::series::{RunSeries, Sample, StatisticsCell, Weight};
use dump_store::Result;
use std::ops::Range;

/// Twice the window of a spike, so that a spike up to 50 steps earlier has its full baseline.
const EARLIER_STEP_COUNT: usize = 100;
/// The number of steps on one side of the current step in which a ratio must be constant.
pub const NEIGHBOR_STEP_COUNT: usize = 2;

/// Reads the windows of one run. Windows of consecutive steps share a grid.
pub struct WindowReader<'a> {
    pub series: &'a RunSeries<'a>,
    /// The number of steps after a window that its grid also covers.
    read_ahead_count: usize,
    grid: Option<ParameterGrid<'a>>,
}

impl<'a> WindowReader<'a> {
    /// With `is_sequential`, a grid is as long as two windows, so each step is read twice.
    pub fn new(series: &'a RunSeries<'a>, is_sequential: bool) -> Self {
        let read_ahead_count = if is_sequential { EARLIER_STEP_COUNT } else { 0 };
        Self { series, read_ahead_count, grid: None }
    }

    pub fn read_window(&mut self, step: usize) -> Result<ParameterWindow<'_>> {
        let series = self.series;
        let timeline = series.statistics.find_timeline(series.get_step_id(step));
        let start = step.saturating_sub(EARLIER_STEP_COUNT).max(timeline.start);
        let end = timeline.end.min(step + NEIGHBOR_STEP_COUNT + 1);
        let grid = match self.grid.take() {
            Some(grid) if grid.steps.start <= start && end <= grid.steps.end => grid,
            _ => ParameterGrid::read(series, start..timeline.end.min(end + self.read_ahead_count))?,
        };
        Ok(ParameterWindow::new(series, self.grid.insert(grid), step, start..end))
    }
}

pub struct ParameterWindow<'a> {
    pub series: &'a RunSeries<'a>,
    /// The weights whose value or gradient is in `step`, in natural order of their names.
    pub weights: Vec<&'a Weight>,
    /// The current step.
    pub step: usize,
    /// The steps of the window, which `grid` covers.
    steps: Range<usize>,
    grid: &'a ParameterGrid<'a>,
}

impl<'a> ParameterWindow<'a> {
    fn new(
        series: &'a RunSeries<'a>,
        grid: &'a ParameterGrid<'a>,
        step: usize,
        steps: Range<usize>,
    ) -> Self {
        let window = Self { series, weights: Vec::new(), step, steps, grid };
        let mut weights = grid.weights.clone();
        weights.retain(|weight| {
            window.find_value(weight).is_some() || window.find_gradient(weight).is_some()
        });
        Self { weights, ..window }
    }

    /// Returns the previous step of the timeline.
    pub fn find_previous_step(&self) -> Option<usize> {
        if self.step > self.steps.start { Some(self.step - 1) } else { None }
    }

    pub fn find_value(&self, weight: &Weight) -> Option<StatisticsCell<'_>> {
        self.find_cell(weight.value?, self.step)
    }

    pub fn find_previous_value(&self, weight: &Weight) -> Option<StatisticsCell<'_>> {
        self.find_cell(weight.value?, self.find_previous_step()?)
    }

    pub fn find_gradient(&self, weight: &Weight) -> Option<StatisticsCell<'_>> {
        self.find_cell(weight.gradient?, self.step)
    }

    /// Returns the magnitudes of the gradient in the window. A sample's position is its step.
    pub fn collect_gradient_magnitudes(&self, weight: &Weight) -> Vec<Sample> {
        let Some(gradient) = weight.gradient else { return Vec::new() };
        let first_step = self.grid.steps.start;
        let columns = self.steps.start - first_step..self.steps.end - first_step;
        let mut magnitudes = self.grid.get_row(gradient).collect_magnitudes(columns);
        for sample in &mut magnitudes {
            sample.position += first_step;
        }
        magnitudes
    }

    /// Returns the value of the one of `samples` that is at the current step.
    pub fn find_current_sample(&self, samples: &[Sample]) -> Option<f64> {
        samples.iter().find(|sample| sample.position == self.step).map(|sample| sample.value)
    }

    fn find_cell(&self, tensor: usize, step: usize) -> Option<StatisticsCell<'_>> {
        let cell = self.grid.get_row(tensor).get_cell(step - self.grid.steps.start);
        if cell.is_present() { Some(cell) } else { None }
    }
}
