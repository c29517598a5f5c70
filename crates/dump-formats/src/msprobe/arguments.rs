//! Converts the non-tensor arguments of a call to standard JSON without msprobe's type tags.

use super::json_value::{get_member, iter_members};
use super::tensor_fields::{get_type_name, is_tensor};
use jiter::JsonValue;
use serde_json::{Map, Value};

/// Converts `members` to an object. Returns `None` if they contain only tensors and nulls.
pub(super) fn convert_members<'a, 'j: 'a>(
    members: impl Iterator<Item = (impl ToString, &'a JsonValue<'j>)>,
) -> Option<Value> {
    let object: Map<_, _> = members
        .filter_map(|(key, value)| convert_value(value).map(|value| (key.to_string(), value)))
        .collect();
    if object.is_empty() { None } else { Some(Value::Object(object)) }
}

/// Returns `None` if `value` contains only tensors and nulls.
fn convert_value(value: &JsonValue<'_>) -> Option<Value> {
    match value {
        JsonValue::Null => None,
        JsonValue::Bool(flag) => Some((*flag).into()),
        JsonValue::Int(number) => Some((*number).into()),
        JsonValue::BigInt(number) => {
            let digits = number.to_string();
            Some(digits.parse::<u64>().map_or(digits.into(), Value::from))
        }
        JsonValue::Float(number) if number.is_finite() => Some((*number).into()),
        JsonValue::Float(number) if number.is_nan() => Some("NaN".into()),
        JsonValue::Float(number) if *number > 0.0 => Some("Infinity".into()),
        JsonValue::Float(_) => Some("-Infinity".into()),
        JsonValue::Str(text) => Some(text.as_ref().into()),
        JsonValue::Array(items) => {
            let items = convert_items(items);
            let has_only_nulls = !items.is_empty() && items.iter().all(Value::is_null);
            if has_only_nulls { None } else { Some(items.into()) }
        }
        JsonValue::Object(_) if is_tensor(value) => None,
        JsonValue::Object(_) => match (get_type_name(value), get_member(value, "value")) {
            (Some(_), Some(JsonValue::Array(items))) => Some(convert_items(items).into()),
            (Some(_), Some(value)) => convert_value(value),
            (Some(type_name), None) => {
                // The id of a process group is redundant with its ranks.
                let members =
                    iter_members(value).filter(|(key, _)| !matches!(*key, "type" | "group_id"));
                convert_members(members).or_else(|| Some(type_name.into()))
            }
            (None, _) => convert_members(iter_members(value)),
        },
    }
}

/// Tensors become nulls, so that the other items keep their indices.
fn convert_items(items: &[JsonValue<'_>]) -> Vec<Value> {
    items.iter().map(|item| convert_value(item).unwrap_or_default()).collect()
}
