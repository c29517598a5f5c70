//! Selects the evaluation of each rule, and runs it over the tensors in its scope.

use super::altered_inputs::check_altered_inputs;
use super::context::CheckContext;
use super::divergence_search::MIN_DIVERGENCE_ITERATIONS;
use super::invariants::{check_replicas, check_step_invariants};
use super::non_finite_origins::check_non_finite_origins;
use super::overflow_records::check_overflow_records;
use super::rank_rules::{check_outlier_ranks, check_rank_divergence};
use super::reference_rows::TimelineCounterparts;
use super::step_conditions::check_step_conditions;
use super::tensor_check::TensorCheck;
use super::timeline_rules::{check_drift, check_growth, check_spikes};
use super::value_reads::resolve_from_values;
use super::verdicts::TimelineVerdicts;
use crate::compare::Sides;
use crate::rules::config::Criterion;
use crate::rules::findings::{CheckResults, SkipReason};
use crate::series::{ReadBudget, StatisticsRow};
use dump_store::{Result, StatisticsSeries};
use itertools::Itertools;
use rayon::prelude::*;

/// A tensor, and the rules that cover it.
struct CoveredTensor {
    tensor: usize,
    rules: Vec<usize>,
}

#[derive(Default)]
struct BatchResults {
    results: CheckResults,
    /// The verdicts that need tensor values.
    pending: Vec<TimelineVerdicts>,
}

/// `max_bytes` limits the reads of all rules together.
pub fn evaluate_rules(context: &CheckContext<'_>, max_bytes: u64) -> Result<CheckResults> {
    let mut results = CheckResults::default();
    let mut tensor_rules = Vec::new();
    let mut budget = ReadBudget::new(max_bytes);
    for (index, rule) in context.rules.iter().enumerate() {
        if let Some(reason) = find_missing_prerequisite(context, &rule.criterion) {
            results.skip_rule(index, reason);
            continue;
        }
        match rule.criterion {
            Criterion::HarmfulNonFinite => check_non_finite_origins(context, index, &mut results)?,
            Criterion::OverflowRecord => check_overflow_records(context, index, &mut results)?,
            Criterion::AlteredInput => {
                // It loads every step, so it could leave nothing for the other rules.
                budget.spend_up_to_half(|budget| {
                    check_altered_inputs(context, index, budget, &mut results)
                })?;
            }
            Criterion::ReplicaMismatch => check_replicas(context, index, &mut results)?,
            // These share one pass over the steps.
            Criterion::StepInvariant(_) => {}
            _ => tensor_rules.push(index),
        }
    }
    budget.spend_up_to_half(|budget| check_step_invariants(context, budget, &mut results))?;

    let tensors = list_covered_tensors(context, &tensor_rules);
    let counterparts = find_drift_counterparts(context, &tensors)?;
    let batches = StatisticsSeries::split_into_batches(&tensors, context.series.get_step_count());
    context.series.task.progress.total_units.add(batches.len() as u64);
    let batch_results: Result<Vec<_>> = batches
        .par_iter()
        .map(|batch| evaluate_batch(context, batch, counterparts.as_ref()))
        .collect();
    let mut pending = Vec::new();
    for batch in batch_results? {
        results.merge(batch.results);
        pending.extend(batch.pending);
    }

    results.errors.extend(resolve_from_values(context, &mut pending, &mut budget)?);
    for verdicts in pending {
        let requires_persistence = context.rules[verdicts.rule].requires_persistence;
        verdicts.record(requires_persistence, &mut results);
    }
    Ok(results)
}

/// Returns the reason why `criterion` cannot be evaluated on any tensor of the run.
fn find_missing_prerequisite(
    context: &CheckContext<'_>,
    criterion: &Criterion,
) -> Option<SkipReason> {
    let groups = &context.rank_groups;
    match criterion {
        Criterion::Drift { .. } if context.reference.is_none() => {
            Some(SkipReason::MissingReference)
        }
        Criterion::RankDivergence { .. } if groups.is_empty() => Some(SkipReason::TooFewRanks),
        Criterion::RankDivergence { .. } if groups.len() < MIN_DIVERGENCE_ITERATIONS => {
            Some(SkipReason::TooFewIterations)
        }
        _ => None,
    }
}

fn list_covered_tensors(context: &CheckContext<'_>, rules: &[usize]) -> Vec<CoveredTensor> {
    let series = context.series;
    let tensors = (0..series.statistics.tensors.iter().len()).into_par_iter().map(|tensor| {
        let covers_tensor = |&rule: &usize| {
            context.rules[rule].scope.covers_tensor(series, series.get_tensor(tensor))
        };
        CoveredTensor { tensor, rules: rules.iter().copied().filter(covers_tensor).collect() }
    });
    tensors.filter(|covered| !covered.rules.is_empty()).collect()
}

fn evaluate_batch(
    context: &CheckContext<'_>,
    batch: &[CoveredTensor],
    counterparts: Option<&TimelineCounterparts<'_>>,
) -> Result<BatchResults> {
    let series = context.series;
    series.task.check_cancelled()?;
    let tensors = batch.iter().map(|covered| covered.tensor).collect_vec();
    let grid = series.read_all_steps(&tensors)?;
    let reference_rows =
        counterparts.map(|counterparts| counterparts.read_rows(&tensors)).transpose()?;

    let mut batch_results = BatchResults::default();
    for (row_index, covered) in batch.iter().enumerate() {
        for &rule_index in &covered.rules {
            let check = TensorCheck {
                context,
                rule_index,
                rule: context.rules[rule_index],
                tensor: covered.tensor,
                role: series.roles.get_role(covered.tensor),
                row: StatisticsRow::new(&grid, row_index),
                reference_rows: reference_rows.as_ref(),
            };
            evaluate_tensor(&check, &mut batch_results)?;
        }
    }
    series.task.progress.completed_units.add(1);
    Ok(batch_results)
}

/// Returns `None` if there is no reference, or if no drift rule covers any of `tensors`.
fn find_drift_counterparts<'a>(
    context: &CheckContext<'a>,
    tensors: &[CoveredTensor],
) -> Result<Option<TimelineCounterparts<'a>>> {
    let is_drift = |&rule: &usize| matches!(context.rules[rule].criterion, Criterion::Drift { .. });
    let tensors = tensors.iter().filter(|covered| covered.rules.iter().any(is_drift));
    let tensors = tensors.map(|covered| covered.tensor).collect_vec();
    match context.reference {
        Some(reference) if !tensors.is_empty() => {
            TimelineCounterparts::find(Sides::new(context.series, reference), &tensors).map(Some)
        }
        _ => Ok(None),
    }
}

fn evaluate_tensor(check: &TensorCheck<'_>, batch: &mut BatchResults) -> Result<()> {
    let results = &mut batch.results;
    match check.rule.criterion {
        Criterion::StepConditions(ref conditions) => {
            batch.pending.extend(check_step_conditions(check, conditions, results)?);
        }
        Criterion::Spike { factor } => check_spikes(check, factor, results),
        Criterion::Drift { factor } => check_drift(check, factor, results),
        Criterion::Growth { factor } => check_growth(check, factor, results),
        Criterion::OutlierRank { factor } => check_outlier_ranks(check, factor, results),
        Criterion::RankDivergence { factor } => check_rank_divergence(check, factor, results),
        Criterion::HarmfulNonFinite
        | Criterion::OverflowRecord
        | Criterion::AlteredInput
        | Criterion::ReplicaMismatch
        | Criterion::StepInvariant(_) => {
            unreachable!("rule {} is not evaluated by tensor", check.rule.name)
        }
    }
    Ok(())
}
