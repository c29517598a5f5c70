//! Sums up the verdicts of calls, and converts them to the wire types.

use super::findings::{CallVerdict, CheckedResult, MismatchCause, WrongResult};
use super::messages::{self, DumpAdvice};
use crate::coverage::{Coverage, format_ranges, prefix_run_name};
use crate::element_ranges::ElementRangeSet;
use crate::tensor_rows::{find_source_line, locate_tensor};
use dump_api::{
    CallCounts, CallOutcome, CallVerification, ElementRanges, Float, Message, Mismatch,
    MismatchCategory, RankVerification, ReplayMetrics, ReplayedElement, UnsupportedType,
    Verification, VerificationOutcome, VerifiedResult,
};
use dump_core::FileError;
use dump_core::model::{CallId, CallKind, CaptureLevel, TensorId};
use dump_core::values::unravel_index;
use dump_graph::StepGraph;
use dump_ops::replay::{Arithmetic, Element, Unsupported};
use dump_store::{Run, get_capture_info};
use foldhash::HashSet;
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

const MAX_LISTED_MISMATCHES: usize = 1000;
const MAX_LISTED_VALUES: usize = 32;
const MAX_LISTED_ERRORS: usize = 100;

#[derive(Default)]
struct RankTotals {
    counts: CallCounts,
    verified_types: BTreeSet<String>,
    mismatched_types: BTreeSet<String>,
}

/// What the operator calls of a run hold.
#[derive(Clone, Copy, Default)]
struct Contents {
    has_operators: bool,
    has_input_values: bool,
    has_output_values: bool,
    compiled_count: u64,
}

/// The verdicts of the calls of one run. They may be added in any order.
pub struct RunVerification {
    run_name: String,
    gaps: Vec<Message>,
    contents: Contents,
    ranks: BTreeMap<u32, RankTotals>,
    /// The earliest ones, by iteration, rank and tensor.
    mismatches: BTreeMap<(Option<u32>, u32, TensorId), Mismatch>,
    unsupported: BTreeMap<(String, Unsupported), u64>,
    file_errors: BTreeMap<String, FileError>,
}

impl RunVerification {
    pub(super) fn new(run: &Run, coverage: &Coverage) -> Self {
        Self {
            run_name: run.name.clone(),
            gaps: coverage.list_gaps().iter().map(|gap| gap.render()).collect(),
            contents: Contents::default(),
            ranks: BTreeMap::new(),
            mismatches: BTreeMap::new(),
            unsupported: BTreeMap::new(),
            file_errors: BTreeMap::new(),
        }
    }

    pub(super) fn add_step(&mut self, graph: &StepGraph<'_>) {
        let contents = &mut self.contents;
        for call in graph.step().table.calls().filter(|call| call.kind() == CallKind::Operator) {
            if get_capture_info(call).level == CaptureLevel::CompiledFunction {
                contents.compiled_count += 1;
                continue;
            }
            contents.has_operators = true;
            contents.has_input_values |= call.inputs().any(|tensor| tensor.has_values());
            contents.has_output_values |= call.outputs().any(|tensor| tensor.has_values());
        }
    }

    pub(super) fn add_verdict(
        &mut self,
        graph: &StepGraph<'_>,
        call: CallId,
        verdict: &CallVerdict,
    ) {
        let (step_id, op_type) = (graph.step().id, graph.get_call(call).op_type().to_owned());
        let RankTotals { counts, verified_types, mismatched_types } =
            self.ranks.entry(step_id.rank).or_default();
        counts.total_calls += 1;
        match verdict {
            CallVerdict::Verified(results) => {
                counts.verified_calls += 1;
                counts.tf32_calls += u64::from(find_arithmetic(results) == Arithmetic::Tf32);
                counts.reduced_precision_calls +=
                    u64::from(find_arithmetic(results) == Arithmetic::Reduced);
                counts.screened_calls +=
                    u64::from(results.iter().any(|result| result.check.is_partial));
                verified_types.insert(op_type);
            }
            CallVerdict::Mismatched(results) => {
                counts.mismatched_calls += 1;
                mismatched_types.insert(op_type);
                for wrong in results {
                    self.mismatches.insert(
                        (step_id.iteration, step_id.rank, wrong.result.tensor),
                        build_mismatch(graph, wrong),
                    );
                    if self.mismatches.len() > MAX_LISTED_MISMATCHES {
                        self.mismatches.pop_last();
                    }
                }
            }
            CallVerdict::Unsupported(reason) => {
                counts.sampled_calls += u64::from(*reason == Unsupported::Sampled);
                *self.unsupported.entry((op_type, *reason)).or_default() += 1
            }
        }
    }

    pub(super) fn add_unreadable_call(
        &mut self,
        graph: &StepGraph<'_>,
        call: CallId,
        error: FileError,
    ) {
        self.add_verdict(graph, call, &CallVerdict::Unsupported(Unsupported::MissingResult));
        self.file_errors.insert(error.to_string(), error);
        if self.file_errors.len() > MAX_LISTED_ERRORS {
            self.file_errors.pop_last();
        }
    }

    fn list_ranks(&self) -> Vec<RankVerification> {
        let clean_ranks = self.ranks.values().filter(|totals| totals.mismatched_types.is_empty());
        let verified_types: HashSet<&String> =
            clean_ranks.flat_map(|totals| &totals.verified_types).collect();
        let describe = |(&rank, totals): (&u32, &RankTotals)| RankVerification {
            run: self.run_name.clone(),
            rank,
            counts: totals.counts,
            is_suspect: totals
                .mismatched_types
                .iter()
                .any(|op_type| verified_types.contains(op_type)),
        };
        self.ranks.iter().map(describe).collect()
    }

    fn count_calls(&self) -> CallCounts {
        let mut counts = CallCounts::default();
        for totals in self.ranks.values() {
            counts += totals.counts;
        }
        counts
    }

    /// Returns why the run cannot count as verified, even if it has no mismatch.
    fn explain_incompleteness(&self) -> Option<Message> {
        let (contents, counts) = (self.contents, self.count_calls());
        let advice =
            match (contents.has_operators, contents.has_input_values, contents.has_output_values) {
                (true, true, true) => None,
                (false, ..) if !self.gaps.is_empty() => None,
                (false, ..) => Some(DumpAdvice::Operators),
                (true, false, false) => Some(DumpAdvice::Values),
                (true, ..) => Some(DumpAdvice::Inputs),
            };
        if let Some(advice) = advice {
            Some(messages::render_advice(advice))
        } else if let Some(gap) = self.gaps.first() {
            Some(messages::render_gap(gap.clone()))
        } else if counts.total_calls == 0 {
            Some(messages::render_no_selection())
        } else if 2 * counts.verified_calls < counts.total_calls {
            Some(messages::render_low_share())
        } else {
            None
        }
    }
}

/// Merges the verifications of `runs`. `file_errors` are those of their volume.
pub fn build_report(runs: &[RunVerification], mut file_errors: Vec<FileError>) -> Verification {
    let name_run = |run: &RunVerification, message| {
        if runs.len() > 1 { prefix_run_name(&run.run_name, message) } else { message }
    };
    for error in runs.iter().flat_map(|run| run.file_errors.values()) {
        if !file_errors.contains(error) {
            file_errors.push(error.clone());
        }
    }
    let mismatches = runs
        .iter()
        .flat_map(|run| run.mismatches.values())
        .take(MAX_LISTED_MISMATCHES)
        .cloned()
        .collect_vec();
    let incompleteness =
        runs.iter().find_map(|run| Some(name_run(run, run.explain_incompleteness()?)));
    let (outcome, verdict) = match (mismatches.first(), incompleteness, file_errors.first()) {
        (Some(first), ..) => {
            (VerificationOutcome::Mismatched, messages::render_first_mismatch(first))
        }
        (None, Some(reason), _) => (VerificationOutcome::Incomplete, reason),
        (None, None, Some(error)) => {
            (VerificationOutcome::Incomplete, messages::render_gap(Message::verbatim(error)))
        }
        (None, None, None) => (VerificationOutcome::Verified, messages::render_verified()),
    };
    let (mut summary, mut counts, mut ranks) = (vec![verdict], CallCounts::default(), Vec::new());
    for run in runs {
        let run_ranks = run.list_ranks();
        let suspects =
            format_ranges(run_ranks.iter().filter(|rank| rank.is_suspect).map(|rank| &rank.rank));
        if !suspects.is_empty() {
            summary.push(messages::render_suspect_ranks(&run.run_name, &suspects));
        }
        counts += run.count_calls();
        ranks.extend(run_ranks);
    }
    summary.extend(messages::render_counts(
        counts,
        runs.iter().map(|run| run.contents.compiled_count).sum(),
    ));
    let missing = runs
        .iter()
        .flat_map(|run| run.gaps.iter().map(|gap| name_run(run, gap.clone()).into()))
        .collect();
    let summary = summary.into_iter().map(Into::into).collect();
    Verification {
        outcome,
        summary,
        mismatches,
        counts,
        unsupported: list_unsupported_types(runs),
        ranks,
        missing,
        file_errors,
    }
}

fn list_unsupported_types(runs: &[RunVerification]) -> Vec<UnsupportedType> {
    let mut by_type = BTreeMap::<&str, BTreeMap<Unsupported, u64>>::new();
    for ((op_type, reason), count) in runs.iter().flat_map(|run| &run.unsupported) {
        *by_type.entry(op_type).or_default().entry(*reason).or_default() += count;
    }
    let describe = |(op_type, counts): (&str, BTreeMap<Unsupported, u64>)| {
        let (&reason, _) = counts.iter().max_by_key(|(_, count)| **count)?;
        Some(UnsupportedType {
            op_type: op_type.to_owned(),
            count: counts.values().sum(),
            reason: messages::render_unsupported(reason).into(),
        })
    };
    by_type.into_iter().filter_map(describe).sorted_by_key(|row| Reverse(row.count)).collect()
}

/// Converts the `verdict` on a call of `graph`.
pub fn build_call_report(graph: &StepGraph<'_>, verdict: &CallVerdict) -> CallVerification {
    let (mut mismatches, mut results) = (Vec::new(), Vec::new());
    let (outcome, summary) = match verdict {
        CallVerdict::Verified(checked) => {
            results.extend(checked.iter().map(|result| VerifiedResult {
                location: locate_tensor(graph, graph.get_tensor(result.tensor)),
                metrics: build_metrics(result),
            }));
            (CallOutcome::Verified, messages::render_verified_call(find_arithmetic(checked)))
        }
        CallVerdict::Mismatched(wrong) => {
            mismatches.extend(wrong.iter().map(|wrong| build_mismatch(graph, wrong)));
            (CallOutcome::Mismatched, messages::render_cause(&wrong[0]))
        }
        CallVerdict::Unsupported(reason) => {
            (CallOutcome::Unsupported, messages::render_unsupported(*reason))
        }
    };
    CallVerification { outcome, summary: summary.into(), mismatches, results }
}

fn find_arithmetic(results: &[CheckedResult]) -> Arithmetic {
    results.iter().map(|result| result.check.arithmetic).max().unwrap_or(Arithmetic::Strict)
}

fn build_mismatch(graph: &StepGraph<'_>, wrong: &WrongResult) -> Mismatch {
    let CheckedResult { tensor, shape, check } = &wrong.result;
    let (tensor, elements, cause) =
        (graph.get_tensor(*tensor), &check.deviation.wrong_elements, messages::render_cause(wrong));
    let ranges = ElementRangeSet::from_indices(
        shape.clone(),
        elements.iter().map(|element| element.index as u64),
    );
    Mismatch {
        location: locate_tensor(graph, tensor),
        dtype: tensor.declared_dtype.or(tensor.dtype),
        shape: shape.clone(),
        category: match wrong.cause {
            MismatchCause::BitFlip { .. } => MismatchCategory::BitFlip,
            MismatchCause::Rounded { .. } => MismatchCategory::Rounded,
            MismatchCause::NarrowAccumulation { .. } => MismatchCategory::NarrowAccumulation,
            MismatchCause::Scaled { .. } => MismatchCategory::Scaled,
            MismatchCause::Stale { .. } => MismatchCategory::Stale,
            MismatchCause::Zero => MismatchCategory::Zero,
            MismatchCause::NonFinite => MismatchCategory::NonFinite,
            MismatchCause::Other { .. } => MismatchCategory::Other,
        },
        cause: cause.to_string(),
        cause_message: cause,
        source: find_source_line(graph.structure(), tensor.call()),
        metrics: build_metrics(&wrong.result),
        elements: ElementRanges {
            count: check.deviation.wrong_count as u64,
            ..ranges.to_element_ranges()
        },
        values: elements
            .iter()
            .take(MAX_LISTED_VALUES)
            .map(|element| build_element(element, shape))
            .collect(),
    }
}

fn build_metrics(CheckedResult { shape, check, .. }: &CheckedResult) -> ReplayMetrics {
    let deviation = &check.deviation;
    ReplayMetrics {
        checked_elements: deviation.decided_count as u64,
        is_partial: check.is_partial,
        max_error_ratio: Float(deviation.worst_element.map_or(0.0, Element::compute_error_ratio)),
        worst_element: deviation.worst_element.map(|element| build_element(&element, shape)),
        relative_error: if deviation.wrong_count > 0 {
            Some(Float(deviation.compute_relative_error()))
        } else {
            None
        },
    }
}

fn build_element(element: &Element, shape: &[u64]) -> ReplayedElement {
    ReplayedElement {
        index: unravel_index(element.index as u64, shape),
        expected: Float(element.expected),
        dumped: Float(element.dumped),
        bound: Float(element.bound),
    }
}
