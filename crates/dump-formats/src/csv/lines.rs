//! Reads the lines of a text file of any size, one block at a time.

use crate::read_context::ResumePoint;
use dump_core::values::ByteSource;
use dump_core::{ReadError, message};
use encoding_rs::{Decoder, UTF_8};

const BLOCK_BYTES: u64 = 64 << 10;
const MAX_LINE_BYTES: usize = 1 << 20;

pub struct Line<'a> {
    pub text: &'a str,
    /// Starts at 1.
    pub number: u64,
    /// Whether a line break follows. Only the last line of a file can lack one.
    pub is_terminated: bool,
}

/// Decodes UTF-8, or UTF-16 with a byte order mark, and splits it at LF, CRLF or CR.
pub struct LineReader<'a> {
    source: &'a dyn ByteSource,
    decoder: Decoder,
    /// The offset in the file of the first byte that is not yet decoded.
    offset: u64,
    block: Vec<u8>,
    text: String,
    /// The length of the prefix of `text` that was returned as terminated lines.
    consumed_bytes: usize,
    terminated_line_count: u64,
    has_partial_line: bool,
}

impl<'a> LineReader<'a> {
    pub fn new(source: &'a dyn ByteSource) -> Self {
        Self {
            source,
            decoder: UTF_8.new_decoder(),
            offset: 0,
            block: Vec::new(),
            text: String::new(),
            consumed_bytes: 0,
            terminated_line_count: 0,
            has_partial_line: false,
        }
    }

    /// Continues from a `point` that [`Self::get_resume_point`] returned after an earlier read.
    pub fn resume_from(&mut self, point: ResumePoint) {
        *self = Self {
            decoder: UTF_8.new_decoder_without_bom_handling(),
            offset: point.offset,
            terminated_line_count: point.line_count,
            ..Self::new(self.source)
        };
    }

    /// Returns the end of the last terminated line, after all lines were read. Returns `None` if
    /// decoding may have changed the length of the remaining text, or if that may be half a CRLF.
    pub fn get_resume_point(&self) -> Option<ResumePoint> {
        let remaining = &self.text[self.consumed_bytes..];
        if self.decoder.encoding() != UTF_8 || remaining.contains(['\u{fffd}', '\r']) {
            return None;
        }
        Some(ResumePoint {
            offset: self.offset - remaining.len() as u64,
            line_count: self.terminated_line_count,
        })
    }

    /// Whether a last line was returned whose line break is missing or may be incomplete.
    pub fn has_partial_line(&self) -> bool {
        self.has_partial_line
    }

    #[inline]
    pub fn read_line(&mut self) -> Result<Option<Line<'_>>, ReadError> {
        let number = self.terminated_line_count + 1;
        loop {
            let start = self.consumed_bytes;
            let remaining = &self.text.as_bytes()[start..];
            let line_break = memchr::memchr2(b'\n', b'\r', remaining)
                .map(|length| (length, &remaining[length..]));
            let (length, break_length) = match line_break {
                Some((length, [b'\r', b'\n', ..])) => (length, 2),
                Some((length, [b'\n', ..] | [b'\r', _, ..])) => (length, 1),
                _ if self.offset < self.source.size() => {
                    self.decode_next_block()?;
                    continue;
                }
                _ if remaining.is_empty() || self.has_partial_line => return Ok(None),
                _ => {
                    self.has_partial_line = true;
                    let text = self.text[start..].trim_end_matches('\r');
                    return Ok(Some(Line { text, number, is_terminated: line_break.is_some() }));
                }
            };
            self.consumed_bytes = start + length + break_length;
            self.terminated_line_count = number;
            let text = &self.text[start..start + length];
            return Ok(Some(Line { text, number, is_terminated: true }));
        }
    }

    fn decode_next_block(&mut self) -> Result<(), ReadError> {
        self.text.drain(..self.consumed_bytes);
        self.consumed_bytes = 0;
        if self.text.len() > MAX_LINE_BYTES {
            let message = message!(
                "format.csv.line_too_long",
                "the line exceeds the limit of %{limit} bytes",
                limit = MAX_LINE_BYTES
            );
            return Err(ReadError::too_large(message).with_line(self.terminated_line_count + 1));
        }
        let end = self.source.size().min(self.offset + BLOCK_BYTES);
        let block = self.source.read(self.offset..end, &mut self.block)?;
        self.text.reserve(self.decoder.max_utf8_buffer_length(block.len()).unwrap_or(0));
        _ = self.decoder.decode_to_string(block, &mut self.text, end == self.source.size());
        self.offset = end;
        Ok(())
    }
}
