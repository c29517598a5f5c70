//! Parses a rules file and merges it over the built-in rules.

use super::rule::Rule;
use super::settings::RuleSettings;
use serde::Deserialize;
use std::collections::BTreeMap;
use toml::{Spanned, Table, Value};

const BUILT_IN_RULES: &str = include_str!("../defaults.toml");
/// Bounds the time of a check, and the memory of the compiled patterns.
const MAX_RULE_COUNT: usize = 256;
/// The first key of a pair, in a file, replaces the second in a built-in rule.
const REPLACING_KEYS: [(&str, &str); 2] =
    [("op_type", "functions"), ("except_op_type", "except_functions")];

/// An error in a rules file.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct RuleFileError {
    /// Starts at 1.
    pub line: usize,
    pub message: String,
}

impl RuleFileError {
    fn new(text: &str, byte_offset: usize, message: String) -> Self {
        let newline_count = text.bytes().take(byte_offset).filter(|&byte| byte == b'\n').count();
        Self { line: newline_count + 1, message }
    }
}

type SpannedTable = BTreeMap<Spanned<String>, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RulesFile {
    /// If `false`, only the rules that the file names are enabled.
    defaults: Option<bool>,
    #[serde(default)]
    rules: BTreeMap<Spanned<String>, SpannedTable>,
}

/// The keys of one rule, after the file's table has been applied to the built-in one.
struct MergedTable {
    name: String,
    table: Table,
    /// The byte offset of the rule's name in the file, if the file names it.
    byte_offset: Option<usize>,
}

/// Returns the built-in rules and then the additional rules of `text`, each sorted by name.
pub fn parse_rules(text: &str) -> Result<Vec<Rule>, RuleFileError> {
    let file = parse_file(text)?;
    if let Some(name) = file.rules.keys().nth(MAX_RULE_COUNT) {
        let count = file.rules.len();
        let message = format!("the number of rules must be <= {MAX_RULE_COUNT}, got {count}");
        return Err(RuleFileError::new(text, name.span().start, message));
    }

    let mut tables = list_built_in_tables();
    for (name, overrides) in file.rules {
        validate_values(text, name.get_ref(), &overrides)?;
        let byte_offset = Some(name.span().start);
        let (name, overrides) = (name.into_inner(), remove_spans(overrides));
        if let Some(built_in) = tables.iter_mut().find(|merged| merged.name == name) {
            apply_overrides(&mut built_in.table, overrides);
            built_in.byte_offset = byte_offset;
        } else {
            tables.push(MergedTable { name, table: overrides, byte_offset });
        }
    }

    let mut rules = Vec::new();
    for MergedTable { name, table, byte_offset } in tables {
        let build_error = |reason: &str| {
            RuleFileError::new(text, byte_offset.unwrap_or(0), format!("rules.{name}: {reason}"))
        };
        let settings: RuleSettings =
            table.try_into().map_err(|error| build_error(error.message()))?;
        let is_selected = byte_offset.is_some() || file.defaults.unwrap_or(true);
        let rule = settings.into_rule(&name, is_selected);
        rules.push(rule.map_err(|error| build_error(&error.to_string()))?);
    }
    Ok(rules)
}

fn parse_file(text: &str) -> Result<RulesFile, RuleFileError> {
    toml::from_str(text).map_err(|error| {
        let byte_offset = error.span().map_or(0, |span| span.start);
        RuleFileError::new(text, byte_offset, error.message().to_owned())
    })
}

fn list_built_in_tables() -> Vec<MergedTable> {
    let file = parse_file(BUILT_IN_RULES).expect("defaults.toml is valid");
    let tables = file.rules.into_iter().map(|(name, table)| MergedTable {
        name: name.into_inner(),
        table: remove_spans(table),
        byte_offset: None,
    });
    tables.collect()
}

fn remove_spans(table: SpannedTable) -> Table {
    table.into_iter().map(|(key, value)| (key.into_inner(), value)).collect()
}

/// Deserializes each entry of `table` by itself, so that an error can name its key and value.
fn validate_values(text: &str, rule_name: &str, table: &SpannedTable) -> Result<(), RuleFileError> {
    for (key, value) in table {
        let entry = Table::from_iter([(key.get_ref().clone(), value.clone())]);
        if let Err(error) = entry.try_into::<RuleSettings>() {
            let message = format!("rules.{rule_name}.{key} = {value}: {}", error.message());
            return Err(RuleFileError::new(text, key.span().start, message));
        }
    }
    Ok(())
}

fn apply_overrides(built_in: &mut Table, overrides: Table) {
    // Naming a rule enables it, unless `overrides` disables it.
    built_in.remove("enabled");
    for (key, replaced_key) in REPLACING_KEYS {
        if overrides.contains_key(key) {
            built_in.remove(replaced_key);
        }
    }
    built_in.extend(overrides);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::config::condition::Condition;
    use crate::rules::config::rule::Criterion;
    use crate::series::{DRIFT_FACTOR, GROWTH_FACTOR, OUTLIER_FACTOR, SPIKE_FACTOR};

    fn get_limit(rule: &Rule) -> f64 {
        match &rule.criterion {
            Criterion::StepConditions(conditions) => {
                let [Condition { limit, .. }] = conditions[..] else { panic!("{rule:?}") };
                limit
            }
            Criterion::Spike { factor }
            | Criterion::Drift { factor }
            | Criterion::Growth { factor }
            | Criterion::OutlierRank { factor } => *factor,
            _ => panic!("{rule:?}"),
        }
    }

    #[test]
    fn an_error_names_the_line_the_key_and_the_value() {
        let cases = [
            ("\n[rules.a\n", 2, "expected `]`"),
            ("[rules.a]\nmax_gt = 1\nmax_ge = 1", 3, "rules.a.max_ge = 1: unknown field `max_ge`"),
            ("[rules.a]\n\nmax_gt = nan", 3, "rules.a.max_gt = nan: must be a finite number"),
            ("[rules.a]\nzero_percentage_ge = 101", 2, "= 101: must be a number from 0 to 100"),
            ("[rules.a]\nrtol = -1", 2, "rules.a.rtol = -1: must be a finite number >= 0"),
            ("[rules.spike]\nspike_factor_gt = 0.5", 2, "= 0.5: must be a finite number >= 1"),
            ("[rules.spike]\nspike_factor_gt = \"ten\"", 2, "= \"ten\": invalid type"),
            ("[rules.a]\nmax_gt = 1\nname = \"(\"", 3, "unclosed group"),
            ("[rules.a]\nmax_gt = 1\ntensors = [\"wieght\"]", 3, "`weight`"),
            ("[rules.a]\nmax_gt = 1\nfunctions = [\"rleu\"]", 3, "`relu`"),
            ("\n\n[rules.spkie]\nenabled = false", 3, "rules.spkie: no test is set"),
            ("[rules.a]\nrange_percentage_lt = 5", 1, "require both range_start_inclusive"),
            ("[rules.saturated_tanh]\nrange_end_inclusive = -2", 1, "got -0.99999995456 and -2"),
            ("[rules.spike]\nfirst_iteration = 3\nlast_iteration = 2", 1, "got 3 and 2"),
            ("[rules.spike]\nmax_gt = 5", 1, "spike_factor_gt cannot be combined"),
            ("[rule.a]", 1, "unknown field `rule`"),
        ];
        for (text, line, expected) in cases {
            let error = parse_rules(text).unwrap_err();
            assert!(error.line == line && error.message.contains(expected), "{text}: {error}");
        }
    }

    #[test]
    fn a_file_changes_only_the_keys_that_it_names() {
        let text = "\u{feff}defaults = false\r\n[rules.growth]\r\n\
                    [rules.dead_relu]\r\nzero_percentage_ge = 90";
        let rules = parse_rules(text).unwrap();
        let enabled_rules = rules.iter().filter(|rule| rule.is_enabled);
        let actual: Vec<_> = enabled_rules
            .map(|rule| (rule.name.as_str(), get_limit(rule), rule.requires_persistence))
            .collect();
        assert_eq!(actual, [("dead_relu", 90.0, true), ("growth", 10.0, false)]);
    }

    #[test]
    fn built_in_rules_and_trend_events_have_the_same_factors() {
        let rules = parse_rules("").unwrap();
        let limits = ["spike", "drift", "growth", "odd_rank"]
            .map(|name| get_limit(rules.iter().find(|rule| rule.name == name).unwrap()));
        assert_eq!(limits, [SPIKE_FACTOR, DRIFT_FACTOR, GROWTH_FACTOR, OUTLIER_FACTOR]);
    }
}
