//! Groups the calls of all ranks and micro-batches that are one call of the model.

use super::topology::{Dimension, DimensionKind, Stage};
use crate::compare::calls::CallInfo;
use crate::compare::options::CompareOptions;
use dump_core::graph::scope::split_operator_number;
use dump_core::model::{Call, CallId, CallKind, Phase, Tensor};
use dump_graph::{CallRole, StepGraph};
use dump_store::{compute_hash, get_capture_info};
use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use std::sync::Arc;

/// The part of an iteration that a call belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Section {
    Forward,
    Backward,
    /// Everything after the last backward pass. It runs once for all micro-batches.
    Update,
}

/// One call of the model, as every rank of a stage made it for every micro-batch.
pub struct ShardedCall {
    pub stage_index: usize,
    pub section: Section,
    pub kind: CallKind,
    pub info: CallInfo,
    /// The enclosing modules as the stage names them, separated by `/`, or a saved value's name.
    pub scope: String,
    /// Equal for the calls of one kind, operator, number of axes, pass and section.
    pub type_hash: u64,
    /// The fastest-varying dimension first.
    pub dimensions: Arc<[Dimension]>,
    /// The step index and the call at each point of the grid.
    pub parts: Vec<(usize, CallId)>,
    /// The first call of the stage's first rank that it stands for.
    pub first_call: CallId,
}

/// The calls of one rank that have the same scope and type.
struct CallGroup {
    section: Section,
    /// Sorted by micro-batch, and then in the order of the model's code.
    calls: Vec<CallId>,
}

/// Lists the calls of each stage, except transfers and those that only some of its ranks make.
/// Calls of one scope and type are in the order of the model's code.
pub fn list_sharded_calls(
    graphs: &[StepGraph<'_>],
    stages: &[Stage],
    options: &CompareOptions,
) -> Vec<ShardedCall> {
    let mut sharded_calls = Vec::new();
    for (stage_index, stage) in stages.iter().enumerate() {
        let ranks: Vec<_> = stage
            .step_indices
            .par_iter()
            .map(|&index| group_calls(&graphs[index], options))
            .collect();
        let mesh: Arc<[Dimension]> = stage.mesh.as_slice().into();
        let micro_batches =
            Dimension { kind: DimensionKind::MicroBatches, size: stage.micro_batch_count };
        let grid: Arc<[Dimension]> = [micro_batches].iter().chain(&*mesh).copied().collect();
        for (key, group) in ranks[0].iter().sorted_by_key(|(_, group)| group.calls[0]) {
            let call_count = group.calls.len();
            let find_calls = |rank| get_calls_of_rank(rank, key, call_count);
            let Some(calls_by_rank) = ranks.iter().map(find_calls).collect::<Option<Vec<_>>>()
            else {
                continue;
            };
            let first = graphs[stage.step_indices[0]].get_call(group.calls[0]);
            // The record of a parameter's gradient is cumulative, so the last one is the total.
            let is_cumulative = first.kind() == CallKind::Gradient;
            let is_split = micro_batches.size > 1
                && group.section != Section::Update
                && call_count.is_multiple_of(micro_batches.size)
                && !is_cumulative;
            let stride = if is_split { call_count / micro_batches.size } else { call_count };
            let first_index = if is_cumulative { call_count - 1 } else { 0 };
            for index in first_index..stride {
                let by_rank = stage.step_indices.iter().zip(&calls_by_rank);
                let parts = by_rank.flat_map(|(&step_index, calls)| {
                    calls[index..].iter().step_by(stride).map(move |&call| (step_index, call))
                });
                sharded_calls.push(ShardedCall {
                    stage_index,
                    section: group.section,
                    kind: first.kind(),
                    info: CallInfo::new(first),
                    scope: key.0.to_owned(),
                    type_hash: key.1,
                    dimensions: if is_split { grid.clone() } else { mesh.clone() },
                    parts: parts.collect(),
                    first_call: group.calls[index - first_index],
                });
            }
        }
    }
    sharded_calls
}

/// By scope and type hash.
type CallGroups<'a> = HashMap<(&'a str, u64), CallGroup>;

fn get_calls_of_rank<'a>(
    groups: &'a CallGroups<'a>,
    key: &(&'a str, u64),
    expected_count: usize,
) -> Option<&'a [CallId]> {
    let calls = &groups.get(key)?.calls;
    if calls.len() == expected_count { Some(calls) } else { None }
}

fn group_calls<'a>(graph: &'a StepGraph<'_>, options: &CompareOptions) -> CallGroups<'a> {
    let (table, structure) = (&graph.step().table, graph.structure());
    let last_backward_hook =
        table.calls().rposition(|call| get_capture_info(call).is_backward_hook());
    let mut groups = CallGroups::default();
    for call in table.calls().filter(|&call| options.includes_call(call)) {
        let (info, capture) = (CallInfo::new(call), get_capture_info(call));
        let section = match structure.get_phase(call) {
            _ if call.kind() == CallKind::Constant => continue,
            _ if call.kind() == CallKind::Parameter => Section::Update,
            _ if last_backward_hook.is_some_and(|last| call.index() > last) => Section::Update,
            Some(Phase::Recomputed) => continue,
            Some(Phase::Optimizer) => Section::Update,
            Some(Phase::Backward) => Section::Backward,
            _ => Section::Forward,
        };
        // The classes of a parallel model's modules differ from those of the original.
        let (scope, operator) = match info.traits.role {
            CallRole::Operator(kind) if kind.is_communication() => continue,
            CallRole::Operator(_) => {
                let ndim =
                    call.tensors().next_back().and_then(Tensor::shape).map(|shape| shape.len());
                (structure.get_scope(call), Some((info.operator.id(), ndim)))
            }
            CallRole::Container if info.is_hooked => (structure.get_scope(call), None),
            _ => (call.op_name(), None),
        };
        let key = (scope, compute_hash((call.kind(), operator, capture.pass, section)));
        let group = groups.entry(key).or_insert_with(|| CallGroup { section, calls: Vec::new() });
        group.calls.push(call.id());
    }
    for group in groups.values_mut().filter(|group| group.calls.len() > 1) {
        group.calls.sort_by_cached_key(|&call| get_code_order(graph, graph.get_call(call)));
    }
    groups
}

/// Backward passes may run in reverse, and independent kernels in any order.
fn get_code_order(graph: &StepGraph<'_>, call: Call<'_>) -> (u32, Option<(u64, u64)>) {
    match get_capture_info(call).invocation {
        Some(invocation) => (invocation.index, None),
        None => {
            let micro_step = graph.structure().get_micro_step(call).unwrap_or_default();
            (micro_step, split_operator_number(call.op_name()).1)
        }
    }
}
