//! Loads each step once for the invariants that need its calls.

use super::collectives::{CollectiveComparer, CollectiveResult, list_collective_results};
use super::comparisons::Comparisons;
use super::recomputation::compare_recomputed_calls;
use super::step_signatures::StepSignatures;
use super::transfers::{TransferEnd, compare_transfers, list_transfer_ends};
use crate::rules::config::{Criterion, Invariant};
use crate::rules::evaluation::context::CheckContext;
use crate::rules::findings::{CheckResults, SkipReason};
use crate::series::{RECORD_COST_BYTES, ReadBudget, RunSeries};
use dump_core::model::{Pass, Phase};
use dump_graph::StepGraph;
use dump_ops::CommunicationPattern;
use dump_store::{Result, SeriesTensor};
use itertools::Itertools;
use rayon::prelude::*;

/// What remains of a step after it is unloaded.
#[derive(Default)]
struct ScannedStep {
    collective_results: Vec<CollectiveResult>,
    transfer_ends: Vec<TransferEnd>,
    recomputation: Comparisons,
}

/// Checks the earliest iterations first, until `budget` is spent.
pub fn check_step_invariants(
    context: &CheckContext<'_>,
    budget: &mut ReadBudget,
    results: &mut CheckResults,
) -> Result<()> {
    let series = context.series;
    let rules = list_applicable_rules(context);
    let invariants = rules.iter().map(|&(_, invariant)| invariant).unique().collect_vec();
    if rules.is_empty() {
        return Ok(());
    }
    let mut collective_comparer = CollectiveComparer::default();
    for steps in &context.iterations {
        let infos = steps.iter().map(|&step| series.run.find_step_info(series.get_step_id(step)));
        let counts: Vec<_> = infos.map_ok(|info| info.counts).try_collect()?;
        let tensor_count: u64 = counts.iter().map(|counts| counts.tensors).sum();
        let value_bytes =
            counts.iter().filter(|counts| counts.computed > 0).map(|counts| counts.bytes);
        let reads_tables = budget.try_spend(RECORD_COST_BYTES * tensor_count);
        // The size of all tensors bounds that of the transferred ones.
        let reads_values = invariants == [Invariant::Recomputation]
            || budget.try_spend(value_bytes.fold(0, u64::saturating_add));
        if !reads_tables || !reads_values {
            for &(rule, _) in &rules {
                results.skip_rule(rule, SkipReason::BudgetExceeded);
            }
        }
        if !reads_tables {
            break;
        }
        let scans =
            steps.par_iter().map(|&step| scan_step(series, step, &invariants, reads_values));
        let scans = scans.collect::<Result<Vec<_>>>()?;

        let (mut collectives, mut transfers) = Default::default();
        let collective_results = scans.iter().flat_map(|scan| &scan.collective_results);
        collective_comparer.compare_results(&collective_results.collect_vec(), &mut collectives);
        let transfer_ends = scans.iter().flat_map(|scan| &scan.transfer_ends);
        compare_transfers(&transfer_ends.collect_vec(), &mut transfers);
        for &(rule, invariant) in &rules {
            let comparisons = match invariant {
                Invariant::Collective => vec![&collectives],
                Invariant::Transfer => vec![&transfers],
                Invariant::Recomputation => scans.iter().map(|scan| &scan.recomputation).collect(),
            };
            for comparisons in comparisons {
                comparisons.record(context, rule, series.get_step_id(steps[0]), results);
            }
        }
    }
    Ok(())
}

/// Returns the rules for which the run has calls, so that other runs load no step.
fn list_applicable_rules(context: &CheckContext<'_>) -> Vec<(usize, Invariant)> {
    let series = context.series;
    let has_pattern =
        |pattern| series.timelines.len() > 1 && series.roles.has_communication(pattern);
    let mut rules = Vec::new();
    for (index, rule) in context.rules.iter().enumerate() {
        let Criterion::StepInvariant(invariant) = rule.criterion else { continue };
        let is_applicable = match invariant {
            Invariant::Collective => has_pattern(CommunicationPattern::Replicating),
            Invariant::Transfer => has_pattern(CommunicationPattern::PointToPoint),
            Invariant::Recomputation => series.statistics.tensors.iter().any(may_be_recomputed),
        };
        if is_applicable {
            rules.push((index, invariant));
        }
    }
    rules
}

fn may_be_recomputed(tensor: SeriesTensor<'_>) -> bool {
    let capture = tensor.get_capture_info();
    let is_repeated = capture.invocation.is_some_and(|invocation| invocation.index > 0);
    tensor.phase == Some(Phase::Recomputed) || (is_repeated && capture.pass == Some(Pass::Forward))
}

fn scan_step(
    series: &RunSeries<'_>,
    step: usize,
    invariants: &[Invariant],
    reads_values: bool,
) -> Result<ScannedStep> {
    series.task.check_cancelled()?;
    let task = series.task.to_single_pass();
    let step = series.store.steps.load_step(series.run, series.get_step_id(step), &task)?;
    let graph = StepGraph::new(series.store, step);
    let signatures = StepSignatures::new(&graph, reads_values, series.task);
    let mut scan = ScannedStep::default();
    for invariant in invariants {
        match invariant {
            Invariant::Collective => {
                scan.collective_results = list_collective_results(&signatures)?
            }
            Invariant::Transfer => scan.transfer_ends = list_transfer_ends(&signatures)?,
            Invariant::Recomputation => {
                compare_recomputed_calls(&signatures, &mut scan.recomputation)
            }
        }
    }
    Ok(scan)
}
