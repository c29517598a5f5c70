//! The wording of what several reports have: names, steps and source lines.

use super::document::{Row, Style, Text, row};
use dump_api::{Message, SourceLine, TensorLocation, message};
use dump_core::model::StackFrame;

/// Returns the module path and type of the call of `location`.
pub fn describe_call(location: &TensorLocation) -> Text {
    let style = Style::Name { dump_name: location.op_name.clone() };
    Text::new(location.readable_name.to_message(), style)
}

/// Returns the call and the port of `location`.
pub fn describe_tensor(location: &TensorLocation) -> Text {
    describe_call(location) + " " + location.format_port()
}

/// Returns a field with the call's name in the dump, unless that is also its readable name.
pub fn build_dump_name_field(location: &TensorLocation) -> Option<Row> {
    if location.readable_name.as_str() == location.op_name {
        return None;
    }
    Some(row![message!("report.field.name", "Name"), Text::from_code(&location.op_name)])
}

pub fn describe_step(location: &TensorLocation) -> Message {
    let rank = location.rank;
    match location.iteration {
        Some(iteration) => message!(
            "report.step",
            "rank %{rank}, iteration %{iteration}",
            rank = rank,
            iteration = iteration
        ),
        None => describe_ranks(rank),
    }
}

pub fn describe_ranks(ranks: impl ToString) -> Message {
    message!("report.rank", "rank %{rank}", rank = ranks)
}

pub fn describe_step_count(count: u64) -> Message {
    if count == 1 {
        message!("report.one_step", "1 step")
    } else {
        message!("report.steps", "%{count} steps", count = count)
    }
}

/// Says that `count` rows are omitted, and which `--format` has them.
pub fn describe_omitted_rows(count: u64, format: &str) -> Message {
    message!(
        "report.omitted_rows",
        "… and %{count} more, which --format %{format} lists",
        count = count,
        format = format
    )
}

/// Returns the file name and line number of `source`, or else those of its neighbors.
pub fn describe_location(source: &SourceLine) -> Text {
    let frames = source.list_leading_frames().into_iter();
    Text::join(frames.map(|(relation, frame)| relation.describe(&frame.format_location())), ", ")
}

/// Like [`describe_location`], with the code of a reliable line.
pub fn describe_source_line(source: &SourceLine) -> Text {
    if source.is_reliable {
        append_code(describe_location(source), &source.frame)
    } else {
        describe_location(source)
    }
}

/// Returns a field for each leading line of `source`, and for an unreliable one a field that says so.
pub fn build_source_fields(
    source: &SourceLine,
    format_location: fn(&StackFrame) -> String,
) -> Vec<Row> {
    let mut fields = Vec::new();
    let mut label = Some(message!("report.field.line", "Line").into());
    for (relation, frame) in source.list_leading_frames() {
        let location = relation.describe(&format_location(frame));
        fields.push(vec![label.take().unwrap_or_default(), append_code(location.into(), frame)]);
    }
    if !source.is_reliable {
        let note = message!(
            "report.unreliable_line",
            "(the recorded line, %{location}, may be that of another operator call)",
            location = source.frame.format_location()
        );
        fields.push(row!["", note]);
    }
    fields
}

fn append_code(location: Text, frame: &StackFrame) -> Text {
    let code = frame.code.trim();
    if code.is_empty() { location } else { location + "  " + Text::from_code(code) }
}
