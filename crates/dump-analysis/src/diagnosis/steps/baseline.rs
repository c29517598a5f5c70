//! The non-finite values that healthy iterations have, such as masks.

use super::non_finite_graph::NonFiniteGraph;
use dump_core::NonFinite;
use dump_core::model::{TensorId, TensorKey};
use foldhash::HashMap;

#[derive(Default)]
pub struct Baseline {
    non_finite_by_key: HashMap<TensorKey, NonFinite>,
}

impl Baseline {
    /// Adds the non-finite values of a step in which they had no impact.
    pub fn add_step(&mut self, graph: &NonFiniteGraph<'_>) {
        for (&key, &non_finite) in graph.get_non_finite_by_key() {
            *self.non_finite_by_key.entry(key).or_default() |= non_finite;
        }
    }

    /// Whether healthy iterations had every kind of non-finite value that `tensor` has.
    pub fn contains(&self, graph: &NonFiniteGraph<'_>, tensor: TensorId) -> bool {
        let known = self.non_finite_by_key.get(&graph.get_tensor(tensor).key());
        known.is_some_and(|&known| known | graph.get_non_finite(tensor) == known)
    }

    /// Whether the non-finite `tensor` is neither in the baseline nor a possible mask.
    pub fn is_anomalous(&self, graph: &NonFiniteGraph<'_>, tensor: TensorId) -> bool {
        !graph.get_non_finite(tensor).is_only_neg_inf() && !self.contains(graph, tensor)
    }
}
