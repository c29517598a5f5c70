//! Classifies the tensors of a run as weights, gradients and activations.

use super::parameter_matching::GraphLoader;
use super::tensor_traits::TensorTraits;
use super::weights::{Weight, find_weights};
use dump_api::TensorRole;
use dump_core::model::{CallKind, Io, Phase};
use dump_graph::{SlotRole, is_bias_or_scale_name};
use dump_ops::{CommunicationPattern, Function};
use dump_store::{MemorySize, Result, SeriesTensor, StatisticsSeries};
use foldhash::HashMap;
use itertools::Itertools;

/// An estimate of the size of a [`Weight`] and its map entries, without its name and ranks.
const WEIGHT_OVERHEAD_BYTES: usize = 256;

pub struct TensorRoles {
    /// By tensor.
    traits: Vec<TensorTraits>,
    /// By tensor.
    roles: Vec<Option<TensorRole>>,
    /// Sorted by name.
    weights: Vec<Weight>,
    /// By tensor: the indices of the weights whose value or gradient it is, on any rank.
    weight_indices: HashMap<usize, Vec<usize>>,
}

impl TensorRoles {
    pub fn compute(
        statistics: &StatisticsSeries,
        load_graph: Option<&GraphLoader<'_>>,
    ) -> Result<Self> {
        let traits = statistics.tensors.iter().map(TensorTraits::from_tensor).collect_vec();
        let weights = find_weights(statistics, &traits, load_graph)?;
        let forward_end = find_unscoped_forward_end(statistics, &traits);
        let has_weight_gradients = weights.iter().any(|weight| weight.gradient.is_some());

        let mut roles = Vec::with_capacity(traits.len());
        for (tensor, &traits) in statistics.tensors.iter().zip(&traits) {
            let mut role = classify_by_phase(tensor, traits, forward_end);
            // If the dump does not identify the weights' gradients, they are among these.
            let is_layer = tensor.kind == CallKind::Module || traits.function.is_contraction();
            if role == Some(TensorRole::Backward) && is_layer && !has_weight_gradients {
                role = Some(TensorRole::Gradient);
            }
            roles.push(role);
        }

        let mut weight_indices = HashMap::<usize, Vec<usize>>::default();
        for (weight_index, weight) in weights.iter().enumerate() {
            for &tensor in weight.gradient.iter().chain(&weight.partial_gradients) {
                roles[tensor] = Some(TensorRole::Gradient);
                weight_indices.entry(tensor).or_default().push(weight_index);
            }
            if let Some(tensor) = weight.value {
                roles[tensor] = Some(TensorRole::Weight);
                weight_indices.entry(tensor).or_default().push(weight_index);
            }
        }
        Ok(Self { traits, roles, weights, weight_indices })
    }

    pub fn get_traits(&self, tensor: usize) -> TensorTraits {
        self.traits[tensor]
    }

    /// Whether any rank has a call that communicates in `pattern`.
    pub fn has_communication(&self, pattern: CommunicationPattern) -> bool {
        self.traits.iter().any(|traits| traits.communication_pattern == Some(pattern))
    }

    /// Returns `None` for an uninitialized output, and for an input that only repeats an output.
    pub fn get_role(&self, tensor: usize) -> Option<TensorRole> {
        self.roles[tensor]
    }

    pub fn has_role(&self, tensor: usize, role: TensorRole) -> bool {
        self.roles[tensor] == Some(role)
    }

    pub fn list_tensors(&self, role: TensorRole) -> Vec<usize> {
        (0..self.roles.len()).filter(|&tensor| self.has_role(tensor, role)).collect()
    }

    /// Returns all weights, sorted by name.
    pub fn get_weights(&self) -> &[Weight] {
        &self.weights
    }

    /// Iterates over the weights whose value or gradient `tensor` is, on any rank.
    pub fn iter_weights_of(&self, tensor: usize) -> impl Iterator<Item = &Weight> {
        self.weight_indices.get(&tensor).into_iter().flatten().map(|&index| &self.weights[index])
    }

    /// Returns the weight whose value or gradient `tensor` is on `rank`, or else on another rank.
    pub fn find_weight(&self, tensor: usize, rank: u32) -> Option<&Weight> {
        self.iter_weights_of(tensor).find_or_first(|weight| weight.is_on_rank(rank))
    }

    /// Returns the weight `name` on `rank`, or else on another rank.
    pub fn find_weight_by_name(&self, name: &str, rank: u32) -> Option<&Weight> {
        let start = self.weights.partition_point(|weight| weight.name.as_str() < name);
        let candidates = self.weights[start..].iter().take_while(|weight| weight.name == name);
        candidates.find_or_first(|weight| weight.is_on_rank(rank))
    }

    /// Whether `tensor` is a bias, the scale of a normalization layer, or the gradient of either.
    ///
    /// These are initialized to 0 or 1, and a bias before a normalization has a zero gradient.
    pub fn is_bias(&self, tensor: SeriesTensor<'_>) -> bool {
        if let Some(weight) = self.iter_weights_of(tensor.index).next() {
            return tensor.ndim.is_none_or(|ndim| ndim < 2) && is_bias_or_scale_name(&weight.name);
        }
        self.has_role(tensor.index, TensorRole::Gradient)
            && tensor.ndim == Some(1)
            && self.traits[tensor.index].function != Function::MatMul
    }
}

impl MemorySize for TensorRoles {
    fn memory_bytes(&self) -> usize {
        let weight_sizes = self
            .weights
            .iter()
            .map(|weight| WEIGHT_OVERHEAD_BYTES + weight.name.len() + size_of_val(&*weight.ranks));
        size_of_val(&*self.traits) + size_of_val(&*self.roles) + weight_sizes.sum::<usize>()
    }
}

/// Old MindSpore releases record no scopes, and therefore no phases. For such a dump, returns the
/// execution order at which the forward pass ends, which is that of the first gradient kernel.
fn find_unscoped_forward_end(
    statistics: &StatisticsSeries,
    traits: &[TensorTraits],
) -> Option<u32> {
    if statistics.tensors.iter().any(|tensor| tensor.phase.is_some()) {
        return None;
    }
    let gradients =
        statistics.tensors.iter().filter(|tensor| traits[tensor.index].is_gradient_kernel);
    Some(gradients.map(|tensor| tensor.execution_index).min().unwrap_or(u32::MAX))
}

/// Returns the role that `tensor` has unless it is the value or a gradient of a weight.
fn classify_by_phase(
    tensor: SeriesTensor<'_>,
    traits: TensorTraits,
    forward_end: Option<u32>,
) -> Option<TensorRole> {
    let repeats_output = tensor.io() == Io::Input && !traits.is_monitored;
    if repeats_output || traits.slot_role == SlotRole::Uninitialized {
        return None;
    }
    if !matches!(tensor.kind, CallKind::Operator | CallKind::Module) {
        return Some(TensorRole::Other);
    }
    Some(match traits.phase {
        Some(Phase::Forward | Phase::Recomputed) => TensorRole::Activation,
        Some(Phase::Backward) => TensorRole::Backward,
        None if traits.is_gradient_kernel => TensorRole::Backward,
        None if forward_end.is_some_and(|end| tensor.execution_index < end) => {
            TensorRole::Activation
        }
        _ => TensorRole::Other,
    })
}
