//! Matches calls by what they read, where neither their names nor their results are equal.

use super::call_pair::{CallPair, MatchBasis};
use super::context::MatchContext;
use crate::compare::sides::{Side, Sides};
use dump_core::model::{CallId, Io, Tensor, TensorId};
use dump_graph::OutputUse;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::VecDeque;

/// The number of unmatched readers of one value that are candidates for a call.
const MAX_READER_COUNT: usize = 16;
/// The number of unmatched calls before a final result that are searched for a matched value.
const MAX_ANCESTOR_COUNT: usize = 64;
/// The number of the reference's final results of one size that are candidates for one result.
const MAX_FINAL_RESULT_COUNT: usize = 8;

/// Identifies a value on either side by the fingerprint that it has in the reference.
struct ValueKeys<'a> {
    context: &'a MatchContext<'a>,
    /// By the target's tensor.
    counterparts: HashMap<TensorId, TensorId>,
}

impl<'a> ValueKeys<'a> {
    fn new(context: &'a MatchContext<'a>, pairs: &[CallPair]) -> Self {
        let tensors = pairs.iter().flat_map(|pair| &pair.tensors);
        let counterparts = tensors.map(|pair| (pair.ids.target, pair.ids.reference)).collect();
        Self { context, counterparts }
    }

    fn find_key(&self, side: Side, tensor: TensorId) -> Option<u64> {
        if !self.context.is_included(side, self.context.graphs[side].get_owner(tensor)) {
            return None;
        }
        let signature = match self.counterparts.get(&tensor) {
            Some(&counterpart) if side == Side::Target => {
                self.context.load_signature(Side::Reference, counterpart)
            }
            _ => self.context.load_signature(side, tensor),
        };
        if signature.is_distinctive() { Some(signature.fingerprint) } else { None }
    }

    /// Returns the keys of the values that `call` reads.
    fn list_read_keys(&self, side: Side, call: CallId) -> Vec<u64> {
        let (links, info) = (self.context.get_links(side), self.context.get_info(side, call));
        let call = self.context.graphs[side].get_call(call);
        // Every layer has the same scalar constants.
        let inputs = call.inputs().filter(|&input| !info.is_attribute(input));
        let external = inputs.map(Tensor::id).filter(|&input| {
            links.find_producer(input).is_none()
                && self.context.load_signature(side, input).element_count != Some(1)
        });
        links
            .iter_producers(call)
            .chain(external)
            .filter_map(|id| self.find_key(side, id))
            .collect()
    }

    /// Returns the keys of `result` and of the values that the unmatched calls before it read.
    fn collect_ancestor_keys(
        &self,
        side: Side,
        result: TensorId,
        unmatched: &[CallId],
    ) -> HashSet<u64> {
        let graph = self.context.graphs[side];
        let mut keys: HashSet<u64> = self.find_key(side, result).into_iter().collect();
        let mut pending = VecDeque::from([graph.get_owner(result)]);
        let mut visited = HashSet::default();
        while let Some(call) = pending.pop_front()
            && visited.len() < MAX_ANCESTOR_COUNT
        {
            if unmatched.binary_search(&call).is_ok() && visited.insert(call) {
                keys.extend(self.list_read_keys(side, call));
                let producers = self.context.get_links(side).iter_producers(graph.get_call(call));
                pending.extend(producers.map(|producer| graph.get_owner(producer)));
            }
        }
        keys
    }
}

/// Matches calls of one operator that are not in `pairs` and that read counterparts. A match
/// gives its results counterparts, so this follows a difference to the end of the step.
pub fn match_readers(context: &MatchContext<'_>, pairs: &[CallPair]) -> Vec<CallPair> {
    let unmatched = context.list_unmatched_calls(pairs);
    if unmatched.iter().any(Vec::is_empty) {
        return Vec::new();
    }
    let mut keys = ValueKeys::new(context, pairs);
    let get_operator = |side: Side, call: CallId| {
        let label = context.get_label(side, call);
        (label.type_hash, label.info.is_backward_hook)
    };
    let mut readers = HashMap::<_, VecDeque<CallId>>::default();
    for &call in &unmatched.reference {
        for key in keys.list_read_keys(Side::Reference, call) {
            readers.entry((key, get_operator(Side::Reference, call))).or_default().push_back(call);
        }
    }
    let (mut matches, mut taken) = (Vec::new(), HashSet::default());
    for &call in &unmatched.target {
        let mut candidates = Vec::new();
        for key in keys.list_read_keys(Side::Target, call) {
            if let Some(calls) = readers.get_mut(&(key, get_operator(Side::Target, call))) {
                while calls.pop_front_if(|reader| taken.contains(reader)).is_some() {}
                let nearest = calls.iter().take(MAX_READER_COUNT).copied();
                candidates.extend(nearest.filter(|reader| !taken.contains(reader)));
            }
        }
        let info = context.get_info(Side::Target, call);
        // A candidate that shares more inputs occurs more often.
        let ranked =
            candidates.into_iter().sorted().dedup_with_count().filter_map(|(count, reader)| {
                let cost = context.meter.compute_cost(Sides::new(call, reader), info)?;
                Some((usize::MAX - count, cost.to_bits(), reader))
            });
        if let Some((.., reader)) = ranked.min() {
            taken.insert(reader);
            matches.push(Sides::new(call, reader));
            let results = context
                .iter_results(Side::Target, call)
                .zip(context.iter_results(Side::Reference, reader));
            keys.counterparts
                .extend(results.map(|(target, reference)| (target.id(), reference.id())));
        }
    }
    matches
        .into_par_iter()
        .map(|calls| context.measure_calls(calls, MatchBasis::Operator))
        .collect()
}

/// Pairs final results that have one size and that derive from one matched value, whatever their
/// operators. No later tensor could show that they differ.
pub fn match_final_results(context: &MatchContext<'_>, pairs: &mut Vec<CallPair>) {
    let unmatched = context.list_unmatched_calls(pairs);
    if unmatched.iter().all(Vec::is_empty) {
        return;
    }
    let mut results = Sides::from_fn(|side| collect_final_results(context, side));
    for ids in pairs.iter().flat_map(|pair| &pair.tensors).map(|pair| pair.ids) {
        if Side::BOTH.into_iter().all(|side| results[side].contains(&ids[side])) {
            results.target.remove(&ids.target);
            results.reference.remove(&ids.reference);
        }
    }
    let get_size = |side: Side, id: TensorId| context.load_signature(side, id).element_count;
    let mut candidates = (results.reference.into_iter().sorted())
        .into_group_map_by(|&result| get_size(Side::Reference, result));
    let keys = ValueKeys::new(context, pairs);
    let mut matches = Vec::new();
    for result in results.target.into_iter().sorted().rev() {
        let Some(candidates) = candidates.get_mut(&get_size(Side::Target, result)) else {
            continue;
        };
        let ancestors = keys.collect_ancestor_keys(Side::Target, result, &unmatched.target);
        let mut indices = (0..candidates.len()).rev().take(MAX_FINAL_RESULT_COUNT);
        if let Some(index) = indices.find(|&index| {
            !keys
                .collect_ancestor_keys(Side::Reference, candidates[index], &unmatched.reference)
                .is_disjoint(&ancestors)
        }) {
            let tensors = context.measure_tensors(Sides::new(result, candidates.remove(index)));
            matches.push(context.pair_owners(tensors, MatchBasis::Position));
        }
    }
    let replaced: HashSet<CallId> = matches.iter().map(|pair| pair.ids.target).collect();
    pairs.retain(|pair| !replaced.contains(&pair.ids.target));
    pairs.extend(matches);
}

/// Returns the first output of each operator of the forward pass, if nothing reads it.
fn collect_final_results(context: &MatchContext<'_>, side: Side) -> HashSet<TensorId> {
    let links = context.get_links(side);
    let last_call = context.iter_calls(side).next_back();
    let results = context.iter_calls(side).filter_map(|call| {
        // An unrecorded operator may read the output of any hooked call but the last.
        let may_be_read = context.get_info(side, call).is_hooked && Some(call) != last_call;
        let result = context.iter_results(side, call).next()?;
        let is_final = result.io == Io::Output && links.get_use(result.id()) == OutputUse::Result;
        if is_final && !may_be_read && links.is_forward(call) { Some(result.id()) } else { None }
    });
    results.collect()
}
