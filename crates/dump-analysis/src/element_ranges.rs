//! A set of a tensor's elements, as ranges of consecutive indices.

use dump_api::ElementRanges;
use dump_core::values::{READ_BLOCK_ELEMENTS, split_into_blocks, unravel_index};
use dump_store::{MemorySize, Result, TaskContext, TensorReader};
use std::ops::Range;

/// The number of ranges that fit on one line of a report. Further ranges are only counted.
const MAX_LISTED_RANGES: usize = 8;
/// The least length of a range that suggests a stray write. Shorter ones occur by chance.
const MIN_BLOCK_LENGTH: u64 = 8;

#[derive(Default)]
pub struct ElementRangeSet {
    shape: Vec<u64>,
    /// The first ranges, in row-major indices.
    listed_ranges: Vec<Range<u64>>,
    range_count: u64,
    element_count: u64,
    last_index: Option<u64>,
}

impl ElementRangeSet {
    /// Finds the indices at which the elements of `tensors` satisfy `predicate`. The tensors must
    /// have the same element count. The result has the shape of the first.
    pub fn find<const N: usize>(
        tensors: [&TensorReader; N],
        predicate: impl Fn([f64; N]) -> bool,
        task: &TaskContext,
    ) -> Result<Self> {
        let mut set = Self { shape: tensors[0].layout.shape.clone(), ..Self::default() };
        let mut readers = tensors.map(|tensor| (tensor, tensor.create_cursor(), Vec::<f64>::new()));
        for block in split_into_blocks(0..tensors[0].layout.element_count(), READ_BLOCK_ELEMENTS) {
            task.check_cancelled()?;
            let mut slices = [&[][..]; N];
            for (slice, (tensor, cursor, buffer)) in slices.iter_mut().zip(&mut readers) {
                *slice = cursor
                    .read_values(block.clone(), buffer)
                    .map_err(|error| tensor.create_error(error))?;
            }
            for (offset, index) in block.enumerate() {
                if predicate(slices.map(|slice| slice[offset])) {
                    set.push(index);
                }
            }
        }
        Ok(set)
    }

    /// `indices` must be increasing.
    pub fn from_indices(shape: Vec<u64>, indices: impl IntoIterator<Item = u64>) -> Self {
        let mut set = Self { shape, ..Self::default() };
        for index in indices {
            set.push(index);
        }
        set
    }

    /// Adds `index`, which must be greater than every index in the set.
    fn push(&mut self, index: u64) {
        let starts_range = self.last_index.is_none_or(|last_index| last_index + 1 != index);
        self.last_index = Some(index);
        self.element_count += 1;
        if starts_range {
            self.range_count += 1;
            if self.listed_ranges.len() < MAX_LISTED_RANGES {
                self.listed_ranges.push(index..index + 1);
            }
        } else if let Some(range) = self.listed_ranges.last_mut()
            && range.end == index
        {
            range.end += 1;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.element_count == 0
    }

    /// Returns the multi-dimensional index of the first element.
    pub fn get_first_index(&self) -> Option<Vec<u64>> {
        Some(unravel_index(self.listed_ranges.first()?.start, &self.shape))
    }

    pub fn to_element_ranges(&self) -> ElementRanges {
        let unravel_range = |range: &Range<u64>| {
            (unravel_index(range.start, &self.shape), unravel_index(range.end - 1, &self.shape))
        };
        ElementRanges {
            count: self.element_count,
            element_count: self.shape.iter().product(),
            ranges: self.listed_ranges.iter().map(unravel_range).collect(),
            range_count: self.range_count,
            is_contiguous_block: self.is_unaligned_block(),
        }
    }

    /// Whether the set is one long range that starts or ends inside a row, as a stray write does.
    fn is_unaligned_block(&self) -> bool {
        let ([range], [_, .., row_length]) = (&self.listed_ranges[..], &self.shape[..]) else {
            return false;
        };
        self.element_count >= MIN_BLOCK_LENGTH
            && (range.start % row_length != 0 || range.end % row_length != 0)
    }
}

impl MemorySize for ElementRangeSet {
    fn memory_bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.listed_ranges) + size_of_val(&*self.shape)
    }
}
