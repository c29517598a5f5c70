//! The error that calls outside the dump may have accumulated from rounding.
//!
//! A dump may skip iterations, or contain only some operators or only inputs. The more it omits,
//! the more a tensor may differ before that proves a fault.

use super::accumulated_error::AccumulatedError;
use super::error_bound::{GROWTH_FACTOR, compute_crossing_error};
use super::matched_step::MatchedStep;
use crate::compare::calls::{CallInfo, GraphPair, classify_parameter};
use crate::compare::matching::CallPair;
use crate::compare::measurement::{RelativeError, TensorDifference};
use crate::compare::precision::{MATERIAL_ERROR, get_epsilon};
use crate::compare::sides::Side;
use dump_api::ComparedBy;
use dump_core::model::{CallKind, CaptureLevel, Phase};
use dump_graph::{StepGraph, VariableKind};
use dump_store::get_capture_info;

/// The factor by which the calls between two dumped ones may increase an error.
pub const UNDUMPED_GROWTH_FACTOR: f64 = 64.0;
/// The cap on the error of a weight, however many updates were not dumped.
const MAX_WEIGHT_DRIFT: f64 = 0.0375;
/// An adaptive optimizer changes an element by its learning rate, which is rarely above this.
const MAX_LEARNING_RATE: f64 = 1e-2;
/// Two tensors of rounding noise have a cosine of less than this magnitude.
const MAX_NOISE_COSINE: f64 = 0.9;

/// In a whole step, only the few calls that read nothing but the batch, weights and constants have
/// no producer.
const MIN_LINKED_FRACTION: f64 = 0.8;

/// What the dump of one step omits.
pub struct UndumpedErrorModel {
    /// The error that undumped updates may have left in the weights.
    pub weight_drift: f64,
    /// Whether the runs differed by rounding before this step, and the dump has no optimizer.
    omits_updates: bool,
    /// Whether the dump has every kernel, so that an input without a producer was not computed.
    pub has_all_kernels: bool,
}

impl UndumpedErrorModel {
    /// `accumulated` is the state after the previous step, with the dtypes of this one.
    pub fn new(step: MatchedStep<'_>, accumulated: &AccumulatedError) -> Self {
        let (graphs, pairs) = (step.matching.graphs, step.pairs);
        let level = accumulated.get_level();
        let omits_updates =
            level.l2 > 0.0 && !pairs.iter().rev().any(|pair| shows_update(graphs.target, pair));
        let update_error = if omits_updates { amplify_error(level).l2 } else { 0.0 };
        let error_per_iteration = level.l2 + estimate_rounding(accumulated);
        let skipped_error =
            f64::from(count_skipped_iterations(graphs, accumulated)) * error_per_iteration;
        Self {
            weight_drift: skipped_error.max(update_error).min(MAX_WEIGHT_DRIFT),
            omits_updates,
            has_all_kernels: has_all_kernels(step),
        }
    }

    /// Whether the input in `slot` may be a redundant bias, or the gradient of one.
    ///
    /// The loss does not depend on the bias of an attention key, or on one before a normalization.
    /// Its gradient is only rounding noise, which an adaptive optimizer scales to full steps.
    pub fn may_be_redundant_bias(
        &self,
        info: &CallInfo,
        slot: u32,
        difference: &TensorDifference,
        accumulated: &AccumulatedError,
    ) -> bool {
        let is_candidate = difference.shapes.target.as_ref().is_some_and(|shape| shape.len() == 1)
            && difference.signatures.iter().all(|signature| signature.is_known_nonzero())
            && difference.get_element_count() > 1
            && difference.error.l2.is_finite();
        if !is_candidate {
            return false;
        }
        if info.is_after_forward_pass() {
            return is_noise_gradient(difference, accumulated);
        }
        let update_count = f64::from(accumulated.iteration.unwrap_or(0));
        self.omits_updates
            && slot > 0
            && difference.compute_rms() <= MAX_LEARNING_RATE * update_count
    }
}

/// Whether the step of `graph` omits kernels, and has no graph file that declares their dtypes.
pub fn may_hide_dtypes(graph: &StepGraph<'_>) -> bool {
    let step = graph.step();
    let mut kernels = step.table.calls().filter(|&call| {
        call.kind() == CallKind::Operator && get_capture_info(call).level == CaptureLevel::Kernel
    });
    let structure = graph.structure();
    if kernels.clone().next().is_none() || kernels.clone().any(|call| structure.has_node(call)) {
        return false;
    }
    let config = step.run.read_stored_config().parse_dump_config();
    config.is_some_and(|config| config.selects_some_kernels())
        || kernels.all(|call| CallInfo::new(call).is_after_forward_pass())
}

/// A dump of selected operators has few that read each other's results, or has no forward pass.
fn has_all_kernels(step: MatchedStep<'_>) -> bool {
    let graph = step.matching.graphs.target;
    let (mut operator_count, mut linked_count, mut has_forward_pass) = (0, 0, false);
    for call in graph.step().table.calls().filter(|call| call.kind() == CallKind::Operator) {
        if !step.matching.is_included(Side::Target, call.id())
            || step.matching.get_info(Side::Target, call.id()).is_hooked
        {
            return false;
        }
        operator_count += 1;
        linked_count +=
            u32::from(call.inputs().any(|input| step.links.find_producer(input.id()).is_some()));
        has_forward_pass |= step.links.is_forward(call.id());
    }
    has_forward_pass && f64::from(linked_count) >= MIN_LINKED_FRACTION * f64::from(operator_count)
}

fn shows_update(graph: &StepGraph<'_>, pair: &CallPair) -> bool {
    // A step counter or a learning rate is no evidence about the weights.
    if pair.iter_differences().all(|difference| difference.get_element_count() <= 1) {
        return false;
    }
    match classify_parameter(graph.get_call(pair.ids.target)) {
        Some(kind) => kind != VariableKind::Batch,
        None => graph.structure().get_phase(pair.ids.target) == Some(Phase::Optimizer),
    }
}

fn count_skipped_iterations(graphs: GraphPair<'_>, accumulated: &AccumulatedError) -> u32 {
    let iterations = graphs.map(|graph| graph.step().id.iteration);
    // The updates between two different iterations are a real difference.
    if !iterations.are_equal() {
        return 0;
    }
    let expected = accumulated.iteration.map_or(0, |previous| previous.saturating_add(1));
    iterations.target.unwrap_or(0).saturating_sub(expected)
}

fn is_noise_gradient(difference: &TensorDifference, accumulated: &AccumulatedError) -> bool {
    let cosine = if difference.is_by_values() { difference.totals.cosine() } else { None };
    // Without a cosine, noise is indistinguishable from a scaled gradient, so the bound is tighter.
    let dtype = if cosine.is_some() { accumulated.coarsest_dtype } else { None };
    let rounding = GROWTH_FACTOR * get_epsilon(dtype, ComparedBy::Values);
    let neighbor_rms =
        accumulated.recent_outputs.iter().map(|operand| operand.rms).reduce(f64::max);
    difference.error.l2 > MATERIAL_ERROR
        && cosine.is_none_or(|cosine| cosine.abs() < MAX_NOISE_COSINE)
        && difference.compute_rms() <= rounding * neighbor_rms.unwrap_or(1.0)
}

/// Returns the input error for which the base bound grows by one epsilon of the coarsest dtype.
fn estimate_rounding(accumulated: &AccumulatedError) -> f64 {
    get_epsilon(accumulated.coarsest_dtype, ComparedBy::Values) / GROWTH_FACTOR
}

/// Raises `error` so that the base bound covers elements that crossed a threshold.
pub fn include_threshold_crossings(error: RelativeError) -> RelativeError {
    error.max(compute_crossing_error(error.l2).map(|crossing| crossing / GROWTH_FACTOR))
}

fn amplify_error(error: RelativeError) -> RelativeError {
    include_threshold_crossings(error).min(error.map(|error| UNDUMPED_GROWTH_FACTOR * error))
}

/// Returns the error of a tensor that undumped calls computed from tensors with `error`.
///
/// Those calls add rounding of their own, unless both sides were measured to compute alike.
pub fn propagate_through_undumped_calls(
    error: RelativeError,
    accumulated: &AccumulatedError,
) -> RelativeError {
    let may_round_differently =
        accumulated.has_dtype_difference || !accumulated.has_compared_result;
    let rounding = if may_round_differently { estimate_rounding(accumulated) } else { 0.0 };
    amplify_error(error.max(RelativeError::splat(rounding)))
}
