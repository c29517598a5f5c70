//! The rows of the tables in the report of `diagnose`.

use super::document::{Row, Style, Text, row};
use super::phrases::{
    describe_call, describe_location, describe_omitted_rows, describe_ranks, describe_source_line,
    describe_step_count,
};
use dump_api::{
    BenignNonFinite, BenignReason, Diagnosis, Float, Message, PathNode, StepId, TensorRow, message,
};
use itertools::Itertools;

const MAX_ROWS: usize = 12;
const ORIGIN_MARKER: &str = ">";
const INEXACT_LINK_MARKER: &str = "?";

/// Lists the calls that precede the origin, and those from the origin to its impact.
pub fn build_path_rows(diagnosis: &Diagnosis, origin_step: StepId) -> Vec<Row> {
    let preceding_nodes = diagnosis.get_preceding_nodes();
    let mut rows = Vec::new();
    let mut has_inexact_link = false;
    for (index, node) in preceding_nodes.iter().chain(&diagnosis.path).enumerate() {
        match node.omitted_count {
            0 => {}
            1 => rows.push(row!["", message!("report.path.one_omitted", "… 1 call"), "", "", ""]),
            count => rows.push(row![
                "",
                message!("report.path.omitted", "… %{count} calls", count = count),
                "",
                "",
                ""
            ]),
        }
        let marker = if index == preceding_nodes.len() {
            Text::new(Message::verbatim(ORIGIN_MARKER), Style::Highlight)
        } else if node.is_link_uncertain {
            has_inexact_link = true;
            INEXACT_LINK_MARKER.into()
        } else {
            Text::default()
        };
        rows.push(build_node_row(marker, node, origin_step));
    }
    if has_inexact_link {
        let legend = message!("report.path.inexact_link", "the link to the call above is a guess");
        rows.push(row![INEXACT_LINK_MARKER, legend]);
    }
    rows
}

fn build_node_row(marker: Text, node: &PathNode, origin_step: StepId) -> Row {
    let location = &node.row.location;
    let mut name = describe_call(location);
    if location.step_id != origin_step {
        name = Text::from(format!("{} ", location.step_id)) + name;
    }
    let magnitude =
        node.get_max_magnitude().map(|value| format!("|max| {}", Float(value).format_brief()));
    row![
        marker,
        name,
        describe_non_finite_counts(&node.row),
        magnitude.unwrap_or_default(),
        node.source.as_ref().map(describe_source_line).unwrap_or_default(),
    ]
}

/// Returns text such as `3 NaN, 1 +Inf`. A count that the dump does not have is omitted.
fn describe_non_finite_counts(row: &TensorRow) -> Text {
    let mut parts = Vec::new();
    for (is_present, count, name) in [
        (row.non_finite.nan, row.stats.nan, "NaN"),
        (row.non_finite.pos_inf, row.stats.pos_inf, "+Inf"),
        (row.non_finite.neg_inf, row.stats.neg_inf, "-Inf"),
    ] {
        if is_present {
            parts.push(match count {
                Some(count) => Message::verbatim(format_args!("{count} {name}")),
                None => Message::verbatim(name),
            });
        }
    }
    if row.overflow.is_some() {
        parts.push(message!("report.path.overflow_record", "overflow"));
    }
    if parts.is_empty() {
        message!("report.path.finite", "finite").into()
    } else {
        Text::join(parts, ", ")
    }
}

/// Lists the first call with a non-finite value on each rank.
pub fn build_rank_rows(diagnosis: &Diagnosis) -> Vec<Row> {
    let rows = diagnosis.ranks.iter().map(|first_call| {
        let role = if first_call.is_received {
            message!("report.diagnosis.carrier", "carrier")
        } else {
            message!("report.diagnosis.own", "own")
        };
        row![
            describe_ranks(first_call.format_ranks()),
            role,
            describe_call(&first_call.location),
            first_call.source.as_ref().map(describe_source_line).unwrap_or_default(),
        ]
    });
    truncate_rows(rows.collect(), 0)
}

/// Lists one row for each reason and source line, so that the masks of all layers share a row.
pub fn build_benign_rows(diagnosis: &Diagnosis) -> Vec<Row> {
    let entries = &diagnosis.benign_values;
    let get_group = |entry: &BenignNonFinite| (entry.reason.text.clone(), entry.source.clone());
    let group_sizes = entries.iter().counts_by(get_group);
    let rows = entries
        .iter()
        .unique_by(|entry| get_group(entry))
        .sorted_by_key(|entry| entry.category != BenignReason::Skipped)
        .map(|entry| build_benign_row(entry, group_sizes[&get_group(entry)]));
    truncate_rows(rows.collect(), diagnosis.verdict.benign_count - entries.len() as u64)
}

fn build_benign_row(entry: &BenignNonFinite, group_size: usize) -> Row {
    let mut name = describe_call(&entry.location);
    if group_size > 1 {
        name += message!("report.others", " and %{count} more", count = group_size - 1);
    }
    let mut steps = Text::from(describe_step_count(entry.step_count));
    if let Some(iteration) = entry.location.iteration {
        steps += message!(
            "report.benign.first_iteration",
            ", from iteration %{iteration}",
            iteration = iteration
        );
    }
    let source = entry.source.as_ref().map(describe_location).unwrap_or_default();
    row![name, &entry.reason.message, steps, source]
}

/// Keeps [`MAX_ROWS`], and adds a row that counts the rest together with `unlisted_count`.
fn truncate_rows(mut rows: Vec<Row>, unlisted_count: u64) -> Vec<Row> {
    let omitted_count = rows.len().saturating_sub(MAX_ROWS) as u64 + unlisted_count;
    rows.truncate(MAX_ROWS);
    if omitted_count > 0 {
        rows.push(row![describe_omitted_rows(omitted_count, "json")]);
    }
    rows
}
