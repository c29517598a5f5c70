//! The reader of `.npz`, safetensors and `.pt` files whose names are the user's choice.

use crate::file_record::build_standalone_record;
use crate::members::{Member, MemberNaming, add_members};
use crate::read_context::ReadContext;
use crate::reader::{DumpFile, Reader};
use crate::{npz, safetensors, torch};
use dump_core::model::{StringInterner, Symbol, TensorRecord};
use dump_core::values::ByteSource;
use dump_core::{ReadError, message, names};

type ListMembers = fn(&dyn ByteSource) -> Result<Vec<Member>, ReadError>;

const FORMATS: [(&str, ListMembers); 4] = [
    ("npz", npz::list_members),
    ("pt", torch::list_members),
    ("pth", torch::list_members),
    (safetensors::EXTENSION, safetensors::list_members),
];

pub(crate) struct TensorCollectionReader;

impl Reader for TensorCollectionReader {
    fn matches_file_name(&self, file: &DumpFile<'_>) -> bool {
        find_format(file.name).is_some()
    }

    fn may_be_checkpoint(&self) -> bool {
        true
    }

    fn parse_file_name(
        &self,
        file: &DumpFile<'_>,
        source: Symbol,
        strings: &mut StringInterner,
    ) -> Option<TensorRecord> {
        Some(build_standalone_record(find_format(file.name)?.0, source, strings))
    }

    fn read(
        &self,
        file: &DumpFile<'_>,
        bytes: &dyn ByteSource,
        context: &mut ReadContext<'_>,
    ) -> Result<(), ReadError> {
        let Some((stem, list_members)) = find_format(file.name) else { return Ok(()) };
        let members = list_members(bytes)?;
        if members.is_empty() && file.is_explicitly_selected {
            let message = message!("format.members.empty", "the file contains no tensor");
            return Err(ReadError::unsupported(message));
        }
        add_members(members, &MemberNaming::from_stem(stem, file), bytes.size(), context);
        Ok(())
    }
}

/// Returns the stem of `file_name`, and the parser for its extension.
fn find_format(file_name: &str) -> Option<(&str, ListMembers)> {
    FORMATS.into_iter().find_map(|(extension, list_members)| {
        Some((names::strip_extension(file_name, extension)?, list_members))
    })
}
