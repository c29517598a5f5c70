//! Converts a part of a tensor to host order, where the file has another.
//!
//! A slab is a box of consecutive rows. It is read once in file order, which gives long reads, and
//! its elements are then copied out through two tables of offsets.

use super::layout::{AxisLayout, AxisMap, TensorLayout, unravel_index};
use super::selection::{Axis, Selection};
use std::cmp::Reverse;
use std::ops::Range;

/// The elements that a sequential reader converts at a time. In a transposed square of this size,
/// a read of float32 values has 4 KiB.
pub(super) const SLAB_ELEMENTS: u64 = 1 << 20;
/// Partial rows and the whole blocks of a device layout enlarge a slab, but not beyond this.
const MAX_STAGED_ELEMENTS: u64 = 4 * SLAB_ELEMENTS;
/// Trailing axes are joined into rows of at least this length, which amortizes a row's overhead.
const MIN_ROW_ELEMENTS: usize = 256;
/// The columns that are copied from all rows before the next ones: a cache line of float32.
const TILE_COLUMN_COUNT: usize = 16;

/// One axis of the box that is read.
#[derive(Clone, Copy)]
struct StagedAxis {
    len: u64,
    file_stride: u64,
}

#[derive(Default)]
pub(super) struct Slab {
    /// The positions in the selection that it holds.
    pub positions: Range<u64>,
    /// The elements of the layout that [`Self::plan`] returns.
    pub bytes: Vec<u8>,
    /// The index in `bytes` of an element is the sum of its row's and its column's offset.
    row_offsets: Vec<u32>,
    column_offsets: Vec<u32>,
}

impl Slab {
    /// Returns the slab that has the first of `positions` and as many more as one box can hold, and
    /// the layout of the elements to put in its `bytes`. Returns `None` if no slab is possible.
    pub fn plan(
        layout: &TensorLayout,
        selection: &Selection,
        positions: Range<u64>,
    ) -> Option<(Self, TensorLayout)> {
        let AxisLayout::Axes(maps) = &layout.axis_layout else { return None };
        let (axes, positions) = select_box(selection, positions)?;
        let (mut element_offset, mut staged_axes) = (layout.element_offset, Vec::new());
        for (&map, &axis) in maps.iter().zip(&axes) {
            let (first_offset, covering_axes) = cover_axis(map, axis)?;
            element_offset += first_offset;
            staged_axes.extend(covering_axes);
        }
        let mut order: Vec<usize> = (0..staged_axes.len()).collect();
        order.sort_by_key(|&index| Reverse(staged_axes[index].file_stride));
        let (mut staged_strides, mut element_count) = (vec![0; order.len()], 1u64);
        for &index in order.iter().rev() {
            staged_strides[index] = element_count;
            element_count = element_count.checked_mul(staged_axes[index].len)?;
        }
        if element_count > MAX_STAGED_ELEMENTS {
            return None;
        }
        let (mut row_offsets, mut column_offsets) = (vec![0], vec![0]);
        for (index, (map, axis)) in maps.iter().zip(&axes).enumerate().rev() {
            let [outer, inner] = [0, 1].map(|part| staged_strides[2 * index + part]);
            let staged_map = AxisMap { block: map.block, outer, inner };
            let first = if staged_axes[2 * index].len > 1 { axis.start % map.block } else { 0 };
            let is_column_axis = column_offsets.len() < MIN_ROW_ELEMENTS;
            let table = if is_column_axis { &mut column_offsets } else { &mut row_offsets };
            let offsets = (first..first + axis.len).map(|index| staged_map.offset(index) as u32);
            *table =
                offsets.flat_map(|offset| table.iter().map(move |rest| offset + rest)).collect();
        }
        let sorted_axes = order.iter().map(|&index| staged_axes[index]).filter(|axis| axis.len > 1);
        let (shape, strides): (_, Vec<u64>) =
            sorted_axes.map(|axis| (axis.len, axis.file_stride)).unzip();
        let axis_layout = AxisLayout::strided(strides);
        let slab = Self { positions, bytes: Vec::new(), row_offsets, column_offsets };
        Some((slab, TensorLayout { element_offset, shape, axis_layout, ..*layout }))
    }

    /// Fills `output` with the elements of `width` bytes from `position` on.
    pub fn copy_elements(&self, position: u64, width: usize, output: &mut [u8]) {
        let index = (position - self.positions.start) as usize;
        match width {
            1 => self.copy_as::<1>(index, output.as_chunks_mut().0),
            2 => self.copy_as::<2>(index, output.as_chunks_mut().0),
            4 => self.copy_as::<4>(index, output.as_chunks_mut().0),
            8 => self.copy_as::<8>(index, output.as_chunks_mut().0),
            _ => self.copy_as::<16>(index, output.as_chunks_mut().0),
        }
    }

    fn copy_as<const WIDTH: usize>(&self, mut index: usize, mut output: &mut [[u8; WIDTH]]) {
        let (staged, row_len) = (self.bytes.as_chunks::<WIDTH>().0, self.column_offsets.len());
        // A partial row, all whole rows, and another partial row.
        while !output.is_empty() {
            let (row, column) = (index / row_len, index % row_len);
            let columns = &self.column_offsets[column..row_len.min(column + output.len())];
            let row_count = if column == 0 { output.len() / columns.len() } else { 1 };
            let part;
            (part, output) = output.split_at_mut(row_count * columns.len());
            for (tile, tile_columns) in columns.chunks(TILE_COLUMN_COUNT).enumerate() {
                // In FRACTAL_NZ, the columns of a tile are adjacent in the file too.
                let is_contiguous = tile_columns.array_windows().all(|&[a, b]| a + 1 == b);
                for (row, &row_offset) in self.row_offsets[row..][..row_count].iter().enumerate() {
                    let source = &staged[row_offset as usize..];
                    let elements = &mut part[row * columns.len() + tile * TILE_COLUMN_COUNT..];
                    if is_contiguous && tile_columns.len() == TILE_COLUMN_COUNT {
                        let source = &source[tile_columns[0] as usize..][..TILE_COLUMN_COUNT];
                        elements[..TILE_COLUMN_COUNT].copy_from_slice(source);
                        continue;
                    }
                    for (element, &offset) in elements.iter_mut().zip(tile_columns) {
                        *element = source[offset as usize];
                    }
                }
            }
            index += part.len();
        }
    }
}

/// Returns a box of `selection` that starts at or before `positions`, and the positions in it. It
/// has one index on its leading axes, a range on the next one, and all indices on the others.
fn select_box(selection: &Selection, positions: Range<u64>) -> Option<(Vec<Axis>, Range<u64>)> {
    let shape: Vec<u64> = selection.0.iter().map(|axis| axis.len).collect();
    let count_inner = |axis: usize| shape[axis + 1..].iter().product::<u64>();
    let max_row_len = (positions.end - positions.start).min(SLAB_ELEMENTS / 2);
    let split_axis = (0..shape.len()).find(|&axis| count_inner(axis) <= max_row_len)?;
    let (row_len, index) = (count_inner(split_axis), unravel_index(positions.start, &shape));
    let start = positions.start - positions.start % row_len;
    let row_count =
        (positions.end - start).div_ceil(row_len).min(shape[split_axis] - index[split_axis]);
    let mut axes = selection.0.clone();
    for (axis, &index) in axes[..=split_axis].iter_mut().zip(&index) {
        *axis = Axis { start: axis.get_index(index), len: 1, ..*axis };
    }
    axes[split_axis].len = row_count;
    Some((axes, start..start + row_count * row_len))
}

/// Returns the first offset, the blocks and the indices within a block that cover `axis`. Returns
/// `None` for a reversed axis, and for a step through blocks.
fn cover_axis(map: AxisMap, axis: Axis) -> Option<(u64, [StagedAxis; 2])> {
    let step = u64::try_from(axis.step).ok()?;
    if map.block > 1 && step > 1 {
        return None;
    }
    let [first_block, last_block] =
        [axis.start, axis.start + axis.len - 1].map(|index| index / map.block);
    let outer = StagedAxis { len: last_block + 1 - first_block, file_stride: map.outer * step };
    let (first_offset, len) = match outer.len {
        1 => (map.offset(axis.start), axis.len),
        _ => (first_block * map.outer, map.block),
    };
    Some((first_offset, [outer, StagedAxis { len, file_stride: map.inner }]))
}
