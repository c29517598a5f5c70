//! The values of one tensor, read in parallel chunks of bounded size.

use crate::error::{Error, Result};
use crate::reader_pool::get_reader_count;
use crate::task::TaskContext;
use dump_core::values::{
    ByteSource, Cursor, FileRegion, Moments, Selection, TensorLayout, split_into_blocks,
};
use dump_core::{DType, FileError, ReadError, ReadErrorKind, Stats};
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Arc;

/// The number of elements in one unit of parallel work.
pub const CHUNK_ELEMENT_COUNT: u64 = 1 << 20;
/// The chunks for each thread in one batch. A thread idles for at most one of them at its end.
const CHUNKS_PER_READER: usize = 8;

/// An open tensor.
#[derive(Clone)]
pub struct TensorReader {
    pub(crate) source: Arc<dyn ByteSource + Send>,
    pub layout: TensorLayout,
    /// The operator's dtype, if the values are stored with a different one.
    pub declared_dtype: Option<DType>,
    /// The shape and values are in a device layout that includes padding.
    pub is_padded: bool,
    /// Changes whenever the values may have changed.
    pub version: u64,
    /// The file name to report in errors.
    pub file_name: String,
}

impl TensorReader {
    /// Creates a cursor over all values, in host order.
    pub fn create_cursor(&self) -> Cursor<'_> {
        Cursor::new(&*self.source, &self.layout)
    }

    pub fn create_selection_cursor(&self, selection: &Selection) -> Cursor<'_> {
        Cursor::with_selection(&*self.source, &self.layout, selection.clone())
    }

    /// Creates a cursor over `layout`, which is one of a [`FileRegion`] of this tensor.
    pub fn create_region_cursor<'a>(&'a self, layout: &'a TensorLayout) -> Cursor<'a> {
        Cursor::new(&*self.source, layout)
    }

    /// Parses `slice`, in NumPy syntax, for the tensor's shape.
    pub fn parse_selection(&self, slice: &str) -> Result<Selection> {
        Ok(Selection::parse(slice, &self.layout.shape)?)
    }

    /// Computes the moments of each [`CHUNK_ELEMENT_COUNT`] of the elements of `region`, in parallel.
    pub fn compute_chunk_moments(
        &self,
        region: &FileRegion<1>,
        task: &TaskContext,
    ) -> Result<Vec<Moments>, ReadError> {
        compute_chunk_moments(&*self.source, &region.layouts[0], task)
    }

    /// Computes the statistics of all values, as the index does.
    pub fn compute_stats(&self, task: &TaskContext) -> Result<Stats, ReadError> {
        let mut moments = Moments::default();
        for region in FileRegion::split([&self.layout]) {
            moments = self
                .compute_chunk_moments(&region, task)?
                .into_iter()
                .fold(moments, Moments::merge);
        }
        Ok(moments.to_stats())
    }

    /// Adds the file name to an error from one of the tensor's cursors.
    pub fn create_error(&self, error: ReadError) -> Error {
        FileError::new(&self.file_name, error).into()
    }
}

/// Accumulates each chunk separately, so that the merged result does not depend on scheduling.
pub(crate) fn compute_chunk_moments(
    source: &dyn ByteSource,
    layout: &TensorLayout,
    task: &TaskContext,
) -> Result<Vec<Moments>, ReadError> {
    let accumulate = |cursor: &mut Cursor<'_>, chunk: Range<u64>| {
        task.wait_while_paused();
        if let Err(error) = task.check_cancelled() {
            return Err(ReadError::new(ReadErrorKind::Io, error.to_message()));
        }
        task.progress.byte_count.add((chunk.end - chunk.start) * layout.dtype.bit_width() / 8);
        cursor.compute_moments(chunk)
    };
    map_chunks(layout.element_count(), || Cursor::new(source, layout), accumulate)
}

/// Calls `read_chunk` in parallel for each [`CHUNK_ELEMENT_COUNT`] of `element_count` elements, and
/// returns the results in order. Chunks on one thread share the result of `create_cursor`.
pub fn map_chunks<C, T: Send, E: Send>(
    element_count: u64,
    create_cursor: impl Fn() -> C + Sync,
    read_chunk: impl Fn(&mut C, Range<u64>) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    if (1..=CHUNK_ELEMENT_COUNT).contains(&element_count) {
        return Ok(vec![read_chunk(&mut create_cursor(), 0..element_count)?]);
    }
    let chunks: Vec<Range<u64>> =
        split_into_blocks(0..element_count, CHUNK_ELEMENT_COUNT).collect();
    // A pool thread takes a newly submitted job only when it finds nothing to steal. Between two
    // batches it finds nothing, so one huge tensor cannot starve the other directories.
    let mut results = Vec::with_capacity(chunks.len());
    for batch in chunks.chunks(CHUNKS_PER_READER * get_reader_count()) {
        let batch_results = batch.par_iter().cloned().map_init(&create_cursor, &read_chunk);
        results.extend(batch_results.collect::<Result<Vec<T>, E>>()?);
    }
    Ok(results)
}
