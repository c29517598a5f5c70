//! Attributes to a divergence the errors that classification accepted downstream of it.
//!
//! A call may reduce the error of a fault until rounding could explain it, as the update of a weight
//! does. Only once the step is known to diverge is the fault the likelier cause.

use crate::compare::classification::{ClassifiedStep, GROWTH_FACTOR, MatchedStep};
use crate::compare::matching::TensorPair;
use crate::compare::precision::get_epsilon;
use dump_api::PairVerdict;
use dump_core::model::TensorId;
use foldhash::HashSet;
use itertools::Itertools;

/// Marks as propagated each accepted pair that depends on a difference, and whose error is well
/// above the rounding before `origin`.
pub fn mark_faded_errors(step: MatchedStep<'_>, classified: &mut ClassifiedStep, origin: TensorId) {
    let level = find_max_rounding(step, classified, |tensor| tensor < origin);
    let (graph, mut differing_fingerprints) = (step.matching.graphs.target, HashSet::default());
    for call in step.pairs {
        let mut reads_difference = false;
        let get_tensor = |pair: &TensorPair| graph.get_tensor(pair.ids.target);
        // An input that is written in place may precede the inputs that its value depends on.
        for pair in call.tensors.iter().sorted_by_key(|pair| call.info.is_written(get_tensor(pair)))
        {
            let (tensor, difference) = (get_tensor(pair), &pair.difference);
            let verdict = &mut classified.classifications[tensor.index()].verdict;
            let epsilon =
                get_epsilon(classified.accumulated.coarsest_dtype, difference.compared_by);
            let fingerprint = difference.compute_fingerprint();
            if *verdict == PairVerdict::Rounding
                && difference.error.l2 > GROWTH_FACTOR * (level + epsilon)
                && (differing_fingerprints.contains(&fingerprint)
                    || reads_difference && call.info.is_written(tensor))
            {
                *verdict = PairVerdict::Propagated;
            }
            if verdict.is_finding_or_propagated() {
                differing_fingerprints.insert(fingerprint);
                reads_difference |= call.info.is_read(tensor);
            }
        }
    }
}

/// Returns the largest error that is attributed to rounding, among the float tensors of the target
/// that satisfy `is_included`.
pub fn find_max_rounding(
    step: MatchedStep<'_>,
    classified: &ClassifiedStep,
    is_included: impl Fn(TensorId) -> bool,
) -> f64 {
    let pairs = step.pairs.iter().flat_map(|call| &call.tensors).filter(|pair| {
        is_included(pair.ids.target)
            && pair.difference.is_float()
            && classified.classifications[pair.ids.target.index()].verdict == PairVerdict::Rounding
    });
    pairs.map(|pair| pair.difference.error.l2).fold(0.0, f64::max)
}
