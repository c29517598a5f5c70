//! Converts one entry of `dump.json` to the records of its call.

use super::arguments::convert_members;
use super::json_value::{as_items, get_member, iter_members};
use super::tensor_fields::{get_type_name, is_tensor, read_tensor_fields};
use crate::hook_key::HookKey;
use dump_core::model::{
    CallKind, Io, OverflowRecord, Phase, RecordBatch, StatsFrom, StringInterner, Symbol,
    TensorRecord,
};
use dump_core::{ReadError, message};
use itertools::Either;
use jiter::JsonValue;

/// The suffix of a key in `debug.json`, and the operator type of a value that the user saved.
pub(super) const DEBUG_SUFFIX: &str = "debug";

/// Each tensor in a container stores its full path, so a long prefix would be stored many times.
const MAX_PATH_BYTES: usize = 1024;

/// Builds the record with the fields that all tensors of the call `key` share.
pub(super) fn build_call_record(
    key: &str,
    source: Symbol,
    strings: &mut StringInterner,
) -> TensorRecord {
    let parsed_key = HookKey::parse(key);
    let op_type = strings.intern(parsed_key.map_or(DEBUG_SUFFIX, |key| key.op_type()));
    TensorRecord {
        kind: parsed_key.map_or(CallKind::Standalone, |key| key.kind()),
        phase: parsed_key.map(|key| key.phase()),
        ..TensorRecord::new(source, op_type, strings.intern(key))
    }
}

/// Adds a record to `batch` for every tensor of `entry`, and returns the first error.
pub(super) fn read_entry(
    key: &str,
    entry: &JsonValue<'_>,
    sequence: u32,
    source: Symbol,
    batch: &mut RecordBatch,
) -> Result<(), ReadError> {
    let call = build_call_record(key, source, &mut batch.strings);
    let template = TensorRecord { sequence, stats_from: StatsFrom::Reported, ..call };
    let previous_record_count = batch.records.len();
    let mut visitor = EntryVisitor { batch, template, path: String::new(), first_error: None };
    match call.kind {
        CallKind::Gradient => visitor.visit_gradients(entry),
        CallKind::Standalone if get_member(entry, "input_args").is_none() => {
            visitor.visit_saved_value(entry)
        }
        _ => visitor.visit_call(key, entry),
    }
    let first_error = visitor.first_error;
    if has_nan_flag(entry) && batch.records.len() > previous_record_count {
        batch.overflows.push(OverflowRecord {
            source,
            candidate_ids: Vec::new(),
            timestamp_us: None,
            op_name: Some(key.into()),
            description: "msprobe's nan_check set is_nan".into(),
        });
    }
    first_error.map_or(Ok(()), Err)
}

/// The `nan_check` task records no statistics, only the device's overflow register after each call.
/// A clear register does not show that the tensors are finite, because a copy does not set it.
fn has_nan_flag(entry: &JsonValue<'_>) -> bool {
    match get_member(entry, "is_nan") {
        Some(JsonValue::Bool(flag)) => *flag,
        Some(JsonValue::Int(register)) => *register != 0,
        _ => false,
    }
}

/// Assigns consecutive slots to the values of a call, and adds a record for each tensor in them.
struct EntryVisitor<'a> {
    batch: &'a mut RecordBatch,
    /// The record of a tensor in the current slot.
    template: TensorRecord,
    /// The path from the slot to the current value, with a dot before each component.
    path: String,
    first_error: Option<ReadError>,
}

impl EntryVisitor<'_> {
    fn visit_call(&mut self, key: &str, entry: &JsonValue<'_>) {
        let get_items = |name| get_member(entry, name).map(as_items);
        let iter_named = |name| get_member(entry, name).into_iter().flat_map(iter_members);
        let positional = get_items("input_args").or_else(|| get_items("input")).unwrap_or_default();
        if self.template.kind == CallKind::Standalone {
            self.template.kind = CallKind::Operator;
            self.template.op_type = self.batch.strings.intern(key);
        }
        let is_recomputed =
            matches!(get_member(entry, "is_recompute"), Some(JsonValue::Bool(true)));
        if is_recomputed && self.template.phase == Some(Phase::Forward) {
            self.template.phase = Some(Phase::Recomputed);
        }
        let by_index =
            positional.iter().enumerate().map(|(index, value)| (Either::Left(index), value));
        let by_keyword =
            iter_named("input_kwargs").map(|(name, value)| (Either::Right(name), value));
        let arguments = convert_members(by_index.chain(by_keyword));
        self.template.arguments =
            arguments.map(|json| self.batch.strings.intern(&json.to_string()));

        self.template.io = Io::Input;
        for value in positional {
            self.visit_slot(None, value);
        }
        for (name, value) in iter_named("input_kwargs").chain(iter_named("parameters")) {
            self.visit_slot(Some(name), value);
        }
        self.template.io = Io::Output;
        self.template.slot = 0;
        for value in get_items("output").unwrap_or_default() {
            self.visit_slot(None, value);
        }
    }

    /// The gradient of each parameter is wrapped in an array of one item.
    fn visit_gradients(&mut self, entry: &JsonValue<'_>) {
        for (name, value) in iter_members(entry) {
            let gradient = if let [item] = as_items(value) { item } else { value };
            self.visit_slot(Some(name), gradient);
        }
    }

    fn visit_saved_value(&mut self, value: &JsonValue<'_>) {
        if matches!(value, JsonValue::Object(_)) && get_type_name(value).is_none() {
            for (name, member) in iter_members(value) {
                self.visit_slot(Some(name), member);
            }
        } else {
            for item in as_items(value) {
                self.visit_slot(None, item);
            }
        }
    }

    fn visit_slot(&mut self, slot_name: Option<&str>, value: &JsonValue<'_>) {
        self.visit_value(slot_name, value);
        self.template.slot += 1;
    }

    /// The JSON parser limits the depth of `value`, and so of this recursion.
    fn visit_value(&mut self, slot_name: Option<&str>, value: &JsonValue<'_>) {
        if is_tensor(value) {
            self.add_record(slot_name, value);
        } else if let JsonValue::Array(items) = value {
            for (index, item) in items.iter().enumerate() {
                self.visit_child(&index.to_string(), slot_name, item);
            }
        } else if get_type_name(value).is_none() {
            for (key, member) in iter_members(value) {
                self.visit_child(key, slot_name, member);
            }
        }
    }

    fn visit_child(&mut self, component: &str, slot_name: Option<&str>, value: &JsonValue<'_>) {
        let parent_length = self.path.len();
        self.path.extend([".", component]);
        if self.path.len() <= MAX_PATH_BYTES {
            self.visit_value(slot_name, value);
        } else {
            let message = message!(
                "format.msprobe.path_too_long",
                "the path to a value exceeds the limit of %{limit} bytes",
                limit = MAX_PATH_BYTES
            );
            self.first_error.get_or_insert(ReadError::too_large(message));
        }
        self.path.truncate(parent_length);
    }

    fn add_record(&mut self, slot_name: Option<&str>, tensor: &JsonValue<'_>) {
        let strings = &mut self.batch.strings;
        let arg = slot_name.map(|name| strings.intern(name));
        let item = self.path.strip_prefix('.').map(|path| strings.intern(path));
        let mut record = TensorRecord { arg, item, ..self.template };
        if let Err(error) = read_tensor_fields(tensor, &mut record, strings) {
            self.first_error.get_or_insert(error);
        }
        self.batch.records.push(record);
    }
}
