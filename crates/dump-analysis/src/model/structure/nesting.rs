//! Nests the calls of a step by phase, micro-step and cell.

use super::call_graph::CallGraph;
use super::cells::{CellId, CellTable};
use super::folding::fold_children;
use super::scope::Scope;
use dump_api::ModelNodeKind;
use dump_core::model::{CallId, CallKind};
use dump_graph::{CallRole, StepGraph};
use dump_store::{compute_hash, get_capture_info};
use foldhash::HashMap;
use itertools::Itertools;
use std::hash::Hash;

pub struct Nesting<'a> {
    pub graph: &'a StepGraph<'a>,
    pub calls: &'a CallGraph,
    pub cells: &'a CellTable,
    /// By call.
    pub assigned: &'a [CellId],
}

impl Nesting<'_> {
    /// Builds the scope of one phase from all its calls.
    pub fn build_phase(&self, calls: Vec<CallId>) -> Scope {
        let groups = group_calls(calls, |call| Some(self.graph.structure().get_micro_step(call)));
        let micro_step_count = groups.iter().filter_map(|(step, _)| step.flatten()).count();
        if micro_step_count < 2 {
            let calls = groups.into_iter().map(|(_, calls)| calls);
            let calls =
                calls.kmerge_by(|&a, &b| self.calls.get_position(a) < self.calls.get_position(b));
            return self.finish_scope(self.collect_scope(ModelNodeKind::Phase, calls.collect(), 0));
        }
        let mut phase = Scope::new(ModelNodeKind::Phase, Vec::new());
        for (micro_step, calls) in groups {
            let mut scope = self.collect_scope(ModelNodeKind::MicroStep, calls, 0);
            if let Some(number) = micro_step.flatten() {
                scope.label = number.to_string();
                phase.children.push(self.finish_scope(scope));
            } else {
                phase.calls.append(&mut scope.calls);
                phase.children.append(&mut scope.children);
            }
        }
        self.finish_scope(phase)
    }

    /// Collects `calls`, whose paths have their first `depth` cells in common.
    fn collect_scope(&self, kind: ModelNodeKind, calls: Vec<CallId>, depth: usize) -> Scope {
        let mut scope = Scope::new(kind, Vec::new());
        let may_be_module = depth > 0 || calls.len() > 1;
        let find_child =
            |call: CallId| self.cells.find_ancestor(self.assigned[call.index()], depth + 1);
        for (cell, calls) in group_calls(calls, find_child) {
            let call = self.graph.get_call(calls[0]);
            if let Some(cell) = cell {
                scope.children.push(self.build_module(cell, calls));
            } else if may_be_module
                && call.kind() == CallKind::Module
                && get_capture_info(call).is_hooked()
            {
                call.op_type().clone_into(&mut scope.class);
                scope.calls.push(call.id());
            } else {
                scope.children.push(self.build_call(call.id()));
            }
        }
        scope
    }

    fn build_module(&self, cell: CellId, calls: Vec<CallId>) -> Scope {
        let mut scope =
            self.collect_scope(ModelNodeKind::Module, calls, self.cells.get_depth(cell));
        let (attribute, class) = self.cells.split_name(cell);
        attribute.clone_into(&mut scope.label);
        if let Some(class) = class {
            class.clone_into(&mut scope.class);
        }
        scope.module_path = self.cells.format_module_path(cell);
        let distinct_name = if self.cells.is_list_element(cell) { "" } else { attribute };
        scope.signature = compute_hash((distinct_name, &scope.class));
        self.finish_scope(scope)
    }

    fn build_call(&self, id: CallId) -> Scope {
        let call = self.graph.get_call(id);
        let mut scope = Scope { calls: vec![id], ..Scope::new(ModelNodeKind::Call, Vec::new()) };
        if self.graph.get_traits(id).role == CallRole::SavedValue {
            call.op_name().clone_into(&mut scope.label);
        }
        let line = self.graph.structure().get_reliable_line(call);
        scope.signature =
            compute_hash((call.op_type(), &scope.label, line.map(|frame| frame.line)));
        scope
    }

    fn finish_scope(&self, mut scope: Scope) -> Scope {
        scope.children = fold_children(scope.children, self.calls);
        scope.merge_only_child();
        scope
    }
}

/// Groups `calls` by key, in the order of their first calls. A call without a key is alone.
fn group_calls<K: Copy + Eq + Hash>(
    calls: Vec<CallId>,
    find_key: impl Fn(CallId) -> Option<K>,
) -> Vec<(Option<K>, Vec<CallId>)> {
    let (mut groups, mut indices) = (Vec::new(), HashMap::default());
    for call in calls {
        let key = find_key(call);
        let index = key.map_or(groups.len(), |key| *indices.entry(key).or_insert(groups.len()));
        if index == groups.len() {
            groups.push((key, Vec::new()));
        }
        groups[index].1.push(call);
    }
    groups
}
