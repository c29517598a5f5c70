//! Identifies the sinks of a step: the tensors that its user or its next step depends on.

use crate::compare::calls::{CallInfo, classify_parameter};
use crate::compare::classification::MatchedStep;
use crate::compare::matching::MatchBasis;
use crate::compare::sides::Side;
use dump_api::SinkKind;
use dump_core::model::{Call, CallId, CallKind, Io, Phase, Tensor, TensorId};
use dump_graph::loss::{ForwardPass, select_loss};
use dump_graph::{CallRole, OutputUse, VariableKind, classify_variable_name};
use dump_ops::{InputRole, Operator, OperatorKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sink {
    Known(SinkKind),
    /// The dump does not show what depends on the tensor.
    Unobserved,
}

/// Returns the sink that each tensor of the target is. `agrees` tells whether a tensor has a
/// counterpart and agrees with it.
pub fn classify_sinks(
    step: MatchedStep<'_>,
    agrees: impl Fn(TensorId) -> bool,
) -> Vec<Option<Sink>> {
    let graph = step.matching.graphs.target;
    let mut sinks = vec![None; graph.step().table.records().len()];
    // By pass: whether a later result agrees. Any hooked output before it may have had a reader.
    let mut has_later_agreement = [false; 2];
    let mut is_last_operator = true;
    for call in step.matching.iter_calls(Side::Target).rev() {
        let info = step.matching.get_info(Side::Target, call);
        let has_agreement = &mut has_later_agreement[usize::from(info.is_backward_hook)];
        for tensor in graph.get_call(call).tensors() {
            sinks[tensor.index()] = match classify_by_role(tensor, info) {
                Some(kind) => Some(Sink::Known(kind)),
                None if info.is_hooked && *has_agreement => None,
                None => classify_by_use(step, tensor, info, is_last_operator),
            };
        }
        if matches!(info.traits.role, CallRole::Operator(_)) {
            is_last_operator = false;
            *has_agreement |= info.is_hooked
                && step.matching.iter_results(Side::Target, call).any(|result| {
                    let signature = step.matching.load_signature(Side::Target, result.id());
                    agrees(result.id()) && signature.is_distinctive()
                });
        }
    }
    mark_named_tensors(step, &agrees, &mut sinks);
    if let Some(loss) = select_loss(graph, &TargetForwardPass(step)) {
        sinks[loss.index()] = Some(Sink::Known(SinkKind::Loss));
    }
    for pair in step.pairs.iter().filter(|pair| pair.basis == MatchBasis::Value) {
        for ids in pair.tensors.iter().map(|tensors| tensors.ids) {
            if !agrees(ids.target) && !is_final_in_reference(step, ids.reference) {
                sinks[ids.target.index()] = None;
            }
        }
    }
    sinks
}

/// A sink that is merely close to an intermediate tensor, as an updated weight is to its earlier
/// value, has no counterpart to differ from.
fn is_final_in_reference(step: MatchedStep<'_>, tensor: TensorId) -> bool {
    let call = step.matching.graphs.reference.get_owner(tensor);
    step.matching.get_info(Side::Reference, call).traits.role == CallRole::SavedValue
        || step.matching.get_links(Side::Reference).get_use(tensor) == OutputUse::Result
}

/// Classifies a tensor that is a sink whatever reads it.
fn classify_by_role(tensor: Tensor<'_>, info: &CallInfo) -> Option<SinkKind> {
    let has_role =
        |role| tensor.io == Io::Input && info.operator.find_input_slot(role) == Some(tensor.slot);
    match tensor.call().kind() {
        CallKind::Parameter => match classify_parameter(tensor.call())? {
            VariableKind::Batch => None,
            VariableKind::Weight => Some(SinkKind::Weight),
            _ => Some(SinkKind::State),
        },
        CallKind::Gradient => Some(SinkKind::Gradient),
        CallKind::Module if classify_variable_name(tensor.arg()?) == VariableKind::Weight => {
            Some(SinkKind::Weight)
        }
        _ if info.traits.has_kind(OperatorKind::Send) && info.is_read(tensor) => {
            Some(SinkKind::Output)
        }
        _ if !info.traits.has_kind(OperatorKind::Optimizer) => None,
        _ if has_role(InputRole::Weight) => Some(SinkKind::Weight),
        _ if has_role(InputRole::Gradient) => Some(SinkKind::Gradient),
        _ if has_role(InputRole::LearningRate) || info.is_result(tensor) => Some(SinkKind::State),
        _ => None,
    }
}

/// Classifies a tensor that is a sink only if nothing reads it.
fn classify_by_use(
    step: MatchedStep<'_>,
    tensor: Tensor<'_>,
    info: &CallInfo,
    is_last_operator: bool,
) -> Option<Sink> {
    let call = tensor.call();
    let first_output = call.outputs().next().map(Tensor::id);
    if info.traits.role == CallRole::SavedValue || (first_output.is_none() && info.is_read(tensor))
    {
        return Some(Sink::Unobserved);
    }
    let kind = if step.links.is_forward(call.id()) && tensor.io == Io::Output {
        SinkKind::Output
    } else if info.phase == Some(Phase::Backward) {
        SinkKind::Gradient
    } else {
        SinkKind::State
    };
    // A kernel's further outputs are often a workspace, whose content varies between releases.
    let is_secondary = tensor.io == Io::Output
        && !info.is_hooked
        && first_output.is_some_and(|first| step.links.get_use(first) == OutputUse::Read);
    match step.links.get_use(tensor.id()) {
        OutputUse::Read | OutputUse::Unused => None,
        OutputUse::Result if is_secondary => None,
        OutputUse::Result => Some(Sink::Known(kind)),
        OutputUse::Unknown if is_last_operator => Some(Sink::Known(kind)),
        OutputUse::Unknown | OutputUse::ReadUndumped => Some(Sink::Unobserved),
    }
}

/// A tensor that the user saved is an output, unless only its position gives it a counterpart and
/// a later one agrees. The other side may then never have computed it.
fn mark_named_tensors(
    step: MatchedStep<'_>,
    agrees: impl Fn(TensorId) -> bool,
    sinks: &mut [Option<Sink>],
) {
    let graphs = step.matching.graphs;
    for side in Side::BOTH {
        let named = step
            .pairs
            .iter()
            .filter(|pair| graphs[side].get_call(pair.ids[side]).kind() == CallKind::Standalone);
        let tensors =
            named.flat_map(|pair| pair.tensors.iter().map(|tensors| (pair.basis, tensors.ids)));
        let last_agreeing =
            tensors.clone().filter(|(_, ids)| agrees(ids.target)).map(|(_, ids)| ids[side]).max();
        for (basis, ids) in tensors {
            if basis == MatchBasis::UniqueName || Some(ids[side]) >= last_agreeing {
                sinks[ids.target.index()] = Some(Sink::Known(SinkKind::Output));
            }
        }
    }
}

/// The target's compared calls of the forward pass.
struct TargetForwardPass<'a>(MatchedStep<'a>);

impl ForwardPass for TargetForwardPass<'_> {
    fn iter_calls(&self) -> impl Iterator<Item = CallId> {
        self.0.matching.iter_calls(Side::Target).filter(|&call| self.0.links.is_forward(call))
    }

    fn get_operator(&self, call: CallId) -> Operator {
        self.0.matching.get_info(Side::Target, call).operator
    }

    fn iter_producers(&self, call: Call<'_>) -> impl Iterator<Item = TensorId> {
        self.0.links.iter_producers(call)
    }

    fn find_producer(&self, input: Tensor<'_>) -> Option<TensorId> {
        self.0.links.find_producer(input.id())
    }

    fn is_scalar(&self, tensor: Tensor<'_>) -> bool {
        self.0.matching.load_signature(Side::Target, tensor.id()).element_count == Some(1)
    }

    fn is_final(&self, output: TensorId) -> bool {
        self.0.links.get_use(output) == OutputUse::Result
    }
}
