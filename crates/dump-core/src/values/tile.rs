//! A downsampled 2-D slice that preserves the presence of NaN and Inf.

use crate::stats::NonFinite;

const NAN: u8 = 1;
const POS_INF: u8 = 2;
const NEG_INF: u8 = 4;
const HEADER_WORDS: usize = 4;

/// A grid of cells, each of which aggregates `step[0]` by `step[1]` elements of a slice.
#[derive(Clone, Debug)]
pub struct Tile {
    /// Rows and columns of the slice.
    pub extent: [u64; 2],
    /// Rows and columns of the slice in each cell. `[1, 1]` means that nothing was merged.
    pub step: [u64; 2],
    /// Each cell's finite value of largest magnitude, or NaN if it has none; row by row.
    pub values: Vec<f64>,
    flags: Vec<u8>,
}

impl Tile {
    /// Creates an empty tile for a slice of size `extent`, with at most `limit` rows and columns.
    pub fn new(extent: [u64; 2], limit: [u64; 2]) -> Self {
        let step = [0, 1].map(|axis| extent[axis].div_ceil(limit[axis].max(1)).max(1));
        let mut tile = Self { extent, step, values: vec![], flags: vec![] };
        let cell_count = tile.row_count() * tile.column_count();
        (tile.values, tile.flags) = (vec![f64::NAN; cell_count], vec![0; cell_count]);
        tile
    }

    pub fn row_count(&self) -> usize {
        self.extent[0].div_ceil(self.step[0]) as usize
    }

    pub fn column_count(&self) -> usize {
        self.extent[1].div_ceil(self.step[1]) as usize
    }

    /// The non-finite values among the elements of a cell.
    pub fn get_non_finite(&self, cell: usize) -> NonFinite {
        let has_flag = |flag: u8| self.flags[cell] & flag != 0;
        NonFinite { nan: has_flag(NAN), pos_inf: has_flag(POS_INF), neg_inf: has_flag(NEG_INF) }
    }

    /// Accumulates the slice's elements that start at the row-major `position`.
    pub fn add(&mut self, mut position: u64, mut values: &[f64]) {
        while !values.is_empty() {
            let (row, column) = (position / self.extent[1], position % self.extent[1]);
            let (row_values, rest) =
                values.split_at(values.len().min((self.extent[1] - column) as usize));
            let (head, tail) = row_values
                .split_at(row_values.len().min((self.step[1] - column % self.step[1]) as usize));
            let first_cell =
                row / self.step[0] * self.column_count() as u64 + column / self.step[1];
            let groups = std::iter::once(head).chain(tail.chunks(self.step[1] as usize));
            for (cell, group) in (first_cell as usize..).zip(groups) {
                self.accumulate_cell(cell, group);
            }
            (position, values) = (position + row_values.len() as u64, rest);
        }
    }

    /// Returns the tile with rows and columns exchanged.
    #[must_use]
    pub fn transpose(&self) -> Self {
        let (rows, columns) = (self.row_count(), self.column_count());
        let source_cells = (0..rows * columns).map(|cell| cell % rows * columns + cell / rows);
        let (values, flags) =
            source_cells.map(|cell| (self.values[cell], self.flags[cell])).unzip();
        let swap = |[rows, columns]: [u64; 2]| [columns, rows];
        Self { extent: swap(self.extent), step: swap(self.step), values, flags }
    }

    /// Merges in another tile of the same slice.
    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        for (cell, (value, flags)) in other.values.into_iter().zip(other.flags).enumerate() {
            self.flags[cell] |= flags;
            if value.is_finite() {
                self.accumulate_cell(cell, &[value]);
            }
        }
        self
    }

    #[inline]
    fn accumulate_cell(&mut self, cell: usize, group: &[f64]) {
        let mut cell_value = self.values[cell];
        let mut max_magnitude = if cell_value.is_nan() { -1.0 } else { cell_value.abs() };
        for &value in group {
            if value.abs() <= max_magnitude {
                continue;
            }
            match value {
                f64::INFINITY => self.flags[cell] |= POS_INF,
                f64::NEG_INFINITY => self.flags[cell] |= NEG_INF,
                _ if value.is_nan() => self.flags[cell] |= NAN,
                _ => (cell_value, max_magnitude) = (value, value.abs()),
            }
        }
        self.values[cell] = cell_value;
    }

    /// Serialises the tile in little-endian order: `extent` and `step` as four u64, an f64 for each
    /// cell, then a flag byte for each cell with 1 for NaN, 2 for +Inf and 4 for -Inf.
    pub fn to_bytes(&self) -> Vec<u8> {
        let header = self.extent.into_iter().chain(self.step);
        let words = header.chain(self.values.iter().map(|value| value.to_bits()));
        let mut bytes: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        bytes.extend(&self.flags);
        bytes
    }

    /// Parses the output of [`to_bytes`](Self::to_bytes).
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let cell_count = bytes.len().checked_sub(HEADER_WORDS * 8)? / 9;
        let (words, flags) = bytes.split_at(bytes.len() - cell_count);
        let mut words = words.as_chunks::<8>().0.iter().map(|&word| u64::from_le_bytes(word));
        let extent = [words.next()?, words.next()?];
        let step = [words.next()?.max(1), words.next()?.max(1)];
        let values = words.map(f64::from_bits).collect();
        let tile = Self { extent, step, values, flags: flags.to_vec() };
        if tile.row_count().checked_mul(tile.column_count()) == Some(cell_count) {
            Some(tile)
        } else {
            None
        }
    }
}
