//! Converts a difference to the metrics of the wire format.

use super::difference::TensorDifference;
use dump_api::{ComparedBy, Float, Metrics, Value, WorstElement};
use dump_core::values::unravel_index;

pub fn build_metrics(difference: &TensorDifference) -> Metrics {
    let empty = Metrics { compared_by: difference.compared_by, ..Metrics::default() };
    match difference.compared_by {
        _ if difference.has_shape_mismatch() => empty,
        ComparedBy::Values => build_value_metrics(difference),
        ComparedBy::Statistics => {
            Metrics { relative_l2: Some(Float(difference.error.l2)), ..empty }
        }
        ComparedBy::Checksum | ComparedBy::Nothing => empty,
    }
}

/// Returns the `relative_l2` metric, which is relative to the reference. Where that is undefined,
/// as for an all-zero reference, returns the error relative to the larger norm.
pub fn get_reported_error(difference: &TensorDifference) -> f64 {
    match build_metrics(difference).relative_l2 {
        Some(Float(error)) if error.is_normal() && difference.error.l2.is_finite() => error,
        _ => difference.error.l2,
    }
}

fn build_value_metrics(difference: &TensorDifference) -> Metrics {
    let totals = &difference.totals;
    let count = totals.element_count as f64;
    let [one_thousandth_ratio, five_thousandths_ratio] = totals
        .close_counts
        .map(|close_count| Some(Float(if count > 0.0 { close_count as f64 / count } else { 1.0 })));
    let convert = |value: f64| {
        if difference.is_float() { Value::Float(Float(value)) } else { Value::Int(value as i64) }
    };
    let shape = difference.shapes.target.as_deref().unwrap_or_default();
    let worst = totals.largest_deviations.iter().map(|element| WorstElement {
        index: unravel_index(element.position, shape),
        value: convert(element.value),
        reference: convert(element.reference),
        abs_error: Float(element.abs_error()),
    });
    Metrics {
        compared_by: ComparedBy::Values,
        cosine: totals.cosine().map(Float),
        euclidean_distance: Some(Float(totals.error_squares.sqrt())),
        max_abs_error: Some(Float(totals.max_error)),
        max_relative_error: Some(Float(totals.max_relative_error)),
        one_thousandth_ratio,
        five_thousandths_ratio,
        relative_l2: Some(Float(totals.relative_l2())),
        mean_error: Some(Float(totals.error_sum / count.max(1.0))),
        differing_count: Some(totals.differing_count),
        non_finite_differing: Some(totals.non_finite_count),
        worst_elements: worst.collect(),
    }
}
