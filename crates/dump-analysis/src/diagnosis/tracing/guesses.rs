//! Guesses what a call read where the dump does not show it.

use super::predecessors::{OriginCandidate, OriginKind};
use super::search::PredecessorSearch;
use crate::diagnosis::findings::Confidence;
use crate::diagnosis::steps::graph_queries::{
    has_kind, has_undumped_outputs, is_backward, is_hooked, is_saved_value,
    is_unread_secondary_output, iter_calls_before,
};
use crate::diagnosis::steps::{NonFiniteGraph, TraceLocation};
use dump_core::NonFinite;
use dump_core::graph::scope;
use dump_core::model::{CallId, TensorId};
use dump_graph::{InputLink, LinkSource, OutputUse, Variable};
use dump_ops::{Domain, Function, Operator, OperatorKind};

/// The number of earlier calls or products that one guess examines. It exceeds the calls of one
/// transformer layer, and keeps tracing linear in the size of a step.
pub const MAX_SEARCH_DISTANCE: usize = 256;

/// Which earlier products may be guessed as the source of a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProducerFilter {
    Any,
    /// Only those that no dumped call is known to read.
    Unread,
}

/// Whether the dump lacks the value of an input that `call` read.
pub fn has_undumped_input(graph: &NonFiniteGraph<'_>, call: CallId) -> bool {
    let dataflow = graph.dataflow();
    if dataflow.get_inputs(call).is_empty() {
        return !has_kind(graph, call, OperatorKind::Fill) && !graph.structure().has_node(call);
    }
    iter_inputs_without_value(graph, call)
        .any(|input| matches!(input.source, LinkSource::Undumped { .. } | LinkSource::Unknown))
}

/// Iterates over the inputs that `call` only reads, and whose values no tensor holds.
fn iter_inputs_without_value<'a>(
    graph: &'a NonFiniteGraph<'_>,
    call: CallId,
) -> impl Iterator<Item = &'a InputLink> {
    let (dataflow, access) = (graph.dataflow(), graph.get_traits(call).access);
    dataflow.iter_read_inputs(call).filter(move |input| {
        !access.writes_input(input.slot) && dataflow.find_input_value(input).is_none()
    })
}

/// Guesses the sources of the traced call's undumped inputs, and returns the values in them.
pub fn guess_undumped_inputs(search: &mut PredecessorSearch<'_, '_>) -> NonFinite {
    let (graph, call) = (search.graph, search.location.call);
    let output_values = search.get_traced_values();
    let has_inner_calls = !graph.structure().get_inner_calls(call).is_empty();
    if has_inner_calls || has_undumped_input(graph, call) {
        let has_links = !graph.dataflow().get_inputs(call).is_empty();
        let filter = if has_links { ProducerFilter::Unread } else { ProducerFilter::Any };
        let input_values = guess_producers(search, output_values, filter);
        // A guessed mask explains nothing but -Inf.
        let is_unrelated_mask = input_values.is_only_neg_inf() && !output_values.is_only_neg_inf();
        if input_values.has_any() && !is_unrelated_mask {
            return input_values;
        }
    }
    guess_variable(search);
    NonFinite::default()
}

/// Follows the latest earlier products that may have become `values` through undumped calls, and
/// returns the values in them.
///
/// A mask must not hide a fault before it, so the latest of each is followed.
pub fn guess_producers(
    search: &mut PredecessorSearch<'_, '_>,
    values: NonFinite,
    filter: ProducerFilter,
) -> NonFinite {
    let (graph, call) = (search.graph, search.location.call);
    let may_read_gradients = may_read_gradients(graph, call);
    let may_be_source = |tensor: TensorId| {
        let producer = graph.get_owner(tensor);
        let is_read = graph.dataflow().get_output_use(tensor) == OutputUse::Read;
        let is_excluded = (graph.get_non_finite(tensor).nan && !values.nan)
            || is_saved_value(graph, producer)
            || (filter == ProducerFilter::Unread && is_read)
            || (!may_read_gradients && is_backward(graph, producer))
            || search.is_in_baseline(tensor)
            || (graph.structure().has_node(producer) && is_unread_secondary_output(graph, tensor));
        !is_excluded
    };
    let find_latest = |is_mask: bool| {
        let products = graph.get_products_before(call).iter().copied().rev();
        products.take(MAX_SEARCH_DISTANCE).find(|&tensor| {
            graph.get_non_finite(tensor).is_only_neg_inf() == is_mask && may_be_source(tensor)
        })
    };
    let fault = find_latest(false);
    let is_nan_explained = fault.is_some_and(|tensor| graph.get_non_finite(tensor).nan);
    let mask = if is_nan_explained { None } else { find_latest(true) };

    let mut source_values = NonFinite::default();
    for tensor in [fault, mask].into_iter().flatten() {
        source_values |= graph.get_non_finite(tensor);
        search.follow_tensor(tensor, Confidence::Guessed, "latest_product");
    }
    source_values
}

/// Without a graph, two kinds of kernel have an unknown phase: one that the compiler expanded from
/// another operator, and one outside every cell that may divide gradients by the loss scale.
fn may_read_gradients(graph: &NonFiniteGraph<'_>, call: CallId) -> bool {
    if graph.handles_gradients(call) {
        return true;
    }
    if graph.structure().has_node(call) || is_hooked(graph, call) {
        return false;
    }
    let scope = graph.structure().get_scope(call);
    if scope.is_empty() {
        let function = graph.get_operator(call).function();
        return matches!(function, Function::Division | Function::Multiplication | Function::Cast);
    }
    scope::is_expansion(scope)
}

/// In a dump of inputs only, follows the latest earlier call that read an anomalous value.
pub fn guess_reader(search: &mut PredecessorSearch<'_, '_>) {
    let graph = search.graph;
    let input = iter_calls_before(search.location.call)
        .rev()
        .take(MAX_SEARCH_DISTANCE)
        .filter(|&call| has_undumped_outputs(graph, call))
        .flat_map(|call| graph.get_call(call).inputs())
        .map(|input| input.id())
        .find(|&input| graph.get_non_finite(input).has_any() && search.is_anomalous(input));
    if let Some(input) = input {
        search.follow_tensor(input, Confidence::Guessed, "latest_reader");
    }
}

/// Proposes the batch or a weight as the origin, if its saved copy is non-finite and the traced
/// call may have read it through an input that was not dumped.
fn guess_variable(search: &mut PredecessorSearch<'_, '_>) {
    let (graph, TraceLocation { step, call, .. }) = (search.graph, search.location);
    let dataflow = graph.dataflow();
    // Without links, the call may have read any variable.
    let mut unlinked_variables = Vec::new();
    if dataflow.get_inputs(call).is_empty() && has_undumped_input(graph, call) {
        let variables = dataflow.iter_variables().map(|(_, variable)| variable);
        unlinked_variables
            .extend(variables.filter(|variable| can_explain_output(search, variable)));
    }
    let create_guess = |kind| OriginCandidate::new(kind).with_confidence(Confidence::Guessed);
    if unlinked_variables.iter().any(|variable| variable.is_batch())
        && !has_restricted_domain(graph, call)
    {
        search.propose_origin(create_guess(OriginKind::Batch), "non_finite_saved_batch");
        return;
    }
    let has_undumped_history =
        step.iteration > Some(0) && search.execution.find_previous_step(step).is_none();
    if !has_undumped_history || !graph.get_operator(call).function().may_read_weight() {
        return;
    }
    let linked_weight = iter_inputs_without_value(graph, call)
        .filter_map(|input| match input.source {
            LinkSource::State { variable, writer: None } => Some(dataflow.get_variable(variable)),
            _ => None,
        })
        .find(|variable| can_explain_output(search, variable));
    if linked_weight.is_some() || !unlinked_variables.is_empty() {
        let weight_name = linked_weight.map(|variable| variable.name.clone());
        let candidate = create_guess(OriginKind::EarlierIteration { weight_name });
        search.propose_origin(candidate, "non_finite_saved_weight");
    }
}

/// Whether the saved copy of `variable` has values that would result in the traced ones.
fn can_explain_output(search: &PredecessorSearch<'_, '_>, variable: &Variable) -> bool {
    let Some(saved_tensor) = variable.saved_tensor else { return false };
    let saved_values = search.graph.get_non_finite(saved_tensor);
    if search.get_traced_values().nan {
        return saved_values.nan;
    }
    saved_values.pos_inf && variable.is_batch() && search.is_anomalous(saved_tensor)
}

/// Whether `call` can compute a non-finite value from ordinary finite inputs.
fn has_restricted_domain(graph: &NonFiniteGraph<'_>, call: CallId) -> bool {
    Operator::iter_components(graph.get_call(call).op_type())
        .any(|operator| operator.domain() != Domain::Unrestricted)
}
