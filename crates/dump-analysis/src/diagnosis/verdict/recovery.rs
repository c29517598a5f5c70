//! Checks whether the weights survived a non-finite step.

use crate::diagnosis::steps::graph_queries::{is_after_forward, is_weight_slot, iter_calls};
use crate::diagnosis::steps::{ExecutionCache, NonFinitePattern};
use dump_api::StepId;
use dump_core::model::{CallId, Tensor};
use dump_graph::{LinkSource, StepGraph};
use dump_ops::Function;
use dump_store::Result;
use itertools::Itertools;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recovery {
    /// The next step shows that the weights are finite.
    Recovered,
    /// The next step is non-finite, and does not show that the weights are finite.
    NotRecovered,
    /// The next step reads a non-finite weight.
    NonFiniteWeights,
    NoLaterStep,
}

/// Examines the step after `step` on the same rank, and loads it unless it is finite.
pub fn check_recovery(execution: &ExecutionCache<'_>, step: StepId) -> Result<Recovery> {
    let Some(next_step) = execution.find_next_step(step) else { return Ok(Recovery::NoLaterStep) };
    if NonFinitePattern::from_step(next_step).is_none() {
        return Ok(Recovery::Recovered);
    }
    let graph = execution.load_graph(next_step.id)?;
    let readers =
        iter_calls(&graph).filter(|&call| reads_initial_weight(&graph, call)).collect_vec();
    // The next step may have its own fault, so other tensors count only if no weight was dumped.
    let weights = readers.iter().flat_map(|&call| list_dumped_weights(&graph, call)).collect_vec();
    let mut tensors = readers.iter().flat_map(|&call| graph.get_call(call).tensors());
    Ok(if weights.iter().any(|weight| weight.infer_non_finite().has_any()) {
        Recovery::NonFiniteWeights
    } else if readers.is_empty()
        || (weights.is_empty() && tensors.any(|tensor| tensor.infer_non_finite().has_any()))
    {
        Recovery::NotRecovered
    } else {
        Recovery::Recovered
    })
}

fn list_dumped_weights<'a>(graph: &'a StepGraph<'_>, call: CallId) -> Vec<Tensor<'a>> {
    let function = graph.get_operator(call).function();
    let weights = graph.dataflow().get_inputs(call).iter().filter(|input| {
        matches!(input.source, LinkSource::State { writer: None, .. })
            || (function != Function::Gather && is_weight_slot(function, input.slot))
    });
    weights.filter_map(|input| Some(graph.get_tensor(input.tensor?))).collect()
}

/// Whether `call` is a forward call that reads a weight as the previous step left it. Without a
/// graph, the operator's function is the only evidence.
fn reads_initial_weight(graph: &StepGraph<'_>, call: CallId) -> bool {
    if is_after_forward(graph, call) || !graph.get_operator(call).function().may_read_weight() {
        return false;
    }
    let mut inputs = graph.dataflow().get_inputs(call).iter();
    !graph.structure().has_node(call)
        || inputs.any(|input| matches!(input.source, LinkSource::State { writer: None, .. }))
}
