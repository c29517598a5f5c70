//! Reconstructs from a dump the node name that MindSpore matches `kernels` against.

use std::borrow::Cow;

/// A node's full name, such as `Default/fc1-Dense/MatMul-op0`, or an approximation of it.
#[derive(Clone, Debug)]
pub struct NodeName<'a> {
    pub(super) text: Cow<'a, str>,
    pub(super) form: NameForm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NameForm {
    Exact,
    /// Each `_` may have been a `/`, a `.` or a `_`.
    Mangled,
    /// Only the last component is known, and `Default/` is a placeholder for the scope.
    Unscoped,
}

impl<'a> NodeName<'a> {
    pub fn from_full_name(full_name: &'a str) -> Self {
        Self { text: full_name.into(), form: NameForm::Exact }
    }

    /// Builds the name of a call from its `op_name` in the dump and its `full_name` in the graph.
    pub fn from_call(op_type: &str, op_name: &'a str, full_name: Option<&'a str>) -> Self {
        let (stem, number) = op_name.rsplit_once("-op").unzip();
        match (full_name, number) {
            // The operator number in a graph file can differ from the runtime's, which applies.
            (Some(full_name), Some(number)) => match full_name.rsplit_once("-op") {
                Some((graph_stem, graph_number)) if graph_number != number => {
                    Self { text: format!("{graph_stem}-op{number}").into(), form: NameForm::Exact }
                }
                _ => Self::from_full_name(full_name),
            },
            (Some(full_name), None) => Self::from_full_name(full_name),
            // Releases up to 1.2 write each `/` as `--`, which is reversible.
            _ if op_name.contains("--") => {
                Self { text: op_name.replace("--", "/").into(), form: NameForm::Exact }
            }
            _ if op_name.contains(['/', '.']) => Self::from_full_name(op_name),
            _ => Self::approximate(
                op_type,
                op_name,
                if op_type == "Parameter" { None } else { stem },
            ),
        }
    }

    /// `stem` is an operator's name up to `-op`. It ends with the type, which follows a `/`.
    fn approximate(op_type: &str, op_name: &'a str, stem: Option<&str>) -> Self {
        let Some(stem) = stem else {
            return Self { text: op_name.into(), form: NameForm::Mangled };
        };
        match stem.strip_suffix(op_type).unwrap_or(stem).rfind('_') {
            Some(separator_index) => {
                let text =
                    format!("{}/{}", &op_name[..separator_index], &op_name[separator_index + 1..]);
                Self { text: text.into(), form: NameForm::Mangled }
            }
            None => Self { text: format!("Default/{op_name}").into(), form: NameForm::Unscoped },
        }
    }

    /// Returns the full name if it is known exactly.
    pub fn get_exact_name(&self) -> Option<&str> {
        if self.form == NameForm::Exact { Some(&self.text) } else { None }
    }

    /// Returns the text that a type entry is searched in: from the last `/` to the last `-`.
    pub(super) fn get_type_text(&self) -> &str {
        let last = get_last_component(&self.text);
        last.rsplit_once('-').map_or(last, |(text, _)| text)
    }

    /// Whether `byte` of this name may have been, before mangling, a byte that `predicate` accepts.
    pub(super) fn may_match_byte(&self, byte: u8, predicate: impl Fn(u8) -> bool) -> bool {
        let is_mangled = byte == b'_' && self.form == NameForm::Mangled;
        predicate(byte) || (is_mangled && (predicate(b'/') || predicate(b'.')))
    }

    /// Whether `part` of this name may have been `text` before mangling.
    pub(super) fn may_equal(&self, part: &[u8], text: &str) -> bool {
        let matches_byte =
            |(&actual, expected): (&u8, u8)| self.may_match_byte(actual, |byte| byte == expected);
        part.len() == text.len() && part.iter().zip(text.bytes()).all(matches_byte)
    }
}

pub(super) fn get_last_component(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}
