//! `dump.json`, and `debug.json`, which has the same outer structure.

use super::entry::read_entry;
use super::json_stream::visit_members;
use crate::read_context::ReadContext;
use crate::reader::{DumpFile, Reader};
use dump_core::values::{ByteSource, SourceReader};
use dump_core::{ReadError, message, names};

/// Limits the output for an error that every entry repeats.
const MAX_REPORTED_ERRORS: usize = 20;

pub(crate) struct DumpJsonReader;

impl Reader for DumpJsonReader {
    fn matches_file_name(&self, file: &DumpFile<'_>) -> bool {
        has_standard_name(file)
            || (file.is_explicitly_selected && names::strip_extension(file.name, "json").is_some())
    }

    /// msprobe rewrites the file in place, so it is polled but a read cannot resume.
    fn is_appendable(&self) -> bool {
        true
    }

    fn read(
        &self,
        file: &DumpFile<'_>,
        bytes: &dyn ByteSource,
        context: &mut ReadContext<'_>,
    ) -> Result<(), ReadError> {
        let mut entry_count = 0;
        let mut error_count = 0;
        visit_members(SourceReader::new(bytes), Some("data"), |key, entry| {
            let result = read_entry(key, entry, entry_count, context.source, context.batch);
            entry_count += 1;
            if let Err(error) = result
                && error_count < MAX_REPORTED_ERRORS
            {
                error_count += 1;
                context.add_error(error.with_context(message!(
                    "format.msprobe.entry_error",
                    "entry %{key}: %{inner}",
                    key = format!("{key:?}")
                )));
            }
        })?;
        if entry_count == 0 && !has_standard_name(file) {
            return Err(ReadError::unsupported(message!(
                "format.msprobe.no_entries",
                "it has none of msprobe's entries; if it is a dump config, give it to `dumpscope \
                 config`"
            )));
        }
        Ok(())
    }
}

fn has_standard_name(file: &DumpFile<'_>) -> bool {
    ["dump.json", "debug.json"].iter().any(|name| name.eq_ignore_ascii_case(file.name))
}
