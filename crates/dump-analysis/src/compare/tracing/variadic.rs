//! Finds the operand that only one side of a sum or a concatenation has.

use crate::compare::calls::{GraphPair, get_calls};
use crate::compare::links::StepLinks;
use crate::compare::pair_table::PairTable;
use crate::compare::sides::{Side, Sides};
use dump_core::model::{CallId, Tensor, TensorId};

/// If one of `calls` has more operands, returns its side and the producer of an extra operand.
pub fn find_extra_operand(
    table: &PairTable,
    graphs: GraphPair<'_>,
    links: Sides<&StepLinks>,
    calls: Sides<CallId>,
) -> Option<(Side, CallId)> {
    let operator = graphs.target.get_operator(calls.target);
    if !operator.function().is_variadic() || operator.is_gradient() {
        return None;
    }
    let calls = get_calls(graphs, calls);
    let operands: Sides<Vec<TensorId>> =
        Sides::from_fn(|side| links[side].iter_producers(calls[side]).collect());
    let side = Side::BOTH
        .into_iter()
        .find(|&side| operands[side].len() > operands[side.opposite()].len())?;
    // With equally many inputs, the other side reads a constant or an undumped result instead.
    let dumped_counts = calls.map(|call| call.inputs().count());
    if dumped_counts.are_equal() && dumped_counts.target > 0 {
        return None;
    }
    let find_counterpart =
        |operand: TensorId| table.find_counterpart(side, operand).map(Tensor::id);
    let extra_operands = operands[side].iter().copied().filter(|&operand| {
        find_counterpart(operand)
            .is_none_or(|counterpart| !operands[side.opposite()].contains(&counterpart))
    });
    let operand = extra_operands.min_by_key(|&operand| find_counterpart(operand).is_some())?;
    Some((side, graphs[side].get_owner(operand)))
}
