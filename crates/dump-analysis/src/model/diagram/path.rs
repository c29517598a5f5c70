//! The path of one call: from where its wrong values start to the result that they reach.

use crate::model::marks::ModelMarks;
use crate::model::structure::{EdgeSource, ModelTree, NodeIndex};
use dump_api::{ModelNodeKind, ModelState};
use dump_core::model::{CallId, Phase};
use dump_graph::{OutputUse, StepGraph};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use std::collections::hash_map::Entry;
use std::iter::successors;

#[derive(Default)]
pub struct CallPath {
    pub nodes: HashSet<NodeIndex>,
    pub edges: HashSet<(EdgeSource, NodeIndex)>,
}

impl CallPath {
    /// If `focus` is affected, the path stays among the affected calls. A mismatch of a replay
    /// affects no other call's verdict, so its path follows any link.
    pub fn trace(
        graph: &StepGraph<'_>,
        tree: &ModelTree,
        marks: &ModelMarks,
        focus: CallId,
    ) -> Self {
        let get_state = |call| marks.get_mark(tree.find_node(call)).state;
        let is_restricted =
            get_state(focus).is_affected() && get_state(focus) != ModelState::Mismatched;
        let may_visit = |call| {
            tree.get_node(tree.find_node(call)).kind == ModelNodeKind::Call
                && (!is_restricted || get_state(call).is_affected())
        };
        let upstream = successors(Some(focus), |&call| {
            if !is_restricted || get_state(call).is_origin() {
                return None;
            }
            let inputs = graph.dataflow().iter_read_inputs(call);
            let producers = inputs.filter_map(|input| Some(graph.get_owner(input.get_producer()?)));
            let earlier = producers.filter(|&producer| producer < call && may_visit(producer));
            earlier.max_by_key(|&producer| get_state(producer))
        });
        let mut calls = trace_downstream(graph, tree, focus, may_visit);
        calls.extend(upstream.skip(1));
        let nodes = calls.into_iter().map(|call| tree.find_node(call)).collect_vec();
        Self {
            edges: nodes
                .array_windows()
                .flat_map(|&[consumer, producer]| tree.lift_link(producer, consumer))
                .collect(),
            nodes: nodes.iter().flat_map(|&node| tree.iter_ancestors(node)).collect(),
        }
    }
}

/// Returns a shortest path from `start`, last call first. It ends at the loss, which is the last
/// result of the forward pass, or for a gradient at the nearest update. Failing that, it ends at the
/// last call of the phase that it can reach.
fn trace_downstream(
    graph: &StepGraph<'_>,
    tree: &ModelTree,
    start: CallId,
    may_visit: impl Fn(CallId) -> bool,
) -> Vec<CallId> {
    let dataflow = graph.dataflow();
    let mut predecessors: HashMap<CallId, Option<CallId>> = HashMap::from_iter([(start, None)]);
    let (mut reached, mut next_index) = (vec![start], 0);
    while let Some(&call) = reached.get(next_index) {
        next_index += 1;
        let outputs = graph.get_call(call).outputs();
        for reader in outputs.flat_map(|output| dataflow.iter_readers(output.id())) {
            if may_visit(reader.call)
                && let Entry::Vacant(entry) = predecessors.entry(reader.call)
            {
                entry.insert(Some(call));
                reached.push(reader.call);
            }
        }
    }
    let get_phase = |call| tree.get_node(tree.find_node(call)).phase;
    let is_result = |&call: &CallId| {
        let mut outputs = graph.get_call(call).outputs();
        get_phase(call) == get_phase(start)
            && outputs.any(|output| dataflow.get_output_use(output.id()) == OutputUse::Result)
    };
    let mut calls = reached.iter().copied();
    let last_in_phase = calls.clone().filter(|&call| get_phase(call) == get_phase(start)).max();
    let end = match get_phase(start) {
        Some(Phase::Forward) => calls.filter(is_result).max().or(last_in_phase),
        Some(Phase::Optimizer) => last_in_phase,
        _ => calls.find(|&call| get_phase(call) == Some(Phase::Optimizer)).or(last_in_phase),
    };
    successors(end, |call| predecessors[call]).collect()
}
