//! The conditions under which an apparent result has no impact.

use crate::diagnosis::steps::graph_queries::{
    get_element_count, has_kind, is_backward, is_hooked, is_in_optimizer, is_saved_value,
    is_scalar, is_stale_buffer, is_unread_secondary_output,
};
use crate::diagnosis::steps::{ExecutionCache, NonFiniteGraph, NonFinitePattern};
use dump_api::Impact;
use dump_core::Stat;
use dump_core::model::{CallKind, Tensor, TensorId};
use dump_graph::{InputLink, LinkSource, OutputUse};
use dump_ops::{Function, OperatorKind};
use dump_store::Result;

/// The number of calls after a clamp within which its result is read. Before its reader, a layer
/// may only finish: the records of the enclosing modules follow.
const MAX_CLAMP_READER_DISTANCE: usize = 8;

/// Holds the conditions that apply to a whole step, so that each is evaluated once.
pub struct Exemptions<'a, 's> {
    execution: &'a ExecutionCache<'s>,
    graph: &'a NonFiniteGraph<'a>,
    are_parameter_gradients_finite: bool,
    is_last_anomaly_replaced: bool,
}

impl<'a, 's> Exemptions<'a, 's> {
    pub fn new(execution: &'a ExecutionCache<'s>, graph: &'a NonFiniteGraph<'a>) -> Self {
        Self {
            execution,
            graph,
            are_parameter_gradients_finite: are_parameter_gradients_finite(graph),
            is_last_anomaly_replaced: is_last_anomaly_replaced(execution, graph),
        }
    }

    /// Returns the name of the criterion by which `tensor` is no sink despite its `impact`.
    pub fn find_exemption(&self, tensor: TensorId, impact: Impact) -> Result<Option<&'static str>> {
        if !matches!(impact, Impact::Result | Impact::Unobserved) {
            return Ok(None);
        }
        let graph = self.graph;
        let has_unknown_readers = graph.dataflow().get_output_use(tensor) == OutputUse::Unknown;
        if self.are_parameter_gradients_finite && is_backward(graph, graph.get_owner(tensor)) {
            Ok(Some("unused_gradient"))
        } else if self.is_last_anomaly_replaced && has_unknown_readers {
            Ok(Some("replaced_later"))
        } else if is_unread_secondary_output(graph, tensor) {
            Ok(Some("unread_secondary_output"))
        } else if is_stale_buffer(graph, tensor) {
            Ok(Some("stale_receive_buffer"))
        } else if is_slice_of_unwritten_buffer(graph, tensor) {
            Ok(Some("slice_of_unwritten_buffer"))
        } else if is_clamped_by_undumped_call(graph, tensor) {
            Ok(Some("undumped_clamp"))
        } else if may_be_intended_inf(graph, tensor, impact)
            && is_recurring(self.execution, graph, tensor)?
        {
            Ok(Some("recurring_inf"))
        } else {
            Ok(None)
        }
    }
}

/// Whether `tensor` has the same non-finite values in earlier healthy iterations or, in the first
/// dumped iteration, in the next one.
pub fn is_recurring(
    execution: &ExecutionCache<'_>,
    graph: &NonFiniteGraph<'_>,
    tensor: TensorId,
) -> Result<bool> {
    let step = graph.step();
    if execution.find_previous_step(step.id).is_none()
        && let Some(next_step) = execution.find_next_step(step.id)
        && let Some(next_pattern) = NonFinitePattern::from_step(next_step)
    {
        if Some(next_pattern) == NonFinitePattern::from_step(&step.info) {
            return Ok(true);
        }
        let next_graph = execution.load_graph(next_step.id)?;
        let next_values = next_graph.get_non_finite_by_key().get(&graph.get_tensor(tensor).key());
        return Ok(next_values == Some(&graph.get_non_finite(tensor)));
    }
    Ok(execution.baseline.contains(graph, tensor))
}

/// Whether `tensor` has an Inf of a kind that healthy runs have: in masked logits that the step
/// returns, or in any tensor but the loss if the dump may omit the call that absorbs it.
fn may_be_intended_inf(graph: &NonFiniteGraph<'_>, tensor: TensorId, impact: Impact) -> bool {
    let non_finite = graph.get_non_finite(tensor);
    if non_finite.nan {
        return false;
    }
    if impact == Impact::Unobserved {
        return true;
    }
    let may_have_undumped_reader = !graph.structure().has_node(graph.get_owner(tensor));
    !is_scalar(graph, tensor) && (may_have_undumped_reader || non_finite.is_only_neg_inf())
}

/// Whether `output` is a slice of a tensor that no call computed. FSDP takes one from an empty
/// buffer, whose allocation msprobe omits, in order to write into it.
fn is_slice_of_unwritten_buffer(graph: &NonFiniteGraph<'_>, output: TensorId) -> bool {
    let call = graph.get_owner(output);
    let is_slice = |call| graph.get_operator(call).function() == Function::Slice;
    // Equal statistics link one empty buffer to the slice of another.
    let is_unwritten = |input: &InputLink| match input.get_producer() {
        Some(producer) => !input.is_exact && is_slice(graph.get_owner(producer)),
        None => input.source == LinkSource::Unknown,
    };
    is_hooked(graph, call)
        && is_slice(call)
        && !is_backward(graph, call)
        && graph.dataflow().get_output_use(output) == OutputUse::Result
        && graph.dataflow().iter_read_inputs(call).all(is_unwritten)
}

/// Whether hooks recorded the gradients of the parameters, and all of them are finite.
///
/// A hook also records gradients that nothing uses, such as that of a power's exponent.
fn are_parameter_gradients_finite(graph: &NonFiniteGraph<'_>) -> bool {
    let calls = graph.step().table.calls();
    let mut gradient_calls = calls
        .filter(|call| call.kind() == CallKind::Gradient || is_in_optimizer(graph, call.id()))
        .peekable();
    gradient_calls.peek().is_some_and(|call| is_hooked(graph, call.id()))
        && gradient_calls
            .flat_map(|call| call.tensors())
            .all(|tensor| !tensor.infer_non_finite().has_any())
}

/// Whether a call that can replace values follows the last product outside the baseline, and has
/// an output of its size. In a dump without links, that is the only sign of absorption.
fn is_last_anomaly_replaced(execution: &ExecutionCache<'_>, graph: &NonFiniteGraph<'_>) -> bool {
    let last_anomaly = graph.products().iter().copied().rfind(|&tensor| {
        !is_saved_value(graph, graph.get_owner(tensor))
            && !execution.baseline.contains(graph, tensor)
    });
    let Some(last_anomaly) = last_anomaly else { return false };
    if is_scalar(graph, last_anomaly) {
        return false;
    }
    let element_count = get_element_count(graph, last_anomaly);
    let later_calls = graph.step().table.calls().skip(graph.get_owner(last_anomaly).index() + 1);
    later_calls
        .filter(|call| has_kind(graph, call.id(), OperatorKind::Select))
        .flat_map(|call| call.outputs())
        .any(|output| output.element_count() == element_count)
}

/// Whether a call soon after the hooked `output` reads the same tensor with its Inf clamped.
/// msprobe omits `clamp` by default, and models such as T5 rely on it in float16.
fn is_clamped_by_undumped_call(graph: &NonFiniteGraph<'_>, output: TensorId) -> bool {
    let (record, non_finite) = (graph.get_tensor(output), graph.get_non_finite(output));
    let call = record.call().id();
    if non_finite.nan || !is_hooked(graph, call) || is_scalar(graph, output) {
        return false;
    }
    let is_clamped = |input: Tensor<'_>| {
        let (min, max) = (input.stats.get(Stat::Min), input.stats.get(Stat::Max));
        let has_clamped_extremes = match (non_finite.neg_inf, non_finite.pos_inf) {
            (true, true) => min.is_some_and(|min| min < 0.0 && Some(-min) == max),
            (true, false) => max == record.stats.get(Stat::Max),
            (false, _) => min == record.stats.get(Stat::Min),
        };
        has_clamped_extremes
            && min < max
            && input.shape == record.shape
            && !input.infer_non_finite().has_any()
    };
    let later_calls = graph.step().table.calls().skip(call.index() + 1);
    later_calls
        .take(MAX_CLAMP_READER_DISTANCE)
        .flat_map(|reader| graph.dataflow().iter_read_inputs(reader))
        .filter(|input| input.source == LinkSource::Unknown)
        .filter_map(|input| input.tensor)
        .any(|input| is_clamped(graph.get_tensor(input)))
}
