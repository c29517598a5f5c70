//! Finds the header line, which a spreadsheet user may have put below a title.

use super::lines::LineReader;
use dump_core::{ReadError, ReadErrorKind, message};

/// The separators that a header is tested with, in order.
pub const SEPARATORS: [u8; 4] = *b",;\t|";
pub const MAX_HEADER_LINE_NUMBER: u64 = 100;

/// Consumes `lines` up to the first line that `parse_header` accepts. If there is none, the error
/// is a truncation for a file with no complete line, and `build_error()` for any other file.
pub fn find_header<H>(
    lines: &mut LineReader<'_>,
    parse_header: impl Fn(&str) -> Option<H>,
    build_error: impl FnOnce() -> ReadError,
) -> Result<H, ReadError> {
    while let Some(line) = lines.read_line()?
        && line.number <= MAX_HEADER_LINE_NUMBER
    {
        if let Some(header) = parse_header(line.text) {
            return Ok(header);
        }
    }
    if lines.get_resume_point().is_some_and(|point| point.line_count == 0) {
        return Err(ReadError::new(
            ReadErrorKind::Truncated,
            message!("format.csv.truncated_header", "truncated: the header line is incomplete"),
        ));
    }
    Err(build_error())
}
