//! The `kernels` list: operators and parameters by full name, type or regular expression.

use super::json::{Node, Value};
use super::node_name::{NameForm, NodeName, get_last_component};
use super::regex::{self, Regex};
use super::report::Report;
use crate::message;
use crate::message::Message;
use crate::names::mangle_name;
use foldhash::{HashMap, HashSet};

/// The entries of the list. With none, everything is selected.
#[derive(Clone, Debug, Default)]
pub struct KernelFilter {
    /// The entries as written in the config.
    entries: Vec<String>,
    /// Entry indices and full names, keyed by the mangled name and by its mangled last component.
    names: HashMap<String, Vec<(usize, String)>>,
    /// Entry indices and operator types in lower case.
    types: Vec<(usize, String)>,
    patterns: Vec<(usize, Regex)>,
}

impl KernelFilter {
    pub fn entries(&self) -> &[String] {
        &self.entries
    }

    pub fn selects(&self, name: &NodeName<'_>) -> bool {
        self.entries.is_empty() || self.find_matching_entries(name).next().is_some()
    }

    /// Returns the indices in [`entries`](Self::entries) of the entries that match `name`.
    pub fn find_matching_entries<'a>(
        &'a self,
        name: &'a NodeName<'_>,
    ) -> impl Iterator<Item = usize> + 'a {
        let is_unscoped = name.form == NameForm::Unscoped;
        let known_text = if is_unscoped { get_last_component(&name.text) } else { &name.text };
        let names = self.names.get(&mangle_name(known_text)).into_iter().flatten().filter(
            move |(_, entry)| {
                if is_unscoped {
                    entry.contains('/')
                } else {
                    name.may_equal(known_text.as_bytes(), entry)
                }
            },
        );
        let type_text = name.get_type_text().to_ascii_lowercase();
        let types = self.types.iter().filter(move |(_, entry)| {
            type_text.as_bytes().windows(entry.len()).any(|part| name.may_equal(part, entry))
        });
        let patterns = self.patterns.iter().filter(move |(_, regex)| regex.matches(name));
        names.chain(types).map(|entry| entry.0).chain(patterns.map(|entry| entry.0))
    }

    pub(super) fn from_nodes(items: &[Node<'_>], report: &mut Report) -> Self {
        let (mut kernels, mut seen) = (Self::default(), HashSet::default());
        let mut remaining_states = regex::MAX_STATES;
        for item in items {
            let source_text = match &item.value {
                Value::String(text) => text.clone(),
                _ => String::from_utf8_lossy(item.raw).into_owned(),
            };
            // MindSpore serialises the entry as JSON, then removes the quotes and spaces.
            let entry = serde_json::Value::from(&*source_text).to_string().replace(['"', ' '], "");
            if entry.is_empty() {
                continue;
            }
            if !seen.insert(entry.clone()) {
                report.add_warning(
                    item,
                    message!(
                        "config.item_duplicate",
                        "%{found} is listed twice. Remove one.",
                        found = item
                    ),
                );
                continue;
            }
            match kernels.add_entry(&entry, item, &mut remaining_states) {
                Ok(None) => {}
                Ok(Some(warning)) => report.add_warning(item, warning),
                Err(error) => report.add_error(item, error),
            }
            kernels.entries.push(source_text);
        }
        kernels
    }

    /// Indexes `entry` as a pattern, a name or a type. Returns a warning if it is probably a
    /// mistake.
    fn add_entry(
        &mut self,
        entry: &str,
        item: &Node<'_>,
        remaining_states: &mut usize,
    ) -> Result<Option<Message>, Message> {
        let index = self.entries.len();
        if let Some(pattern) =
            entry.strip_prefix("name-regex(").and_then(|rest| rest.strip_suffix(')'))
        {
            let regex = Regex::new(pattern, remaining_states)?;
            let warning = lint_pattern(pattern, &regex, item);
            self.patterns.push((index, regex));
            return Ok(warning);
        }
        let is_name = entry.contains('/') || entry.contains("-op");
        if is_name {
            let mut keys = vec![entry];
            if entry.contains('/') {
                keys.push(get_last_component(entry));
            }
            for key in keys {
                self.names.entry(mangle_name(key)).or_default().push((index, entry.to_owned()));
            }
        } else {
            self.types.push((index, entry.to_ascii_lowercase()));
        }
        Ok(lint_literal(entry, is_name, item))
    }
}

fn lint_pattern(pattern: &str, regex: &Regex, item: &Node<'_>) -> Option<Message> {
    if pattern.contains("\\\\") {
        return Some(message!(
            "config.regex_backslash",
            "MindSpore doubles each backslash, so escapes in %{found} do not work. Write [0-9] for a digit and [.] for a dot.",
            found = item
        ));
    }
    let targets_parameters =
        ["weight", "bias", "gamma", "beta"].iter().any(|word| pattern.contains(word));
    if targets_parameters || regex.may_match_an_operator() {
        return None;
    }
    Some(message!(
        "config.regex_matches_no_operator",
        "%{found} can match no operator: a pattern must match the whole name, such as Default/fc1-Dense/MatMul-op0. Put .* around it.",
        found = item
    ))
}

fn lint_literal(entry: &str, is_name: bool, item: &Node<'_>) -> Option<Message> {
    let has_operator_number = entry.rsplit_once("-op").is_some_and(|(_, number)| {
        !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_')
    });
    if entry.contains(['*', '?', '(', '[', '|', '^', '$', ',']) {
        Some(message!(
            "config.kernel_has_metacharacters",
            "%{found} is taken literally. Give each name an entry of its own, or write a pattern as \"name-regex(…)\".",
            found = item
        ))
    } else if has_operator_number && !entry.contains('/') {
        Some(message!(
            "config.kernel_scope_missing",
            "%{found} matches no operator. Write the full name with its slashes, such as Default/fc1-Dense/MatMul-op0, or just the type.",
            found = item
        ))
    } else if !has_operator_number && (is_name || entry.contains('-')) {
        Some(message!(
            "config.kernel_number_missing",
            "%{found} matches no operator: a full name ends in -op and a number. For a whole scope, write \"name-regex(.*%{scope}.*)\".",
            found = item,
            scope = entry
        ))
    } else {
        None
    }
}
