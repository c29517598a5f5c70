//! The mapping from a tensor's elements to offsets in a file.

use crate::dtype::DType;
use crate::error::ReadError;
use crate::message;
use std::{fmt, ops::Range, sync::Arc};

/// The maximum number of dimensions, as in NumPy.
pub const MAX_NDIM: usize = 64;

/// Returns the element count of an untrusted `shape`, or an error if it exceeds the limits.
pub fn checked_element_count(shape: &[u64]) -> Result<u64, ReadError> {
    if shape.len() > MAX_NDIM {
        return Err(ReadError::too_large(message!(
            "core.too_many_dimensions",
            "the shape has %{ndim} dimensions; the limit is %{limit}",
            ndim = shape.len(),
            limit = MAX_NDIM
        )));
    }
    // Counting zeros as ones keeps every stride of an empty tensor in range too.
    let extent = shape.iter().try_fold(1u64, |count, &len| count.checked_mul(len.max(1)));
    match extent {
        Some(extent) if extent < 1 << 53 => Ok(shape.iter().product()),
        _ => Err(ReadError::too_large(message!(
            "core.shape_too_large",
            "the shape %{shape} is larger than any file: the element count must be below 2^53",
            shape = format!("{shape:?}")
        ))),
    }
}

/// Converts a row-major `position` to an index into `shape`.
pub fn unravel_index(mut position: u64, shape: &[u64]) -> Vec<u64> {
    let mut index = vec![0; shape.len()];
    for (axis_index, &len) in index.iter_mut().zip(shape).rev() {
        *axis_index = position % len.max(1);
        position /= len.max(1);
    }
    index
}

/// Calls `visit` with the first index and the length of each part of a row that `range` covers.
pub(super) fn visit_rows(shape: &[u64], range: Range<u64>, mut visit: impl FnMut(&[u64], u64)) {
    let mut index = unravel_index(range.start, shape);
    let mut remaining = range.end - range.start;
    while remaining > 0 {
        let len = shape
            .last()
            .zip(index.last())
            .map_or(1, |(len, axis_index)| len - axis_index)
            .min(remaining);
        visit(&index, len);
        remaining -= len;
        let mut carry = len;
        for (axis_index, &len) in index.iter_mut().zip(shape).rev() {
            *axis_index += carry;
            if *axis_index < len {
                break;
            }
            (*axis_index, carry) = (0, 1);
        }
    }
}

/// The contribution of host index `i` to an element's offset: `i / block * outer + i % block *
/// inner`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AxisMap {
    pub block: u64,
    pub outer: u64,
    pub inner: u64,
}

impl AxisMap {
    /// An axis with a constant stride and no blocking.
    pub fn strided(stride: u64) -> Self {
        Self { block: 1, outer: stride, inner: 0 }
    }

    #[inline]
    pub(super) fn offset(self, axis_index: u64) -> u64 {
        axis_index / self.block * self.outer + axis_index % self.block * self.inner
    }
}

/// A function from a host index to an offset.
pub type OffsetMap = Arc<dyn Fn(&[u64]) -> u64 + Send + Sync>;

/// The mapping from a host index to an offset in elements.
#[derive(Clone)]
pub enum AxisLayout {
    /// The offset is a sum over the axes: row-major, Fortran, strided and most device layouts.
    Axes(Vec<AxisMap>),
    /// Any other mapping, with the number of elements that it spans.
    Mapped { offset: OffsetMap, span: u64 },
}

impl AxisLayout {
    pub fn strided(strides: impl IntoIterator<Item = u64>) -> Self {
        Self::Axes(strides.into_iter().map(AxisMap::strided).collect())
    }

    /// C order. The shape must have passed [`checked_element_count`].
    pub fn row_major(shape: &[u64]) -> Self {
        Self::strided(compute_strides(shape.iter().rev()).into_iter().rev())
    }

    /// Fortran order. The shape must have passed [`checked_element_count`].
    pub fn column_major(shape: &[u64]) -> Self {
        Self::strided(compute_strides(shape.iter()))
    }

    /// The offset of the element at a host index.
    pub fn compute_offset(&self, index: &[u64]) -> u64 {
        match self {
            Self::Axes(axes) => {
                axes.iter().zip(index).map(|(axis, &axis_index)| axis.offset(axis_index)).sum()
            }
            Self::Mapped { offset, .. } => offset(index),
        }
    }

    /// One more than the largest offset in a shape that is not empty, or `None` on overflow.
    fn compute_span(&self, shape: &[u64]) -> Option<u64> {
        match self {
            Self::Mapped { span, .. } => Some(*span),
            Self::Axes(axes) => axes.iter().zip(shape).try_fold(1u64, |span, (axis, len)| {
                let outer = ((len - 1) / axis.block).checked_mul(axis.outer)?;
                let inner = ((len - 1) % axis.block).checked_mul(axis.inner)?;
                span.checked_add(outer)?.checked_add(inner)
            }),
        }
    }
}

fn compute_strides<'a>(lengths: impl Iterator<Item = &'a u64>) -> Vec<u64> {
    lengths.scan(1, |stride, &len| Some(std::mem::replace(stride, *stride * len))).collect()
}

impl fmt::Debug for AxisLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Axes(axes) => axes.fmt(f),
            Self::Mapped { span, .. } => write!(f, "mapped over {span} elements"),
        }
    }
}

/// The location of a member's data in a zip archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ZipMember {
    pub start_byte: u64,
    pub stored_bytes: u64,
    pub is_deflated: bool,
    /// The size and the checksum of the data after inflation.
    pub content_bytes: u64,
    pub crc32: u32,
}

/// The location and encoding of one tensor's values in a file.
#[derive(Clone, Debug)]
pub struct TensorLayout {
    /// If set, the values are contiguous, and the offsets refer to this member after inflation.
    pub deflated_member: Option<ZipMember>,
    /// The byte offset at which the values start.
    pub start_byte: u64,
    /// The offset in elements from the start of the values to the element at index zero.
    pub element_offset: u64,
    pub dtype: DType,
    pub is_big_endian: bool,
    /// The shape on the host, with no padding.
    pub shape: Vec<u64>,
    pub axis_layout: AxisLayout,
}

impl TensorLayout {
    /// Little-endian values in C order. Fails if the shape exceeds the limits.
    pub fn row_major(start: u64, dtype: DType, shape: Vec<u64>) -> Result<Self, ReadError> {
        checked_element_count(&shape)?;
        let layout = AxisLayout::row_major(&shape);
        Ok(Self {
            deflated_member: None,
            start_byte: start,
            element_offset: 0,
            dtype,
            is_big_endian: false,
            shape,
            axis_layout: layout,
        })
    }

    /// Whether the values are stored contiguously in row-major order.
    pub fn is_row_major(&self) -> bool {
        let row_major = AxisLayout::row_major(&self.shape);
        matches!((&self.axis_layout, &row_major), (AxisLayout::Axes(axes), AxisLayout::Axes(row_major)) if axes == row_major)
    }

    /// Whether the files of two tensors with equal element counts have their elements in one order.
    pub fn has_same_order(&self, other: &Self) -> bool {
        match (&self.axis_layout, &other.axis_layout) {
            (AxisLayout::Axes(axes), AxisLayout::Axes(others)) if self.shape == other.shape => {
                axes == others
            }
            _ => self.is_row_major() && other.is_row_major(),
        }
    }

    pub fn element_count(&self) -> u64 {
        self.shape.iter().product()
    }

    /// Reinterprets the elements as `shape`, of the same size. `None` unless the layout is
    /// row-major.
    pub fn reshape(&self, shape: &[u64]) -> Option<Self> {
        if !self.is_row_major() {
            return None;
        }
        Some(Self { shape: shape.into(), axis_layout: AxisLayout::row_major(shape), ..*self })
    }

    /// The size of the values in bytes, without padding.
    pub fn byte_count(&self) -> u64 {
        self.dtype.compute_byte_count(self.element_count()).unwrap_or(u64::MAX)
    }

    /// Checks that every element lies before byte `end`.
    pub fn check_bounds(&self, end: u64) -> Result<(), ReadError> {
        if checked_element_count(&self.shape)? == 0 {
            return Ok(());
        }
        let required_bytes = (self.axis_layout.compute_span(&self.shape))
            .and_then(|span| self.dtype.compute_byte_count(span.checked_add(self.element_offset)?))
            .and_then(|bytes| bytes.checked_add(self.start_byte))
            .ok_or_else(|| {
                ReadError::corrupt(message!(
                    "core.strides_overflow",
                    "the strides of shape %{shape} overflow a 64-bit byte offset",
                    shape = format!("{:?}", self.shape)
                ))
            })?;
        if required_bytes > end { Err(ReadError::truncated(required_bytes, end)) } else { Ok(()) }
    }

    /// Checks that `actual_bytes` equals the size of the values.
    pub fn check_length(&self, actual_bytes: u64) -> Result<(), ReadError> {
        let (Self { dtype, shape, .. }, expected) = (self, self.byte_count());
        if actual_bytes == expected {
            return Ok(());
        }
        Err(ReadError::corrupt(message!(
            "core.data_length_mismatch",
            "expected %{expected} bytes of data for %{dtype} of shape %{shape}, found %{found}",
            expected = expected,
            dtype = dtype,
            shape = format!("{shape:?}"),
            found = actual_bytes
        )))
    }
}
