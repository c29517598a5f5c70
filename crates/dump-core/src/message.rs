//! Messages that are composed in English and that the dashboard translates by id.

use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt};

/// An English template with `%{name}` placeholders, and the value of each placeholder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Message {
    /// Identifies the message across releases and languages, such as `diagnosis.exp_overflow`.
    pub id: String,
    pub template: String,
    pub values: BTreeMap<String, String>,
    /// The message that replaces the placeholder `%{inner}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(no_recursion))]
    pub inner: Option<Box<Message>>,
}

/// Builds a [`Message`] from an id, a template and its values:
/// `message!("diagnosis.overflow", "%{op} overflowed", op = call.op_type())`.
#[macro_export]
macro_rules! message {
    ($id:literal, $template:literal $(, $name:ident = $value:expr)* $(,)?) => {
        $crate::Message {
            id: $id.to_owned(),
            template: $template.to_owned(),
            values: [$((stringify!($name).to_owned(), $value.to_string())),*].into(),
            inner: None,
        }
    };
}

impl Message {
    /// Wraps text that has no translation, such as a library's error message.
    pub fn verbatim(text: impl fmt::Display) -> Self {
        message!("verbatim", "%{text}", text = text)
    }

    /// Sets the message that replaces the placeholder `%{inner}`.
    pub fn with_inner(self, inner: Self) -> Self {
        Self { inner: Some(Box::new(inner)), ..self }
    }

    /// Renders the message with the template that `find_template` returns for each id, or with
    /// the English template where it returns `None`.
    pub fn translate(&self, find_template: fn(&str) -> Option<String>) -> String {
        let translated = find_template(&self.id);
        let mut parts = translated.as_deref().unwrap_or(&self.template).split("%{");
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let Some((name, suffix)) = part.split_once('}') else {
                text += part;
                continue;
            };
            match &self.inner {
                Some(inner) if name == "inner" => text += &inner.translate(find_template),
                _ => text += self.values.get(name).map_or(name, String::as_str),
            }
            text += suffix;
        }
        text
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.translate(|_| None))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_value_with_placeholder_syntax_is_not_expanded() {
        let message =
            message!("a", "%{op} overflowed %{dtype}.", op = "%{dtype}", dtype = "float16");
        assert_eq!(message.to_string(), "%{dtype} overflowed float16.");
    }

    #[test]
    fn an_inner_message_is_translated_by_id_and_its_values_are_not() {
        let inner = message!("truncated", "truncated at %{offset}", offset = "truncated");
        let message = message!("outer", "a.npy: %{inner}").with_inner(inner);
        let find_template = |id: &str| (id == "truncated").then(|| "截断于 %{offset}".to_owned());
        assert_eq!(message.translate(find_template), "a.npy: 截断于 truncated");
    }
}
