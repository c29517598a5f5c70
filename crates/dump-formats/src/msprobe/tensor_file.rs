//! The `.npy` and `.pt` files that contain the values of msprobe's tensors.

use super::entry::{DEBUG_SUFFIX, build_call_record};
use crate::directories::TENSOR_SUBDIRECTORIES;
use crate::file_record::{TensorDumpName, ToRecord, build_standalone_record};
use crate::hook_key::{Direction, HookKey};
use crate::read_context::ReadContext;
use crate::reader::{DumpFile, Reader};
use crate::{npy, torch};
use dump_core::model::{Io, StringInterner, Symbol, TensorRecord};
use dump_core::names::TensorName;
use dump_core::values::ByteSource;
use dump_core::{ReadError, names};

/// A file with no entry was written after the last update of `dump.json`, so it sorts last.
const UNLISTED_SEQUENCE: u32 = u32::MAX;

pub(crate) struct TensorFileReader;

impl Reader for TensorFileReader {
    fn matches_file_name(&self, file: &DumpFile<'_>) -> bool {
        let Some(name) = FileName::parse(file.name) else { return false };
        if name.is_in_subdirectory {
            return true;
        }
        if TensorName::parse(name.stem).is_some() {
            return name.is_torch;
        }
        SlotName::parse(name.stem).is_some()
    }

    fn parse_file_name(
        &self,
        file: &DumpFile<'_>,
        source: Symbol,
        strings: &mut StringInterner,
    ) -> Option<TensorRecord> {
        Some(FileName::parse(file.name)?.to_record(source, strings))
    }

    fn read(
        &self,
        file: &DumpFile<'_>,
        bytes: &dyn ByteSource,
        context: &mut ReadContext<'_>,
    ) -> Result<(), ReadError> {
        let Some(name) = FileName::parse(file.name) else { return Ok(()) };
        let record = name.to_record(context.source, &mut context.batch.strings);
        let layout = if name.is_torch {
            torch::read_layout(bytes)?
        } else {
            npy::Header::read(bytes, record.dtype)?.into_layout(bytes.size())?
        };
        context.add_tensor(record, layout);
        Ok(())
    }
}

/// The parts of `[dump_tensor_data/]{stem}.{pt|npy}`.
struct FileName<'a> {
    is_in_subdirectory: bool,
    stem: &'a str,
    is_torch: bool,
}

impl<'a> FileName<'a> {
    fn parse(path: &'a str) -> Option<Self> {
        let nested_name = TENSOR_SUBDIRECTORIES
            .iter()
            .find_map(|directory| path.strip_prefix(directory)?.strip_prefix('/'));
        let name = nested_name.unwrap_or(path);
        let torch_stem = names::strip_extension(name, "pt");
        let stem = torch_stem.or_else(|| names::strip_extension(name, "npy"))?;
        Some(Self {
            is_in_subdirectory: nested_name.is_some(),
            stem,
            is_torch: torch_stem.is_some(),
        })
    }
}

impl ToRecord for FileName<'_> {
    fn to_record(&self, source: Symbol, strings: &mut StringInterner) -> TensorRecord {
        // A cell dump in graph mode has these names until msprobe's post-processing has run.
        if !self.is_torch
            && let Some(name) = TensorDumpName::parse(self.stem)
        {
            name.to_record(source, strings)
        } else if let Some(name) = SlotName::parse(self.stem) {
            name.to_record(source, strings)
        } else if let Some(name) = TensorName::parse(self.stem) {
            name.to_record(source, strings)
        } else if let Some(stem) = convert_aclgraph_stem(self.stem)
            && let Some(name) = SlotName::parse(&stem)
        {
            name.to_record(source, strings)
        } else {
            let record = build_standalone_record(self.stem, source, strings);
            TensorRecord { sequence: UNLISTED_SEQUENCE, ..record }
        }
    }
}

/// The parts of `{key}.{input|kwargs|parameters|output}.{path}`.
struct SlotName<'a> {
    key: &'a str,
    io: Io,
    /// The index or name of the slot, and then the path to the tensor within a container.
    path: &'a str,
}

impl<'a> SlotName<'a> {
    /// Tries each prefix of `stem` as the key, longest first.
    fn parse(stem: &'a str) -> Option<Self> {
        let splits =
            stem.rmatch_indices('.').map(|(offset, _)| (&stem[..offset], &stem[offset + 1..]));
        std::iter::once((stem, "")).chain(splits).find_map(|(key, suffix)| {
            if is_debug_key(key) || HookKey::parse(key)?.direction == Direction::ParametersGrad {
                return Some(Self { key, io: Io::Output, path: suffix });
            }
            let (io, path) = match suffix.split_once('.').unwrap_or((suffix, "")) {
                ("input" | "kwargs" | "parameters", path) => (Io::Input, path),
                ("output", path) => (Io::Output, path),
                _ => return None,
            };
            Some(Self { key, io, path })
        })
    }
}

impl ToRecord for SlotName<'_> {
    fn to_record(&self, source: Symbol, strings: &mut StringInterner) -> TensorRecord {
        let (first, suffix) = self.path.split_once('.').unwrap_or((self.path, ""));
        let (slot, arg, item) = match first.parse() {
            Ok(slot) => (slot, "", suffix),
            // Only the entry gives the slot of a named value, so the full path distinguishes it.
            Err(_) => (0, first, self.path),
        };
        let [arg, item] =
            [arg, item].map(|part| if part.is_empty() { None } else { Some(strings.intern(part)) });
        TensorRecord {
            file: Some(source),
            sequence: UNLISTED_SEQUENCE,
            io: self.io,
            slot,
            arg,
            item,
            ..build_call_record(self.key, source, strings)
        }
    }
}

/// Converts `{callee}.{index}.{input|input_kwargs|output}[.{path}]`, the stem of a file from the
/// aclgraph dump, to the stem that the same tensor has in an eager dump.
fn convert_aclgraph_stem(stem: &str) -> Option<String> {
    let fields: Vec<&str> = stem.split('.').collect();
    let index_position = fields.windows(2).rposition(|pair| {
        names::is_number(pair[0]) && matches!(pair[1], "input" | "input_kwargs" | "output")
    })?;
    let (callee, [index, io, path @ ..]) = fields.split_at(index_position) else { return None };
    let counter =
        if *callee.first()? == "Module" { ["forward", index] } else { [index, "forward"] };
    Some([callee, &counter, &[io.trim_start_matches("input_")], path].concat().join("."))
}

/// Whether `key` has the form `{name}.{count}.debug`.
fn is_debug_key(key: &str) -> bool {
    let Some(prefix) = names::strip_extension(key, DEBUG_SUFFIX) else { return false };
    prefix.rsplit_once('.').is_some_and(|(_, count)| names::is_number(count))
}
