//! Formats the values that several reports have.

use dump_api::Float;

/// Returns a dash for an unknown value.
pub fn format_optional(value: Option<impl ToString>) -> String {
    match value {
        Some(value) => value.to_string(),
        None => "–".to_owned(),
    }
}

pub fn format_float(value: Option<Float>) -> String {
    format_optional(value.map(Float::format_brief))
}

pub fn format_shape(shape: Option<&[u64]>) -> String {
    format_optional(shape.map(|shape| format!("{shape:?}")))
}
