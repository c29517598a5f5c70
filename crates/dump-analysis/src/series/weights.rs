//! Finds the weights of a run, and pairs each with its gradient.

use super::optimizer_state::find_optimizer_state;
use super::parameter_matching::{GraphLoader, match_inputs_to_parameters};
use super::tensor_traits::TensorTraits;
use dump_core::DType;
use dump_core::model::{CallKey, CallKind, Io, Phase};
use dump_graph::{
    SlotRole, VariableKind, classify_variable_name, find_optimized_weight_name,
    is_weight_record_type,
};
use dump_store::{Result, SeriesTensor, StatisticsSeries};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use std::collections::BTreeMap;

/// A trainable or frozen parameter, and the tensors that record it.
#[derive(Default)]
pub struct Weight {
    pub name: String,
    pub value: Option<usize>,
    /// The gradient that the optimizer receives.
    pub gradient: Option<usize>,
    /// The gradients before the sum over micro-steps or ranks.
    pub partial_gradients: Vec<usize>,
    /// The ranks on which `value` and `gradient` belong together. Empty for all ranks.
    pub ranks: Vec<u32>,
    /// Whether the dump shows that other weights are trained, and not that this one is.
    pub is_frozen: bool,
    /// The weight is an optimizer's input that equals one of several saved parameters, and the dump
    /// does not show which. Each of those is a weight too.
    pub is_duplicate: bool,
}

impl Weight {
    pub fn is_on_rank(&self, rank: u32) -> bool {
        self.ranks.is_empty() || self.ranks.contains(&rank)
    }
}

/// Returns the weights, sorted by name. `traits` is indexed by tensor.
pub fn find_weights(
    statistics: &StatisticsSeries,
    traits: &[TensorTraits],
    load_graph: Option<&GraphLoader<'_>>,
) -> Result<Vec<Weight>> {
    let tensors = statistics.tensors.iter();
    let tensors = tensors.filter(|tensor| tensor.dtype.is_none_or(DType::is_float));
    let tensors =
        tensors.sorted_by_key(|tensor| (tensor.graph, tensor.execution_index)).collect_vec();
    let mut weights = find_module_weights(&tensors, traits);
    if weights.iter().all(|weight| weight.gradient.is_none()) {
        weights.extend(find_kernel_weights(statistics, &tensors, traits, load_graph)?);
    }
    // If the dump shows the training of no weight, it does not show which ones are frozen.
    if weights.iter().all(|weight| weight.is_frozen) {
        for weight in &mut weights {
            weight.is_frozen = false;
        }
    }
    weights.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(weights)
}

/// Finds the weights that a module hook or a monitor names. `tensors` are in execution order.
fn find_module_weights(tensors: &[SeriesTensor<'_>], traits: &[TensorTraits]) -> Vec<Weight> {
    let mut candidates = BTreeMap::<String, Weight>::new();
    for &tensor in tensors {
        let Some(name) = find_candidate_name(tensor, traits[tensor.index]) else { continue };
        let weight = candidates.entry(name).or_default();
        match tensor.kind {
            CallKind::Gradient => {
                let earlier_gradient = weight.gradient.replace(tensor.index);
                weight.partial_gradients.extend(earlier_gradient);
            }
            // A monitor's last record is the updated weight. A module's first call has the weight.
            CallKind::Parameter => weight.value = Some(tensor.index),
            _ => weight.value = weight.value.or(Some(tensor.index)),
        }
    }
    let mut weights = Vec::new();
    for (name, weight) in candidates {
        // A module's keyword arguments are recorded in the same way as its parameters.
        let attribute = name.rsplit_once('.').map_or(name.as_str(), |(_, attribute)| attribute);
        if weight.gradient.is_some() || classify_variable_name(attribute) == VariableKind::Weight {
            weights.push(Weight { name, is_frozen: weight.gradient.is_none(), ..weight });
        }
    }
    weights
}

/// Returns the name of the weight whose value or gradient `tensor` may be.
fn find_candidate_name(tensor: SeriesTensor<'_>, traits: TensorTraits) -> Option<String> {
    let is_forward_input = tensor.io() == Io::Input && traits.phase == Some(Phase::Forward);
    match tensor.kind {
        CallKind::Gradient if traits.is_monitored => Some(tensor.op_name().to_owned()),
        CallKind::Parameter if traits.is_monitored && is_weight_record_type(tensor.op_type()) => {
            Some(tensor.op_name().to_owned())
        }
        CallKind::Gradient => qualify_argument_name(tensor),
        CallKind::Module if is_forward_input && !traits.is_monitored => {
            qualify_argument_name(tensor)
        }
        _ => None,
    }
}

/// Returns the path of the tensor's module, followed by the name of its argument.
fn qualify_argument_name(tensor: SeriesTensor<'_>) -> Option<String> {
    let argument = tensor.arg()?;
    let module_path = tensor.get_capture_info().module_path?;
    Some([module_path, argument].into_iter().filter(|part| !part.is_empty()).join("."))
}

/// Finds the weights of a kernel dump, which has saved parameters with names, and optimizer calls
/// that take a weight and its gradient.
fn find_kernel_weights(
    statistics: &StatisticsSeries,
    tensors: &[SeriesTensor<'_>],
    traits: &[TensorTraits],
    load_graph: Option<&GraphLoader<'_>>,
) -> Result<Vec<Weight>> {
    let mut gradient_by_call = HashMap::<CallKey, usize>::default();
    let (mut optimizer_inputs, mut parameters) = (Vec::new(), Vec::new());
    for &tensor in tensors {
        let traits = traits[tensor.index];
        if traits.slot_role == SlotRole::AppliedGradient {
            gradient_by_call.insert(tensor.key.call, tensor.index);
        } else if traits.slot_role == SlotRole::UpdatedWeight {
            optimizer_inputs.push(tensor);
        } else if tensor.kind == CallKind::Parameter && !traits.is_monitored {
            parameters.push(tensor);
        }
    }
    let weight_by_state = find_optimizer_state(&parameters);
    let trained_names: HashSet<&str> = weight_by_state.values().copied().collect();
    parameters.retain(|parameter| find_optimized_weight_name(parameter.op_name()).is_none());

    let build_weight = |tensor: SeriesTensor<'_>| Weight {
        name: tensor.op_name().to_owned(),
        value: Some(tensor.index),
        ..Weight::default()
    };
    let get_gradient = |input: SeriesTensor<'_>| gradient_by_call.get(&input.key.call).copied();
    let (mut weights, mut seen_names) = (Vec::new(), HashSet::default());
    let mut unmatched_inputs = Vec::new();
    let matches =
        match_inputs_to_parameters(statistics, &optimizer_inputs, &parameters, load_graph)?;
    for (&input, input_matches) in optimizer_inputs.iter().zip(matches) {
        if input_matches.is_empty() {
            unmatched_inputs.push(input);
        }
        for (parameter_index, ranks) in input_matches {
            let parameter = parameters[parameter_index];
            seen_names.insert(parameter.op_name());
            weights.push(Weight {
                gradient: get_gradient(input),
                ranks,
                ..build_weight(parameter)
            });
        }
    }

    // By shape: the indices in `weights` of the parameters that no input has matched.
    let mut unmatched_weights = HashMap::<u64, Vec<usize>>::default();
    for parameter in parameters {
        let name = parameter.op_name();
        // Every graph that reads a parameter saves a copy of it.
        if weight_by_state.contains_key(name) || !seen_names.insert(name) {
            continue;
        }
        let is_trained = trained_names.contains(name);
        if is_trained || classify_variable_name(name) == VariableKind::Weight {
            unmatched_weights.entry(parameter.shape_hash).or_default().push(weights.len());
            weights.push(Weight { is_frozen: !is_trained, ..build_weight(parameter) });
        }
    }
    let input_counts = unmatched_inputs.iter().counts_by(|input| input.shape_hash);
    for input in unmatched_inputs {
        let gradient = get_gradient(input);
        let candidates = unmatched_weights.get(&input.shape_hash).map_or(&[][..], Vec::as_slice);
        if let (&[index], 1) = (candidates, input_counts[&input.shape_hash]) {
            weights[index].gradient = gradient;
            weights[index].is_frozen = false;
        } else {
            let is_duplicate = candidates.len() >= input_counts[&input.shape_hash];
            weights.push(Weight { gradient, is_duplicate, ..build_weight(input) });
        }
    }
    Ok(weights)
}
