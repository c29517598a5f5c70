//! Computes a [`TensorDifference`].

use super::axis_order::{AxisOrder, find_closest_axis_order};
use super::difference::TensorDifference;
use super::reading::{accumulate_difference, annotate_error, load_stats, open_tensors};
use super::relative_error::RelativeError;
use super::signature::TensorSignature;
use crate::compare::calls::GraphPair;
use crate::compare::precision::REPORTED_PRECISION;
use crate::compare::sides::{Side, Sides};
use dump_api::ComparedBy;
use dump_core::model::Tensor;
use dump_core::values::{Difference, Tolerance};
use dump_core::{Stat, Stats};
use dump_store::{Result, TaskContext, TensorReader};

const VALUE_STATS: [Stat; 5] = [Stat::Min, Stat::Max, Stat::Mean, Stat::AbsMean, Stat::L2];
const COUNT_STATS: [Stat; 4] = [Stat::Count, Stat::Nan, Stat::PosInf, Stat::NegInf];

/// Fails with [`dump_store::Error::Unreadable`] if a file cannot be read.
pub fn measure_difference(
    graphs: GraphPair<'_>,
    tensors: Sides<Tensor<'_>>,
    tolerance: Tolerance,
    task: &TaskContext,
) -> Result<TensorDifference> {
    if !tensors.iter().all(|tensor| tensor.has_values()) {
        return measure_summaries(graphs, tensors, tolerance, task);
    }
    let steps = graphs.map(|graph| &**graph.step());
    match graphs.target.store().tensors.find_difference(steps.into(), tensors.into(), tolerance) {
        Some(totals) => Ok(describe_totals(tensors, totals)),
        None => measure_values(tensors, open_tensors(graphs, tensors)?, None, tolerance, task),
    }
}

/// Like [`measure_difference`], with the reference's axes in the order that fits the target best.
/// Returns `None` unless both tensors have values and the shapes allow another order.
pub fn measure_permuted_difference(
    graphs: GraphPair<'_>,
    tensors: Sides<Tensor<'_>>,
    tolerance: Tolerance,
    task: &TaskContext,
) -> Result<Option<TensorDifference>> {
    if !tensors.iter().all(|tensor| tensor.has_values()) {
        return Ok(None);
    }
    let mut readers = open_tensors(graphs, tensors)?;
    let Some(order) = find_closest_axis_order(&mut readers) else { return Ok(None) };
    measure_values(tensors, readers, Some(order), tolerance, task).map(Some)
}

fn measure_values(
    tensors: Sides<Tensor<'_>>,
    mut readers: Sides<TensorReader>,
    reference_axes: Option<AxisOrder>,
    tolerance: Tolerance,
    task: &TaskContext,
) -> Result<TensorDifference> {
    if let Some(order) = &reference_axes {
        order.apply(&mut readers);
    }
    let counts = readers.as_ref().map(|reader| reader.layout.element_count());
    let mut difference = TensorDifference::from_records(tensors.map(Some));
    if counts.are_equal() {
        let totals = accumulate_difference(&readers, Difference::new(tolerance, 1), task)?;
        difference = describe_totals(tensors, totals);
    } else {
        difference.signatures = counts.map(Some).map(TensorSignature::from_element_count);
        mark_unbounded(&mut difference, ComparedBy::Values);
    }
    Ok(TensorDifference { reference_axes, ..difference })
}

fn describe_totals(tensors: Sides<Tensor<'_>>, totals: Difference) -> TensorDifference {
    TensorDifference {
        compared_by: ComparedBy::Values,
        error: compute_relative_error(&totals),
        is_unequal: totals.differing_count > 0,
        exceeds_tolerance: totals.out_of_tolerance_count > 0,
        signatures: TensorSignature::from_totals(&totals),
        max_magnitude: totals.max_magnitude,
        totals,
        ..TensorDifference::from_records(tensors.map(Some))
    }
}

pub fn compute_relative_error(totals: &Difference) -> RelativeError {
    if totals.differing_count == 0 {
        return RelativeError::ZERO;
    }
    if totals.non_finite_count > 0 {
        return RelativeError::INFINITE;
    }
    let square_sums = Sides::from(totals.squares);
    let l2 = (totals.error_squares / square_sums.target.max(square_sums.reference)).sqrt();
    let peak = totals.max_error / totals.max_magnitude;
    // The squares of extreme float64 values overflow or underflow.
    RelativeError { l2: if l2.is_normal() { l2 } else { peak }, peak }
}

/// Records a difference that has no finite size.
fn mark_unbounded(difference: &mut TensorDifference, compared_by: ComparedBy) {
    difference.compared_by = compared_by;
    difference.error = RelativeError::INFINITE;
    difference.is_unequal = true;
    difference.exceeds_tolerance = true;
}

/// Measures by statistics and checksums, because at least one side has no values.
fn measure_summaries(
    graphs: GraphPair<'_>,
    tensors: Sides<Tensor<'_>>,
    tolerance: Tolerance,
    task: &TaskContext,
) -> Result<TensorDifference> {
    let load = |side: Side| {
        load_stats(graphs[side], tensors[side], task).map_err(|error| annotate_error(side, error))
    };
    let stats = Sides::new(load(Side::Target)?, load(Side::Reference)?);
    let checksums = tensors.map(Tensor::checksum);
    let mut difference = TensorDifference::from_records(tensors.map(Some));
    difference.signatures =
        Sides::from_fn(|side| TensorSignature::from_stats(tensors[side], &stats[side]));
    if has_count_mismatch(&stats) {
        mark_unbounded(&mut difference, ComparedBy::Statistics);
    } else {
        // A computed statistic has more digits than a reported one.
        let is_same_precision = tensors.map(Tensor::has_values).are_equal();
        let resolution = if is_same_precision { 0.0 } else { REPORTED_PRECISION };
        compare_statistics(&mut difference, &stats, resolution, tolerance);
        compare_checksums(&mut difference, checksums, tolerance);
    }
    Ok(difference)
}

/// Returns the lower bound that `stats` give on the relative L2 error of two tensors like `tensors`.
pub fn estimate_error_from_stats(tensors: Sides<Tensor<'_>>, stats: &Sides<Stats>) -> f64 {
    if has_count_mismatch(stats) {
        return f64::INFINITY;
    }
    let signatures =
        Sides::from_fn(|side| TensorSignature::from_stats(tensors[side], &stats[side]));
    let mut difference = TensorDifference { signatures, ..TensorDifference::default() };
    compare_statistics(&mut difference, stats, 0.0, Tolerance::default());
    difference.error.l2
}

fn get_common_stat(stats: &Sides<Stats>, stat: Stat) -> Option<Sides<f64>> {
    stats.as_ref().map(|stats| stats.get(stat)).transpose()
}

fn has_comparable_stats(stats: &Sides<Stats>) -> bool {
    let is_empty = get_common_stat(stats, Stat::Count) == Some(Sides::new(0.0, 0.0));
    is_empty || VALUE_STATS.iter().any(|&stat| get_common_stat(stats, stat).is_some())
}

/// Whether the sides differ in their numbers of elements or in their non-finite values.
fn has_count_mismatch(stats: &Sides<Stats>) -> bool {
    let mut counts = COUNT_STATS.iter().filter_map(|&stat| get_common_stat(stats, stat));
    let non_finite = stats.as_ref().map(|stats| stats.infer_non_finite());
    // A NaN in the statistics conceals an Inf.
    let have_both_nan = non_finite.target.nan && non_finite.reference.nan;
    counts.any(|counts| !counts.are_equal())
        || (has_comparable_stats(stats) && !have_both_nan && !non_finite.are_equal())
}

/// A statistic changes by no more than the values do, so each gives a lower bound on the error.
/// A relative change of at most `resolution` is ignored.
fn compare_statistics(
    difference: &mut TensorDifference,
    stats: &Sides<Stats>,
    resolution: f64,
    tolerance: Tolerance,
) {
    difference.max_magnitude =
        stats.iter().filter_map(Stats::get_max_magnitude).fold(0.0, f64::max);
    if has_comparable_stats(stats) {
        difference.compared_by = ComparedBy::Statistics;
    }
    // Writers disagree on how a NaN affects the other statistics.
    if stats.target.infer_non_finite().nan {
        return;
    }
    for stat in VALUE_STATS {
        let Some(values) = get_common_stat(stats, stat) else { continue };
        let Sides { target, reference } =
            if stat == Stat::L2 { values.map(f64::abs) } else { values };
        if !target.is_finite() || !reference.is_finite() || target == reference {
            continue;
        }
        let min_scale = match stat {
            Stat::Min | Stat::Max => difference.max_magnitude,
            Stat::L2 => 0.0,
            _ => difference.compute_rms(),
        };
        let error = (target - reference).abs() / min_scale.max(target.abs()).max(reference.abs());
        if error > resolution {
            difference.error = difference.error.max(RelativeError::splat(error));
            difference.is_unequal = true;
            difference.exceeds_tolerance |= !tolerance.allows(target, reference);
        }
    }
}

/// Refines the result of [`compare_statistics`]. A checksum has the form `algorithm:digest`.
fn compare_checksums(
    difference: &mut TensorDifference,
    checksums: Sides<Option<&str>>,
    tolerance: Tolerance,
) {
    let Some(parts) = checksums.map(|checksum| checksum?.split_once(':')).transpose() else {
        return;
    };
    let algorithms = parts.map(|(algorithm, _)| algorithm);
    let digests = parts.map(|(_, digest)| digest);
    if !algorithms.are_equal() || !difference.dtypes.are_equal() {
        return;
    }
    if digests.target.eq_ignore_ascii_case(digests.reference) && !difference.is_unequal {
        difference.compared_by = ComparedBy::Checksum;
    } else if difference.compared_by == ComparedBy::Nothing {
        mark_unbounded(difference, ComparedBy::Checksum);
    } else {
        difference.is_unequal = true;
        difference.exceeds_tolerance |= tolerance == Tolerance::default();
    }
}
