//! The report of `compare`: the verdict, the first divergence, and short lists of examples.

use super::divergence::{add_change, add_divergence};
use super::document::{Block, Document, Row, Severity, Text, row};
use super::layouts::add_layouts;
use super::phrases::{describe_call, describe_location, describe_step};
use crate::render::cells::{format_float, format_shape};
use dump_api::{
    Comparison, ComparisonOutcome, Message, Page, PairRow, PairVerdict, RestructuredRegion,
    SinkKind, SinkSummary, TensorLocation, message,
};
use dump_engine::formatting::format_variant;
use itertools::Itertools;

const MAX_LIST_ROWS: usize = 5;

/// `has_several_runs` adds the name of the target run to each step.
pub fn build_document(comparison: &Comparison, has_several_runs: bool) -> Document {
    let mut document = Document::default();
    add_summary(&mut document, comparison);
    if let Some(layout) = &comparison.layout {
        add_layouts(&mut document, layout);
    }
    let changes = [
        (
            &comparison.first_dtype_change,
            message!("report.compare.dtype_change", "First change of type: %{inner}"),
        ),
        (
            &comparison.first_argument_change,
            message!("report.compare.argument_change", "First change of argument: %{inner}"),
        ),
    ];
    for (change, heading) in changes {
        // A change that causes the first divergence is already named there.
        if let Some(change) = change
            && !comparison.first_divergence.as_ref().is_some_and(|first| first.is_caused_by(change))
        {
            add_change(&mut document, heading, change);
        }
    }
    if comparison.ranks.len() > 1 {
        let heading = message!("report.compare.ranks", "First divergence of each rank:");
        document.add_table_section(heading, build_rank_rows(comparison, has_several_runs));
    }
    add_examples(&mut document, comparison, has_several_runs);
    document.start_section();
    document.add_line(describe_counts(comparison));
    document
}

/// The first line of the summary is the verdict. The caveats follow the consequence, the first
/// divergence and the restructured regions.
fn add_summary(document: &mut Document, comparison: &Comparison) {
    let severity = match comparison.outcome {
        ComparisonOutcome::Identical | ComparisonOutcome::Close => Severity::Success,
        ComparisonOutcome::Incomplete => Severity::Incomplete,
        ComparisonOutcome::Diverged => Severity::Finding,
    };
    let mut lines = comparison.summary.iter();
    if let Some(verdict) = lines.next() {
        document.add_block(Block::Verdict(severity, verdict.into()));
    }
    let has_sinks =
        comparison.outcome != ComparisonOutcome::Identical && !comparison.sinks.is_empty();
    if has_sinks {
        let rows = comparison.sinks.iter().map(build_sink_row).collect();
        document.add_block(Block::Table { header: None, rows });
    }
    if let Some(divergence) = &comparison.first_divergence {
        add_divergence(document, divergence);
    }
    add_regions(document, &comparison.restructured);
    if (has_sinks || document.sections.len() > 1) && comparison.summary.len() > 1 {
        document.start_section();
    }
    for line in lines {
        document.add_line(line);
    }
}

fn build_sink_row(sink: &SinkSummary) -> Row {
    let (name, is_plural) = match sink.kind {
        SinkKind::Loss => (message!("report.sink.loss", "Loss"), false),
        SinkKind::Output => (message!("report.sink.outputs", "Outputs"), true),
        SinkKind::Gradient => (message!("report.sink.gradients", "Gradients"), true),
        SinkKind::Weight => (message!("report.sink.weights", "Weights"), true),
        SinkKind::State => (message!("report.sink.state", "Other state"), false),
    };
    let verb = match (sink.agrees, is_plural) {
        (true, true) => message!("report.sink.agree", "agree"),
        (true, false) => message!("report.sink.agrees", "agrees"),
        (false, true) => message!("report.sink.differ", "differ"),
        (false, false) => message!("report.sink.differs", "differs"),
    };
    let error = if sink.error.0 == 0.0 {
        message!("report.sink.exactly", "exactly")
    } else {
        message!(
            "report.sink.error",
            "relative error %{error} (%{inner})",
            error = sink.error.format_brief()
        )
        .with_inner(describe_step(&sink.worst.location))
    };
    row![name, verb, error]
}

fn add_regions(document: &mut Document, regions: &Page<RestructuredRegion>) {
    let rows = regions.items.iter().take(MAX_LIST_ROWS).map(|region| {
        let [run, reference] = [&region.operators, &region.reference_operators].map(|names| {
            let ellipsis = if names.len() > MAX_LIST_ROWS { ", ..." } else { "" };
            format!("{}{ellipsis}", names.iter().take(MAX_LIST_ROWS).join(", "))
        });
        let location = match &region.source {
            Some(source) => describe_location(source),
            None => describe_call(&region.result.location),
        };
        row![
            message!(
                "report.compare.replacement",
                "%{run} for %{reference}",
                run = run,
                reference = reference
            ),
            location
        ]
    });
    let heading = message!(
        "report.compare.restructured",
        "Computed differently, with results that agree (%{count}):",
        count = regions.total
    );
    document.add_table_section(heading, rows.collect());
}

fn build_rank_rows(comparison: &Comparison, has_several_runs: bool) -> Vec<Row> {
    let rows = comparison.ranks.iter().map(|rank| {
        let origin = match rank.received_from {
            Some(sender) => {
                message!("report.compare.received", "received from rank %{rank}", rank = sender)
            }
            None => message!("report.compare.starts_here", "starts here"),
        };
        let location = &rank.pair.location;
        row![describe_run_step(location, has_several_runs), origin, describe_call(location)]
    });
    rows.collect()
}

fn add_examples(document: &mut Document, comparison: &Comparison, has_several_runs: bool) {
    let mut add_list =
        |heading: Message, pairs: &[PairRow], describe_pair: fn(&PairRow) -> Text| {
            let rows = pairs
                .iter()
                .take(MAX_LIST_ROWS)
                .map(|pair| build_pair_row(describe_pair(pair), pair, has_several_runs));
            let mut rows = rows.collect_vec();
            if pairs.len() > MAX_LIST_ROWS {
                rows.push(row![message!(
                    "report.compare.more",
                    "… and more, which --format csv lists"
                )]);
            }
            document.add_table_section(heading, rows);
        };
    let heading = message!("report.compare.ranking", "Calls that add the most error:");
    add_list(heading, &comparison.ranking, |pair| {
        Text::from(describe_pair_verdict(pair.verdict))
            + format!(" +{}", format_float(pair.added_error))
    });
    let outputs = &comparison.unequal_outputs;
    let heading = message!(
        "report.compare.unequal_outputs",
        "Outputs that differ though their inputs are equal (%{count}):",
        count = outputs.total
    );
    add_list(heading, &outputs.items, |pair| format_float(pair.error).into());
    let heading = message!("report.compare.shape_mismatches", "Shape mismatches:");
    add_list(heading, &comparison.shape_mismatches, |pair| {
        let [shape, reference] =
            [&pair.shape, &pair.reference_shape].map(|shape| format_shape(shape.as_deref()));
        message!(
            "report.compare.shapes",
            "%{shape} against %{reference}",
            shape = shape,
            reference = reference
        )
        .into()
    });
    let heading = message!("report.compare.unmatched_calls", "Calls with no counterpart:");
    add_list(heading, &comparison.unmatched_calls, |pair| {
        message!("report.compare.in_run", "in %{run}", run = pair.location.run).into()
    });
}

fn build_pair_row(first_cell: Text, pair: &PairRow, has_several_runs: bool) -> Row {
    let location = &pair.location;
    if pair.verdict.is_unmatched() {
        // The row stands for a whole call, and its first cell has the run name.
        return row![first_cell, describe_step(location), describe_call(location)];
    }
    row![
        first_cell,
        describe_run_step(location, has_several_runs),
        location.format_port(),
        describe_call(location)
    ]
}

fn describe_pair_verdict(verdict: PairVerdict) -> Message {
    match verdict {
        PairVerdict::Rounding => message!("report.pair.rounding", "rounding"),
        PairVerdict::Propagated => message!("report.pair.carried", "carried"),
        PairVerdict::Diverges => message!("report.pair.diverges", "diverges"),
        other => Message::verbatim(format_variant(other)),
    }
}

fn describe_counts(comparison: &Comparison) -> Text {
    let Comparison { counts, pairs, unmatched, .. } = comparison;
    let labelled_counts = [
        (counts.identical, message!("report.count.identical", "identical")),
        (counts.rounding, message!("report.count.close", "close")),
        (counts.restructured, message!("report.count.restructured", "restructured")),
        (counts.diverging, message!("report.count.diverging", "diverging")),
        (counts.differing_inputs, message!("report.count.differing_inputs", "differing on entry")),
        (counts.propagated, message!("report.count.carried", "carrying an earlier difference")),
        (counts.shape_mismatches, message!("report.count.shape_mismatches", "of other shapes")),
        (counts.skipped, message!("report.count.skipped", "uninitialised or unused")),
    ];
    let parts = labelled_counts.into_iter().filter(|&(count, _)| count > 0);
    let breakdown =
        Text::join(parts.map(|(count, label)| Text::from(format!("{count} ")) + label), ", ");
    let mut text = Text::from(message!("report.count.pairs", "Pairs: %{count}", count = pairs));
    if !breakdown.is_empty() {
        text = text + " (" + breakdown + ")";
    }
    text + message!(
        "report.count.unmatched",
        ". Tensors with no counterpart: %{count}.",
        count = unmatched
    )
}

fn describe_run_step(location: &TensorLocation, has_several_runs: bool) -> Text {
    let run = if has_several_runs { format!("{}, ", location.run) } else { String::new() };
    Text::from(run) + describe_step(location)
}
