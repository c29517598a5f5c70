//! Follows a value forward through the nodes of a compiled graph that were not dumped.

use crate::diagnosis::steps::graph_queries::{is_after_forward, may_feed_later_graph};
use dump_core::graph::{Node, NodeInput};
use dump_core::model::{CallId, Phase};
use dump_core::names;
use dump_graph::StepGraph;
use dump_ops::{Operator, OperatorKind};

/// The most severe destination of a value.
#[derive(Clone, Copy)]
pub enum Reachability {
    /// It reaches only dumped calls, whose own tensors show the effect.
    DumpedCalls,
    /// It reaches an operator that may replace it, or a later graph.
    Replaceable,
    /// It reaches a result, an update or another rank, or there is no graph to exclude that.
    Result,
}

/// Follows the outputs of `call`. A forward value is not followed into the backward pass.
pub fn compute_reachability(graph: &StepGraph<'_>, call: CallId) -> Reachability {
    let (structure, record) = (graph.structure(), graph.get_call(call));
    let start = match structure.get_node(record) {
        Some(start) if start.graph.has_edges => start,
        _ => return Reachability::Result,
    };
    let is_forward = !is_after_forward(graph, call);
    let nodes = &start.graph.nodes;
    let mut reachability = Reachability::DumpedCalls;
    let mut has_value = vec![false; nodes.len()];
    has_value[start.index as usize] = true;
    for (index, node) in (0..).zip(nodes).skip(start.index as usize + 1) {
        let reads_value = node.inputs.iter().any(
            |input| matches!(*input, NodeInput::Output { node, .. } if has_value[node as usize]),
        );
        if !reads_value
            || (is_forward
                && names::infer_phase_from_name(&node.full_name) == Some(Phase::Backward))
            || structure.find_call_of_node(record, index).is_some()
        {
            continue;
        }
        match get_node_kind(node) {
            OperatorKind::Select => reachability = Reachability::Replaceable,
            OperatorKind::Optimizer | OperatorKind::Send => return Reachability::Result,
            OperatorKind::Check | OperatorKind::Fill => {}
            _ => has_value[index as usize] = true,
        }
    }
    for &(index, _) in &start.graph.results {
        if !has_value[index as usize] {
            continue;
        }
        let shape = nodes[index as usize].output.shape.as_ref();
        let element_count = shape.map(|shape| shape.iter().copied().fold(1, u64::saturating_mul));
        if !may_feed_later_graph(graph, call, element_count) {
            return Reachability::Result;
        }
        reachability = Reachability::Replaceable;
    }
    reachability
}

/// Whether the compiled graph of `call` has a check for non-finite values that was not dumped.
pub fn has_undumped_check(graph: &StepGraph<'_>, call: CallId) -> bool {
    let (structure, record) = (graph.structure(), graph.get_call(call));
    let Some(matched) = structure.get_node(record) else { return false };
    (0..).zip(&matched.graph.nodes).any(|(index, node)| {
        structure.find_call_of_node(record, index).is_none()
            && get_node_kind(node) == OperatorKind::Check
    })
}

fn get_node_kind(node: &Node) -> OperatorKind {
    Operator::from_kernel_name(&node.op_type).kind()
}
