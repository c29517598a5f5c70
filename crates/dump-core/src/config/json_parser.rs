//! Parses a config's JSON with MindSpore's leniency, and describes its syntax errors.

use super::diagnostic::ConfigDiagnostic;
use super::json::{MAX_QUOTED_CHARS, Node, Value};
use super::report::Report;
use crate::message;
use crate::message::Message;
use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

/// The maximum size of a config, which is enough for about 20,000 kernel names.
pub const MAX_CONFIG_BYTES: usize = 4 << 20;
/// The deepest settings are the items of a list in a block. Deeper values are skipped.
const MAX_DEPTH: usize = 3;

/// Parses the first JSON value. Like MindSpore, it skips a BOM and ignores trailing text.
pub(super) fn parse_json<'a>(bytes: &'a [u8], report: &mut Report) -> Option<Node<'a>> {
    if bytes.len() > MAX_CONFIG_BYTES {
        let message = message!(
            "config.file_too_large",
            "The file is larger than %{limit} MiB, the limit for a dump config. Check that it is the right file.",
            limit = MAX_CONFIG_BYTES >> 20
        );
        report.errors.push(ConfigDiagnostic::new("", 1, message));
        return None;
    }
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    let mut parser = Parser { jiter: Jiter::new(bytes), bytes, counted_bytes: 0, line: 1 };
    let root = parser.parse_node(String::new(), 0);
    match &root {
        Ok(_) if parser.jiter.finish().is_err() => {
            let message = message!(
                "config.json_trailing_text",
                "MindSpore ignores the text after the closing brace. Remove it."
            );
            report.warnings.push(ConfigDiagnostic::new(
                "",
                parser.count_lines_to(parser.jiter.current_index()),
                message,
            ));
        }
        Ok(_) => {}
        Err(error) => {
            let (offset, message) = describe_syntax_error(error, bytes);
            report.errors.push(ConfigDiagnostic::new("", parser.count_lines_to(offset), message));
        }
    }
    root.ok()
}

/// Returns the byte offset of a syntax error and a message with its correction.
fn describe_syntax_error(error: &JiterError, bytes: &[u8]) -> (usize, Message) {
    let offset = error.index.min(bytes.len());
    let message = match (&error.error_type, &bytes[offset..]) {
        _ if bytes.iter().take(4).any(|&byte| byte == 0) => {
            message!(
                "config.json_not_utf8",
                "Not valid JSON: MindSpore reads only UTF-8. Save the file as UTF-8."
            )
        }
        (JiterErrorType::JsonError(JsonErrorType::TrailingComma), _) => {
            let comma_offset = memchr::memrchr(b',', &bytes[..offset]).unwrap_or(offset);
            return (
                comma_offset,
                message!(
                    "config.json_trailing_comma",
                    "Not valid JSON: remove the comma after the last item."
                ),
            );
        }
        (_, [b'/' | b'#', ..]) => {
            message!("config.json_comment", "Not valid JSON: remove the comment.")
        }
        (_, [b'\'' | 0x80.., ..]) => {
            message!(
                "config.json_punctuation",
                "Not valid JSON: use plain ASCII punctuation and straight double quotes."
            )
        }
        (_, [b'T' | b'F', ..]) => message!(
            "config.json_boolean_case",
            "Not valid JSON: write true and false in lower case."
        ),
        (cause, _) => {
            message!(
                "config.json_syntax",
                "Not valid JSON: %{cause}. Correct it on or before this line.",
                cause = cause
            )
        }
    };
    (offset, message)
}

struct Parser<'a> {
    jiter: Jiter<'a>,
    bytes: &'a [u8],
    /// The byte offset up to which lines have been counted. `line` is the line at that offset.
    counted_bytes: usize,
    line: u32,
}

impl<'a> Parser<'a> {
    fn count_lines_to(&mut self, offset: usize) -> u32 {
        let skipped = self.bytes.get(self.counted_bytes..offset).unwrap_or_default();
        self.line += memchr::memchr_iter(b'\n', skipped).count() as u32;
        self.counted_bytes += skipped.len();
        self.line
    }

    fn parse_node(&mut self, key: String, depth: usize) -> Result<Node<'a>, JiterError> {
        let peek = self.jiter.peek()?;
        let start = self.jiter.current_index();
        let line = self.count_lines_to(start);
        let value = match peek {
            Peek::True | Peek::False => Value::Bool(self.jiter.known_bool(peek)?),
            Peek::String => Value::String(self.jiter.known_str()?.to_owned()),
            Peek::Array if depth < MAX_DEPTH => Value::Array(self.parse_items(&key, depth + 1)?),
            Peek::Object if depth < MAX_DEPTH => Value::Object(self.parse_members(depth + 1)?),
            _ => {
                self.jiter.known_skip(peek)?;
                if peek.is_num() { Value::Number } else { Value::Other }
            }
        };
        Ok(Node { key, line, raw: self.jiter.slice_to_current(start), value })
    }

    fn parse_items(&mut self, key: &str, depth: usize) -> Result<Vec<Node<'a>>, JiterError> {
        let key: String = key.chars().take(MAX_QUOTED_CHARS).collect();
        let (mut items, mut next) = (Vec::new(), self.jiter.known_array()?);
        while next.is_some() {
            items.push(self.parse_node(key.clone(), depth)?);
            next = self.jiter.array_step()?;
        }
        Ok(items)
    }

    fn parse_members(&mut self, depth: usize) -> Result<Vec<Node<'a>>, JiterError> {
        let (mut members, mut next) = (Vec::new(), self.jiter.known_object()?.map(str::to_owned));
        while let Some(key) = next {
            members.push(self.parse_node(key, depth)?);
            next = self.jiter.next_key()?.map(str::to_owned);
        }
        Ok(members)
    }
}
