//! Streams the values of a tensor that is merged from shards.

use crate::error::Result;
use crate::hash::compute_hash;
use crate::tensor_reader::TensorReader;
use dump_core::model::{AxisSegment, ShardId, ShardTree};
use dump_core::values::{ByteSource, Real, TensorLayout};
use dump_core::{DType, ReadError, message};
use std::ops::{Add, Mul, Range};
use std::sync::Arc;

/// Returns a reader that computes each block of `tree` from its shards when the block is read.
pub(super) fn open_tree(
    tree: &ShardTree,
    open_shard: &impl Fn(ShardId) -> Result<TensorReader>,
) -> Result<TensorReader> {
    let open_parts = |parts: &[ShardTree]| -> Result<Vec<TensorReader>> {
        parts.iter().map(|part| open_tree(part, open_shard)).collect()
    };
    match tree {
        ShardTree::Shard(id) => open_shard(*id),
        ShardTree::Concatenation { axis, segments, parts } => {
            concatenate_readers(open_parts(parts)?, *axis, segments.clone())
        }
        ShardTree::Sum { factor, parts } => sum_readers(open_parts(parts)?, *factor),
    }
}

fn concatenate_readers(
    parts: Vec<TensorReader>,
    axis: usize,
    segments: Arc<[AxisSegment]>,
) -> Result<TensorReader> {
    let mut part_lengths = vec![0; parts.len()];
    for segment in segments.iter() {
        part_lengths[segment.part_index] += segment.length;
    }
    let replace_length = |length: u64| {
        let lengths = parts[0].layout.shape.iter().enumerate();
        lengths.map(|(index, &own)| if index == axis { length } else { own }).collect::<Vec<_>>()
    };
    let (dtype, shape) = (parts[0].layout.dtype, replace_length(part_lengths.iter().sum()));
    for (part, &length) in parts.iter().zip(&part_lengths) {
        let has_expected_shape = axis < shape.len() && part.layout.shape == replace_length(length);
        check_shard(part, has_expected_shape && part.layout.dtype == dtype)?;
    }
    let version = compute_hash((axis, &segments));
    let mut reader = describe_result(&parts, dtype.to_unpacked(), shape, version)?;
    let (shape, byte_count) = (&reader.layout.shape, reader.layout.byte_count());
    reader.source = Arc::new(ConcatenatedSource {
        axis_length: shape[axis],
        inner_size: shape[axis + 1..].iter().product(),
        element_bytes: reader.layout.dtype.byte_width(),
        byte_count,
        part_lengths,
        segments,
        parts,
    });
    Ok(reader)
}

pub(super) fn sum_readers(parts: Vec<TensorReader>, factor: f64) -> Result<TensorReader> {
    let TensorLayout { shape, dtype, .. } = &parts[0].layout;
    for part in &parts {
        check_shard(part, part.layout.shape == *shape)?;
    }
    let dtype = if dtype.fits_f32() { DType::Float32 } else { DType::Float64 };
    let mut reader = describe_result(&parts, dtype, shape.clone(), factor.to_bits())?;
    let byte_count = reader.layout.byte_count();
    reader.source = Arc::new(SummedSource { parts, factor, dtype, byte_count });
    Ok(reader)
}

/// A tree is built from the index, and a file may differ from what its record says.
fn check_shard(shard: &TensorReader, is_expected: bool) -> Result<()> {
    if is_expected {
        return Ok(());
    }
    Err(shard.create_error(ReadError::corrupt(message!(
        "store.shard_mismatch",
        "the shard is %{dtype} of shape %{shape}, which does not fit the other shards",
        dtype = shard.layout.dtype,
        shape = format!("{:?}", shard.layout.shape)
    ))))
}

/// Returns the reader of an operation on `parts`. The caller replaces its source.
fn describe_result(
    parts: &[TensorReader],
    dtype: DType,
    shape: Vec<u64>,
    operation_hash: u64,
) -> Result<TensorReader> {
    let first = &parts[0];
    let versions: Vec<u64> = parts.iter().map(|part| part.version).collect();
    Ok(TensorReader {
        layout: TensorLayout::row_major(0, dtype, shape)
            .map_err(|error| first.create_error(error))?,
        declared_dtype: first.declared_dtype.or(Some(first.layout.dtype)),
        version: compute_hash((operation_hash, versions)),
        ..first.clone()
    })
}

/// A merged tensor has the file name of its first shard, so an error names the shard as well.
fn name_shard(shard: &TensorReader, error: ReadError) -> ReadError {
    error.with_context(message!("store.in_shard", "%{inner} (in %{file})", file = shard.file_name))
}

struct ConcatenatedSource {
    parts: Vec<TensorReader>,
    segments: Arc<[AxisSegment]>,
    /// By part: its length on the axis.
    part_lengths: Vec<u64>,
    axis_length: u64,
    /// The number of elements for each index of the axis, within one index of the outer axes.
    inner_size: u64,
    element_bytes: usize,
    byte_count: u64,
}

/// Elements that are contiguous both in a part and in the concatenation.
#[derive(Clone, Copy)]
struct ElementRun {
    part_position: u64,
    position: u64,
    length: u64,
}

impl ConcatenatedSource {
    /// Returns the runs of each part that make up the elements `range`. A part's runs are adjacent
    /// in the part, so that one read fetches them.
    fn plan_runs(&self, range: Range<u64>) -> Vec<Vec<ElementRun>> {
        let mut runs = vec![Vec::new(); self.parts.len()];
        let row_size = self.axis_length * self.inner_size;
        let mut position = range.start;
        while position < range.end {
            let (row, offset) = (position / row_size, position % row_size);
            let next = self.segments.partition_point(|each| each.start * self.inner_size <= offset);
            let segment = self.segments[next - 1];
            let skipped = offset - segment.start * self.inner_size;
            let length = (segment.length * self.inner_size - skipped).min(range.end - position);
            let part_index = row * self.part_lengths[segment.part_index] + segment.part_start;
            let part_position = part_index * self.inner_size + skipped;
            runs[segment.part_index].push(ElementRun { part_position, position, length });
            position += length;
        }
        runs
    }
}

impl ByteSource for ConcatenatedSource {
    fn count_interleaved_files(&self) -> u64 {
        let row_bytes = self.axis_length * self.inner_size * self.element_bytes as u64;
        let part_count = if row_bytes < self.byte_count { self.parts.len() as u64 } else { 1 };
        part_count * self.parts[0].source.count_interleaved_files()
    }

    fn size(&self) -> u64 {
        self.byte_count
    }

    fn read<'a>(
        &'a self,
        range: Range<u64>,
        buffer: &'a mut Vec<u8>,
    ) -> Result<&'a [u8], ReadError> {
        let width = self.element_bytes;
        let elements = range.start / width as u64..range.end / width as u64;
        buffer.resize((range.end - range.start) as usize, 0);
        for (part, runs) in self.parts.iter().zip(self.plan_runs(elements.clone())) {
            let (Some(first), Some(last)) = (runs.first(), runs.last()) else { continue };
            let mut cursor = part.create_cursor();
            let bytes = cursor
                .read_bytes(first.part_position..last.part_position + last.length)
                .map_err(|error| name_shard(part, error))?;
            for run in &runs {
                let byte_count = run.length as usize * width;
                let source = &bytes[(run.part_position - first.part_position) as usize * width..];
                buffer[(run.position - elements.start) as usize * width..][..byte_count]
                    .copy_from_slice(&source[..byte_count]);
            }
        }
        Ok(buffer)
    }
}

struct SummedSource {
    parts: Vec<TensorReader>,
    factor: f64,
    /// Float32 or Float64.
    dtype: DType,
    byte_count: u64,
}

impl SummedSource {
    fn read_sums<T: Real + Add<Output = T> + Mul<Output = T>>(
        &self,
        range: Range<u64>,
        buffer: &mut Vec<u8>,
    ) -> Result<(), ReadError> {
        let width = size_of::<T>() as u64;
        let elements = range.start / width..range.end / width;
        let mut sums = vec![T::default(); (elements.end - elements.start) as usize];
        let (factor, mut widened) = (T::from_f64(self.factor), Vec::new());
        for part in &self.parts {
            let mut cursor = part.create_cursor();
            let values = cursor
                .read_values::<T>(elements.clone(), &mut widened)
                .map_err(|error| name_shard(part, error))?;
            for (sum, &value) in sums.iter_mut().zip(values) {
                *sum = *sum + value * factor;
            }
        }
        buffer.clear();
        buffer.extend_from_slice(bytemuck::cast_slice(&sums));
        Ok(())
    }
}

impl ByteSource for SummedSource {
    fn count_interleaved_files(&self) -> u64 {
        self.parts[0].source.count_interleaved_files()
    }

    fn size(&self) -> u64 {
        self.byte_count
    }

    fn read<'a>(
        &'a self,
        range: Range<u64>,
        buffer: &'a mut Vec<u8>,
    ) -> Result<&'a [u8], ReadError> {
        match self.dtype {
            DType::Float32 => self.read_sums::<f32>(range, buffer)?,
            _ => self.read_sums::<f64>(range, buffer)?,
        }
        Ok(buffer)
    }
}
