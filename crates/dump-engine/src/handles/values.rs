//! The queries on the elements of one tensor.

use crate::data_source::DataSource;
use dump_analysis::distribution::{compute_distribution, sample_distribution};
use dump_analysis::values::{read_slice, read_tile};
use dump_api::{
    DEFAULT_SLICE_ELEMENTS, Distribution, DistributionSample, ShowReport, SliceValues, TileQuery,
};
use dump_core::values::{READ_BLOCK_ELEMENTS, Selection, Tile, split_into_blocks};
use dump_core::{DType, ReadError};
use dump_formats::npy::{get_loadable_dtype, write_elements};
use dump_store::{CHUNK_ELEMENT_COUNT, Result, TaskContext, TensorReader};
use rayon::prelude::*;

#[derive(Clone, Copy, Debug)]
pub enum SliceRequest<'a> {
    /// A slice in NumPy's syntax, such as `0,:,2:5`.
    Expression(&'a str),
    /// A block that starts at index 0 of every axis.
    Corner { max_elements: u64 },
}

impl Default for SliceRequest<'_> {
    fn default() -> Self {
        Self::Corner { max_elements: DEFAULT_SLICE_ELEMENTS }
    }
}

pub struct TensorSlice {
    /// The indices that were read along each axis.
    pub selection: Selection,
    pub contents: SliceValues,
}

/// An open tensor file.
pub struct TensorValues {
    source: DataSource,
    reader: TensorReader,
}

impl TensorValues {
    pub(crate) fn new(source: DataSource, reader: TensorReader) -> Self {
        Self { source, reader }
    }

    /// The type of the stored values.
    pub fn dtype(&self) -> DType {
        self.reader.layout.dtype
    }

    /// The operator's type, if it differs from that of the stored values.
    pub fn declared_dtype(&self) -> Option<DType> {
        self.reader.declared_dtype
    }

    /// The type in which NumPy holds the values without loss, such as float32 for bfloat16.
    pub fn get_loadable_dtype(&self) -> DType {
        get_loadable_dtype(self.dtype())
    }

    pub fn shape(&self) -> &[u64] {
        &self.reader.layout.shape
    }

    /// Whether the shape and the values are in a device's layout, including its padding.
    pub fn is_padded(&self) -> bool {
        self.reader.is_padded
    }

    pub fn select_elements(&self, request: SliceRequest<'_>) -> Result<Selection> {
        Ok(match request {
            SliceRequest::Expression(expression) => self.reader.parse_selection(expression)?,
            SliceRequest::Corner { max_elements } => {
                Selection::select_leading_block(self.shape(), max_elements)
            }
        })
    }

    pub fn read_slice(&self, request: SliceRequest<'_>) -> Result<TensorSlice> {
        self.read_selection(self.select_elements(request)?)
    }

    pub fn read_selection(&self, selection: Selection) -> Result<TensorSlice> {
        let contents = self.source.read_with_priority(|| read_slice(&self.reader, &selection))?;
        Ok(TensorSlice { selection, contents })
    }

    /// Reads `selection` in parallel into `output`, in row-major order and in the
    /// [loadable dtype](Self::get_loadable_dtype). `output` must have exactly that size.
    pub fn read_into_buffer(
        &self,
        selection: &Selection,
        output: &mut [u8],
        task: &TaskContext,
    ) -> Result<()> {
        let width = self.get_loadable_dtype().byte_width();
        assert_eq!(output.len() as u64, selection.element_count() * width as u64);
        let chunks = output.par_chunks_mut(CHUNK_ELEMENT_COUNT as usize * width).enumerate();
        let create_cursor = || self.reader.create_selection_cursor(selection);
        self.source.store().readers.run_in_pool(task, || {
            chunks.try_for_each_init(create_cursor, |cursor, (chunk_index, mut chunk)| {
                let start = chunk_index as u64 * CHUNK_ELEMENT_COUNT;
                let range = start..start + (chunk.len() / width) as u64;
                // A chunk of a strided slice can span gigabytes, so each block checks the task.
                for block in split_into_blocks(range, READ_BLOCK_ELEMENTS) {
                    task.check_cancelled()?;
                    let result = write_elements(cursor, block, |bytes| {
                        let target = chunk.split_off_mut(..bytes.len());
                        target.expect("the blocks add up to the chunk").copy_from_slice(bytes);
                        Ok::<_, ReadError>(())
                    });
                    result.map_err(|error| self.reader.create_error(error))?;
                }
                Ok(())
            })
        })
    }

    /// Reads a slice of at most two axes, downsampled so that no NaN or Inf is lost.
    pub fn read_tile(&self, query: &TileQuery, task: &TaskContext) -> Result<Tile> {
        let selection = self.reader.parse_selection(&query.slice)?;
        self.source.read_with_priority(|| {
            read_tile(&self.reader, &selection, query.get_cell_limits(), task)
        })
    }

    /// Computes the statistics and histograms, which reads every element.
    pub fn compute_distribution(&self, task: &TaskContext) -> Result<Distribution> {
        compute_distribution(self.source.store(), &self.reader, task)
    }

    /// Computes histograms of a few million elements, however large the tensor is.
    pub fn sample_distribution(&self, task: &TaskContext) -> Result<DistributionSample> {
        self.source.read_with_priority(|| sample_distribution(&self.reader, task))
    }

    /// Combines the tensor's layout with a `slice` and the `distribution` of it.
    pub fn build_report(&self, slice: TensorSlice, distribution: Distribution) -> ShowReport {
        ShowReport {
            dtype: self.dtype(),
            declared_dtype: self.declared_dtype(),
            is_padded: self.is_padded(),
            shape: self.shape().to_vec(),
            stats: distribution.stats,
            histogram: distribution.histograms.linear,
            log_histogram: distribution.histograms.log,
            exponent_histogram: distribution.histograms.exponent,
            first_indices: distribution.first_indices,
            slice: slice.contents,
        }
    }
}
