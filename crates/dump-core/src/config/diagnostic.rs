//! An error or a warning about a config.

use crate::message::Message;

/// One error or warning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigDiagnostic {
    /// The affected key, without its block. Empty for a JSON syntax error.
    pub key: String,
    /// The 1-based line of the value, or of the block from which the key is missing.
    pub line: u32,
    /// The description of the error and its correction.
    pub message: Message,
}

impl ConfigDiagnostic {
    pub(super) fn new(key: &str, line: u32, message: Message) -> Self {
        Self { key: key.to_owned(), line, message }
    }
}
