//! Links an input by the edges of its graph, and an argument of a subgraph to the output that
//! another graph returned.

use super::fingerprint::{compute_fingerprint, hash_extremes, have_equal_sums, is_distinctive};
use super::fingerprint_matcher::{FingerprintMatcher, SEARCH_WINDOW};
use super::link::{LinkBasis, LinkContext, LinkSource, SourceMatch};
use super::variables::VariableTable;
use super::wiring::StepWiring;
use dump_core::graph::{NodeInput, Parameter, TensorType};
use dump_core::model::{Call, CallId, StatsFrom, Tensor, TensorId};
use dump_core::{DType, Stat};
use dump_ops::OperatorKind;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

/// One run of a graph: the graph's id, and the occurrence of its calls.
pub(super) type GraphRun = (Option<u32>, u32);

pub(super) fn get_graph_run(call: Call<'_>) -> GraphRun {
    (call.graph(), call.occurrence())
}

type DTypeAndShape = (Option<DType>, Option<Vec<u64>>);

pub(super) struct GraphMatcher<'a> {
    context: LinkContext<'a>,
    wiring: &'a StepWiring<'a>,
    /// By call: whether it may have been matched to the wrong node.
    is_node_uncertain: Vec<bool>,
    /// The last call that wrote in place into the output of another call.
    last_in_place_write: Option<CallId>,
    /// The outputs that graphs have returned so far.
    returned_outputs: HashMap<DTypeAndShape, Vec<TensorId>>,
    /// The output that was guessed for each parameter of each graph run.
    guessed_arguments: HashMap<(GraphRun, u32), TensorId>,
    used_arguments: HashSet<(GraphRun, TensorId)>,
}

impl<'a> GraphMatcher<'a> {
    pub fn new(context: LinkContext<'a>, wiring: &'a StepWiring<'a>) -> Self {
        Self {
            context,
            wiring,
            is_node_uncertain: vec![false; context.table.calls().len()],
            last_in_place_write: None,
            returned_outputs: HashMap::default(),
            guessed_arguments: HashMap::default(),
            used_arguments: HashSet::default(),
        }
    }

    /// Makes `output` a candidate for later arguments, if its graph returns it.
    pub fn add_output(&mut self, output: Tensor<'_>) {
        if self.wiring.find_node(output.call()).is_some_and(|node| node.is_returned(output.slot)) {
            let key = (output.declared_dtype.or(output.dtype), output.shape());
            self.returned_outputs.entry(key).or_default().push(output.id());
        }
    }

    pub fn record_in_place_write(&mut self, writer: CallId) {
        self.last_in_place_write = Some(writer);
    }

    /// Checks a guessed node against the inputs of `call`. Call this before [`Self::match_input`].
    pub fn validate_node(&mut self, call: Call<'a>) {
        if !self.context.structure.get_node(call).is_some_and(|matched| matched.is_guessed) {
            return;
        }
        let (mut are_all_equal, mut has_distinctive_input) = (true, false);
        for input in call.inputs().filter(|&input| !self.context.is_overwritten(input)) {
            let output = self
                .get_edge(call, input.slot)
                .and_then(|edge| self.find_dumped_output(call, edge));
            if let Some(is_equal) = output.and_then(|output| have_equal_fingerprints(input, output))
            {
                are_all_equal &= is_equal;
                has_distinctive_input |= is_distinctive(input);
            }
        }
        self.is_node_uncertain[call.index()] = !(are_all_equal && has_distinctive_input);
    }

    /// Links the input in `slot` of the node of `call`. `input` is its tensor, if it was dumped.
    pub fn match_input(
        &mut self,
        call: Call<'a>,
        slot: u32,
        input: Option<Tensor<'a>>,
        fingerprints: &mut FingerprintMatcher<'a>,
        variables: &mut VariableTable,
    ) -> SourceMatch {
        let wiring = self.wiring;
        let Some(node) = wiring.find_node(call) else { return SourceMatch::UNKNOWN };
        let Some(edge) = node.get_input(slot) else { return SourceMatch::UNKNOWN };
        let source = match edge {
            NodeInput::Constant(_) => LinkSource::Constant,
            NodeInput::Unknown => {
                return input.map_or(SourceMatch::UNKNOWN, |input| {
                    fingerprints.match_input(input, variables)
                });
            }
            NodeInput::Output { node, .. } => match self.find_dumped_output(call, edge) {
                Some(output) => {
                    return self.verify_edge(output, call, input, fingerprints, variables);
                }
                None => LinkSource::Undumped { node },
            },
            NodeInput::Parameter(index) => {
                let parameter = &node.graph.parameters[index as usize];
                if parameter.is_persistent != Some(true) {
                    let argument = match input {
                        Some(input) if !self.context.is_overwritten(input) => {
                            self.match_dumped_argument(input, fingerprints, variables)
                        }
                        _ => self.guess_argument(call, index, &parameter.tensor_type),
                    };
                    if let Some(argument) = argument {
                        return argument;
                    }
                    if has_generated_name(parameter) {
                        return SourceMatch::UNKNOWN;
                    }
                }
                let variable = variables.register(&parameter.name, parameter.is_persistent);
                variables.get_source(variable, call.id())
            }
        };
        SourceMatch::new(source, LinkBasis::Graph, !self.is_node_uncertain[call.index()])
    }

    fn get_edge(&self, call: Call<'_>, slot: u32) -> Option<NodeInput> {
        self.wiring.find_node(call)?.get_input(slot)
    }

    /// Returns the output at the start of `edge`, in the graph run of `reader`.
    fn find_dumped_output(&self, reader: Call<'_>, edge: NodeInput) -> Option<Tensor<'a>> {
        let NodeInput::Output { node, slot } = edge else { return None };
        let producer = self.context.structure.find_call_of_node(reader, node)?;
        self.context.table.get_call(producer).outputs().find(|output| output.slot == slot)
    }

    /// Checks the edge from `output` to `reader` against the dumped `input`. The graph files may
    /// be from another compilation, or a call may have been matched to the wrong node.
    fn verify_edge(
        &self,
        output: Tensor<'a>,
        reader: Call<'a>,
        input: Option<Tensor<'a>>,
        fingerprints: &FingerprintMatcher<'a>,
        variables: &VariableTable,
    ) -> SourceMatch {
        let producer = output.call();
        let producer_traits = self.context.get_traits(producer);
        let is_guessed =
            self.is_node_uncertain[reader.index()] || self.is_node_uncertain[producer.index()];
        let by_edge =
            SourceMatch::new(LinkSource::Output(output.id()), LinkBasis::Graph, !is_guessed);
        let Some(input) = input else { return by_edge };
        if self.context.is_overwritten(input)
            || producer_traits.access.is_output_uninitialized(output.slot)
            || input.stats_from != output.stats_from
        {
            return by_edge;
        }
        let Some(is_equal) = have_equal_fingerprints(input, output) else { return by_edge };
        if is_equal || differ_by_summation_order(input, output) {
            return SourceMatch { is_exact: !is_guessed || is_distinctive(input), ..by_edge };
        }

        let equal_outputs = fingerprints.find_equal_outputs(input, reader.id());
        // Operators of one type and size may have swapped their numbers, and so may their readers.
        // If the values are all NaN, they cannot reveal that.
        let may_be_swapped = equal_outputs.iter().any(|other| {
            other.call().op_type() == producer.op_type() || other.infer_non_finite().has_any()
        });
        let is_uncertain = is_guessed
            || may_be_swapped
            || producer.id() > reader.id()
            || input.stats.get_count(Stat::Count) != output.stats.get_count(Stat::Count);
        let by_fingerprint = fingerprints.select_best(input, equal_outputs, variables);
        if by_fingerprint.is_exact || (is_uncertain && by_fingerprint.source != LinkSource::Unknown)
        {
            return by_fingerprint;
        }
        // A view or an in-place call shares its memory with a tensor that may be written later.
        let may_be_aliased = producer_traits.has_kind(OperatorKind::View)
            || producer_traits.access.writes_input(0)
            || self.last_in_place_write > Some(producer.id());
        SourceMatch {
            is_exact: !is_uncertain,
            is_altered: !is_uncertain && !may_be_aliased,
            ..by_edge
        }
    }

    /// Finds the output of another graph run that equals the argument `input`.
    fn match_dumped_argument(
        &self,
        input: Tensor<'a>,
        fingerprints: &FingerprintMatcher<'a>,
        variables: &VariableTable,
    ) -> Option<SourceMatch> {
        let mut outputs = fingerprints.find_equal_outputs(input, input.call().id());
        outputs.retain(|output| {
            get_graph_run(output.call()) != get_graph_run(input.call())
                && self
                    .wiring
                    .find_node(output.call())
                    .is_none_or(|node| node.is_returned(output.slot))
        });
        if outputs.is_empty() {
            None
        } else {
            Some(fingerprints.select_best(input, outputs, variables))
        }
    }

    /// Guesses by dtype and shape which output of another graph run was passed as `parameter_index`.
    fn guess_argument(
        &mut self,
        call: Call<'a>,
        parameter_index: u32,
        tensor_type: &TensorType,
    ) -> Option<SourceMatch> {
        let (table, run) = (self.context.table, get_graph_run(call));
        let returned =
            self.returned_outputs.get(&(tensor_type.dtype, tensor_type.shape.clone()))?;
        let mut alternatives = returned
            .iter()
            .rev()
            .take(SEARCH_WINDOW)
            .map(|&id| table.get_tensor(id))
            .filter(|output| get_graph_run(output.call()) != run)
            // Only the results of a graph's latest run are still live.
            .unique_by(|output| (output.call().graph(), output.op_name, output.slot))
            .map(Tensor::id)
            .collect_vec();
        let selected = match self.guessed_arguments.get(&(run, parameter_index)) {
            Some(&selected) => selected,
            None => {
                let expected = self.expect_non_finite_argument(call);
                let is_contradicted = |&id: &TensorId| {
                    expected.is_some_and(|expected| {
                        expected != table.get_tensor(id).infer_non_finite().has_any()
                    })
                };
                let unused = alternatives
                    .iter()
                    .copied()
                    .filter(|&id| !self.used_arguments.contains(&(run, id)));
                unused.min_by_key(is_contradicted)?
            }
        };
        self.guessed_arguments.insert((run, parameter_index), selected);
        self.used_arguments.insert((run, selected));
        alternatives.retain(|&other| other != selected);
        Some(SourceMatch {
            alternatives,
            ..SourceMatch::new(LinkSource::Output(selected), LinkBasis::Shape, false)
        })
    }

    /// Infers from the output of `call` whether its undumped argument is non-finite. Returns
    /// `None` if there is no output, or if another input explains a non-finite one.
    fn expect_non_finite_argument(&self, call: Call<'a>) -> Option<bool> {
        let is_non_finite = |tensor: Tensor<'_>| tensor.infer_non_finite().has_any();
        if !is_non_finite(call.outputs().next()?) {
            return Some(false);
        }
        let edges = (0..).map_while(|slot| self.get_edge(call, slot));
        let producer_outputs = edges.filter_map(|edge| self.find_dumped_output(call, edge));
        if producer_outputs.chain(call.inputs()).any(is_non_finite) { None } else { Some(true) }
    }
}

/// Returns `None` if either tensor has no fingerprint.
fn have_equal_fingerprints(input: Tensor<'_>, output: Tensor<'_>) -> Option<bool> {
    Some(compute_fingerprint(input)? == compute_fingerprint(output)?)
}

/// A device that reports statistics need not sum the same elements in the same order twice.
fn differ_by_summation_order(input: Tensor<'_>, output: Tensor<'_>) -> bool {
    input.stats_from == StatsFrom::Reported
        && input.checksum == output.checksum
        && hash_extremes(input).is_some_and(|extremes| Some(extremes) == hash_extremes(output))
        && have_equal_sums(input, output)
}

/// Whether the compiler named the parameter, which means that another graph supplies it.
fn has_generated_name(parameter: &Parameter) -> bool {
    let name = &parameter.name;
    name.is_empty() || !name.is_ascii() || name.starts_with("Parameter_")
}
