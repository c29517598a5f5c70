//! Keeps the results of an execution's iterations, until one is the verdict.

use super::benign_values::BenignValues;
use super::disposition::{Disposition, decide_disposition};
use super::evidence::IterationEvidence;
use super::pattern_states::PatternStates;
use super::reachability::has_undumped_check;
use super::roots::find_roots;
use crate::coverage::Coverage;
use crate::diagnosis::explanation::Finding;
use crate::diagnosis::findings::BenignCause;
use crate::diagnosis::steps::graph_queries::is_backward;
use crate::diagnosis::steps::{ExecutionCache, NonFiniteGraph, NonFinitePattern, TraceLocation};
use ::tracing::debug;
use dump_api::StepState;
use dump_core::model::TensorId;
use dump_store::{Result, StepInfo};

/// An overflow that counts as a skipped step if a healthy iteration follows.
struct RecoverableFinding {
    finding: Finding,
    patterns: Vec<NonFinitePattern>,
    step_count: u64,
}

pub struct ExecutionAssessor<'a> {
    coverage: &'a Coverage,
    benign_values: &'a mut BenignValues,
    patterns: PatternStates,
    /// The first finding with [`Disposition::Defer`].
    deferred: Option<Finding>,
    /// The findings with [`Disposition::AwaitRecovery`] since the last healthy iteration.
    awaiting_recovery: Vec<RecoverableFinding>,
    /// The first finding with [`Disposition::DeferUnconfirmed`].
    unconfirmed: Option<Finding>,
}

impl<'a> ExecutionAssessor<'a> {
    pub fn new(coverage: &'a Coverage, benign_values: &'a mut BenignValues) -> Self {
        Self {
            coverage,
            benign_values,
            patterns: PatternStates::default(),
            deferred: None,
            awaiting_recovery: Vec::new(),
            unconfirmed: None,
        }
    }

    pub fn is_assessed(&self, pattern: NonFinitePattern) -> bool {
        self.patterns.contains(pattern)
    }

    /// Assesses the new patterns of an iteration, and returns `finding` if it is the verdict.
    pub fn assess_iteration(
        &mut self,
        execution: &mut ExecutionCache<'_>,
        evidence: IterationEvidence<'_>,
        finding: Option<Finding>,
    ) -> Result<Option<Finding>> {
        if let Some(finding) = finding {
            return self.assess_finding(execution, evidence, finding);
        }
        let iteration = evidence.iteration;
        if let Some(location) = locate_checked_fault(execution, evidence) {
            debug!(criterion = "checked_without_sink", ?location, "the update was skipped");
            self.record_skipped_update(execution, location, &iteration.patterns, 0)?;
            return Ok(None);
        }
        for (&pattern, graph) in iteration.patterns.iter().zip(&iteration.graphs) {
            debug!(criterion = "no_origin", step = ?graph.step().id, "the step is healthy");
            self.patterns.mark_benign(pattern, self.benign_values.add_healthy_step(graph));
            execution.baseline.add_step(graph);
        }
        Ok(None)
    }

    fn assess_finding(
        &mut self,
        execution: &mut ExecutionCache<'_>,
        evidence: IterationEvidence<'_>,
        mut finding: Finding,
    ) -> Result<Option<Finding>> {
        let (iteration, origin) = (evidence.iteration, finding.location);
        for (&pattern, graph) in iteration.patterns.iter().zip(&iteration.graphs) {
            let entries = self.benign_values.add_faulty_step(graph, evidence.propagation);
            self.patterns.mark_faulty(pattern, entries);
        }
        let graph = execution.load_graph(origin.step)?;
        match decide_disposition(
            execution,
            evidence,
            &finding,
            self.coverage.is_partial(origin.step),
        )? {
            Disposition::Report => return Ok(Some(finding)),
            Disposition::Skip => {
                self.record_skipped_update(execution, origin, &iteration.patterns, 0)?;
            }
            Disposition::AwaitRecovery => self.awaiting_recovery.push(RecoverableFinding {
                finding,
                patterns: iteration.patterns.clone(),
                step_count: iteration.step_count,
            }),
            Disposition::Defer => {
                self.deferred.get_or_insert(finding);
            }
            Disposition::DeferUnconfirmed(confidence) => {
                if let Some(origin) = &mut finding.diagnosis.verdict.origin {
                    origin.is_uncertain |= confidence.is_guessed();
                }
                self.unconfirmed.get_or_insert(finding);
            }
            Disposition::InconclusiveReplaceable => {
                self.patterns.mark_inconclusive(&iteration.patterns, &graph, origin.tensor);
                execution.baseline.add_step(&graph);
            }
            Disposition::Inconclusive => {
                self.patterns.mark_inconclusive(&iteration.patterns, &graph, origin.tensor);
            }
        }
        Ok(None)
    }

    /// Counts the benign values of all `steps` of an iteration, loaded or not. If the iteration is
    /// healthy, the findings that await recovery become skipped updates.
    pub fn finish_iteration(
        &mut self,
        execution: &ExecutionCache<'_>,
        steps: &[&StepInfo],
    ) -> Result<()> {
        for pattern in steps.iter().filter_map(|step| NonFinitePattern::from_step(step)) {
            self.benign_values.add_occurrences(self.patterns.get_benign_entries(pattern), 1);
        }
        let is_healthy = |step: &&StepInfo| {
            let state = self.patterns.get_step_state(step);
            matches!(state, Some(StepState::Finite | StepState::Benign))
        };
        if self.awaiting_recovery.is_empty() || !steps.iter().all(is_healthy) {
            return Ok(());
        }
        for recoverable in std::mem::take(&mut self.awaiting_recovery) {
            let RecoverableFinding { finding: Finding { location, .. }, patterns, step_count } =
                recoverable;
            debug!(criterion = "healthy_later_iteration", ?location, "the update was skipped");
            self.record_skipped_update(execution, location, &patterns, step_count)?;
        }
        Ok(())
    }

    /// Marks `patterns` as skipped because of the value at `location`. `finished_step_count` is
    /// the number of their steps that [`Self::finish_iteration`] has already passed.
    fn record_skipped_update(
        &mut self,
        execution: &ExecutionCache<'_>,
        location: TraceLocation,
        patterns: &[NonFinitePattern],
        finished_step_count: u64,
    ) -> Result<()> {
        let graph = execution.load_graph(location.step)?;
        let is_last_step = execution.find_next_step(location.step).is_none();
        if is_last_step
            && (self.coverage.is_partial(location.step)
                || has_undumped_check(&graph, location.call))
        {
            debug!(criterion = "unconfirmed_skip", ?location, "the step is inconclusive");
            self.patterns.mark_inconclusive(patterns, &graph, location.tensor);
            return Ok(());
        }
        let mut variables = graph.dataflow().iter_variables();
        let are_weights_dumped =
            !is_last_step || variables.any(|(_, variable)| variable.saved_tensor.is_some());
        let cause = BenignCause::SkippedUpdate { are_weights_dumped };
        let entry = self.benign_values.add_value(&graph, location.tensor, cause);
        self.benign_values.add_occurrences(entry.as_slice(), finished_step_count);
        self.patterns.mark_skipped(patterns, entry.as_slice());
        Ok(())
    }

    /// Returns the most significant finding that is left after the last iteration.
    pub fn take_deferred_finding(&mut self) -> Option<Finding> {
        let unrecovered = self.awaiting_recovery.drain(..).next().map(|first| first.finding);
        self.deferred.take().or(unrecovered).or(self.unconfirmed.take())
    }

    pub fn into_pattern_states(self) -> PatternStates {
        self.patterns
    }
}

/// In an iteration without a finding, returns where the values that a loss scaler checked began.
/// A rank that computed them takes precedence over one that received them.
fn locate_checked_fault(
    execution: &ExecutionCache<'_>,
    evidence: IterationEvidence<'_>,
) -> Option<TraceLocation> {
    if !evidence.has_dumped_overflow_check() {
        return None;
    }
    let candidates = evidence.iteration.graphs.iter().filter_map(|graph| {
        let location = TraceLocation::from_tensor(graph, find_first_fault(execution, graph)?);
        Some((location, graph.communication().find_transfer(location.call).is_some()))
    });
    let (location, _) = candidates.min_by_key(|&(_, is_transfer)| is_transfer)?;
    Some(location)
}

/// Returns the first root that is neither in the baseline nor a mask, or else the last product.
fn find_first_fault(
    execution: &ExecutionCache<'_>,
    graph: &NonFiniteGraph<'_>,
) -> Option<TensorId> {
    let first_fault = find_roots(graph).into_iter().map(|root| root.tensor).find(|&tensor| {
        let may_be_mask = graph.get_non_finite(tensor).is_only_neg_inf()
            && !is_backward(graph, graph.get_owner(tensor));
        !may_be_mask && !execution.baseline.contains(graph, tensor)
    });
    first_fault.or(graph.products().last().copied())
}
