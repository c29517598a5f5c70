//! Collects the diagnostics of a config. Its typed readers add an error when a value is invalid.

use super::diagnostic::ConfigDiagnostic;
use super::json::{Node, Value};
use crate::message;
use crate::message::Message;
use itertools::Itertools;

#[derive(Default)]
pub(super) struct Report {
    pub errors: Vec<ConfigDiagnostic>,
    pub warnings: Vec<ConfigDiagnostic>,
}

impl Report {
    pub fn add_error(&mut self, node: &Node<'_>, message: Message) {
        self.errors.push(ConfigDiagnostic::new(&node.key, node.line, message));
    }

    pub fn add_warning(&mut self, node: &Node<'_>, message: Message) {
        self.warnings.push(ConfigDiagnostic::new(&node.key, node.line, message));
    }

    /// Returns the member `key` of `block`, or adds an error that suggests `example` as its value.
    pub fn require_member<'n>(
        &mut self,
        block: &'n Node<'n>,
        key: &str,
        example: &str,
    ) -> Option<&'n Node<'n>> {
        let member = block.get(key);
        if member.is_none() {
            let message = message!(
                "config.key_missing",
                "The key is required. Add \"%{key}\": %{example}.",
                key = key,
                example = example
            );
            self.errors.push(ConfigDiagnostic::new(key, block.line, message));
        }
        member
    }

    pub fn read_unsigned(&mut self, node: &Node<'_>) -> Option<u32> {
        self.report_if_none(node, node.as_u32(), || {
            message!(
                "config.expected_unsigned",
                "Expected a whole number with no quotes, sign or point, found %{found}.",
                found = node
            )
        })
    }

    /// Reads an integer from 0 to `max`, and adds `range_error` if it is larger.
    pub fn read_mode(&mut self, node: &Node<'_>, max: u32, range_error: Message) -> Option<u32> {
        let mode = self.read_unsigned(node)?;
        if mode > max {
            self.add_error(node, range_error);
            return None;
        }
        Some(mode)
    }

    pub fn read_bool(&mut self, node: &Node<'_>) -> Option<bool> {
        let value = if let Value::Bool(value) = node.value { Some(value) } else { None };
        self.report_if_none(node, value, || {
            message!(
                "config.expected_bool",
                "Expected true or false with no quotes, found %{found}.",
                found = node
            )
        })
    }

    pub fn read_string<'n>(&mut self, node: &'n Node<'_>) -> Option<&'n str> {
        let value = if let Value::String(text) = &node.value { Some(&**text) } else { None };
        self.report_if_none(node, value, || {
            message!(
                "config.expected_string",
                "Expected text in double quotes, found %{found}.",
                found = node
            )
        })
    }

    pub fn read_array<'n>(&mut self, node: &'n Node<'n>) -> Option<&'n [Node<'n>]> {
        let value = if let Value::Array(items) = &node.value { Some(&**items) } else { None };
        self.report_if_none(node, value, || {
            message!(
                "config.expected_array",
                "Expected a list in square brackets, found %{found}.",
                found = node
            )
        })
    }

    /// Reads a string, and returns the value that `choices` maps it to.
    pub fn read_choice<T: Copy>(&mut self, node: &Node<'_>, choices: &[(&str, T)]) -> Option<T> {
        let name = self.read_string(node)?;
        let chosen = choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1);
        self.report_if_none(node, chosen, || {
            let names = choices.iter().map(|choice| format!("\"{}\"", choice.0)).join(", ");
            message!(
                "config.expected_choice",
                "Expected one of %{choices}, found %{found}.",
                choices = names,
                found = node
            )
        })
    }

    fn report_if_none<T>(
        &mut self,
        node: &Node<'_>,
        value: Option<T>,
        create_message: impl FnOnce() -> Message,
    ) -> Option<T> {
        if value.is_none() {
            self.add_error(node, create_message());
        }
        value
    }
}
