//! Accumulates the statistics of steps into a block.

use super::block::{Block, StepVersion};
use super::catalog::TensorCatalog;
use super::grid::{ABSENT_CELL, Cell, encode_cell};
use dump_core::model::{Call, TensorKey};
use foldhash::HashMap;

#[derive(Default)]
pub(super) struct BlockBuilder {
    /// In insertion order until [`finish`](Self::finish).
    catalog: TensorCatalog,
    catalog_indices: HashMap<TensorKey, u32>,
    /// By execution index: the key and the catalog index in the previous step. Most steps repeat
    /// that order, which saves a lookup.
    previous_order: Vec<(TensorKey, u32)>,
    steps: Vec<StepVersion>,
    /// Indexed by step, then by catalog index. A column omits the tensors of later steps.
    columns: Vec<Vec<Cell>>,
}

impl BlockBuilder {
    pub fn count_cells(&self) -> usize {
        self.catalog_indices.len() * self.steps.len()
    }

    pub fn add_step<'a>(&mut self, step: StepVersion, calls: impl Iterator<Item = Call<'a>>) {
        let mut column = vec![ABSENT_CELL; self.catalog_indices.len()];
        for (execution_index, tensor) in calls.flat_map(Call::tensors).enumerate() {
            let key = tensor.key();
            if self.previous_order.get(execution_index).is_none_or(|previous| previous.0 != key) {
                let index = *self.catalog_indices.entry(key).or_insert_with(|| {
                    self.catalog.push_tensor(tensor, self.steps.len(), execution_index)
                });
                self.previous_order.truncate(execution_index);
                self.previous_order.push((key, index));
            }
            let catalog_index = self.previous_order[execution_index].1 as usize;
            if catalog_index >= column.len() {
                column.resize(catalog_index + 1, ABSENT_CELL);
            }
            column[catalog_index] = encode_cell(tensor);
        }
        self.steps.push(step);
        self.columns.push(column);
    }

    pub fn finish(mut self) -> (Block, TensorCatalog) {
        let insertion_indices = self.catalog.sort_entries();
        let get_cell = |tensor_index: usize, step_index: usize| {
            self.columns[step_index]
                .get(insertion_indices[tensor_index] as usize)
                .unwrap_or(&ABSENT_CELL)
        };
        let block = Block::encode(self.steps, &self.catalog, get_cell);
        (block, self.catalog)
    }
}
