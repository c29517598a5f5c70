//! Finds the nodes of a compiled graph that have the Python stack of another node.
//!
//! MindSpore compiles a function of its own, such as `ops.add`, once, and gives all its calls the
//! stack and the scope of one of them. Nodes with equal stacks and types are therefore a group.
//! The member whose neighbors are nearest to the stack owns it, and so does every member that has
//! the same nearest neighbor, because the same line ran again. No member owns a stack that cannot
//! have run between its neighbors.

use dump_core::graph::{Graph, IndexGroups, Node, NodeInput};
use dump_core::model::{Phase, StackFrame};
use dump_core::names;
use foldhash::HashMap;
use itertools::Itertools;

/// The nearest nodes before and after a node that have a line. Either may be missing.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Neighbors {
    pub producer: Option<u32>,
    pub consumer: Option<u32>,
}

/// Returns the nodes whose line is not their own, each with the neighbors whose lines are.
pub(super) fn find_copied_stacks(graph: &Graph) -> HashMap<u32, Neighbors> {
    let mut edges = Edges::new(graph);
    let groups = list_groups(graph).collect_vec();
    let mut copies = groups.iter().flat_map(|group| edges.select_copies(group)).collect_vec();
    edges.skip_nodes(&copies);
    let ownerless = groups.iter().flat_map(|group| edges.select_ownerless(group)).collect_vec();
    edges.skip_nodes(&ownerless);
    copies.extend(ownerless);
    // One line can call a function of the framework that runs an operator several times.
    let find_frame = |node: u32| graph.find_user_frame(&graph.nodes[node as usize]);
    copies.retain(|&node| {
        let Neighbors { producer, consumer } = edges.nearest[node as usize];
        producer
            .into_iter()
            .chain(consumer)
            .all(|neighbor| find_frame(neighbor) != find_frame(node))
    });
    let mut neighbors_by_node: HashMap<u32, Neighbors> =
        copies.iter().map(|&node| (node, edges.nearest[node as usize])).collect();

    // Without the `.ir`, a gradient operator is linked to its forward operator only by its stack.
    let copied_lines = copies.iter().map(|&node| get_line_key(graph, &graph.nodes[node as usize]));
    let copied_lines: foldhash::HashSet<_> = copied_lines.collect();
    for (index, node) in (0..).zip(&graph.nodes).filter(|(_, node)| is_gradient(node)) {
        if let Some(forward_node) = node.forward_node {
            if let Some(&neighbors) = neighbors_by_node.get(&forward_node) {
                neighbors_by_node.insert(index, neighbors);
            }
        } else if copied_lines.contains(&get_line_key(graph, node)) {
            neighbors_by_node.insert(index, Neighbors::default());
        }
    }
    neighbors_by_node
}

/// Returns the innermost frame of `node`, and the innermost one in user code.
fn get_line_key<'a>(graph: &'a Graph, node: &'a Node) -> [Option<&'a StackFrame>; 2] {
    [graph.get_stack(node).next(), graph.find_user_frame(node)]
}

fn is_gradient(node: &Node) -> bool {
    node.forward_node.is_some()
        || names::infer_phase_from_name(&node.full_name) == Some(Phase::Backward)
}

/// Groups the nodes that a function of the framework created. A primitive that user code calls
/// directly always has its own line.
fn list_groups(graph: &Graph) -> impl Iterator<Item = Vec<u32>> {
    let members = (0..).zip(&graph.nodes).filter(|(_, node)| {
        !is_gradient(node)
            && graph.get_stack(node).next().is_some_and(StackFrame::is_framework)
            && graph.find_user_frame(node).is_some()
    });
    let pairs = members.map(|(index, node)| ((&node.stack, &node.op_type), index));
    pairs.into_group_map().into_values()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Producer,
    Consumer,
}

/// The distance between two stacks: the number of frames that they do not share, and then the
/// number of lines between the outermost of those.
type Distance = (usize, u64);

/// The edges between the nodes that are no gradient operators.
struct Edges<'a> {
    graph: &'a Graph,
    producers: IndexGroups,
    consumers: IndexGroups,
    /// By node: whether it counts as a neighbor. Edges pass through the other nodes.
    has_line: Vec<bool>,
    /// By node.
    nearest: Vec<Neighbors>,
}

impl<'a> Edges<'a> {
    fn new(graph: &'a Graph) -> Self {
        let is_gradient = graph.nodes.iter().map(is_gradient).collect_vec();
        let mut pairs = Vec::new();
        for (consumer, node) in graph.nodes.iter().enumerate() {
            for input in &node.inputs {
                if let NodeInput::Output { node: producer, .. } = *input
                    && !is_gradient[consumer]
                    && !is_gradient[producer as usize]
                {
                    pairs.push((consumer, producer as usize));
                }
            }
        }
        let reversed = pairs.iter().map(|&(consumer, producer)| (producer, consumer));
        let mut edges = Self {
            graph,
            producers: IndexGroups::new(graph.nodes.len(), pairs.iter().copied()),
            consumers: IndexGroups::new(graph.nodes.len(), reversed),
            has_line: graph
                .nodes
                .iter()
                .map(|node| graph.find_user_frame(node).is_some())
                .collect(),
            nearest: vec![Neighbors::default(); graph.nodes.len()],
        };
        edges.update_nearest();
        edges
    }

    /// Stops counting `nodes` as neighbors.
    fn skip_nodes(&mut self, nodes: &[u32]) {
        for &node in nodes {
            self.has_line[node as usize] = false;
        }
        self.update_nearest();
    }

    /// The nodes are in topological order, so the nearest are the last producer and the first
    /// consumer.
    fn update_nearest(&mut self) {
        let nodes = 0..self.nearest.len() as u32;
        for node in nodes.clone() {
            self.nearest[node as usize].producer =
                self.iter_neighbors(node, Direction::Producer).max();
        }
        for node in nodes.rev() {
            self.nearest[node as usize].consumer =
                self.iter_neighbors(node, Direction::Consumer).min();
        }
    }

    fn iter_neighbors(&self, node: u32, direction: Direction) -> impl Iterator<Item = u32> {
        let adjacent = match direction {
            Direction::Producer => &self.producers,
            Direction::Consumer => &self.consumers,
        };
        adjacent.get(node as usize).iter().filter_map(move |&other| match direction {
            _ if self.has_line[other as usize] => Some(other),
            Direction::Producer => self.nearest[other as usize].producer,
            Direction::Consumer => self.nearest[other as usize].consumer,
        })
    }

    /// Returns the members of the sorted `group` that do not own its stack.
    fn select_copies(&self, group: &[u32]) -> Vec<u32> {
        if group.len() == 1 {
            return Vec::new();
        }
        let stack = self.list_user_frames(group[0]);
        let find_nearest = |member, direction| {
            self.iter_neighbors(member, direction)
                .filter(|neighbor| group.binary_search(neighbor).is_err())
                .map(|neighbor| {
                    (measure_distance(&stack, &self.list_user_frames(neighbor)), neighbor)
                })
                .min()
                .map(|(distance, neighbor)| (distance, direction, neighbor))
        };
        let candidates = group.iter().filter_map(|&member| {
            let producer = find_nearest(member, Direction::Producer);
            let consumer = find_nearest(member, Direction::Consumer);
            // A member with neighbors in one direction counts that direction twice.
            let (first, second) = (consumer.or(producer)?, producer.or(consumer)?);
            let total: Distance = (first.0.0 + second.0.0, first.0.1 + second.0.1);
            Some((total, if first.0 <= second.0 { first } else { second }))
        });
        let Some((_, (_, direction, neighbor))) = candidates.min_by_key(|&(total, _)| total) else {
            return Vec::new();
        };
        let get_signature = |index: u32| {
            let node = &self.graph.nodes[index as usize];
            (&node.op_type, self.graph.find_user_frame(node))
        };
        let expected = get_signature(neighbor);
        let is_copy = |&member: &u32| {
            self.iter_neighbors(member, direction).all(|other| get_signature(other) != expected)
        };
        group.iter().copied().filter(is_copy).collect()
    }

    /// Returns the presumed owners in `group` if each lies between neighbors that rule out its
    /// stack, which happens if the compiler removed the call that the stack belongs to.
    fn select_ownerless(&self, group: &[u32]) -> Vec<u32> {
        let owners = group.iter().copied().filter(|&member| self.has_line[member as usize]);
        let is_excluded = |member: u32| {
            let Neighbors { producer, consumer } = self.nearest[member as usize];
            producer.zip(consumer).is_some_and(|(producer, consumer)| {
                let stacks = [producer, member, consumer].map(|node| self.list_user_frames(node));
                is_outside_call(&stacks[1], &stacks[0], &stacks[2])
            })
        };
        if owners.clone().all(is_excluded) { owners.collect() } else { Vec::new() }
    }

    /// Outermost first.
    fn list_user_frames(&self, node: u32) -> Vec<&'a StackFrame> {
        let stack = self.graph.get_stack(&self.graph.nodes[node as usize]);
        let mut frames = stack.filter(|frame| !frame.is_framework()).collect_vec();
        frames.reverse();
        frames
    }
}

/// Both stacks are outermost first. Stacks that end in the same line have no distance.
fn measure_distance(left: &[&StackFrame], right: &[&StackFrame]) -> Distance {
    if left.last() == right.last() {
        return (0, 0);
    }
    let shared_count = left.iter().zip(right).take_while(|(left, right)| left == right).count();
    let line_count = match (left.get(shared_count), right.get(shared_count)) {
        (Some(left), Some(right)) if left.file == right.file => left.line.abs_diff(right.line),
        (Some(_), Some(_)) => u32::MAX,
        _ => 0,
    };
    (left.len() + right.len() - 2 * shared_count, line_count.into())
}

/// Whether `first` and `last` are successive lines of one function call, and `stack` is outside
/// that call. All three are outermost first.
fn is_outside_call(stack: &[&StackFrame], first: &[&StackFrame], last: &[&StackFrame]) -> bool {
    let depth = first.iter().zip(last).take_while(|(first, last)| first == last).count();
    let Some((start, end)) = first.get(depth).zip(last.get(depth)) else { return false };
    start.file == end.file && start.line < end.line && !stack.starts_with(&first[..depth])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the copies among a Tanh, an `ops.add` and a Neg in a chain, whose user frames have
    /// the given lines, outermost first.
    fn list_copies(stacks: [&[u32]; 3]) -> Vec<u32> {
        let mut ir = "%para1_x: <>\nsubgraph @g() {\n".to_owned();
        for (index, call) in ["Tanh(%para1_x)", "Add(%0)", "Neg(%1)"].iter().enumerate() {
            ir += &format!("  %{index}(a) = {call}\n      : ()\n");
            ir += &format!("      # Fullname with scope: (Default/{}-op0)\n", &call[..3]);
            for line in stacks[index] {
                ir += &format!("      # In file /job/train.py:{line}, 1~2/x/\n");
            }
            ir += "      # In file /lib/site-packages/mindspore/ops.py:1, 1~2/x/\n";
        }
        let graph = dump_formats::graph::parse_ir((ir + "  Return(%2)\n}\n").as_bytes()).unwrap();
        find_copied_stacks(&graph).into_keys().collect()
    }

    #[test]
    fn a_stack_outside_the_function_call_of_both_neighbors_is_a_copy() {
        assert_eq!(list_copies([&[60, 44], &[61, 32], &[60, 46]]), [1]);
        assert!(list_copies([&[60, 44], &[60, 45, 9], &[60, 46]]).is_empty());
        // The function runs in a loop, and the addition is between two of its calls.
        assert!(list_copies([&[60, 46], &[61], &[60, 44]]).is_empty());
    }
}
