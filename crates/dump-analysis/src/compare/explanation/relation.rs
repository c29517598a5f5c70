//! Finds a simple relation between a tensor and its counterpart.

use crate::compare::arguments::ValueChange;
use crate::compare::calls::GraphPair;
use crate::compare::measurement::{TensorDifference, measure_permuted_difference, open_tensors};
use crate::compare::pair_table::PairTable;
use crate::compare::precision::IMPLEMENTATION_ERROR;
use crate::compare::sides::Sides;
use dump_core::values::Tolerance;
use dump_graph::identify_operator;
use dump_store::TaskContext;

/// A factor describes a difference if the rest is below this fraction of it.
const MAX_RESIDUAL_FRACTION: f64 = 0.5;
/// Any scalar is a multiple of another, and so are a few elements by coincidence.
const MIN_SCALED_COUNT: u64 = 4;
/// An integer tensor with at most this many elements is quoted in full.
const MAX_QUOTED_COUNT: u64 = 8;

/// Returns `k` if the target is `k` times the reference.
pub fn find_factor(difference: &TensorDifference) -> Option<f64> {
    let (totals, scale_error) = (&difference.totals, difference.compute_scale_error());
    let explained_squares = scale_error.powi(2) * Sides::from(totals.shared_squares).reference;
    let residual =
        ((totals.error_squares - explained_squares).max(0.0) / totals.error_squares).sqrt();
    // An unrelated tensor of a much smaller norm is nearly 0 times the reference.
    let is_collinear = totals.cosine()?.abs() > 1.0 - IMPLEMENTATION_ERROR;
    let is_scaled = totals.element_count >= MIN_SCALED_COUNT
        && totals.non_finite_count == 0
        && is_collinear
        && residual < MAX_RESIDUAL_FRACTION;
    if is_scaled { Some(1.0 + scale_error) } else { None }
}

/// Whether the tensor in `row` equals its counterpart with the axes in another order.
pub fn is_transposed(
    table: &PairTable,
    graphs: GraphPair<'_>,
    row: usize,
    task: &TaskContext,
) -> bool {
    let Some(tensors) = table.find_both_tensors(row) else { return false };
    let permuted = measure_permuted_difference(graphs, tensors, Tolerance::default(), task);
    let limit = IMPLEMENTATION_ERROR.min(table.get_pair(row).difference.error.l2 / 2.0);
    matches!(permuted, Ok(Some(difference)) if difference.error.l2 <= limit)
}

/// Returns both values of the input in `row` if it is a short list of integers, such as a shape.
pub fn read_integer_list(
    table: &PairTable,
    graphs: GraphPair<'_>,
    row: usize,
) -> Option<ValueChange> {
    let (tensors, difference) = (table.find_both_tensors(row)?, &table.get_pair(row).difference);
    let operator = identify_operator(tensors.target.call());
    let is_short = difference
        .get_element_counts()
        .iter()
        .all(|count| (2..=MAX_QUOTED_COUNT).contains(&count.unwrap_or(0)));
    if difference.is_float() || !is_short || !operator.is_attribute(tensors.target.slot) {
        return None;
    }
    let values = open_tensors(graphs, tensors).ok()?.map(|reader| {
        let (mut cursor, mut buffer) = (reader.create_cursor(), Vec::<f64>::new());
        let values = cursor.read_values(0..reader.layout.element_count(), &mut buffer).ok()?;
        Some(format!("({})", itertools::join(values, ", ")))
    });
    let name = operator.get_input_name(tensors.target.slot)?.to_owned();
    Some(ValueChange { name, values: values.transpose()? })
}
