//! Compiles a pattern to an NFA and simulates it.

use super::limits::create_size_error;
use super::parser::{Anchor, ByteSet, Pattern, parse_pattern};
use crate::config::node_name::NodeName;
use crate::message::Message;
use foldhash::HashMap;

const ACCEPT: usize = 0;

#[derive(Clone, Debug)]
pub(in crate::config) struct Regex {
    states: Vec<State>,
    start: usize,
}

/// An NFA state. Each `usize` is the index of a successor state.
#[derive(Clone, Copy, Debug)]
enum State {
    Accept,
    Byte(ByteSet, usize),
    Split(usize, usize),
    Anchor(Anchor, usize),
    Lookahead { body: usize, is_positive: bool, next: usize },
}

impl Regex {
    pub fn new(pattern: &str, remaining_states: &mut usize) -> Result<Self, Message> {
        let mut regex = Self { states: vec![State::Accept], start: ACCEPT };
        regex.start = regex
            .compile(&parse_pattern(pattern)?, ACCEPT, remaining_states)
            .ok_or_else(create_size_error)?;
        Ok(regex)
    }

    /// Whether the pattern matches the whole of `name`.
    pub fn matches(&self, name: &NodeName<'_>) -> bool {
        Matcher { states: &self.states, name, lookaheads: HashMap::default() }
            .match_from(self.start, 0, true)
    }

    /// False if no match can contain `/` and `-` and end in a digit, as every operator name does.
    pub fn may_match_an_operator(&self) -> bool {
        let byte_transitions = || {
            self.states.iter().filter_map(|state| match *state {
                State::Byte(set, next) => Some((set, next)),
                _ => None,
            })
        };
        let digits =
            byte_transitions().filter(|(set, _)| (b'0'..=b'9').any(|digit| set.contains(digit)));
        let mut pending: Vec<usize> = digits.map(|(_, next)| next).collect();
        let mut is_visited = vec![false; self.states.len()];
        while let Some(state) = pending.pop() {
            match self.states[state] {
                _ if std::mem::replace(&mut is_visited[state], true) => {}
                State::Split(a, b) => pending.extend([a, b]),
                State::Anchor(_, next) | State::Lookahead { next, .. } => pending.push(next),
                State::Accept | State::Byte(..) => {}
            }
        }
        is_visited[ACCEPT]
            && b"/-".iter().all(|&byte| byte_transitions().any(|(set, _)| set.contains(byte)))
    }

    fn add_state(&mut self, state: State) -> usize {
        self.states.push(state);
        self.states.len() - 1
    }

    /// Adds states that match `pattern` and continue at `next`. Returns the entry state, or `None`
    /// if `remaining_states` is exhausted.
    fn compile(
        &mut self,
        pattern: &Pattern,
        next: usize,
        remaining_states: &mut usize,
    ) -> Option<usize> {
        *remaining_states = remaining_states.checked_sub(1)?;
        match *pattern {
            Pattern::Byte(set) => Some(self.add_state(State::Byte(set, next))),
            Pattern::Anchor(anchor) => Some(self.add_state(State::Anchor(anchor, next))),
            Pattern::Lookahead { ref body, is_positive } => {
                let body = self.compile(body, ACCEPT, remaining_states)?;
                Some(self.add_state(State::Lookahead { body, is_positive, next }))
            }
            Pattern::Sequence(ref parts) => parts
                .iter()
                .try_rfold(next, |next, part| self.compile(part, next, remaining_states)),
            Pattern::Alternation(ref alternatives) => {
                let starts: Option<Vec<usize>> = alternatives
                    .iter()
                    .map(|alternative| self.compile(alternative, next, remaining_states))
                    .collect();
                starts?.into_iter().reduce(|a, b| self.add_state(State::Split(a, b)))
            }
            Pattern::Repeat { ref body, min, max } => {
                let optional = match max {
                    Some(max) => (min..max).try_fold(next, |rest, _| {
                        let body_start = self.compile(body, rest, remaining_states)?;
                        Some(self.add_state(State::Split(body_start, next)))
                    })?,
                    None => {
                        let loop_state = self.add_state(State::Accept);
                        self.states[loop_state] =
                            State::Split(self.compile(body, loop_state, remaining_states)?, next);
                        loop_state
                    }
                };
                (0..min).try_fold(optional, |rest, _| self.compile(body, rest, remaining_states))
            }
        }
    }
}

struct Matcher<'a> {
    states: &'a [State],
    name: &'a NodeName<'a>,
    /// Memoises each lookahead at each position, so that nesting does not multiply the work.
    lookaheads: HashMap<(usize, usize), bool>,
}

impl Matcher<'_> {
    /// Whether a path from the state `start` at the byte `start_offset` reaches the accepting
    /// state.
    fn match_from(&mut self, start: usize, start_offset: usize, must_reach_end: bool) -> bool {
        let name = self.name;
        let text = name.text.as_bytes();
        let mut visited_at = vec![usize::MAX; self.states.len()];
        let (mut current_states, mut next_states) = (vec![start], Vec::new());
        for offset in start_offset..=text.len() {
            while let Some(state) = current_states.pop() {
                match self.states[state] {
                    _ if std::mem::replace(&mut visited_at[state], offset) == offset => {}
                    State::Accept if offset == text.len() || !must_reach_end => return true,
                    State::Accept => {}
                    State::Byte(set, next) => {
                        if let Some(&byte) = text.get(offset)
                            && name.may_match_byte(byte, |byte| set.contains(byte))
                        {
                            next_states.push(next);
                        }
                    }
                    State::Split(a, b) => current_states.extend([a, b]),
                    // In libstdc++ a lookahead sees only the text ahead, so `^` matches at its start.
                    State::Anchor(anchor, next) => {
                        if anchor.matches_at(&text[start_offset..], offset - start_offset) {
                            current_states.push(next);
                        }
                    }
                    State::Lookahead { body, is_positive, next } => {
                        if self.match_lookahead(body, offset) == is_positive {
                            current_states.push(next);
                        }
                    }
                }
            }
            if next_states.is_empty() {
                break;
            }
            std::mem::swap(&mut current_states, &mut next_states);
        }
        false
    }

    fn match_lookahead(&mut self, body: usize, offset: usize) -> bool {
        let cached = self.lookaheads.get(&(body, offset)).copied();
        let is_match = cached.unwrap_or_else(|| self.match_from(body, offset, false));
        self.lookaheads.insert((body, offset), is_match);
        is_match
    }
}
