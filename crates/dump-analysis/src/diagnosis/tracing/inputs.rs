//! Finds the source of one non-finite input.

use super::guesses::{MAX_SEARCH_DISTANCE, ProducerFilter, guess_producers, guess_reader};
use super::predecessors::{OriginCandidate, OriginKind};
use super::search::PredecessorSearch;
use super::variables::{follow_previous_iteration, trace_initial_state};
use crate::diagnosis::findings::Confidence;
use crate::diagnosis::steps::graph_queries::{
    has_kind, is_hooked, is_scalar, is_stale_buffer, is_weight_slot, iter_calls_before,
};
use crate::diagnosis::steps::{NonFiniteGraph, NonFiniteRead, TraceLocation};
use dump_core::Stat;
use dump_core::model::{CallId, Tensor, TensorId};
use dump_graph::{CallRole, InputLink, LinkSource, VariableId, compute_fingerprint, masks};
use dump_ops::OperatorKind;
use dump_store::Result;

pub fn trace_input(search: &mut PredecessorSearch<'_, '_>, read: NonFiniteRead<'_>) -> Result<()> {
    let (graph, NonFiniteRead { input, value }) = (search.graph, read);
    if !graph.get_non_finite(value).nan && search.is_in_baseline(value) {
        search.mark_mask("inf_in_baseline");
        return Ok(());
    }
    if is_uninitialized(graph, read) {
        search.mark_mask("uninitialized_input");
        return Ok(());
    }
    let (confidence, own_input) = (Confidence::from_link(input), get_own_input(search, input));
    let create_candidate = |kind| OriginCandidate::new(kind).with_input(own_input);
    match input.source {
        LinkSource::Output(output) if graph.get_non_finite(output).has_any() => {
            search.follow_tensor(output, confidence, "non_finite_producer");
        }
        LinkSource::Output(output) if input.is_altered => {
            let candidate = create_candidate(OriginKind::Corruption { output });
            search.propose_origin(candidate, "altered_input");
        }
        LinkSource::State { writer: Some(writer), .. }
            if !graph.get_products_of(writer).is_empty() =>
        {
            search.follow_writer(writer, value, confidence, "state_writer");
        }
        _ if masks::is_additive_mask(graph.get_tensor(value)) => search.mark_mask("additive_mask"),
        _ if is_infinite_bound(search, read) => search.mark_mask("infinite_bound"),
        LinkSource::Output(output) if is_overflowed_cast(graph, output, value) => {
            if has_finite_mask(graph.get_tensor(output))
                && graph.get_non_finite(value).is_only_neg_inf()
            {
                search.mark_mask("cast_of_finite_mask");
                return Ok(());
            }
            let candidate = create_candidate(OriginKind::UndumpedCast { output });
            search.propose_origin(candidate, "undumped_cast");
        }
        LinkSource::Constant => {
            search.propose_origin(create_candidate(OriginKind::Constant), "constant_input");
        }
        LinkSource::Batch { .. } => {
            let candidate = create_candidate(OriginKind::Batch).with_confidence(confidence);
            search.propose_origin(candidate, "batch_input");
        }
        LinkSource::State { variable, .. } => {
            trace_initial_state(search, Some(variable), value, own_input)?;
        }
        LinkSource::Undumped { node: node_index } => {
            // In a dump of inputs only, the producer has a call although it has no output.
            match graph.structure().find_call_of_node(graph.get_call(input.call), node_index) {
                Some(producer) => search.follow_writer(producer, value, confidence, "graph_edge"),
                None => {
                    trace_undumped_producer(search, read, OriginKind::UndumpedNode { node_index })
                }
            }
        }
        LinkSource::Output(_) | LinkSource::Unknown => trace_unlinked_input(search, read)?,
    }
    Ok(())
}

/// Returns the tensor of `input`, unless it is an input of the traced call's forward call.
fn get_own_input(search: &PredecessorSearch<'_, '_>, input: &InputLink) -> Option<TensorId> {
    if input.call == search.location.call { input.tensor } else { None }
}

/// Whether the finite `output` became the infinite `value` in a cast that was not dumped.
fn is_overflowed_cast(graph: &NonFiniteGraph<'_>, output: TensorId, value: TensorId) -> bool {
    let (source, result) = (graph.get_tensor(output), graph.get_tensor(value));
    source.dtype != result.dtype && is_hooked(graph, source.call().id())
}

fn has_finite_mask(tensor: Tensor<'_>) -> bool {
    let extremes = tensor.stats.get(Stat::Min).zip(tensor.stats.get(Stat::Max));
    extremes.is_some_and(|(min, max)| masks::has_mask_value(min, max))
}

/// Returns an earlier transfer that was recorded before it filled a buffer of the input's shape.
fn find_unfinished_transfer(graph: &NonFiniteGraph<'_>, read: NonFiniteRead<'_>) -> Option<CallId> {
    let value = graph.get_tensor(read.value);
    let calls = iter_calls_before(read.input.call).rev().take(MAX_SEARCH_DISTANCE);
    let mut outputs = calls.flat_map(|call| graph.get_call(call).outputs());
    let latest =
        outputs.find(|output| output.shape == value.shape && output.dtype == value.dtype)?;
    if is_stale_buffer(graph, latest.id()) { Some(latest.call().id()) } else { None }
}

/// Whether the input is allocated memory that nothing has written yet.
fn is_uninitialized(graph: &NonFiniteGraph<'_>, read: NonFiniteRead<'_>) -> bool {
    let only_allocates = |call| graph.get_traits(call).access.are_all_outputs_uninitialized();
    match read.input.source {
        LinkSource::Output(output) => only_allocates(graph.get_owner(output)),
        LinkSource::Unknown => {
            let Some(fingerprint) = compute_fingerprint(graph.get_tensor(read.value)) else {
                return false;
            };
            iter_calls_before(read.input.call)
                .rev()
                .take(MAX_SEARCH_DISTANCE)
                .filter(|&call| only_allocates(call) && has_kind(graph, call, OperatorKind::Fill))
                .flat_map(|call| graph.get_call(call).outputs())
                .any(|buffer| compute_fingerprint(buffer) == Some(fingerprint))
        }
        _ => false,
    }
}

/// Whether the input is a constant Inf, such as a fill value or the limit of a clamp.
fn is_infinite_bound(search: &PredecessorSearch<'_, '_>, read: NonFiniteRead<'_>) -> bool {
    let graph = search.graph;
    if graph.get_non_finite(read.value).nan {
        return false;
    }
    match read.input.source {
        LinkSource::Constant => true,
        LinkSource::Unknown => {
            is_scalar(graph, read.value)
                || (has_kind(graph, read.input.call, OperatorKind::Select) && !search.has_nan_sink)
        }
        _ => false,
    }
}

/// Traces an input that has no non-finite producer. It is a weight, a part of the batch, a value
/// of the previous iteration, or the output of an operator that was not dumped.
fn trace_unlinked_input(
    search: &mut PredecessorSearch<'_, '_>,
    read: NonFiniteRead<'_>,
) -> Result<()> {
    let (graph, NonFiniteRead { input, value }) = (search.graph, read);
    let own_input = get_own_input(search, input);
    if let Some(transfer) = find_unfinished_transfer(graph, read) {
        let location = TraceLocation { call: transfer, tensor: value, ..search.location };
        search.follow_location(location, Confidence::Guessed, "unfinished_transfer");
        return Ok(());
    }
    if !graph.handles_gradients(input.call) {
        let function = graph.get_operator(input.call).function();
        let earlier_products = graph.get_products_before(input.call);
        if !earlier_products.iter().any(|&tensor| search.is_anomalous(tensor)) {
            let variable = find_similar_state(graph, value);
            if variable.is_some() || is_weight_slot(function, input.slot) {
                return trace_initial_state(search, variable, value, own_input);
            }
        }
        let is_label = input.slot > 0 && function.is_loss();
        if is_hooked(graph, input.call) && (is_label || is_first_computation(graph, input.call)) {
            let candidate = OriginCandidate::new(OriginKind::Batch)
                .with_input(own_input)
                .with_confidence(Confidence::Guessed);
            search.propose_origin(candidate, if is_label { "label" } else { "first_computation" });
            return Ok(());
        }
    }
    if !follow_previous_iteration(search, value)? {
        trace_undumped_producer(search, read, OriginKind::UnknownProducer);
    }
    Ok(())
}

/// Returns a state variable that is non-finite at the end of the step and has the shape of `value`.
fn find_similar_state(graph: &NonFiniteGraph<'_>, value: TensorId) -> Option<VariableId> {
    let shape = graph.get_tensor(value).shape;
    let is_similar = |saved_tensor| {
        graph.get_non_finite(saved_tensor).has_any()
            && graph.get_tensor(saved_tensor).shape == shape
    };
    let (id, _) = graph.dataflow().iter_variables().find(|(_, variable)| {
        !variable.is_batch() && variable.saved_tensor.is_some_and(is_similar)
    })?;
    Some(id)
}

/// Whether nothing is computed before `call`, except inside it if it is a module.
fn is_first_computation(graph: &NonFiniteGraph<'_>, call: CallId) -> bool {
    let first_inner_call = graph.structure().get_inner_calls(call).start;
    !iter_calls_before(first_inner_call).any(|earlier_call| {
        let role = graph.get_traits(earlier_call).role;
        matches!(role, CallRole::Operator(OperatorKind::Compute) | CallRole::Container)
    })
}

/// Guesses which dumped calls fed the undumped producer, and proposes `kind` in case none did.
fn trace_undumped_producer(
    search: &mut PredecessorSearch<'_, '_>,
    read: NonFiniteRead<'_>,
    kind: OriginKind,
) {
    let non_finite = search.graph.get_non_finite(read.value);
    guess_producers(search, non_finite, ProducerFilter::Unread);
    guess_reader(search);
    if non_finite.is_only_neg_inf() && !search.has_nan_sink {
        search.mark_mask("undumped_neg_inf");
    } else {
        let candidate = OriginCandidate::new(kind).with_input(get_own_input(search, read.input));
        search.propose_origin(candidate, "undumped_producer");
    }
}
