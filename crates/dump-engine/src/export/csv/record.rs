//! One line of a CSV file.

use crate::formatting::{escape_control_characters, format_variant};
use dump_api::Float;
use serde::Serialize;
use std::fmt::{Display, Write};

/// A value that is exported as one line.
pub trait Record {
    fn list_columns() -> Vec<&'static str>;

    /// Adds one field for each of the [columns](Self::list_columns), in the same order.
    fn add_fields(&self, builder: &mut RecordBuilder);
}

impl<R: Record> Record for &R {
    fn list_columns() -> Vec<&'static str> {
        R::list_columns()
    }

    fn add_fields(&self, builder: &mut RecordBuilder) {
        R::add_fields(self, builder);
    }
}

/// Encodes lines. Only text can need quotes, so a number is appended without being scanned.
#[derive(Default)]
pub struct RecordBuilder {
    /// Each field of the current line is followed by a comma.
    text: String,
}

impl RecordBuilder {
    pub(super) fn add_record(&mut self, record: &impl Record) {
        record.add_fields(self);
        self.text.pop();
        self.text.push('\n');
    }

    pub(super) fn into_bytes(self) -> Vec<u8> {
        self.text.into_bytes()
    }

    /// `field` must have no comma, quote or line break.
    fn add_unquoted(&mut self, field: &str) {
        self.text.push_str(field);
        self.text.push(',');
    }

    /// Ends the field that starts at the offset `start`, which must have no line break.
    fn finish_field(&mut self, start: usize) {
        // The test without an early exit is vectorised.
        let contains = |byte| self.text[start..].bytes().fold(false, |any, b| any | (b == byte));
        let (has_comma, has_quote) = (contains(b','), contains(b'"'));
        if has_quote {
            let field = self.text.split_off(start);
            self.text.push_str(&field.replace('"', "\"\""));
        }
        if has_comma || has_quote {
            self.text.insert(start, '"');
            self.text.push('"');
        }
        self.text.push(',');
    }

    /// Adds untrusted text, escaped so that a spreadsheet does not evaluate it as a formula.
    pub(super) fn add_text(&mut self, text: &str) {
        let (start, text) = (self.text.len(), escape_control_characters(text));
        if text.trim_start().starts_with(['=', '+', '-', '@']) {
            self.text.push('\'');
        }
        self.text.push_str(&text);
        self.finish_field(start);
    }

    pub(super) fn add_optional_text(&mut self, text: Option<&str>) {
        match text {
            Some(text) => self.add_text(text),
            None => self.add_unquoted(""),
        }
    }

    pub(super) fn add_value(&mut self, value: impl Display) {
        let start = self.text.len();
        // Writing to a `String` does not fail.
        _ = write!(self.text, "{value}");
        self.finish_field(start);
    }

    /// Adds an empty field for `None`.
    pub(super) fn add_optional(&mut self, value: Option<impl Display>) {
        match value {
            Some(value) => self.add_value(value),
            None => self.add_unquoted(""),
        }
    }

    pub(super) fn add_integer(&mut self, value: Option<u64>) {
        match value {
            Some(value) => self.add_unquoted(itoa::Buffer::new().format(value)),
            None => self.add_unquoted(""),
        }
    }

    /// Adds the shortest digits that round-trip.
    pub(super) fn add_float(&mut self, value: Option<f64>) {
        match value {
            Some(value) if value.is_finite() => {
                self.add_unquoted(zmij::Buffer::new().format_finite(value));
            }
            _ => self.add_optional(value.map(Float)),
        }
    }

    pub(super) fn add_variant(&mut self, variant: impl Serialize) {
        self.add_unquoted(&format_variant(variant));
    }

    /// Adds a shape or an index, such as `[2,3]`.
    pub(super) fn add_list(&mut self, numbers: Option<impl IntoIterator<Item = u64>>) {
        let start = self.text.len();
        if let Some(numbers) = numbers {
            self.text.push('[');
            for (index, number) in numbers.into_iter().enumerate() {
                self.text.push_str(if index > 0 { "," } else { "" });
                self.text.push_str(itoa::Buffer::new().format(number));
            }
            self.text.push(']');
        }
        self.finish_field(start);
    }
}
