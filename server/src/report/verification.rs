//! The report of `verify`.

use super::document::{Block, Document, Row, Severity, Text, row};
use super::phrases::{
    build_dump_name_field, build_source_fields, describe_call, describe_location,
    describe_omitted_rows, describe_tensor,
};
use crate::render::cells::{format_optional, format_shape};
use dump_api::{Float, Mismatch, Verification, VerificationOutcome, message};
use dump_core::model::StackFrame;

const MAX_VALUE_ROWS: usize = 8;
const MAX_MISMATCH_ROWS: usize = 20;
const MAX_UNSUPPORTED_ROWS: usize = 20;

pub fn build_document(report: &Verification, has_several_runs: bool) -> Document {
    let mut document = Document::default();
    let severity = match report.outcome {
        VerificationOutcome::Verified => Severity::Success,
        VerificationOutcome::Incomplete => Severity::Incomplete,
        VerificationOutcome::Mismatched => Severity::Finding,
    };
    for (index, line) in report.summary.iter().enumerate() {
        let text = Text::from(&line.message);
        document.add_block(if index == 0 {
            Block::Verdict(severity, text)
        } else {
            Block::Line(text)
        });
    }
    if let [first, others @ ..] = &report.mismatches[..] {
        document.add_heading(message!("report.verify.first_mismatch", "First mismatch"));
        document.add_block(Block::Fields(build_mismatch_fields(first, has_several_runs)));
        document.start_section();
        document.add_block(build_value_table(first));
        add_later_mismatches(&mut document, others, has_several_runs);
    }
    // Without a verified call, the verdict already gives the reason for all.
    if report.counts.verified_calls > 0 || report.unsupported.len() <= 3 {
        let rows = report.unsupported.iter().take(MAX_UNSUPPORTED_ROWS);
        let rows = rows.map(|entry| {
            row![entry.op_type.as_str(), entry.count.to_string(), &entry.reason.message]
        });
        document.add_table_section(
            message!("report.verify.unsupported", "Unsupported"),
            rows.collect(),
        );
        add_omitted_count(&mut document, report.unsupported.len(), MAX_UNSUPPORTED_ROWS);
    }
    document
}

fn build_mismatch_fields(mismatch: &Mismatch, has_several_runs: bool) -> Vec<Row> {
    let Mismatch { location, elements, metrics, .. } = mismatch;
    let mut fields = Vec::new();
    if has_several_runs {
        fields.push(row![message!("report.field.run", "Run"), location.run.as_str()]);
    }
    fields.push(row![message!("report.field.call", "Call"), describe_call(location)]);
    fields.extend(build_dump_name_field(location));
    if let Some(source) = &mismatch.source {
        fields.extend(build_source_fields(source, StackFrame::format_location));
    }
    let (dtype, shape) = (format_optional(mismatch.dtype), format_shape(Some(&mismatch.shape)));
    let wrong = message!(
        "report.verify.wrong_elements",
        "%{count} of %{total} examined elements",
        count = elements.count,
        total = metrics.checked_elements
    );
    fields.extend([
        row![
            message!("report.field.tensor", "Tensor"),
            format!("{} {dtype} {shape}", location.format_port())
        ],
        row![message!("report.field.wrong", "Wrong"), wrong],
        row![message!("report.field.file", "File"), Text::from_code(&location.file)],
    ]);
    fields
}

fn build_value_table(mismatch: &Mismatch) -> Block {
    let header = row![
        message!("report.column.index", "index"),
        message!("report.column.expected", "expected"),
        message!("report.column.dumped", "dumped"),
        message!("report.column.bound", "bound"),
    ];
    let format_value = |value: Float| match mismatch.dtype {
        Some(dtype) if dtype.fits_f32() => format!("{:?}", value.0 as f32),
        _ => value.format_shortest(),
    };
    let rows = mismatch.values.iter().take(MAX_VALUE_ROWS).map(|element| {
        row![
            format!("{:?}", element.index),
            format_value(element.expected),
            format_value(element.dumped),
            format!("{:.1e}", element.bound.0),
        ]
    });
    Block::Table { header: Some(header), rows: rows.collect() }
}

fn add_later_mismatches(document: &mut Document, mismatches: &[Mismatch], has_several_runs: bool) {
    if mismatches.is_empty() {
        return;
    }
    let header = row![
        message!("report.column.iteration", "iteration"),
        message!("report.column.rank", "rank"),
        message!("report.column.operator", "operator"),
        message!("report.column.line", "line"),
        message!("report.column.cause", "cause"),
    ];
    let build_row = |Mismatch { location, source, cause_message, .. }: &Mismatch| {
        let run = if has_several_runs { format!("{}: ", location.run) } else { String::new() };
        row![
            format_optional(location.iteration),
            location.rank.to_string(),
            Text::from(run) + describe_tensor(location),
            source.as_ref().map_or_else(|| "–".into(), describe_location),
            cause_message,
        ]
    };
    let rows = mismatches.iter().take(MAX_MISMATCH_ROWS).map(build_row).collect();
    document.add_heading(message!("report.verify.later_mismatches", "Later mismatches"));
    document.add_block(Block::Table { header: Some(header), rows });
    add_omitted_count(document, mismatches.len(), MAX_MISMATCH_ROWS);
}

fn add_omitted_count(document: &mut Document, count: usize, limit: usize) {
    if count > limit {
        document.add_line(describe_omitted_rows((count - limit) as u64, "json"));
    }
}
