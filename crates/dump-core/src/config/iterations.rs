//! The `iteration` string.

use super::json::{Node, Value};
use super::report::Report;
use crate::message;
use itertools::Itertools;
use std::fmt;

/// A set of iterations, written `all` or `0|5-8`. The default is all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Iterations(Option<Vec<(u64, u64)>>);

impl Iterations {
    pub fn contains(&self, iteration: u32) -> bool {
        let iteration = u64::from(iteration);
        self.0.as_ref().is_none_or(|ranges| {
            let candidate = ranges.partition_point(|range| range.1 < iteration);
            ranges.get(candidate).is_some_and(|range| range.0 <= iteration)
        })
    }

    fn from_ranges(ranges: impl Iterator<Item = (u64, u64)>) -> Self {
        let merge_adjacent = |a: (u64, u64), b: (u64, u64)| {
            if b.0 <= a.1.saturating_add(1) { Ok((a.0, a.1.max(b.1))) } else { Err((a, b)) }
        };
        Self(Some(ranges.sorted().coalesce(merge_adjacent).collect()))
    }

    /// Parses the setting of a job whose iterations are numbered from `first_iteration`.
    pub(super) fn from_node(
        node: &Node<'_>,
        first_iteration: u32,
        report: &mut Report,
    ) -> Option<Self> {
        if matches!(node.value, Value::Number) {
            let message = message!(
                "config.iteration_not_string",
                "Write the iteration in quotes: \"%{found}\". A bare number is for MindSpore 1.2 and earlier, where 0 could mean \"all\" and counting began at 1.",
                found = node
            );
            report.add_error(node, message);
            return None;
        }
        let text = report.read_string(node)?;
        if text == "all" {
            return Some(Self::default());
        }
        if text.is_empty() || !text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'|')) {
            let message = message!(
                "config.iteration_invalid",
                "Expected \"all\", or numbers and ranges with no spaces or commas, such as \"0|5-8\". Found %{found}.",
                found = node
            );
            report.add_error(node, message);
            return None;
        }
        let split_terms = || text.split('|').filter(|term| !term.is_empty());
        let iterations = Self::from_ranges(split_terms().filter_map(parse_range));
        let last_iteration = split_terms().filter_map(parse_range).map(|range| range.1).max();
        let empty_terms = split_terms().filter(|term| parse_range(term).is_none()).join("|");
        if last_iteration.is_none() {
            let message = message!(
                "config.iteration_set_empty",
                "%{found} selects no iteration, so nothing is dumped. Write a number, or a range with both ends and the lower first, such as \"5-8\".",
                found = node
            );
            report.add_warning(node, message);
        } else if !empty_terms.is_empty() {
            let message = message!(
                "config.iteration_range_empty",
                "The part \"%{part}\" selects no iteration. Write a range with both ends and the lower first, such as \"5-8\".",
                part = empty_terms
            );
            report.add_warning(node, message);
        }
        if last_iteration.is_some_and(|last_iteration| last_iteration < first_iteration.into()) {
            let message = message!(
                "config.iteration_before_initial",
                "Counting starts at initial_iteration, %{first}, so nothing is dumped. Choose later iterations.",
                first = first_iteration
            );
            report.add_warning(node, message);
        }
        Some(iterations)
    }
}

/// Parses `5` or `5-8` to inclusive bounds. `None` if no 32-bit iteration is within them.
fn parse_range(term: &str) -> Option<(u64, u64)> {
    let (low, high) = term.split_once('-').unwrap_or((term, term));
    let (low, high) = (low.parse().ok()?, high.parse().ok()?);
    if low <= high && low <= u32::MAX.into() { Some((low, high)) } else { None }
}

impl FromIterator<u32> for Iterations {
    fn from_iter<I: IntoIterator<Item = u32>>(iterations: I) -> Self {
        Self::from_ranges(
            iterations.into_iter().map(|iteration| (iteration.into(), iteration.into())),
        )
    }
}

impl fmt::Display for Iterations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(ranges) = &self.0 else { return f.write_str("all") };
        let format_range = |&(low, high): &(u64, u64)| {
            if low == high { low.to_string() } else { format!("{low}-{high}") }
        };
        ranges.iter().map(format_range).format("|").fmt(f)
    }
}
