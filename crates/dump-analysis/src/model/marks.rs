//! The state and the value of each node, for one coloring.

use super::structure::{ModelTree, NodeIndex, ROOT_INDEX, find_first_result, iter_results};
use crate::compare::ComparedStep;
use crate::diagnosis::is_result_tensor;
use crate::verify::verify_step_calls;
use dump_api::{CallOutcome, Float, ModelMark, ModelState, PairVerdict};
use dump_core::model::{CallId, Tensor, TensorId};
use dump_core::{DType, NonFinite, Stat};
use dump_graph::masks::has_mask_value;
use dump_graph::{CallRole, LinkSource, StepGraph, get_non_finite};
use dump_store::{MemorySize, Result, TaskContext};
use foldhash::HashSet;
use std::convert::Infallible;
use std::sync::Arc;

#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    pub state: ModelState,
    value: Option<f64>,
    tensor: Option<TensorId>,
}

impl Mark {
    fn new(state: ModelState, value: Option<f64>, tensor: Tensor<'_>) -> Self {
        Self { state, value, tensor: Some(tensor.id()) }
    }

    /// Among origins the earliest is the worst, because it may have caused the others.
    pub fn is_worse_than(self, other: Self) -> bool {
        let get_key =
            |mark: Self| (mark.state, if mark.state.is_origin() { None } else { mark.value });
        (get_key(self), other.tensor) > (get_key(other), self.tensor)
    }
}

pub struct ModelMarks {
    /// By node: the worst mark at or below it.
    marks: Vec<Mark>,
    pub(super) value_range: Option<(f64, f64)>,
    pub(super) reference_only_call_count: u64,
}

impl ModelMarks {
    pub fn load_non_finite(graph: &StepGraph<'_>) -> Arc<Self> {
        Self::load_result_marks(graph, "non_finite", |tensor| {
            Mark::new(classify_values(graph, tensor), None, tensor)
        })
    }

    pub fn load_magnitudes(graph: &StepGraph<'_>) -> Arc<Self> {
        Self::load_result_marks(graph, "magnitude", |tensor| match classify_values(graph, tensor) {
            _ if !tensor.dtype.is_none_or(DType::is_float) => Mark::default(),
            ModelState::Finite | ModelState::NegInf => {
                Mark::new(ModelState::Finite, compute_magnitude(tensor), tensor)
            }
            state => Mark::new(state, None, tensor),
        })
    }

    /// `graph` must be that of the target of `compared`.
    pub fn load_errors(graph: &StepGraph<'_>, compared: &ComparedStep) -> Arc<Self> {
        let key = ("error", graph.structure().version, compared.get_version());
        let Ok(marks) = graph.store().caches.get_or_compute(key, || {
            let findings = compared.iter_target_pairs().filter(|pair| pair.1.is_finding());
            let diverging_calls: HashSet<CallId> =
                findings.map(|pair| graph.get_owner(pair.0)).collect();
            // A call whose argument differs is marked with the error of its result.
            let marks = compared.iter_target_pairs().filter_map(|(id, verdict, error)| {
                let call = graph.get_owner(id);
                let state = if diverging_calls.contains(&call) {
                    ModelState::Diverges
                } else {
                    convert_pair_verdict(verdict)
                };
                let is_marked =
                    is_result_tensor(graph, id) || find_first_result(graph, call)?.id() == id;
                if is_marked { Some(Mark::new(state, error, graph.get_tensor(id))) } else { None }
            });
            let reference_only_call_count = compared.count_reference_only_calls();
            Ok::<_, Infallible>(Self { reference_only_call_count, ..Self::new(graph, marks) })
        });
        marks
    }

    /// Recomputes every call of the step. A replay also reads other steps, so `run_version` must
    /// identify the state of the whole run.
    pub fn load_verification(
        graph: &StepGraph<'_>,
        run_version: u64,
        task: &TaskContext,
    ) -> Result<Arc<Self>> {
        let key = ("verification", graph.structure().version, run_version);
        graph.store().caches.get_or_compute(key, || {
            let marks =
                verify_step_calls(graph, task)?.into_iter().filter_map(|(call, outcome)| {
                    let state = match outcome {
                        CallOutcome::Verified => ModelState::Verified,
                        CallOutcome::Mismatched => ModelState::Mismatched,
                        CallOutcome::Unsupported => ModelState::Unknown,
                    };
                    Some(Mark::new(state, None, find_first_result(graph, call)?))
                });
            Ok(Self::new(graph, marks))
        })
    }

    fn load_result_marks(
        graph: &StepGraph<'_>,
        cache_name: &str,
        mark_result: impl Fn(Tensor<'_>) -> Mark,
    ) -> Arc<Self> {
        let key = (cache_name, graph.structure().version);
        let Ok(marks) = graph.store().caches.get_or_compute(key, || {
            let results =
                graph.step().table.calls().flat_map(|call| iter_results(graph, call.id()));
            Ok::<_, Infallible>(Self::new(graph, results.map(mark_result)))
        });
        marks
    }

    fn new(graph: &StepGraph<'_>, tensor_marks: impl Iterator<Item = Mark>) -> Self {
        let tree = ModelTree::load(graph);
        let mut marks = vec![Mark::default(); tree.get_node_count()];
        let mut value_range: Option<(f64, f64)> = None;
        for mark in tensor_marks {
            let Some(tensor) = mark.tensor else { continue };
            let node = tree.find_node(graph.get_owner(tensor));
            for node in tree.iter_ancestors(node).chain([ROOT_INDEX]) {
                if !mark.is_worse_than(marks[node]) {
                    break;
                }
                marks[node] = mark;
            }
            if let Some(value) = mark.value
                && value.is_normal()
            {
                let (min, max) = value_range.unwrap_or((value, value));
                value_range = Some((min.min(value), max.max(value)));
            }
        }
        Self { marks, value_range, reference_only_call_count: 0 }
    }

    pub(super) fn get_mark(&self, node: NodeIndex) -> Mark {
        self.marks[node]
    }

    pub(super) fn describe_mark(&self, graph: &StepGraph<'_>, node: NodeIndex) -> ModelMark {
        let Mark { state, value, tensor } = self.marks[node];
        let tensor = tensor.map(|id| graph.get_tensor(id).key());
        ModelMark { state, value: value.map(Float), tensor }
    }
}

impl MemorySize for ModelMarks {
    fn memory_bytes(&self) -> usize {
        size_of_val(&*self.marks)
    }
}

fn classify_values(graph: &StepGraph<'_>, result: Tensor<'_>) -> ModelState {
    let is_origin = || has_only_finite_inputs(graph, result.call().id());
    match get_non_finite(result) {
        NonFinite { nan: true, .. } if is_origin() => ModelState::NanOrigin,
        NonFinite { nan: true, .. } => ModelState::Nan,
        NonFinite { pos_inf: true, .. } if is_origin() => ModelState::InfOrigin,
        NonFinite { pos_inf: true, .. } => ModelState::Inf,
        NonFinite { neg_inf: true, .. } => ModelState::NegInf,
        _ if is_examined(result) => ModelState::Finite,
        _ => ModelState::Unknown,
    }
}

/// Whether a NaN in `tensor` would be known.
fn is_examined(tensor: Tensor<'_>) -> bool {
    tensor.stats.can_show_nan() || !tensor.dtype.is_none_or(DType::is_float)
}

/// Whether all that `call` read is in the dump, and has no NaN or +Inf. A backward hook records no
/// saved activations, and a collective none of its peers' inputs.
fn has_only_finite_inputs(graph: &StepGraph<'_>, call: CallId) -> bool {
    let (dataflow, traits) = (graph.dataflow(), graph.get_traits(call));
    let is_backward_hook = dump_store::get_capture_info(graph.get_call(call)).is_backward_hook();
    let are_finite = |call: CallId| {
        dataflow.iter_read_inputs(call).all(|input| match dataflow.find_input_value(input) {
            Some(value) => {
                let value = graph.get_tensor(value);
                is_examined(value)
                    && !matches!(
                        get_non_finite(value),
                        NonFinite { nan: true, .. } | NonFinite { pos_inf: true, .. }
                    )
            }
            None => input.source == LinkSource::Constant,
        })
    };
    matches!(traits.role, CallRole::Operator(_) | CallRole::Container)
        && !traits.receives_data()
        && dataflow.iter_read_inputs(call).next().is_some()
        && are_finite(call)
        && (!is_backward_hook || graph.structure().get_forward_call(call).is_some_and(are_finite))
}

/// Returns the largest finite magnitude, apart from the value that a mask is filled with.
fn compute_magnitude(tensor: Tensor<'_>) -> Option<f64> {
    match (tensor.stats.get(Stat::Min), tensor.stats.get(Stat::Max)) {
        (Some(min), Some(max)) if has_mask_value(min, max) => Some(max.abs()),
        _ => tensor.stats.get_max_magnitude(),
    }
}

fn convert_pair_verdict(verdict: PairVerdict) -> ModelState {
    match verdict {
        PairVerdict::Skipped => ModelState::None,
        PairVerdict::Identical => ModelState::Identical,
        PairVerdict::Rounding => ModelState::Rounding,
        PairVerdict::Restructured => ModelState::Restructured,
        PairVerdict::Unknown => ModelState::Unknown,
        PairVerdict::TargetOnly | PairVerdict::ReferenceOnly => ModelState::Unmatched,
        PairVerdict::Propagated | PairVerdict::Received => ModelState::Propagated,
        PairVerdict::Differs | PairVerdict::Diverges | PairVerdict::ShapeMismatch => {
            ModelState::Diverges
        }
    }
}
