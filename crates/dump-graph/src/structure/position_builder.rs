//! Computes the position of every call of a step, in one pass.

use super::micro_steps::infer_micro_steps;
use super::node_mapping::NodeMapping;
use super::phases::{
    distinguish_recomputed_kernels, infer_phase, mark_gradient_transfers, refine_forward_hook_phase,
};
use super::position::CallPosition;
use crate::call_traits::look_up_operator;
use dump_core::graph::scope;
use dump_core::model::{
    Call, CallId, CallKind, CallTable, CaptureInfo, Invocation, Pass, Phase, StringInterner,
};
use dump_ops::OperatorKind;
use dump_store::{ModuleTrees, get_capture_info};
use foldhash::HashMap;

/// Returns the position of each call, and the interner of their scopes.
pub(super) fn compute_positions(
    table: &CallTable,
    nodes: &NodeMapping,
    module_trees: &ModuleTrees,
) -> (Vec<CallPosition>, StringInterner) {
    let mut builder = PositionBuilder {
        table,
        nodes,
        module_trees,
        positions: Vec::with_capacity(table.calls().len()),
        scopes: StringInterner::default(),
        forward_calls: HashMap::default(),
        first_kernels: HashMap::default(),
    };
    for call in table.calls() {
        builder.push_call(call);
    }
    let PositionBuilder { mut positions, scopes, forward_calls, .. } = builder;
    if table.calls().any(|call| scope::is_recomputed(call.op_name())) {
        distinguish_recomputed_kernels(table, nodes, &mut positions);
    }
    if !forward_calls.is_empty() {
        if positions.iter().all(|position| position.micro_step.is_none()) {
            infer_micro_steps(table, &mut positions);
        }
        mark_gradient_transfers(table, &mut positions);
    }
    (positions, scopes)
}

struct PositionBuilder<'a> {
    table: &'a CallTable,
    nodes: &'a NodeMapping,
    module_trees: &'a ModuleTrees,
    positions: Vec<CallPosition>,
    scopes: StringInterner,
    /// The hooked calls that have run forward so far.
    forward_calls: HashMap<Invocation<'a>, CallId>,
    /// By name without `-opN`, and type: the first such kernel that has no node.
    first_kernels: HashMap<(&'a str, &'a str), CallId>,
}

impl<'a> PositionBuilder<'a> {
    fn push_call(&mut self, call: Call<'a>) {
        // Without a node, kernels whose names differ only in `-opN` have the same position.
        let first_kernel = match scope::split_operator_number(call.op_name()) {
            (stem, Some(_)) if !self.nodes.has_node(call.id()) => {
                *self.first_kernels.entry((stem, call.op_type())).or_insert(call.id())
            }
            _ => call.id(),
        };
        let position = match self.positions.get(first_kernel.index()) {
            Some(&shared) => CallPosition { first_inner_call: call.id(), ..shared },
            None => self.compute_position(call),
        };
        self.positions.push(position);
    }

    fn compute_position(&mut self, call: Call<'a>) -> CallPosition {
        let capture = get_capture_info(call);
        let operator = look_up_operator(call.op_type(), capture);
        let mut position = CallPosition {
            scope: self.scopes.intern(""),
            phase: infer_phase(call.kind(), call.phase(), operator, capture),
            micro_step: call.micro_step(),
            layer: None,
            forward_call: None,
            first_inner_call: call.id(),
        };
        let scope_path = match capture.invocation {
            Some(invocation) => self.locate_hooked_call(call, capture, invocation, &mut position),
            None => self.locate_kernel(call, capture, &mut position),
        };
        // An optimizer's kind takes precedence over the phase of its node.
        if call.kind() == CallKind::Operator && operator.kind() == OperatorKind::Optimizer {
            position.phase = Some(Phase::Optimizer);
        }
        position.layer = match call.kind() {
            _ if self.nodes.has_node(call.id()) => position.layer,
            CallKind::Parameter => {
                scope::find_layer_index(&call.op_name().replace(['.', '_'], "/"))
            }
            _ => scope::find_layer_index(&scope_path),
        };
        position.scope = self.scopes.intern(&scope_path);
        if call.kind() == CallKind::Module {
            position.first_inner_call = self.find_first_inner_call(&position, &scope_path);
        }
        position
    }

    /// Updates `position` from the module tree, and returns the scope.
    fn locate_hooked_call(
        &mut self,
        call: Call<'a>,
        capture: CaptureInfo<'a>,
        invocation: Invocation<'a>,
        position: &mut CallPosition,
    ) -> String {
        let nesting = self.module_trees.get_nesting(call);
        position.micro_step = position.micro_step.or(nesting.micro_step);
        if position.phase == Some(Phase::Forward) {
            position.phase = Some(refine_forward_hook_phase(call.kind(), nesting));
        }
        if capture.pass == Some(Pass::Forward) {
            self.forward_calls.insert(invocation, call.id());
        } else if let Some(&forward_call) = self.forward_calls.get(&invocation) {
            position.forward_call = Some(forward_call);
            return self.scopes[self.positions[forward_call.index()].scope].to_owned();
        }
        capture.module_path.or(nesting.parent_path).unwrap_or_default().replace('.', "/")
    }

    /// Updates `position` from the call's node, if it has one, and returns the scope.
    fn locate_kernel(
        &self,
        call: Call<'_>,
        capture: CaptureInfo<'_>,
        position: &mut CallPosition,
    ) -> String {
        let mut scope_path = String::new();
        if let Some((matched, annotations)) =
            self.nodes.get_node(call).zip(self.nodes.get_annotations(call))
        {
            let node = matched.node;
            // The compiler puts all gradient operators of a type in the scope of the first.
            let scoped_node =
                node.forward_node.map_or(node, |forward| &matched.graph.nodes[forward as usize]);
            scope::append_kernel_scope(
                &scoped_node.full_name,
                &scoped_node.op_type,
                &mut scope_path,
            );
            position.phase = Some(annotations.phases[matched.index as usize]);
            position.layer = annotations.layers[matched.index as usize];
            position.micro_step = node.micro_step;
            position.forward_call =
                node.forward_node.and_then(|forward| self.nodes.find_call_of_node(call, forward));
        } else if call.kind() == CallKind::Operator {
            scope::append_kernel_scope(call.op_name(), call.op_type(), &mut scope_path);
        } else if let Some(module_path) = capture.module_path {
            scope_path = module_path.replace('.', "/");
        }
        scope_path
    }

    /// A module is recorded after its inner calls, which have its phase and lie within its scope.
    fn find_first_inner_call(&self, module: &CallPosition, scope_path: &str) -> CallId {
        let mut first = module.first_inner_call;
        while let Some(index) = first.index().checked_sub(1) {
            let candidate = &self.positions[index];
            let is_earlier_invocation = self.table.get_call_by_index(index).kind()
                == CallKind::Module
                && candidate.scope == module.scope;
            let is_in_phase =
                candidate.phase == module.phase || candidate.phase == Some(Phase::Recomputed);
            if is_earlier_invocation
                || !is_in_phase
                || !scope::is_within(&self.scopes[candidate.scope], scope_path)
            {
                break;
            }
            first = candidate.first_inner_call;
        }
        first
    }
}
