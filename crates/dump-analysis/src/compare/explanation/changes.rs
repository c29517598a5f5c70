//! Finds changes of dtype and of arguments, whether or not they affect a result.

use crate::compare::arguments::{ValueChange, find_changed_argument};
use crate::compare::calls::{CallInfo, GraphPair};
use crate::compare::pair_table::PairTable;
use crate::compare::sides::{Side, Sides};
use crate::tensor_rows::find_source_line;
use dump_api::{CallChange, Float, PairVerdict};
use dump_core::model::{Call, Tensor};
use dump_graph::{StepGraph, identify_operator};

pub fn find_first_dtype_change(table: &PairTable, target: &StepGraph<'_>) -> Option<CallChange> {
    for row in table.get_rows() {
        if let Some(dtypes) = table.get_pair(row).difference.dtypes.transpose()
            && !dtypes.are_equal()
            && !is_attribute(table.get_tensor(row))
            && let Some(tensors) = table.find_both_tensors(row)
            && tensors.map(|tensor| identify_operator(tensor.call()).id()).are_equal()
        {
            let name = table.get_location(row).format_port();
            let change = ValueChange { name, values: dtypes.map(|dtype| dtype.to_string()) };
            return Some(build_call_change(table, target, row, change));
        }
    }
    None
}

/// With `includes_graph_attributes`, also compares the attributes in the graph files, which are
/// the same in every iteration.
pub fn find_first_argument_change(
    table: &PairTable,
    graphs: GraphPair<'_>,
    includes_graph_attributes: bool,
) -> Option<CallChange> {
    let may_have_changed = |calls: Sides<Call<'_>>| {
        let has_node = |side: Side| graphs[side].structure().has_node(calls[side]);
        (includes_graph_attributes && Side::BOTH.into_iter().any(has_node))
            || !calls.map(Call::arguments).are_equal()
    };
    let mut previous_call = None;
    for row in table.get_rows() {
        let Some(tensors) = table.find_both_tensors(row) else { continue };
        let calls = tensors.map(Tensor::call);
        let is_first_row_of_call = previous_call != Some(calls.target.id());
        previous_call = Some(calls.target.id());
        let mut change = find_scalar_input_change(table, row);
        if change.is_none() && is_first_row_of_call && may_have_changed(calls) {
            change = find_changed_argument(graphs, calls.map(Call::id));
        }
        if let Some(change) = change {
            return Some(build_call_change(table, graphs.target, row, change));
        }
    }
    None
}

/// Returns the change in `row` if it is an unexplained scalar input or attribute.
fn find_scalar_input_change(table: &PairTable, row: usize) -> Option<ValueChange> {
    if table.get_pair(row).get_verdict() == PairVerdict::Differs
        && table.get_pair(row).classification.is_external
        && table.is_input(row)
        && is_scalar_or_attribute(table, row)
    {
        find_uniform_change(table, row)
    } else {
        None
    }
}

/// Returns the value of the tensor in `row` on each side, if one number can represent it.
pub fn find_uniform_change(table: &PairTable, row: usize) -> Option<ValueChange> {
    let (tensor, difference) = (table.get_tensor(row), &table.get_pair(row).difference);
    let values = match difference.totals.largest_deviations.first() {
        Some(worst) if is_scalar_or_attribute(table, row) => {
            Sides::new(worst.value, worst.reference)
        }
        _ if difference.error.l2.is_finite() => {
            difference.signatures.map(|signature| signature.find_uniform_value()).transpose()?
        }
        _ => return None,
    };
    let name = match identify_operator(tensor.call()).get_input_name(tensor.slot) {
        Some(name) if table.is_input(row) => name.to_owned(),
        _ => table.get_location(row).format_port(),
    };
    Some(ValueChange { name, values: format_distinct_values(values) })
}

/// Uses more digits if the brief forms are equal.
fn format_distinct_values(values: Sides<f64>) -> Sides<String> {
    let brief = values.map(|value| Float(value).format_brief());
    if brief.are_equal() { values.map(|value| (value as f32).to_string()) } else { brief }
}

fn is_attribute(tensor: Tensor<'_>) -> bool {
    CallInfo::new(tensor.call()).is_attribute(tensor)
}

fn is_scalar_or_attribute(table: &PairTable, row: usize) -> bool {
    table.get_pair(row).difference.get_element_count() == 1 || is_attribute(table.get_tensor(row))
}

fn build_call_change(
    table: &PairTable,
    target: &StepGraph<'_>,
    row: usize,
    change: ValueChange,
) -> CallChange {
    CallChange {
        location: table.get_location(row),
        name: change.name,
        value: change.values.target,
        reference: change.values.reference,
        source: find_source_line(target.structure(), table.get_call(row)),
    }
}
