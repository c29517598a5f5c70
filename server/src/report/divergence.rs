//! The first divergence and the first changes, in the report of `compare`.

use super::document::{Block, Document, Row, Text, row};
use super::layouts::build_error_holder_field;
use super::phrases::{
    build_dump_name_field, build_source_fields, describe_call, describe_source_line, describe_step,
    describe_tensor,
};
use dump_api::{
    CallChange, ComparedBy, ComparisonSide, Divergence, Float, Message, PairRow, WorstElement,
    message,
};
use dump_core::model::StackFrame;

pub fn add_divergence(document: &mut Document, divergence: &Divergence) {
    let location = &divergence.pair.location;
    let heading = message!(
        "report.compare.first_divergence",
        "First divergence: %{op} %{port} (%{inner})",
        op = location.op_type,
        port = location.format_port()
    );
    document.add_heading(heading.with_inner(describe_step(location)));
    let mut fields = build_cause_fields(divergence);
    fields.extend(build_error_fields(divergence.effect.as_ref().unwrap_or(&divergence.pair)));
    document.add_block(Block::Fields(fields));
}

/// `heading` has the placeholder `%{inner}` for the description of `change`.
pub fn add_change(document: &mut Document, heading: Message, change: &CallChange) {
    let CallChange { location, name, value, reference, source } = change;
    document.add_heading(heading.with_inner(describe_values(name, value, reference)));
    let mut rows = vec![row![describe_call(location) + " (" + describe_step(location) + ")"]];
    rows.extend(source.iter().map(|source| row![describe_source_line(source)]));
    document.add_block(Block::Table { header: None, rows });
}

fn build_cause_fields(divergence: &Divergence) -> Vec<Row> {
    let PairRow { location, reference, .. } = &divergence.pair;
    let mut fields = vec![
        row![message!("report.field.run", "Run"), location.run.as_str()],
        row![message!("report.field.call", "Call"), describe_call(location)],
    ];
    fields.extend(build_dump_name_field(location));
    if let Some(counterpart) = reference
        && counterpart.readable_name != location.readable_name
    {
        fields.push(row![
            message!("report.field.counterpart", "Counterpart"),
            describe_call(counterpart)
        ]);
    }
    if let Some(source) = &divergence.source {
        fields.extend(build_source_fields(source, format_path_and_line));
    }
    if let Some(source) = &divergence.nearby_source {
        let note = message!("report.compare.producer", "(a call that feeds it)");
        fields.push(row![
            message!("report.field.near", "Near"),
            describe_source_line(source) + "  " + note
        ]);
    }
    fields.push(row![message!("report.field.cause", "Cause"), &divergence.cause_message]);
    fields.extend(build_error_holder_field(&divergence.shards));
    if let Some(side) = divergence.wrong_side {
        let kernel = match side {
            ComparisonSide::Run => message!("report.compare.target_kernel", "this run's kernel"),
            ComparisonSide::Reference => {
                message!("report.compare.reference_kernel", "the reference's kernel")
            }
        };
        fields.push(row![message!("report.field.wrong", "Wrong"), kernel]);
    }
    if let Some(effect) = &divergence.effect {
        fields.push(row![
            message!("report.field.seen_at", "Seen at"),
            describe_tensor(&effect.location)
        ]);
    }
    fields
}

fn build_error_fields(pair: &PairRow) -> Vec<Row> {
    let mut fields = Vec::new();
    let errors = describe_errors(pair);
    if !errors.is_empty() {
        fields.push(row![message!("report.field.error", "Error"), errors]);
    }
    if let Some(element) = pair.metrics.worst_elements.first() {
        fields.push(row![message!("report.field.worst", "Worst"), describe_element(element)]);
    }
    let basis = match pair.metrics.compared_by {
        ComparedBy::Values => message!("report.basis.values", "values"),
        ComparedBy::Statistics => message!("report.basis.statistics", "statistics"),
        ComparedBy::Checksum => message!("report.basis.checksum", "checksum"),
        ComparedBy::Nothing => message!("report.basis.nothing", "nothing"),
    };
    fields.push(row![message!("report.field.by", "By"), basis]);
    fields
}

fn describe_element(element: &WorstElement) -> Message {
    let [value, reference] =
        [&element.value, &element.reference].map(|value| value.format_cell(Float::format_shortest));
    if element.index.is_empty() {
        return message!(
            "report.compare.scalar",
            "It is %{value} here and %{reference} in the reference",
            value = value,
            reference = reference
        );
    }
    describe_values(&format!("{:?}", element.index), &value, &reference)
}

fn describe_values(name: &str, value: &str, reference: &str) -> Message {
    message!(
        "report.compare.values",
        "%{name} is %{value} here and %{reference} in the reference",
        name = name,
        value = value,
        reference = reference
    )
}

fn describe_errors(pair: &PairRow) -> Text {
    let metrics = &pair.metrics;
    let labelled_values = [
        (
            message!("report.error.relative_l2", "relative L2"),
            metrics.relative_l2.map(Float::format_brief),
        ),
        (
            message!("report.error.max_absolute", "max absolute"),
            metrics.max_abs_error.map(Float::format_brief),
        ),
        (
            message!("report.error.max_relative", "max relative"),
            metrics.max_relative_error.map(Float::format_brief),
        ),
        (
            message!("report.error.cosine", "cosine"),
            metrics.cosine.map(|Float(cosine)| format!("{cosine:.6}")),
        ),
    ];
    let parts = labelled_values
        .into_iter()
        .filter_map(|(label, value)| Some(Text::from(label) + " " + value?));
    let finite_errors = Text::join(parts, ", ");
    let count = metrics.non_finite_differing.unwrap_or(0);
    if count == 0 {
        return finite_errors;
    }
    let total: u64 = pair.shape.iter().flatten().product();
    let text = Text::from(message!(
        "report.error.non_finite",
        "NaN or Inf differs in %{count} of %{total} elements",
        count = count,
        total = total
    ));
    if count == total {
        text
    } else {
        text + message!("report.error.where_finite", "; where both are finite, ") + finite_errors
    }
}

fn format_path_and_line(frame: &StackFrame) -> String {
    format!("{}:{}", frame.file, frame.line)
}
