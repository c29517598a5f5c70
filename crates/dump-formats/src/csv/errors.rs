//! Describes and counts the invalid lines of a file.

use crate::read_context::ReadContext;
use dump_core::{Message, ReadError, ReadErrorKind, message};

/// The number of invalid lines that are reported individually. The rest are only counted.
const MAX_REPORTED_LINES: u64 = 20;
const MAX_QUOTED_CHARS: usize = 40;

pub fn describe_column_count(expected: usize, found: usize) -> Message {
    message!(
        "format.csv.wrong_column_count",
        "expected %{expected} columns, found %{found}",
        expected = expected,
        found = found
    )
}

/// Describes a `cell` in the column `title` that does not contain what is `expected`.
pub fn describe_invalid_cell(title: &str, cell: &str, expected: Message) -> Message {
    let found: String = cell.chars().take(MAX_QUOTED_CHARS).collect();
    message!(
        "format.csv.invalid_cell",
        "expected %{inner} under %{title}, found %{found}",
        title = format!("{title:?}"),
        found = format!("{found:?}")
    )
    .with_inner(expected)
}

/// Describes an unterminated line that ends in a number.
pub fn describe_incomplete_number() -> Message {
    message!("format.csv.incomplete_number", "the last number may be incomplete")
}

/// Reports the invalid lines of one file.
#[derive(Default)]
pub struct LineErrors {
    count: u64,
}

impl LineErrors {
    pub fn add_error(&mut self, line_number: u64, reason: Message, context: &mut ReadContext<'_>) {
        self.count += 1;
        if self.count <= MAX_REPORTED_LINES {
            context.add_error(ReadError::corrupt(reason).with_line(line_number));
        }
    }

    /// Reports the number of omitted errors. `truncated_line` is the number and the error of an
    /// unterminated last line.
    pub fn finish(self, truncated_line: Option<(u64, Message)>, context: &mut ReadContext<'_>) {
        if self.count > MAX_REPORTED_LINES {
            context.add_error(ReadError::corrupt(message!(
                "format.csv.omitted_errors",
                "%{count} more lines could not be read",
                count = self.count - MAX_REPORTED_LINES
            )));
        }
        if let Some((line_number, reason)) = truncated_line {
            let message =
                message!("format.csv.truncated_row", "truncated in the last row: %{inner}")
                    .with_inner(reason);
            context.add_error(
                ReadError::new(ReadErrorKind::Truncated, message).with_line(line_number),
            );
        }
    }
}
