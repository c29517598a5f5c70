//! Text conversions that the exports and their callers share.

pub use dump_analysis::coverage::format_ranges;
use serde::Serialize;
use std::borrow::Cow;

/// Escapes control characters and bidirectional overrides, so that a name from a dump is
/// displayed and never interpreted.
pub fn escape_control_characters(text: &str) -> Cow<'_, str> {
    // The test without an early exit is vectorised.
    let is_printable_ascii = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    if is_printable_ascii || !text.contains(needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::new();
    for character in text.chars() {
        if needs_escape(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

fn needs_escape(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Returns the JSON name of a unit variant, and an empty string for any other value.
pub fn format_variant(value: impl Serialize) -> String {
    match serde_json::to_value(value) {
        Ok(serde_json::Value::String(name)) => name,
        _ => String::new(),
    }
}
