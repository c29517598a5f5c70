//! Finds the values of a subgraph's arguments, which MindSpore does not dump as inputs.
//!
//! The dump has no edges between graphs. An argument is a variable, or one of the tensors that
//! earlier graphs returned, and a replay that reproduces a result shows which.

use super::state::find_variable_value;
use dump_core::graph::NodeInput;
use dump_core::model::{Call, CallId, CallKind, Tensor, TensorId};
use dump_core::{DType, Stat};
use dump_graph::{StepGraph, compute_fingerprint};
use dump_ops::replay::Certainty;
use dump_ops::{Function, Operator, OperatorKind};
use dump_store::{MemorySize, Result};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use std::convert::Infallible;
use std::sync::Arc;

/// The most assignments of tensors to the arguments of one call that are replayed. Rejecting one
/// takes about as long as opening its files, so a search ends within about 20 ms.
const MAX_ASSIGNMENT_COUNT: usize = 256;
/// The other readers of an argument that are searched to identify it.
const MAX_READER_COUNT: usize = 4;

/// One run of a graph: the graph's id, and the occurrence of its calls.
type GraphRun = (Option<u32>, u32);
/// A dtype and an element count, which a view preserves.
type TensorSize = (DType, u64);

/// An input without a file that is a parameter of its graph, or a view of one.
#[derive(Clone)]
pub(super) struct UndumpedInput {
    pub slot: u32,
    pub shape: Vec<u64>,
    dtype: DType,
    parameter: u32,
}

/// The tensors that hold the undumped inputs of one call.
#[derive(Clone)]
pub(super) struct Assignment {
    pub inputs: Vec<(UndumpedInput, TensorId)>,
    pub certainty: Certainty,
}

/// Whether the replay of a call with an assignment gives its dumped results.
pub(super) type Reproduces<'a> = &'a dyn Fn(CallId, &Assignment) -> Result<bool>;

/// Returns the tensors for the undumped inputs of `call`. An input that nothing identifies is
/// absent, which makes the call unsupported.
pub(super) fn assign_arguments(
    graph: &StepGraph<'_>,
    call: Call<'_>,
    reproduces: Reproduces<'_>,
) -> Result<Assignment> {
    let mut assignment = Assignment { inputs: Vec::new(), certainty: Certainty::Certain };
    let inputs = list_undumped_inputs(graph, call);
    if inputs.is_empty() {
        return Ok(assignment);
    }
    let search = Search { graph, index: ArgumentIndex::load(graph), reproduces };
    if let Some(found) = search.list_matches(call, 1)?.pop() {
        return Ok(found);
    }
    for input in inputs {
        let source = match search.find_variable(call, &input) {
            Some(source) => Some(source),
            None => search.identify_by_readers(call, input.parameter)?,
        };
        if let Some((tensor, certainty)) = source {
            assignment.certainty = assignment.certainty.min(certainty);
            assignment.inputs.push((input, tensor));
        }
    }
    Ok(assignment)
}

fn get_graph_run(call: Call<'_>) -> GraphRun {
    (call.graph(), call.occurrence())
}

fn list_undumped_inputs(graph: &StepGraph<'_>, call: Call<'_>) -> Vec<UndumpedInput> {
    let Some(matched) = graph.structure().get_node(call) else { return Vec::new() };
    let access = graph.get_traits(call.id()).access;
    let dumped_slots: HashSet<u32> = call.inputs().map(|input| input.slot).collect();
    let mut inputs = Vec::new();
    for (slot, &edge) in (0..).zip(&matched.node.inputs) {
        if dumped_slots.contains(&slot) || !access.reads_input(slot) {
            continue;
        }
        let NodeInput::Parameter(parameter) = skip_undumped_views(graph, call, edge) else {
            continue;
        };
        let tensor_type = match edge {
            NodeInput::Output { node, .. } => &matched.graph.nodes[node as usize].output,
            _ => &matched.graph.parameters[parameter as usize].tensor_type,
        };
        if let (Some(dtype), Some(shape)) = (tensor_type.dtype, tensor_type.shape.clone()) {
            inputs.push(UndumpedInput { slot, shape, dtype, parameter });
        }
    }
    inputs
}

/// Follows `edge`, in the graph run of `call`, to the input of each view that has no call.
fn skip_undumped_views(graph: &StepGraph<'_>, call: Call<'_>, mut edge: NodeInput) -> NodeInput {
    let structure = graph.structure();
    while let NodeInput::Output { node: index, .. } = edge
        && structure.find_call_of_node(call, index).is_none()
        && let Some(matched) = structure.get_node(call)
        && let node = &matched.graph.nodes[index as usize]
        && Operator::from_kernel_name(&node.op_type).kind() == OperatorKind::View
        && let Some(&input) = node.inputs.first()
    {
        edge = input;
    }
    edge
}

struct Search<'a> {
    graph: &'a StepGraph<'a>,
    index: Arc<ArgumentIndex>,
    reproduces: Reproduces<'a>,
}

impl Search<'_> {
    /// Returns the tensor of a weight, or of a network input that has the parameter's name.
    fn find_variable(
        &self,
        call: Call<'_>,
        input: &UndumpedInput,
    ) -> Option<(TensorId, Certainty)> {
        let compiled = self.graph.structure().get_node(call)?.graph;
        let parameter = &compiled.parameters[input.parameter as usize];
        if parameter.is_persistent != Some(true) {
            // A local variable may have the name of a network input.
            return Some((*self.index.saved_inputs.get(&parameter.name)?, Certainty::Guessed));
        }
        let links = self.graph.dataflow().get_inputs(call);
        let link = links.iter().find(|link| link.slot == input.slot)?;
        Some((find_variable_value(self.graph, link)?, Certainty::Assumed))
    }

    /// Returns the one tensor with which another reader of `parameter` is reproduced.
    fn identify_by_readers(
        &self,
        call: Call<'_>,
        parameter: u32,
    ) -> Result<Option<(TensorId, Certainty)>> {
        let readers = self.index.readers.get(&(get_graph_run(call), parameter));
        let others = readers.into_iter().flatten().filter(|&&reader| reader != call.id());
        for &reader in others.take(MAX_READER_COUNT) {
            let matches = self.list_matches(self.graph.get_call(reader), MAX_ASSIGNMENT_COUNT)?;
            let inputs = matches.iter().flat_map(|found| &found.inputs);
            let mut tensors =
                inputs.filter(|(input, _)| input.parameter == parameter).map(|(_, tensor)| *tensor);
            if let Ok(tensor) = tensors.all_equal_value() {
                return Ok(Some((tensor, Certainty::Assumed)));
            }
        }
        Ok(None)
    }

    /// Returns the first `max_count` assignments that reproduce `call`, or none if its result is no
    /// evidence for them.
    fn list_matches(&self, call: Call<'_>, max_count: usize) -> Result<Vec<Assignment>> {
        let mut matches = Vec::new();
        let Some(&repeated_call) = self.index.informative_calls.get(&call.id()) else {
            return Ok(matches);
        };
        let inputs = list_undumped_inputs(self.graph, call);
        let arguments = inputs.iter().unique_by(|input| input.parameter).collect_vec();
        let candidates = arguments.iter().map(|input| self.list_candidates(call, input));
        for tensors in candidates.multi_cartesian_product().take(MAX_ASSIGNMENT_COUNT) {
            // A result that repeats an earlier one may be stale, and yet follow from tensors that
            // existed then.
            let is_newer = |&tensor: &TensorId| {
                let producer = self.graph.get_tensor(tensor).call();
                producer.kind() == CallKind::Operator && Some(producer.id()) > repeated_call
            };
            if repeated_call.is_some() && !tensors.iter().any(is_newer) {
                continue;
            }
            let by_parameter: HashMap<u32, TensorId> =
                arguments.iter().map(|input| input.parameter).zip(tensors).collect();
            let inputs = inputs.iter().map(|input| (input.clone(), by_parameter[&input.parameter]));
            let assignment = Assignment { inputs: inputs.collect(), certainty: Certainty::Guessed };
            if (self.reproduces)(call.id(), &assignment)? {
                matches.push(assignment);
                if matches.len() == max_count {
                    break;
                }
            }
        }
        Ok(matches)
    }

    /// Lists the tensors of different values that `input` may hold, the likeliest first.
    fn list_candidates(&self, call: Call<'_>, input: &UndumpedInput) -> Vec<TensorId> {
        let variable = self.find_variable(call, input);
        if let Some((tensor, Certainty::Assumed)) = variable {
            return vec![tensor];
        }
        let element_count = input.shape.iter().fold(1u64, |count, &n| count.saturating_mul(n));
        let sources = self.index.sources.get(&(input.dtype, element_count));
        let sources = sources.map_or(&[][..], Vec::as_slice);
        let run_start = self.index.first_calls[&get_graph_run(call)];
        let earlier = &sources[..sources.partition_point(|source| source.0 < Some(run_start))];
        let latest = earlier.iter().rev().take(MAX_ASSIGNMENT_COUNT).map(|source| source.1);
        let tensors = variable.map(|(tensor, _)| tensor).into_iter().chain(latest);
        let identify_values = |&id: &TensorId| {
            let tensor = self.graph.get_tensor(id);
            let is_rearranged = is_rearrangement(self.graph, tensor.call());
            compute_fingerprint(tensor).filter(|_| !is_rearranged).ok_or(id)
        };
        tensors.unique_by(identify_values).collect()
    }
}

/// What the searches of one step share.
#[derive(Default)]
struct ArgumentIndex {
    /// The tensors that can be arguments, in execution order, each with the call that computed it.
    /// The network's inputs have no call.
    sources: HashMap<TensorSize, Vec<(Option<CallId>, TensorId)>>,
    /// The network's inputs, by name.
    saved_inputs: HashMap<String, TensorId>,
    first_calls: HashMap<GraphRun, CallId>,
    /// The calls with undumped inputs and an informative result, each with the last earlier call
    /// that had an equal result.
    informative_calls: HashMap<CallId, Option<CallId>>,
    /// Those of them that read each parameter of each graph run.
    readers: HashMap<(GraphRun, u32), Vec<CallId>>,
}

impl ArgumentIndex {
    fn load(graph: &StepGraph<'_>) -> Arc<Self> {
        let Ok(index) = graph
            .store()
            .caches
            .get_or_compute(graph.structure().version, || Ok::<_, Infallible>(Self::build(graph)));
        index
    }

    fn build(graph: &StepGraph<'_>) -> Self {
        let mut index = Self::default();
        for (_, variable) in graph.dataflow().iter_variables() {
            if let (true, Some(tensor)) = (variable.is_batch(), variable.saved_tensor) {
                index.saved_inputs.insert(variable.name.clone(), tensor);
                index.add_source(None, graph.get_tensor(tensor));
            }
        }
        let (mut returned_ports, mut last_producers) = (HashMap::default(), HashMap::default());
        for call in graph.step().table.calls().filter(|call| call.kind() == CallKind::Operator) {
            let Some(matched) = graph.structure().get_node(call) else { continue };
            index.first_calls.entry(get_graph_run(call)).or_insert(call.id());
            let ports: &HashSet<_> = returned_ports
                .entry(call.graph())
                .or_insert_with(|| list_returned_nodes(graph, call, &matched.graph.results));
            let (mut has_informative_output, mut repeated_call) = (false, None);
            for output in call.outputs() {
                if ports.contains(&matched.index) {
                    index.add_source(Some(call.id()), output);
                }
                let key = (compute_fingerprint(output), is_rearrangement(graph, call));
                let previous = last_producers.insert(key, call.id());
                if is_informative(graph, output) {
                    (has_informative_output, repeated_call) = (true, repeated_call.max(previous));
                }
            }
            if !has_informative_output {
                continue;
            }
            let inputs = list_undumped_inputs(graph, call);
            for parameter in inputs.iter().map(|input| input.parameter).unique() {
                index.informative_calls.insert(call.id(), repeated_call);
                index.readers.entry((get_graph_run(call), parameter)).or_default().push(call.id());
            }
        }
        index
    }

    fn add_source(&mut self, producer: Option<CallId>, tensor: Tensor<'_>) {
        if let Some(size) = tensor.declared_dtype.or(tensor.dtype).zip(tensor.element_count()) {
            self.sources.entry(size).or_default().push((producer, tensor.id()));
        }
    }
}

impl MemorySize for ArgumentIndex {
    /// An estimate: the entries of the maps that grow with the calls, at 64 bytes each.
    fn memory_bytes(&self) -> usize {
        let source_count: usize = self.sources.values().map(Vec::len).sum();
        64 * (source_count
            + self.first_calls.len()
            + self.informative_calls.len()
            + self.readers.len())
    }
}

/// Returns the nodes that compute `results`, which are those of the graph of `call`.
fn list_returned_nodes(
    graph: &StepGraph<'_>,
    call: Call<'_>,
    results: &[(u32, Option<u32>)],
) -> HashSet<u32> {
    let find_node = |&(node, _): &(u32, Option<u32>)| match skip_undumped_views(
        graph,
        call,
        NodeInput::Output { node, slot: 0 },
    ) {
        NodeInput::Output { node, .. } => Some(node),
        _ => None,
    };
    results.iter().filter_map(find_node).collect()
}

/// The result of such a call has the fingerprint of its input, but not its values.
fn is_rearrangement(graph: &StepGraph<'_>, call: Call<'_>) -> bool {
    graph.get_operator(call.id()).function() == Function::Rearrangement
}

/// Whether few inputs give `output`. Many give the same flags, indices, zeros or NaN.
fn is_informative(graph: &StepGraph<'_>, output: Tensor<'_>) -> bool {
    let function = graph.get_operator(output.call().id()).function();
    let is_ordinary = |stat| output.stats.get(stat).is_some_and(f64::is_normal);
    output.dtype != Some(DType::Bool)
        && !matches!(function, Function::Step | Function::IndexChoice)
        && (is_ordinary(Stat::Min) || is_ordinary(Stat::Max))
}
