//! The statistics of two tensors and their difference, from one read of each.

use super::cursor::{Cursor, READ_BLOCK_ELEMENTS, split_into_blocks};
use super::difference::Difference;
use super::moments::Moments;
use crate::dtype::DType;
use crate::error::ReadError;
use std::ops::Range;

/// Each field equals, to the last bit, the result of a separate pass over the same ranges.
#[derive(Clone, Debug)]
pub struct PairTotals {
    /// Ordered `[target, reference]`.
    pub moments: [Moments; 2],
    pub difference: Difference,
}

impl PairTotals {
    /// `difference` must be empty.
    pub fn new(difference: Difference) -> Self {
        Self { moments: Default::default(), difference }
    }

    /// Whether separate passes would compute in `f32` too.
    pub fn supports_dtype(dtype: DType) -> bool {
        dtype.is_float() && dtype.fits_f32()
    }

    /// Accumulates `range` of both cursors, whose dtypes must be supported.
    pub fn add_from_cursors(
        &mut self,
        [target, reference]: &mut [Cursor<'_>; 2],
        range: Range<u64>,
    ) -> Result<(), ReadError> {
        let [mut value_buffer, mut reference_buffer] = [Vec::<f32>::new(), Vec::new()];
        for block in split_into_blocks(range, READ_BLOCK_ELEMENTS) {
            let values = target.read_values(block.clone(), &mut value_buffer)?;
            let references = reference.read_values(block.clone(), &mut reference_buffer)?;
            self.difference.add_with_moments(block.start, [values, references], &mut self.moments);
        }
        Ok(())
    }

    /// Merges in `other`, which must cover later positions.
    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        Self {
            moments: [0, 1].map(|side| self.moments[side].merge(other.moments[side])),
            difference: self.difference.merge(other.difference),
        }
    }
}
