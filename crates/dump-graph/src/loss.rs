//! Identifies the loss of a step, from its dataflow.

use crate::dataflow::OutputUse;
use crate::loss_scale::infer_loss_scale;
use crate::scaled_gradients::GradientSeed;
use crate::step_graph::StepGraph;
use dump_core::model::{Call, CallId, CallKind, Io, Phase, Tensor, TensorId};
use dump_core::{DType, Stat};
use dump_ops::{Function, Operator};
use dump_store::get_capture_info;

/// The forward pass of a step, as far as [`select_loss`] needs it.
pub trait ForwardPass {
    /// Iterates over its calls in execution order.
    fn iter_calls(&self) -> impl Iterator<Item = CallId>;
    fn get_operator(&self, call: CallId) -> Operator;
    /// Iterates over the results that `call` reads or repeats.
    fn iter_producers(&self, call: Call<'_>) -> impl Iterator<Item = TensorId>;
    fn find_producer(&self, input: Tensor<'_>) -> Option<TensorId>;
    fn is_scalar(&self, tensor: Tensor<'_>) -> bool;
    /// Whether the step returns `output`, or the pass makes no further use of it.
    fn is_final(&self, output: TensorId) -> bool;
}

/// What a scalar of the forward pass derives from, in ascending order of evidence for a loss.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Derivation {
    Scalars,
    Data,
    LossFunction,
}

/// Returns the scalar of `pass` that is most likely the loss. It may carry a loss scale, unless a
/// hook recorded the scaler.
pub fn select_loss(graph: &StepGraph<'_>, pass: &impl ForwardPass) -> Option<TensorId> {
    if let Some(scaler) = GradientSeed::find(graph).and_then(|seed| seed.scaling_call)
        && let Some(input) = graph.get_call(scaler).inputs().next()
        && let Some(loss) = pass.find_producer(input)
    {
        return Some(loss);
    }
    let mut derivations = vec![Derivation::Scalars; graph.step().table.calls().len()];
    let mut best = None;
    for call in pass.iter_calls() {
        let (call, operator) = (graph.get_call(call), pass.get_operator(call));
        let function = operator.function();
        let is_attribute =
            |tensor: Tensor<'_>| tensor.io == Io::Input && operator.is_attribute(tensor.slot);
        let own = if function.is_loss() || function == Function::LogSoftmax {
            Derivation::LossFunction
        } else if call.tensors().any(|tensor| !pass.is_scalar(tensor) && !is_attribute(tensor)) {
            Derivation::Data
        } else {
            Derivation::Scalars
        };
        let inherited =
            pass.iter_producers(call).map(|id| derivations[graph.get_owner(id).index()]);
        let derivation = inherited.fold(own, Derivation::max);
        derivations[call.index()] = derivation;
        if let Some(output) = call.outputs().next()
            && pass.is_scalar(output)
            && output.dtype.is_none_or(DType::is_float)
            && !matches!(
                call.kind(),
                CallKind::Parameter | CallKind::Constant | CallKind::Standalone
            )
        {
            let is_final = pass.is_final(output.id());
            if (is_final && derivation > Derivation::Scalars) || function.is_loss() {
                best = best.max(Some((derivation, is_final, output.id())));
            }
        }
    }
    Some(best?.2)
}

/// Returns the loss of a whole step, before any multiplication by a loss scale.
pub fn find_unscaled_loss(graph: &StepGraph<'_>) -> Option<TensorId> {
    let pass = LinkedForwardPass::new(graph);
    let mut loss = select_loss(graph, &pass)?;
    while let Some(operand) = find_scaled_operand(graph, &pass, loss) {
        loss = operand;
    }
    Some(loss)
}

/// If `product` is a scalar result times a loss scale, returns that result.
fn find_scaled_operand(
    graph: &StepGraph<'_>,
    pass: &LinkedForwardPass<'_>,
    product: TensorId,
) -> Option<TensorId> {
    let call = graph.get_tensor(product).call();
    if graph.get_operator(call.id()).function() != Function::Multiplication {
        return None;
    }
    let get_value = |tensor| graph.get_tensor(tensor).stats.get(Stat::Max);
    pass.iter_producers(call).find(|&operand| {
        let Some((product, value)) = get_value(product).zip(get_value(operand)) else {
            return false;
        };
        let scale = infer_loss_scale(product / value, product / value, false);
        graph.get_owner(operand) < call.id()
            && pass.is_scalar(graph.get_tensor(operand))
            && scale.is_some_and(|scale| scale > 1.0)
    })
}

/// The forward pass according to the [`Dataflow`](crate::Dataflow) of a step.
struct LinkedForwardPass<'a> {
    graph: &'a StepGraph<'a>,
    /// By call.
    is_forward: Vec<bool>,
}

impl<'a> LinkedForwardPass<'a> {
    fn new(graph: &'a StepGraph<'a>) -> Self {
        let calls = graph.step().table.calls();
        // A forward hook also records the clipping of gradients, and the optimizer.
        let last_backward_hook =
            calls.clone().rposition(|call| get_capture_info(call).is_backward_hook());
        let mut is_forward = vec![true; calls.len()];
        for call in calls {
            let links = graph.dataflow().iter_read_inputs(call).filter(|link| link.is_exact);
            let mut producers = links.filter_map(|link| link.get_producer());
            is_forward[call.index()] =
                matches!(graph.structure().get_phase(call), None | Some(Phase::Forward))
                    && last_backward_hook.is_none_or(|last| call.index() < last)
                    && producers.all(|id| is_forward[graph.get_owner(id).index()]);
        }
        Self { graph, is_forward }
    }
}

impl ForwardPass for LinkedForwardPass<'_> {
    fn iter_calls(&self) -> impl Iterator<Item = CallId> {
        (0..self.is_forward.len()).filter(|&index| self.is_forward[index]).map(CallId::from_index)
    }

    fn get_operator(&self, call: CallId) -> Operator {
        self.graph.get_operator(call)
    }

    fn iter_producers(&self, call: Call<'_>) -> impl Iterator<Item = TensorId> {
        let dataflow = self.graph.dataflow();
        let originals = call.outputs().filter_map(|output| dataflow.get_original(output.id()));
        dataflow.iter_read_inputs(call).filter_map(|link| link.get_producer()).chain(originals)
    }

    fn find_producer(&self, input: Tensor<'_>) -> Option<TensorId> {
        self.graph.dataflow().find_input(input)?.get_producer()
    }

    fn is_scalar(&self, tensor: Tensor<'_>) -> bool {
        tensor.element_count() == Some(1)
    }

    fn is_final(&self, output: TensorId) -> bool {
        let dataflow = self.graph.dataflow();
        match dataflow.get_output_use(output) {
            OutputUse::Result | OutputUse::Unknown => true,
            OutputUse::Read => {
                dataflow.iter_readers(output).all(|link| !self.is_forward[link.call.index()])
            }
            OutputUse::ReadUndumped | OutputUse::Unused => false,
        }
    }
}
