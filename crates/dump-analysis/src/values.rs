//! The values of one tensor: slices and tiles.

use dump_api::{MAX_TILE_ELEMENTS, MAX_TILE_SIDE, MAX_VALUES, SliceValues, Value};
use dump_core::values::{READ_BLOCK_ELEMENTS, Selection, Tile, split_into_blocks};
use dump_core::{ReadError, ReadErrorKind, message};
use dump_store::{CHUNK_ELEMENT_COUNT, Error, Result, TaskContext, TensorReader, get_reader_count};
use std::ops::Range;
use std::panic::resume_unwind;
use std::thread;

/// Returns the exact values of `selection`.
pub fn read_slice(reader: &TensorReader, selection: &Selection) -> Result<SliceValues> {
    let shape = selection.shape();
    // An empty slice still has one list for each index of the axes before its first empty axis.
    let element_count: u64 = shape.iter().take_while(|&&length| length > 0).product();
    if element_count > MAX_VALUES {
        return Err(Error::TooLarge(message!(
            "query.slice_too_large",
            "slice has %{count} elements and the limit is %{limit}; select fewer elements, or \
             download it as .npy",
            count = element_count,
            limit = MAX_VALUES
        )));
    }
    let scalars =
        reader.create_selection_cursor(selection).read_scalars(0..selection.element_count());
    let scalars = scalars.map_err(|error| reader.create_error(error))?;
    Ok(SliceValues { slice: selection.to_string(), values: Value::from_scalars(&scalars, &shape) })
}

/// Downsamples `selection`, which has at most two axes, to at most `limit` rows and columns.
pub fn read_tile(
    reader: &TensorReader,
    selection: &Selection,
    limit: [u32; 2],
    task: &TaskContext,
) -> Result<Tile> {
    let initial_tile = create_empty_tile(selection, limit)?;
    let read_partition = |partition: Range<u64>| {
        let mut tile = initial_tile.clone();
        let mut cursor = reader.create_selection_cursor(selection);
        for range in split_into_blocks(partition, CHUNK_ELEMENT_COUNT) {
            check_cancelled(task)?;
            cursor.scan_blocks(range, |offset, values| tile.add(offset, values))?;
        }
        Ok(tile)
    };
    // Each partition fills its own copy of the tile, so it has at least two elements per cell.
    let min_partition_size = READ_BLOCK_ELEMENTS.max(2 * initial_tile.values.len() as u64);
    let partition_size =
        selection.element_count().div_ceil(get_reader_count() as u64).max(min_partition_size);
    // Dedicated threads, because indexing can occupy the thread pool for minutes.
    let tiles: Result<Vec<Tile>, ReadError> = thread::scope(|scope| {
        let threads: Vec<_> = split_into_blocks(0..selection.element_count(), partition_size)
            .map(|partition| scope.spawn(|| read_partition(partition)))
            .collect();
        let results = threads.into_iter().map(|thread| thread.join());
        results.map(|result| result.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    });
    let tiles = convert_result(tiles, reader, task)?;
    Ok(tiles.into_iter().reduce(Tile::merge).unwrap_or(initial_tile))
}

/// Returns the tile for `selection` before any value is added. It fails if `selection` has more
/// than two axes or more than [`MAX_TILE_ELEMENTS`].
pub fn create_empty_tile(selection: &Selection, limit: [u32; 2]) -> Result<Tile> {
    let shape = selection.shape();
    let extent = match shape[..] {
        [] => [1, 1],
        [column_count] => [1, column_count],
        [row_count, column_count] => [row_count, column_count],
        _ => {
            return Err(Error::InvalidRequest(message!(
                "query.tile_too_many_axes",
                "slice must have at most 2 axes for a tile, got %{count}; give an index for the \
                 other axes",
                count = shape.len()
            )));
        }
    };
    if selection.element_count() > MAX_TILE_ELEMENTS {
        return Err(Error::TooLarge(message!(
            "query.tile_too_large",
            "slice has %{count} elements and the limit for a tile is %{limit}; select fewer \
             elements",
            count = selection.element_count(),
            limit = MAX_TILE_ELEMENTS
        )));
    }
    Ok(Tile::new(extent, limit.map(|side| side.min(MAX_TILE_SIDE).into())))
}

/// Reports a cancellation as a [`ReadError`], which [`convert_result`] converts back.
pub(crate) fn check_cancelled(task: &TaskContext) -> Result<(), ReadError> {
    task.check_cancelled().map_err(|error| ReadError::new(ReadErrorKind::Io, error.to_message()))
}

/// Adds the file name to the error of a read, unless `task` was cancelled.
pub(crate) fn convert_result<T>(
    result: Result<T, ReadError>,
    reader: &TensorReader,
    task: &TaskContext,
) -> Result<T> {
    task.check_cancelled()?;
    result.map_err(|error| reader.create_error(error))
}
