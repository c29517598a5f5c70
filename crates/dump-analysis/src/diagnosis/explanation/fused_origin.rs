//! Finds the operator inside a fused kernel that computed a non-finite value.
//!
//! The dump holds no tensor from inside a kernel, so the operators are replayed: on the operands of
//! the first non-finite element where the values were dumped, and on their ranges otherwise.

use super::elements::{find_non_finite_elements, read_broadcast_element};
use super::origin_site::OriginSite;
use super::value_range::{Evaluation, ValueRange};
use crate::diagnosis::steps::ExecutionCache;
use dump_core::graph::NodeInput;
use dump_core::model::{CallId, Io, TensorId};
use dump_core::{NonFinite, Stat};
use dump_graph::{CallSource, FusedCall, InnerOperator, StepGraph};
use dump_ops::replay::evaluate_element;
use dump_ops::{Function, OperatorKind};
use dump_store::Result;
use itertools::Itertools;

/// The operator of a fused kernel at which a non-finite value starts.
pub struct InnerOrigin<'a> {
    pub inner: InnerOperator<'a>,
    pub source: Option<CallSource<'a>>,
    /// By slot. An unknown operand is `None`.
    pub operands: Vec<Option<ValueRange>>,
    pub result: NonFinite,
    /// Whether the replay used the operands of one element. A range shows only what is possible.
    pub is_confirmed: bool,
}

/// How the reported tensor depends on an operator's result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Dependence {
    None,
    /// Each element depends only on the element that broadcasting maps to it.
    Elementwise,
    AnyElement,
}

/// Returns `None` if the site is no fused kernel, or if no replay gives a non-finite value.
pub fn find_inner_origin<'a>(
    execution: &ExecutionCache<'_>,
    site: &OriginSite<'a>,
) -> Result<Option<InnerOrigin<'a>>> {
    let (graph, call) = (site.graph, site.location.call);
    let Some(fused) = graph.get_fused_call(call) else { return Ok(None) };
    // A result that passed through a reduction gives only ranges, so the others are tried too.
    let mut unconfirmed = None;
    for &tensor in [&site.reported_tensor].into_iter().chain(graph.get_products_of(call)).unique() {
        let elements = find_non_finite_elements(execution, graph, tensor)?;
        let element_index = elements.and_then(|elements| elements.get_first_index());
        match replay_kernel(fused, site, tensor, element_index) {
            Some(origin) if origin.is_confirmed => return Ok(Some(origin)),
            origin => unconfirmed = unconfirmed.or(origin),
        }
    }
    Ok(unconfirmed)
}

/// Replays the operators that `tensor` depends on. `element_index` is a non-finite element of it.
fn replay_kernel<'a>(
    fused: FusedCall<'a>,
    site: &OriginSite<'a>,
    tensor: TensorId,
    element_index: Option<Vec<u64>>,
) -> Option<InnerOrigin<'a>> {
    let tensor = site.graph.get_tensor(tensor);
    let mut root = match tensor.io {
        Io::Output => fused.find_output_producer(tensor.slot)?,
        Io::Input => fused.find_input_writer(tensor.slot)?,
    };
    // An assignment stores its last input.
    if root.get_written_slot().is_some()
        && let Some(&NodeInput::Output { node, .. }) = root.node.inputs.last()
    {
        root = fused.get_operator(node);
    }
    let mut replay = Replay {
        graph: site.graph,
        call: site.location.call,
        fused,
        element_index,
        evaluations: Vec::new(),
    };
    let dependences = classify_dependences(fused, root.index);
    let mut operands_by_index = Vec::new();
    for (inner, &dependence) in fused.iter_operators().zip(&dependences) {
        let operands = replay.read_operands(inner, dependence);
        replay.evaluations.push(replay.evaluate(inner, &operands));
        operands_by_index.push(operands);
    }
    let index = find_first_source(fused, root.index, &replay.evaluations)?;
    let (evaluation, operands) = (replay.evaluations[index], operands_by_index.swap_remove(index));
    Some(InnerOrigin {
        inner: fused.get_operator(index as u32),
        source: fused.find_source(index as u32),
        // A range can allow a NaN that no element has.
        result: NonFinite {
            nan: evaluation.created.nan && site.non_finite.nan,
            ..evaluation.created
        },
        is_confirmed: operands.iter().flatten().all(|operand| operand.is_point()),
        operands,
    })
}

/// Returns how the result of the operator `root_index` depends on that of each operator.
fn classify_dependences(fused: FusedCall<'_>, root_index: u32) -> Vec<Dependence> {
    let mut dependences = vec![Dependence::None; fused.iter_operators().len()];
    dependences[root_index as usize] = Dependence::Elementwise;
    for inner in fused.iter_operators().rev() {
        let inherited = match dependences[inner.index as usize] {
            Dependence::Elementwise if inner.operator.count_monotonic_operands().is_none() => {
                Dependence::AnyElement
            }
            dependence => dependence,
        };
        for producer in inner.iter_producers() {
            dependences[producer] = dependences[producer].max(inherited);
        }
    }
    dependences
}

/// Returns the first operator that creates a non-finite value which no later operator absorbs.
fn find_first_source(
    fused: FusedCall<'_>,
    root_index: u32,
    evaluations: &[Evaluation],
) -> Option<usize> {
    let mut reaches_root = vec![false; evaluations.len()];
    reaches_root[root_index as usize] = true;
    for inner in fused.iter_operators().rev() {
        let index = inner.index as usize;
        if reaches_root[index] && !evaluations[index].range.is_some_and(ValueRange::is_finite) {
            for producer in inner.iter_producers() {
                reaches_root[producer] = true;
            }
        }
    }
    (0..evaluations.len())
        .find(|&index| reaches_root[index] && evaluations[index].created.has_any())
}

struct Replay<'a> {
    graph: &'a StepGraph<'a>,
    call: CallId,
    fused: FusedCall<'a>,
    element_index: Option<Vec<u64>>,
    /// Of the operators that were replayed so far.
    evaluations: Vec<Evaluation>,
}

impl Replay<'_> {
    fn read_operands(
        &self,
        inner: InnerOperator<'_>,
        dependence: Dependence,
    ) -> Vec<Option<ValueRange>> {
        let is_elementwise = dependence == Dependence::Elementwise
            && inner.operator.count_monotonic_operands().is_some();
        let read_operand = |&input: &NodeInput| match input {
            _ if dependence == Dependence::None => None,
            NodeInput::Output { node, .. } => self.evaluations[node as usize].range,
            NodeInput::Parameter(slot) => self.read_call_input(slot, is_elementwise),
            _ => inner.get_constant(input).map(ValueRange::from_point),
        };
        inner.node.inputs.iter().map(read_operand).collect()
    }

    fn read_call_input(&self, slot: u32, is_elementwise: bool) -> Option<ValueRange> {
        let dataflow = self.graph.dataflow();
        let input = dataflow.get_inputs(self.call).iter().find(|input| input.slot == slot)?;
        let tensor = dataflow.find_input_value(input)?;
        if is_elementwise
            && let Some(index) = &self.element_index
            && let Some(element) = read_broadcast_element(self.graph, tensor, index)
        {
            return Some(ValueRange::from_point(element));
        }
        let stats = self.graph.get_tensor(tensor).stats;
        Some(ValueRange { min: stats.get(Stat::Min)?, max: stats.get(Stat::Max)? })
    }

    fn evaluate(&self, inner: InnerOperator<'_>, operands: &[Option<ValueRange>]) -> Evaluation {
        let (inputs, dtype) = (&inner.node.inputs, inner.node.output.dtype);
        if let Some(operand_count) = inner.operator.count_monotonic_operands() {
            // Both operands of `x * x` have the same value.
            let find_first_slot = |slot: usize| {
                inputs.iter().position(|input| Some(input) == inputs.get(slot)).unwrap_or(slot)
            };
            let first_slots = (0..operand_count).map(find_first_slot).collect_vec();
            let function = |values: &[f64]| evaluate_element(inner.operator, values);
            return Evaluation::compute(function, operands, &first_slots, dtype);
        }
        let factor = match (inner.operator.kind(), inner.operator.function()) {
            (OperatorKind::View, _) | (_, Function::Mean) => Some(1.0),
            (_, Function::Sum) => self.count_summed_elements(inner),
            _ => None,
        };
        match factor {
            Some(factor) => {
                Evaluation::compute(|values| Some(values[0] * factor), operands, &[0], dtype)
            }
            None => Evaluation::default(),
        }
    }

    /// Returns the number of terms in each element of the result of the sum `inner`.
    fn count_summed_elements(&self, inner: InnerOperator<'_>) -> Option<f64> {
        let count_elements = |inner: InnerOperator<'_>| -> Option<f64> {
            Some(inner.node.output.shape.as_ref()?.iter().map(|&length| length as f64).product())
        };
        let NodeInput::Output { node, .. } = *inner.node.inputs.first()? else { return None };
        Some(count_elements(self.fused.get_operator(node))? / count_elements(inner)?)
    }
}
