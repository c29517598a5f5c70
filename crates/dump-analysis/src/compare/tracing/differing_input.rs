//! Selects the input that accounts for a divergence.

use crate::compare::calls::{find_declared_dataflow, is_parameter_or_constant};
use crate::compare::pair_table::PairTable;
use crate::compare::sides::Side;
use dump_graph::{LinkSource, StepGraph};

/// Returns the row of the unexplained input that most likely caused the divergence in `row`. That
/// is `row` itself if the call did not compute it.
pub fn find_differing_input(
    table: &PairTable,
    target: &StepGraph<'_>,
    row: usize,
) -> Option<usize> {
    if is_parameter_or_constant(table.get_call(row)) || is_read_only_input(table, row) {
        return Some(row);
    }
    find_dumped_input(table, row).or_else(|| find_saved_batch(table, target, row))
}

/// An input of a call without outputs counts as a result, but has no added error.
fn is_read_only_input(table: &PairTable, row: usize) -> bool {
    table.is_input(row) && table.get_pair(row).classification.added_error.is_none()
}

fn is_unexplained_input(table: &PairTable, row: usize) -> bool {
    let classification = table.get_pair(row).classification;
    classification.verdict.is_finding()
        && (is_read_only_input(table, row) || !classification.is_result)
}

/// Prefers an input that no compared call produced, and then the largest error.
fn find_dumped_input(table: &PairTable, row: usize) -> Option<usize> {
    let get_priority = |row: usize| {
        let pair = table.get_pair(row);
        (pair.classification.is_external, pair.difference.error.l2)
    };
    let inputs = table.get_call_rows(row).filter(|&row| is_unexplained_input(table, row));
    inputs.max_by(|&left, &right| {
        get_priority(left).partial_cmp(&get_priority(right)).unwrap_or(left.cmp(&right))
    })
}

/// If inputs were not dumped, the saved batch still shows what the call read.
fn find_saved_batch(table: &PairTable, target: &StepGraph<'_>, row: usize) -> Option<usize> {
    let call = table.get_call(row).id();
    let dataflow = find_declared_dataflow(target, call)?;
    let mut batch_rows = dataflow.get_inputs(call).iter().filter_map(|link| {
        let LinkSource::Batch { variable } = link.source else { return None };
        table.find_row(Side::Target, dataflow.get_variable(variable).saved_tensor?)
    });
    batch_rows.find(|&row| table.get_pair(row).get_verdict().is_finding())
}
