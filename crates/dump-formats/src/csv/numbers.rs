//! Parses the numbers in cells, including those that a spreadsheet has reformatted.

use dump_core::names::is_number;

/// Whether `cell` denotes a missing value.
pub fn is_null(cell: &str) -> bool {
    ["", "null", "none", "n/a", "na", "-"].iter().any(|token| token.eq_ignore_ascii_case(cell))
}

/// Parses a non-negative integer in any locale: `131,072`, `131 072`, `4.0` or `1E+06`.
pub fn parse_localized_integer(cell: &str) -> Option<u64> {
    if is_number(cell) || has_digit_groups(cell) {
        return cell.replace(is_group_separator, "").parse().ok();
    }
    let value = parse_localized_float(cell, true)?;
    if value >= 0.0 && value.fract() == 0.0 { Some(value as u64) } else { None }
}

/// Parses a number in any locale. Unless `is_comma_decimal`, `1,234` is ambiguous and is rejected.
pub fn parse_localized_float(cell: &str, is_comma_decimal: bool) -> Option<f64> {
    if let Ok(flag) = cell.to_ascii_lowercase().parse::<bool>() {
        return Some(flag.into());
    }
    let cell = cell.replace('\u{2212}', "-");
    let (sign, digits) = cell.strip_prefix('-').map_or((1.0, &*cell), |digits| (-1.0, digits));
    let (integer_part, fraction) = digits.rsplit_once(['.', ',']).unwrap_or((digits, ""));
    let last_separator = digits[integer_part.len()..].chars().next();
    let normalized = match last_separator {
        Some(separator) if integer_part.contains(separator) && has_digit_groups(digits) => {
            digits.replace(is_group_separator, "")
        }
        Some(',') if !is_comma_decimal && has_digit_groups(digits) => return None,
        Some(_) if has_digit_groups(integer_part) => {
            format!("{}.{fraction}", integer_part.replace(is_group_separator, ""))
        }
        None if has_digit_groups(integer_part) => integer_part.replace(is_group_separator, ""),
        _ => digits.replace(',', "."),
    };
    fast_float2::parse::<f64, _>(normalized).ok().map(|value| sign * value)
}

/// Parses `(2,3)`, `[2, 3]` or `2x3`. Returns `None` if an axis is dynamic.
pub fn parse_dimensions(cell: &str) -> Option<Vec<u64>> {
    let lengths = cell.split(['(', ')', '[', ']', ',', ';', '.', 'x', 'X', ' ', '\t']);
    lengths.filter(|length| !length.is_empty()).map(|length| length.parse().ok()).collect()
}

fn is_group_separator(character: char) -> bool {
    matches!(character, ',' | '.' | '\'' | '\u{2019}') || character.is_whitespace()
}

/// Whether `text` is an integer with thousands separators.
fn has_digit_groups(text: &str) -> bool {
    let Some((first, others)) = text.split_once(is_group_separator) else { return false };
    is_number(first)
        && first.len() <= 3
        && !first.starts_with('0')
        && others.split(is_group_separator).all(|group| group.len() == 3 && is_number(group))
}
