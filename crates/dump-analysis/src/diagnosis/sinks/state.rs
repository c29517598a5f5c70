//! Finds the non-finite values that persist into the next iteration.

use super::sink::Sink;
use crate::diagnosis::steps::graph_queries::{has_kind, is_unread_secondary_output, iter_calls};
use crate::diagnosis::steps::{ExecutionCache, NonFiniteGraph, NonFinitePattern};
use dump_api::Impact;
use dump_core::model::TensorId;
use dump_graph::Variable;
use dump_ops::OperatorKind;
use itertools::Itertools;

/// Finds the state that is non-finite at the end of the step, and the non-finite gradients that
/// an optimizer applies.
pub fn find_state_sinks(execution: &ExecutionCache<'_>, graph: &NonFiniteGraph<'_>) -> Vec<Sink> {
    let optimizer_calls =
        iter_calls(graph).filter(|&call| has_kind(graph, call, OperatorKind::Optimizer));
    let optimizer_calls = optimizer_calls.collect_vec();
    // If the update was not dumped, the weight's first reader in the next step is a better origin.
    if optimizer_calls.is_empty()
        && has_next_step_another_pattern(execution, graph)
        && graph.is_computation_healthy()
    {
        ::tracing::debug!(criterion = "undumped_update", "left the state to the next iteration");
        return Vec::new();
    }
    let mut sinks = Vec::new();
    for (_, variable) in graph.dataflow().iter_variables() {
        if !variable.is_batch()
            && let Some(tensor) = find_final_value(graph, variable)
            && graph.get_non_finite(tensor).has_any()
        {
            sinks.push(Sink::new(graph, tensor, Impact::State, "non_finite_state"));
        }
    }
    for call in optimizer_calls {
        // If the inputs are saved after the call, they are products and show the result itself.
        if !graph.get_traits(call).are_inputs_saved_after_call
            && let Some(tensor) =
                graph.iter_non_finite_reads(call).find_map(|read| read.input.tensor)
            && graph.get_non_finite(tensor).has_any()
        {
            sinks.push(Sink::new(graph, tensor, Impact::State, "applied_gradient"));
        }
    }
    sinks
}

/// Whether the next step of the rank is non-finite, in other tensors than this one.
fn has_next_step_another_pattern(
    execution: &ExecutionCache<'_>,
    graph: &NonFiniteGraph<'_>,
) -> bool {
    let step = graph.step();
    let next_pattern = execution.find_next_step(step.id).and_then(NonFinitePattern::from_step);
    next_pattern.is_some() && next_pattern != NonFinitePattern::from_step(&step.info)
}

/// Returns the saved copy of `variable` if it is up to date, or else a product of its last writer.
fn find_final_value(graph: &NonFiniteGraph<'_>, variable: &Variable) -> Option<TensorId> {
    let Some(&writer) = variable.writers.last() else { return variable.saved_tensor };
    if let Some(saved_tensor) = variable.saved_tensor
        && graph.get_owner(saved_tensor) > writer
    {
        return Some(saved_tensor);
    }
    let mut products = graph.get_products_of(writer).iter().copied();
    products.find(|&tensor| !is_unread_secondary_output(graph, tensor))
}
