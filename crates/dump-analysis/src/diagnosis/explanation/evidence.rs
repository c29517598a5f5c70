//! Collects what is known about a call that computed a non-finite value.

use super::elements::read_broadcast_element;
use super::fused_origin::InnerOrigin;
use super::origin_site::OriginSite;
use super::value_range::ValueRange;
use crate::diagnosis::steps::graph_queries::{
    find_invalid_probability, get_element_count, get_full_name, has_kind, is_backward, is_hooked,
};
use crate::diagnosis::steps::{ExecutionCache, NonFiniteGraph};
use crate::diagnosis::tracing::{NodeId, PropagationGraph};
use crate::element_ranges::ElementRangeSet;
use dump_core::model::{CallId, Tensor};
use dump_core::{DType, NonFinite, Stat, Stats};
use dump_graph::get_non_finite;
use dump_ops::{Function, Operator, OperatorKind};
use dump_store::Result;
use std::collections::BTreeMap;

/// The number of input slots that are examined. No operator with a rule has as many.
const MAX_OPERAND_SLOTS: u32 = 64;

/// The range of one input: of the element behind the first non-finite result if that is known,
/// and of all its elements otherwise.
#[derive(Clone, Copy, Default)]
pub struct Operand {
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// The largest finite magnitude in the whole tensor.
    pub magnitude: Option<f64>,
    has_zero: Option<bool>,
    non_finite: NonFinite,
}

impl Operand {
    fn from_statistics(tensor: Tensor<'_>) -> Self {
        Self {
            min: tensor.stats.get(Stat::Min),
            max: tensor.stats.get(Stat::Max),
            magnitude: tensor.stats.get_max_magnitude(),
            has_zero: tensor.stats.get_count(Stat::Zero).map(|zero_count| zero_count > 0),
            non_finite: get_non_finite(tensor),
        }
    }

    fn from_range(range: ValueRange) -> Self {
        let stats = Stats::from_iter([(Stat::Min, range.min), (Stat::Max, range.max)]);
        Self {
            min: Some(range.min),
            max: Some(range.max),
            magnitude: stats.get_max_magnitude(),
            has_zero: None,
            non_finite: stats.infer_non_finite(),
        }
    }

    fn narrow_to_element(self, element: f64) -> Self {
        let has_zero = Some(element == 0.0);
        Self {
            min: Some(element),
            max: Some(element),
            has_zero,
            non_finite: NonFinite::default(),
            ..self
        }
    }

    pub fn may_be_zero(self) -> bool {
        match (self.has_zero, self.min, self.max) {
            (Some(has_zero), _, _) => has_zero,
            (None, Some(min), Some(max)) => min <= 0.0 && max >= 0.0,
            _ => true,
        }
    }

    pub fn get_negative_min(self) -> Option<f64> {
        self.min.filter(|&min| min < 0.0)
    }
}

pub struct Evidence<'a> {
    pub operator: Operator,
    pub result: NonFinite,
    /// An extreme of a softmax's output that is outside its range.
    pub invalid_probability: Option<f64>,
    pub dtype: Option<DType>,
    /// The device's overflow record, if the result was saturated and so shows no Inf itself.
    pub overflow_record: Option<&'a str>,
    /// The name of the call that applied a mask which reaches this call.
    pub mask_name: Option<String>,
    pub is_optimizer: bool,
    pub is_backward: bool,
    pub has_empty_input: bool,
    operands_by_slot: BTreeMap<u32, Operand>,
}

impl<'a> Evidence<'a> {
    /// `elements` are the non-finite elements of the result.
    pub fn collect(
        execution: &ExecutionCache<'_>,
        propagation: &PropagationGraph,
        site: &OriginSite<'a>,
        elements: Option<&ElementRangeSet>,
    ) -> Result<Self> {
        let (graph, call) = (site.graph, site.location.call);
        let result = graph.get_tensor(site.value_tensor);
        let is_backward = is_backward(graph, call);
        let operator = graph.get_operator(call);
        let has_empty_input = has_empty_input(graph, call, operator);
        // The gradient of a hooked call is explained by the inputs of its forward call. The
        // gradient of a cast is itself a cast, so its own inputs explain it.
        let mut forward_call = None;
        if is_hooked(graph, call) && operator.function() != Function::Cast {
            forward_call = graph.structure().get_forward_call(call);
        }
        let operands_by_slot = match forward_call {
            Some(forward_call) => collect_operands(graph, forward_call, None),
            None => collect_operands(graph, call, elements),
        };
        let is_saturated = !result.infer_non_finite().has_any();
        Ok(Self {
            operator,
            result: site.non_finite,
            invalid_probability: find_invalid_probability(graph, call),
            dtype: result.declared_dtype.or(result.dtype),
            overflow_record: if is_saturated { graph.get_call(call).overflow() } else { None },
            mask_name: find_mask_name(execution, propagation, site.node)?,
            is_optimizer: has_kind(graph, call, OperatorKind::Optimizer)
                || operator.function() == Function::AdaptiveUpdate,
            is_backward,
            has_empty_input,
            operands_by_slot,
        })
    }

    /// Converts the evidence on a fused kernel to that on its operator `origin`.
    pub fn narrow_to_inner(self, origin: &InnerOrigin<'_>) -> Self {
        let operands = (0..).zip(&origin.operands);
        Self {
            operator: origin.inner.operator,
            result: origin.result,
            dtype: origin.inner.node.output.dtype,
            operands_by_slot: operands
                .filter_map(|(slot, &range)| Some((slot, Operand::from_range(range?))))
                .collect(),
            ..self
        }
    }

    /// Returns an operand without bounds if the input in `slot` was not dumped.
    pub fn get_input(&self, slot: u32) -> Operand {
        self.operands_by_slot.get(&slot).copied().unwrap_or_default()
    }

    /// Returns the operand at `index` in mathematical order, in which a power's base is first.
    pub fn get_operand(&self, index: u32) -> Operand {
        self.get_input(self.operator.get_operand_slot(index))
    }

    /// Returns the kinds of non-finite value in the inputs.
    pub fn get_input_non_finite(&self) -> NonFinite {
        let operands = self.operands_by_slot.values();
        operands.fold(NonFinite::default(), |non_finite, operand| non_finite | operand.non_finite)
    }

    /// Returns the largest finite magnitude among the inputs.
    pub fn get_input_magnitude(&self) -> Option<f64> {
        self.operands_by_slot.values().filter_map(|operand| operand.magnitude).reduce(f64::max)
    }

    /// Returns the result's dtype and its largest finite value, if it is a float type.
    pub fn get_dtype_limit(&self) -> Option<(DType, f64)> {
        let dtype = self.dtype?;
        Some((dtype, dtype.get_float_limits()?.max))
    }
}

fn collect_operands(
    graph: &NonFiniteGraph<'_>,
    call: CallId,
    elements: Option<&ElementRangeSet>,
) -> BTreeMap<u32, Operand> {
    let (dataflow, operator) = (graph.dataflow(), graph.get_operator(call));
    let element_index = match elements {
        Some(elements) if is_explained_by_element(operator) => elements.get_first_index(),
        _ => None,
    };
    let mut operands_by_slot = BTreeMap::new();
    for input in dataflow.iter_read_inputs(call) {
        if input.slot >= MAX_OPERAND_SLOTS || operator.is_attribute(input.slot) {
            continue;
        }
        let Some(value) = dataflow.find_input_value(input) else { continue };
        let mut operand = Operand::from_statistics(graph.get_tensor(value));
        if let Some(index) = &element_index
            && let Some(element) = read_broadcast_element(graph, value, index)
            && element.is_finite()
        {
            operand = operand.narrow_to_element(element);
        }
        operands_by_slot.insert(input.slot, operand);
    }
    // An API call records a Python number as an argument, and not as a tensor.
    for attribute in graph.structure().list_attributes(graph.get_call(call)) {
        if is_hooked(graph, call)
            && let Some(slot) = attribute.slot
            && let Ok(number) = attribute.value.parse()
        {
            operands_by_slot.entry(slot).or_insert(Operand::default().narrow_to_element(number));
        }
    }
    operands_by_slot
}

/// Whether `operator` is element-wise and has a pole, which the extremes of an input do not show.
fn is_explained_by_element(operator: Operator) -> bool {
    match operator.function() {
        Function::Division | Function::Power | Function::Reciprocal | Function::Rsqrt => true,
        Function::Sqrt => operator.is_gradient(),
        _ => false,
    }
}

fn has_empty_input(graph: &NonFiniteGraph<'_>, call: CallId, operator: Operator) -> bool {
    // MindSpore writes no file for an empty tensor.
    let lacks_first_input =
        graph.get_call(call).inputs().next().is_some_and(|first| first.slot > 0);
    if lacks_first_input && operator.function() == Function::Mean && !operator.is_gradient() {
        return true;
    }
    let dataflow = graph.dataflow();
    let first_input = dataflow.iter_read_inputs(call).next();
    let first_value = first_input.and_then(|input| dataflow.find_input_value(input));
    first_value.is_some_and(|value| get_element_count(graph, value) == Some(0))
}

fn find_mask_name(
    execution: &ExecutionCache<'_>,
    propagation: &PropagationGraph,
    origin: NodeId,
) -> Result<Option<String>> {
    let Some(mask) = propagation.find_nearest_mask(origin) else { return Ok(None) };
    let location = propagation.get_node(mask).location;
    let graph = execution.load_graph(location.step)?;
    // Tracing stops at the first input that is in the baseline, which may be after the mask's call.
    let mut call = location.call;
    while let Some(output) =
        graph.iter_non_finite_reads(call).find_map(|read| read.input.get_producer())
        && graph.get_owner(output) < call
    {
        call = graph.get_owner(output);
    }
    Ok(Some(get_full_name(&graph, call)))
}
