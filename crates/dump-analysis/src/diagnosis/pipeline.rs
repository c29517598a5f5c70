//! Runs the stages on each iteration of each execution, and combines the results.

use super::examination::{ExecutionStates, RunAssessment};
use super::explanation::{Finding, explain_origin};
use super::messages::render_gap;
use super::scan::{self, scan_iteration};
use super::sinks::find_sinks;
use super::steps::ExecutionCache;
use super::tracing::trace_sinks;
use super::verdict::{BenignValues, ExecutionAssessor, IterationEvidence};
use crate::coverage::{Coverage, MAX_LISTED_ITEMS, StepSelection};
use dump_api::{Diagnosis, Outcome};
use dump_store::{Result, Run, StepInfo, Store, TaskContext};
use std::sync::Arc;

/// Diagnoses each execution of `run` separately. The latest gives the verdict.
pub fn diagnose_run(
    store: &Store,
    run: &Arc<Run>,
    task: &TaskContext,
) -> Result<Arc<RunAssessment>> {
    store.caches.get_or_compute(
        (&run.root, &run.id, run.get_version(), run.compute_metadata_version()),
        || examine_run(store, run, task),
    )
}

fn examine_run(store: &Store, run: &Arc<Run>, task: &TaskContext) -> Result<RunAssessment> {
    let all_steps = run.get_steps();
    let steps = scan::select_steps(&all_steps);
    let mut assessment = RunAssessment::default();
    let mut earlier_origins = Vec::new();
    let mut are_ambiguous_steps_clean = true;
    for execution in 0..=run.get_latest_execution() {
        let selection = StepSelection { execution, ..StepSelection::default() };
        let mut coverage = Coverage::compute_selection(store, run, selection, task)?;
        let is_order_unknown = coverage.is_order_unknown();
        if are_ambiguous_steps_clean {
            coverage.mark_ambiguous_steps_examined();
        }
        let steps = steps.iter().copied().filter(|step| step.id.execution == execution);
        let is_ambiguous = steps.clone().any(|step| step.ambiguity.is_some());
        let (mut diagnosis, states) =
            examine_execution(store, run, coverage, steps.collect(), task)?;
        if let Some(origin) = &mut diagnosis.verdict.origin {
            origin.is_uncertain |= is_order_unknown;
        }
        are_ambiguous_steps_clean &= !is_ambiguous || diagnosis.verdict.outcome == Outcome::Clean;
        assessment.executions.push(states);
        let previous = std::mem::replace(&mut assessment.diagnosis, diagnosis);
        earlier_origins.extend(previous.verdict.origin);
    }
    assessment.diagnosis.other_origins = earlier_origins;
    Ok(assessment)
}

fn examine_execution(
    store: &Store,
    run: &Arc<Run>,
    coverage: Coverage,
    steps: Vec<&StepInfo>,
    task: &TaskContext,
) -> Result<(Diagnosis, ExecutionStates)> {
    let mut execution = ExecutionCache::new(store, run, task, steps);
    let mut benign_values = BenignValues::default();
    let mut assessor = ExecutionAssessor::new(&coverage, &mut benign_values);
    let finding = find_first_finding(&mut execution, &mut assessor)?;
    let patterns = assessor.into_pattern_states();

    let mut diagnosis = finding.map(|finding| finding.diagnosis).unwrap_or_default();
    let verdict = &mut diagnosis.verdict;
    if let Some(origin) = &mut verdict.origin {
        origin.is_uncertain |= coverage.may_hide_values();
    }
    verdict.coverage = coverage.step_counts;
    verdict.skipped_iterations = patterns.count_skipped_iterations(execution.steps());
    verdict.benign_count = benign_values.get_total_count();
    let pattern_states = patterns.iter().collect();
    let trace_gaps = patterns.into_gaps().into_iter().take(MAX_LISTED_ITEMS);
    diagnosis.missing_data.extend(coverage.render_gaps());
    diagnosis.missing_data.extend(trace_gaps.map(|gap| render_gap(&gap).into()));
    diagnosis.verdict.first_gap = diagnosis.missing_data.first().cloned();
    diagnosis.benign_values = benign_values.into_entries();
    diagnosis.verdict.outcome = decide_outcome(&diagnosis, run);
    let origin_step = diagnosis.verdict.origin.as_ref().map(|origin| origin.location.step_id);
    Ok((diagnosis, ExecutionStates { coverage, pattern_states, origin_step }))
}

fn find_first_finding(
    execution: &mut ExecutionCache<'_>,
    assessor: &mut ExecutionAssessor<'_>,
) -> Result<Option<Finding>> {
    let steps = execution.steps().to_vec();
    for steps in steps.chunk_by(|left, right| left.id.iteration == right.id.iteration) {
        let finding = examine_iteration(execution, assessor, steps)?;
        assessor.finish_iteration(execution, steps)?;
        execution.unload_graphs();
        if finding.is_some() {
            return Ok(finding);
        }
    }
    Ok(assessor.take_deferred_finding())
}

/// Runs the stages on the `steps` of one iteration together, since ranks exchange values.
fn examine_iteration(
    execution: &mut ExecutionCache<'_>,
    assessor: &mut ExecutionAssessor<'_>,
    steps: &[&StepInfo],
) -> Result<Option<Finding>> {
    let iteration = scan_iteration(execution, steps, |pattern| assessor.is_assessed(pattern))?;
    if iteration.graphs.is_empty() {
        return Ok(None);
    }
    let sinks = find_sinks(execution, &iteration)?;
    let propagation = trace_sinks(execution, &sinks)?;
    let finding = explain_origin(execution, &sinks, &propagation)?;
    let evidence =
        IterationEvidence { iteration: &iteration, sinks: &sinks, propagation: &propagation };
    assessor.assess_iteration(execution, evidence, finding)
}

fn decide_outcome(diagnosis: &Diagnosis, run: &Run) -> Outcome {
    let (outcome, criterion) = if diagnosis.verdict.origin.is_some() {
        (Outcome::Affected, "has_origin")
    } else if diagnosis.verdict.coverage.pending > 0 {
        (Outcome::Pending, "has_unindexed_steps")
    } else if !diagnosis.missing_data.is_empty() {
        (Outcome::Incomplete, "has_missing_data")
    } else {
        (Outcome::Clean, "fully_read_without_origin")
    };
    ::tracing::debug!(criterion, ?outcome, run = run.name, "decided the outcome");
    outcome
}
