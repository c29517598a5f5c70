//! Streams the members of one large JSON object, with `jiter` as the tokenizer.
//!
//! serde_json does not fit: Python writes the bare tokens `NaN` and `Infinity`, and the file of a
//! running or crashed job ends early, yet its complete members must be read.

use dump_core::{ReadError, ReadErrorKind, message};
use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, JsonValue, Peek};
use std::io::Read;

const BLOCK_BYTES: usize = 256 << 10;
/// One member is in memory at a time. A call with 10,000 tensors needs about 3 MiB.
const MAX_MEMBER_BYTES: usize = 64 << 20;

/// Calls `visit` for each complete member of the root object or, if `parent_key` is given, of the
/// object under that key. A root array has no members.
pub(super) fn visit_members(
    file: impl Read,
    parent_key: Option<&str>,
    mut visit: impl FnMut(&str, &JsonValue<'_>),
) -> Result<(), ReadError> {
    let mut buffer = TextBuffer::new(file);
    let mut cursor = MemberCursor {
        parent_key,
        is_inside_parent: false,
        is_before_object: true,
        key: String::new(),
    };
    loop {
        if !buffer.read_more()? {
            let message = message!(
                "format.json.truncated",
                "truncated: the JSON ends early; its complete entries were read"
            );
            return Err(ReadError::new(ReadErrorKind::Truncated, message)
                .with_line(buffer.get_line_number(0)));
        }
        let mut jiter = Jiter::new(buffer.text.as_bytes()).with_allow_inf_nan();
        let mut consumed_bytes = 0;
        let error = loop {
            match cursor.advance(&mut jiter, &mut visit) {
                Ok(true) => consumed_bytes = jiter.current_index(),
                Ok(false) => return Ok(()),
                Err(error) => break error,
            }
        };
        if !is_end_of_input(&error) {
            let message = message!(
                "format.json.invalid_syntax",
                "not valid JSON: %{cause}",
                cause = error.error_type
            );
            return Err(ReadError::corrupt(message).with_line(buffer.get_line_number(error.index)));
        }
        buffer.discard_prefix(consumed_bytes);
    }
}

/// Calls `visit` for each complete member of the root object of a file that lists no tensors.
/// msprobe rewrites such a file in place, so truncation is normal in a running or crashed job.
pub(super) fn visit_members_ignoring_truncation(
    bytes: &[u8],
    visit: impl FnMut(&str, &JsonValue<'_>),
) -> Result<(), ReadError> {
    match visit_members(bytes, None, visit) {
        Err(error) if error.kind != ReadErrorKind::Truncated => Err(error),
        _ => Ok(()),
    }
}

fn is_end_of_input(error: &JiterError) -> bool {
    use JsonErrorType::*;
    matches!(
        error.error_type,
        JiterErrorType::JsonError(
            EofWhileParsingList
                | EofWhileParsingObject
                | EofWhileParsingString
                | EofWhileParsingValue
        )
    )
}

/// A position between two members. An error leaves it unchanged, to be retried with more input.
struct MemberCursor<'a> {
    parent_key: Option<&'a str>,
    /// Whether the position is in the object under `parent_key`.
    is_inside_parent: bool,
    /// Whether the next token is the opening brace of the object.
    is_before_object: bool,
    key: String,
}

impl MemberCursor<'_> {
    /// Consumes one member or closing brace. Returns `false` at the end of the document.
    fn advance(
        &mut self,
        jiter: &mut Jiter<'_>,
        visit: &mut impl FnMut(&str, &JsonValue<'_>),
    ) -> Result<bool, JiterError> {
        if self.is_before_object && jiter.peek()? == Peek::Array {
            return Ok(false);
        }
        let key = if self.is_before_object { jiter.next_object()? } else { jiter.next_key()? };
        let Some(key) = key else {
            self.is_before_object = false;
            if self.is_inside_parent {
                self.is_inside_parent = false;
                return Ok(true);
            }
            jiter.finish()?;
            return Ok(false);
        };
        key.clone_into(&mut self.key);
        let token = jiter.peek()?;
        if !self.is_inside_parent && self.parent_key == Some(&self.key) && token == Peek::Object {
            self.is_inside_parent = true;
            self.is_before_object = true;
            return Ok(true);
        }
        let value = jiter.known_value(token)?;
        if token.is_num() {
            // Only a following token proves that a number is complete.
            jiter.peek()?;
        }
        if self.is_inside_parent || self.parent_key.is_none() {
            visit(&self.key, &value);
        }
        self.is_before_object = false;
        Ok(true)
    }
}

/// The text that has been decoded from a file and not yet consumed.
struct TextBuffer<R> {
    file: R,
    decoder: encoding_rs::Decoder,
    block: Vec<u8>,
    text: String,
    discarded_line_count: u64,
}

impl<R: Read> TextBuffer<R> {
    fn new(file: R) -> Self {
        let decoder = encoding_rs::UTF_8.new_decoder();
        Self { file, decoder, block: Vec::new(), text: String::new(), discarded_line_count: 0 }
    }

    /// Appends to `text`, or returns `false` at the end of the file. The length at least doubles,
    /// so all attempts to parse a long member cost at most twice as much as the last.
    fn read_more(&mut self) -> Result<bool, ReadError> {
        if self.text.len() >= MAX_MEMBER_BYTES {
            let message = message!(
                "format.json.entry_too_large",
                "an entry exceeds the limit of %{limit} MiB",
                limit = MAX_MEMBER_BYTES >> 20
            );
            return Err(ReadError::too_large(message).with_line(self.get_line_number(0)));
        }
        let requested_bytes =
            self.text.len().min(MAX_MEMBER_BYTES - self.text.len()).max(BLOCK_BYTES);
        self.block.clear();
        let read_bytes =
            self.file.by_ref().take(requested_bytes as u64).read_to_end(&mut self.block)?;
        self.text.reserve(self.decoder.max_utf8_buffer_length(read_bytes).unwrap_or(0));
        _ = self.decoder.decode_to_string(&self.block, &mut self.text, false);
        Ok(read_bytes > 0)
    }

    fn discard_prefix(&mut self, length: usize) {
        self.discarded_line_count = self.get_line_number(length) - 1;
        self.text.drain(..length);
    }

    /// Returns the line number in the file of the byte at `offset` in `text`.
    fn get_line_number(&self, offset: usize) -> u64 {
        let prefix = &self.text.as_bytes()[..offset.min(self.text.len())];
        self.discarded_line_count + memchr::memchr_iter(b'\n', prefix).count() as u64 + 1
    }
}
