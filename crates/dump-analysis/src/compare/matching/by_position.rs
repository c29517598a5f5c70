//! Locates a tensor that one side saved under a name of its own, and that equals none of the other
//! side's tensors.

use super::call_pair::{CallPair, MatchBasis, TensorPair};
use super::context::MatchContext;
use crate::compare::sides::{Side, Sides};
use dump_core::model::{CallKind, TensorId};
use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

/// The number of unmatched results on each side of the previous match that are candidates.
const SEARCH_RADIUS: usize = 32;
/// The number of candidates that are read.
const MAX_CANDIDATE_COUNT: usize = 12;
/// Two tensors of one norm have a cosine above 0.5 if their relative error is below this.
const MAX_CORRELATED_ERROR: f64 = 1.0;

/// Matches the standalone tensors that are not in `pairs`.
pub fn match_standalone_tensors(context: &MatchContext<'_>, pairs: &[CallPair]) -> Vec<CallPair> {
    let unmatched = context.list_unmatched_calls(pairs);
    let is_standalone =
        |side: Side, call| context.graphs[side].get_call(call).kind() == CallKind::Standalone;
    let has_standalone =
        |&side: &Side| unmatched[side].iter().any(|&call| is_standalone(side, call));
    let Some(side) = [Side::Reference, Side::Target].into_iter().find(has_standalone) else {
        return Vec::new();
    };
    let other = side.opposite();
    let get_size = |side: Side, id: TensorId| context.load_signature(side, id).element_count;
    let results =
        unmatched[other].iter().filter_map(|&call| context.iter_results(other, call).next());
    let mut unmatched_results =
        results.map(|result| result.id()).into_group_map_by(|&id| get_size(other, id));
    let tensors = pairs.iter().flat_map(|pair| &pair.tensors);
    let counterparts: HashMap<_, _> =
        tensors.map(|pair| (pair.ids[side], pair.ids[other])).collect();
    let (mut matches, mut previous) = (Vec::new(), None);
    for call in context.iter_calls(side).filter(|&call| is_standalone(side, call)) {
        let Some(tensor) = context.iter_results(side, call).next() else { continue };
        if let Some(&counterpart) = counterparts.get(&tensor.id()) {
            previous = Some(counterpart);
        } else if let Some(results) = unmatched_results.get_mut(&get_size(side, tensor.id()))
            && let Some(pair) = find_closest_result(context, side, tensor.id(), results, previous)
        {
            previous = Some(pair.ids[other]);
            results.retain(|&result| result != pair.ids[other]);
            matches.push(context.pair_owners(pair, MatchBasis::Position));
        }
    }
    matches
}

/// `results` are on the other side of `tensor`, in execution order, and `previous` is the
/// counterpart of its predecessor. Without a correlated result, the only later one is taken.
fn find_closest_result(
    context: &MatchContext<'_>,
    side: Side,
    tensor: TensorId,
    results: &[TensorId],
    previous: Option<TensorId>,
) -> Option<TensorPair> {
    let other = side.opposite();
    let get_norm = |side: Side, id| context.load_signature(side, id).estimate_norm().unwrap_or(0.0);
    let start = results.partition_point(|&result| Some(result) < previous);
    let (earlier, later) = results.split_at(start);
    let nearby = later.iter().take(SEARCH_RADIUS).chain(earlier.iter().rev().take(SEARCH_RADIUS));
    let candidates = nearby.copied().k_smallest_by_key(MAX_CANDIDATE_COUNT, |&result| {
        (get_norm(other, result) / get_norm(side, tensor)).ln().abs().to_bits()
    });
    let measure = |result: TensorId| {
        let ids = Sides::from_fn(|each| if each == side { tensor } else { result });
        let pair = context.measure_tensors(ids);
        if pair.difference.shapes.are_equal() { pair } else { context.meter.try_permutations(pair) }
    };
    let measured = candidates.collect_vec().into_par_iter().map(measure);
    // A result and its transpose tie, except in the last digits.
    let closest =
        measured.min_by_key(|pair| ((pair.difference.error.l2 as f32).to_bits(), pair.ids))?;
    match later {
        _ if closest.difference.error.l2 < MAX_CORRELATED_ERROR => Some(closest),
        &[only] if previous.is_some() => Some(measure(only)),
        _ => None,
    }
}
