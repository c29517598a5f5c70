//! Finds where a weight or other state became non-finite.

use super::guesses::{ProducerFilter, guess_producers};
use super::predecessors::{OriginCandidate, OriginKind};
use super::search::PredecessorSearch;
use crate::diagnosis::findings::Confidence;
use crate::diagnosis::steps::graph_queries::{
    get_element_count, has_kind, has_outputs, is_hooked, is_saved_value, iter_calls,
};
use crate::diagnosis::steps::{NonFiniteGraph, NonFinitePattern, TraceLocation};
use dump_core::model::{CallId, TensorId};
use dump_graph::{VariableId, compute_fingerprint, masks};
use dump_ops::{InputRole, OperatorKind};
use dump_store::Result;

/// Traces the copy of the variable `id` that was saved at the end of the step.
pub fn trace_saved_variable(search: &mut PredecessorSearch<'_, '_>, id: VariableId) -> Result<()> {
    let (graph, TraceLocation { step, tensor, .. }) = (search.graph, search.location);
    let variable = graph.dataflow().get_variable(id);
    if let Some(&writer) = variable.writers.last() {
        search.follow_writer(writer, tensor, Confidence::Certain, "state_writer");
        return Ok(());
    }
    let non_finite = search.get_traced_values();
    let has_previous_step = search.execution.find_previous_step(step).is_some();
    if non_finite.nan || (has_previous_step && search.is_anomalous(tensor)) {
        if let Some(update) = find_update_of_same_size(graph, tensor) {
            search.follow_writer(update, tensor, Confidence::Guessed, "update_of_same_size");
            return Ok(());
        }
        if graph.is_computation_healthy() {
            let weight_name = Some(variable.name.clone());
            let kind = OriginKind::UndumpedUpdate { weight_name, since: step };
            search.propose_origin(OriginCandidate::new(kind), "only_state_is_non_finite");
            return Ok(());
        }
    }
    trace_initial_state(search, Some(id), tensor, None)?;
    guess_producers(search, non_finite, ProducerFilter::Unread);
    Ok(())
}

/// Returns an optimizer call with unknown inputs whose output has the size of `weight`.
fn find_update_of_same_size(graph: &NonFiniteGraph<'_>, weight: TensorId) -> Option<CallId> {
    let element_count = get_element_count(graph, weight);
    iter_calls(graph).find(|&call| {
        has_kind(graph, call, OperatorKind::Optimizer)
            && graph.dataflow().get_inputs(call).is_empty()
            && (graph.get_call(call).outputs().next())
                .is_some_and(|output| output.element_count() == element_count)
    })
}

/// Traces `value`, which shows that `variable` was non-finite at the start of the step.
/// `own_input` is the traced call's input that read it.
pub fn trace_initial_state(
    search: &mut PredecessorSearch<'_, '_>,
    variable: Option<VariableId>,
    value: TensorId,
    own_input: Option<TensorId>,
) -> Result<()> {
    let graph = search.graph;
    if !graph.get_non_finite(value).nan
        && (!search.has_nan_sink || masks::is_additive_mask(graph.get_tensor(value)))
    {
        search.mark_mask("infinite_bound_in_state");
        return Ok(());
    }
    if follow_previous_iteration(search, value)? || follow_previous_update(search, value)? {
        return Ok(());
    }
    let weight_name = variable.map(|id| graph.dataflow().get_variable(id).name.clone());
    let kind = match search.execution.find_previous_step(search.location.step) {
        Some(previous_step) => OriginKind::UndumpedUpdate { weight_name, since: previous_step.id },
        None => OriginKind::EarlierIteration { weight_name },
    };
    search.propose_origin(OriginCandidate::new(kind).with_input(own_input), "initial_state");
    Ok(())
}

/// Continues at the last call of the previous step that produced a tensor equal to `value`.
/// Returns whether there is one.
pub fn follow_previous_iteration(
    search: &mut PredecessorSearch<'_, '_>,
    value: TensorId,
) -> Result<bool> {
    if let Some(previous_step) = search.execution.find_previous_step(search.location.step)
        && NonFinitePattern::from_step(previous_step).is_some()
        && let Some(fingerprint) = compute_fingerprint(search.graph.get_tensor(value))
    {
        let previous_graph = search.execution.load_graph(previous_step.id)?;
        // A saved variable does not show which call wrote it.
        let product = previous_graph.products().iter().rfind(|&&tensor| {
            !is_saved_value(&previous_graph, previous_graph.get_owner(tensor))
                && compute_fingerprint(previous_graph.get_tensor(tensor)) == Some(fingerprint)
        });
        if let Some(&product) = product {
            let location = TraceLocation::from_tensor(&previous_graph, product);
            search.follow_location(location, Confidence::Guessed, "previous_iteration");
            return Ok(true);
        }
    }
    Ok(false)
}

/// Continues at a hooked optimizer of the preceding iteration that returns nothing, and that was
/// given a weight of the shape of `weight`. Its record is from before the update, so its result
/// first shows in this iteration. Returns whether there is one.
fn follow_previous_update(
    search: &mut PredecessorSearch<'_, '_>,
    weight: TensorId,
) -> Result<bool> {
    let step = search.location.step;
    let Some(previous_step) = search.execution.find_previous_step(step) else { return Ok(false) };
    if previous_step.id.iteration.map(|iteration| iteration + 1) != step.iteration
        || !is_hooked(search.graph, search.location.call)
    {
        return Ok(false);
    }
    let (graph, shape) =
        (search.execution.load_graph(previous_step.id)?, search.graph.get_tensor(weight).shape());
    let updates = iter_calls(&graph).filter(|&call| {
        has_kind(&graph, call, OperatorKind::Optimizer) && !has_outputs(&graph, call)
    });
    let mut weights = updates.flat_map(|call| {
        let slot = graph.get_operator(call).find_input_slot(InputRole::Weight);
        graph.get_call(call).inputs().filter(move |input| Some(input.slot) == slot)
    });
    let Some(input) = weights.find(|input| input.shape() == shape) else { return Ok(false) };
    let location = TraceLocation::from_tensor(&graph, input.id());
    search.follow_location(location, Confidence::Guessed, "update_without_outputs");
    Ok(true)
}
