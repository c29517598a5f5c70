//! The JSON Lines file in which an extraction saves its [`ExtractionMetadata`].

use crate::csv::errors::LineErrors;
use crate::csv::lines::LineReader;
use crate::read_context::ReadContext;
use crate::reader::{DumpFile, Reader};
use dump_core::model::ExtractionMetadata;
use dump_core::values::ByteSource;
use dump_core::{ReadError, message};

pub(crate) struct ExtractionMetadataReader;

impl Reader for ExtractionMetadataReader {
    fn matches_file_name(&self, file: &DumpFile<'_>) -> bool {
        file.name == ExtractionMetadata::FILE_NAME
    }

    fn read(
        &self,
        _file: &DumpFile<'_>,
        bytes: &dyn ByteSource,
        context: &mut ReadContext<'_>,
    ) -> Result<(), ReadError> {
        let mut lines = LineReader::new(bytes);
        let mut errors = LineErrors::default();
        while let Some(line) = lines.read_line()? {
            match serde_json::from_str::<ExtractionMetadata>(line.text) {
                Ok(metadata) => {
                    let record = metadata.into_record(context.source, &mut context.batch.strings);
                    context.batch.records.push(record);
                }
                Err(_) if line.text.trim().is_empty() => {}
                Err(error) => {
                    let reason = message!(
                        "format.json.invalid_syntax",
                        "not valid JSON: %{cause}",
                        cause = error
                    );
                    errors.add_error(line.number, reason, context);
                }
            }
        }
        errors.finish(None, context);
        Ok(())
    }
}
