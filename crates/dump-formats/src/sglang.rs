//! The `.pt` files of SGLang's two dump tools.
//!
//! The forward hook writes `Pass00002.pt`, a dictionary of module outputs in execution order. The
//! dumper writes one file for each value, whose name is a list of tags:
//! `step=2___rank=0___dump_index=17___name=hidden_states___layer_id=3.pt`.

use crate::file_record::build_standalone_record;
use crate::members::{MemberNaming, add_members};
use crate::read_context::ReadContext;
use crate::reader::{DumpFile, Reader};
use crate::torch;
use dump_core::model::{StringInterner, Symbol, TensorRecord};
use dump_core::values::ByteSource;
use dump_core::{ReadError, names};

const TAG_SEPARATOR: &str = "___";

pub(crate) struct SglangReader;

impl Reader for SglangReader {
    fn matches_file_name(&self, file: &DumpFile<'_>) -> bool {
        FileName::parse(file.name).is_some()
    }

    fn parse_file_name(
        &self,
        file: &DumpFile<'_>,
        source: Symbol,
        strings: &mut StringInterner,
    ) -> Option<TensorRecord> {
        let FileName { label, iteration, sequence, .. } = FileName::parse(file.name)?;
        Some(TensorRecord {
            iteration,
            sequence,
            ..build_standalone_record(&label, source, strings)
        })
    }

    fn read(
        &self,
        file: &DumpFile<'_>,
        bytes: &dyn ByteSource,
        context: &mut ReadContext<'_>,
    ) -> Result<(), ReadError> {
        let Some(name) = FileName::parse(file.name) else { return Ok(()) };
        let mut members = torch::list_members(bytes)?;
        if name.is_from_dumper {
            // In recent releases the file is a dictionary of `value` and `meta`, which repeats the tags.
            members.retain(|member| !member.name.starts_with("meta."));
            for member in &mut members {
                let path = if member.name == "value" { "" } else { &member.name };
                member.name = path.strip_prefix("value.").unwrap_or(path).to_owned();
            }
        }
        let naming = MemberNaming {
            file_label: &name.label,
            is_qualified: name.is_from_dumper,
            iteration: name.iteration,
            sequence: name.sequence,
        };
        add_members(members, &naming, bytes.size(), context);
        Ok(())
    }
}

/// Returns the rank in the name of a dumper's file. All ranks write into one directory.
pub fn parse_file_rank(file_name: &str) -> Option<u32> {
    FileName::parse(file_name)?.rank
}

#[derive(Default)]
struct FileName {
    /// For the dumper, the value's name and the user's tags, such as `hidden_states.layer_id=3`.
    label: String,
    is_from_dumper: bool,
    iteration: Option<u32>,
    rank: Option<u32>,
    sequence: u32,
}

impl FileName {
    fn parse(file_name: &str) -> Option<Self> {
        let stem = names::strip_extension(file_name, "pt")?;
        if let Some(digits) = stem.strip_prefix("Pass")
            && names::is_number(digits)
        {
            let iteration = Some(digits.parse().ok()?);
            return Some(Self { label: stem.to_owned(), iteration, ..Self::default() });
        }
        let mut parsed = Self { is_from_dumper: true, ..Self::default() };
        let (mut value_name, mut sequence, mut user_tags) = (None, None, String::new());
        // A part without `=` continues a value that contains the separator.
        for part in stem.split(TAG_SEPARATOR) {
            match part.split_once('=') {
                Some(("step" | "forward_pass_id", value)) => parsed.iteration = value.parse().ok(),
                Some(("rank", value)) => parsed.rank = value.parse().ok(),
                Some(("dump_index", value)) => sequence = value.parse().ok(),
                Some(("name", value)) => value_name = Some(value),
                Some(("recompute_status", "disabled")) => {}
                Some(_) => user_tags.extend([".", part]),
                None => user_tags.extend([TAG_SEPARATOR, part]),
            }
        }
        Some(Self { label: format!("{}{user_tags}", value_name?), sequence: sequence?, ..parsed })
    }
}
