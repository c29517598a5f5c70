//! Describes the regions in which the sides use different operators.

use super::cause::DivergenceCause;
use crate::compare::calls::GraphPair;
use crate::compare::finding::Region;
use crate::compare::measurement::get_reported_error;
use crate::compare::pair_table::PairTable;
use crate::compare::sides::{Side, Sides};
use crate::tensor_rows::find_source_line;
use dump_api::RestructuredRegion;
use dump_core::model::CallKind;

/// Explains why the result of `region`, which is in `row`, differs.
pub fn explain_region(
    table: &PairTable,
    graphs: GraphPair<'_>,
    region: &Region,
    row: usize,
) -> DivergenceCause {
    let error = get_reported_error(&table.get_pair(row).difference);
    for side in [Side::Reference, Side::Target] {
        if let Some(tensor) = table.find_tensor(row, side)
            && tensor.call().kind() == CallKind::Standalone
        {
            let name = table.find_tensor(row, Side::Reference).unwrap_or(tensor).call().op_name();
            return DivergenceCause::LocatedTensor { name: name.to_owned(), error };
        }
    }
    let mut calls = region.calls.clone();
    let get_operator = |side: Side, call| graphs[side].get_operator(call).id();
    // The last calls are the likeliest to be common to both sides.
    for index in (0..calls.target.len()).rev() {
        let operator = get_operator(Side::Target, calls.target[index]);
        if let Some(other) = calls
            .reference
            .iter()
            .rposition(|&call| get_operator(Side::Reference, call) == operator)
        {
            calls.target.remove(index);
            calls.reference.remove(other);
        }
    }
    let operators = Sides::from_fn(|side| {
        calls[side].iter().map(|&call| graphs[side].get_call(call).op_type().to_owned()).collect()
    });
    DivergenceCause::DifferentOperators { operators, error }
}

/// Describes a region whose result agrees. Returns `None` if the target has no call in it.
pub fn describe_region(
    table: &PairTable,
    graphs: GraphPair<'_>,
    region: &Region,
) -> Option<RestructuredRegion> {
    let Sides { target, reference } = Sides::from_fn(|side| {
        region.calls[side]
            .iter()
            .map(|&call| graphs[side].get_call(call).op_type().to_owned())
            .collect()
    });
    let mut calls = region.calls.target.iter().map(|&call| graphs.target.get_call(call));
    Some(RestructuredRegion {
        operators: target,
        reference_operators: reference,
        source: calls.find_map(|call| find_source_line(graphs.target.structure(), call)),
        result: table.build_row(table.find_row(Side::Target, region.result)?),
    })
}
