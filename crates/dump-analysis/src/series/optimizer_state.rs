//! Separates the state of an optimizer from the other saved parameters.
//!
//! An optimizer clones the weights, and prepends a prefix to the name of each clone. dump-graph
//! knows the prefixes of the built-in optimizers. That of a hand-written one, such as `m.`, is
//! recognized because it precedes the names of several weights and preserves their shapes.

use dump_core::names::is_number;
use dump_graph::{VariableKind, classify_variable_name, find_optimized_weight_name};
use dump_store::SeriesTensor;
use foldhash::{HashMap, HashSet};

/// More than the weight and the bias of one layer. Two layers can have names such as `norm` and
/// `decoder.norm` by coincidence.
const MIN_WEIGHTS_PER_PREFIX: usize = 3;
const SEPARATORS: [char; 2] = ['.', '_'];

/// Maps the name of each of `parameters` that is optimizer state to the name of its weight.
pub fn find_optimizer_state<'a>(parameters: &[SeriesTensor<'a>]) -> HashMap<&'a str, &'a str> {
    let shapes: HashMap<&str, u64> =
        parameters.iter().map(|parameter| (parameter.op_name(), parameter.shape_hash)).collect();
    let mut weight_by_state = HashMap::default();
    // By prefix: the name of each clone, and of its original.
    let mut clones_by_prefix = HashMap::<&str, Vec<(&str, &str)>>::default();
    for (&name, shape_hash) in &shapes {
        if let Some(weight_name) = find_optimized_weight_name(name) {
            weight_by_state.insert(name, weight_name);
        } else if let Some((prefix, original)) = name
            .match_indices(SEPARATORS)
            .map(|(offset, _)| (&name[..offset], &name[offset + 1..]))
            .find(|(_, original)| shapes.get(original) == Some(shape_hash))
            // A number is the index of a layer.
            && !prefix.split(SEPARATORS).any(is_number)
        {
            clones_by_prefix.entry(prefix).or_default().push((name, original));
        }
    }

    let is_weight = |name: &str| classify_variable_name(name) == VariableKind::Weight;
    let clone_names: HashSet<&str> =
        clones_by_prefix.values().flatten().map(|&(name, _)| name).collect();
    let original_count =
        shapes.keys().filter(|name| is_weight(name) && !clone_names.contains(*name)).count();
    let min_count = original_count.clamp(1, MIN_WEIGHTS_PER_PREFIX);
    for clones in clones_by_prefix.into_values() {
        if clones.iter().filter(|(_, original)| is_weight(original)).count() >= min_count {
            weight_by_state.extend(clones);
        }
    }
    weight_by_state
}
