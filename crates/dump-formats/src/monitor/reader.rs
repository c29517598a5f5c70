//! Reads a monitor file from its start or from a resume point.

use super::header::Header;
use super::line_parser::parse_line;
use super::tensor_kind::{TensorKind, is_v2_file_name, parse_first_step};
use crate::csv::errors::{LineErrors, describe_incomplete_number};
use crate::csv::header::find_header;
use crate::csv::lines::LineReader;
use crate::read_context::ReadContext;
use crate::reader::{DumpFile, Reader};
use dump_core::values::ByteSource;
use dump_core::{ReadError, message};

pub(crate) struct MonitorReader;

impl Reader for MonitorReader {
    fn matches_file_name(&self, file: &DumpFile<'_>) -> bool {
        TensorKind::from_file_name(file.name).is_some() || is_v2_file_name(file.name)
    }

    fn is_appendable(&self) -> bool {
        true
    }

    fn parse_first_logged_iteration(&self, file: &DumpFile<'_>) -> Option<u32> {
        parse_first_step(file.name)
    }

    fn read(
        &self,
        file: &DumpFile<'_>,
        bytes: &dyn ByteSource,
        context: &mut ReadContext<'_>,
    ) -> Result<(), ReadError> {
        let resume_point = context.resume_point.take();
        let mut lines = LineReader::new(bytes);
        let header = find_header(&mut lines, Header::parse, || {
            ReadError::corrupt(message!(
                "format.monitor.missing_header",
                "expected a header with the columns name and step"
            ))
        })?;
        let is_header_complete = !lines.has_partial_line();
        if let Some(resume_point) = resume_point {
            lines.resume_from(resume_point);
        }
        let file_kind = TensorKind::from_file_name(file.name);
        let is_resumable = read_records(&mut lines, header, file_kind, context)?;
        if is_resumable && is_header_complete {
            context.resume_point = lines.get_resume_point();
        }
        Ok(())
    }
}

/// Reads the lines after the header, and returns whether a later read can resume after them.
fn read_records(
    lines: &mut LineReader<'_>,
    mut header: Header,
    file_kind: Option<TensorKind>,
    context: &mut ReadContext<'_>,
) -> Result<bool, ReadError> {
    let mut errors = LineErrors::default();
    let mut truncated_line = None;
    let mut is_resumable = true;
    while let Some(line) = lines.read_line()? {
        if !line.text.contains(char::is_alphanumeric) {
            continue;
        }
        match parse_line(&header, &line, file_kind, context.source, &mut context.batch.strings) {
            Ok(record) => {
                context.batch.records.extend(record);
                is_resumable &= line.is_terminated;
                if !line.is_terminated && header.ends_with_statistic() {
                    truncated_line = Some((line.number, describe_incomplete_number()));
                }
            }
            Err(reason) if !line.is_terminated => truncated_line = Some((line.number, reason)),
            Err(reason) => match Header::parse(line.text) {
                Some(next_header) => {
                    is_resumable &= next_header == header;
                    header = next_header;
                }
                None => errors.add_error(line.number, reason, context),
            },
        }
    }
    errors.finish(truncated_line, context);
    Ok(is_resumable)
}
