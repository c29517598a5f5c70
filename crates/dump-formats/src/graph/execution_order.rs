//! Parses `ms_execution_order_graph_N.csv`, the full name of each kernel that is launched, and
//! `ms_global_execution_order_graph_N.csv`, the iteration of each run of the graph.

use super::builder::check_node_count;
use dump_core::graph::{Graph, Node, scope};
use dump_core::{ReadError, message};
use foldhash::HashSet;

const HEADER: &str = "NodeExecutionOrder-FullNameWithScope";

/// Parses the file into a graph that has only node names, and no edges.
pub fn parse_execution_order(bytes: &[u8]) -> Result<Graph, ReadError> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let lines = text.lines().map(|line| line.trim().trim_matches(['"', ',', ';']));
    let mut names = lines.filter(|line| !line.is_empty());
    if !names.any(|line| line.eq_ignore_ascii_case(HEADER)) {
        return Err(ReadError::corrupt(message!(
            "format.graph.missing_order_header",
            "expected the header %{header}",
            header = HEADER
        )));
    }
    let mut graph = Graph::default();
    for name in names {
        check_node_count(graph.nodes.len() + 1)?;
        let (full_name, op_type) = (name.into(), parse_operator_type(name).into());
        graph.nodes.push(Node { full_name, op_type, ..Node::default() });
    }
    Ok(graph)
}

/// Returns `MatMul` for the full name `Default/fc-Dense/MatMul-op0`.
pub(super) fn parse_operator_type(full_name: &str) -> &str {
    scope::split_operator_number(full_name.rsplit('/').next().unwrap_or(full_name)).0
}

/// Returns the iterations of the last execution: a number that decreases starts another one. A
/// last line without a line break may be truncated, and is ignored.
pub fn parse_iteration_list(bytes: &[u8]) -> Vec<u32> {
    let mut iterations = Vec::new();
    for line in String::from_utf8_lossy(bytes).split_inclusive('\n') {
        let Some(Ok(iteration)) = line.strip_suffix('\n').map(|text| text.trim().parse()) else {
            continue;
        };
        if iterations.last() > Some(&iteration) {
            iterations.clear();
        }
        iterations.push(iteration);
    }
    iterations.dedup();
    iterations
}

/// Marks the nodes that `order` omits. Does nothing if `order` belongs to another graph.
pub fn mark_unlisted_nodes(graph: &mut Graph, order: &Graph) {
    let launched: HashSet<&str> = order.nodes.iter().map(|node| &*node.full_name).collect();
    let is_launched = |node: &Node| launched.contains(&*node.full_name);
    let launched_count = graph.nodes.iter().filter(|node| is_launched(node)).count();
    if launched_count == launched.len() {
        for node in &mut graph.nodes {
            node.is_unlisted = !is_launched(node);
        }
    }
}
