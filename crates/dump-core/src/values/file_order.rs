//! Visits the elements of tensors in the order of their files, for results that need no order.

use super::layout::{AxisLayout, AxisMap, TensorLayout, unravel_index, visit_rows};
use super::slab::SLAB_ELEMENTS;
use itertools::Itertools;
use std::cmp::Reverse;
use std::ops::Range;

/// The side of a square slab. Where two files have different orders, a tile has this many
/// consecutive elements of each.
const TILE_SIDE: u64 = SLAB_ELEMENTS.isqrt();

/// The same elements of `N` tensors. The row-major order of `layouts` follows the files.
#[derive(Clone, Debug)]
pub struct FileRegion<const N: usize> {
    pub layouts: [TensorLayout; N],
    first_host_position: u64,
    /// By axis of the first layout.
    host_strides: Vec<u64>,
}

impl<const N: usize> FileRegion<N> {
    /// Splits tensors of equal element count into regions. Reading those takes long runs of each
    /// file, and skips the padding of a device layout.
    pub fn split(layouts: [&TensorLayout; N]) -> Vec<Self> {
        let Some(boxes) = list_boxes(layouts) else {
            let shape = &layouts[0].shape;
            let host_strides =
                (1..=shape.len()).map(|axis| shape[axis..].iter().product()).collect();
            return vec![Self {
                layouts: layouts.map(Clone::clone),
                first_host_position: 0,
                host_strides,
            }];
        };
        let convert = |StridedBox { start, axes }: StridedBox<N>| Self {
            layouts: std::array::from_fn(|side| TensorLayout {
                element_offset: layouts[side].element_offset + start.files[side],
                shape: axes.iter().map(|axis| axis.len).collect(),
                axis_layout: AxisLayout::strided(axes.iter().map(|axis| axis.stride.files[side])),
                ..*layouts[side]
            }),
            first_host_position: start.host,
            host_strides: axes.iter().map(|axis| axis.stride.host).collect(),
        };
        boxes.into_iter().flat_map(StridedBox::split_into_tiles).map(convert).collect()
    }

    pub fn element_count(&self) -> u64 {
        self.layouts[0].element_count()
    }

    /// Converts a `position` in this region to the row-major position in the tensor.
    pub fn get_host_position(&self, position: u64) -> u64 {
        self.locate_index(&unravel_index(position, &self.layouts[0].shape))
    }

    /// Returns a lower bound on the host positions of the non-empty `range`.
    pub fn get_min_host_position(&self, range: Range<u64>) -> u64 {
        let [first, last] = [range.start, range.end - 1]
            .map(|position| unravel_index(position, &self.layouts[0].shape));
        let common_count = first.iter().zip(&last).take_while(|(a, b)| a == b).count();
        self.locate_index(&first[..first.len().min(common_count + 1)])
    }

    /// Returns the lowest host position below `limit` of an element that satisfies `predicate`.
    /// `values` are the elements from `position` on.
    pub fn find_first<T>(
        &self,
        position: u64,
        mut values: &[T],
        limit: u64,
        predicate: impl Fn(&T) -> bool,
    ) -> Option<u64> {
        let (stride, mut lowest) = (self.host_strides.last().copied().unwrap_or(0), limit);
        let range = position..position + values.len() as u64;
        visit_rows(&self.layouts[0].shape, range, |index, len| {
            let (row, rest) = values.split_at(len as usize);
            let start = self.locate_index(index);
            if start < lowest
                && let Some(column) = row.iter().position(&predicate)
            {
                lowest = lowest.min(start + column as u64 * stride);
            }
            values = rest;
        });
        if lowest < limit { Some(lowest) } else { None }
    }

    /// An `index` may omit trailing zeros.
    fn locate_index(&self, index: &[u64]) -> u64 {
        let steps = index.iter().zip(&self.host_strides).map(|(index, stride)| index * stride);
        self.first_host_position + steps.sum::<u64>()
    }
}

/// A distance in elements: in each file, and in host order.
#[derive(Clone, Copy)]
struct Offsets<const N: usize> {
    files: [u64; N],
    host: u64,
}

impl<const N: usize> Offsets<N> {
    const ZERO: Self = Self { files: [0; N], host: 0 };

    fn add_multiple(self, other: Self, factor: u64) -> Self {
        let files = std::array::from_fn(|side| self.files[side] + factor * other.files[side]);
        Self { files, host: self.host + factor * other.host }
    }
}

#[derive(Clone, Copy)]
struct BoxAxis<const N: usize> {
    len: u64,
    stride: Offsets<N>,
}

/// Elements with a constant stride along each axis.
#[derive(Clone)]
struct StridedBox<const N: usize> {
    start: Offsets<N>,
    axes: Vec<BoxAxis<N>>,
}

impl<const N: usize> StridedBox<N> {
    /// Returns the whole blocks of an axis of `len` indices, and its remainder. Each part has an
    /// axis of blocks, and one of the indices in a block.
    fn split_axis(len: u64, block: u64, outer: Offsets<N>, inner: Offsets<N>) -> Vec<Self> {
        let parts = [(0, len / block, block), (len / block, 1, len % block)].into_iter();
        let create_part = |(first_block, block_count, len)| Self {
            start: Offsets::ZERO.add_multiple(outer, first_block),
            axes: vec![BoxAxis { len: block_count, stride: outer }, BoxAxis { len, stride: inner }],
        };
        parts.filter(|&(_, block_count, len)| block_count > 0 && len > 0).map(create_part).collect()
    }

    /// Returns each combination of one part of every axis, with its axes in the order of `parts`.
    fn combine_parts(start: Offsets<N>, parts: Vec<Vec<Self>>) -> impl Iterator<Item = Self> {
        parts.into_iter().multi_cartesian_product().map(move |parts| Self {
            start: parts.iter().fold(start, |start, part| start.add_multiple(part.start, 1)),
            axes: parts.into_iter().flat_map(|part| part.axes).collect(),
        })
    }

    /// Sorts the axes by the first file. If another file has a different order, the last axes of the
    /// result make up a tile.
    fn split_into_tiles(mut self) -> Vec<Self> {
        self.axes.retain(|axis| axis.len > 1);
        self.axes.sort_by_key(|axis| Reverse(axis.stride.files[0]));
        if (0..N).all(|side| self.axes.is_sorted_by_key(|axis| Reverse(axis.stride.files[side]))) {
            return vec![self];
        }
        let mut tile_shape = vec![1; self.axes.len()];
        for side in 0..N {
            let mut run_len = 1;
            for index in
                (0..self.axes.len()).sorted_by_key(|&index| self.axes[index].stride.files[side])
            {
                let len = self.axes[index].len.min(TILE_SIDE.div_ceil(run_len));
                tile_shape[index] = tile_shape[index].max(len);
                run_len *= len;
            }
        }
        let split = |(axis, &block): (&BoxAxis<N>, &u64)| {
            Self::split_axis(
                axis.len,
                block,
                Offsets::ZERO.add_multiple(axis.stride, block),
                axis.stride,
            )
        };
        let parts = self.axes.iter().zip(&tile_shape).map(split).collect();
        let move_tile_axes_last = |Self { start, axes }: Self| {
            let (outer, inner) = (axes.iter().step_by(2), axes.iter().skip(1).step_by(2));
            Self { start, axes: outer.chain(inner).copied().filter(|axis| axis.len > 1).collect() }
        };
        Self::combine_parts(self.start, parts).map(move_tile_axes_last).collect()
    }
}

/// Returns `None` if the host order is as good as any, or if the layouts have no boxes in common.
fn list_boxes<const N: usize>(layouts: [&TensorLayout; N]) -> Option<Vec<StridedBox<N>>> {
    let shape = &layouts.iter().find(|layout| !layout.is_row_major())?.shape;
    if layouts[0].element_count() <= 1 {
        return None;
    }
    let mut maps = Vec::<Vec<AxisMap>>::new();
    for layout in layouts {
        let layout = if layout.shape == *shape { layout.clone() } else { layout.reshape(shape)? };
        let AxisLayout::Axes(axes) = layout.axis_layout else { return None };
        maps.push(axes);
    }
    let mut parts = Vec::new();
    // The stride of an axis with one index is never used, so it may have any value.
    for (axis, &len) in shape.iter().enumerate().filter(|&(_, &len)| len > 1) {
        let maps: [AxisMap; N] = std::array::from_fn(|side| maps[side][axis]);
        let block = maps.iter().map(|map| map.block).max()?;
        if maps.iter().any(|map| map.block != 1 && map.block != block) {
            return None;
        }
        let host_stride: u64 = shape[axis + 1..].iter().product();
        let [outer, inner] = [block, 1].map(|index| Offsets {
            files: maps.map(|map| map.offset(index)),
            host: index * host_stride,
        });
        parts.push(StridedBox::split_axis(len, block, outer, inner));
    }
    Some(StridedBox::combine_parts(Offsets::ZERO, parts).collect())
}
