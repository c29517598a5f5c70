//! Formats the numbers and names on axes, which the dashboard also uses in its tables.

use dump_api::Float;
use itertools::Itertools;
use std::iter::once;

/// Formats `value` with about four significant digits.
pub fn format_number(value: f64) -> String {
    Float(value).format_brief()
}

/// Formats `values` with the fewest digits, four at least, at which adjacent values differ.
pub fn format_distinct_numbers(values: &[f64]) -> Vec<String> {
    let are_distinct =
        |labels: &[String]| labels.array_windows().all(|[left, right]| left != right);
    let brief_labels = values.iter().copied().map(format_number).collect_vec();
    if are_distinct(&brief_labels) {
        return brief_labels;
    }
    for precision in 4..17 {
        let labels = values.iter().map(|&value| format_rounded(value, precision)).collect_vec();
        if are_distinct(&labels) {
            return labels;
        }
    }
    brief_labels
}

/// Formats `value` rounded to `precision + 1` significant digits.
fn format_rounded(value: f64, precision: usize) -> String {
    let rounded: f64 = format!("{value:.precision$e}").parse().unwrap_or(value);
    if (1e-3..1e7).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

/// Formats `count` with thousands separators.
pub fn format_count(count: u64) -> String {
    let digits: Vec<char> = count.to_string().chars().collect();
    digits.rchunks(3).rev().map(String::from_iter).join(",")
}

/// Truncates `text` to its last `max_chars` characters, of which the first becomes an ellipsis.
pub fn truncate_start(text: &str, max_chars: usize) -> String {
    let char_count = text.chars().count();
    if char_count <= max_chars {
        return text.to_owned();
    }
    once('…').chain(text.chars().skip(char_count + 1 - max_chars)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn close_numbers_get_enough_digits_to_differ() {
        assert_eq!(format_distinct_numbers(&[0.0, 0.30000000000000004]), ["0", "0.3"]);
        assert_eq!(format_distinct_numbers(&[1.0, 1.00002, 1.00004]), ["1", "1.00002", "1.00004"]);
        assert_eq!(format_distinct_numbers(&[3.0, 3.0]), ["3", "3"]);
    }

    #[test]
    fn truncation_keeps_the_end_of_the_text() {
        assert_eq!(truncate_start("layer.权重", 8), "layer.权重");
        assert_eq!(truncate_start("layer.权重", 4), "….权重");
    }
}
