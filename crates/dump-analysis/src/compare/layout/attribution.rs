//! Finds the region of a merged tensor that each shard has, and the shards that hold its error.

use super::merger::MergedIteration;
use super::placement::MergedValue;
use super::shards::{Shards, get_shard};
use super::topology::DimensionKind;
use crate::compare::calls::CallInfo;
use crate::compare::measurement::{compute_relative_error, estimate_error_from_stats};
use crate::compare::sides::Sides;
use crate::tensor_rows::build_location;
use dump_api::{Float, Shard};
use dump_core::model::{Call, ShardId, ShardTree, Tensor, TensorId};
use dump_core::values::{Axis, Cursor, Difference, READ_BLOCK_ELEMENTS, Selection, Tolerance};
use dump_graph::{StepStructure, compute_fingerprint};
use dump_ops::{Function, OperatorKind};
use dump_store::{Step, Store, TaskContext, TensorReader};
use foldhash::HashMap;
use itertools::Itertools;

/// The number of leading elements from which the terms of a sum are told apart.
const MAX_ATTRIBUTED_COUNT: u64 = 8 * READ_BLOCK_ELEMENTS;
/// A term of a sum holds the error if its share of wrong elements is at least this fraction of the
/// largest share. The shares of dense terms are equal.
const MIN_RELATIVE_SHARE: f64 = 0.9;

/// For each axis, half-open ranges of indices.
type Region = Vec<Vec<[u64; 2]>>;

/// Lists the target's shards of the merged tensor `id`, in order of rank and micro-batch. It is
/// empty if the target has the tensor in one piece.
pub fn list_shards(
    merged: &MergedIteration,
    id: TensorId,
    store: &Store,
    task: &TaskContext,
) -> Vec<Shard> {
    let tensor = &merged.tensors[id.index()];
    let grid = &tensor.grids.target;
    let Some(shards) = merged.load_shards(id, store).filter(|_| grid.ids.len() > 1) else {
        return Vec::new();
    };
    let reference = &tensor.fit.values.reference;
    let mut described = HashMap::<ShardId, (Shard, Option<f64>)>::default();
    // Equal replicas, and the terms of a sum, share one measurement.
    let mut errors = HashMap::default();
    for value in shards.target.merge_replicas(&tensor.fit.layouts.target).unwrap_or_default() {
        let values = Sides::new(&value, reference);
        let readers = Sides::from_fn(|side| shards[side].open(values[side]).ok()).transpose();
        for (shard_id, ranges, is_partial) in list_regions(&value.tree, merged) {
            let (step, shard) = (
                &merged.sources.target[shard_id.step_index],
                get_shard(&merged.sources.target, shard_id),
            );
            let error =
                *errors.entry((value.stats, ranges.clone())).or_insert_with(|| match &readers {
                    Some(readers) => measure_region(readers, &ranges, task),
                    None => estimate_region(&shards, values, &ranges),
                });
            let term = if is_partial { Some(shard) } else { find_reduced_term(shard, step) };
            let share = readers.as_ref().zip(term).and_then(|(readers, term)| {
                let term = store.tensors.open_tensor(step, term).ok()?;
                compute_wrong_share(readers, &ranges, &term, tensor.tolerance)
            });
            let location = build_location(step, &StepStructure::load(store, step), shard);
            let shard = Shard {
                location,
                micro_batch: None,
                ranges,
                is_partial,
                error: error.map(Float),
                holds_error: false,
            };
            described.insert(shard_id, (shard, share));
        }
    }
    let max_share = described.values().filter_map(|(_, share)| *share).fold(0.0, f64::max);
    let max_error = errors.values().flatten().copied().fold(0.0, f64::max);
    // A fault below the tolerance of the search still stands out from the other shards' rounding.
    let min_error = tensor.tolerance.min(max_error / 2.0);
    let micro_batches =
        grid.dimensions.first().filter(|first| first.kind == DimensionKind::MicroBatches);
    let finish = |(index, id): (usize, &ShardId)| {
        let (shard, share) = described.remove(id)?;
        Some(Shard {
            micro_batch: micro_batches.map(|dimension| (index % dimension.size) as u32),
            holds_error: shard.error.is_some_and(|error| error.0 > min_error)
                && share.is_none_or(|share| share >= MIN_RELATIVE_SHARE * max_share),
            ..shard
        })
    };
    grid.ids.iter().enumerate().filter_map(finish).collect()
}

/// Lists each shard of `tree` with its region, and whether it is a term of a sum.
fn list_regions(tree: &ShardTree, merged: &MergedIteration) -> Vec<(ShardId, Region, bool)> {
    match tree {
        ShardTree::Shard(id) => {
            let shape = get_shard(&merged.sources.target, *id).shape().unwrap_or_default();
            vec![(*id, shape.into_iter().map(|length| vec![[0, length]]).collect(), false)]
        }
        ShardTree::Sum { parts, .. } => {
            let regions = parts.iter().flat_map(|part| list_regions(part, merged));
            regions
                .map(|(id, region, is_partial)| (id, region, is_partial || parts.len() > 1))
                .collect()
        }
        ShardTree::Concatenation { axis, segments, parts } => {
            let segments = segments.iter().into_group_map_by(|segment| segment.part_index);
            let mut regions = Vec::new();
            for (part_index, part) in parts.iter().enumerate() {
                for (id, mut region, is_partial) in list_regions(part, merged) {
                    let own_segments = segments.get(&part_index).into_iter().flatten();
                    let overlaps = own_segments.cartesian_product(&region[*axis]).filter_map(
                        |(segment, &[start, end])| {
                            let overlap = [
                                start.max(segment.part_start),
                                end.min(segment.part_start + segment.length),
                            ];
                            if overlap[0] >= overlap[1] {
                                return None;
                            }
                            Some(overlap.map(|index| index - segment.part_start + segment.start))
                        },
                    );
                    region[*axis] = overlaps.collect();
                    regions.push((id, region, is_partial));
                }
            }
            regions
        }
    }
}

fn iter_selections(region: &Region) -> impl Iterator<Item = Selection> {
    let axes = region
        .iter()
        .map(|ranges| ranges.iter().map(|&[start, end]| Axis::range(start, end - start)));
    axes.multi_cartesian_product().map(Selection)
}

/// Returns `None` if a file is unreadable or `task` is cancelled.
fn measure_region(
    readers: &Sides<TensorReader>,
    region: &Region,
    task: &TaskContext,
) -> Option<f64> {
    if !readers.as_ref().map(|reader| &reader.layout.shape).are_equal() {
        return None;
    }
    let mut totals = Difference::new(Tolerance::default(), 1);
    for selection in iter_selections(region) {
        task.check_cancelled().ok()?;
        let mut cursors = readers.as_ref().map(|reader| reader.create_selection_cursor(&selection));
        totals
            .add_from_cursors(
                [&mut cursors.target, &mut cursors.reference],
                0..selection.element_count(),
            )
            .ok()?;
    }
    Some(compute_relative_error(&totals).l2)
}

/// The reference's statistics describe no region but the whole tensor.
fn estimate_region(
    shards: &Sides<Shards<'_>>,
    values: Sides<&MergedValue>,
    region: &Region,
) -> Option<f64> {
    if region.iter().zip(&values.target.shape).any(|(ranges, &length)| ranges[..] != [[0, length]])
    {
        return None;
    }
    Some(estimate_error_from_stats(
        shards.as_ref().map(Shards::get_first_tensor),
        &values.map(|value| value.stats),
    ))
}

pub fn is_reduction(call: Call<'_>) -> bool {
    let info = CallInfo::new(call);
    info.traits.has_kind(OperatorKind::Collective) && info.operator.function() == Function::Sum
}

/// Returns what the rank contributed to `shard`, if that is the result of the latest reduction.
fn find_reduced_term<'a>(shard: Tensor<'_>, step: &'a Step) -> Option<Tensor<'a>> {
    let reduction =
        step.table.calls().take(shard.call().index()).rfind(|&call| is_reduction(call))?;
    if compute_fingerprint(reduction.outputs().next()?)? != compute_fingerprint(shard)? {
        return None;
    }
    let info = CallInfo::new(reduction);
    reduction.inputs().filter(|&input| info.is_read(input)).last()
}

/// Returns the fraction of the nonzero elements of `term` at which the merged tensor is wrong. It
/// singles out a rank whose term is sparse, as that of a vocabulary shard is. `term` has the shape
/// of `region` or of the whole tensor.
fn compute_wrong_share(
    readers: &Sides<TensorReader>,
    region: &Region,
    term: &TensorReader,
    tolerance: f64,
) -> Option<f64> {
    let selections = [Selection::all(&readers.target.layout.shape)]
        .into_iter()
        .chain(iter_selections(region).take(1));
    let selection =
        selections.into_iter().find(|selection| selection.shape() == term.layout.shape)?;
    if !readers.as_ref().map(|reader| &reader.layout.shape).are_equal() {
        return None;
    }
    let read = |mut cursor: Cursor<'_>| {
        let range = 0..selection.element_count().min(MAX_ATTRIBUTED_COUNT);
        cursor.read_values::<f64>(range, &mut Vec::new()).ok().map(<[f64]>::to_vec)
    };
    let Sides { target, reference } = readers
        .as_ref()
        .map(|reader| read(reader.create_selection_cursor(&selection)))
        .transpose()?;
    let rms =
        (reference.iter().map(|value| value * value).sum::<f64>() / reference.len() as f64).sqrt();
    let nonzero =
        read(term.create_cursor())?.into_iter().positions(|value| value != 0.0).collect_vec();
    let correct_count = nonzero
        .iter()
        .filter(|&&index| (target[index] - reference[index]).abs() <= tolerance * rms)
        .count();
    Some((nonzero.len() - correct_count) as f64 / nonzero.len().max(1) as f64)
}
