//! Finds the kernels that a graph's files list and that a step lacks.

use super::scope::Scope;
use dump_api::StepId;
use dump_core::graph::{Graph, Node, NodeInput};
use dump_core::model::{CallKind, Io};
use dump_ops::{Operator, OperatorKind};
use dump_store::Result;
use foldhash::HashSet;
use itertools::Itertools;

/// The number of a graph's nodes that one dumped kernel can account for. Fusion merges a few
/// element-wise operators, and leaves the other kernels as they are.
const MAX_ABSENT_PER_DUMPED: usize = 3;

/// Counts the kernels of the graph `graph_id` that are missing from the step `id`. `is_repeated`
/// says that another iteration has as many tensors, which an interruption would not explain.
pub(super) fn count_missing_kernels(
    scope: &Scope<'_>,
    id: StepId,
    graph_id: u32,
    is_repeated: bool,
) -> Result<u64> {
    let selects_kernels = scope.config.as_ref().is_some_and(|config| config.selects_some_kernels());
    if selects_kernels {
        return Ok(0);
    }
    let step = scope.load_step(id)?;
    let calls = step.step().table.calls();
    let kernels = calls.filter(|call| call.graph() == Some(graph_id));
    let kernels = kernels.filter(|call| call.kind() == CallKind::Operator).collect_vec();
    let matches = kernels.iter().map(|&call| step.structure().get_node(call)).collect_vec();
    let Some(graph) = matches.iter().flatten().map(|matched| matched.graph).next() else {
        return Ok(0);
    };

    // A kernel's outputs are written after its inputs.
    let expects_outputs = match scope.get_own_config() {
        Some(config) => config.selects_port(CallKind::Operator, Io::Output),
        None => kernels.iter().any(|call| call.outputs().next().is_some()),
    };
    let mut is_dumped = vec![false; graph.nodes.len()];
    for (index, (call, matched)) in kernels.iter().zip(&matches).enumerate() {
        let is_cut = index + 1 == kernels.len() && call.outputs().next().is_none();
        if let Some(matched) = matched {
            is_dumped[matched.index as usize] |= !(expects_outputs && is_cut && !is_repeated);
        }
    }
    let absent = find_absent_nodes(graph, &is_dumped);
    let absent_count = absent.len();

    let missing_count = if scope.get_own_config().is_none() {
        // Without its config, only a step that lacks the end of the graph and nothing else is
        // distinguishable from a selection of kernels.
        let is_prefix = graph.has_edges && absent.iter().all(|node| !node.has_dumped_descendant);
        if is_prefix && !matches.iter().any(Option::is_none) { absent_count } else { 0 }
    } else if is_repeated || matches.iter().any(Option::is_none) {
        // The backend omits or fuses some kernels, which does not explain the absence of most.
        let dumped_count = kernels.iter().map(|call| call.op_name()).unique().count();
        if absent_count > dumped_count * MAX_ABSENT_PER_DUMPED { absent_count } else { 0 }
    } else {
        // A type that is absent throughout the part that ran is one that the backend omits.
        let dumped_nodes = graph.nodes.iter().zip(&is_dumped).filter(|&(_, &is_dumped)| is_dumped);
        let dumped_types: HashSet<&str> = dumped_nodes.map(|(node, _)| &*node.op_type).collect();
        let is_missing = |absent: &&AbsentNode<'_>| {
            !absent.has_dumped_descendant || dumped_types.contains(&*absent.node.op_type)
        };
        absent.iter().filter(is_missing).count()
    };
    tracing::debug!(criterion = "graph_files", step = ?id, absent_count, missing_count, "shortfall");
    Ok(missing_count as u64)
}

struct AbsentNode<'a> {
    node: &'a Node,
    has_dumped_descendant: bool,
}

/// Returns the nodes that should have files and have none. `is_dumped` is indexed by node.
fn find_absent_nodes<'a>(graph: &'a Graph, is_dumped: &[bool]) -> Vec<AbsentNode<'a>> {
    let mut has_dumped_descendant = vec![false; graph.nodes.len()];
    let mut absent = Vec::new();
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        if is_dumped[index] || has_dumped_descendant[index] {
            for input in &node.inputs {
                if let NodeInput::Output { node: producer, .. } = *input {
                    has_dumped_descendant[producer as usize] = true;
                }
            }
        }
        if !is_dumped[index] && writes_files(graph, node) {
            absent.push(AbsentNode { node, has_dumped_descendant: has_dumped_descendant[index] });
        }
    }
    absent
}

/// Whether every backend launches `node`, and its output has elements.
fn writes_files(graph: &Graph, node: &Node) -> bool {
    let operator = Operator::from_kernel_name(&node.op_type);
    if node.is_unlisted || operator.name().is_none() {
        return false;
    }
    match operator.kind() {
        OperatorKind::Optimizer => true,
        OperatorKind::Compute | OperatorKind::Select | OperatorKind::Check => {
            !graph.has_edges || node.output.shape.as_ref().is_some_and(|shape| !shape.contains(&0))
        }
        _ => false,
    }
}
