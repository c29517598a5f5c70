//! Looks up each result that its name did not match among all tensors of the reference.

use super::call_pair::{CallPair, MatchBasis, TensorPair};
use super::context::MatchContext;
use super::value_index::ValueIndex;
use crate::compare::calls::{get_calls, is_parameter_or_constant};
use crate::compare::measurement::{TensorDifference, TensorSignature};
use crate::compare::precision::{
    IMPLEMENTATION_ERROR, MATERIAL_ERROR, find_coarsest_dtype, get_computed_dtype, get_epsilon,
};
use crate::compare::sides::{Side, Sides};
use dump_api::ComparedBy;
use dump_core::model::{CallId, CallKind, Io, Tensor, TensorId};
use dump_graph::OutputUse;
use itertools::Itertools;
use rayon::prelude::*;

/// The error of a match, relative to the rounding of one call. Classification applies the bound.
const MATCH_ERROR_FACTOR: f64 = 16.0;
/// With fewer elements, or with statistics, unrelated tensors are close by coincidence.
const MIN_ELEMENT_COUNT: u64 = 8;
/// Tensors are related if their error is below this fraction of their standard deviation.
const MAX_RELATED_DEVIATION: f64 = 0.3;
/// The number of candidates that are read for one result.
const MAX_CANDIDATE_COUNT: usize = 6;
/// Signatures closer than this are equal but for the order of summation.
const DISTANCE_RESOLUTION: f64 = 1e-9;

pub struct ValueMatcher<'a> {
    context: &'a MatchContext<'a>,
    /// The largest relative error of a match.
    max_error: f64,
}

impl<'a> ValueMatcher<'a> {
    /// `pairs` are the matches by name, and `error_level` is the rounding of earlier steps.
    pub fn new(context: &'a MatchContext<'a>, pairs: &[CallPair], error_level: f64) -> Self {
        let records = context.graphs.iter().flat_map(|graph| graph.step().table.records());
        let recorded = records.map(get_computed_dtype);
        let differences = pairs.iter().flat_map(CallPair::iter_differences);
        let measured = differences.flat_map(|difference| difference.dtypes.iter().copied());
        let epsilon =
            get_epsilon(find_coarsest_dtype(recorded.chain(measured)), ComparedBy::Values);
        let rounding = epsilon.max(IMPLEMENTATION_ERROR) + error_level;
        Self { context, max_error: (MATCH_ERROR_FACTOR * rounding).min(MATERIAL_ERROR) }
    }

    /// Returns `pairs` with the counterparts that values give added or substituted.
    pub fn rematch_calls(&self, pairs: Vec<CallPair>) -> Vec<CallPair> {
        let unmatched = self.context.list_unmatched_calls(&pairs).target;
        let (mut settled, doubtful): (Vec<_>, Vec<_>) = pairs.into_iter().partition(|pair| {
            let mut results = self.context.iter_results(Side::Target, pair.ids.target);
            results.all(|result| self.is_settled(pair, result))
        });
        if doubtful.is_empty() && unmatched.is_empty() {
            return settled;
        }
        // The parallel loop below must not be the first to use the links.
        self.context.get_links(Side::Target);
        let index = ValueIndex::new(self.context);
        let doubtful = doubtful.into_par_iter().map(|pair| (pair.ids.target, Some(pair)));
        let calls = doubtful.chain(unmatched.into_par_iter().map(|call| (call, None)));
        settled.par_extend(calls.filter_map(|(call, pair)| self.rematch_call(&index, call, pair)));
        settled
    }

    /// Whether `result` has a counterpart in `pair` that is related to it, or that was not measured.
    fn is_settled(&self, pair: &CallPair, result: Tensor<'_>) -> bool {
        let Some(TensorPair { difference, .. }) = pair.find_tensor(result.id()) else {
            return false;
        };
        let spread = difference.signatures.target.compute_spread();
        self.is_match(difference)
            || (has_many_values(difference)
                && difference.error.l2 <= MAX_RELATED_DEVIATION * spread)
    }

    /// Whether the tensors are too close to be unrelated.
    fn is_match(&self, difference: &TensorDifference) -> bool {
        let (signature, has_values) = (difference.signatures.target, difference.is_by_values());
        difference.error.l2 <= self.get_max_error(signature, has_values && difference.is_float())
    }

    fn get_max_error(&self, signature: TensorSignature, has_float_values: bool) -> f64 {
        if has_float_values && signature.element_count >= Some(MIN_ELEMENT_COUNT) {
            let max_error = self.max_error.min(MATERIAL_ERROR * signature.compute_spread());
            max_error.max(IMPLEMENTATION_ERROR)
        } else {
            IMPLEMENTATION_ERROR
        }
    }

    fn rematch_call(
        &self,
        index: &ValueIndex,
        call: CallId,
        mut pair: Option<CallPair>,
    ) -> Option<CallPair> {
        for (result_index, result) in self.context.iter_results(Side::Target, call).enumerate() {
            if pair.as_ref().is_some_and(|pair| self.is_settled(pair, result)) {
                continue;
            }
            let fixed = pair.as_ref().filter(|pair| self.is_call_fixed(pair, result));
            let found = self.find_counterpart(index, result, fixed);
            if pair.is_some() && found.as_ref().is_some_and(|found| self.has_other_role(found)) {
                continue;
            }
            match (found, &mut pair) {
                (Some(found), Some(pair))
                    if result_index > 0
                        || self.context.graphs.reference.get_owner(found.ids.reference)
                            == pair.ids.reference =>
                {
                    pair.set_tensor(found);
                }
                (Some(found), _) => pair = Some(self.pair_calls(found)),
                (None, Some(pair)) => self.permute_standalone_tensor(pair),
                (None, None) => {}
            }
        }
        pair
    }

    /// Whether `pair` joins a parameter's gradient with a tensor that is none. A wrong gradient can
    /// be close to the reference's optimizer state, and must still meet the reference's gradient.
    fn has_other_role(&self, pair: &TensorPair) -> bool {
        let kinds = Sides::from_fn(|side| {
            self.context.graphs[side].get_tensor(pair.ids[side]).call().kind()
        });
        kinds.target == CallKind::Gradient && kinds.reference != CallKind::Gradient
    }

    /// Whether the calls of `pair` are counterparts even if `result` equals another tensor.
    ///
    /// If they read the same data, a call that has no effect or that has another call's weight is
    /// the divergence, and not its consumer.
    fn is_call_fixed(&self, pair: &CallPair, result: Tensor<'_>) -> bool {
        let links = self.context.get_links(Side::Target);
        let calls = get_calls(self.context.graphs, pair.ids);
        // A gradient that one side does not compute is a difference, although the others are equal.
        let lacks_gradient =
            pair.info.is_backward_hook && !calls.map(|call| call.outputs().count()).are_equal();
        if self.is_mapped(pair) || lacks_gradient {
            return true;
        }
        let inputs = calls.target.inputs().filter(|&input| pair.info.is_read(input));
        let inputs = inputs.filter_map(|input| pair.find_tensor(input.id()));
        let mut shared = inputs.clone().map(|input| &input.difference).filter(|difference| {
            difference.is_float()
                && difference.signatures.target.find_uniform_value().is_none()
                && self.is_match(difference)
        });
        let fingerprint = self.context.meter.load_signature(Side::Target, result).fingerprint;
        if shared.clone().any(|input| input.signatures.target.fingerprint == fingerprint) {
            return true;
        }
        let mut computed = inputs.filter(|input| links.find_producer(input.ids.target).is_some());
        pair.basis == MatchBasis::UniqueName
            && links.is_forward(pair.ids.target)
            && links.get_use(result.id()) == OutputUse::Read
            && shared.next().is_some()
            && computed.all(|input| self.is_match(&input.difference))
    }

    fn is_mapped(&self, pair: &CallPair) -> bool {
        self.context.get_label(Side::Target, pair.ids.target).is_mapped
    }

    /// With `fixed`, only the other results of that pair's reference call are candidates.
    fn find_counterpart(
        &self,
        index: &ValueIndex,
        result: Tensor<'_>,
        fixed: Option<&CallPair>,
    ) -> Option<TensorPair> {
        let signature = self.context.meter.load_signature(Side::Target, result);
        if !signature.is_distinctive() {
            return None;
        }
        let reference = self.context.graphs.reference;
        let mut candidates =
            index.find_neighbors(signature, self.get_max_error(signature, result.has_values()));
        candidates.retain(|&(_, id)| {
            let candidate = reference.get_tensor(id);
            // A variable that was not updated still equals the value that the reference read.
            let is_same_role = !self.is_state(Side::Target, result)
                || self.is_state(Side::Reference, candidate)
                || candidate.call().kind() == CallKind::Standalone;
            is_same_role
                && fixed.is_none_or(|pair| {
                    let current = pair.find_tensor(result.id()).map(|pair| pair.ids.reference);
                    candidate.call().id() == pair.ids.reference
                        && pair.info.is_written(candidate)
                        && candidate.call().outputs().count() == result.call().outputs().count()
                        && (current != Some(id) || self.is_mapped(pair))
                })
        });
        let ranked =
            candidates.into_iter().k_smallest_by_key(MAX_CANDIDATE_COUNT, |&(distance, id)| {
                ((distance / DISTANCE_RESOLUTION) as u64, self.rank_candidate(result, id))
            });
        let mut closest = None;
        for (_, candidate) in ranked {
            let pair = self.context.measure_tensors(Sides::new(result.id(), candidate));
            if self.is_match(&pair.difference) {
                return Some(pair);
            }
            closest = closest.or(Some(pair));
        }
        let permuted = self.context.meter.try_permutations(closest?);
        if self.is_match(&permuted.difference) { Some(permuted) } else { None }
    }

    fn is_state(&self, side: Side, tensor: Tensor<'_>) -> bool {
        let is_written_input = tensor.io == Io::Input
            && self.context.get_info(side, tensor.call().id()).is_written(tensor);
        is_written_input || is_parameter_or_constant(tensor.call())
    }

    /// Orders candidates that have the same elements: the same port of the same operator first.
    fn rank_candidate(&self, result: Tensor<'_>, candidate: TensorId) -> impl Ord + use<> {
        let tensors = Sides::new(result, self.context.graphs.reference.get_tensor(candidate));
        let labels = Sides::from_fn(|side| self.context.get_label(side, tensors[side].call().id()));
        let counts = self.context.graphs.map(|graph| graph.step().table.records().len());
        let expected_index = result.index() * counts.reference / counts.target;
        (
            !tensors.map(|tensor| tensor.io).are_equal(),
            !labels.map(|label| label.type_hash).are_equal(),
            !labels.map(|label| label.name_hash).are_equal(),
            candidate.index().abs_diff(expected_index),
            candidate,
        )
    }

    /// Pairs the calls of `found`, with their other tensors if they have one operator.
    fn pair_calls(&self, found: TensorPair) -> CallPair {
        let context = self.context;
        let tensors = Sides::from_fn(|side| context.graphs[side].get_tensor(found.ids[side]));
        let mut pair = context.pair_owners(found, MatchBasis::Value);
        let labels = Sides::from_fn(|side| context.get_label(side, pair.ids[side]));
        if labels.map(|label| (label.type_hash, label.info.is_backward_hook)).are_equal()
            && tensors.map(|tensor| tensor.io).are_equal()
        {
            pair.basis = MatchBasis::Operator;
            context.measure_other_tensors(&mut pair);
        }
        pair
    }

    /// Tensors that only their name pairs are measured in the closest order even if they differ.
    fn permute_standalone_tensor(&self, pair: &mut CallPair) {
        if self.context.graphs.target.get_call(pair.ids.target).kind() == CallKind::Standalone
            && let Some(tensors) = pair.tensors.pop_if(|pair| !pair.difference.shapes.are_equal())
        {
            pair.tensors.push(self.context.meter.try_permutations(tensors));
        }
    }
}

fn has_many_values(difference: &TensorDifference) -> bool {
    difference.is_by_values() && difference.get_element_count() >= MIN_ELEMENT_COUNT
}
