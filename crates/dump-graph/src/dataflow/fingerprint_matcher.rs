//! Links an input to an earlier output, or to a variable, that has the same statistics.

use super::casts::may_be_cast_of;
use super::fingerprint::{compute_fingerprint, hash_extremes, have_equal_sums, is_distinctive};
use super::link::{LinkBasis, LinkContext, SourceMatch};
use super::variables::VariableTable;
use dump_core::model::{CallId, CallKind, Tensor, TensorId};
use foldhash::{HashMap, HashMapExt};
use std::cmp::Reverse;
use std::collections::VecDeque;

/// The number of tensors with one fingerprint that are considered, nearest first. After a fault,
/// thousands of tensors are all NaN, so an unbounded search would be quadratic.
pub(super) const SEARCH_WINDOW: usize = 32;

/// How a candidate relates to an input, from the most to the least likely source.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum MatchQuality {
    /// A parameter of the module that the reader ran in.
    EnclosingModuleParameter,
    Output,
    /// Reshapes are often not dumped.
    UnreadReshapedOutput,
    Variable,
    ReshapedOutput,
    ReshapedVariable,
}

/// Each list is in execution order.
pub(super) struct FingerprintMatcher<'a> {
    context: LinkContext<'a>,
    outputs_by_fingerprint: HashMap<u64, Vec<TensorId>>,
    outputs_by_extremes: HashMap<u64, Vec<TensorId>>,
    variables_by_fingerprint: HashMap<u64, VecDeque<TensorId>>,
    /// The outputs of hooked calls: the finite ones, and the others.
    hooked_outputs: [Vec<TensorId>; 2],
    /// By tensor: whether an operator's input is linked to it so far.
    is_consumed: Vec<bool>,
}

impl<'a> FingerprintMatcher<'a> {
    pub fn new(context: LinkContext<'a>, variables: &VariableTable) -> Self {
        let mut variables_by_fingerprint = HashMap::<u64, VecDeque<TensorId>>::default();
        for tensor in context.table.tensors() {
            if variables.find_by_tensor(tensor.id()).is_some()
                && let Some(fingerprint) = compute_fingerprint(tensor)
            {
                variables_by_fingerprint.entry(fingerprint).or_default().push_back(tensor.id());
            }
        }
        Self {
            context,
            outputs_by_fingerprint: HashMap::with_capacity(context.table.calls().len()),
            outputs_by_extremes: HashMap::with_capacity(context.table.calls().len()),
            variables_by_fingerprint,
            hooked_outputs: Default::default(),
            is_consumed: vec![false; context.table.records().len()],
        }
    }

    /// Makes `output` a candidate for later inputs.
    pub fn add_output(&mut self, output: Tensor<'_>) {
        if !self.context.get_traits(output.call()).are_inputs_saved_after_call {
            self.hooked_outputs[usize::from(output.infer_non_finite().has_any())].push(output.id());
        }
        if let Some(fingerprint) = compute_fingerprint(output) {
            self.outputs_by_fingerprint.entry(fingerprint).or_default().push(output.id());
        }
        if let Some(extremes) = hash_extremes(output) {
            self.outputs_by_extremes.entry(extremes).or_default().push(output.id());
        }
    }

    pub fn mark_consumed(&mut self, output: TensorId) {
        self.is_consumed[output.index()] = true;
    }

    pub fn match_input(&mut self, input: Tensor<'a>, variables: &VariableTable) -> SourceMatch {
        let reader = input.call().id();
        if let Some(variable) = variables.find_by_tensor(input.id()) {
            return SourceMatch::new(
                variables.get_source(variable, reader),
                LinkBasis::Statistics,
                true,
            );
        }
        if self.context.is_overwritten(input) {
            return self.match_overwritten_input(input, variables);
        }
        let end = self.context.structure.get_inner_calls(reader).start;
        let mut candidates = self.find_equal_outputs(input, end);
        candidates.extend(self.find_equal_variables(input));
        if candidates.is_empty() {
            let mut similar = self.find_permuted_outputs(input, end);
            if similar.is_empty() {
                similar.extend(self.find_output_before_cast(input, end));
            }
            return SourceMatch { is_exact: false, ..self.select_best(input, similar, variables) };
        }
        self.select_best(input, candidates, variables)
    }

    /// Returns the outputs of calls before `end` with the fingerprint of `tensor`, latest first.
    pub fn find_equal_outputs(&self, tensor: Tensor<'_>, end: CallId) -> Vec<Tensor<'a>> {
        self.find_latest(&self.outputs_by_fingerprint, compute_fingerprint(tensor), end)
    }

    /// Returns the outputs of calls before `end` that may be a permutation of `tensor`.
    fn find_permuted_outputs(&self, tensor: Tensor<'_>, end: CallId) -> Vec<Tensor<'a>> {
        let mut outputs = self.find_latest(&self.outputs_by_extremes, hash_extremes(tensor), end);
        outputs.retain(|&output| have_equal_sums(tensor, output));
        outputs
    }

    /// Returns the latest output of a hooked call before `end` of which `input` may be a cast. A
    /// cast can overflow, so a non-finite `input` may have a finite source.
    fn find_output_before_cast(&self, input: Tensor<'_>, end: CallId) -> Option<Tensor<'a>> {
        let list_count = if input.infer_non_finite().has_any() { 2 } else { 1 };
        let matches = self.hooked_outputs[..list_count].iter().filter_map(|outputs| {
            self.iter_latest(outputs, end).find(|&output| may_be_cast_of(input, output))
        });
        matches.max_by_key(|output| output.id())
    }

    fn find_latest(
        &self,
        index: &HashMap<u64, Vec<TensorId>>,
        key: Option<u64>,
        end: CallId,
    ) -> Vec<Tensor<'a>> {
        let Some(outputs) = key.and_then(|key| index.get(&key)) else { return Vec::new() };
        self.iter_latest(outputs, end).collect()
    }

    fn iter_latest(&self, outputs: &[TensorId], end: CallId) -> impl Iterator<Item = Tensor<'a>> {
        let table = self.context.table;
        let get_tensor = move |&id: &TensorId| table.get_tensor(id);
        let earlier_count = outputs.partition_point(|output| get_tensor(output).call().id() < end);
        outputs[..earlier_count].iter().rev().take(SEARCH_WINDOW).map(get_tensor)
    }

    /// A module's parameters are saved after its operators, so the following ones are the nearest.
    fn find_equal_variables(&self, input: Tensor<'_>) -> Vec<Tensor<'a>> {
        let saved =
            compute_fingerprint(input).and_then(|key| self.variables_by_fingerprint.get(&key));
        let Some(saved) = saved else { return Vec::new() };
        let next = saved.partition_point(|&id| id < input.id());
        let nearest =
            saved.range(next.min(saved.len().saturating_sub(SEARCH_WINDOW))..).take(SEARCH_WINDOW);
        nearest.map(|&id| self.context.table.get_tensor(id)).collect()
    }

    /// An input that shows its call's result can only equal a variable saved at the end of the step.
    fn match_overwritten_input(
        &mut self,
        input: Tensor<'a>,
        variables: &VariableTable,
    ) -> SourceMatch {
        let table = self.context.table;
        let saved =
            compute_fingerprint(input).and_then(|key| self.variables_by_fingerprint.get_mut(&key));
        let Some(saved) = saved else { return SourceMatch::UNKNOWN };
        let has_same_shape = |&id: &TensorId| table.get_tensor(id).shape == input.shape;
        let position = saved.iter().take(SEARCH_WINDOW).position(has_same_shape).unwrap_or(0);
        // Each variable is written once, so equal ones are assigned round-robin.
        let Some(selected) = saved.remove(position) else { return SourceMatch::UNKNOWN };
        let alternatives: Vec<TensorId> = saved.iter().take(SEARCH_WINDOW).copied().collect();
        saved.push_back(selected);
        let source = variables.get_tensor_source(selected, input.call().id());
        let is_exact = alternatives.is_empty();
        SourceMatch { alternatives, ..SourceMatch::new(source, LinkBasis::Statistics, is_exact) }
    }

    /// Links `input` to the most likely of `candidates`.
    pub fn select_best(
        &self,
        input: Tensor<'_>,
        candidates: Vec<Tensor<'a>>,
        variables: &VariableTable,
    ) -> SourceMatch {
        let get_source =
            |tensor: Tensor<'_>| variables.get_tensor_source(tensor.id(), input.call().id());
        let rate = |candidate| (self.rate_candidate(input, candidate, variables), candidate);
        let mut ranked: Vec<_> = candidates.into_iter().map(rate).collect();
        ranked.sort_by_key(|&(quality, tensor)| {
            (quality, self.is_consumed[tensor.index()], Reverse(tensor.id().min(input.id())))
        });
        let Some(&(best_quality, selected)) = ranked.first() else { return SourceMatch::UNKNOWN };
        let source = get_source(selected);
        // Each call of a module saves its parameters again, and those copies are no alternatives.
        ranked.retain(|&(_, other)| get_source(other) != source);
        let has_tie = ranked.iter().any(|&(quality, _)| quality == best_quality);
        let is_exact = if best_quality == MatchQuality::EnclosingModuleParameter {
            !has_tie
        } else {
            is_distinctive(input)
                && !has_tie
                && ranked.iter().all(|(_, other)| other.shape != selected.shape)
        };
        let alternatives = ranked.into_iter().map(|(_, other)| other.id()).collect();
        SourceMatch { alternatives, ..SourceMatch::new(source, LinkBasis::Statistics, is_exact) }
    }

    fn rate_candidate(
        &self,
        input: Tensor<'_>,
        candidate: Tensor<'_>,
        variables: &VariableTable,
    ) -> MatchQuality {
        let is_variable = variables.find_by_tensor(candidate.id()).is_some();
        let encloses_reader =
            self.context.structure.get_inner_calls(candidate.call()).contains(&input.call().id());
        match (is_variable, candidate.shape == input.shape) {
            (true, true) if encloses_reader && input.slot > 0 => {
                MatchQuality::EnclosingModuleParameter
            }
            (true, true) => MatchQuality::Variable,
            (true, false) => MatchQuality::ReshapedVariable,
            (false, true) => MatchQuality::Output,
            (false, false) if self.is_consumed[candidate.index()] => MatchQuality::ReshapedOutput,
            (false, false) => MatchQuality::UnreadReshapedOutput,
        }
    }

    /// Returns the operator output that `duplicate`, an output of a container, repeats.
    pub fn find_original(&self, duplicate: Tensor<'a>) -> Option<TensorId> {
        let container = duplicate.call();
        let mut outputs = self.find_equal_outputs(duplicate, container.id());
        if outputs.is_empty() {
            outputs = self.find_permuted_outputs(duplicate, container.id());
        }
        // The gradients of parameters are recorded after their module, and have no inner calls.
        if container.kind() == CallKind::Module {
            let inner_calls = self.context.structure.get_inner_calls(container);
            outputs.retain(|output| inner_calls.contains(&output.call().id()));
        }
        let same_shape = outputs.iter().find(|output| output.shape == duplicate.shape);
        same_shape.or(outputs.first()).map(|output| output.id())
    }
}
