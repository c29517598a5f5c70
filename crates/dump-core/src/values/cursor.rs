//! Reads a selection of a tensor in host order, and accesses only the bytes that it needs.

use super::byte_source::ByteSource;
use super::decode::{Real, Scalar, unpack_element, widen_elements};
use super::layout::{AxisLayout, TensorLayout, visit_rows};
use super::moments::Moments;
use super::selection::Selection;
use super::slab::{SLAB_ELEMENTS, Slab};
use crate::dtype::DType;
use crate::error::ReadError;
use std::ops::Range;

/// Elements to read at a time: enough to amortise a system call, few enough to stay in cache.
pub const READ_BLOCK_ELEMENTS: u64 = 1 << 15;
/// A block that is divided among this many files has 16 KiB of `f32` in each.
const MAX_FILES_PER_BLOCK: u64 = 8;
/// Runs separated by at most this gap share one read, which is cheaper than a second read.
const MAX_GAP_BYTES: u64 = 8 << 10;
const MAX_READ_BYTES: u64 = 4 << 20;
/// Planning and sorting a run costs about as much as copying this many elements out of a slab.
const MIN_RUN_ELEMENTS: u64 = 64;

/// Splits `range` into consecutive blocks of at most `size` elements.
pub fn split_into_blocks(range: Range<u64>, size: u64) -> impl Iterator<Item = Range<u64>> {
    let end = range.end;
    range.step_by(size as usize).map(move |start| start..end.min(start + size))
}

/// Elements that are contiguous both in the file and in the result.
#[derive(Clone, Copy)]
struct Run {
    offset: u64,
    len: u64,
    position: u64,
}

/// Reads a selection of a tensor by positions in the selection's row-major order.
///
/// ```
/// use dump_core::{DType, values::{Cursor, Selection, TensorLayout}};
/// let file: Vec<u8> = vec![1, 2, 3, 4, 5, 6];
/// let layout = TensorLayout::row_major(0, DType::UInt8, vec![2, 3]).unwrap();
/// let column = Selection::parse(":,1", &layout.shape).unwrap();
/// let mut cursor = Cursor::with_selection(&file, &layout, column);
/// assert_eq!(cursor.read_values::<f32>(0..2, &mut Vec::new()).unwrap(), [2.0, 5.0]);
/// ```
pub struct Cursor<'a> {
    source: &'a dyn ByteSource,
    tensor_layout: &'a TensorLayout,
    selection: Selection,
    /// The first offset, and the length and stride of each merged axis. `None` for a blocked
    /// layout.
    strides: Option<(u64, Vec<(u64, i64)>)>,
    runs: Vec<Run>,
    read_buffer: Vec<u8>,
    gather_buffer: Vec<u8>,
    slab: Slab,
}

impl<'a> Cursor<'a> {
    /// A cursor over the whole tensor.
    pub fn new(source: &'a dyn ByteSource, tensor_layout: &'a TensorLayout) -> Self {
        Self::with_selection(source, tensor_layout, Selection::all(&tensor_layout.shape))
    }

    pub fn with_selection(
        source: &'a dyn ByteSource,
        tensor_layout: &'a TensorLayout,
        selection: Selection,
    ) -> Self {
        let strides = merge_strides(&tensor_layout.axis_layout, &selection);
        Self {
            source,
            tensor_layout,
            selection,
            strides,
            runs: vec![],
            read_buffer: vec![],
            gather_buffer: vec![],
            slab: Slab::default(),
        }
    }

    /// Exchanges the buffer for file contents, so that successive cursors can share one.
    pub fn swap_read_buffer(&mut self, buffer: &mut Vec<u8>) {
        std::mem::swap(&mut self.read_buffer, buffer);
    }

    /// The number of selected elements.
    pub fn element_count(&self) -> u64 {
        self.selection.element_count()
    }

    /// The number of elements to read at a time, so that each file's share still amortises a
    /// system call. It is a multiple of [`READ_BLOCK_ELEMENTS`].
    pub(super) fn get_block_size(&self) -> u64 {
        READ_BLOCK_ELEMENTS * self.source.count_interleaved_files().div_ceil(MAX_FILES_PER_BLOCK)
    }

    /// The dtype of the elements as the cursor returns them, with packed types unpacked.
    pub fn dtype(&self) -> DType {
        self.tensor_layout.dtype.to_unpacked()
    }

    /// The elements in `range` as little-endian bytes, with packed types widened to a byte.
    pub fn read_bytes(&mut self, range: Range<u64>) -> Result<&[u8], ReadError> {
        if self.has_short_runs()
            && range.end - range.start >= MIN_RUN_ELEMENTS
            && self.gather_from_slabs(range.clone())?
        {
            return Ok(&self.gather_buffer);
        }
        let layout = self.tensor_layout;
        self.plan_runs(range.clone());
        // An odd start byte would misalign the elements of a source that returns borrowed bytes.
        if let ([run], 8.., false, 0) =
            (&self.runs[..], layout.dtype.bit_width(), layout.is_big_endian, layout.start_byte % 2)
        {
            let bytes = to_byte_range(layout, run.offset..run.offset + run.len);
            return self.source.read(bytes, &mut self.read_buffer);
        }
        self.gather_runs(range)?;
        Ok(&self.gather_buffer)
    }

    fn has_short_runs(&self) -> bool {
        match self.strides.as_ref().map(|(_, axes)| &axes[..]) {
            Some([] | [(_, 1)]) => false,
            Some([.., (len, 1)]) => *len < MIN_RUN_ELEMENTS,
            _ => true,
        }
    }

    /// Fills `self.gather_buffer` with `range`. Returns false if the layout allows no slab.
    fn gather_from_slabs(&mut self, range: Range<u64>) -> Result<bool, ReadError> {
        let (width, mut position) = (self.dtype().byte_width(), range.start);
        self.gather_buffer.resize((range.end - range.start) as usize * width, 0);
        // A caller that takes whole blocks reads on, up to a multiple of the slab's size.
        let is_sequential = range.end - range.start >= READ_BLOCK_ELEMENTS;
        let limit = if is_sequential { self.element_count() } else { range.end };
        while position < range.end {
            let end = limit.min((position + 1).next_multiple_of(SLAB_ELEMENTS));
            if !self.slab.positions.contains(&position) && !self.load_slab(position..end)? {
                return Ok(false);
            }
            let end = range.end.min(self.slab.positions.end);
            let [first, last] =
                [position, end].map(|position| (position - range.start) as usize * width);
            self.slab.copy_elements(position, width, &mut self.gather_buffer[first..last]);
            position = end;
        }
        Ok(true)
    }

    fn load_slab(&mut self, positions: Range<u64>) -> Result<bool, ReadError> {
        let Some((mut slab, layout)) = Slab::plan(self.tensor_layout, &self.selection, positions)
        else {
            return Ok(false);
        };
        // A file need not have the padding of its last block.
        if layout.check_bounds(self.source.size()).is_err() {
            return Ok(false);
        }
        let mut cursor = Cursor::new(self.source, &layout);
        cursor.gather_buffer = std::mem::take(&mut self.slab).bytes;
        cursor.read_buffer = std::mem::take(&mut self.read_buffer);
        cursor.plan_runs(0..layout.element_count());
        cursor.gather_runs(0..layout.element_count())?;
        (slab.bytes, self.read_buffer) = (cursor.gather_buffer, cursor.read_buffer);
        self.slab = slab;
        Ok(true)
    }

    /// Fills `self.gather_buffer` from `self.runs`, which make up `range`.
    fn gather_runs(&mut self, range: Range<u64>) -> Result<(), ReadError> {
        let layout @ &TensorLayout { dtype, is_big_endian, .. } = self.tensor_layout;
        let (bits, width) = (dtype.bit_width(), dtype.byte_width());
        self.gather_buffer.resize((range.end - range.start) as usize * width, 0);
        self.runs.sort_by_key(|run| run.offset);
        if coalesce_runs(&self.runs, bits).nth(1).is_some() {
            for (offsets, _) in coalesce_runs(&self.runs, bits) {
                self.source.prefetch(to_byte_range(layout, offsets));
            }
        }
        for (offsets, runs) in coalesce_runs(&self.runs, bits) {
            let bytes =
                self.source.read(to_byte_range(layout, offsets.clone()), &mut self.read_buffer)?;
            for run in runs {
                let start_index = run.offset - offsets.start;
                let output = &mut self.gather_buffer[run.position as usize * width..];
                let output = &mut output[..run.len as usize * width];
                if bits < 8 {
                    let start_index = start_index + offsets.start % (8 / bits);
                    for (byte, index) in output.iter_mut().zip(start_index..) {
                        *byte = unpack_element(dtype, bytes, index);
                    }
                } else {
                    output.copy_from_slice(&bytes[start_index as usize * width..][..output.len()]);
                }
            }
        }
        if is_big_endian {
            let is_complex = matches!(dtype, DType::Complex64 | DType::Complex128);
            let component_bytes = if is_complex { width / 2 } else { width };
            self.gather_buffer.chunks_exact_mut(component_bytes).for_each(<[u8]>::reverse);
        }
        Ok(())
    }

    /// Returns the elements in `range` as `T`, either borrowed or converted into `buffer`.
    pub fn read_values<'b, T: Real>(
        &'b mut self,
        range: Range<u64>,
        buffer: &'b mut Vec<T>,
    ) -> Result<&'b [T], ReadError> {
        let dtype = self.dtype();
        let bytes = self.read_bytes(range)?;
        if dtype == T::DTYPE
            && let Ok(values) = bytemuck::try_cast_slice(bytes)
        {
            return Ok(values);
        }
        buffer.resize(bytes.len() / dtype.byte_width(), T::default());
        widen_elements(dtype, bytes, buffer);
        Ok(buffer)
    }

    /// Returns the elements in `range` without loss of precision.
    pub fn read_scalars(&mut self, range: Range<u64>) -> Result<Vec<Scalar>, ReadError> {
        let dtype = self.dtype();
        let elements = self.read_bytes(range)?.chunks_exact(dtype.byte_width());
        Ok(elements.map(|bytes| Scalar::decode(dtype, bytes)).collect())
    }

    /// Calls `visit` with the start position and the values of each block of `range`.
    pub fn scan_blocks<T: Real>(
        &mut self,
        range: Range<u64>,
        mut visit: impl FnMut(u64, &[T]),
    ) -> Result<(), ReadError> {
        let mut buffer = Vec::new();
        for block in split_into_blocks(range, READ_BLOCK_ELEMENTS) {
            visit(block.start, self.read_values(block, &mut buffer)?);
        }
        Ok(())
    }

    /// Computes the moments of the elements in `range`.
    pub fn compute_moments(&mut self, range: Range<u64>) -> Result<Moments, ReadError> {
        let mut moments = Moments::default();
        if self.dtype().fits_f32() {
            self.scan_blocks::<f32>(range, |_, values| moments.add(values))?;
        } else {
            self.scan_blocks::<f64>(range, |_, values| moments.add(values))?;
        }
        Ok(moments)
    }

    /// Fills `self.runs` with the runs that make up `range`, in result order.
    fn plan_runs(&mut self, range: Range<u64>) {
        let Self { runs, selection, tensor_layout, .. } = self;
        runs.clear();
        let mut position = 0;
        let mut push_run = |offset: u64, len: u64| {
            let offset = offset + tensor_layout.element_offset;
            match runs.last_mut() {
                Some(last) if last.offset + last.len == offset => last.len += len,
                _ => runs.push(Run { offset, len, position }),
            }
            position += len;
        };
        if let Some((first_offset, axes)) = &self.strides {
            let stride = axes.last().map_or(1, |axis| axis.1);
            visit_rows(&Vec::from_iter(axes.iter().map(|axis| axis.0)), range, |index, len| {
                let steps =
                    index.iter().zip(axes).map(|(&axis_index, axis)| axis_index as i64 * axis.1);
                let offset = first_offset.wrapping_add_signed(steps.sum());
                if stride == 1 {
                    push_run(offset, len);
                } else {
                    for axis_index in 0..len as i64 {
                        push_run((offset as i64 + axis_index * stride) as u64, 1);
                    }
                }
            });
        } else {
            let mut host_index = Vec::new();
            visit_rows(
                &Vec::from_iter(selection.0.iter().map(|axis| axis.len)),
                range,
                |index, len| {
                    host_index.clear();
                    host_index.extend(
                        selection
                            .0
                            .iter()
                            .zip(index)
                            .map(|(axis, &axis_index)| axis.get_index(axis_index)),
                    );
                    for _ in 0..len {
                        push_run(tensor_layout.axis_layout.compute_offset(&host_index), 1);
                        if let (Some(axis_index), Some(axis)) =
                            (host_index.last_mut(), selection.0.last())
                        {
                            *axis_index = axis_index.wrapping_add_signed(axis.step);
                        }
                    }
                },
            );
        }
    }
}

fn to_byte_range(layout: &TensorLayout, offsets: Range<u64>) -> Range<u64> {
    let (start, bits) = (layout.start_byte, layout.dtype.bit_width());
    start + offsets.start * bits / 8..start + (offsets.end * bits).div_ceil(8)
}

/// Coalesces `runs`, which are sorted by offset, into reads. Yields the element range and the runs
/// of each read.
fn coalesce_runs(mut runs: &[Run], bits: u64) -> impl Iterator<Item = (Range<u64>, &[Run])> {
    std::iter::from_fn(move || {
        let first_run = runs.first()?;
        let (mut end, mut run_count) = (first_run.offset + first_run.len, 1);
        while let Some(next) = runs.get(run_count)
            && next.offset.saturating_sub(end) * bits / 8 <= MAX_GAP_BYTES
            && (next.offset - first_run.offset) * bits / 8 <= MAX_READ_BYTES
        {
            (end, run_count) = (end.max(next.offset + next.len), run_count + 1);
        }
        Some((first_run.offset..end, runs.split_off(..run_count)?))
    })
}

fn merge_strides(layout: &AxisLayout, selection: &Selection) -> Option<(u64, Vec<(u64, i64)>)> {
    let AxisLayout::Axes(maps) = layout else { return None };
    let (mut first_offset, mut merged) = (0, Vec::<(u64, i64)>::new());
    if selection.element_count() == 0 {
        return Some((first_offset, merged));
    }
    for (map, axis) in maps.iter().zip(&selection.0) {
        first_offset += map.offset(axis.start);
        if axis.len == 1 {
            continue;
        }
        if map.block > 1 {
            return None;
        }
        let stride = map.outer as i64 * axis.step;
        match merged.last_mut() {
            Some(last) if last.1 == stride * axis.len as i64 => *last = (last.0 * axis.len, stride),
            _ => merged.push((axis.len, stride)),
        }
    }
    Some((first_offset, merged))
}
