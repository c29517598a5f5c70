//! The norms and the update ratio of each weight in one step.

use super::parameter_window::ParameterWindow;
use crate::series::{ReadBudget, RunSeries, StatisticsCell, Weight, compute_element_change};
use dump_api::{Float, ParameterNorms};
use dump_core::Stat;
use dump_core::model::TensorKey;
use dump_core::values::Tolerance;
use dump_store::{Error, Result, Step};
use itertools::Itertools;
use rayon::prelude::*;

/// A finite weight whose values are in the dump.
#[derive(Clone, Copy)]
struct StoredWeight {
    key: TensorKey,
    byte_count: u64,
}

/// Returns the norms of each weight of `window`. Update ratios are exact if the values fit in
/// `budget`, and are otherwise lower bounds from the statistics.
pub fn compute_norms(
    window: &ParameterWindow<'_>,
    budget: &mut ReadBudget,
) -> Result<Vec<ParameterNorms>> {
    let exact_ratios = measure_update_ratios(window, budget)?;
    let mut norms = Vec::new();
    for (weight, exact_ratio) in window.weights.iter().zip(exact_ratios) {
        let lower_bound = estimate_update_ratio(window, weight);
        // The exact ratio of a weight that was zero is not finite.
        let update_ratio = match exact_ratio {
            Some(ratio) if ratio.0.is_finite() => Some(ratio),
            _ => lower_bound,
        };
        norms.push(ParameterNorms {
            weight_norm: window.find_value(weight).and_then(find_reported_norm),
            gradient_norm: window.find_gradient(weight).and_then(find_reported_norm),
            update_ratio,
            update_ratio_is_bound: exact_ratio.is_none() && lower_bound.is_some(),
        });
    }
    Ok(norms)
}

/// Returns the non-finite value of a tensor that has one, and otherwise its norm.
fn find_reported_norm(cell: StatisticsCell<'_>) -> Option<Float> {
    if let Some(value) = cell.find_non_finite_value() {
        return Some(Float(value));
    }
    let norm = cell.get_norm();
    if norm.is_nan() { None } else { Some(Float(norm)) }
}

/// Returns a lower bound: the norm of a difference is at least the difference of the norms.
fn estimate_update_ratio(window: &ParameterWindow<'_>, weight: &Weight) -> Option<Float> {
    let (previous, current) = (window.find_previous_value(weight)?, window.find_value(weight)?);
    let ratio = (current.get_norm() - previous.get_norm()).abs() / previous.get_norm();
    if previous.is_finite() && current.is_finite() && ratio.is_finite() {
        Some(Float(ratio))
    } else {
        None
    }
}

fn measure_update_ratios(
    window: &ParameterWindow<'_>,
    budget: &mut ReadBudget,
) -> Result<Vec<Option<Float>>> {
    let unknown_ratios = vec![None; window.weights.len()];
    let Some(previous_step) = window.find_previous_step() else { return Ok(unknown_ratios) };
    let stored_weights =
        window.weights.iter().map(|weight| find_stored_weight(window, weight)).collect_vec();
    // Each weight is read in two steps.
    let byte_count: u64 = stored_weights.iter().flatten().map(|weight| 2 * weight.byte_count).sum();
    if byte_count == 0 || !budget.try_spend(byte_count) {
        return Ok(unknown_ratios);
    }
    let series = window.series;
    let (previous, current) = (series.load_step(previous_step)?, series.load_step(window.step)?);
    series.store.readers.run_in_pool(series.task, || {
        let ratios = stored_weights.par_iter().map(|weight| match weight {
            Some(weight) => measure_update_ratio(series, &previous, &current, weight.key),
            None => Ok(None),
        });
        ratios.collect()
    })
}

fn find_stored_weight(window: &ParameterWindow<'_>, weight: &Weight) -> Option<StoredWeight> {
    let (tensor, cell) = (window.series.get_tensor(weight.value?), window.find_value(weight)?);
    if !tensor.has_values || !cell.is_finite() {
        return None;
    }
    let byte_count = tensor.dtype?.compute_byte_count(cell.get(Stat::Count) as u64)?;
    Some(StoredWeight { key: tensor.key, byte_count })
}

fn measure_update_ratio(
    series: &RunSeries<'_>,
    previous_step: &Step,
    current_step: &Step,
    key: TensorKey,
) -> Result<Option<Float>> {
    let (Some(previous), Some(current)) =
        (previous_step.table.find_tensor(key), current_step.table.find_tensor(key))
    else {
        return Ok(None);
    };
    let (previous, current) = ((previous_step, previous), (current_step, current));
    match compute_element_change(series.store, previous, current, Tolerance::default(), series.task)
    {
        Ok(change) => Ok(change.map(|change| change.l2_ratio)),
        Err(Error::Cancelled) => Err(Error::Cancelled),
        // For an unreadable file, the caller falls back to the lower bound.
        Err(_) => Ok(None),
    }
}
