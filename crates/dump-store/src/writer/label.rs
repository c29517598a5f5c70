//! The identification of a tensor in a file name and in a row of `statistic.csv`.

use dump_core::model::Io;
use dump_core::names::{CallName, mangle_name};

/// The fields that name one tensor.
#[derive(Clone, Copy, Debug)]
pub struct TensorLabel<'a> {
    pub call: CallName<'a>,
    pub io: Io,
    pub slot: u32,
    pub format: Option<&'a str>,
    /// The operator's dtype as it appears in the file name. MindSpore before 2.4 omits it.
    pub dtype: Option<&'a str>,
}

impl TensorLabel<'_> {
    pub(super) fn format_file_name(&self) -> String {
        let mut fields = self.format_fields().to_vec();
        if let Some(format) = self.format {
            fields.push(sanitize_name(&mangle_name(format)));
            if let Some(dtype) = self.dtype {
                fields.push(sanitize_name(&mangle_name(dtype)));
            }
        }
        format!("{}.npy", fields.join("."))
    }

    /// Returns the operator type and name, task, stream, timestamp, direction and slot.
    pub(super) fn format_fields(&self) -> [String; 7] {
        let CallName { op_type, op_name, task, stream, timestamp_us } = self.call;
        [
            sanitize_name(&mangle_name(op_type)),
            sanitize_name(op_name),
            task.to_string(),
            stream.unwrap_or(0).to_string(),
            timestamp_us.to_string(),
            self.io.name().to_owned(),
            self.slot.to_string(),
        ]
    }
}

/// Replaces characters so that `text` is valid both as a non-hidden path component, and as an
/// unquoted CSV cell that a spreadsheet does not evaluate as a formula.
pub(super) fn sanitize_name(text: &str) -> String {
    let sanitize = |(offset, character): (usize, char)| match character {
        '/' | '\\' | ' ' | ',' | '"' => '_',
        '.' | '=' | '+' | '-' | '@' | '(' | '[' if offset == 0 => '_',
        _ if character.is_control() => '_',
        _ => character,
    };
    if text.is_empty() { "_".to_owned() } else { text.char_indices().map(sanitize).collect() }
}
