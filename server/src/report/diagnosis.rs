//! The report of `diagnose`: the verdicts, and then the evidence for each.

use super::diagnosis_tables::{build_benign_rows, build_path_rows, build_rank_rows};
use super::document::{Block, Document, Row, Severity, Text, row};
use super::phrases::{
    build_dump_name_field, build_source_fields, describe_source_line, describe_step_count,
    describe_tensor,
};
use crate::render::cells::format_optional;
use dump_api::{
    Coverage, Diagnosis, Impact, Message, NonFiniteKind, Origin, OriginCategory, Outcome, message,
};
use dump_core::model::StackFrame;
use dump_core::names::STANDALONE_OP_TYPE;
use dump_engine::RunDiagnosis;
use std::path::Path;

/// `path` is the argument of the command, and the names of files are relative to `base_path`.
pub fn build_document(path: &Path, base_path: &Path, runs: &[RunDiagnosis]) -> Document {
    let mut document = Document::default();
    for RunDiagnosis { run_name, diagnosis, .. } in runs {
        let severity = match diagnosis.verdict.outcome {
            Outcome::Clean => Severity::Success,
            Outcome::Pending | Outcome::Incomplete => Severity::Incomplete,
            Outcome::Affected => Severity::Finding,
        };
        let verdict = Text::from(format!("{run_name}: ")) + describe_verdict(diagnosis);
        document.add_block(Block::Verdict(severity, verdict));
    }
    for run in runs {
        let Diagnosis { verdict, next_dump, other_origins, .. } = &run.diagnosis;
        let has_details = verdict.origin.is_some()
            || verdict.benign_count > 0
            || next_dump.is_some()
            || !other_origins.is_empty();
        if runs.len() > 1 && has_details {
            document.add_heading(message!("report.run", "Run %{run}", run = run.run_name));
        }
        add_evidence(&mut document, base_path, &run.diagnosis);
        add_next_step(&mut document, path, run);
    }
    document
}

fn add_evidence(document: &mut Document, base_path: &Path, diagnosis: &Diagnosis) {
    if let Some(origin) = &diagnosis.verdict.origin {
        document.start_section();
        document.add_block(Block::Fields(build_origin_fields(base_path, origin, diagnosis)));
        let path_rows = build_path_rows(diagnosis, origin.location.step_id);
        document.add_table_section(describe_path(diagnosis.impact), path_rows);
        let heading = message!("report.diagnosis.ranks", "First bad call on each rank");
        document.add_table_section(heading, build_rank_rows(diagnosis));
    }
    let rows = diagnosis.other_origins.iter().map(|other| {
        let label = message!(
            "report.diagnosis.execution",
            "Execution %{execution}",
            execution = other.location.execution
        );
        row![label, describe_origin(other), &other.cause_message]
    });
    let heading = message!("report.diagnosis.earlier_executions", "Earlier executions");
    document.add_table_section(heading, rows.collect());
    document.add_table_section(
        message!("report.diagnosis.benign", "Benign"),
        build_benign_rows(diagnosis),
    );
}

fn add_next_step(document: &mut Document, path: &Path, run: &RunDiagnosis) {
    if !run.covers_whole_run {
        document.start_section();
        document.add_line(message!(
            "report.diagnosis.partial_run",
            "This covers only %{path}. For the whole run:",
            path = path.display()
        ));
        document
            .add_block(Block::Listing(format!("  dumpscope diagnose {}", run.run_root.display())));
    } else if let Some(next_dump) = &run.diagnosis.next_dump {
        let caption =
            message!("report.diagnosis.config", "A config for %{tool}:", tool = next_dump.tool);
        document.start_section();
        document.add_line(Text::from(&next_dump.advice.message) + " " + caption);
        document.add_block(Block::Listing(next_dump.config.clone()));
    }
}

fn build_origin_fields(directory: &Path, origin: &Origin, diagnosis: &Diagnosis) -> Vec<Row> {
    let location = &origin.location;
    let mut fields = vec![row![message!("report.field.cause", "Cause"), &origin.cause_message]];
    let preceding_sources =
        diagnosis.get_preceding_nodes().iter().filter_map(|node| node.source.as_ref());
    let preceding_source = preceding_sources.rev().find(|source| source.is_reliable);
    if let Some(source) = &origin.source {
        fields.extend(build_source_fields(source, StackFrame::format_location));
    } else if let Some(source) = preceding_source {
        let note =
            Text::from(message!("report.diagnosis.line_not_recorded", "not recorded; at or after"));
        fields.push(row![
            message!("report.field.line", "Line"),
            note + " " + describe_source_line(source)
        ]);
    }
    let mut call = describe_tensor(location);
    if let Some(op) = &origin.gradient_of {
        call += message!("report.diagnosis.gradient_of", ", the gradient of %{op}", op = op);
    }
    fields.push(row![message!("report.field.call", "Call"), call]);
    fields.extend(build_dump_name_field(location));
    if let Some(elements) = &origin.elements
        && elements.element_count > 1
    {
        let mut text = Text::from(message!(
            "report.diagnosis.elements",
            "%{count} of %{total}, at %{ranges}",
            count = elements.count,
            total = elements.element_count,
            ranges = elements.format_ranges()
        ));
        if elements.is_contiguous_block {
            text +=
                message!("report.diagnosis.block", "; one block points to memory, not arithmetic");
        }
        fields.push(row![message!("report.field.elements", "Elements"), text]);
    }
    if let Some(amplifier) = &diagnosis.amplifier {
        let mut text = Text::from(&amplifier.reason.message);
        if let Some(source) = &amplifier.source {
            text = text + "  " + describe_source_line(source);
        }
        fields.push(row![message!("report.field.before", "Before"), text]);
    }
    let file = directory.join(&location.file).display().to_string();
    fields.push(row![message!("report.field.file", "File"), Text::from_code(&file)]);
    fields
}

fn describe_verdict(diagnosis: &Diagnosis) -> Text {
    let verdict = &diagnosis.verdict;
    if let Some(origin) = &verdict.origin {
        return describe_origin(origin);
    }
    let Coverage { steps: step_count, read: read_count, .. } = verdict.coverage;
    let outcome = if verdict.outcome == Outcome::Clean {
        message!("report.diagnosis.clean", "clean. No NaN or Inf has an impact in %{inner}.")
    } else if read_count == step_count {
        message!(
            "report.diagnosis.undecided",
            "incomplete. No impact found in %{inner}, but the dump cannot rule it out."
        )
    } else {
        message!(
            "report.diagnosis.partly_read",
            "incomplete. No impact found, with %{read} of %{inner} read in full.",
            read = read_count
        )
    };
    let mut sentences = vec![outcome.with_inner(describe_step_count(step_count))];
    sentences.extend(diagnosis.missing_data.first().map(|gap| gap.message.clone()));
    match verdict.skipped_iterations {
        0 => {}
        1 => sentences
            .push(message!("report.diagnosis.one_skipped", "The loss scaler skipped 1 iteration.")),
        count => sentences.push(message!(
            "report.diagnosis.skipped",
            "The loss scaler skipped %{count} iterations.",
            count = count
        )),
    }
    Text::join(sentences, " ")
}

fn describe_origin(origin: &Origin) -> Text {
    let location = &origin.location;
    let op = &location.op_type;
    let category = match origin.category {
        OriginCategory::Operator => {
            message!("report.origin.operator", "%{inner} born in %{op}", op = op)
        }
        OriginCategory::Optimizer => {
            message!("report.origin.optimizer", "%{inner} born in the optimizer (%{op})", op = op)
        }
        OriginCategory::Batch => message!("report.origin.batch", "%{inner} came in with the batch"),
        OriginCategory::Earlier => message!(
            "report.origin.earlier",
            "%{inner} born before the dump begins, first read by %{op}",
            op = op
        ),
        OriginCategory::Undumped if op == STANDALONE_OP_TYPE => message!(
            "report.origin.standalone",
            "%{inner} first appears in %{name}",
            name = location.op_name
        ),
        OriginCategory::Undumped => message!(
            "report.origin.undumped",
            "%{inner} born outside the dump, first read by %{op}",
            op = op
        ),
    };
    let kind = match origin.kind {
        NonFiniteKind::Invalid => message!("report.origin.invalid_value", "Invalid value"),
        kind => Message::verbatim(kind.name()),
    };
    let mut text = Text::from(category.with_inner(kind));
    text += message!(
        "report.origin.step",
        ", on rank %{rank} in iteration %{iteration}",
        rank = location.rank,
        iteration = format_optional(location.iteration)
    );
    if location.execution > 0 {
        text += message!(
            "report.origin.execution",
            ", execution %{execution}",
            execution = location.execution
        );
    }
    if origin.is_uncertain {
        text += message!("report.origin.uncertain", " (a guess)");
    }
    text
}

fn describe_path(impact: Option<Impact>) -> Message {
    match impact {
        Some(Impact::Result) => message!("report.path.result", "Path to a result"),
        Some(Impact::State) => message!("report.path.state", "Path to a weight or other state"),
        Some(Impact::Overflow) => message!("report.path.overflow", "Path to the overflow"),
        Some(Impact::Corruption) => message!("report.path.corruption", "Path to the altered input"),
        Some(Impact::WrongValue) => {
            message!("report.path.wrong_value", "Path to a finite but wrong output")
        }
        Some(Impact::Unobserved) | None => {
            message!("report.path.unobserved", "Path to where the dump ends")
        }
    }
}
