//! The tensors of a hooked step that are proportional to its loss scale.
//!
//! Hooks record every gradient before the scaler divides it. A kernel dump needs none of this: its
//! optimizer reads the unscaled gradients.

use crate::dataflow::compute_fingerprint;
use crate::loss_scale::{ScalerEvidence, find_scaler_evidence, infer_loss_scale};
use crate::step_graph::StepGraph;
use dump_core::model::{Call, CallId, Io, Phase, Tensor};
use dump_core::{DType, Stat};
use dump_store::get_capture_info;
use foldhash::HashSet;

/// The scalar gradient with which a hooked backward pass starts.
#[derive(Clone, Copy, Debug)]
pub struct GradientSeed {
    /// The loss scale, or 1 without a scaler. Gradient accumulation may have divided it.
    pub value: f64,
    /// Whether the step shows that a loss scaler set `value`, and not the model's code.
    pub is_loss_scale: bool,
    /// The forward call that multiplies the loss by the scale, if it is recorded.
    pub scaling_call: Option<CallId>,
    /// The first backward hook.
    hook: CallId,
}

impl GradientSeed {
    /// Returns `None` unless the first backward hook of the step reads a scalar.
    pub fn find(graph: &StepGraph<'_>) -> Option<Self> {
        let hook = graph.step().table.calls().find(|&call| is_backward_hook(call))?;
        let input = get_scalar(hook.inputs().next()?)?;
        let output = hook.outputs().next().and_then(get_scalar);
        let is_scale = |value: f64| value > 1.0 && infer_loss_scale(value, value, false).is_some();
        let mut seed =
            Self { value: input, is_loss_scale: false, scaling_call: None, hook: hook.id() };
        let scale =
            if is_scale(input) { Some(input) } else { output.filter(|&value| is_scale(value)) };
        if let Some(scale) = scale
            && has_scaler(graph)
        {
            if scale != input {
                seed.scaling_call = graph.structure().get_forward_call(hook);
            }
            (seed.value, seed.is_loss_scale) = (scale, true);
        }
        Some(seed)
    }

    /// Returns, by tensor, the power of the seed to which it is proportional: 1, 0 or -1.
    pub fn compute_exponents(self, graph: &StepGraph<'_>) -> Vec<i32> {
        let table = &graph.step().table;
        let last_hook = table.calls().rfind(|&call| is_backward_hook(call)).map(Call::id);
        let mut exponents = vec![0; table.records().len()];
        let mut fingerprints = HashSet::default();
        for call in table.calls() {
            // A custom backward function is recorded as forward calls.
            let is_in_backward_pass = call.id() > self.hook && Some(call.id()) < last_hook;
            let mut reads_gradient = false;
            for tensor in call.tensors().filter(|tensor| tensor.dtype.is_some_and(DType::is_float))
            {
                let fingerprint = compute_fingerprint(tensor);
                let is_gradient = if is_backward_hook(call) {
                    (call.id(), tensor.io) != (self.hook, Io::Input) || self.scaling_call.is_none()
                } else if tensor.io == Io::Output {
                    reads_gradient || Some(call.id()) == self.scaling_call
                } else {
                    is_in_backward_pass
                        && fingerprint.is_some()
                        && fingerprints.contains(&fingerprint)
                };
                reads_gradient |= is_gradient;
                if is_gradient && tensor.element_count() > Some(1) {
                    fingerprints.insert(fingerprint);
                }
                exponents[tensor.index()] =
                    if is_gradient { 1 } else { self.find_scalar_exponent(tensor) };
            }
        }
        exponents
    }

    /// Recognizes the scaler's own scalars: the scale and its reciprocal.
    fn find_scalar_exponent(self, tensor: Tensor<'_>) -> i32 {
        match get_scalar(tensor) {
            Some(value) if self.is_loss_scale && value == self.value => 1,
            Some(value) if self.is_loss_scale && value == self.value.recip() => -1,
            _ => 0,
        }
    }
}

fn is_backward_hook(call: Call<'_>) -> bool {
    call.phase() == Some(Phase::Backward) && get_capture_info(call).is_backward_hook()
}

/// A loss that the model's code doubles has a raised gradient too, but no other sign of a scaler.
fn has_scaler(graph: &StepGraph<'_>) -> bool {
    let hooks = graph.step().table.calls().filter(|&call| is_backward_hook(call));
    let mut gradients = hooks.flat_map(Call::tensors);
    gradients.any(|tensor| tensor.declared_dtype.or(tensor.dtype) == Some(DType::Float16))
        || find_scaler_evidence(graph) == ScalerEvidence::Unscaling
}

fn get_scalar(tensor: Tensor<'_>) -> Option<f64> {
    let is_scalar = tensor.element_count() == Some(1) && tensor.dtype.is_some_and(DType::is_float);
    if is_scalar { tensor.stats.get(Stat::Max) } else { None }
}
