//! Conversion between a tile's cells and the elements of its slice. Axis 0 is the rows, and axis 1
//! the columns. A cell covers `tile.step` elements.

use crate::browser::offset_index;
use dump_core::values::Tile;

/// With at most this many rows and columns, a cell is large enough for a symbol.
const MAX_SYMBOL_ROWS: usize = 32;
const MAX_SYMBOL_COLUMNS: usize = 64;

/// The row and column of an element in a two-dimensional slice.
pub type SlicePosition = [u64; 2];

pub(super) fn has_large_cells(tile: &Tile) -> bool {
    tile.row_count() <= MAX_SYMBOL_ROWS && tile.column_count() <= MAX_SYMBOL_COLUMNS
}

/// Returns the number of cells along `axis`, and 1 for an empty tile.
pub(super) fn count_cells(tile: &Tile, axis: usize) -> u64 {
    [tile.row_count(), tile.column_count()][axis].max(1) as u64
}

/// Returns the index in `tile.values` of the cell that contains the element at `position`.
pub(super) fn compute_cell_index(tile: &Tile, [row, column]: SlicePosition) -> usize {
    (row / tile.step[0] * tile.column_count() as u64 + column / tile.step[1]) as usize
}

/// Returns the first element of the cell at `fractions` of the tile's height and width.
pub(super) fn locate_cell(tile: &Tile, fractions: [f64; 2]) -> SlicePosition {
    [0, 1].map(|axis| {
        let cell_count = count_cells(tile, axis);
        ((fractions[axis] * cell_count as f64) as u64).min(cell_count - 1) * tile.step[axis]
    })
}

/// Moves `position` by `cell_delta` cells, without leaving the tile.
pub(super) fn offset_position(
    tile: &Tile,
    position: SlicePosition,
    cell_delta: [i64; 2],
) -> SlicePosition {
    [0, 1].map(|axis| {
        offset_index(position[axis], cell_delta[axis] * tile.step[axis] as i64, tile.extent[axis])
    })
}

/// Returns the first and last element of the rectangle of cells with the corners `start` and `end`.
pub(super) fn compute_element_bounds(
    tile: &Tile,
    start: SlicePosition,
    end: SlicePosition,
) -> [SlicePosition; 2] {
    let first = [0, 1].map(|axis| start[axis].min(end[axis]));
    let last = [0, 1]
        .map(|axis| (start[axis].max(end[axis]) + tile.step[axis]).min(tile.extent[axis]) - 1);
    [first, last]
}
