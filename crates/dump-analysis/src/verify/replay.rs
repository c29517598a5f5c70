//! Replays one call, and decides its verdict.

use super::explanation::explain_mismatch;
use super::findings::{CallVerdict, CheckedResult};
use super::fusion::plan_fused_kernel;
use super::reading::TensorArrays;
use super::recording::{Recorder, list_members};
use super::steps::StepCache;
use super::subgraph_arguments::{Assignment, assign_arguments};
use crate::coverage::{Coverage, StepSelection};
use dump_core::model::{Call, CallId, CallKind, CaptureLevel, TensorId};
use dump_graph::StepGraph;
use dump_ops::replay::{
    Bounded, Certainty, Plan, Unsupported, Value, check_result, find_setting_name, probe_plan,
    recompute_result,
};
use dump_ops::{Function, OperatorKind};
use dump_store::{Result, TaskContext, compute_hash, get_capture_info};
use std::ops::Range;

/// A wrong assumption spoils most of a result. At most one wrong element in this many is a fault.
const ISOLATED_FAULT_RATIO: usize = 100;
/// A single wrong element is a fault if at least this many are not 0.
const MIN_CONFIRMING_COUNT: usize = 8;

/// Recomputes `call` from its dumped inputs, and compares its results. A large product is screened
/// unless `is_full`. It fails only if a file cannot be read or the task is cancelled.
pub fn verify_call(
    graph: &StepGraph<'_>,
    call: CallId,
    is_full: bool,
    task: &TaskContext,
) -> Result<CallVerdict> {
    let step = graph.step();
    if let Some(scaling) = step.get_scaling() {
        let original = StepGraph::new(graph.store(), scaling.original.clone());
        return verify_call(&original, call, is_full, task);
    }
    // No kernel computed a merged result: its terms were rounded separately, with other arguments.
    if step.is_merged() {
        return Ok(CallVerdict::Unsupported(Unsupported::UnknownVariant));
    }
    let verdict =
        decide_verdict(graph, &StepCache::new(graph.store(), &step.run, task), call, is_full)?;
    let selection = StepSelection {
        execution: step.id.execution,
        rank: Some(step.id.rank),
        iteration: step.id.iteration,
    };
    if matches!(verdict, CallVerdict::Mismatched(_))
        && Coverage::compute_selection(graph.store(), &step.run, selection, task)?.is_sampled()
    {
        return Ok(CallVerdict::Unsupported(Unsupported::MissingResult));
    }
    Ok(verdict)
}

/// Recomputes the elements `range` of the result `tensor`, in row-major order. Each bound is the
/// widest that a correct kernel needs, and is infinite where the inputs do not determine the value.
pub fn recompute_tensor(
    graph: &StepGraph<'_>,
    tensor: TensorId,
    range: Range<usize>,
    task: &TaskContext,
) -> Result<Result<Vec<Bounded>, Unsupported>> {
    let (steps, arrays) = (
        StepCache::new(graph.store(), &graph.step().run, task),
        TensorArrays::new(graph.store(), task),
    );
    let elements = plan_replay(graph, &steps, &arrays, graph.get_owner(tensor))?.and_then(|plan| {
        let mut expectations = plan.expectations.iter();
        let expectation = expectations
            .find(|other| arrays.identify(&other.dumped).is_some_and(|(id, _)| id == tensor));
        recompute_result(&plan, expectation.ok_or(Unsupported::MissingResult)?, range)
            .map_err(|_| Unsupported::MissingResult)
    });
    arrays.check_reads()?;
    Ok(elements)
}

/// Returns the name of the positional argument `slot` of `call`, if its reference kernel has one.
pub(crate) fn find_argument_name(
    graph: &StepGraph<'_>,
    call: CallId,
    slot: u32,
    task: &TaskContext,
) -> Option<&'static str> {
    let (store, certainty) = (graph.store(), Certainty::Certain);
    let mut recorder = Recorder {
        graph,
        steps: &StepCache::new(store, &graph.step().run, task),
        arrays: &TensorArrays::new(store, task),
        assignment: &Assignment { inputs: Vec::new(), certainty },
        uses_node: true,
        certainty,
    };
    let record = recorder.record_call(graph.get_call(call)).ok()?;
    find_setting_name(graph.get_operator(call), &record, slot as usize)
}

/// Whether `call` computes a tensor from its arguments, and so counts toward the verified share.
pub(super) fn is_computing_call(graph: &StepGraph<'_>, call: Call<'_>) -> bool {
    if call.kind() != CallKind::Operator
        || matches!(
            get_capture_info(call).level,
            CaptureLevel::CompiledFunction | CaptureLevel::Monitor
        )
    {
        return false;
    }
    let (operator, access) = (graph.get_operator(call.id()), graph.get_traits(call.id()).access);
    match operator.kind() {
        OperatorKind::Send | OperatorKind::Batch => false,
        _ if is_backward_of_skipped_cast(graph, call) => false,
        OperatorKind::Fill if !operator.has_reference_kernel(call.op_type()) => false,
        _ => {
            call.outputs().any(|output| output.element_count() != Some(0))
                || call.inputs().any(|input| access.writes_input(input.slot))
        }
    }
}

/// A cast to the dtype of its input returns that input, so its backward record repeats the record
/// of the input's producer.
fn is_backward_of_skipped_cast(graph: &StepGraph<'_>, call: Call<'_>) -> bool {
    graph.get_operator(call.id()).function() == Function::Cast
        && get_capture_info(call).is_backward_hook()
        && graph.structure().get_forward_call(call).is_some_and(|forward| {
            let forward = graph.get_call(forward);
            let mut pairs = forward.inputs().zip(forward.outputs());
            pairs.next().is_some_and(|(input, output)| input.dtype == output.dtype)
        })
}

pub(super) fn decide_verdict<'a>(
    graph: &StepGraph<'a>,
    steps: &StepCache<'a>,
    call: CallId,
    is_full: bool,
) -> Result<CallVerdict> {
    let (results, certainty) = match check_call(graph, steps, call, is_full)? {
        Ok(checked) => checked,
        Err(reason) => return Ok(CallVerdict::Unsupported(reason)),
    };
    if !results.iter().any(is_wrong) {
        if results.iter().any(|result| result.check.is_sampled) {
            return Ok(CallVerdict::Unsupported(Unsupported::Sampled));
        }
        return Ok(CallVerdict::Verified(results));
    }
    let wrong: Vec<CheckedResult> = results.into_iter().filter(is_wrong).collect();
    let is_fault = !has_altered_input(graph, call)
        && !may_have_stale_shape(graph, call)
        && match certainty {
            Certainty::Certain => true,
            Certainty::Assumed => {
                wrong.iter().all(is_isolated) || is_verified_on_peer(graph, steps, call)?
            }
            Certainty::Guessed => false,
        };
    tracing::debug!(call = graph.get_call(call).op_name(), step = %graph.step().id, ?certainty, is_fault, worst = ?wrong[0].check.deviation.worst_element, "a result exceeds its bound");
    if !is_fault {
        return Ok(CallVerdict::Unsupported(Unsupported::UnknownVariant));
    }
    let explained = wrong.into_iter().map(|result| explain_mismatch(graph, steps, result));
    Ok(CallVerdict::Mismatched(explained.collect::<Result<_>>()?))
}

fn is_wrong(result: &CheckedResult) -> bool {
    result.check.deviation.wrong_count > 0
}

fn is_isolated(result: &CheckedResult) -> bool {
    let deviation = &result.check.deviation;
    let count = deviation.count_non_zero();
    count >= MIN_CONFIRMING_COUNT && deviation.wrong_count <= (count / ISOLATED_FAULT_RATIO).max(1)
}

/// A kernel's inputs are dumped after it ran, and an output may reuse the memory of one.
fn has_altered_input(graph: &StepGraph<'_>, call: CallId) -> bool {
    graph.get_traits(call).are_inputs_saved_after_call
        && graph.dataflow().iter_read_inputs(call).any(|input| {
            input.is_altered && shares_statistics_with_output(graph, call, input.tensor)
        })
}

fn shares_statistics_with_output(
    graph: &StepGraph<'_>,
    call: CallId,
    input: Option<TensorId>,
) -> bool {
    input.is_some_and(|input| {
        graph.get_call(call).outputs().any(|output| output.stats == graph.get_tensor(input).stats)
    })
}

/// MindSpore 2.10 dumps a reshaped tensor with its old shape, and only a graph has the new one.
fn may_have_stale_shape(graph: &StepGraph<'_>, call: CallId) -> bool {
    if !graph.get_traits(call).are_inputs_saved_after_call || graph.structure().has_node(call) {
        return false;
    }
    let mut producers =
        graph.dataflow().iter_read_inputs(call).filter_map(|input| input.get_producer());
    producers.any(|output| {
        let (output, producer) = (graph.get_tensor(output), graph.get_owner(output));
        graph.get_traits(producer).has_kind(OperatorKind::View)
            && graph
                .get_call(producer)
                .inputs()
                .next()
                .is_some_and(|input| input.shape == output.shape)
    })
}

/// A collective that is right on another rank confirms the assumed group.
fn is_verified_on_peer<'a>(
    graph: &StepGraph<'a>,
    steps: &StepCache<'a>,
    call: CallId,
) -> Result<bool> {
    if !graph.get_traits(call).has_kind(OperatorKind::Collective) {
        return Ok(false);
    }
    let members = list_members(graph, steps, call)?;
    for (peer, peer_call) in
        members.iter().filter(|(peer, _)| peer.step().id != graph.step().id).take(2)
    {
        if check_call(peer, steps, *peer_call, false)?
            .is_ok_and(|(results, _)| !results.iter().any(is_wrong))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns the results of `call` that the inputs determine.
fn check_call<'a>(
    graph: &StepGraph<'a>,
    steps: &StepCache<'a>,
    call: CallId,
    is_full: bool,
) -> Result<Result<(Vec<CheckedResult>, Certainty), Unsupported>> {
    let (arrays, collective_key) =
        (TensorArrays::new(graph.store(), steps.task), compute_collective_key(graph, call));
    if let Some(plan) = collective_key.and_then(|key| plan_copy(graph, steps, &arrays, call, key))
        && let Ok(results) = check_plan(&plan, &arrays, is_full)?
        && !results.iter().any(is_wrong)
    {
        return Ok(Ok((results, Certainty::Certain)));
    }
    let plan = match plan_replay(graph, steps, &arrays, call)? {
        Ok(plan) => plan,
        Err(reason) => return arrays.check_reads().map(|()| Err(reason)),
    };
    let results = check_plan(&plan, &arrays, is_full)?;
    if let (Some(key), Ok(results), true) = (collective_key, &results, plan.is_replicated)
        && !results.iter().any(is_wrong)
    {
        let tensors = results.iter().map(|result| result.tensor).collect();
        steps.replicated_results.lock().insert(key, (graph.step().clone(), tensors));
    }
    Ok(results.map(|results| (results, plan.certainty)))
}

fn check_plan(
    plan: &Plan,
    arrays: &TensorArrays,
    is_full: bool,
) -> Result<Result<Vec<CheckedResult>, Unsupported>> {
    let mut results = Vec::new();
    for expectation in &plan.expectations {
        let Ok(check) = check_result(plan, expectation, is_full) else { break };
        if let (Some((tensor, shape)), 1..) =
            (arrays.identify(&expectation.dumped), check.deviation.decided_count)
        {
            results.push(CheckedResult { tensor, shape, check });
        }
    }
    arrays.check_reads()?;
    Ok(if results.is_empty() { Err(Unsupported::Indeterminate) } else { Ok(results) })
}

/// Returns a hash that is equal for the calls of one collective on all its ranks.
fn compute_collective_key(graph: &StepGraph<'_>, call: CallId) -> Option<u64> {
    if !graph.get_traits(call).has_kind(OperatorKind::Collective) {
        return None;
    }
    let transfer = graph.communication().find_transfer(call)?;
    Some(
        transfer
            .kernel_key
            .map_or(transfer.sequence_key, |key| compute_hash((key, &transfer.peers))),
    )
}

/// Plans the comparison of a collective's outputs with those that were verified on another rank.
fn plan_copy(
    graph: &StepGraph<'_>,
    steps: &StepCache<'_>,
    arrays: &TensorArrays,
    call: CallId,
    key: u64,
) -> Option<Plan> {
    let (step, originals) = steps.replicated_results.lock().get(&key)?.clone();
    let mut pairs = Vec::new();
    for original in originals.into_iter().map(|id| step.table.get_tensor(id)) {
        let copy = graph
            .get_call(call)
            .outputs()
            .find(|output| (output.slot, output.item()) == (original.slot, original.item()))?;
        let (Value::Tensor(copy), Value::Tensor(original)) =
            (arrays.wrap(graph.step(), copy, None), arrays.wrap(&step, original, None))
        else {
            return None;
        };
        pairs.push((copy, original));
    }
    Plan::new_copy(&pairs).ok()
}

fn plan_replay<'a>(
    graph: &StepGraph<'a>,
    steps: &StepCache<'a>,
    arrays: &TensorArrays,
    id: CallId,
) -> Result<Result<Plan, Unsupported>> {
    let call = graph.get_call(id);
    if !is_computing_call(graph, call) {
        return Ok(Err(Unsupported::NoKernel));
    }
    let reproduces = |id, assignment: &Assignment| {
        let arrays = TensorArrays::new(graph.store(), steps.task);
        let Ok(plan) = plan_with_arguments(graph, steps, &arrays, id, assignment)? else {
            return Ok(false);
        };
        let is_reproduced = probe_plan(&plan) == Ok(true)
            && check_plan(&plan, &arrays, false)?
                .is_ok_and(|results| !results.iter().any(is_wrong));
        arrays.check_reads().map(|()| is_reproduced)
    };
    plan_with_arguments(graph, steps, arrays, id, &assign_arguments(graph, call, &reproduces)?)
}

fn plan_with_arguments<'a>(
    graph: &StepGraph<'a>,
    steps: &StepCache<'a>,
    arrays: &TensorArrays,
    id: CallId,
    assignment: &Assignment,
) -> Result<Result<Plan, Unsupported>> {
    let call = graph.get_call(id);
    let forward_id = if get_capture_info(call).is_backward_hook() {
        graph.structure().get_forward_call(call)
    } else {
        Some(id)
    };
    let Some(forward_id) = forward_id else {
        return Ok(Err(Unsupported::MissingArgument("forward")));
    };
    let (forward, operator) = (graph.get_call(forward_id), graph.get_operator(forward_id));
    let node = graph.structure().get_node(call);
    let fused = node
        .and_then(|matched| Some((matched.graph, matched.graph.get_fused_kernel(matched.node)?)));
    if fused.is_none() && !operator.has_reference_kernel(forward.op_type()) {
        return Ok(Err(Unsupported::NoKernel));
    }
    let is_node_guessed = node.is_some_and(|matched| matched.is_guessed);
    // Only a graph shows whether the last terms of a sum are missing from the dump.
    let may_lack_operands = node.is_none() && operator.function() == Function::VariadicSum;
    let plan_with = |uses_node: bool| {
        let is_uncertain = uses_node && is_node_guessed || may_lack_operands;
        let certainty = if is_uncertain { Certainty::Assumed } else { Certainty::Certain };
        let mut recorder = Recorder { graph, steps, arrays, assignment, uses_node, certainty };
        let record = recorder.record_call(forward)?;
        let mut plan = if let (Some((compiled, kernel)), true) = (fused, uses_node) {
            plan_fused_kernel(compiled, kernel, &record)
        } else if forward_id == id {
            Plan::new(operator, &record)
        } else {
            let (gradients, results) = (
                recorder.wrap_tensors(graph, call.inputs()),
                recorder.wrap_tensors(graph, call.outputs()),
            );
            Plan::new_backward(operator, &record, &gradients, &results)
        };
        if let Ok(plan) = &mut plan {
            plan.certainty = plan.certainty.min(recorder.certainty);
        }
        Ok(plan)
    };
    // A node that was matched by order may be another call's, so it is the last resort.
    if is_node_guessed && let Ok(plan) = plan_with(false)? {
        return Ok(Ok(plan));
    }
    plan_with(true)
}
