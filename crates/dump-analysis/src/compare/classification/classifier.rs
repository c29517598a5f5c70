//! Classifies the calls of one step in execution order.

use super::accumulated_error::AccumulatedError;
use super::context::{RerunErrors, StepContext};
use super::difference_graph::{DifferingTensor, DivergenceCriterion};
use super::input_errors::{InputErrors, Source};
use super::inputs::{add_unmatched_input, classify_input};
use super::matched_step::MatchedStep;
use super::operand::{Operand, find_max_error};
use super::pair_classification::PairClassification;
use super::results::classify_result;
use super::sensitivity::Sensitivity;
use super::undumped_inputs::{add_undumped_inputs, add_undumped_sources};
use crate::compare::calls::{CallInfo, is_parameter_or_constant};
use crate::compare::matching::{CallPair, TensorPair};
use crate::compare::measurement::{RelativeError, TensorDifference};
use crate::compare::precision::get_epsilon;
use crate::compare::sides::Side;
use dump_api::{ComparedBy, PairVerdict};
use dump_core::model::{Call, CallKind, Io, Tensor, TensorId};
use dump_graph::{CallRole, OutputUse, VariableKind, classify_variable_name};
use dump_ops::{Function, OperatorKind};
use foldhash::HashSet;

/// The output of classification.
pub struct ClassifiedStep {
    /// By the target's tensor.
    pub classifications: Vec<PairClassification>,
    /// In execution order.
    pub differing: Vec<DifferingTensor>,
    /// The first index or mask that differs because rounding decided a near tie.
    pub tie: Option<TensorId>,
    /// It includes only the errors of the tensors that agree.
    pub accumulated: AccumulatedError,
}

/// `previous` is the state after the rank's previous step.
pub fn classify_step(
    step: MatchedStep<'_>,
    has_tolerance: bool,
    previous: &AccumulatedError,
    rerun_errors: &RerunErrors,
) -> ClassifiedStep {
    let graph = step.matching.graphs.target;
    let mut classifier = CallClassifier {
        context: StepContext::new(step, has_tolerance, previous, rerun_errors),
        classifications: vec![PairClassification::default(); graph.step().table.records().len()],
        tie: None,
        may_have_crossed_threshold: false,
        external_inputs: HashSet::default(),
    };
    let mut pairs = step.pairs.iter().peekable();
    for call in step.matching.iter_calls(Side::Target) {
        let pair = pairs.next_if(|pair| pair.ids.target == call);
        classifier.classify_call(
            graph.get_call(call),
            step.matching.get_info(Side::Target, call),
            pair,
        );
    }
    let CallClassifier { context, classifications, tie, .. } = classifier;
    ClassifiedStep {
        classifications,
        differing: context.differing.nodes,
        tie,
        accumulated: context.accumulated,
    }
}

struct CallClassifier<'a> {
    context: StepContext<'a>,
    classifications: Vec<PairClassification>,
    tie: Option<TensorId>,
    /// Whether a discontinuous operator has had unequal tensors that only statistics describe.
    may_have_crossed_threshold: bool,
    /// The fingerprints of the differing inputs that no compared call produced.
    external_inputs: HashSet<u64>,
}

impl CallClassifier<'_> {
    fn classify_call(&mut self, call: Call<'_>, info: &CallInfo, pair: Option<&CallPair>) {
        let is_saved = is_parameter_or_constant(call);
        if is_saved && pair.is_none() {
            return;
        }
        let is_computed = |tensor: &Tensor<'_>| info.is_result(*tensor) && !is_saved;
        let mut inputs = InputErrors::default();
        for tensor in call.tensors() {
            let counterpart = pair.and_then(|pair| Some((pair, pair.find_tensor(tensor.id())?)));
            match counterpart {
                Some((pair, tensors)) if is_saved || info.is_read(tensor) => {
                    self.classify_read_tensor(pair, tensors, &mut inputs);
                }
                None if info.is_read(tensor) => {
                    add_unmatched_input(&mut self.context, info, tensor, &mut inputs);
                }
                _ if !is_computed(&tensor) => {
                    self.classifications[tensor.index()].verdict = PairVerdict::Skipped;
                }
                Some((_, TensorPair { difference, .. })) if tensor.io == Io::Input => {
                    // The value before the write is not dumped.
                    let error = self.context.estimate_weight_error(difference);
                    inputs.may_differ |= error.l2 > 0.0;
                    inputs.operands.push(Operand::new(difference, error));
                }
                _ => {}
            }
        }
        add_undumped_sources(&self.context, call, info, &mut inputs);
        if let Some(pair) = pair {
            self.complete_inputs(pair, &mut inputs);
        }
        for result in call.tensors().filter(is_computed) {
            match pair.and_then(|pair| Some((pair, pair.find_tensor(result.id())?))) {
                Some((pair, tensors)) => self.classify_matched_result(pair, tensors, &inputs),
                None => self.add_unmatched_result(result, info, &inputs),
            }
        }
        for tensors in pair.iter().flat_map(|pair| &pair.tensors) {
            self.record_agreement(tensors);
        }
    }

    fn classify_read_tensor(
        &mut self,
        call: &CallPair,
        pair: &TensorPair,
        inputs: &mut InputErrors,
    ) {
        let tensor = self.context.graphs.target.get_tensor(pair.ids.target);
        let mut classification = classify_input(&mut self.context, call, pair, inputs);
        classification.is_result = self.counts_as_result(tensor.call(), &pair.difference);
        let is_evidence = classification.is_result
            && classification.verdict.is_finding()
            && (classification.is_external || tensor.io == Io::Output);
        if is_evidence {
            if classification.verdict == PairVerdict::Differs {
                classification.verdict = PairVerdict::Diverges;
            }
            let node = DifferingTensor::new(tensor.id(), DivergenceCriterion::ExceedsBound);
            self.context.differing.add_node(node, Some(&pair.difference), &[]);
        } else if classification.is_external {
            self.external_inputs.insert(pair.difference.compute_fingerprint());
        }
        self.classifications[tensor.index()] = classification;
    }

    /// Whether an input or a saved value of `call` is evidence by itself, for lack of an output.
    fn counts_as_result(&self, call: Call<'_>, difference: &TensorDifference) -> bool {
        match call.kind() {
            // Each compilation renumbers the constants, so one counts only where a call reads it.
            CallKind::Constant if self.context.graphs.target.step().table.calls().len() > 1 => {
                false
            }
            // So does a value that the step only reads. A shorter run has a shorter schedule.
            CallKind::Constant | CallKind::Parameter => {
                let is_shorter_schedule = difference.has_shape_mismatch()
                    && self.context.accumulated.has_compared_result
                    && classify_variable_name(call.op_name()) == VariableKind::LearningRate;
                !is_shorter_schedule
                    && !self.external_inputs.contains(&difference.compute_fingerprint())
            }
            _ => call.outputs().next().is_none(),
        }
    }

    /// Adds what the dumped inputs of `pair` do not show.
    fn complete_inputs(&mut self, pair: &CallPair, inputs: &mut InputErrors) {
        if !pair.iter_differences().any(|difference| difference.is_unequal) {
            return;
        }
        let nodes = &self.context.differing.nodes;
        inputs.is_restructured = !pair.has_same_operator()
            || inputs.sources.iter().any(|source| nodes[source.node].is_restructured);
        add_undumped_inputs(&self.context, pair, inputs);
        if pair
            .iter_differences()
            .any(|difference| difference.compared_by == ComparedBy::Statistics)
        {
            self.may_have_crossed_threshold |=
                Sensitivity::from_operator(pair.info.operator) == Sensitivity::Step;
            inputs.may_hide_threshold_crossings = self.may_have_crossed_threshold;
        }
    }

    fn classify_matched_result(
        &mut self,
        call: &CallPair,
        result: &TensorPair,
        inputs: &InputErrors,
    ) {
        let (context, difference) = (&self.context, &result.difference);
        let tensor = context.graphs.target.get_tensor(result.ids.target);
        // Two scalars are often equal by coincidence, but a module only repeats its operators.
        let may_repeat = difference.is_unequal
            && (difference.get_element_count() > 1 || call.info.traits.role == CallRole::Container);
        let equal_node = context.differing.find_equal_node(difference).filter(|_| may_repeat);
        let is_independent =
            inputs.sources.is_empty() || call.info.traits.role == CallRole::Container;
        let is_repeated = equal_node.is_some()
            || (may_repeat && is_independent && context.is_accepted(difference));
        let extended = self.add_repeated_source(tensor, &call.info, equal_node, inputs);
        let inputs = extended.as_ref().unwrap_or(inputs);
        let (classification, criterion) =
            classify_result(&self.context, call, result, inputs, is_repeated);
        self.classifications[tensor.index()] = classification;
        let Some(criterion) = criterion else {
            self.context.differing.record_convergence(&inputs.sources, difference);
            if call.info.is_hooked {
                self.context.differing.record_agreeing_result(difference);
            }
            let is_tie = classification.verdict == PairVerdict::Rounding
                && !difference.is_float()
                && !self.context.has_tolerance
                && difference.is_by_values();
            if is_tie && self.tie.is_none() {
                self.tie = Some(tensor.id());
            }
            return;
        };
        let mut node = DifferingTensor::new(tensor.id(), criterion);
        if inputs.sources.is_empty() {
            // A cast to the same dtype has no gradient function, so its hook records that of the
            // operator before it.
            if call.info.is_backward_hook
                && call.info.operator.function() == Function::Cast
                && inputs.agree_pairwise()
                && !self.context.has_tolerance
            {
                self.classifications[tensor.index()] =
                    PairClassification::from_verdict(PairVerdict::Skipped);
                return;
            }
            node.is_proven = self.is_call_at_fault(call, tensor, criterion, inputs);
            node.is_uncertain = criterion == DivergenceCriterion::ExceedsBound
                && !difference.is_by_values()
                && inputs.agree_pairwise()
                && find_max_error(&inputs.operands).l2 > 0.0
                && !self.context.has_changed_argument(call);
        }
        self.add_result_node(node, Some(difference), &call.info, inputs);
    }

    /// Returns `inputs` with the differing tensor that `result` repeats, if it repeats one.
    fn add_repeated_source(
        &mut self,
        result: Tensor<'_>,
        info: &CallInfo,
        equal_node: Option<usize>,
        inputs: &InputErrors,
    ) -> Option<InputErrors> {
        let context = &mut self.context;
        let source = match (equal_node, context.step.links.find_producer(result.id())) {
            (Some(node), _) => Source { node, is_guessed: false },
            (None, Some(producer)) => context.differing.find_source(producer)?,
            (None, None) if info.traits.role == CallRole::Container => {
                let difference = context.find_difference(result.id())?;
                context.differing.guess_source_of_small_error(difference)?
            }
            (None, None) => return None,
        };
        let mut inputs = inputs.clone();
        inputs.is_restructured |= context.differing.nodes[source.node].is_restructured;
        inputs.sources.push(source);
        Some(inputs)
    }

    /// Whether the same computation on inputs that agree gave another result, or lost precision.
    fn is_call_at_fault(
        &self,
        call: &CallPair,
        result: Tensor<'_>,
        criterion: DivergenceCriterion,
        inputs: &InputErrors,
    ) -> bool {
        use DivergenceCriterion::{
            ExceedsBound, NarrowerDtype, ScaleError, SparseOutliers, UnboundedError, WrongKernel,
        };
        let context = &self.context;
        match criterion {
            NarrowerDtype | WrongKernel(_) => true,
            ExceedsBound | SparseOutliers | ScaleError | UnboundedError => {
                let reference = context.graphs.reference.get_call(call.ids.reference);
                // Equal statistics imply equal inputs only in runs that have not differed so far.
                let are_inputs_certain =
                    call.iter_differences().all(TensorDifference::is_by_values)
                        || (context.step.is_same_graph
                            && context.differing.nodes.is_empty()
                            && context.accumulated.get_level().l2 == 0.0);
                inputs.agree_pairwise()
                    && are_inputs_certain
                    && reference.inputs().count() == result.call().inputs().count()
                    && matches!(call.info.traits.role, CallRole::Operator(_))
                    && (result.io, result.slot) == (Io::Output, 0)
                    && !call.info.is_data_movement()
                    && (!call.info.is_backward_hook || context.step.is_same_graph)
                    && !context.has_changed_argument(call)
            }
            _ => false,
        }
    }

    fn add_unmatched_result(&mut self, result: Tensor<'_>, info: &CallInfo, inputs: &InputErrors) {
        let extended = self.add_repeated_source(result, info, None, inputs);
        let inputs = extended.as_ref().unwrap_or(inputs);
        let computes =
            matches!(info.traits.role, CallRole::Operator(kind) if kind != OperatorKind::View);
        if computes || !inputs.sources.is_empty() {
            let node = DifferingTensor::new(result.id(), DivergenceCriterion::Unmatched);
            self.add_result_node(node, None, info, inputs);
        }
    }

    fn add_result_node(
        &mut self,
        mut node: DifferingTensor,
        difference: Option<&TensorDifference>,
        info: &CallInfo,
        inputs: &InputErrors,
    ) {
        use DivergenceCriterion::{ShapeMismatch, Tie, Unmatched};
        let (context, tensor) = (&mut self.context, node.tensor);
        if matches!(node.criterion, ShapeMismatch | Unmatched)
            && self.tie.is_some()
            && inputs.sources.is_empty()
            && inputs.has_unequal_index()
        {
            node.criterion = Tie;
        }
        let agreeing =
            inputs.operands.iter().filter(|operand| operand.is_float && !operand.is_differing);
        node.noise = find_max_error(agreeing);
        if difference.is_none() {
            let epsilon = get_epsilon(context.accumulated.coarsest_dtype, ComparedBy::Values);
            node.noise = node.noise.max(RelativeError::splat(epsilon / 2.0));
        }
        node.is_restructured = inputs.is_restructured || inputs.is_rewired;
        let index = context.differing.add_node(node, difference, &inputs.sources);
        if info.is_hooked && context.step.links.get_use(tensor) != OutputUse::Read {
            let signature = context.step.matching.load_signature(Side::Target, tensor);
            context.differing.add_unread_result(index, signature.element_count.unwrap_or(1));
        }
    }

    /// If `pair` agrees, updates the state that later calls are classified against.
    fn record_agreement(&mut self, TensorPair { ids, difference }: &TensorPair) {
        use PairVerdict::{Identical, Propagated, Received, Rounding};
        let PairClassification { verdict, is_result, .. } =
            self.classifications[ids.target.index()];
        let context = &mut self.context;
        if !matches!(verdict, Identical | Rounding | Propagated | Received)
            || context.differing.find_node(ids.target).is_some()
        {
            return;
        }
        if verdict == Received {
            context.accumulated.record_divergence(f64::INFINITY);
        }
        let is_new = difference.is_unequal
            && context.accepted_pairs.insert(difference.compute_fingerprint());
        context.accumulated.record_pair(difference, is_result, is_new);
    }
}
