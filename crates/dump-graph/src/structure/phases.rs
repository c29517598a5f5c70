//! The phase of a call: from the call itself, and corrected from its neighbors.

use super::node_mapping::NodeMapping;
use super::position::CallPosition;
use crate::call_traits::identify_operator;
use dump_core::model::{Call, CallKind, CallTable, CaptureInfo, ModuleNesting, Phase};
use dump_core::names;
use dump_ops::{Function, Operator, OperatorKind};

/// Infers the phase of a call from the call alone. `recorded` is the phase in its record or name.
///
/// [`StepStructure::get_phase`](super::StepStructure::get_phase) refines this from the graph
/// files and the neighboring calls.
pub fn infer_phase(
    kind: CallKind,
    recorded: Option<Phase>,
    operator: Operator,
    capture: CaptureInfo<'_>,
) -> Option<Phase> {
    if kind == CallKind::Operator && operator.kind() == OperatorKind::Optimizer {
        Some(Phase::Optimizer)
    } else if recorded.is_some() {
        recorded
    } else if capture.is_backward_hook() {
        Some(Phase::Backward)
    } else if capture.is_hooked() {
        Some(Phase::Forward)
    } else {
        None
    }
}

/// A forward hook also records recomputation, the optimizer, and the operators of a custom
/// backward function. The enclosing modules distinguish them.
pub(super) fn refine_forward_hook_phase(kind: CallKind, nesting: ModuleNesting<'_>) -> Phase {
    match nesting.backward_ancestor_depth {
        _ if nesting.is_in_optimizer => Phase::Optimizer,
        Some(0) if kind == CallKind::Operator => Phase::Backward,
        Some(_) => Phase::Recomputed,
        None => Phase::Forward,
    }
}

/// Both runs of a recomputed kernel have the same name. The second is followed by a gradient
/// operator, and the first by the rest of the forward pass.
pub(super) fn distinguish_recomputed_kernels(
    table: &CallTable,
    nodes: &NodeMapping,
    positions: &mut [CallPosition],
) {
    let mut next_phase = Phase::Forward;
    for call in table.calls().rev().filter(|call| call.kind() == CallKind::Operator) {
        let is_marked = nodes.get_annotations(call).is_some_and(|graph| graph.marks_recomputation);
        match names::infer_phase_from_name(call.op_name()) {
            Some(Phase::Recomputed) if !is_marked => {
                let is_second_run = next_phase == Phase::Backward;
                positions[call.index()].phase =
                    Some(if is_second_run { Phase::Recomputed } else { Phase::Forward });
            }
            Some(phase @ (Phase::Forward | Phase::Backward)) => next_phase = phase,
            _ => {}
        }
    }
}

/// A hook records every transfer as forward. A send or a sum directly after a backward call, and
/// a receive directly before one, carry gradients.
pub(super) fn mark_gradient_transfers(table: &CallTable, positions: &mut [CallPosition]) {
    extend_backward_phase(table.calls(), positions, |operator| match operator.kind() {
        OperatorKind::Send => true,
        OperatorKind::Collective => operator.function() == Function::Sum,
        _ => false,
    });
    extend_backward_phase(table.calls().rev(), positions, |operator| {
        operator.kind() == OperatorKind::Receive
    });
}

fn extend_backward_phase<'a>(
    calls: impl Iterator<Item = Call<'a>>,
    positions: &mut [CallPosition],
    may_carry_gradients: fn(Operator) -> bool,
) {
    let mut previous_phase = None;
    for call in calls {
        let phase = &mut positions[call.index()].phase;
        if previous_phase == Some(Phase::Backward)
            && *phase == Some(Phase::Forward)
            && may_carry_gradients(identify_operator(call))
        {
            *phase = previous_phase;
        }
        previous_phase = *phase;
    }
}
