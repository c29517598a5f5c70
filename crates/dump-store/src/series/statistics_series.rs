//! Reads statistics by tensor and step from the blocks of a run.

use super::block::{Block, IndexMapping, StepVersion};
use super::block_selection::get_step_version;
use super::catalog::TensorCatalog;
use super::grid::{Plane, StatisticsGrid};
use crate::error::{Error, Result};
use crate::hash::compute_hash;
use crate::memory_cache::MemorySize;
use crate::run::StepInfo;
use dump_core::model::StepId;
use dump_core::{FileError, ReadError, ReadErrorKind, message};
use foldhash::HashMap;
use itertools::Itertools;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The maximum number of values of one plane in a batch of tensors.
const MAX_BATCH_CELL_COUNT: usize = 1 << 18;

/// The statistics of a run's tensors in each step. Methods identify a tensor by its index in
/// `tensors`, and a step by its index in `steps`.
pub struct StatisticsSeries {
    /// Changes whenever the content of the series does.
    pub version: u64,
    /// The indexed steps that have tensors, sorted by execution, rank and iteration.
    pub steps: Vec<StepId>,
    /// The indices of the steps in which a tensor contains NaN or Inf.
    pub non_finite_step_indices: Vec<usize>,
    pub tensors: TensorCatalog,
    /// The number of steps that are omitted because they are not indexed.
    pub pending_step_count: u64,
    blocks: Vec<MappedBlock>,
    is_corrupt: AtomicBool,
}

/// A block with the series indices of its tensors and steps.
struct MappedBlock {
    block: Block,
    /// Ascending. Blocks with the same catalog share one allocation.
    tensor_indices: Arc<[u32]>,
    /// `None` for a step that has changed since, or that an earlier block provides.
    step_indices: Vec<Option<u32>>,
}

/// Returns the key that [`StatisticsSeries::steps`] is sorted by.
pub(super) fn get_sort_key(step: &StepId) -> (u32, u32, Option<u32>) {
    (step.execution, step.rank, step.iteration)
}

fn get_timeline_key(step: &StepId) -> (u32, u32) {
    (step.execution, step.rank)
}

impl StatisticsSeries {
    /// `catalogs` must have the catalog of every block.
    pub(super) fn new(
        mut blocks: Vec<Block>,
        catalogs: &HashMap<u64, TensorCatalog>,
        steps: &[&StepInfo],
        pending_count: u64,
    ) -> Self {
        blocks.sort_by_key(|block| get_sort_key(&block.header.steps[0].0));
        let catalog_ids = blocks.iter().map(|block| block.header.catalog_id).unique().collect_vec();
        let tensors = merge_catalogs(&blocks, catalogs);
        let mut tensor_indices = HashMap::<u64, Arc<[u32]>>::default();
        for id in &catalog_ids {
            let merged = catalogs[id].iter().filter_map(|tensor| tensors.find(tensor.key));
            tensor_indices.insert(*id, merged.map(|tensor| tensor.index as u32).collect());
        }

        let step_versions = steps.iter().map(|step| get_step_version(step)).collect_vec();
        let mut unmapped_steps: HashMap<StepVersion, u32> =
            step_versions.iter().copied().zip(0..).collect();
        let map_block = |block: Block| MappedBlock {
            tensor_indices: tensor_indices[&block.header.catalog_id].clone(),
            step_indices: block
                .header
                .steps
                .iter()
                .map(|step| unmapped_steps.remove(step))
                .collect(),
            block,
        };
        Self {
            version: compute_hash((&step_versions, &catalog_ids, pending_count)),
            steps: steps.iter().map(|step| step.id).collect(),
            non_finite_step_indices: steps
                .iter()
                .positions(|step| step.counts.nan + step.counts.inf > 0)
                .collect(),
            tensors,
            pending_step_count: pending_count,
            blocks: blocks.into_iter().map(map_block).collect(),
            is_corrupt: AtomicBool::new(false),
        }
    }

    /// Returns whether a read has found a corrupt block.
    pub(super) fn is_corrupt(&self) -> bool {
        self.is_corrupt.load(Relaxed)
    }

    /// Returns the index of `step`.
    pub fn find_step_index(&self, step: StepId) -> Option<usize> {
        self.steps.binary_search_by_key(&get_sort_key(&step), get_sort_key).ok()
    }

    /// Returns the range of step indices for each combination of execution and rank.
    pub fn list_timelines(&self) -> Vec<Range<usize>> {
        let mut timelines = Vec::new();
        let mut start = 0;
        for steps in self.steps.chunk_by(|a, b| get_timeline_key(a) == get_timeline_key(b)) {
            timelines.push(start..start + steps.len());
            start += steps.len();
        }
        timelines
    }

    /// Returns the range of step indices with the execution and rank of `step`.
    pub fn find_timeline(&self, step: StepId) -> Range<usize> {
        let key = get_timeline_key(&step);
        let start = self.steps.partition_point(|other| get_timeline_key(other) < key);
        start..self.steps.partition_point(|other| get_timeline_key(other) <= key)
    }

    /// Returns the iteration of a step, or 0 if it has none.
    pub fn get_iteration(&self, step_index: usize) -> u32 {
        self.steps[step_index].iteration.unwrap_or_default()
    }

    /// Splits `tensors` into batches whose grid over `step_count` steps has a bounded size. Reading
    /// is fastest if `tensors` is sorted.
    pub fn split_into_batches<T>(tensors: &[T], step_count: usize) -> Vec<&[T]> {
        tensors.chunks((MAX_BATCH_CELL_COUNT / step_count.max(1)).max(1)).collect()
    }

    /// Returns those of `tensors` that are present in at least one of `steps`.
    pub fn filter_present_tensors(
        &self,
        steps: Range<usize>,
        tensors: &[usize],
    ) -> Result<Vec<usize>> {
        let steps: Vec<usize> = steps.collect();
        // Most tensors are in the first step, so the other steps are read only for the rest.
        let (first_step, other_steps) = steps.split_at(steps.len().min(1));
        let mut present = Vec::new();
        let mut remaining = tensors.to_vec();
        for steps in [first_step, other_steps] {
            for batch in Self::split_into_batches(&std::mem::take(&mut remaining), steps.len()) {
                let grid = self.read_grid(&[Plane::State], batch, steps)?;
                for (row, &tensor) in batch.iter().enumerate() {
                    if (0..steps.len()).any(|column| grid.get_state(row, column).is_some()) {
                        present.push(tensor);
                    } else {
                        remaining.push(tensor);
                    }
                }
            }
        }
        Ok(present)
    }

    /// Reads `planes` for `tensors`, in any order, and `steps`, in ascending order.
    pub fn read_grid(
        &self,
        planes: &[Plane],
        tensors: &[usize],
        steps: &[usize],
    ) -> Result<StatisticsGrid> {
        let mut grid = StatisticsGrid::new(planes, tensors.len(), steps.len());
        let mut columns_by_step = vec![None; self.steps.len()];
        for (column, &step_index) in steps.iter().enumerate() {
            columns_by_step[step_index] = Some(column);
        }
        for mapped in &self.blocks {
            let columns = mapped.map_steps(&columns_by_step);
            if columns.is_empty() {
                continue;
            }
            let rows = mapped.map_tensors(tensors);
            if mapped.block.read_values(planes, &rows, &columns, &mut grid).is_none() {
                mapped.block.remove_file();
                self.is_corrupt.store(true, Relaxed);
                return Err(create_corrupt_block_error());
            }
        }
        Ok(grid)
    }
}

impl MemorySize for StatisticsSeries {
    fn memory_bytes(&self) -> usize {
        let block_bytes: usize = self.blocks.iter().map(MappedBlock::memory_bytes).sum();
        block_bytes + self.tensors.memory_bytes() + size_of_val(&self.steps[..])
    }
}

impl MappedBlock {
    /// Maps the block's steps that have a grid column.
    fn map_steps(&self, columns_by_step: &[Option<usize>]) -> Vec<IndexMapping> {
        let mut mappings = Vec::new();
        for (block_index, step_index) in self.step_indices.iter().enumerate() {
            if let Some(step_index) = step_index
                && let Some(grid_index) = columns_by_step[*step_index as usize]
            {
                mappings.push(IndexMapping { block_index, grid_index });
            }
        }
        mappings
    }

    /// Maps those of `tensors` that the block has, in block order.
    fn map_tensors(&self, tensors: &[usize]) -> Vec<IndexMapping> {
        let mut mappings = Vec::new();
        for (grid_index, &tensor_index) in tensors.iter().enumerate() {
            if let Ok(block_index) = self.tensor_indices.binary_search(&(tensor_index as u32)) {
                mappings.push(IndexMapping { block_index, grid_index });
            }
        }
        mappings.sort_unstable();
        mappings
    }

    fn memory_bytes(&self) -> usize {
        let shared_bytes =
            size_of_val(&*self.tensor_indices) / Arc::strong_count(&self.tensor_indices);
        self.block.memory_bytes() + size_of_val(&self.step_indices[..]) + shared_bytes
    }
}

/// Describes each tensor as in the first step that has it, however the steps are divided into
/// `blocks`. That division depends on the core count, the memory budget and the run's history.
fn merge_catalogs(blocks: &[Block], catalogs: &HashMap<u64, TensorCatalog>) -> TensorCatalog {
    // By catalog id, then by index in a block: the earliest step of all blocks with that catalog.
    let mut earliest_steps = BTreeMap::<u64, Vec<_>>::new();
    for Block { header, .. } in blocks {
        let earliest = earliest_steps.entry(header.catalog_id).or_default();
        for (index, (step, _)) in header.steps.iter().enumerate() {
            match earliest.get_mut(index) {
                Some(key) => *key = get_sort_key(step).min(*key),
                None => earliest.push(get_sort_key(step)),
            }
        }
    }
    let sources = earliest_steps.into_iter().map(|(id, steps)| (&catalogs[&id], steps));
    TensorCatalog::merge(&sources.collect_vec())
}

/// A user sees this error only if the rebuilt block is unreadable too.
fn create_corrupt_block_error() -> Error {
    let message = message!(
        "store.index_block_corrupt",
        "a block is missing or corrupt even after rebuilding; set --index-dir to another directory"
    );
    FileError::new("index", ReadError::new(ReadErrorKind::Io, message)).into()
}
