//! Runs the passes of matching in order.

use super::by_dataflow::{match_final_results, match_readers};
use super::by_name::NameMatcher;
use super::by_position::match_standalone_tensors;
use super::by_value::ValueMatcher;
use super::call_pair::{CallPair, CounterpartKeys, MatchBasis};
use super::context::MatchContext;
use crate::compare::sides::{Side, Sides};
use dump_core::model::{CallId, Io, TensorId};
use rayon::prelude::*;

/// Tensors with a larger relative error are unrelated.
const MAX_RELATED_ERROR: f64 = 0.3;

/// What the rank's earlier steps have shown.
#[derive(Default)]
pub struct MatchHistory<'a> {
    /// The matches of the step that diverged, after which values no longer refute a match.
    pub counterparts: Option<&'a CounterpartKeys>,
    /// The relative error that rounding has accumulated to.
    pub error_level: f64,
}

/// Returns the matches in the target's execution order.
pub fn match_calls(context: &MatchContext<'_>, history: &MatchHistory<'_>) -> Vec<CallPair> {
    let no_counterparts = CounterpartKeys::default();
    let known_counterparts = history.counterparts.unwrap_or(&no_counterparts);
    let names = NameMatcher { context, known_counterparts };
    let mut pairs = names.match_equal_names();
    pairs.extend(names.match_known_counterparts(&pairs));
    let has_diverged = history.counterparts.is_some();
    if !has_diverged {
        pairs = ValueMatcher::new(context, &pairs, history.error_level).rematch_calls(pairs);
    }
    pairs.extend(names.match_equal_operators(&pairs));
    pairs.retain(|pair| !pair.tensors.is_empty() && (has_diverged || !is_refuted(context, pair)));
    pairs.extend(match_readers(context, &pairs));
    pairs.extend(match_standalone_tensors(context, &pairs));
    if !has_diverged {
        match_final_results(context, &mut pairs);
    }
    pairs.sort_unstable_by_key(|pair| pair.ids);
    pairs
}

/// Matches two merged steps, in which counterparts have the same index.
pub fn match_merged_calls(context: &MatchContext<'_>) -> Vec<CallPair> {
    let calls: Vec<CallId> = context.iter_calls(Side::Target).collect();
    let measure = |call: CallId| {
        let tensors = context.graphs.target.get_call(call).tensors();
        let tensors =
            tensors.map(|tensor| context.measure_tensors(Sides::from_fn(|_| tensor.id())));
        let (ids, info) = (Sides::new(call, call), *context.get_info(Side::Target, call));
        CallPair { ids, basis: MatchBasis::UniqueName, info, tensors: tensors.collect() }
    };
    calls.into_par_iter().map(measure).collect()
}

/// Matches two steps of one call each, whatever their names. Returns `None` for any other steps.
pub fn match_single_files(context: &MatchContext<'_>) -> Option<CallPair> {
    let tables = context.graphs.map(|graph| &graph.step().table);
    let call = CallId::from_index(0);
    let has_one_call =
        |side: Side| tables[side].calls().len() == 1 && context.is_included(side, call);
    if !Side::BOTH.into_iter().all(has_one_call) {
        return None;
    }
    if tables.iter().any(|table| table.records().len() != 1) {
        return Some(context.measure_calls(Sides::new(call, call), MatchBasis::UniqueName));
    }
    // One of the two may be an input and the other an output.
    let mut pair = context.measure_tensors(Sides::from_fn(|_| TensorId::from_index(0)));
    if !pair.difference.shapes.are_equal() {
        pair = context.meter.try_permutations(pair);
    }
    Some(context.pair_owners(pair, MatchBasis::UniqueName))
}

/// A match by order is wrong if it has inputs other than scalars, and all of them are unrelated.
fn is_refuted(context: &MatchContext<'_>, pair: &CallPair) -> bool {
    let mut inputs = pair.tensors.iter().filter(|tensors| {
        context.graphs.target.get_tensor(tensors.ids.target).io == Io::Input
            && tensors.difference.get_element_count() > 1
    });
    pair.basis == MatchBasis::Order
        && inputs.clone().next().is_some()
        && inputs.all(|tensors| tensors.difference.error.l2 > MAX_RELATED_ERROR)
}
