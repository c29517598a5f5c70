//! Histograms in one pass, of values whose range is not known in advance.
//!
//! Values are counted in cells whose width is a power of two. When the range grows, neighboring
//! cells are added, which is exact. At the end each bin edge moves down to the edge of a cell.

use super::histogram::{CHUNK_ELEMENTS, Histogram, Histograms, LINEAR_BIN_COUNT, interpolate_edge};
use super::magnitude_counts::{FINE_BINS, MagnitudeCounts};

/// The range spans over half of the cells, so a bin has 512 or more and is 0.2% off at most.
const CELL_COUNT: usize = 1 << 16;
/// Adding this rounds a number below [`MAX_CELL_INDEX`], and leaves it in the low bits.
const ROUNDING_BIAS: f64 = (3u64 << 51) as f64;
const MAX_CELL_INDEX: f64 = (1u64 << 50) as f64;

/// Cell `i` spans from `i * width` up to `(i + 1) * width`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct CellGrid {
    width: f64,
    inverse_width: f64,
}

impl CellGrid {
    const FINEST: Self = Self { width: f64::MIN_POSITIVE, inverse_width: 1.0 / f64::MIN_POSITIVE };

    #[inline(always)]
    fn find_cell(self, value: f64) -> i64 {
        let biased = value * self.inverse_width + ROUNDING_BIAS;
        let nearest = biased.to_bits().wrapping_sub(ROUNDING_BIAS.to_bits()) as i64;
        nearest.wrapping_sub(i64::from(value < (biased - ROUNDING_BIAS) * self.width))
    }

    /// Returns the finest grid, from `self` on, in which `min..=max` has at most [`CELL_COUNT`].
    fn widen(mut self, min: f64, max: f64) -> Self {
        while min.abs().max(max.abs()) * self.inverse_width >= MAX_CELL_INDEX
            || self.find_cell(max) - self.find_cell(min) >= CELL_COUNT as i64
        {
            self = Self { width: self.width * 2.0, inverse_width: self.inverse_width / 2.0 };
        }
        self
    }
}

/// The counts are a ring buffer, so that a range which only shifts moves no count.
#[inline(always)]
fn get_count_index(cell: i64) -> usize {
    cell as usize % CELL_COUNT
}

/// Accumulates values into [`Histograms`]. The result does not depend on their order, or on how
/// they are divided among instances.
#[derive(Clone, Debug)]
pub struct StreamingHistogram {
    /// The extremes so far. `None` until there is a finite value.
    range: Option<(f64, f64)>,
    grid: CellGrid,
    /// Ends with an extra count for the non-finite values.
    counts: Vec<u64>,
    magnitudes: MagnitudeCounts,
}

impl Default for StreamingHistogram {
    fn default() -> Self {
        Self {
            range: None,
            grid: CellGrid::FINEST,
            counts: vec![0; CELL_COUNT + 1],
            magnitudes: MagnitudeCounts::new(),
        }
    }
}

impl StreamingHistogram {
    /// Counts the finite `values`. They must be within `range`, whose ends must be values of the
    /// tensor.
    pub fn add(&mut self, values: &[f64], range: (f64, f64)) {
        self.extend_range(range);
        let mut indices = [0; CHUNK_ELEMENTS];
        for values in values.chunks(CHUNK_ELEMENTS) {
            compute_count_indices(values, self.grid, &mut indices);
            for &packed_indices in &indices[..values.len()] {
                self.counts[(packed_indices >> 32) as usize] += 1;
                self.magnitudes.0[packed_indices as u32 as usize] += 1;
            }
        }
    }

    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        if let Some(range) = other.range {
            self.extend_range(range);
            other.add_counts_to(self.grid, &mut self.counts);
            self.magnitudes.merge(&other.magnitudes);
        }
        self
    }

    pub fn finish(self) -> Histograms {
        let Some((min, max)) = self.range else { return Histograms::default() };
        let mut edges = vec![min];
        let mut cells = vec![self.grid.find_cell(min)];
        for index in 1..LINEAR_BIN_COUNT {
            let cell =
                self.grid.find_cell(interpolate_edge(min, max, index as f64).clamp(min, max));
            let edge = cell as f64 * self.grid.width;
            if edges[edges.len() - 1] < edge && edge < max {
                edges.push(edge);
                cells.push(cell);
            }
        }
        edges.push(max);
        cells.push(self.grid.find_cell(max) + 1);
        let count_cells = |&[start, end]: &[i64; 2]| {
            (start..end).map(|cell| self.counts[get_count_index(cell)]).sum()
        };
        let counts = cells.array_windows().map(count_cells).collect();
        Histograms::new(Histogram { edges, counts }, &self.magnitudes)
    }

    fn extend_range(&mut self, (min, max): (f64, f64)) {
        let (min, max) = self.range.map_or((min, max), |(low, high)| (low.min(min), high.max(max)));
        let grid = self.grid.widen(min, max);
        if grid != self.grid && self.range.is_some() {
            let mut counts = vec![0; CELL_COUNT + 1];
            self.add_counts_to(grid, &mut counts);
            self.counts = counts;
        }
        (self.range, self.grid) = (Some((min, max)), grid);
    }

    /// Adds the count of each cell to `counts`, which belong to an equal or wider `grid`.
    fn add_counts_to(&self, grid: CellGrid, counts: &mut [u64]) {
        let Some((min, max)) = self.range else { return };
        let exponent_difference = (grid.width.to_bits() - self.grid.width.to_bits()) >> 52;
        let shift = exponent_difference.min(63);
        for cell in self.grid.find_cell(min)..=self.grid.find_cell(max) {
            counts[get_count_index(cell >> shift)] += self.counts[get_count_index(cell)];
        }
    }
}

/// Computes each value's index in the counts in the high 32 bits, and the bin of its magnitude in
/// the low 32 bits.
#[multiversion::multiversion(targets = "simd")]
fn compute_count_indices(values: &[f64], grid: CellGrid, indices: &mut [u64]) {
    let fine_bins = &*FINE_BINS;
    for (packed_indices, &value) in indices.iter_mut().zip(values) {
        let index = get_count_index(grid.find_cell(value));
        let index = if value.abs() < f64::INFINITY { index } else { CELL_COUNT };
        *packed_indices = (index as u64) << 32 | fine_bins.find_bin(value);
    }
}
