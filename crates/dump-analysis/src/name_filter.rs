//! Filters calls by a search text.

use dump_core::message;
use dump_core::model::Call;
use dump_core::names::strip_extension;
use dump_graph::StepStructure;
use dump_store::{Error, Result};
use itertools::Itertools;
use regex::{Regex, RegexBuilder};

const MAX_TEXT_BYTES: usize = 4096;
const MAX_WORDS: usize = 32;
const MAX_COMPILED_REGEX_BYTES: usize = 1 << 20;

/// Matches operators by name or type, case-insensitively and in time linear in the name's length.
pub struct NameFilter {
    /// Every pattern must match.
    patterns: Vec<Regex>,
}

impl NameFilter {
    /// If `is_regex`, `text` is one regular expression. Otherwise all of its words must occur.
    pub fn new(text: &str, is_regex: bool) -> Result<Self> {
        let word_count = text.split_whitespace().count();
        if text.len() > MAX_TEXT_BYTES || word_count > MAX_WORDS {
            return Err(Error::TooLarge(message!(
                "query.name_filter_too_large",
                "a name filter must have at most %{max_bytes} bytes and %{max_words} words, got \
                 %{bytes} and %{words}",
                max_bytes = MAX_TEXT_BYTES,
                max_words = MAX_WORDS,
                bytes = text.len(),
                words = word_count
            )));
        }
        let mut patterns = Vec::new();
        if !is_regex {
            for word in text.split_whitespace() {
                patterns.push(compile_pattern(&convert_word_to_pattern(word))?);
            }
        } else if !text.is_empty() {
            patterns.push(compile_pattern(text)?);
        }
        Ok(Self { patterns })
    }

    pub fn matches(&self, call: Call<'_>) -> bool {
        self.matches_names(&[call.op_name(), call.op_type()])
    }

    /// Whether each pattern matches at least one of `names`.
    pub fn matches_names(&self, names: &[&str]) -> bool {
        self.patterns.iter().all(|pattern| names.iter().any(|name| pattern.is_match(name)))
    }
}

/// Matches calls by their name, readable name or type, and by words such as `train.py:44`.
pub struct CallSearch {
    names: NameFilter,
    /// The file and the number of each line that the search names. A call must be on one of them.
    lines: Vec<(String, u32)>,
}

impl CallSearch {
    /// If `is_regex`, `text` is one regular expression for the names.
    pub fn new(text: &str, is_regex: bool) -> Result<Self> {
        let names = NameFilter::new(text, is_regex)?;
        let lines = text.split_whitespace().filter_map(parse_source_location).collect_vec();
        if is_regex || lines.is_empty() {
            return Ok(Self { names, lines: Vec::new() });
        }
        let mut words =
            text.split_whitespace().filter(|word| parse_source_location(word).is_none());
        Ok(Self { names: NameFilter::new(&words.join(" "), false)?, lines })
    }

    pub fn matches(&self, structure: &StepStructure, call: Call<'_>) -> bool {
        let matches_readable_name = || {
            self.names.matches_names(&[
                call.op_name(),
                structure.get_readable_name(call).as_str(),
                call.op_type(),
            ])
        };
        self.matches_line(structure, call)
            && (self.names.patterns.is_empty() || matches_readable_name())
    }

    fn matches_line(&self, structure: &StepStructure, call: Call<'_>) -> bool {
        if self.lines.is_empty() {
            return true;
        }
        let Some(frame) = structure.get_reliable_line(call) else { return false };
        self.lines.iter().any(|(file, line)| frame.line == *line && frame.is_in_file(file))
    }
}

/// Parses `train.py:44` into the file and the line number.
fn parse_source_location(word: &str) -> Option<(String, u32)> {
    let (file, line) = word.rsplit_once(':')?;
    strip_extension(file, "py")?;
    Some((file.to_owned(), line.parse().ok()?))
}

/// The options `--only` and `--ignore`. By default, it includes every call.
#[derive(Default)]
pub struct CallFilter {
    only: Option<NameFilter>,
    ignore: Option<NameFilter>,
}

impl CallFilter {
    /// Each pattern is empty, or a regular expression in which a bare `*` matches any text.
    pub fn new(only: &str, ignore: &str) -> Result<Self> {
        Ok(Self { only: parse_pattern(only)?, ignore: parse_pattern(ignore)? })
    }

    pub fn includes(&self, call: Call<'_>) -> bool {
        self.only.as_ref().is_none_or(|only| only.matches(call))
            && !self.ignore.as_ref().is_some_and(|ignore| ignore.matches(call))
    }
}

fn parse_pattern(pattern: &str) -> Result<Option<NameFilter>> {
    let (mut regex, mut previous) = (String::new(), ' ');
    for character in pattern.trim().chars() {
        match character {
            '*' if !matches!(previous, '.' | ')' | ']' | '\\') => regex.push_str(".*"),
            '/' => regex.push_str("[/._]"),
            other => regex.push(other),
        }
        previous = character;
    }
    if regex.is_empty() { Ok(None) } else { NameFilter::new(&regex, true).map(Some) }
}

/// A dump replaces the `/` and `.` in a name with `_`, so each of the two matches all three.
fn convert_word_to_pattern(word: &str) -> String {
    word.split(['/', '.']).map(regex::escape).join("[/._]")
}

fn compile_pattern(pattern: &str) -> Result<Regex> {
    let mut builder = RegexBuilder::new(pattern);
    builder.case_insensitive(true).size_limit(MAX_COMPILED_REGEX_BYTES).build().map_err(|error| {
        Error::InvalidRequest(message!(
            "query.name_filter_invalid_regex",
            "the name filter %{pattern} is not a valid regular expression: %{cause}",
            pattern = format!("{pattern:?}"),
            cause = error
        ))
    })
}
