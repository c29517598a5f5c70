//! Selects the tensors that are compared.
//!
//! A correct rank computes many results that no tensor of the reference equals, such as the maximum
//! of its own logits. So a call that does not agree is compared only if a sink that differs depends
//! on it.

use super::pairing::{PairedCall, PairedTensor};
use super::search::TensorRole;
use super::sharded_calls::Section;
use crate::compare::classification::GROWTH_FACTOR;
use dump_api::SinkKind;
use dump_core::DType;
use dump_core::model::CallKind;
use dump_ops::OperatorKind;
use foldhash::{HashMap, HashSet};

/// Removes the tensors that are not compared, and the calls that are left without one. It adds the
/// calls that differ without a consequence to `local_calls`, which are never compared again.
///
/// No call from `end_index` on is blamed, since it may follow from a tensor that was not merged.
pub fn retain_compared_tensors(
    pairs: &mut Vec<PairedCall<'_>>,
    local_calls: &mut HashSet<u64>,
    end_index: usize,
) {
    let mut is_relevant = mark_sinks(pairs);
    declare_sinks(pairs, &is_relevant);
    // An operator that has agreed before computes no rank-local result.
    for (is_relevant, pair) in is_relevant.iter_mut().zip(&*pairs) {
        let mut results = pair.tensors.iter().filter(|tensor| tensor.is_result);
        *is_relevant |= pair.calls.target.kind == CallKind::Operator
            && results.any(|result| result.has_agreed && !result.is_scalar());
    }
    mark_dependencies(pairs, local_calls, &mut is_relevant);
    for (index, pair) in pairs.iter_mut().enumerate() {
        if pair.agrees() || (is_relevant[index] && index < end_index) {
            continue;
        }
        local_calls.insert(pair.key);
        let is_operator = pair.calls.target.kind == CallKind::Operator;
        pair.tensors.retain(|tensor| tensor.agrees && !is_operator);
    }
    pairs.retain(|pair| !pair.tensors.is_empty());
}

/// Marks the calls that have to agree in a correct run.
fn mark_sinks(pairs: &[PairedCall<'_>]) -> Vec<bool> {
    let is_pipeline = pairs.iter().any(|pair| pair.calls.iter().any(|call| call.stage_index > 0));
    // A gradient may be corrected after it is recorded, as that of a weight in two stages is.
    let is_update_correct = pairs.iter().any(|pair| is_update(pair, is_pipeline))
        && pairs
            .iter()
            .filter(|pair| pair.calls.target.section == Section::Update)
            .all(PairedCall::agrees);
    let is_sink = |pair: &PairedCall<'_>| match pair.calls.target.kind {
        CallKind::Gradient => !is_update_correct,
        CallKind::Module => iter_differing(pair).any(|tensor| tensor.role == TensorRole::Weight),
        CallKind::Operator => is_update(pair, is_pipeline),
        _ => true,
    };
    let mut sinks: Vec<bool> = pairs.iter().map(is_sink).collect();
    // The end of the forward pass is the loss, and before it the model's output.
    let has_modules = pairs.iter().any(|pair| pair.calls.target.kind == CallKind::Module);
    let kind = if has_modules { CallKind::Module } else { CallKind::Operator };
    for allows_scalar in [true, false] {
        let last = pairs.iter().rposition(|pair| {
            let mut results = pair.tensors.iter().filter(|tensor| tensor.is_result);
            (pair.calls.target.kind, pair.calls.target.section) == (kind, Section::Forward)
                && results.any(|result| allows_scalar || !result.is_scalar())
        });
        if let Some(index) = last {
            sinks[index] = true;
        }
    }
    // Without a record of a gradient or of the update, the backward pass has only its end.
    let has_later_sink = pairs
        .iter()
        .zip(&sinks)
        .any(|(pair, &is_sink)| is_sink && pair.calls.target.section != Section::Forward);
    if !has_later_sink && let Some(last) = sinks.last_mut() {
        *last = true;
    }
    sinks
}

/// Sets the kind of sink of the results of each differing call that `is_sink` marks.
fn declare_sinks(pairs: &mut [PairedCall<'_>], is_sink: &[bool]) {
    let tensors = pairs.iter().flat_map(|pair| &pair.tensors);
    let weights = tensors.filter(|tensor| tensor.role == TensorRole::Weight);
    let weights: HashSet<u64> = weights.map(|weight| weight.fingerprint).collect();
    for (pair, _) in
        pairs.iter_mut().zip(is_sink).filter(|(pair, is_sink)| **is_sink && !pair.agrees())
    {
        let kind = match pair.calls.target.section {
            Section::Forward => SinkKind::Output,
            Section::Backward => SinkKind::Gradient,
            Section::Update if weights.contains(&pair.tensors[0].fingerprint) => SinkKind::Weight,
            Section::Update => SinkKind::State,
        };
        for result in pair.tensors.iter_mut().filter(|tensor| tensor.is_result) {
            result.sink = Some(kind);
        }
    }
}

/// Whether the call modifies a weight, a gradient or the optimizer's state. An input that agrees
/// shows that it is paired correctly, unless the order of stages pairs two constants.
fn is_update(pair: &PairedCall<'_>, is_pipeline: bool) -> bool {
    let call = pair.calls.target;
    let mut inputs = pair.tensors.iter().filter(|tensor| !tensor.is_result && !tensor.is_scalar());
    call.info.traits.has_kind(OperatorKind::Optimizer)
        || (call.section == Section::Update
            && call.info.operator.is_in_place()
            && inputs.any(|input| input.agrees && !(is_pipeline && input.is_constant)))
}

fn iter_differing<'a>(pair: &'a PairedCall<'_>) -> impl Iterator<Item = &'a PairedTensor> {
    pair.tensors.iter().filter(|tensor| !tensor.agrees)
}

/// Marks the calls that cause the error of a compared one, by the dataflow of the reference.
fn mark_dependencies(pairs: &[PairedCall<'_>], local_calls: &HashSet<u64>, is_marked: &mut [bool]) {
    let mut first_producers = HashMap::<u64, usize>::default();
    for (index, pair) in pairs.iter().enumerate() {
        for result in pair.tensors.iter().filter(|tensor| tensor.is_result) {
            first_producers.entry(result.fingerprint).or_insert(index);
        }
    }
    let has_modules = pairs.iter().any(|pair| pair.calls.target.kind == CallKind::Module);
    // By fingerprint: the error that a reader of the tensor has.
    let mut required = HashMap::<u64, f64>::default();
    // Hooks omit many operators, so an input without a producer may come from the previous call.
    let mut is_next_input_unexplained = false;
    for (index, pair) in pairs.iter().enumerate().rev() {
        let may_feed_next = std::mem::take(&mut is_next_input_unexplained);
        let is_external = |tensor: &PairedTensor| {
            !tensor.is_result
                && first_producers.get(&tensor.fingerprint).is_none_or(|&first| first >= index)
        };
        // An operator that reads a rank's own indices is judged by the result of its module.
        let reads_local_indices = has_modules
            && pair.calls.target.kind == CallKind::Operator
            && iter_differing(pair)
                .any(|tensor| is_external(tensor) && !tensor.dtype.is_some_and(DType::is_float));
        // A result that is far worse than what its reader has was completed by a collective.
        let is_required = pair.tensors.iter().any(|tensor| {
            let read_error = required.get(&tensor.fingerprint);
            tensor.is_result
                && read_error.is_some_and(|error| tensor.fit.error <= GROWTH_FACTOR * error)
        });
        is_marked[index] = (is_marked[index] || is_required || may_feed_next)
            && !reads_local_indices
            && !local_calls.contains(&pair.key);
        if is_marked[index] || pair.agrees() {
            let suspects = pair.tensors.iter().filter(|tensor| tensor.is_suspect);
            required.extend(suspects.map(|tensor| (tensor.fingerprint, tensor.fit.error)));
            is_next_input_unexplained = iter_differing(pair)
                .any(|tensor| is_external(tensor) && tensor.role != TensorRole::Weight);
        }
    }
}
