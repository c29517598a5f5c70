//! Finds the graph node of each dumped call.
//!
//! A file's name is its node's full name with the separators replaced, or in releases 1.3 to 2.2
//! only the last part of it. The compiler renumbers some operators after it has named their files,
//! so `-opN` is trusted only where the numbers and sizes of a scope and type all agree.

use dump_core::graph::scope::split_operator_number;
use dump_core::graph::{Graph, Node};
use dump_core::model::Call;
use dump_core::names::mangle_name;
use dump_ops::{Operator, OperatorKind};
use foldhash::HashMap;

/// The number of nodes that a call may skip to reach one of its size, where names do not decide.
const MAX_SKIPPED_NODES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NodeMatch {
    pub node: u32,
    /// Whether the call was matched by order, or despite a different size.
    pub is_guessed: bool,
}

/// The numbers in a suffix `-opN` or `-opN_M`.
type OpNumber = Option<(u64, u64)>;

/// Returns the node of each of `calls`, which are the operators that ran in `graph`.
pub(super) fn match_nodes(graph: &Graph, calls: &[Call<'_>]) -> Vec<Option<NodeMatch>> {
    // The iterations of a loop share a name, and therefore a node.
    let mut first_index_by_name: HashMap<&str, usize> = HashMap::default();
    let mut groups: HashMap<String, NameGroup> = HashMap::default();
    for (call_index, call) in calls.iter().enumerate() {
        first_index_by_name.entry(call.op_name()).or_insert_with(|| {
            let (stem, number) = split_operator_number(call.op_name());
            groups.entry(normalize_stem(stem)).or_default().calls.push((number, call_index));
            call_index
        });
    }
    for (node_index, node) in (0..).zip(&graph.nodes).filter(|(_, node)| may_be_dumped(node)) {
        let (stem, number) = split_operator_number(&node.full_name);
        let scoped_name = normalize_stem(stem);
        let short_name = stem.rsplit('/').next().unwrap_or(stem);
        let name =
            if groups.contains_key(&scoped_name) { scoped_name.as_str() } else { short_name };
        if let Some(group) = groups.get_mut(name) {
            group.nodes.push((number, node_index));
        }
    }
    let mut matches = vec![None; calls.len()];
    for group in groups.into_values() {
        let is_compatible =
            |call: usize, node: u32| has_same_size(calls[call], &graph.nodes[node as usize]);
        for (call_index, node_match) in group.match_calls(is_compatible) {
            matches[call_index] = Some(node_match);
        }
    }
    calls.iter().map(|call| matches[first_index_by_name[call.op_name()]]).collect()
}

/// Converts a name to the form that it has in a file name.
fn normalize_stem(stem: &str) -> String {
    mangle_name(stem).replace("--", "_")
}

/// Whether a dump can hold `node`. A truncated execution order lacks kernels that did run, so it
/// is trusted only about views.
pub fn may_be_dumped(node: &Node) -> bool {
    !node.is_unlisted || Operator::from_kernel_name(&node.op_type).kind() != OperatorKind::View
}

/// Whether the first output of `call` has the element count of `node`, or either is unknown.
/// Shapes cannot be compared, because some releases dump a reshaped tensor with its old shape.
fn has_same_size(call: Call<'_>, node: &Node) -> bool {
    let count_elements =
        |shape: &[u64]| shape.iter().fold(1u64, |count, &len| count.wrapping_mul(len));
    match (call.outputs().next().and_then(|output| output.shape()), &node.output.shape) {
        (Some(call_shape), Some(node_shape)) => {
            count_elements(&call_shape) == count_elements(node_shape)
        }
        _ => true,
    }
}

/// The calls and the nodes whose names differ only in `-opN`.
#[derive(Default)]
struct NameGroup {
    calls: Vec<(OpNumber, usize)>,
    nodes: Vec<(OpNumber, u32)>,
}

impl NameGroup {
    fn match_calls(
        mut self,
        is_compatible: impl Fn(usize, u32) -> bool,
    ) -> Vec<(usize, NodeMatch)> {
        let nodes_in_graph_order = self.nodes.clone();
        self.calls.sort_unstable();
        self.nodes.sort_unstable();
        let has_all_numbers =
            self.calls.iter().all(|&(number, _)| !self.find_nodes(number).is_empty());
        // Names without scopes can repeat. Such a call gets no node, which is better than a wrong one.
        let by_name =
            self.calls.iter().filter_map(|&(number, call)| match *self.find_nodes(number) {
                [(_, node)] => Some((call, node)),
                _ => None,
            });
        // One call of a different size shows that the whole group was renumbered.
        let is_guessed =
            !has_all_numbers || !by_name.clone().all(|(call, node)| is_compatible(call, node));
        if is_guessed && self.calls.len() <= self.nodes.len() {
            // New numbers mostly follow the order in which the graph lists its nodes.
            let by_graph_order = self.match_in_order(&nodes_in_graph_order, &is_compatible);
            let by_number = self.match_in_order(&self.nodes, &is_compatible);
            let longest =
                if by_number.len() > by_graph_order.len() { by_number } else { by_graph_order };
            if !has_all_numbers || longest.len() == self.calls.len() {
                return longest;
            }
        }
        by_name.map(|(call, node)| (call, NodeMatch { node, is_guessed })).collect()
    }

    /// Requires `self.nodes` to be sorted.
    fn find_nodes(&self, number: OpNumber) -> &[(OpNumber, u32)] {
        let start = self.nodes.partition_point(|node| node.0 < number);
        &self.nodes[start..self.nodes.partition_point(|node| node.0 <= number)]
    }

    /// Matches each call with the next compatible entry of `nodes`.
    fn match_in_order(
        &self,
        nodes: &[(OpNumber, u32)],
        is_compatible: impl Fn(usize, u32) -> bool,
    ) -> Vec<(usize, NodeMatch)> {
        let (mut matches, mut next_node) = (Vec::new(), 0);
        for (position, &(_, call)) in self.calls.iter().enumerate() {
            let surplus = (nodes.len() - next_node).saturating_sub(self.calls.len() - position);
            let mut candidates = (next_node..nodes.len()).take(1 + surplus.min(MAX_SKIPPED_NODES));
            if let Some(index) = candidates.find(|&index| is_compatible(call, nodes[index].1)) {
                matches
                    .push((call, NodeMatch { node: nodes[index].1, is_guessed: nodes.len() > 1 }));
                next_node = index + 1;
            }
        }
        matches
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn graph_order_decides_if_the_numbers_match_different_sizes() {
        let match_two_calls = |numbers: [u64; 2], is_compatible: fn(usize, u32) -> bool| {
            let calls = vec![(Some((0, 0)), 0), (Some((1, 0)), 1)];
            let nodes = numbers.map(|number| Some((number, 0))).into_iter().zip(0..).collect();
            let matches = NameGroup { calls, nodes }.match_calls(is_compatible);
            matches
                .iter()
                .map(|(_, matched)| (matched.node, matched.is_guessed))
                .collect::<Vec<_>>()
        };
        let has_same_position = |call: usize, node: u32| call == node as usize;
        assert_eq!(match_two_calls([2, 0], has_same_position), [(0, true), (1, true)]);
        assert_eq!(match_two_calls([1, 0], has_same_position), [(0, true), (1, true)]);
        assert_eq!(match_two_calls([1, 0], |_, _| true), [(1, false), (0, false)]);
    }
}
