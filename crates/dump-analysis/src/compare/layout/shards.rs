//! The shards of one tensor on both sides, and their error under a given layout.

use super::placement::{MergedValue, Placement, ShardLayout};
use super::topology::Dimension;
use crate::compare::measurement::{compute_relative_error, estimate_error_from_stats};
use crate::compare::precision::REPORTED_PRECISION;
use crate::compare::sides::Sides;
use dump_core::model::{ShardId, Tensor};
use dump_core::values::{Difference, Tolerance};
use dump_store::{
    Result, Step, Store, TensorOpener, TensorReader, compute_hash, compute_stable_hash,
};
use foldhash::HashMap;
use itertools::Itertools;
use std::cell::RefCell;
use std::sync::Arc;

/// The number of runs of elements that test a layout. A wrong interleaving misplaces at least a
/// third of the elements, so all runs miss it with a probability under 1e-4.
const SAMPLED_RUN_COUNT: u64 = 24;
/// The length of one run. It costs no more to read than a single element.
const SAMPLED_RUN_LENGTH: u64 = 128;

/// The shards of one side's tensor.
#[derive(Clone)]
pub struct ShardGrid {
    /// The fastest-varying dimension first.
    pub dimensions: Arc<[Dimension]>,
    pub ids: Vec<ShardId>,
}

/// A [`ShardGrid`] with the steps that hold its shards.
pub struct Shards<'a> {
    pub grid: &'a ShardGrid,
    steps: &'a [Arc<Step>],
    store: &'a Store,
    /// In the order of the grid.
    values: Vec<MergedValue>,
    readers: RefCell<HashMap<ShardId, TensorReader>>,
}

impl<'a> Shards<'a> {
    /// Returns `None` if the shape of a shard is unknown.
    pub fn new(grid: &'a ShardGrid, steps: &'a [Arc<Step>], store: &'a Store) -> Option<Self> {
        let describe = |&id: &ShardId| {
            let tensor = get_shard(steps, id);
            Some(MergedValue::from_shard(id, tensor.shape()?, tensor.stats))
        };
        let values = grid.ids.iter().map(describe).collect::<Option<_>>()?;
        Some(Self { grid, steps, store, values, readers: RefCell::default() })
    }

    pub fn iter_tensors(&self) -> impl Iterator<Item = Tensor<'a>> + Clone {
        self.grid.ids.iter().map(|&id| get_shard(self.steps, id))
    }

    pub fn get_first_tensor(&self) -> Tensor<'a> {
        get_shard(self.steps, self.grid.ids[0])
    }

    pub fn get_first_shape(&self) -> &[u64] {
        &self.values[0].shape
    }

    pub fn is_scalar(&self) -> bool {
        self.get_first_shape().iter().all(|&length| length == 1)
    }

    pub fn has_values(&self) -> bool {
        self.iter_tensors().all(Tensor::has_values)
    }

    /// Returns a hash that is equal for shards with the same shapes and statistics.
    pub fn compute_fingerprint(&self) -> u64 {
        let values = self.values.iter().map(|value| (&value.shape, value.stats));
        compute_hash((&self.grid.dimensions, values.collect_vec()))
    }

    /// Returns the coordinate of the shard `index` along the dimension `dimension_index`, and the
    /// distance between two neighbors along it.
    fn get_coordinate(&self, index: usize, dimension_index: usize) -> (usize, usize) {
        let dimensions = &self.grid.dimensions;
        let stride: usize = dimensions[..dimension_index].iter().map(|each| each.size).product();
        (index / stride % dimensions[dimension_index].size, stride)
    }

    /// Whether the shards along a dimension have the same statistics.
    pub fn are_equal_along(&self, dimension_index: usize) -> bool {
        let tensor = self.get_first_tensor();
        self.values.iter().enumerate().all(|(index, value)| {
            let (coordinate, stride) = self.get_coordinate(index, dimension_index);
            let first = &self.values[index - coordinate * stride];
            let stats = Sides::new(value.stats, first.stats);
            value.shape == first.shape
                && (stats.are_equal()
                    || estimate_error_from_stats(Sides::new(tensor, tensor), &stats)
                        <= REPORTED_PRECISION)
        })
    }

    /// Whether `layout` takes shards for replicas that differ.
    pub fn has_unequal_replicas(&self, layout: &ShardLayout) -> bool {
        let mut replicated =
            layout.placements.iter().positions(|&each| each == Placement::Replicated);
        replicated.any(|index| !self.are_equal_along(index))
    }

    /// Returns the shape of the first value after merging the leading dimensions by `placements`, or
    /// `None` if the shapes of the shards do not allow them.
    pub fn merge_shapes(&self, placements: &[Placement]) -> Option<Vec<u64>> {
        let mut shapes = self.values.iter().map(|value| value.shape.clone()).collect_vec();
        for (dimension, placement) in self.grid.dimensions.iter().zip(placements) {
            let groups = shapes.chunks(dimension.size);
            shapes =
                groups.map(|group| placement.merge_shapes(group.iter())).collect::<Option<_>>()?;
        }
        shapes.into_iter().next()
    }

    /// Returns one merged value for each replica, or `None` if the shards do not allow `layout`.
    pub fn merge_replicas(&self, layout: &ShardLayout) -> Option<Vec<MergedValue>> {
        let dimensions = &self.grid.dimensions;
        if layout.placements.len() != dimensions.len() {
            return None;
        }
        let (replicated, merged): (Vec<usize>, Vec<usize>) = (0..dimensions.len())
            .partition(|&index| layout.placements[index] == Placement::Replicated);
        let mut replicas =
            vec![Vec::new(); replicated.iter().map(|&index| dimensions[index].size).product()];
        for (shard_index, value) in self.values.iter().enumerate() {
            let replica_index = replicated.iter().rev().fold(0, |outer, &index| {
                outer * dimensions[index].size + self.get_coordinate(shard_index, index).0
            });
            replicas[replica_index].push(value.clone());
        }
        let merge_replica = |mut values: Vec<MergedValue>| {
            for &index in &merged {
                let groups = values.into_iter().chunks(dimensions[index].size);
                let merge =
                    |group| MergedValue::merge(Vec::from_iter(group), layout.placements[index]);
                values = groups.into_iter().map(merge).collect::<Option<_>>()?;
            }
            Some(values.pop()?.divide(layout.divisor))
        };
        let replicas: Vec<MergedValue> =
            replicas.into_iter().map(merge_replica).collect::<Option<_>>()?;
        if replicas.iter().map(|value| &value.shape).all_equal() { Some(replicas) } else { None }
    }

    /// Opens each shard's file once for all values.
    pub fn open(&self, value: &MergedValue) -> Result<TensorReader> {
        TensorOpener::open_merged(&value.tree, |id| {
            if let Some(reader) = self.readers.borrow().get(&id) {
                return Ok(reader.clone());
            }
            let step = &self.steps[id.step_index];
            let reader = self.store.tensors.open_tensor(step, get_shard(self.steps, id))?;
            self.readers.borrow_mut().insert(id, reader.clone());
            Ok(reader)
        })
    }
}

pub fn get_shard(steps: &[Arc<Step>], id: ShardId) -> Tensor<'_> {
    steps[id.step_index].table.get_tensor(id.tensor)
}

/// Both sides of a tensor, merged under one pair of layouts.
#[derive(Clone)]
pub struct Fit {
    pub layouts: Sides<ShardLayout>,
    /// The target's is the replica that is farthest from the reference.
    pub values: Sides<MergedValue>,
    /// The relative L2 error, estimated from the statistics and, once sampled, from the values.
    pub error: f64,
}

impl Fit {
    /// Reads no file. Returns `None` unless `layouts` give both sides the same shape.
    pub fn new(shards: &Sides<Shards<'_>>, layouts: Sides<ShardLayout>) -> Option<Self> {
        let reference = shards.reference.merge_replicas(&layouts.reference)?.swap_remove(0);
        let replicas = shards.target.merge_replicas(&layouts.target)?;
        let tensors = shards.as_ref().map(Shards::get_first_tensor);
        let measured = replicas.into_iter().rev().map(|target| {
            (estimate_error_from_stats(tensors, &Sides::new(target.stats, reference.stats)), target)
        });
        let (error, target) = measured.max_by(|left, right| left.0.total_cmp(&right.0))?;
        if target.shape != reference.shape {
            return None;
        }
        Some(Self { layouts, values: Sides::new(target, reference), error })
    }

    /// Raises the error to that of a sample of the values, if both sides have them. Measurement
    /// reports a file that is unreadable.
    #[must_use]
    pub fn sample_values(mut self, shards: &Sides<Shards<'_>>) -> Self {
        if shards.iter().all(Shards::has_values)
            && let Some(readers) =
                Sides::from_fn(|side| shards[side].open(&self.values[side]).ok()).transpose()
            && let Some(error) = measure_sample(&readers)
        {
            self.error = self.error.max(error);
        }
        self
    }
}

fn measure_sample(readers: &Sides<TensorReader>) -> Option<f64> {
    let counts = readers.as_ref().map(|reader| reader.layout.element_count());
    if !counts.are_equal() {
        return None;
    }
    let run_count =
        if counts.target > SAMPLED_RUN_COUNT * SAMPLED_RUN_LENGTH { SAMPLED_RUN_COUNT } else { 1 };
    let stratum_size = counts.target / run_count;
    let run_length = if run_count == 1 { counts.target } else { SAMPLED_RUN_LENGTH };
    let mut totals = Difference::new(Tolerance::default(), 1);
    let mut cursors = readers.as_ref().map(TensorReader::create_cursor);
    for index in 0..run_count {
        // A regular stride could meet the same columns in every row.
        let start =
            index * stratum_size + compute_stable_hash(index) % (stratum_size - run_length + 1);
        let cursors = [&mut cursors.target, &mut cursors.reference];
        totals.add_from_cursors(cursors, start..start + run_length).ok()?;
    }
    Some(compute_relative_error(&totals).l2)
}
