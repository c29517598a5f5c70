//! The patterns of `name-regex(…)`.
//!
//! MindSpore compiles them with libstdc++, whose dialect no Rust engine implements: it has
//! lookahead and POSIX classes, but no lookbehind, flags or named groups. MindSpore doubles
//! backslashes, which excludes back-references. The remaining syntax compiles to an NFA, so no
//! pattern takes exponential time.

mod automaton;
mod limits;
mod parser;

pub(super) use automaton::Regex;
pub(super) use limits::MAX_STATES;
