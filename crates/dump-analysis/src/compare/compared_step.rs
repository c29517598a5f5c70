//! The public queries on one compared step.

use super::inspection;
use super::layout::{MergedIteration, list_shards};
use super::pair_table::PairTable;
use super::sides::Side;
use dump_api::{ErrorPoint, PairDetail, PairQuery, PairRow, PairVerdict, StepId, message};
use dump_core::model::{TensorId, TensorKey};
use dump_core::values::Tile;
use dump_store::{Error, Result, Step, Store, TaskContext};
use itertools::{Either, Itertools};
use std::iter::once;
use std::sync::Arc;

/// A step of the target, compared with its counterpart. One of the two may be missing.
///
/// It has a row for each pair and for each unmatched tensor. A method that takes a `row` panics
/// unless that is less than [`Self::get_row_count`].
pub struct ComparedStep {
    pub(super) table: PairTable,
    /// Changes whenever `table` does.
    pub(super) version: u64,
    /// Set if `table` compares merged steps.
    pub(super) merged: Option<Arc<MergedIteration>>,
    /// The target's step that was requested. A key denotes a merged tensor by its shard in that step.
    pub(super) requested_id: Option<StepId>,
}

impl ComparedStep {
    /// Returns the number of rows.
    pub fn get_row_count(&self) -> usize {
        self.table.get_rows().len()
    }

    pub fn build_row(&self, row: usize) -> PairRow {
        self.table.build_row(row)
    }

    /// Returns the row of the target's tensor `key`.
    pub fn find_row(&self, key: TensorKey) -> Result<usize> {
        let tensor = match (&self.merged, &self.table.steps.target) {
            (_, None) => None,
            (None, Some(step)) => Some(step.find_tensor(key)?.id()),
            (Some(merged), Some(step)) => {
                merged.find_merged_tensor(self.requested_id.unwrap_or(step.id), key)
            }
        };
        if let Some(row) = tensor.and_then(|tensor| self.table.find_row(Side::Target, tensor)) {
            return Ok(row);
        }
        Err(Error::NotFound(message!(
            "compare.error.tensor_not_compared",
            "the comparison leaves this tensor out"
        )))
    }

    /// Returns the target's step as its rank recorded it, unless only the reference has one.
    pub fn get_target_step(&self) -> Option<&Arc<Step>> {
        match (&self.merged, self.requested_id) {
            (Some(merged), Some(id)) => merged.find_target_source(id),
            _ => self.table.steps.target.as_ref(),
        }
    }

    pub(crate) fn get_version(&self) -> u64 {
        self.version
    }

    /// Iterates over the tensors of [`Self::get_target_step`], each with its verdict and its
    /// relative L2 error. A shard has those of its merged tensor.
    pub(crate) fn iter_target_pairs(
        &self,
    ) -> impl Iterator<Item = (TensorId, PairVerdict, Option<f64>)> {
        let pairs = self.table.result.pairs.iter();
        pairs.filter_map(|pair| Some((pair.ids.target?, pair))).flat_map(|(tensor, pair)| {
            let tensors = match (&self.merged, self.requested_id) {
                (Some(merged), Some(id)) => Either::Left(merged.iter_step_shards(tensor, id)),
                _ => Either::Right(once(tensor)),
            };
            tensors.map(|tensor| (tensor, pair.get_verdict(), pair.get_measured_error()))
        })
    }

    /// Counts the reference's calls that have an output without a counterpart.
    pub(crate) fn count_reference_only_calls(&self) -> u64 {
        let table = &self.table;
        let rows = table.get_rows().filter(|&row| {
            table.get_pair(row).get_verdict() == PairVerdict::ReferenceOnly && !table.is_input(row)
        });
        rows.map(|row| table.get_call(row).id()).dedup().count() as u64
    }

    /// Returns the rows that pass the filters of `query`, in its sort order.
    pub fn select_rows(&self, store: &Store, query: &PairQuery) -> Result<Arc<Vec<u32>>> {
        store
            .caches
            .get_or_compute((self.version, query), || inspection::select_rows(&self.table, query))
    }

    /// Returns the errors of the unequal results in execution order, downsampled for a plot.
    pub fn build_error_profile(&self) -> Vec<ErrorPoint> {
        inspection::build_error_profile(&self.table)
    }

    /// Reads the two tensors of `row` again, for their worst elements and histograms.
    pub fn read_detail(&self, store: &Store, row: usize, task: &TaskContext) -> Result<PairDetail> {
        let mut detail = inspection::read_pair_detail(&self.table, row, store, task)?;
        if let Some(merged) = &self.merged {
            detail.shards = list_shards(merged, self.table.get_tensor(row).id(), store, task);
            if matches!(detail.pair.verdict, PairVerdict::Identical | PairVerdict::Rounding) {
                for shard in &mut detail.shards {
                    shard.holds_error = false;
                }
            }
        }
        Ok(detail)
    }

    /// Returns `slice` of the target's tensor minus the reference's, reduced to fit `max_shape`.
    /// An element is 0 where both sides have the same NaN or Inf.
    pub fn read_difference_tile(
        &self,
        store: &Store,
        row: usize,
        slice: &str,
        max_shape: [u32; 2],
        task: &TaskContext,
    ) -> Result<Tile> {
        inspection::read_difference_tile(&self.table, row, slice, max_shape, store, task)
    }
}
