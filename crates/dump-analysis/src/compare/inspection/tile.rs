//! The element-wise difference of one pair, as a heat map tile.

use super::detail::open_pair;
use crate::compare::pair_table::PairTable;
use crate::compare::sides::Sides;
use crate::values::create_empty_tile;
use dump_api::message;
use dump_core::values::{Deviation, READ_BLOCK_ELEMENTS, Tile, split_into_blocks};
use dump_store::{Error, Result, Store, TaskContext};

pub fn read_difference_tile(
    table: &PairTable,
    row: usize,
    slice: &str,
    max_shape: [u32; 2],
    store: &Store,
    task: &TaskContext,
) -> Result<Tile> {
    let Some(Sides { target, mut reference }) = open_pair(table, row, store)? else {
        return Err(Error::NotFound(message!(
            "compare.error.values_not_comparable",
            "the values of this pair cannot be compared"
        )));
    };
    if target.layout.shape != reference.layout.shape {
        reference.layout = reference.layout.reshape(&target.layout.shape).ok_or_else(|| {
            Error::InvalidRequest(message!(
                "compare.error.reference_not_reshapeable",
                "the reference has another shape, and is not stored in row-major order"
            ))
        })?;
    }
    let selection = target.parse_selection(slice)?;
    let mut tile = create_empty_tile(&selection, max_shape)?;
    let mut cursors = Sides::new(
        target.create_selection_cursor(&selection),
        reference.create_selection_cursor(&selection),
    );
    let mut buffers = Sides::<Vec<f64>>::default();
    let mut differences = Vec::new();
    for block in split_into_blocks(0..selection.element_count(), READ_BLOCK_ELEMENTS) {
        task.check_cancelled()?;
        let target_values = cursors.target.read_values(block.clone(), &mut buffers.target);
        let target_values = target_values.map_err(|error| target.create_error(error))?;
        let reference_values = cursors.reference.read_values(block.clone(), &mut buffers.reference);
        let reference_values = reference_values.map_err(|error| reference.create_error(error))?;
        differences.clear();
        differences.extend(target_values.iter().zip(reference_values).map(
            |(&value, &reference)| {
                let is_equal = Deviation { position: 0, value, reference }.abs_error() == 0.0;
                if is_equal { 0.0 } else { value - reference }
            },
        ));
        tile.add(block.start, &differences);
    }
    Ok(tile)
}
