//! Accessors of parsed JSON that tolerate a value of the wrong type.

use jiter::JsonValue;

pub(super) fn get_member<'a, 'j>(value: &'a JsonValue<'j>, key: &str) -> Option<&'a JsonValue<'j>> {
    iter_members(value).find(|(name, _)| *name == key).map(|(_, member)| member)
}

/// Iterates over the members of an object. Any other value has none.
pub(super) fn iter_members<'a, 'j>(
    value: &'a JsonValue<'j>,
) -> impl Iterator<Item = (&'a str, &'a JsonValue<'j>)> {
    let members = if let JsonValue::Object(members) = value { members.as_slice() } else { &[] };
    members.iter().map(|(name, value)| (name.as_ref(), value))
}

/// Returns the items of an array, or any other value as a slice of one item.
pub(super) fn as_items<'a, 'j>(value: &'a JsonValue<'j>) -> &'a [JsonValue<'j>] {
    if let JsonValue::Array(items) = value { items } else { std::slice::from_ref(value) }
}

pub(super) fn as_str<'a>(value: &'a JsonValue<'_>) -> Option<&'a str> {
    if let JsonValue::Str(text) = value { Some(text) } else { None }
}

pub(super) fn as_u64(value: &JsonValue<'_>) -> Option<u64> {
    if let JsonValue::Int(number) = value { u64::try_from(*number).ok() } else { None }
}

/// Converts a number, a boolean or a numeric string.
pub(super) fn to_f64(value: &JsonValue<'_>) -> Option<f64> {
    match value {
        JsonValue::Float(number) => Some(*number),
        JsonValue::Int(number) => Some(*number as f64),
        JsonValue::Bool(flag) => Some(u8::from(*flag).into()),
        JsonValue::BigInt(number) => number.to_string().parse().ok(),
        JsonValue::Str(text) => text.parse().ok(),
        _ => None,
    }
}
