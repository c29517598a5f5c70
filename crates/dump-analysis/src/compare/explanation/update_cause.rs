//! The cause of a difference in a saved weight that no earlier call showed.

use super::cause::DivergenceCause;
use crate::compare::arguments::find_changed_argument;
use crate::compare::calls::{GraphPair, is_saved_after_update};
use crate::compare::pair_table::PairTable;
use crate::compare::sides::{Side, Sides};
use crate::compare::tracing::list_writers;
use dump_core::model::CallId;
use dump_store::TaskContext;

pub struct UpdateDifference {
    pub cause: DivergenceCause,
    /// The side of `writer`.
    pub side: Side,
    /// The call whose source line is reported.
    pub writer: CallId,
}

/// Returns `None` unless `row` is a saved weight and the calls that write it differ.
pub fn explain_update(
    table: &PairTable,
    graphs: GraphPair<'_>,
    row: usize,
    task: &TaskContext,
) -> Option<UpdateDifference> {
    let (pair, call) = (table.get_pair(row), table.get_call(row));
    if !is_saved_after_update(call) || pair.difference.has_shape_mismatch() {
        return None;
    }
    let list = |side: Side| list_writers(graphs[side], pair.ids[side]?, task);
    let writers = Sides::new(list(Side::Target)?, list(Side::Reference)?);
    // Writers are matched by operator, since an optimizer's outputs may be uninitialized.
    let unmatched = Sides::from_fn(|side| {
        let get_operator = |side: Side, call: CallId| graphs[side].get_operator(call).id();
        writers[side].iter().copied().find(|&writer| {
            let mut others = writers[side.opposite()].iter();
            others.all(|&other| get_operator(side.opposite(), other) != get_operator(side, writer))
        })
    });
    let get_name = |side: Side, call: CallId| {
        graphs[side].structure().get_readable_name(graphs[side].get_call(call)).to_string()
    };
    let weight = call.op_name().to_owned();
    if let Some(calls) = unmatched.transpose() {
        let writers = Sides::from_fn(|side| get_name(side, calls[side]));
        let cause = DivergenceCause::DifferentUpdates { weight, writers };
        return Some(UpdateDifference { cause, side: Side::Target, writer: calls.target });
    }
    for side in Side::BOTH {
        if let Some(writer) = unmatched[side] {
            let cause =
                DivergenceCause::OneSidedUpdate { weight, side, writer: get_name(side, writer) };
            return Some(UpdateDifference { cause, side, writer });
        }
    }
    for (&writer, &counterpart) in writers.target.iter().zip(&writers.reference) {
        if let Some(change) = find_changed_argument(graphs, Sides::new(writer, counterpart)) {
            let cause = DivergenceCause::UpdateArgument {
                weight,
                writer: get_name(Side::Target, writer),
                change,
            };
            return Some(UpdateDifference { cause, side: Side::Target, writer });
        }
    }
    None
}
