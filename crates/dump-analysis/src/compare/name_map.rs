//! The user's map from names in the target to names in the reference.

use super::sides::Side;
use dump_api::{Message, message};
use dump_store::{Error, Result};
use itertools::Itertools;
use std::cmp::Reverse;

const MAX_MAP_BYTES: usize = 1 << 20;
const EXAMPLE_LINE: &str = r#""layers.*.attention" = "blocks.*.attn""#;
/// Top-level tables that are section headers, and not the first word of a name.
const SECTION_NAMES: [&str; 4] = ["rename", "renames", "scopes", "map"];
/// Matches one word.
const WILDCARD: &str = "*";

#[derive(Default)]
pub struct NameMap {
    /// The most specific first.
    renames: Vec<Rename>,
}

impl NameMap {
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > MAX_MAP_BYTES {
            return Err(Error::TooLarge(message!(
                "compare.name_map.too_large",
                "a map of names may have %{limit} bytes",
                limit = MAX_MAP_BYTES
            )));
        }
        let mut renames = parse_renames(text).map_err(|reason| {
            let message = message!(
                "compare.name_map.invalid",
                "in the map of names, %{inner}: each line reads like %{example}",
                example = EXAMPLE_LINE
            );
            Error::InvalidRequest(message.with_inner(*reason))
        })?;
        renames.sort_by_key(|Rename { pattern, .. }| {
            (Reverse(pattern.len()), pattern.iter().filter(|word| *word == WILDCARD).count())
        });
        Ok(Self { renames })
    }

    /// Joins the words of `name` with `_`. A name in the target is renamed first.
    pub fn normalize_name(&self, side: Side, name: &str) -> String {
        let renames = if side == Side::Target { &self.renames[..] } else { &[] };
        let words = split_words(name).collect_vec();
        let (mut remaining, mut output) = (&words[..], Vec::with_capacity(words.len()));
        while let [first, rest @ ..] = remaining {
            if let Some(rename) = renames.iter().find(|rename| rename.matches_prefix(remaining)) {
                rename.append_replacement(remaining, &mut output);
                remaining = &remaining[rename.pattern.len()..];
            } else {
                output.push(*first);
                remaining = rest;
            }
        }
        output.join("_")
    }

    pub fn iter_rule_names(&self) -> impl Iterator<Item = &str> {
        self.renames.iter().map(|rename| rename.name.as_str())
    }

    /// Iterates over the names of the rules that match a part of `name`.
    pub fn iter_matching_rules(&self, name: &str) -> impl Iterator<Item = &str> {
        let words = if self.renames.is_empty() { Vec::new() } else { split_words(name).collect() };
        let matching = self.renames.iter().filter(move |rename| {
            (0..words.len()).any(|start| rename.matches_prefix(&words[start..]))
        });
        matching.map(|rename| rename.name.as_str())
    }
}

struct Rename {
    /// The rule's key, as the user wrote it.
    name: String,
    pattern: Vec<String>,
    replacement: Vec<String>,
}

impl Rename {
    fn matches_prefix(&self, words: &[&str]) -> bool {
        let mut pairs = self.pattern.iter().zip(words);
        self.pattern.len() <= words.len()
            && pairs.all(|(expected, word)| expected == WILDCARD || expected == word)
    }

    /// The k-th wildcard of the replacement takes the word that the pattern's k-th one matched.
    fn append_replacement<'a>(&'a self, words: &[&'a str], output: &mut Vec<&'a str>) {
        let pairs = self.pattern.iter().zip(words);
        let mut captures = pairs.filter(|(expected, _)| *expected == WILDCARD);
        for word in &self.replacement {
            if word == WILDCARD
                && let Some((_, captured)) = captures.next()
            {
                output.push(captured);
            } else {
                output.push(word);
            }
        }
    }
}

/// Formats separate the words of one name with different characters.
fn split_words(name: &str) -> impl Iterator<Item = &str> {
    name.split(['_', '.', '/', '-', ' ']).filter(|word| !word.is_empty())
}

fn parse_renames(text: &str) -> Result<Vec<Rename>, Box<Message>> {
    let mut table = parse_table(text)?;
    let sections = SECTION_NAMES.map(|name| table.remove(name));
    let mut pending =
        sections.into_iter().flatten().map(|value| (String::new(), value)).collect_vec();
    pending.extend(table);
    let mut renames = Vec::new();
    while let Some((name, value)) = pending.pop() {
        match value {
            // An unquoted dotted key is parsed as nested tables.
            toml::Value::Table(children) => {
                pending.extend(
                    children.into_iter().map(|(key, child)| (format!("{name}.{key}"), child)),
                );
            }
            toml::Value::String(new_name) if split_words(&name).next().is_some() => {
                renames.push(parse_rename(&name, &new_name)?);
            }
            _ => {
                return Err(Box::new(message!(
                    "compare.name_map.invalid_entry",
                    "`%{name}` does not give one name for another",
                    name = name
                )));
            }
        }
    }
    Ok(renames)
}

fn parse_table(text: &str) -> Result<toml::Table, Box<Message>> {
    let text = text.trim_start_matches('\u{feff}');
    text.parse().map_err(|error: toml::de::Error| {
        let prefix = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
        Box::new(message!(
            "compare.name_map.syntax_error",
            "line %{line} is not TOML (%{cause})",
            line = prefix.iter().filter(|&&byte| byte == b'\n').count() + 1,
            cause = error.message()
        ))
    })
}

fn parse_rename(name: &str, new_name: &str) -> Result<Rename, Box<Message>> {
    let [pattern, replacement] =
        [name, new_name].map(|name| split_words(name).map(str::to_owned).collect_vec());
    if pattern.iter().chain(&replacement).any(|word| word != WILDCARD && word.contains(WILDCARD)) {
        return Err(Box::new(message!(
            "compare.name_map.partial_wildcard",
            "%{name} has a * that is not a whole word",
            name = name
        )));
    }
    Ok(Rename { name: name.trim_start_matches('.').to_owned(), pattern, replacement })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_words_are_renamed_once() {
        let text = "\u{feff}[rename]\n'layers.*.attention' = 'blocks/*/attn'\nfc1 = 'fc2'\n\
                    fc2 = 'fc1'\nnet.body = ''";
        let map = NameMap::parse(text).unwrap();
        let cases = [
            ("layers.12.attention.fc1", "blocks_12_attn_fc2"),
            ("layers.12.mlp.fc10", "layers_12_mlp_fc10"),
            ("Default_net-body_fc2-Dense", "Default_fc1_Dense"),
        ];
        for (name, expected) in cases {
            assert_eq!(map.normalize_name(Side::Target, name), expected);
        }
        assert_eq!(map.normalize_name(Side::Reference, "a.fc1"), "a_fc1");
    }

    #[test]
    fn the_error_of_an_invalid_map_gives_the_reason() {
        let cases = [("a = 'b'\nc d", "line 2"), ("a = 3", "`a`"), ("'fc*' = 'd*'", "whole word")];
        for (text, expected) in cases {
            let error = NameMap::parse(text).err().unwrap().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
