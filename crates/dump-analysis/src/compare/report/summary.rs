//! Renders the outcome of a comparison, and the remarks that qualify it.

use super::overlap::Overlap;
use super::pair_totals::PairTotals;
use crate::compare::precision::MATERIAL_ERROR;
use crate::coverage::{format_ranges, prefix_run_name};
use dump_api::{ComparisonOutcome, Float, Message, SinkSummary, StepComparison, message};

pub struct SummaryInput<'a> {
    pub outcome: ComparisonOutcome,
    pub has_tolerance: bool,
    pub gaps: &'a [Message],
    pub totals: &'a PairTotals,
    pub overlap: &'a Overlap,
    pub sinks: &'a [SinkSummary],
    pub steps: &'a [StepComparison],
}

/// Returns the outcome, followed by the remarks.
pub fn render_summary(input: &SummaryInput<'_>) -> Vec<Message> {
    let mut messages = vec![render_outcome(input)];
    let max_step_error = input.steps.iter().map(|step| step.error.0).fold(0.0, f64::max);
    if input.outcome == ComparisonOutcome::Close && max_step_error > 0.0 {
        messages.push(message!(
            "compare.remark.typical_error",
            "The typical relative error of an output reaches %{error}.",
            error = Float(max_step_error).format_brief(),
        ));
    }
    // An incomplete outcome already quotes the first gap.
    let quoted_count = usize::from(input.outcome == ComparisonOutcome::Incomplete);
    messages.extend(input.gaps.iter().skip(quoted_count).cloned());
    append_counts(input, &mut messages);
    if !input.steps.is_empty() {
        messages.extend(describe_unmatched_steps(input.overlap));
    }
    messages
}

fn render_outcome(input: &SummaryInput<'_>) -> Message {
    let counts = input.totals.counts;
    let has_material_error = input.sinks.iter().any(|sink| sink.error.0 > MATERIAL_ERROR);
    match input.outcome {
        ComparisonOutcome::Diverged => {
            message!("compare.outcome.diverged", "The run diverges from the reference.")
        }
        ComparisonOutcome::Identical if counts.by_statistics > 0 => message!(
            "compare.outcome.equal_statistics",
            "No divergence: the statistics of every pair are equal."
        ),
        ComparisonOutcome::Identical => {
            message!("compare.outcome.identical", "Identical: every pair is equal.")
        }
        ComparisonOutcome::Close if has_material_error && !input.has_tolerance => message!(
            "compare.outcome.accumulated",
            "No call is at fault, but the results differ: rounding has accumulated or decided a tie."
        ),
        ComparisonOutcome::Close if counts.restructured > 0 => message!(
            "compare.outcome.restructured",
            "No divergence: the runs compute some tensors differently, and their results agree."
        ),
        ComparisonOutcome::Close if counts.rounding + counts.propagated == 0 => {
            message!("compare.outcome.equal_outputs", "No divergence: no output differs.")
        }
        ComparisonOutcome::Close if input.has_tolerance => message!(
            "compare.outcome.within_tolerance",
            "No divergence: every output is within the tolerance."
        ),
        ComparisonOutcome::Close => message!(
            "compare.outcome.rounding_only",
            "No divergence: the outputs differ by rounding only."
        ),
        ComparisonOutcome::Incomplete => match input.gaps.first().cloned() {
            None => message!("compare.outcome.in_progress", "No divergence so far."),
            Some(gap) if input.totals.pair_count == 0 => message!(
                "compare.outcome.nothing_compared",
                "No answer: nothing was compared. %{inner}"
            )
            .with_inner(gap),
            Some(gap) => message!(
                "compare.outcome.incomplete",
                "No full answer: what was compared shows no divergence. %{inner}"
            )
            .with_inner(gap),
        },
    }
}

/// Lists the reasons why too few of the calls that both sides have were measured.
pub fn list_matching_gaps(overlap: &Overlap, totals: &PairTotals) -> Vec<Message> {
    if overlap.runs.is_empty() {
        return vec![message!(
            "compare.coverage.no_common_step",
            "The two have no rank and iteration in common. Choose one rank or iteration of each."
        )];
    }
    if totals.counts.unknown > totals.pair_count {
        return vec![message!(
            "compare.coverage.few_measured_pairs",
            "Most pairs have neither values nor a statistic in common."
        )];
    }
    let mut gaps = Vec::new();
    for (run_name, counts) in overlap.iter_poorly_matched_runs() {
        let gap = match counts.count_matchable() {
            0 => message!(
                "compare.coverage.no_included_call",
                "One side has no call that the patterns admit."
            ),
            call_count => message!(
                "compare.coverage.few_matched_calls",
                "Only %{paired} of %{calls} calls have a counterpart. If scopes were renamed, give a \
                 map of names.",
                paired = counts.measured,
                calls = call_count,
            ),
        };
        gaps.push(if overlap.runs.len() > 1 { prefix_run_name(run_name, gap) } else { gap });
    }
    gaps
}

fn append_counts(input: &SummaryInput<'_>, messages: &mut Vec<Message>) {
    let counts = input.totals.counts;
    if counts.by_statistics > 0 {
        messages.push(message!(
            "compare.count.by_statistics",
            "Pairs compared by statistics, for lack of values: %{count}. Statistics can hide a \
             difference.",
            count = counts.by_statistics,
        ));
    }
    if counts.by_checksum > 0 {
        messages.push(message!(
            "compare.count.by_checksum",
            "Pairs compared by checksum: %{count}.",
            count = counts.by_checksum,
        ));
    }
    if counts.shape_mismatches > 0 {
        messages.push(message!(
            "compare.count.shape_mismatches",
            "Pairs whose shapes do not match: %{count}.",
            count = counts.shape_mismatches,
        ));
    }
    if counts.differing_inputs > 0 && input.outcome != ComparisonOutcome::Diverged {
        messages.push(message!(
            "compare.count.differing_inputs",
            "Inputs that differ by more, with no effect on an output: %{count}.",
            count = counts.differing_inputs,
        ));
    }
    if counts.unknown > 0 {
        messages.push(message!(
            "compare.count.unmeasured",
            "Pairs with nothing readable to compare: %{count}.",
            count = counts.unknown,
        ));
    }
}

fn describe_unmatched_steps(overlap: &Overlap) -> Vec<Message> {
    let reference = overlap.list_reference_only_numbers();
    let mut messages = Vec::new();
    if !reference.ranks.is_empty() {
        messages.push(message!(
            "compare.unmatched.reference_ranks",
            "Ranks that only the reference has: %{list}.",
            list = format_ranges(&reference.ranks),
        ));
    }
    if !reference.iterations.is_empty() {
        messages.push(message!(
            "compare.unmatched.reference_iterations",
            "Iterations that only the reference has: %{list}.",
            list = format_ranges(&reference.iterations),
        ));
    }
    if overlap.unmatched_step_tensor_count > 0 {
        messages.push(message!(
            "compare.unmatched.tensors",
            "Of the tensors with no counterpart, %{count} are in steps that only one side has.",
            count = overlap.unmatched_step_tensor_count,
        ));
    }
    messages
}
