//! Parses a pattern, and rejects the same syntax as libstdc++.

use super::limits::{MAX_STATES, create_size_error};
use crate::message;
use crate::message::Message;

/// The maximum nesting depth of groups, and the maximum length of a chain of quantifiers.
const MAX_DEPTH: usize = 32;

pub(super) enum Pattern {
    Byte(ByteSet),
    Anchor(Anchor),
    Lookahead { body: Box<Self>, is_positive: bool },
    Sequence(Vec<Self>),
    Alternation(Vec<Self>),
    Repeat { body: Box<Self>, min: u32, max: Option<u32> },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Anchor {
    Start,
    End,
    WordBoundary,
}

impl Anchor {
    pub fn matches_at(self, text: &[u8], offset: usize) -> bool {
        match self {
            Self::Start => offset == 0,
            Self::End => offset == text.len(),
            Self::WordBoundary => {
                text[..offset].last().is_some_and(is_word_byte)
                    != text.get(offset).is_some_and(is_word_byte)
            }
        }
    }
}

fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ByteSet([u64; 4]);

impl ByteSet {
    pub fn contains(self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 == 1
    }

    fn with_bytes(mut self, bytes: impl IntoIterator<Item = u8>) -> Self {
        for byte in bytes {
            self.0[usize::from(byte / 64)] |= 1 << (byte % 64);
        }
        self
    }

    fn complement(self) -> Self {
        Self(self.0.map(|bits| !bits))
    }
}

pub(super) fn parse_pattern(pattern: &str) -> Result<Pattern, Message> {
    if pattern.len() > MAX_STATES {
        return Err(create_size_error());
    }
    let mut parser = Parser { rest: pattern.as_bytes() };
    let parsed = parser.parse_alternation(0)?;
    if parser.rest.is_empty() { Ok(parsed) } else { Err(create_unbalanced_error(')')) }
}

fn create_unbalanced_error(bracket: char) -> Message {
    message!(
        "config.regex_unbalanced",
        "The pattern has an unmatched %{bracket}. Add its partner or remove it.",
        bracket = bracket
    )
}

fn create_depth_error() -> Message {
    message!(
        "config.regex_too_deep",
        "The pattern nests deeper than %{limit}, the limit. Split it into several entries.",
        limit = MAX_DEPTH
    )
}

struct Parser<'a> {
    rest: &'a [u8],
}

impl<'a> Parser<'a> {
    fn consume(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix.as_bytes()) else { return false };
        self.rest = rest;
        true
    }

    fn next_byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    /// Consumes the input through `delimiter`, and returns the text before it.
    fn consume_until(&mut self, delimiter: &[u8]) -> Option<&'a str> {
        let (text, rest) = self.rest.split_at(memchr::memmem::find(self.rest, delimiter)?);
        self.rest = &rest[delimiter.len()..];
        str::from_utf8(text).ok()
    }

    fn parse_alternation(&mut self, depth: usize) -> Result<Pattern, Message> {
        if depth > MAX_DEPTH {
            return Err(create_depth_error());
        }
        let mut alternatives = Vec::new();
        loop {
            let mut terms = Vec::new();
            while !matches!(self.rest, [] | [b'|' | b')', ..]) {
                terms.push(self.parse_term(depth)?);
            }
            alternatives.push(Pattern::Sequence(terms));
            if !self.consume("|") {
                return Ok(Pattern::Alternation(alternatives));
            }
        }
    }

    fn parse_term(&mut self, depth: usize) -> Result<Pattern, Message> {
        let mut term = self.parse_atom(depth)?;
        if matches!(term, Pattern::Anchor(_) | Pattern::Lookahead { .. }) {
            return Ok(term);
        }
        for _ in 0..MAX_DEPTH {
            let Some((min, max)) = self.parse_quantifier()? else { return Ok(term) };
            // Laziness does not change whether a whole name matches.
            self.consume("?");
            term = Pattern::Repeat { body: Box::new(term), min, max };
        }
        Err(create_depth_error())
    }

    fn parse_quantifier(&mut self) -> Result<Option<(u32, Option<u32>)>, Message> {
        let simple = [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))];
        if !self.consume("{") {
            return Ok(simple
                .into_iter()
                .find(|(sign, _)| self.consume(sign))
                .map(|(_, counts)| counts));
        }
        let counts = self.consume_until(b"}").and_then(parse_repeat_counts);
        counts.map(Some).ok_or_else(|| {
            message!(
                "config.regex_repeat_count_invalid",
                "The pattern has a bad count. Write {2}, {2,} or {2,5}."
            )
        })
    }

    fn parse_atom(&mut self, depth: usize) -> Result<Pattern, Message> {
        let create_singleton = |byte: u8| ByteSet::default().with_bytes([byte]);
        Ok(match self.next_byte().unwrap_or_default() {
            b'^' => Pattern::Anchor(Anchor::Start),
            b'$' => Pattern::Anchor(Anchor::End),
            b'\\' if self.consume("b") => Pattern::Anchor(Anchor::WordBoundary),
            b'\\' => Pattern::Byte(create_singleton(self.parse_escape()?)),
            b'.' => Pattern::Byte(create_singleton(b'\n').complement()),
            b'[' => Pattern::Byte(self.parse_class()?),
            b'(' => self.parse_group(depth)?,
            sign @ (b'*' | b'+' | b'?' | b'{') => {
                return Err(message!(
                    "config.regex_quantifier_without_operand",
                    "In the pattern, %{sign} has nothing to repeat. For any text, write .* with the dot.",
                    sign = char::from(sign)
                ));
            }
            byte => Pattern::Byte(create_singleton(byte)),
        })
    }

    /// Parses the byte after a backslash. After JSON escaping, a letter denotes a control
    /// character, which occurs in no name.
    fn parse_escape(&mut self) -> Result<u8, Message> {
        let byte = self.next_byte().ok_or_else(|| create_unbalanced_error('"'))?;
        Ok(if byte.is_ascii_alphabetic() { 0 } else { byte })
    }

    fn parse_group(&mut self, depth: usize) -> Result<Pattern, Message> {
        let lookahead =
            [("?=", true), ("?!", false)].into_iter().find(|(opening, _)| self.consume(opening));
        if lookahead.is_none() && !self.consume("?:") && self.consume("?") {
            return Err(message!(
                "config.regex_group_unsupported",
                "MindSpore's patterns have no lookbehind, flags or named groups. Use only (…), (?:…), (?=…) and (?!…)."
            ));
        }
        let body = self.parse_alternation(depth + 1)?;
        if !self.consume(")") {
            return Err(create_unbalanced_error('('));
        }
        Ok(match lookahead {
            Some((_, is_positive)) => Pattern::Lookahead { body: Box::new(body), is_positive },
            None => body,
        })
    }

    fn parse_class(&mut self) -> Result<ByteSet, Message> {
        let (is_negated, mut set) = (self.consume("^"), ByteSet::default());
        while !self.consume("]") {
            if self.consume("[:") {
                let predicate = self.consume_until(b":]").and_then(find_named_class).ok_or_else(|| {
                    message!(
                        "config.regex_class_unknown",
                        "The pattern names an unknown class. Write one such as [[:digit:]], or a range."
                    )
                })?;
                set = set.with_bytes((0..=u8::MAX).filter(predicate));
                continue;
            }
            let ignores_case = self.rest.starts_with(b"[=");
            let low = self.parse_class_member()?;
            if ignores_case {
                set = set.with_bytes([low ^ b'a' ^ b'A']);
            }
            let high = if !self.rest.starts_with(b"-]") && self.consume("-") {
                self.parse_class_member()?
            } else {
                low
            };
            if high < low {
                return Err(message!(
                    "config.regex_range_reversed",
                    "In the pattern, the range %{range} runs backwards. Swap its ends, or put a literal - last.",
                    range = [low, b'-', high].escape_ascii()
                ));
            }
            set = set.with_bytes(low..=high);
        }
        Ok(if is_negated { set.complement() } else { set })
    }

    fn parse_class_member(&mut self) -> Result<u8, Message> {
        match (self.next_byte(), self.rest) {
            (Some(b'\\'), _) => self.parse_escape(),
            // `[.a.]` denotes one letter, and `[=a=]` that letter in either case.
            (Some(b'['), &[delimiter @ (b'.' | b'='), letter, end, b']', ref rest @ ..])
                if delimiter == end && letter.is_ascii_alphabetic() =>
            {
                self.rest = rest;
                Ok(letter)
            }
            (None, _) | (Some(b'['), [b'.' | b'=' | b':', ..]) => Err(create_unbalanced_error('[')),
            (Some(byte), _) => Ok(byte),
        }
    }
}

/// Parses the text between the braces of `{2}`, `{2,}` or `{2,5}`.
fn parse_repeat_counts(text: &str) -> Option<(u32, Option<u32>)> {
    // Rust's integer parser accepts a leading `+`, but libstdc++ does not.
    if text.contains('+') {
        return None;
    }
    let (min, max) = text.split_once(',').unwrap_or((text, text));
    let min = min.parse().ok()?;
    if max.is_empty() {
        return Some((min, None));
    }
    let max = max.parse().ok()?;
    if min <= max { Some((min, Some(max))) } else { None }
}

fn find_named_class(name: &str) -> Option<fn(&u8) -> bool> {
    Some(match &*name.to_ascii_lowercase() {
        "alnum" => u8::is_ascii_alphanumeric,
        "alpha" => u8::is_ascii_alphabetic,
        "blank" | "space" | "s" => u8::is_ascii_whitespace,
        "cntrl" => u8::is_ascii_control,
        "digit" | "d" => u8::is_ascii_digit,
        "graph" | "print" => u8::is_ascii_graphic,
        "lower" => u8::is_ascii_lowercase,
        "punct" => u8::is_ascii_punctuation,
        "upper" => u8::is_ascii_uppercase,
        "w" => is_word_byte,
        "xdigit" => u8::is_ascii_hexdigit,
        _ => return None,
    })
}
