//! The report of `check`.

use super::document::{Block, Document, Row, Severity, Style, Text, row};
use super::phrases::{describe_location, describe_omitted_rows};
use crate::render::cells::format_optional;
use dump_api::{CheckReport, Message, RuleViolation, SkippedRule, TensorRole, message};
use dump_core::config::Iterations;
use itertools::Itertools;
use std::collections::HashMap;

/// The most rows for one rule in one run.
const MAX_ROWS_PER_RULE: usize = 10;

pub fn build_document(report: &CheckReport, run_names: &[&str]) -> Document {
    let mut document = Document::default();
    document.add_block(build_verdict(report));
    for &run_name in run_names {
        if run_names.len() > 1 {
            document.add_heading(message!("report.run", "Run %{run}", run = run_name));
        }
        let violations =
            report.violations.iter().filter(|violation| violation.location.run == run_name);
        add_violations(&mut document, &violations.collect_vec(), report.omitted_violation_count);
        let skipped_rules = report.skipped_rules.iter().filter(|skipped| skipped.run == run_name);
        let heading = message!("report.check.unchecked", "Unchecked");
        document.add_table_section(heading, build_skipped_rule_rows(skipped_rules.collect()));
    }
    document
}

fn build_verdict(report: &CheckReport) -> Block {
    let (severity, outcome) = if !report.violations.is_empty() {
        let count = report.violations.len() as u64 + report.omitted_violation_count;
        (Severity::Finding, message!("report.check.hits", "Hits: %{count}.", count = count))
    } else if let Some(gap) = report.missing_data.first() {
        let outcome = message!(
            "report.check.incomplete",
            "Incomplete: no hits in what could be read. %{inner}"
        );
        (Severity::Incomplete, outcome.with_inner(gap.message.clone()))
    } else {
        (Severity::Success, message!("report.check.no_hits", "No hits."))
    };
    let rules = message!(
        "report.check.rule_count",
        "Rules checked: %{count}.",
        count = report.checked_rules.len()
    );
    Block::Verdict(severity, Text::join([outcome, rules], " "))
}

/// `omitted_count` is the number of violations that the report itself omits.
fn add_violations(document: &mut Document, violations: &[&RuleViolation], mut omitted_count: u64) {
    if violations.is_empty() {
        return;
    }
    let mut rows = Vec::new();
    let mut counts_by_rule = HashMap::<&str, usize>::new();
    for violation in violations {
        let count = counts_by_rule.entry(&violation.rule).or_default();
        *count += 1;
        if *count <= MAX_ROWS_PER_RULE {
            rows.push(build_violation_row(violation));
        } else {
            omitted_count += 1;
        }
    }
    let header = row![
        message!("report.column.rule", "rule"),
        message!("report.column.iteration", "iteration"),
        message!("report.column.ranks", "ranks"),
        message!("report.column.kind", "kind"),
        message!("report.column.tensor", "tensor"),
        message!("report.column.line", "line"),
        message!("report.column.finding", "finding"),
    ];
    document.start_section();
    document.add_block(Block::Table { header: Some(header), rows });
    if omitted_count > 0 {
        document.add_line(describe_omitted_rows(omitted_count, "csv"));
    }
}

fn build_violation_row(violation: &RuleViolation) -> Row {
    let RuleViolation { location, tensor, message, .. } = violation;
    let mut iteration = Text::from(format_optional(location.iteration));
    if location.execution > 0 {
        iteration += message!(
            "report.check.execution",
            " (execution %{execution})",
            execution = location.execution
        );
    }
    let mut name = Text::new(
        tensor.readable_name.to_message(),
        Style::Name { dump_name: tensor.name.clone() },
    );
    if !tensor.detail.is_empty() {
        name += format!(" {}", tensor.detail);
    }
    let mut finding = Text::from(message);
    if violation.grouped_tensor_count > 0 {
        finding += message!(
            "report.check.followers",
            "; other tensors that follow: %{count}",
            count = violation.grouped_tensor_count
        );
    } else if violation.iteration_count > 1 {
        finding += message!(
            "report.check.iterations",
            ", in %{count} iterations",
            count = violation.iteration_count
        );
    }
    row![
        violation.rule.as_str(),
        iteration,
        Iterations::from_iter(violation.ranks.iter().copied()).to_string(),
        tensor.role.map(describe_role).map(Text::from).unwrap_or_default(),
        name,
        violation.source.as_ref().map_or_else(|| "–".into(), describe_location),
        finding,
    ]
}

fn describe_role(role: TensorRole) -> Message {
    match role {
        TensorRole::Weight => message!("report.role.weight", "weight"),
        TensorRole::Gradient => message!("report.role.gradient", "gradient"),
        TensorRole::Activation => message!("report.role.activation", "activation"),
        TensorRole::Backward => message!("report.role.backward", "backward"),
        TensorRole::Other => message!("report.role.other", "other"),
    }
}

/// Returns one row for each reason.
fn build_skipped_rule_rows(mut skipped_rules: Vec<&SkippedRule>) -> Vec<Row> {
    skipped_rules.sort_by_key(|skipped| &skipped.reason);
    let rows = skipped_rules.chunk_by(|a, b| a.reason == b.reason).map(|group| {
        let names = Text::join(group.iter().copied().map(describe_skipped_rule), ", ");
        row![Text::from(&group[0].message) + ": " + names]
    });
    rows.collect()
}

fn describe_skipped_rule(SkippedRule { rule, tensor_count, .. }: &SkippedRule) -> Message {
    match tensor_count {
        0 => Message::verbatim(rule),
        1 => message!("report.check.one_tensor", "%{rule} (1 tensor)", rule = rule),
        count => message!(
            "report.check.tensors",
            "%{rule} (%{count} tensors)",
            rule = rule,
            count = count
        ),
    }
}
