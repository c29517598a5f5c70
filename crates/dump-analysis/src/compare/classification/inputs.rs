//! Classifies a dumped input, and determines how much of its error raises the call's bound.
//!
//! An input that equals an earlier pair is already classified. For any other, the expected error
//! depends on its source: that of its producer, none for a batch or an initial weight, and that of
//! its neighbors for the result of an undumped call.

use super::context::StepContext;
use super::difference_graph::{DifferingTensor, DivergenceCriterion};
use super::input_errors::{InputErrors, Source};
use super::operand::Operand;
use super::pair_classification::PairClassification;
use super::result_bounds::compute_restructured_bound;
use super::undumped_error::{include_threshold_crossings, propagate_through_undumped_calls};
use crate::compare::calls::{CallInfo, find_declared_dataflow, is_parameter_or_constant};
use crate::compare::matching::{CallPair, TensorPair};
use crate::compare::measurement::{RelativeError, TensorDifference};
use crate::compare::precision::IMPLEMENTATION_ERROR;
use crate::compare::sides::Side;
use dump_api::{ComparedBy, PairVerdict};
use dump_core::model::Tensor;
use dump_graph::LinkSource;

/// The fraction of its own bound up to which an accepted input's error raises the call's bound.
const ACCEPTED_BOUND_FRACTION: f64 = 0.5;

/// Classifies `pair`, an input or a saved value of `call`, and adds it to `inputs`.
pub fn classify_input(
    context: &mut StepContext<'_>,
    call: &CallPair,
    pair: &TensorPair,
    inputs: &mut InputErrors,
) -> PairClassification {
    let (tensor, difference) =
        (context.graphs.target.get_tensor(pair.ids.target), &pair.difference);
    let is_exact = matches!(difference.compared_by, ComparedBy::Values | ComparedBy::Checksum);
    inputs.are_dumped = true;
    inputs.may_differ |= difference.is_unequal || !is_exact;
    // A large mask value dominates a fingerprint, so tensors with one mask can share it.
    let producer = context.step.links.find_producer(tensor.id());
    let has_differing_producer =
        producer.is_some_and(|id| context.differing.find_node(id).is_some());
    let verdict = match context.find_trivial_verdict(difference) {
        None if context.is_accepted(difference) && !has_differing_producer => {
            context.classify_accepted(difference)
        }
        None | Some(PairVerdict::ShapeMismatch) => {
            if let Some(node) = context.differing.find_equal_node(difference) {
                let source = Source { node, is_guessed: false };
                return add_differing_input(context, pair, source, inputs);
            }
            return classify_new_input(context, call, pair, inputs);
        }
        Some(verdict) => {
            context.differing.record_agreeing_input(context.step.links, tensor, difference);
            verdict
        }
    };
    let accepted_error = match verdict {
        PairVerdict::Unknown => context.accumulated.get_level(),
        _ => difference.error,
    };
    inputs.has_propagated_difference |= verdict == PairVerdict::Propagated;
    inputs.operands.push(Operand::new(difference, accepted_error));
    PairClassification::from_verdict(verdict)
}

/// Adds `tensor`, an input that has no counterpart, to `inputs`.
pub fn add_unmatched_input(
    context: &mut StepContext<'_>,
    info: &CallInfo,
    tensor: Tensor<'_>,
    inputs: &mut InputErrors,
) {
    let producer = context.step.links.find_producer(tensor.id());
    let own = describe_target_tensor(context, tensor);
    // One release may list as an input what another has as an attribute.
    if info.is_attribute(tensor) || (producer.is_none() && own.get_element_count() <= 1) {
        return;
    }
    let source = match producer {
        Some(producer) => context.differing.find_source(producer),
        None if info.is_hooked => context.differing.guess_source(&own, false),
        None => None,
    };
    inputs.sources.extend(source);
    let noise = match producer {
        Some(producer) => context.get_noise(producer),
        None => context.accumulated.get_level().max(context.estimate_weight_error(&own)),
    };
    let measured = producer.and_then(|producer| context.find_difference(producer));
    let magnitude = if source.is_none() { measured.unwrap_or(&own) } else { &own };
    inputs.operands.push(Operand::new(magnitude, noise));
    inputs.may_differ = true;
    inputs.is_rewired = true;
}

fn describe_target_tensor(context: &StepContext<'_>, tensor: Tensor<'_>) -> TensorDifference {
    let signature = context.step.matching.load_signature(Side::Target, tensor.id());
    TensorDifference::from_signature(tensor, signature)
}

fn add_differing_input(
    context: &mut StepContext<'_>,
    pair: &TensorPair,
    source: Source,
    inputs: &mut InputErrors,
) -> PairClassification {
    let node = DifferingTensor::new(pair.ids.target, DivergenceCriterion::Inherited);
    let node = context.differing.add_node(node, Some(&pair.difference), &[source]);
    inputs.sources.push(Source { node, ..source });
    inputs.has_propagated_difference = true;
    inputs.operands.push(Operand::from_differing_input(&pair.difference));
    PairClassification::from_verdict(PairVerdict::Propagated)
}

/// Classifies an unequal input that repeats no earlier pair.
fn classify_new_input(
    context: &mut StepContext<'_>,
    call: &CallPair,
    pair: &TensorPair,
    inputs: &mut InputErrors,
) -> PairClassification {
    let (tensor, difference) =
        (context.graphs.target.get_tensor(pair.ids.target), &pair.difference);
    let own = describe_target_tensor(context, tensor);
    let producer = context.step.links.find_producer(tensor.id());
    let mut source = producer.and_then(|producer| context.differing.find_source(producer));
    // A round constant equals an earlier result by coincidence.
    let producer = producer.filter(|_| source.is_some() || own.signatures.target.is_distinctive());
    let expected_error = match producer {
        Some(producer) => context.get_noise(producer),
        None => estimate_source_error(context, &call.info, tensor, difference),
    };
    let mut bound = context.compute_bound(pair, expected_error, context.accumulated.coarsest_dtype);
    if source.is_some() && difference.is_float() {
        bound = bound.max(compute_restructured_bound(expected_error));
    }
    let is_unexplained = difference.has_shape_mismatch()
        || difference.error.exceeds(bound)
        || (context.has_tolerance && !context.accumulated.has_diverged());
    if producer.is_none() && may_be_undumped_result(context, tensor, &own) {
        source = if is_unexplained {
            context.differing.guess_source(&own, true)
        } else {
            context.differing.guess_source_of_small_error(difference)
        };
    } else if !is_unexplained {
        source = None;
    }
    if let Some(source) = source {
        return add_differing_input(context, pair, source, inputs);
    }
    let mut classification = PairClassification::default();
    if is_unexplained {
        classification.verdict =
            context.find_trivial_verdict(difference).unwrap_or(PairVerdict::Differs);
        classification.is_external = producer.is_none();
        let is_moved = producer.is_some() || is_read_elsewhere(context, call, &own, expected_error);
        inputs.is_rewired |= is_moved || difference.has_shape_mismatch();
        inputs.has_external_difference |= !is_moved && !difference.has_shape_mismatch();
        inputs.operands.push(Operand::new(&own, difference.error.min(expected_error)));
    } else {
        context.differing.record_agreeing_input(context.step.links, tensor, difference);
        classification.verdict = context.classify_accepted(difference);
        inputs.has_propagated_difference |= classification.verdict == PairVerdict::Propagated;
        // The bound on statistics is wide only because they have few digits, so it is not passed on.
        let max_error = if difference.is_by_values() {
            bound.map(|bound| bound * ACCEPTED_BOUND_FRACTION)
        } else {
            expected_error
        };
        inputs.operands.push(Operand::new(difference, difference.error.min(max_error)));
    }
    if !difference.has_shape_mismatch() {
        classification.error_bound = context.get_reported_bound(bound);
    }
    classification
}

/// Whether a call that is not in the dump may have computed `tensor`, which has no producer.
fn may_be_undumped_result(
    context: &StepContext<'_>,
    tensor: Tensor<'_>,
    own: &TensorDifference,
) -> bool {
    if own.get_element_count() <= 1
        || context.differing.nodes.is_empty()
        || is_parameter_or_constant(tensor.call())
    {
        return false;
    }
    match find_declared_source(context, tensor) {
        Some(source) => matches!(source, LinkSource::Undumped { .. }),
        None => {
            context.step.matching.get_info(Side::Target, tensor.call().id()).is_hooked
                || tensor.call().outputs().next().is_none()
        }
    }
}

/// Whether the reference's call reads the elements of `own` too: in another slot, as the factors
/// of a commuted product are, or in another order.
fn is_read_elsewhere(
    context: &StepContext<'_>,
    call: &CallPair,
    own: &TensorDifference,
    noise: RelativeError,
) -> bool {
    own.get_element_count() > 1
        && context.graphs.reference.get_call(call.ids.reference).inputs().any(|input| {
            let signature = context.step.matching.load_signature(Side::Reference, input.id());
            let distance = own.signatures.target.compute_distance(signature);
            distance <= noise.l2.min(IMPLEMENTATION_ERROR) + f64::from(f32::EPSILON)
        })
}

fn find_declared_source(context: &StepContext<'_>, tensor: Tensor<'_>) -> Option<LinkSource> {
    let dataflow = find_declared_dataflow(context.graphs.target, tensor.call().id())?;
    Some(dataflow.find_input(tensor)?.source)
}

/// Returns the expected error of a tensor that no compared call produced.
fn estimate_source_error(
    context: &StepContext<'_>,
    info: &CallInfo,
    tensor: Tensor<'_>,
    difference: &TensorDifference,
) -> RelativeError {
    let (call, accumulated) = (tensor.call(), &context.accumulated);
    let is_index = !difference.is_float() && !accumulated.has_diverged();
    if is_index || context.is_batch(difference) {
        return RelativeError::ZERO;
    }
    let element_count = difference.get_element_count();
    let weight_error = context.estimate_weight_error(difference);
    let neighbor_error =
        accumulated.get_level().max(accumulated.get_error_by_size(element_count)).max(weight_error);
    if is_parameter_or_constant(call) {
        // An adaptive optimizer may have written any saved value but a scalar.
        return if element_count == 1 {
            weight_error
        } else {
            include_threshold_crossings(neighbor_error)
        };
    }
    let has_outputs = call.outputs().next().is_some();
    // In the first iteration, such an input is equally likely to be a weight or the batch.
    let may_be_undumped_output = !has_outputs && context.previous.iteration.is_some();
    match find_declared_source(context, tensor) {
        Some(LinkSource::Batch { .. } | LinkSource::Constant) => RelativeError::ZERO,
        _ if context.undumped.may_be_redundant_bias(info, tensor.slot, difference, accumulated) => {
            difference.error
        }
        Some(LinkSource::State { writer: None, .. }) => weight_error,
        None if context.undumped.has_all_kernels => weight_error,
        Some(LinkSource::Undumped { .. }) => {
            propagate_through_undumped_calls(neighbor_error, accumulated)
        }
        _ if info.is_after_forward_pass() || may_be_undumped_output => {
            propagate_through_undumped_calls(neighbor_error, accumulated)
        }
        _ => neighbor_error,
    }
}
