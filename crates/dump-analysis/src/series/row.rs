//! The statistics of one tensor in several steps.

use super::cell::StatisticsCell;
use super::sample::Sample;
use dump_store::StatisticsGrid;

#[derive(Clone, Copy)]
pub struct StatisticsRow<'a> {
    grid: &'a StatisticsGrid,
    index: usize,
}

impl<'a> StatisticsRow<'a> {
    pub fn new(grid: &'a StatisticsGrid, index: usize) -> Self {
        Self { grid, index }
    }

    pub fn get_cell(self, column: usize) -> StatisticsCell<'a> {
        StatisticsCell { grid: self.grid, row: self.index, column }
    }

    /// Returns the tensor's magnitude in each of `columns` where it is finite and unmasked.
    ///
    /// The magnitude is the L2 norm or, if no column has one, the largest absolute value. A
    /// sample's position is its column.
    pub fn collect_magnitudes(self, columns: impl Iterator<Item = usize> + Clone) -> Vec<Sample> {
        let cells = columns.map(|column| self.get_cell(column));
        let has_norm = cells.clone().any(|cell| cell.get_norm().is_finite());
        let mut magnitudes = Vec::new();
        for cell in cells {
            let value = if has_norm { cell.get_norm() } else { cell.get_abs_max() };
            if value.is_finite() && cell.is_finite() && !cell.is_masked() {
                magnitudes.push(Sample { position: cell.column, value });
            }
        }
        magnitudes
    }
}
