//! Compares the outputs of a recomputed call with those of its first run.

use super::comparisons::Comparisons;
use super::signature::Signature;
use super::step_signatures::{SignedTensor, StepSignatures};
use crate::rules::findings::{Counterpart, Difference};
use dump_core::DType;
use dump_core::model::{Call, CallId, CallKind, Phase, Tensor};
use dump_graph::StepGraph;
use dump_store::{compute_hash, get_capture_info};
use foldhash::HashMap;
use itertools::Itertools;

/// The number of earlier calls with equal inputs that are candidates for the first run. It keeps
/// the time linear if a loop repeats one call, and exceeds the micro-batches that are in flight.
const MAX_CANDIDATES: usize = 256;

/// Records the first mismatch of each recomputed block. The later ones follow from it.
pub fn compare_recomputed_calls(step: &StepSignatures<'_>, comparisons: &mut Comparisons) {
    let graph = step.graph;
    let get_phase = |call: &Call<'_>| graph.structure().get_phase(*call);
    let calls = graph.step().table.calls();
    let calls = calls.filter(|call| matches!(call.kind(), CallKind::Operator | CallKind::Module));
    let calls = calls.collect_vec();
    let is_backward = |call: &Call<'_>| get_phase(call) == Some(Phase::Backward);
    let mut first_runs = HashMap::<u64, Vec<Call<'_>>>::default();
    let blocks = calls.chunk_by(|a, b| is_backward(a) == is_backward(b));
    for block in blocks.filter(|block| !is_backward(&block[0])) {
        let has_loss = ends_with_loss(block);
        let mut is_reported = false;
        for &call in block {
            let Some(key) = hash_inputs(step, call) else { continue };
            let earlier_calls = first_runs.entry(key).or_default();
            let is_marked = get_phase(&call) == Some(Phase::Recomputed);
            let is_first_run = |first: &Call<'_>| {
                is_marked
                    || (!has_loss
                        && first.id() < block[0].id()
                        && share_backward_call(graph, *first, call))
            };
            let candidates = earlier_calls.iter().rev().take(MAX_CANDIDATES).copied();
            let Some(first_run) = candidates.clone().find(is_first_run) else {
                if !is_marked {
                    earlier_calls.push(call);
                }
                continue;
            };
            comparisons.mark_checked();
            // Statistics do not identify the inputs, so any candidate with equal outputs will do.
            if !is_reported
                && candidates.clone().all(|first| compare_outputs(step, call, first).is_some())
                && let Some((tensor, difference)) = compare_outputs(step, call, first_run)
            {
                let counterpart = Counterpart::FirstRun(first_run.op_name().to_owned());
                comparisons.add_mismatch(tensor, counterpart, difference);
                is_reported = true;
            }
        }
    }
}

/// Whether `block` computes a scalar last, so that it is a forward pass of its own.
fn ends_with_loss(block: &[Call<'_>]) -> bool {
    let mut outputs = block.iter().rev().flat_map(|call| call.outputs());
    let output = outputs.find(|output| output.dtype.is_some_and(DType::is_float));
    output.is_some_and(|output| output.element_count() == Some(1) && output.requires_grad)
}

/// Whether only one of two runs is differentiated, and that happens after both. A repeated
/// micro-batch has two backward calls, and an evaluation follows the only one.
fn share_backward_call(graph: &StepGraph<'_>, first: Call<'_>, second: Call<'_>) -> bool {
    let find_backward = |call: CallId| graph.structure().iter_backward_calls(call).next();
    let backward_call = find_backward(first.id()).xor(find_backward(second.id()));
    get_capture_info(second).is_hooked() && backward_call > Some(second.id())
}

/// Hashes the callee, the arguments and the inputs of `call`. Returns `None` if the inputs are too
/// common to identify it, or if the result depends on more than them.
fn hash_inputs(step: &StepSignatures<'_>, call: Call<'_>) -> Option<u64> {
    let traits = step.graph.get_traits(call.id());
    let inputs = call.inputs().map(|input| (input.slot, input.shape, step.get_signature(input)));
    let inputs = inputs.collect_vec();
    let is_identifying = |signature: Signature| {
        signature.is_distinctive() || (!signature.has_statistics() && signature.checksum.is_some())
    };
    if traits.receives_data() || !inputs.iter().any(|input| is_identifying(input.2)) {
        return None;
    }
    let callee = match get_capture_info(call).invocation {
        Some(invocation) => (invocation.namespace, invocation.callee),
        None => (call.op_type(), step.graph.structure().get_scope(call)),
    };
    Some(compute_hash((callee, call.arguments(), inputs)))
}

/// Returns the first output of `call` that differs from that of `first_run` beyond rounding.
fn compare_outputs(
    step: &StepSignatures<'_>,
    call: Call<'_>,
    first_run: Call<'_>,
) -> Option<(SignedTensor, Difference)> {
    let access = step.graph.get_traits(call.id()).access;
    let get_port = |tensor: Tensor<'_>| (tensor.slot, tensor.item, tensor.shape);
    let mut pairs = call.outputs().zip(first_run.outputs());
    pairs.find_map(|(output, first_output)| {
        if get_port(output) != get_port(first_output)
            || output.is_padded
            || access.is_output_uninitialized(output.slot)
        {
            return None;
        }
        let (signature, expected) = (step.get_signature(output), step.get_signature(first_output));
        let difference = if signature.has_statistics() {
            signature.compare_statistics(expected, get_rounding_error(output))?
        } else {
            signature.find_difference(expected)?
        };
        let rank = step.graph.step().id.rank;
        Some((SignedTensor { rank, key: output.key(), signature }, difference))
    })
}

/// Kernels with atomic sums, and the fused paths of inference, do not reproduce the last bits. Half
/// of the significand is far more than they lose, and far less than another random mask changes.
fn get_rounding_error(tensor: Tensor<'_>) -> f64 {
    let limits = tensor.declared_dtype.or(tensor.dtype).and_then(DType::get_float_limits);
    limits.map_or(0.0, |limits| (limits.epsilon / 2.0).sqrt())
}
