//! Recovers the old value of an input that a kernel overwrote before it was dumped.

use super::steps::StepCache;
use dump_core::model::{Call, Tensor, TensorId};
use dump_graph::{InputLink, LinkBasis, LinkSource, StepGraph, compute_fingerprint};
use dump_store::{Result, Step};
use std::sync::Arc;

/// The tensors that show the overwritten inputs of one call as they were before it.
#[derive(Default)]
pub(super) struct OldValues {
    /// Each slot, with a step and a tensor of it. A slot whose old value is unknown is absent.
    pub tensors: Vec<(u32, Arc<Step>, TensorId)>,
    /// Whether a write that is not in the dump may have changed one of them.
    pub is_uncertain: bool,
}

pub(super) fn find_old_values(
    graph: &StepGraph<'_>,
    steps: &StepCache<'_>,
    call: Call<'_>,
) -> Result<OldValues> {
    let (mut old, mut carried) = (OldValues::default(), Vec::new());
    // Whether a weight starts this iteration as it ended the previous one. A loaded checkpoint or
    // a step that was not dumped breaks that.
    let mut is_continuous = None;
    let inputs = graph.dataflow().get_inputs(call).iter();
    for input in inputs
        .filter(|input| input.is_overwritten && input.basis == LinkBasis::Graph && input.is_exact)
    {
        let saved = find_previous_saved_value(graph, steps, input)?;
        match (find_earlier_value(graph, input), saved) {
            (Some(tensor), saved) => {
                old.tensors.push((input.slot, graph.step().clone(), tensor));
                old.is_uncertain |= input.get_producer().is_some();
                if let Some((step, saved)) = saved {
                    is_continuous = Some(have_equal_statistics(
                        graph.get_tensor(tensor),
                        step.table.get_tensor(saved),
                    ));
                }
            }
            (None, Some((step, saved))) => carried.push((input.slot, step, saved)),
            (None, None) => {}
        }
    }
    if is_continuous != Some(false) {
        old.is_uncertain |= is_continuous.is_none() && !carried.is_empty();
        old.tensors.extend(carried);
    }
    Ok(old)
}

fn have_equal_statistics(first: Tensor<'_>, second: Tensor<'_>) -> bool {
    compute_fingerprint(first)
        .is_some_and(|fingerprint| Some(fingerprint) == compute_fingerprint(second))
}

/// Returns a tensor of the same step that holds the variable as the undumped `input` read it.
pub(super) fn find_variable_value(graph: &StepGraph<'_>, input: &InputLink) -> Option<TensorId> {
    graph.dataflow().find_input_value(input).or_else(|| find_earlier_value(graph, input))
}

/// Returns a tensor of the same step that holds the value that `input` read.
fn find_earlier_value(graph: &StepGraph<'_>, input: &InputLink) -> Option<TensorId> {
    let LinkSource::State { variable, writer } = input.source else { return input.get_producer() };
    let mut readers = graph
        .dataflow()
        .iter_variable_readers(variable)
        .take_while(|other| other.call < input.call);
    let shows_value = |other: &&InputLink| match writer {
        Some(writer) => other.call == writer && other.is_overwritten,
        None => other.is_exact && !other.is_overwritten && other.tensor.is_some(),
    };
    readers.find(shows_value)?.tensor
}

/// Returns the variable of `input` as it was saved at the end of the previous iteration, unless a
/// call of this iteration has written it since.
fn find_previous_saved_value(
    graph: &StepGraph<'_>,
    steps: &StepCache<'_>,
    input: &InputLink,
) -> Result<Option<(Arc<Step>, TensorId)>> {
    let LinkSource::State { variable, writer: None } = input.source else { return Ok(None) };
    let Some(saved) = graph.dataflow().get_variable(variable).saved_tensor else { return Ok(None) };
    let Some(previous) = steps.load_previous(graph.step().id)? else { return Ok(None) };
    let tensor = previous.step().table.find_tensor(graph.get_tensor(saved).key());
    Ok(tensor.map(|tensor| (previous.step().clone(), tensor.id())))
}
