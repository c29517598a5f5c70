//! Decides whether a step that is smaller than a peer step is partial, or only ran differently.

use dump_core::model::{Call, CallKind, Io, Phase, Tensor};
use dump_graph::StepGraph;
use dump_store::get_capture_info;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

/// Two lists count as nearly the same if this percentage of one is in the other. The margin allows
/// for empty tensors, which have no file, and for a few inserted calls.
const NEARLY_ALL_PERCENTAGE: usize = 90;

/// What the other steps of its rank say about the end of a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StepPosition {
    /// The job may have stopped during the step.
    Last,
    /// The job went on after the step.
    Inner,
    /// An earlier step has the same size.
    Repeated,
}

/// Whether `step` lacks tensors that `graph` has in `peer`, another iteration of the same rank.
pub(super) fn lacks_tensors_of_iteration(
    step: &StepGraph<'_>,
    peer: &StepGraph<'_>,
    graph: Option<u32>,
    position: StepPosition,
) -> bool {
    if is_hooked(peer) {
        return ends_early(step, peer, position);
    }
    let peer_tensors = list_tensors(peer, |call| call.graph() == graph);
    let tensors = list_tensors(step, |call| call.graph() == graph);
    let Some(missing) = subtract_tensors(&peer_tensors, &tensors) else { return false };
    let is_partial = !missing.is_empty() && !may_be_empty(peer, &peer_tensors, &missing);
    tracing::debug!(criterion = "other_iteration", step = ?step.step().id, is_partial, "shortfall");
    is_partial
}

/// Whether `step` has a proper part of the kernels' tensors of `peer`, which another rank ran.
pub(super) fn lacks_tensors_of_rank(step: &StepGraph<'_>, peer: &StepGraph<'_>) -> bool {
    let peer_tensors = list_tensors(peer, |_| true);
    !is_hooked(peer)
        && subtract_tensors(&peer_tensors, &list_tensors(step, |_| true)).is_some_and(|missing| {
            !is_nearly_all(peer_tensors.len() - missing.len(), peer_tensors.len())
        })
}

/// Whether the calls of `step` are the beginning of those of `peer`.
pub(super) fn ends_early(
    step: &StepGraph<'_>,
    peer: &StepGraph<'_>,
    position: StepPosition,
) -> bool {
    let (calls, peer_calls) = (list_distinct_calls(step), list_distinct_calls(peer));
    let peer_indices: HashMap<&str, usize> =
        peer_calls.iter().enumerate().map(|(index, call)| (call.op_name(), index)).collect();
    let common = calls.iter().filter_map(|call| peer_indices.get(call.op_name())).collect_vec();
    let Some(&&last_index) = common.iter().max() else { return false };
    let (head, tail) = peer_calls.split_at(last_index + 1);
    // Independent kernels run in any order, so the beginning of a short step can have holes.
    let is_prefix = is_nearly_all(common.len(), calls.len())
        && !tail.is_empty()
        && (is_nearly_all(common.len(), head.len()) || head.len() <= tail.len());
    if !is_prefix {
        return false;
    }
    let is_partial = if is_hooked(peer) {
        !is_eager_end(step, peer, head, tail, position)
    } else {
        // Array files without timestamps are in order of name, which shows nothing. Removing a
        // kernel renumbers the later ones of its type, so that the last appears to be missing.
        head[0].timestamp_us().is_some()
            && tail.iter().any(|call| call.op_type() != head[last_index].op_type())
    };
    tracing::debug!(criterion = "prefix", step = ?step.step().id, is_partial, "shortfall");
    is_partial
}

/// Whether a training script may end `step` after the calls `head` of `peer`, omitting `tail`.
fn is_eager_end(
    step: &StepGraph<'_>,
    peer: &StepGraph<'_>,
    head: &[Call<'_>],
    tail: &[Call<'_>],
    position: StepPosition,
) -> bool {
    let has_phase = |calls: &[Call<'_>], phase: Phase| {
        calls.iter().any(|&call| peer.structure().get_phase(call) == Some(phase))
    };
    let (head_end, tail_start) = (&head[head.len() - 1..], &tail[..1]);
    if position == StepPosition::Repeated {
        true
    } else if has_phase(tail, Phase::Backward) {
        // An evaluation step, or a step with fewer micro-batches, ends between two passes.
        let is_between_passes =
            has_phase(head_end, Phase::Backward) != has_phase(tail_start, Phase::Backward);
        (position == StepPosition::Inner && is_between_passes)
            || (runs_without_autograd(step, head) && !continues_forward_pass(peer, tail))
    } else if has_phase(head, Phase::Backward) {
        let count_non_finite = |graph: &StepGraph<'_>| {
            let counts = graph.step().info.counts;
            counts.nan + counts.inf
        };
        // Gradient accumulation and a loss scaler omit the update, and logging follows it.
        position == StepPosition::Inner
            || count_non_finite(step) > count_non_finite(peer)
            || (has_phase(head, Phase::Optimizer) && !has_phase(tail, Phase::Optimizer))
    } else {
        // Inference repeats the model a varying number of times.
        head_end[0].op_type() == tail[tail.len() - 1].op_type()
    }
}

/// Whether `step` has an untracked result for the last of the peer's calls `head` that autograd
/// tracked, so that no backward pass can follow.
fn runs_without_autograd(step: &StepGraph<'_>, head: &[Call<'_>]) -> bool {
    let is_tracked = |call: Call<'_>| call.outputs().any(|output| output.requires_grad);
    let calls: HashMap<&str, Call<'_>> =
        step.step().table.calls().map(|call| (call.op_name(), call)).collect();
    let mut tracked_calls = head.iter().rev().filter(|&&call| is_tracked(call));
    tracked_calls.find_map(|call| calls.get(call.op_name())).is_some_and(|&call| !is_tracked(call))
}

/// Whether `tail` reads a weight before its first backward call. A loss reads none.
fn continues_forward_pass(peer: &StepGraph<'_>, tail: &[Call<'_>]) -> bool {
    let is_forward = |call: &&Call<'_>| peer.structure().get_phase(**call) != Some(Phase::Backward);
    tail.iter().take_while(is_forward).any(|&call| {
        let has_parameters = call.inputs().any(|input| input.requires_grad && input.arg.is_some());
        peer.get_operator(call.id()).function().is_contraction()
            || (call.kind() == CallKind::Module && has_parameters)
    })
}

/// Whether the absence of `missing` from another run of the graph of `peer_tensors` is explained by
/// tensors without elements, which have no file.
fn may_be_empty(peer: &StepGraph<'_>, peer_tensors: &[Tensor<'_>], missing: &[Tensor<'_>]) -> bool {
    let get_last_id = |tensors: &[Tensor<'_>]| tensors.last().map(|tensor| tensor.id());
    if get_last_id(missing) == get_last_id(peer_tensors) {
        return false;
    }
    let is_kernel_output =
        |tensor: &&Tensor<'_>| tensor.io == Io::Output && tensor.kind == CallKind::Operator;
    let outputs = missing.iter().filter(is_kernel_output).collect_vec();
    let is_small_part = is_nearly_all(peer_tensors.len() - missing.len(), peer_tensors.len());
    if outputs.is_empty() {
        // An empty input is some kernel's empty output, which only a dump of inputs would not show.
        let has_outputs = peer_tensors.iter().any(|tensor| is_kernel_output(&tensor));
        return is_small_part && !has_outputs && missing[0].io == Io::Input;
    }
    outputs.iter().all(|output| match peer.structure().get_node(output.call()) {
        Some(matched) if matched.graph.has_edges => matched.node.output.shape.is_none(),
        _ => is_small_part,
    })
}

/// Returns the items of `all` that `part` lacks, or `None` if `part` has others.
fn subtract_tensors<'a>(all: &[Tensor<'a>], part: &[Tensor<'_>]) -> Option<Vec<Tensor<'a>>> {
    let names: HashSet<_> = part.iter().copied().map(get_tensor_name).collect();
    let mut missing = all.to_vec();
    missing.retain(|&tensor| !names.contains(&get_tensor_name(tensor)));
    if all.len() - missing.len() == names.len() { Some(missing) } else { None }
}

/// Lists the tensors of the selected calls. The repetitions of a loop are omitted.
fn list_tensors<'a>(
    step: &'a StepGraph<'_>,
    is_selected: impl Fn(Call<'_>) -> bool,
) -> Vec<Tensor<'a>> {
    let calls = step.step().table.calls().filter(|&call| is_selected(call));
    calls.flat_map(Call::tensors).unique_by(|&tensor| get_tensor_name(tensor)).collect()
}

/// Identifies a tensor in any iteration, and in any repetition of a loop.
fn get_tensor_name(tensor: Tensor<'_>) -> (&str, &str, Io, u32, Option<&str>) {
    let call = tensor.call();
    (call.op_type(), call.op_name(), tensor.io, tensor.slot, tensor.item())
}

/// Lists the first call of each name. Parameters are omitted, since only some backends save them.
fn list_distinct_calls<'a>(step: &'a StepGraph<'_>) -> Vec<Call<'a>> {
    let calls = step.step().table.calls().filter(|call| call.kind() != CallKind::Parameter);
    calls.unique_by(|call| call.op_name()).collect()
}

fn is_hooked(step: &StepGraph<'_>) -> bool {
    step.step().table.calls().next().is_some_and(|call| get_capture_info(call).is_hooked())
}

fn is_nearly_all(count: usize, total_count: usize) -> bool {
    count * 100 >= total_count * NEARLY_ALL_PERCENTAGE
}
