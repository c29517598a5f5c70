//! The safetensors file of one input or output of a module.

use crate::file_record::build_standalone_record;
use crate::members::{MemberNaming, add_members};
use crate::read_context::ReadContext;
use crate::reader::{DumpFile, Reader};
use crate::safetensors;
use dump_core::model::{StringInterner, Symbol, TensorRecord};
use dump_core::values::ByteSource;
use dump_core::{ReadError, names};

/// The key under which the debugger saves every tensor.
const MEMBER_NAME: &str = "data";
/// A file that the tree does not list sorts last.
const UNLISTED_SEQUENCE: u32 = u32::MAX;

pub(crate) struct TraceTensorReader;

impl Reader for TraceTensorReader {
    fn matches_file_name(&self, file: &DumpFile<'_>) -> bool {
        parse_stem(file.name).is_some()
    }

    fn parse_file_name(
        &self,
        file: &DumpFile<'_>,
        source: Symbol,
        strings: &mut StringInterner,
    ) -> Option<TensorRecord> {
        let record = build_standalone_record(parse_stem(file.name)?, source, strings);
        Some(TensorRecord { sequence: UNLISTED_SEQUENCE, ..record })
    }

    fn read(
        &self,
        file: &DumpFile<'_>,
        bytes: &dyn ByteSource,
        context: &mut ReadContext<'_>,
    ) -> Result<(), ReadError> {
        let Some(stem) = parse_stem(file.name) else { return Ok(()) };
        let mut members = safetensors::list_members(bytes)?;
        let mut naming = MemberNaming::from_stem(stem, file);
        if let [member] = &mut members[..]
            && member.name == MEMBER_NAME
        {
            member.name.clear();
            naming.sequence = UNLISTED_SEQUENCE;
        }
        add_members(members, &naming, bytes.size(), context);
        Ok(())
    }
}

fn parse_stem(file_name: &str) -> Option<&str> {
    let stem = names::strip_extension(file_name, safetensors::EXTENSION)?;
    let markers = ["_inputs_args_", "_inputs_kwargs_", "_outputs_"];
    if stem.ends_with("_outputs") || markers.iter().any(|marker| stem.contains(marker)) {
        Some(stem)
    } else {
        None
    }
}
