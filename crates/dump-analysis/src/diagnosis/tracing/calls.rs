//! Finds the predecessors of one call, according to its role.

use super::guesses::{guess_undumped_inputs, has_undumped_input};
use super::inputs::trace_input;
use super::predecessors::{OriginCandidate, OriginKind};
use super::ranks::{contributes_non_finite, trace_other_ranks};
use super::search::PredecessorSearch;
use super::variables::trace_saved_variable;
use crate::diagnosis::findings::Confidence;
use crate::diagnosis::steps::graph_queries::{find_invalid_probability, is_hooked};
use crate::diagnosis::steps::{NonFiniteRead, TraceLocation};
use dump_core::NonFinite;
use dump_core::model::{CallId, CallKind};
use dump_graph::{CallRole, masks};
use dump_ops::OperatorKind;
use dump_store::Result;
use itertools::Itertools;

pub fn trace_call(search: &mut PredecessorSearch<'_, '_>) -> Result<()> {
    let (graph, TraceLocation { call, tensor, .. }) = (search.graph, search.location);
    if let Some(original) = graph.dataflow().get_original(tensor) {
        search.follow_tensor(original, Confidence::Certain, "repeated_output");
        return Ok(());
    }
    if graph.get_call(call).kind() == CallKind::Parameter
        && let Some(variable) = graph.dataflow().find_variable(tensor)
        && graph.dataflow().get_variable(variable).saved_tensor == Some(tensor)
    {
        return trace_saved_variable(search, variable);
    }
    match graph.get_traits(call).role {
        CallRole::SavedValue => {
            search.propose_origin(OriginCandidate::new(OriginKind::UnknownProducer), "saved_value");
        }
        CallRole::Operator(OperatorKind::Batch) => {
            if masks::is_additive_mask(graph.get_tensor(tensor)) {
                search.mark_mask("additive_mask_in_batch");
            } else {
                search.propose_origin(OriginCandidate::new(OriginKind::Batch), "batch_operator");
            }
        }
        CallRole::Operator(OperatorKind::Receive) => trace_other_ranks(search)?,
        CallRole::Operator(OperatorKind::Collective)
            if !contributes_non_finite(search.execution, graph, call) =>
        {
            trace_other_ranks(search)?;
        }
        _ => trace_computation(search)?,
    }
    Ok(())
}

fn trace_computation(search: &mut PredecessorSearch<'_, '_>) -> Result<()> {
    let (graph, TraceLocation { call, tensor, .. }) = (search.graph, search.location);
    // A backward hook does not record the forward tensors that the gradient depends on.
    let forward_call = match graph.structure().get_forward_call(call) {
        Some(forward_call) if is_hooked(graph, call) => Some(forward_call),
        _ => None,
    };
    let mut input_values = NonFinite::default();
    for read in select_relevant_reads(search, forward_call) {
        input_values |= graph.get_non_finite(read.value);
        trace_input(search, read)?;
    }
    if !input_values.nan
        && let Some(forward_call) = forward_call
        && let Some(&product) = graph.get_products_of(forward_call).first()
    {
        input_values |= graph.get_non_finite(product);
        search.follow_tensor(product, Confidence::Certain, "forward_result");
    }
    if !input_values.nan {
        input_values |= guess_undumped_inputs(search);
    }

    let output_values = search.get_traced_values();
    let criterion = if find_invalid_probability(graph, call).is_some() {
        "invalid_probability"
    } else if !input_values.has_any() {
        if masks::creates_mask(graph, call, tensor) {
            search.mark_mask("creates_mask");
            return Ok(());
        }
        "finite_inputs"
    } else if output_values.nan && !input_values.nan {
        "nan_from_inf"
    } else if output_values.pos_inf && output_values.neg_inf && input_values.is_only_neg_inf() {
        "pos_inf_beside_mask"
    } else {
        return Ok(());
    };
    let confidence =
        if has_undumped_input(graph, call) { Confidence::Guessed } else { Confidence::Certain };
    let candidate = OriginCandidate::new(OriginKind::Computed).with_confidence(confidence);
    search.propose_origin(candidate, criterion);
    Ok(())
}

/// Returns the non-finite inputs that best explain the traced values: those with a new NaN for a
/// NaN, those with an Inf for an Inf, and all of them if there are none such.
fn select_relevant_reads<'a>(
    search: &PredecessorSearch<'a, '_>,
    forward_call: Option<CallId>,
) -> Vec<NonFiniteRead<'a>> {
    let graph = search.graph;
    let mut reads = graph.iter_non_finite_reads(search.location.call).collect_vec();
    // A value that the forward call absorbed still affects the gradient.
    if let Some(forward_call) = forward_call
        && graph.get_products_of(forward_call).is_empty()
    {
        reads.extend(graph.iter_non_finite_reads(forward_call));
    }
    let is_tracing_nan = search.get_traced_values().nan;
    let is_relevant = |read: &NonFiniteRead<'_>| {
        let non_finite = graph.get_non_finite(read.value);
        if is_tracing_nan {
            non_finite.nan && !search.is_in_baseline(read.value)
        } else {
            non_finite.has_inf()
        }
    };
    if reads.iter().any(is_relevant) {
        reads.retain(is_relevant);
    }
    reads
}
