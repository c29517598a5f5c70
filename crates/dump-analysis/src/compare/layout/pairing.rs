//! Pairs the sharded calls of both sides, and finds the layouts of their tensors.

use super::scopes::{GlobalScope, resolve_scopes};
use super::search::{LayoutSearch, TensorRole, is_constant};
use super::sharded_calls::{Section, ShardedCall};
use super::shards::{Fit, ShardGrid, Shards};
use super::topology::WeightFilter;
use crate::compare::calls::classify_parameter;
use crate::compare::measurement::TensorSignature;
use crate::compare::name_map::NameMap;
use crate::compare::sides::{Side, Sides};
use dump_api::SinkKind;
use dump_core::model::{Call, CallKind, Io, ShardId, Tensor};
use dump_core::{DType, Stat};
use dump_graph::VariableKind;
use dump_store::{Result, Step, Store, TaskContext, compute_hash};
use foldhash::HashMap;
use itertools::Itertools;
use std::cmp::Reverse;
use std::sync::Arc;

/// The number of calls of one scope and type that are tried as the counterpart of a call. After a
/// fault none agrees, so an unbounded search would be quadratic.
const MAX_CANDIDATE_COUNT: usize = 32;

pub struct PairedTensor {
    pub grids: Sides<ShardGrid>,
    pub fit: Fit,
    pub role: TensorRole,
    pub dtype: Option<DType>,
    pub agrees: bool,
    /// Whether rounding does not explain its error, even if that is small enough to agree.
    pub is_suspect: bool,
    /// The error up to which it would agree.
    pub tolerance: f64,
    pub is_result: bool,
    pub is_constant: bool,
    /// Set by `selection`.
    pub sink: Option<SinkKind>,
    /// Whether it agreed in an earlier iteration.
    pub has_agreed: bool,
    /// Equal for tensors that hold the same elements in the reference.
    pub fingerprint: u64,
    /// The same in every iteration.
    key: u64,
}

impl PairedTensor {
    pub fn is_scalar(&self) -> bool {
        self.fit.values.target.shape.iter().all(|&length| length == 1)
    }
}

/// Why a tensor has no layout.
enum FitFailure {
    UnexplainedShapes,
    /// See [`is_local_statistic`].
    LocalStatistic,
}

pub struct PairedCall<'a> {
    pub calls: Sides<&'a ShardedCall>,
    /// The target's scope in the whole model.
    pub path: String,
    /// The same in every iteration.
    pub key: u64,
    /// The inputs precede the outputs.
    pub tensors: Vec<PairedTensor>,
    /// The ports of a module or a saved value whose shapes no layout explains.
    pub unmerged_ports: Vec<String>,
}

impl PairedCall<'_> {
    pub fn agrees(&self) -> bool {
        self.tensors.iter().all(|tensor| tensor.agrees)
    }
}

pub struct Pairing<'a> {
    /// In the order in which one process would make the calls.
    pub pairs: Vec<PairedCall<'a>>,
    /// The modules with weights, and the saved weights, that have no counterpart.
    pub unpaired_weights: Vec<String>,
    /// The records of gradients that have no counterpart.
    pub unpaired_gradients: Vec<String>,
}

pub struct CallPairer<'a> {
    pub store: &'a Store,
    pub steps: Sides<&'a [Arc<Step>]>,
    pub weights: Sides<Vec<WeightFilter<'a>>>,
    pub search: LayoutSearch,
}

impl<'a> CallPairer<'a> {
    pub fn pair_calls<'b>(
        &mut self,
        calls: Sides<&'b [ShardedCall]>,
        name_map: &NameMap,
        task: &TaskContext,
    ) -> Result<Pairing<'b>> {
        let scopes = resolve_scopes(calls, name_map);
        let get_group_key =
            |side: Side, index: usize| (scopes[side][index].hash, calls[side][index].type_hash);
        let mut groups = HashMap::<(u64, u64), Sides<Vec<usize>>>::default();
        for side in Side::BOTH {
            for (index, (call, scope)) in calls[side].iter().zip(&scopes[side]).enumerate() {
                if call.kind == CallKind::Operator || scope.is_shared {
                    groups.entry(get_group_key(side, index)).or_default()[side].push(index);
                }
            }
        }
        let mut is_paired = vec![false; calls.reference.len()];
        let mut pairs = Vec::new();
        for index in sort_in_model_order(calls.target) {
            task.check_cancelled()?;
            let group_key = get_group_key(Side::Target, index);
            let Some(group) = groups.get(&group_key) else { continue };
            let Ok(occurrence) = group.target.binary_search(&index) else { continue };
            let (earlier, later) = group.reference.split_at(occurrence.min(group.reference.len()));
            let candidates = later.iter().interleave(earlier.iter().rev()).copied();
            let candidates = candidates.filter(|&other| !is_paired[other]);
            let candidates =
                candidates.take(MAX_CANDIDATE_COUNT).map(|other| (other, &calls.reference[other]));
            let key = compute_hash((group_key, occurrence));
            let has_equal_counts = group.target.len() == group.reference.len();
            let (call, scope) = (&calls.target[index], &scopes.target[index]);
            if let Some((other, pair)) = self.select_counterpart(
                call,
                scope,
                key,
                &candidates.collect_vec(),
                has_equal_counts,
            ) {
                is_paired[other] = true;
                self.record_agreements(&pair);
                pairs.push(pair);
            }
        }
        let (mut unpaired_weights, mut unpaired_gradients) = (Vec::new(), Vec::new());
        for side in Side::BOTH {
            for (index, (call, scope)) in calls[side].iter().zip(&scopes[side]).enumerate() {
                let group = groups.get(&get_group_key(side, index)).filter(|_| scope.is_shared);
                if group.is_some_and(|group| !group[side.opposite()].is_empty()) {
                    continue;
                }
                if call.kind == CallKind::Gradient {
                    unpaired_gradients.push(self.get_part(side, call, 0).op_name().to_owned());
                } else if self.has_weight(side, call) {
                    unpaired_weights.push(scope.path.clone());
                }
            }
        }
        Ok(Pairing { pairs, unpaired_weights, unpaired_gradients })
    }

    /// Returns the first of `candidates` that agrees with `call`. If none does, their inputs decide,
    /// and then their order, provided that both sides have equally many calls.
    fn select_counterpart<'b>(
        &mut self,
        call: &'b ShardedCall,
        scope: &GlobalScope,
        key: u64,
        candidates: &[(usize, &'b ShardedCall)],
        has_equal_counts: bool,
    ) -> Option<(usize, PairedCall<'b>)> {
        // A compiler numbers kernels freely, and each stage has its own order of updates.
        let is_order_reliable = call.info.is_hooked && call.section != Section::Update;
        let mut fallbacks = Vec::new();
        for (attempt_index, &(index, candidate)) in candidates.iter().enumerate() {
            let calls = Sides::new(call, candidate);
            let Some(ports) = self.pair_ports(calls) else { continue };
            if (attempt_index == 0 || ports.iter().rev().all(|grids| self.may_agree(call, grids)))
                && let Some(pair) = self.fit_tensors(calls, ports.clone(), scope, key)
                && pair.agrees()
                && pair.unmerged_ports.is_empty()
            {
                return Some((index, pair));
            }
            if attempt_index == 0 || !is_order_reliable {
                fallbacks.push((attempt_index, index, calls, ports));
            }
        }
        let count_evidence = |ports: &[Sides<ShardGrid>]| {
            let informative = ports.iter().filter(|grids| {
                let shards = self.load_shards(grids);
                shards.is_some_and(|shards| !is_constant(&shards.reference))
            });
            informative.filter(|grids| !is_order_reliable && self.may_agree(call, grids)).count()
        };
        let ranked = fallbacks.into_iter().filter_map(|(attempt_index, index, calls, ports)| {
            let evidence = count_evidence(&ports);
            let is_in_order = has_equal_counts && (attempt_index == 0 || !call.info.is_hooked);
            if evidence > 0 || is_in_order { Some((evidence, index, calls, ports)) } else { None }
        });
        let mut ranked = ranked.sorted_by_key(|&(evidence, ..)| Reverse(evidence));
        ranked.find_map(|(_, index, calls, ports)| {
            Some((index, self.fit_tensors(calls, ports, scope, key)?))
        })
    }

    fn get_part(&self, side: Side, call: &ShardedCall, index: usize) -> Call<'a> {
        let (step_index, id) = call.parts[index];
        self.steps[side][step_index].table.get_call(id)
    }

    fn has_weight(&self, side: Side, call: &ShardedCall) -> bool {
        let filter = &self.weights[side][call.stage_index];
        self.get_part(side, call, 0).tensors().any(|tensor| filter.is_weight(tensor))
    }

    /// Lists the tensors that hold data, with their shards. It omits one that some part lacks.
    fn list_ports(&self, side: Side, call: &ShardedCall) -> Vec<(Port<'a>, ShardGrid)> {
        let holds_data = |&tensor: &Tensor<'_>| {
            call.info.is_result(tensor)
                || (call.info.is_read(tensor) && !call.info.is_attribute(tensor))
        };
        let collect_shards = |(position, tensor): (usize, Tensor<'a>)| {
            let port = get_port(tensor);
            let find_shard = |index: usize| {
                let mut tensors = self.get_part(side, call, index).tensors();
                let has_port =
                    |&other: &Tensor<'_>| get_port(other) == port && other.dtype == tensor.dtype;
                let shard = tensors
                    .clone()
                    .nth(position)
                    .filter(has_port)
                    .or_else(|| tensors.find(has_port))?;
                Some(ShardId { step_index: call.parts[index].0, tensor: shard.id() })
            };
            let ids = (0..call.parts.len()).map(find_shard).collect::<Option<_>>()?;
            Some((port, ShardGrid { dimensions: call.dimensions.clone(), ids }))
        };
        let tensors = self.get_part(side, call, 0).tensors().enumerate();
        tensors.filter(|(_, tensor)| holds_data(tensor)).filter_map(collect_shards).collect()
    }

    /// Returns `None` for operators with different ports, which compute different things.
    fn pair_ports(&self, calls: Sides<&ShardedCall>) -> Option<Vec<Sides<ShardGrid>>> {
        let ports = Sides::from_fn(|side| self.list_ports(side, calls[side]));
        let counts = ports.as_ref().map(Vec::len);
        let mut reference: HashMap<_, _> = ports.reference.into_iter().collect();
        let pair = |(port, grid)| Some(Sides::new(grid, reference.remove(&port)?));
        let pairs = ports.target.into_iter().filter_map(pair).collect_vec();
        let is_complete = counts == Sides::new(pairs.len(), pairs.len());
        let is_operator = calls.target.kind == CallKind::Operator;
        if pairs.is_empty() || (is_operator && !is_complete) { None } else { Some(pairs) }
    }

    fn load_shards<'b>(&self, grids: &'b Sides<ShardGrid>) -> Option<Sides<Shards<'b>>>
    where
        'a: 'b,
    {
        Sides::from_fn(|side| Shards::new(&grids[side], self.steps[side], self.store)).transpose()
    }

    fn classify_tensor(&self, call: &ShardedCall, tensor: Tensor<'_>) -> TensorRole {
        match call.section {
            _ if self.weights.target[call.stage_index].is_weight(tensor) => TensorRole::Weight,
            _ if call.kind == CallKind::Gradient => TensorRole::BackwardValue,
            _ if classify_parameter(tensor.call()) == Some(VariableKind::Batch) => {
                TensorRole::Activation
            }
            Section::Forward => TensorRole::Activation,
            Section::Backward if call.info.is_backward_hook => TensorRole::Gradient,
            Section::Backward => TensorRole::BackwardValue,
            Section::Update => TensorRole::Reduced,
        }
    }

    fn may_agree(&self, call: &ShardedCall, grids: &Sides<ShardGrid>) -> bool {
        self.load_shards(grids).is_some_and(|shards| {
            self.search
                .may_agree(&shards, self.classify_tensor(call, shards.target.get_first_tensor()))
        })
    }

    /// Returns `None` for an operator that has a tensor without a layout.
    fn fit_tensors<'b>(
        &mut self,
        calls: Sides<&'b ShardedCall>,
        ports: Vec<Sides<ShardGrid>>,
        scope: &GlobalScope,
        key: u64,
    ) -> Option<PairedCall<'b>> {
        let is_operator = calls.target.kind == CallKind::Operator;
        let (mut tensors, mut unmerged_ports) = (Vec::new(), Vec::new());
        for grids in ports {
            let id = grids.target.ids[0];
            let tensor = self.steps.target[id.step_index].table.get_tensor(id.tensor);
            match self.fit_tensor(calls.target, &grids, compute_hash((key, get_port(tensor)))) {
                Ok(paired) => tensors.push(paired),
                Err(_) if is_operator => return None,
                Err(FitFailure::LocalStatistic) => {}
                Err(FitFailure::UnexplainedShapes) => unmerged_ports.push(match tensor.arg() {
                    Some(name) => name.to_owned(),
                    None => format!("{}.{}", tensor.io.name(), tensor.slot),
                }),
            }
        }
        Some(PairedCall { calls, path: scope.path.clone(), key, tensors, unmerged_ports })
    }

    fn fit_tensor(
        &mut self,
        call: &ShardedCall,
        grids: &Sides<ShardGrid>,
        key: u64,
    ) -> Result<PairedTensor, FitFailure> {
        let shards = self.load_shards(grids).ok_or(FitFailure::UnexplainedShapes)?;
        let tensors = shards.as_ref().map(Shards::get_first_tensor);
        let (role, tolerance) =
            (self.classify_tensor(call, tensors.target), self.search.get_tolerance());
        let fit = self.search.find_fit(key, &shards, role).ok_or(FitFailure::UnexplainedShapes)?;
        let is_result = call.info.is_result(tensors.target);
        // A rank's maximum is often within rounding of the global one, but replicas are equal.
        let is_local_result = call.kind == CallKind::Operator
            && is_result
            && shards.target.has_unequal_replicas(&fit.layouts.target);
        let agrees = fit.error <= tolerance && !is_local_result;
        let is_suspect = fit.error > self.search.get_rounding_error() || !agrees;
        if is_result
            && role != TensorRole::Weight
            && is_suspect
            && is_local_statistic(&shards, tolerance)
        {
            return Err(FitFailure::LocalStatistic);
        }
        Ok(PairedTensor {
            grids: grids.clone(),
            fit,
            role,
            dtype: tensors.target.dtype,
            agrees,
            is_suspect,
            tolerance,
            is_result,
            sink: None,
            is_constant: is_constant(&shards.reference),
            has_agreed: self.search.history.has_layout(key),
            fingerprint: TensorSignature::from_stats(tensors.reference, &tensors.reference.stats)
                .fingerprint,
            key,
        })
    }

    fn record_agreements(&mut self, pair: &PairedCall<'_>) {
        for tensor in pair.tensors.iter().filter(|tensor| tensor.agrees && !tensor.is_constant) {
            self.search.record_agreement(tensor.key, tensor.role, &tensor.fit);
            // The small error of a call that reads a differing input is no rounding.
            if tensor.role != TensorRole::Weight && pair.agrees() {
                self.search.record_rounding_error(tensor.fit.error);
            }
        }
    }
}

/// The direction, the name or else the slot, and the item of a tensor in its call.
type Port<'a> = (Io, Result<&'a str, u32>, Option<&'a str>);

fn get_port(tensor: Tensor<'_>) -> Port<'_> {
    (tensor.io, tensor.arg().ok_or(tensor.slot), tensor.item())
}

/// Returns the indices of `calls`. The backward pass goes through the stages in reverse.
fn sort_in_model_order(calls: &[ShardedCall]) -> Vec<usize> {
    let is_pipeline = calls.iter().any(|call| call.stage_index > 0);
    let get_position = |&index: &usize| {
        let ShardedCall { section, stage_index, first_call, .. } = calls[index];
        let stage_order =
            if section == Section::Backward { usize::MAX - stage_index } else { stage_index };
        (if is_pipeline { Some((section, stage_order)) } else { None }, first_call)
    };
    (0..calls.len()).sorted_by_key(get_position).collect()
}

/// Whether the shards are scalars from which no layout computes the reference's, although a correct
/// job has them: the norms of its shards, or means over unequal numbers of tokens.
fn is_local_statistic(shards: &Sides<Shards<'_>>, tolerance: f64) -> bool {
    if !shards.iter().all(Shards::is_scalar) {
        return false;
    }
    let values = shards.as_ref().map(|shards| {
        let values = shards.iter_tensors().filter_map(|tensor| tensor.stats.get(Stat::Max));
        values.sorted_by(f64::total_cmp).dedup().collect_vec()
    });
    let (Some(lowest), Some(highest)) = (
        values.as_ref().map(|values| values.first()).transpose(),
        values.as_ref().map(|values| values.last()).transpose(),
    ) else {
        return false;
    };
    let norms = values.as_ref().map(|values| values.iter().copied().fold(0.0, f64::hypot));
    let do_ranges_overlap =
        lowest.target <= highest.reference && lowest.reference <= highest.target;
    let are_norms_equal = (norms.target - norms.reference).abs() <= tolerance * norms.reference;
    values.iter().any(|values| values.len() > 1) && (do_ranges_overlap || are_norms_equal)
}
