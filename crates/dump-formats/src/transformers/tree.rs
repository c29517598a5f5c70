//! `{class}_debug_tree_FULL_TENSORS.json`: the tree of module calls.

use crate::file_record::build_standalone_record;
use crate::members::check_member_capacity;
use crate::read_context::ReadContext;
use crate::reader::{DumpFile, Reader};
use crate::safetensors;
use dump_core::model::{StatsFrom, TensorRecord};
use dump_core::values::ByteSource;
use dump_core::{DType, ReadError, Stat, message};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

const FILE_SUFFIX: &str = "_debug_tree_FULL_TENSORS.json";
/// The tree is parsed in memory. That of a 100-layer model with printed values has about 10 MB.
const MAX_FILE_BYTES: u64 = 32 << 20;
/// A tensor's name is a file name with the extension, which file systems limit to 255 bytes.
const MAX_NAME_BYTES: usize = 1024;

pub(crate) struct TraceTreeReader;

impl Reader for TraceTreeReader {
    fn matches_file_name(&self, file: &DumpFile<'_>) -> bool {
        file.name.ends_with(FILE_SUFFIX)
    }

    fn read(
        &self,
        _: &DumpFile<'_>,
        bytes: &dyn ByteSource,
        context: &mut ReadContext<'_>,
    ) -> Result<(), ReadError> {
        if bytes.size() > MAX_FILE_BYTES {
            return Err(ReadError::too_large(message!(
                "format.transformers.tree_too_large",
                "the module tree has %{size} bytes; the limit is %{limit}",
                size = bytes.size(),
                limit = MAX_FILE_BYTES
            )));
        }
        let root: ModuleCall = serde_json::from_slice(bytes.read(0..bytes.size(), &mut vec![])?)
            .map_err(|error| create_tree_error(&error.to_string()))?;
        let mut entries = Vec::new();
        root.append_entries(&mut entries)?;
        // A later call of a module overwrites the files of an earlier one.
        let entries = entries.iter().rev().unique_by(|entry| &entry.name).collect_vec();
        for (sequence, entry) in (0..).zip(entries.into_iter().rev()) {
            let record = TensorRecord { sequence, ..entry.build_record(context) };
            context.batch.records.push(record);
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct ModuleCall {
    module_path: String,
    #[serde(default)]
    inputs: Value,
    #[serde(default)]
    outputs: Value,
    #[serde(default)]
    children: Vec<ModuleCall>,
}

impl ModuleCall {
    /// Appends the tensors of this call in execution order. The JSON parser limits the recursion.
    fn append_entries<'a>(&'a self, entries: &mut Vec<Entry<'a>>) -> Result<(), ReadError> {
        append_value(format!("{}_inputs", self.module_path), &self.inputs, entries)?;
        let mut previous: Option<(&Self, usize)> = None;
        for child in &self.children {
            let child_start = entries.len();
            child.append_entries(entries)?;
            let child_entry_count = entries.len() - child_start;
            if let Some((first, first_start)) = previous {
                insert_pruned_layers([(first, first_start), (child, child_start)], entries)?;
            }
            previous = Some((child, entries.len() - child_entry_count));
        }
        append_value(format!("{}_outputs", self.module_path), &self.outputs, entries)
    }

    /// Splits the path of a numbered layer, such as `model.layers.7`, at its last dot.
    fn parse_layer_path(&self) -> Option<(&str, u32)> {
        let (list_path, number) = self.module_path.rsplit_once('.')?;
        Some((list_path, number.parse().ok()?))
    }
}

/// By default the debugger removes all but the first and the last layer from the tree, although
/// it saves the files of all. This inserts entries for the layers between two adjacent `layers`,
/// each given with the index of its first entry, assuming the structure of either.
fn insert_pruned_layers(
    layers: [(&ModuleCall, usize); 2],
    entries: &mut Vec<Entry<'_>>,
) -> Result<(), ReadError> {
    let [(first, first_start), (last, last_start)] = layers;
    let (Some((list_path, first_number)), Some((last_list_path, last_number))) =
        (first.parse_layer_path(), last.parse_layer_path())
    else {
        return Ok(());
    };
    if list_path != last_list_path || last_number.saturating_sub(first_number) < 2 {
        return Ok(());
    }
    let first_suffixes = entries[first_start..last_start].iter().map(|entry| (first, entry));
    let last_suffixes = entries[last_start..].iter().map(|entry| (last, entry));
    let suffixes = (last_suffixes.chain(first_suffixes))
        .filter_map(|(layer, entry)| entry.name.strip_prefix(&layer.module_path))
        .unique()
        .collect_vec();
    if suffixes.is_empty() {
        return Ok(());
    }
    let mut pruned = Vec::new();
    for (number, suffix) in (first_number + 1..last_number).cartesian_product(suffixes) {
        check_member_capacity(entries.len() + pruned.len())?;
        pruned.push(Entry { name: format!("{list_path}.{number}{suffix}"), fields: None });
    }
    entries.splice(last_start..last_start, pruned);
    Ok(())
}

fn append_value<'a>(
    name: String,
    value: &'a Value,
    entries: &mut Vec<Entry<'a>>,
) -> Result<(), ReadError> {
    if name.len() > MAX_NAME_BYTES {
        return Err(create_tree_error(&format!("a name exceeds {MAX_NAME_BYTES} bytes")));
    }
    match value {
        Value::Object(_) if value["shape"].is_string() && value["dtype"].is_string() => {
            check_member_capacity(entries.len())?;
            entries.push(Entry { name, fields: Some(value) });
        }
        Value::Object(members) => {
            for (key, member) in members {
                append_value(format!("{name}_{key}"), member, entries)?;
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                append_value(format!("{name}_{index}"), item, entries)?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// One tensor of the tree.
struct Entry<'a> {
    /// The stem of the tensor's file.
    name: String,
    /// `None` for a tensor of a pruned layer, which exists only if its file does.
    fields: Option<&'a Value>,
}

impl Entry<'_> {
    fn build_record(&self, context: &mut ReadContext<'_>) -> TensorRecord {
        let strings = &mut context.batch.strings;
        let record = TensorRecord {
            file: Some(strings.intern(&format!("{}.{}", self.name, safetensors::EXTENSION))),
            stats_from: StatsFrom::Reported,
            ..build_standalone_record(&self.name, context.source, strings)
        };
        let Some(fields) = self.fields else { return record };
        let get_text = |key: &str| fields[key].as_str();
        let shape = get_text("shape").and_then(parse_shape).unwrap_or_default();
        let stats = [Stat::Min, Stat::Max, Stat::Mean].into_iter();
        TensorRecord {
            dtype: get_text("dtype").and_then(DType::parse),
            // The statistics are printed with five digits, which float16's precision covers.
            rounded_dtype: get_text("mean").and(Some(DType::Float16)),
            shape: Some(strings.intern_shape(&shape)),
            stats: stats
                .filter_map(|stat| Some((stat, parse_scalar(get_text(stat.name())?)?)))
                .collect(),
            ..record
        }
    }
}

/// Parses `torch.Size([1, 6])`.
fn parse_shape(text: &str) -> Option<Vec<u64>> {
    serde_json::from_str(text.strip_prefix("torch.Size(")?.strip_suffix(')')?).ok()
}

/// Parses `tensor(1.5324e-03)` or `tensor(nan, device='cuda:0')`.
fn parse_scalar(text: &str) -> Option<f64> {
    text.strip_prefix("tensor(")?.split([',', ')']).next()?.trim().parse().ok()
}

fn create_tree_error(cause: &str) -> ReadError {
    ReadError::corrupt(message!(
        "format.transformers.invalid_tree",
        "invalid module tree: %{cause}",
        cause = cause
    ))
}
