//! Reads a `statistic.csv` from its start or from a resume point.

use super::header::Header;
use super::line_parser::LineParser;
use crate::csv::errors::LineErrors;
use crate::csv::header::{MAX_HEADER_LINE_NUMBER, find_header};
use crate::csv::lines::LineReader;
use crate::file_record::ToRecord;
use crate::read_context::ReadContext;
use crate::reader::{DumpFile, Reader};
use dump_core::model::TensorRecord;
use dump_core::names::CallName;
use dump_core::values::ByteSource;
use dump_core::{ReadError, message, names};

/// Limits the capacity that is reserved from the size of the file.
const MAX_RESERVED_RECORDS: u64 = 1 << 20;
const TYPICAL_LINE_BYTES: u64 = 160;

pub(crate) struct StatisticReader;

impl Reader for StatisticReader {
    fn matches_file_name(&self, file: &DumpFile<'_>) -> bool {
        let Some(stem) = names::strip_extension(file.name, "csv") else { return false };
        let prefix = stem.get(.."statistic".len());
        file.is_explicitly_selected
            || prefix.is_some_and(|prefix| prefix.eq_ignore_ascii_case("statistic"))
            || CallName::parse(stem).is_some()
    }

    fn is_appendable(&self) -> bool {
        true
    }

    fn read(
        &self,
        file: &DumpFile<'_>,
        bytes: &dyn ByteSource,
        context: &mut ReadContext<'_>,
    ) -> Result<(), ReadError> {
        let resume_point = context.resume_point.take();
        // CANN writes one file for each call, and identifies the call only in the file name.
        let call = names::strip_extension(file.name, "csv").and_then(CallName::parse);
        let parse_header = |line: &str| Header::parse(line, call.is_some());
        let mut lines = LineReader::new(bytes);
        let header = find_header(&mut lines, parse_header, build_missing_header_error)?;
        let is_header_complete = !lines.has_partial_line();
        if let Some(resume_point) = resume_point {
            lines.resume_from(resume_point);
        }

        let strings = &mut context.batch.strings;
        let template = match call {
            Some(call) => call.to_record(context.source, strings),
            None => TensorRecord::new(context.source, strings.intern(""), strings.intern("")),
        };
        let unread_bytes =
            bytes.size().saturating_sub(resume_point.map_or(0, |point| point.offset));
        let estimated_count = (unread_bytes / TYPICAL_LINE_BYTES).min(MAX_RESERVED_RECORDS);
        context.batch.records.reserve(estimated_count as usize);
        let parser = LineParser::new(header, template);
        let is_resumable = read_records(&mut lines, parser, parse_header, context)?;
        if is_resumable && is_header_complete {
            context.resume_point = lines.get_resume_point();
        }
        Ok(())
    }
}

/// Whether `file_name` is one such as `statistics.csv`, which no dump writer uses.
pub(crate) fn may_be_training_log(file_name: &str) -> bool {
    let prefix = file_name.get(.."statistics".len());
    prefix.is_some_and(|prefix| prefix.eq_ignore_ascii_case("statistics"))
        && names::strip_extension(file_name, "csv").is_some()
}

fn build_missing_header_error() -> ReadError {
    ReadError::corrupt(message!(
        "format.statistic.missing_header",
        "not a statistic.csv: expected a header with the columns Op Name, IO and Slot in the \
         first %{limit} lines",
        limit = MAX_HEADER_LINE_NUMBER
    ))
}

/// Reads the lines after the header. Returns whether the first header and an offset are all the
/// state that a later read needs to resume.
fn read_records(
    lines: &mut LineReader<'_>,
    mut parser: LineParser,
    parse_header: impl Fn(&str) -> Option<Header>,
    context: &mut ReadContext<'_>,
) -> Result<bool, ReadError> {
    let mut errors = LineErrors::default();
    let mut truncated_line = None;
    let mut is_resumable = true;
    while let Some(line) = lines.read_line()? {
        let Err(reason) = parser.parse_line(&line, context.batch) else {
            is_resumable &= line.is_terminated;
            continue;
        };
        if !line.text.contains(char::is_alphanumeric) {
            continue;
        }
        if !line.is_terminated {
            truncated_line = Some((line.number, reason));
        } else if let Some(header) = parse_header(line.text) {
            let is_changed = parser.replace_header(header);
            is_resumable &= !is_changed;
        } else {
            errors.add_error(line.number, reason, context);
        }
    }
    errors.finish(truncated_line, context);
    Ok(is_resumable && parser.has_all_timestamps())
}
