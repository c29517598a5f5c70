//! The running state of a comparison.

use super::observations::Observations;
use super::overlap::Overlap;
use super::pair_totals::PairTotals;
use super::ranking::ErrorRanking;
use super::sinks::SinkTotals;
use super::summary::{SummaryInput, list_matching_gaps, render_summary};
use crate::compare::calls::GraphPair;
use crate::compare::explanation::{
    explain_divergence, find_first_argument_change, find_first_dtype_change,
};
use crate::compare::layout::{LayoutSummary, MergedIteration, explain_parallel_fault};
use crate::compare::options::CompareOptions;
use crate::compare::pair_table::PairTable;
use crate::compare::tracing::RankTracer;
use crate::coverage::Gap;
use dump_api::{
    CallChange, Comparison, ComparisonOutcome, Float, Message, Page, PairVerdict, StepComparison,
};
use dump_core::FileError;
use dump_store::{Store, TaskContext};
use itertools::Itertools;

/// The result of the steps that are compared so far.
#[derive(Default)]
pub struct Report {
    has_tolerance: bool,
    is_complete: bool,
    remarks: Vec<Message>,
    errors: Vec<FileError>,
    /// What the runs lack. It is known only once the comparison is complete.
    gaps: Vec<Message>,
    overlap: Overlap,
    totals: PairTotals,
    sinks: SinkTotals,
    observations: Observations,
    ranking: ErrorRanking,
    rank_tracer: RankTracer,
    first_dtype_change: Option<CallChange>,
    first_argument_change: Option<CallChange>,
    /// One for each step that both sides have.
    steps: Vec<StepComparison>,
    layout: Option<LayoutSummary>,
}

impl Report {
    pub(in crate::compare) fn new(options: &CompareOptions, remarks: Vec<Message>) -> Self {
        Self {
            has_tolerance: options.tolerance.is_some(),
            remarks,
            observations: Observations::new(options),
            ..Self::default()
        }
    }

    /// `merged` is set if `table` compares its steps.
    pub(in crate::compare) fn add_step(
        &mut self,
        table: &PairTable,
        merged: Option<&MergedIteration>,
        store: &Store,
        task: &TaskContext,
    ) {
        self.errors.extend_from_slice(&table.result.errors);
        self.overlap.add_step(table);
        let previous_pair_count = self.totals.pair_count;
        self.totals.add_step(table);
        let Some(graphs) = table.create_graphs(store) else { return };
        let graphs = graphs.as_ref();
        self.rank_tracer.add_step(table, graphs.target, |row| {
            let divergence = explain_divergence(table, graphs, row, task);
            match merged {
                Some(merged) => explain_parallel_fault(divergence, merged, table, store, task),
                None => divergence,
            }
        });
        match (&mut self.layout, merged) {
            (Some(layout), Some(merged)) => layout.add_iteration(&merged.summary),
            (None, Some(merged)) => self.layout = Some(merged.summary.clone()),
            (_, None) => {}
        }
        self.update_first_changes(table, graphs);
        self.sinks.add_step(table);
        self.observations.add_step(table, graphs);
        self.ranking.add_step(table);
        self.steps.push(summarize_step(
            table,
            graphs,
            self.totals.pair_count - previous_pair_count,
        ));
    }

    /// Keeps the changes of the earliest iteration on any rank.
    fn update_first_changes(&mut self, table: &PairTable, graphs: GraphPair<'_>) {
        let step = graphs.target.step().id;
        let is_earlier_than = |known: &Option<CallChange>| {
            known.as_ref().is_none_or(|known| {
                step.iteration.is_some() && step.iteration < known.location.iteration
            })
        };
        if is_earlier_than(&self.first_dtype_change)
            && let Some(change) = find_first_dtype_change(table, graphs.target)
        {
            self.first_dtype_change = Some(change);
        }
        let is_first_step_of_rank =
            self.steps.last().is_none_or(|last| last.step.rank != step.rank);
        // The sizes among a shard's arguments differ from the reference's by design.
        if is_earlier_than(&self.first_argument_change)
            && !graphs.target.step().is_merged()
            && let Some(change) = find_first_argument_change(table, graphs, is_first_step_of_rank)
        {
            self.first_argument_change = Some(change);
        }
    }

    /// `index_errors` are those of discovery and indexing, which measurement may have repeated.
    pub(in crate::compare) fn finish(&mut self, index_errors: Vec<FileError>, gaps: Vec<Message>) {
        let errors = index_errors.into_iter().chain(self.errors.drain(..));
        self.errors = errors
            .unique_by(|error| (error.file.clone(), error.error.message.clone(), error.error.line))
            .collect();
        if !self.errors.is_empty() {
            self.gaps.push(Gap::UnreadableFiles { file_count: self.errors.len() as u64 }.render());
        }
        let layout_gaps = self.layout.iter().flat_map(LayoutSummary::list_gaps).collect_vec();
        let is_fully_merged = layout_gaps.is_empty();
        self.gaps.extend(layout_gaps.into_iter().chain(gaps));
        if self.errors.is_empty() && is_fully_merged {
            // If no step has a counterpart, that is the cause of the other gaps.
            let index = if self.overlap.runs.is_empty() { 0 } else { self.gaps.len() };
            self.gaps.splice(index..index, list_matching_gaps(&self.overlap, &self.totals));
        }
        self.gaps.extend(self.observations.find_undecided().cloned());
        self.is_complete = true;
    }

    /// Returns the partial result, or `None` if no step has been compared yet.
    pub fn build_partial_comparison(&self) -> Option<Comparison> {
        if self.steps.is_empty() { None } else { Some(self.build_comparison()) }
    }

    pub(in crate::compare) fn build_comparison(&self) -> Comparison {
        let (first_divergence, ranks) =
            self.rank_tracer.resolve_divergences(self.has_tolerance, self.is_complete);
        let totals = &self.totals;
        let outcome = if first_divergence.is_some() {
            ComparisonOutcome::Diverged
        } else if !self.is_complete || !self.gaps.is_empty() {
            ComparisonOutcome::Incomplete
        } else if totals.counts.identical + totals.counts.skipped == totals.pair_count {
            ComparisonOutcome::Identical
        } else {
            ComparisonOutcome::Close
        };
        let sinks = self.sinks.list_summaries();
        let mut summary = render_summary(&SummaryInput {
            outcome,
            has_tolerance: self.has_tolerance,
            gaps: &self.gaps,
            totals,
            overlap: &self.overlap,
            sinks: &sinks,
            steps: &self.steps,
        });
        summary.extend(self.observations.list_remarks());
        summary.extend_from_slice(&self.remarks);
        Comparison {
            outcome,
            summary,
            ranking: if first_divergence.is_some() {
                self.ranking.rows.clone()
            } else {
                Vec::new()
            },
            sinks,
            first_divergence,
            restructured: self.observations.list_regions(),
            pairs: totals.pair_count,
            unmatched: totals.unmatched_count,
            file_errors: self.errors.clone(),
            counts: totals.counts,
            // Merged results of equal inputs differ by the order of their sums.
            unequal_outputs: match self.layout {
                Some(_) => Page { total: 0, items: Vec::new() },
                None => Page {
                    total: totals.nondeterministic_count,
                    items: totals.nondeterministic_outputs.clone(),
                },
            },
            shape_mismatches: totals.shape_mismatches.clone(),
            unmatched_calls: totals.unmatched_calls.clone(),
            first_dtype_change: self.first_dtype_change.clone(),
            first_argument_change: self.first_argument_change.clone(),
            ranks,
            steps: self.steps.clone(),
            layout: self.layout.as_ref().map(LayoutSummary::build_report),
        }
    }
}

fn summarize_step(table: &PairTable, graphs: GraphPair<'_>, pair_count: u64) -> StepComparison {
    let results = table.result.pairs.iter().filter(|pair| pair.classification.is_result);
    let unequal = results.filter(|pair| {
        pair.difference.is_unequal && pair.get_verdict() != PairVerdict::Restructured
    });
    let errors = unequal
        .map(|pair| pair.difference.error.l2)
        .sorted_unstable_by(f64::total_cmp)
        .collect_vec();
    let median_error = errors.get(errors.len() / 2).copied().unwrap_or_default();
    StepComparison {
        step: graphs.target.step().id,
        reference: graphs.reference.step().id,
        pairs: pair_count,
        error: Float(median_error),
        diverges: table.find_divergence_row().is_some(),
    }
}
