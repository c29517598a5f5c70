//! JSON values with their line numbers and source text.

use std::fmt;

/// The maximum number of characters of a value that a diagnostic quotes.
pub(super) const MAX_QUOTED_CHARS: usize = 80;

pub(super) struct Node<'a> {
    /// The key of this value, or of the list that holds it.
    pub key: String,
    pub line: u32,
    /// The source text of the value.
    pub raw: &'a [u8],
    pub value: Value<'a>,
}

pub(super) enum Value<'a> {
    Bool(bool),
    Number,
    String(String),
    Array(Vec<Node<'a>>),
    Object(Vec<Node<'a>>),
    Other,
}

impl<'a> Node<'a> {
    /// The members of an object. Any other value has none.
    pub fn members(&self) -> &[Node<'a>] {
        if let Value::Object(members) = &self.value { members } else { &[] }
    }

    /// Returns the member named `key`. If there are duplicates, the last one applies.
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.members().iter().rfind(|member| member.key == key)
    }

    /// Parses an integer with no sign, fraction or exponent. MindSpore keeps only its low 32 bits.
    pub fn as_u32(&self) -> Option<u32> {
        str::from_utf8(self.raw).ok()?.parse::<u64>().ok().map(|number| number as u32)
    }
}

impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = String::from_utf8_lossy(self.raw);
        let prefix: String =
            text.chars().take_while(|c| !c.is_control()).take(MAX_QUOTED_CHARS).collect();
        write!(f, "{prefix}{}", if prefix.len() < text.len() { "…" } else { "" })
    }
}
