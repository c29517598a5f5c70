//! Runs matching, measurement, classification and tracing on one pair of steps.

use super::calls::GraphPair;
use super::classification::{
    AccumulatedError, ClassifiedStep, MatchedStep, PairClassification, RerunErrors, classify_step,
    may_hide_dtypes,
};
use super::finding::StepTrace;
use super::loss_scales::equalize_loss_scales;
use super::matching::{
    CallPair, MatchContext, MatchHistory, collect_counterpart_keys, match_calls,
    match_merged_calls, match_single_files,
};
use super::options::CompareOptions;
use super::pair_table::{ClassifiedPair, CommunicationCall, StepResult};
use super::plan::StepPair;
use super::sides::{Side, Sides};
use super::step_ref::StepRef;
use super::tracing::trace_step;
use dump_api::{ComparedBy, SinkKind};
use dump_core::model::TensorId;
use dump_core::{DType, FileError};
use dump_graph::{CallRole, StepGraph};
use dump_ops::OperatorKind;
use dump_store::{Result, Step, Store, TaskContext};
use std::sync::Arc;

pub struct StepPipeline<'a> {
    pub store: &'a Store,
    pub task: &'a TaskContext,
    pub options: CompareOptions,
    pub are_single_files: bool,
}

impl StepPipeline<'_> {
    pub fn load_steps(&self, pair: &StepPair) -> Result<Sides<Option<Arc<Step>>>> {
        let load =
            |side: Side| pair.steps[side].as_ref().map(|step| self.load_step(step)).transpose();
        let (target, reference) = self.store.readers.run_in_pool(self.task, || {
            rayon::join(|| load(Side::Target), || load(Side::Reference))
        });
        let steps = Sides::new(target?, reference?);
        Ok(match steps.clone().transpose() {
            Some(steps) => equalize_loss_scales(self.store, steps).map(Some),
            None => steps,
        })
    }

    fn load_step(&self, step: &StepRef) -> Result<Arc<Step>> {
        step.load(self.store, self.task).map(Arc::new)
    }

    /// `steps` are those of `pair`, and `previous` is the state after the rank's previous step.
    pub fn compare_steps(
        &self,
        pair: &StepPair,
        steps: &Sides<Option<Arc<Step>>>,
        declared_sinks: &[(TensorId, SinkKind)],
        previous: &AccumulatedError,
    ) -> Result<StepResult> {
        let mut result = match steps.clone().transpose() {
            Some(steps) => {
                let graphs = steps.map(|step| StepGraph::new(self.store, step));
                let compare =
                    || self.compare_graphs(pair, graphs.as_ref(), declared_sinks, previous);
                self.store.readers.run_in_pool(self.task, compare)?
            }
            None => StepResult { accumulated: previous.clone(), ..StepResult::default() },
        };
        for side in Side::BOTH {
            if let Some(step) = &steps[side] {
                self.add_unmatched_tensors(side, step, &mut result);
            }
        }
        let get_sort_key = |pair: &ClassifiedPair| (pair.ids.target.is_none(), pair.ids);
        if !result.pairs.is_sorted_by_key(get_sort_key) {
            result.pairs.sort_by_cached_key(get_sort_key);
        }
        Ok(result)
    }

    fn compare_graphs(
        &self,
        pair: &StepPair,
        graphs: GraphPair<'_>,
        declared_sinks: &[(TensorId, SinkKind)],
        previous: &AccumulatedError,
    ) -> Result<StepResult> {
        let matching = MatchContext::new(graphs, &self.options, self.task);
        let history = MatchHistory {
            counterparts: previous.has_diverged().then_some(&*previous.counterparts),
            error_level: previous.get_level().l2,
        };
        // Only a rank's first step always requires the graphs' dtypes and attributes.
        let is_first_step = !pair.continues_rank;
        let calls = std::thread::scope(|scope| {
            if is_first_step {
                scope.spawn(|| graphs.map(StepGraph::structure));
            }
            self.match_calls(&matching, &history)
        });
        let (calls, mut errors) = (calls?, matching.meter.list_errors());
        let rerun_errors = match &pair.rerun {
            Some(rerun) => self.measure_rerun(rerun, graphs.reference, &mut errors)?,
            None => RerunErrors::default(),
        };
        let is_same_graph = calls.iter().all(CallPair::has_same_operator)
            && matching.list_unmatched_calls(&calls).iter().all(Vec::is_empty);
        let is_equal =
            !calls.iter().flat_map(CallPair::iter_differences).any(|each| each.is_unequal);
        let links = if is_same_graph && is_equal {
            Arc::new(matching.build_links(Side::Target, false))
        } else {
            matching.get_links(Side::Target).clone()
        };
        let step = MatchedStep {
            matching: &matching,
            pairs: &calls,
            links: &links,
            is_same_graph,
            declared_sinks,
        };
        let (classified, trace) =
            self.classify_and_trace(step, previous, &rerun_errors, is_first_step);
        self.task.check_cancelled()?;

        let mut accumulated = classified.accumulated;
        if accumulated.has_diverged() && accumulated.counterparts.is_empty() {
            accumulated.counterparts = Arc::new(collect_counterpart_keys(graphs, &calls));
        }
        let applied_rules = matching.applied_rules;
        let mut result =
            StepResult { errors, applied_rules, trace, accumulated, ..StepResult::default() };
        result.pairs.reserve(graphs.target.step().table.records().len());
        for call in calls {
            add_matched_call(call, &classified.classifications, &mut result);
        }
        Ok(result)
    }

    /// A divergence that rounding in undumped calls would explain is left undecided.
    fn classify_and_trace(
        &self,
        step: MatchedStep<'_>,
        previous: &AccumulatedError,
        rerun_errors: &RerunErrors,
        is_first_step: bool,
    ) -> (ClassifiedStep, StepTrace) {
        let has_tolerance = self.options.tolerance.is_some();
        let evaluate = |previous: &AccumulatedError| {
            let mut classified = classify_step(step, has_tolerance, previous, rerun_errors);
            let trace = trace_step(step, &mut classified, has_tolerance, is_first_step);
            (classified, trace)
        };
        let (classified, trace) = evaluate(previous);
        if let Some(finding) = &trace.finding
            && !previous.has_diverged()
            && step.matching.graphs.iter().any(|graph| may_hide_dtypes(graph))
            // It is the coarser of the two 16-bit types.
            && let (classified, lenient) = evaluate(&previous.assume_dtype(DType::BFloat16))
            && lenient.finding.is_none()
        {
            return (classified, StepTrace { possible_rounding: Some(finding.tensor), ..lenient });
        }
        (classified, trace)
    }

    fn match_calls(
        &self,
        matching: &MatchContext<'_>,
        history: &MatchHistory<'_>,
    ) -> Result<Vec<CallPair>> {
        let calls = if matching.graphs.target.step().is_merged() {
            match_merged_calls(matching)
        } else if self.are_single_files
            && let Some(pair) = match_single_files(matching)
        {
            vec![pair]
        } else {
            match_calls(matching, history)
        };
        self.task.check_cancelled()?;
        Ok(calls)
    }

    /// Measures the reference against its rerun, and adds the unreadable files to `file_errors`.
    fn measure_rerun(
        &self,
        rerun: &StepRef,
        reference: &StepGraph<'_>,
        file_errors: &mut Vec<FileError>,
    ) -> Result<RerunErrors> {
        let rerun = StepGraph::new(self.store, self.load_step(rerun)?);
        let matching = MatchContext::new(Sides::new(&rerun, reference), &self.options, self.task);
        let calls = self.match_calls(&matching, &MatchHistory::default())?;
        file_errors.extend(matching.meter.list_errors());
        let pairs = calls.iter().flat_map(|call| &call.tensors);
        let unequal =
            pairs.filter(|pair| pair.difference.is_unequal && pair.difference.error.l2.is_finite());
        Ok(unequal.map(|pair| (pair.ids.reference, pair.difference.error)).collect())
    }

    /// Also counts the calls of `side` that the options include.
    fn add_unmatched_tensors(&self, side: Side, step: &Step, result: &mut StepResult) {
        let mut is_matched = vec![false; step.table.records().len()];
        for tensor in result.pairs.iter().filter_map(|pair| pair.ids[side]) {
            is_matched[tensor.index()] = true;
        }
        for call in step.table.calls().filter(|&call| self.options.includes_call(call)) {
            result.call_counts[side] += 1;
            let unmatched = call.tensors().filter(|tensor| !is_matched[tensor.index()]);
            result.pairs.extend(
                unmatched.map(|tensor| ClassifiedPair::from_unmatched_tensor(side, tensor)),
            );
        }
    }
}

/// `classifications` is by the target's tensor.
fn add_matched_call(
    call: CallPair,
    classifications: &[PairClassification],
    result: &mut StepResult,
) {
    if call.iter_differences().any(|difference| difference.compared_by != ComparedBy::Nothing) {
        result.measured_call_count += 1;
    }
    if let CallRole::Operator(kind) = call.info.traits.role
        && kind.is_communication()
    {
        result.communication_calls.push(CommunicationCall {
            id: call.ids.target,
            sends_inputs: kind != OperatorKind::Receive,
            is_collective: kind == OperatorKind::Collective,
            is_fused: call.info.is_fused_collective(),
        });
    }
    for pair in call.tensors {
        result.pairs.push(ClassifiedPair {
            ids: pair.ids.map(Some),
            difference: pair.difference,
            classification: classifications[pair.ids.target.index()],
        });
    }
}
