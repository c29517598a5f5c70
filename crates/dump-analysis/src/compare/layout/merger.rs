//! Merges the steps of one iteration into one step for each side.

use super::description::{LayoutSummary, describe_layout};
use super::pairing::{CallPairer, PairedCall, PairedTensor, Pairing};
use super::search::{LayoutHistory, LayoutSearch};
use super::selection::retain_compared_tensors;
use super::sharded_calls::{Section, ShardedCall, list_sharded_calls};
use super::shards::{Shards, get_shard};
use super::topology::{Stage, WeightFilter, infer_stages, list_missing_ranks};
use crate::compare::options::CompareOptions;
use crate::compare::precision::{find_coarsest_dtype, get_epsilon};
use crate::compare::sides::{Side, Sides};
use crate::compare::step_ref::StepRef;
use dump_api::{ComparedBy, SinkKind, StepId};
use dump_core::Stat;
use dump_core::model::{CallKind, MergedCall, ShardId, ShardTree, StatsFrom, TensorId, TensorKey};
use dump_graph::StepGraph;
use dump_store::{MemorySize, Result, Step, Store, TaskContext, compute_hash};
use itertools::Itertools;
use rayon::prelude::*;
use std::sync::Arc;

/// An estimate of the memory for one shard: its id, and its node in two trees.
const SHARD_BYTES: usize = size_of::<ShardId>() + 2 * size_of::<ShardTree>();

/// One iteration of both sides.
pub struct MergedIteration {
    /// A call or a tensor has the same index in both.
    pub steps: Sides<Arc<Step>>,
    /// The state after this iteration.
    pub history: Arc<LayoutHistory>,
    pub summary: LayoutSummary,
    /// The results of the calls that have to agree and do not.
    pub sinks: Vec<(TensorId, SinkKind)>,
    /// The steps of each side's ranks.
    pub(super) sources: Sides<Vec<Arc<Step>>>,
    pub(super) stages: Sides<Vec<Stage>>,
    /// By tensor of the merged steps.
    pub(super) tensors: Vec<PairedTensor>,
    /// By call of the merged steps.
    pub(super) sections: Vec<Section>,
}

impl MergedIteration {
    /// Returns the merged tensor of which the target's tensor `key` in `step` is a shard.
    pub fn find_merged_tensor(&self, step: StepId, key: TensorKey) -> Option<TensorId> {
        let step_index = self.sources.target.iter().position(|source| source.id == step)?;
        let tensor = self.sources.target[step_index].table.find_tensor(key)?.id();
        let has_shard = |merged: &PairedTensor| {
            merged.grids.target.ids.contains(&ShardId { step_index, tensor })
        };
        self.tensors.iter().position(has_shard).map(TensorId::from_index)
    }

    /// Returns the target's step `id`, as its rank recorded it.
    pub fn find_target_source(&self, id: StepId) -> Option<&Arc<Step>> {
        self.sources.target.iter().find(|source| source.id == id)
    }

    /// Iterates over the shards that the merged `tensor` has in the target's step `step`.
    pub fn iter_step_shards(
        &self,
        tensor: TensorId,
        step: StepId,
    ) -> impl Iterator<Item = TensorId> {
        let shards = self.tensors[tensor.index()].grids.target.ids.iter();
        shards
            .filter(move |shard| self.sources.target[shard.step_index].id == step)
            .map(|shard| shard.tensor)
    }

    /// Returns `None` if the shape of a shard is unknown.
    pub(super) fn load_shards<'a>(
        &'a self,
        tensor: TensorId,
        store: &'a Store,
    ) -> Option<Sides<Shards<'a>>> {
        let grids = &self.tensors[tensor.index()].grids;
        Sides::from_fn(|side| Shards::new(&grids[side], &self.sources[side], store)).transpose()
    }
}

impl MemorySize for MergedIteration {
    fn memory_bytes(&self) -> usize {
        let steps = self.steps.iter().chain(self.sources.iter().flatten());
        let grids = self.tensors.iter().flat_map(|tensor| tensor.grids.iter());
        steps.map(|step| step.table.memory_bytes()).sum::<usize>()
            + size_of_val(&*self.tensors)
            + grids.map(|grid| grid.ids.len() * SHARD_BYTES).sum::<usize>()
            + self.history.memory_bytes()
    }
}

/// `ranks` are each side's steps in order of rank, and `history` is the state after the previous
/// iteration. `version` changes with any argument. If a rank is missing, the merged steps are empty.
pub fn merge_iteration(
    store: &Store,
    ranks: &Sides<Vec<StepRef>>,
    history: &LayoutHistory,
    version: u64,
    options: &CompareOptions,
    task: &TaskContext,
) -> Result<MergedIteration> {
    store.readers.run_in_pool(task, || {
        let load_steps = |side: Side| -> Result<Vec<_>> {
            ranks[side].par_iter().map(|step| step.load(store, task).map(Arc::new)).collect()
        };
        let sources = Sides::new(load_steps(Side::Target)?, load_steps(Side::Reference)?);
        merge_steps(store, sources, history, version, options, task)
    })
}

fn merge_steps(
    store: &Store,
    sources: Sides<Vec<Arc<Step>>>,
    history: &LayoutHistory,
    version: u64,
    options: &CompareOptions,
    task: &TaskContext,
) -> Result<MergedIteration> {
    let graphs = sources
        .as_ref()
        .map(|steps| steps.iter().map(|step| StepGraph::new(store, step.clone())).collect_vec());
    let missing_ranks = graphs.as_ref().map(|graphs| list_missing_ranks(graphs));
    let stages = graphs.as_ref().map(|graphs| infer_stages(graphs));
    let calls = Sides::from_fn(|side| list_sharded_calls(&graphs[side], &stages[side], options));
    let records = sources.iter().flatten().flat_map(|step| step.table.records());
    let dtype = find_coarsest_dtype(records.map(|record| record.declared_dtype.or(record.dtype)));
    let mut pairer = CallPairer {
        store,
        steps: sources.as_ref().map(Vec::as_slice),
        weights: Sides::from_fn(|side| {
            stages[side]
                .iter()
                .map(|stage| WeightFilter::new(&graphs[side][stage.step_indices[0]]))
                .collect()
        }),
        search: LayoutSearch::new(history.clone(), get_epsilon(dtype, ComparedBy::Values)),
    };
    let Pairing { mut pairs, unpaired_weights, unpaired_gradients } =
        pairer.pair_calls(calls.as_ref().map(Vec::as_slice), &options.name_map, task)?;
    let mut history = pairer.search.history;
    let mut summary = LayoutSummary {
        layouts: Sides::from_fn(|side| {
            describe_layout(side, &sources[side], &stages[side], &pairs)
        }),
        unmerged: list_unmerged_tensors(&pairs, &sources.target)
            .chain(unpaired_weights.iter().cloned())
            .chain(unpaired_gradients)
            .unique()
            .collect(),
        is_resharded: pairs.iter().any(|pair| is_resharded(pair, &sources)),
        paired_call_count: pairs.len() as u64,
        call_counts: calls.as_ref().map(|calls| calls.len() as u64),
        merged_call_count: 0,
        missing_ranks,
    };
    if summary.missing_ranks.iter().any(|ranks| !ranks.is_empty()) {
        pairs.clear();
    }
    // An expert has other weights than the reference's expert of the same index.
    let end_index = if unpaired_weights.is_empty() {
        pairs.iter().take_while(|pair| pair.unmerged_ports.is_empty()).count()
    } else {
        0
    };
    retain_compared_tensors(&mut pairs, &mut history.local_calls, end_index);
    summary.merged_call_count = pairs.len() as u64;
    Ok(MergedIteration {
        steps: Sides::from_fn(|side| {
            Arc::new(build_merged_step(side, &sources[side], &pairs, version))
        }),
        history: Arc::new(history),
        summary,
        sinks: (pairs.iter().flat_map(|pair| &pair.tensors).enumerate())
            .filter_map(|(index, tensor)| Some((TensorId::from_index(index), tensor.sink?)))
            .collect(),
        sections: pairs.iter().map(|pair| pair.calls.target.section).collect(),
        tensors: pairs.into_iter().flat_map(|pair| pair.tensors).collect(),
        sources,
        stages,
    })
}

fn list_unmerged_tensors<'a>(
    pairs: &'a [PairedCall<'_>],
    steps: &'a [Arc<Step>],
) -> impl Iterator<Item = String> {
    pairs.iter().flat_map(|pair| {
        let (step_index, call) = pair.calls.target.parts[0];
        let name = steps[step_index].table.get_call(call).op_name();
        pair.unmerged_ports.iter().map(move |port| format!("{name} {port}"))
    })
}

/// Whether the sides hold a tensor of the model in shards of different shapes, and agree on it.
fn is_resharded(pair: &PairedCall<'_>, sources: &Sides<Vec<Arc<Step>>>) -> bool {
    let ShardedCall { kind, info, .. } = pair.calls.target;
    (*kind != CallKind::Operator || info.operator.function().is_contraction())
        && pair.tensors.iter().filter(|tensor| tensor.agrees && !tensor.is_constant).any(|tensor| {
            !Sides::from_fn(|side| get_shard(&sources[side], tensor.grids[side].ids[0]).shape())
                .are_equal()
        })
}

fn build_merged_step(
    side: Side,
    sources: &[Arc<Step>],
    pairs: &[PairedCall<'_>],
    version: u64,
) -> Step {
    let merge_tensor = |tensor: &PairedTensor| {
        let (value, ids) = (&tensor.fit.values[side], &tensor.grids[side].ids);
        let mut record = *get_shard(sources, ids[0]);
        record.stats = value.stats;
        record.checksum = record.checksum.filter(|_| ids.len() == 1);
        record.file =
            record.file.filter(|_| ids.iter().all(|&id| get_shard(sources, id).has_values()));
        // The statistics of a sum require its values.
        if record.file.is_some() && value.stats.get(Stat::AbsMean).is_none() {
            record.stats_from = StatsFrom::Pending;
        }
        ((record, value.shape.clone()), value.tree.clone())
    };
    let calls = pairs.iter().map(|pair| {
        let (step_index, call) = pair.calls[side].parts[0];
        MergedCall { step_index, call, tensors: pair.tensors.iter().map(merge_tensor).collect() }
    });
    Step::merge(sources, calls.collect(), compute_hash((version, side)))
}
