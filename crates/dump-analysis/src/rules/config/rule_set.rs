//! The rules of one check.

use super::parser::{RuleFileError, parse_rules};
use super::rule::{Criterion, Rule};
use dump_api::message;
use dump_store::Error;
use itertools::Itertools;

/// A set of rules, each enabled or disabled.
#[derive(Clone, Debug)]
pub struct Rules(Vec<Rule>);

impl Default for Rules {
    /// Returns the built-in rules.
    fn default() -> Self {
        Self::parse("").expect("defaults.toml is valid")
    }
}

impl Rules {
    /// Parses a rules file. A table with the name of a built-in rule changes and enables that rule.
    pub fn parse(text: &str) -> Result<Self, RuleFileError> {
        parse_rules(text).map(Self)
    }

    /// Enables the rules in `names`, and removes all others.
    pub fn select_rules(mut self, names: &[impl AsRef<str>]) -> dump_store::Result<Self> {
        for name in names.iter().map(AsRef::as_ref) {
            if !self.0.iter().any(|rule| matches_name(rule, name)) {
                return Err(Error::InvalidRequest(message!(
                    "rules.unknown_rule",
                    "there is no rule %{name}; the rules are %{rules}",
                    name = format!("{name:?}"),
                    rules = self.0.iter().map(|rule| &rule.name).join(", "),
                )));
            }
        }
        self.0.retain(|rule| names.iter().any(|name| matches_name(rule, name.as_ref())));
        for rule in &mut self.0 {
            rule.is_enabled = true;
        }
        Ok(self)
    }

    pub(crate) fn list_enabled(&self) -> Vec<&Rule> {
        self.0.iter().filter(|rule| rule.is_enabled).collect()
    }

    /// Returns a rule for outlier ranks, if the set has one and none is enabled.
    pub(crate) fn find_disabled_outlier_rule(&self) -> Option<&Rule> {
        let mut rules =
            self.0.iter().filter(|rule| matches!(rule.criterion, Criterion::OutlierRank { .. }));
        if rules.clone().any(|rule| rule.is_enabled) { None } else { rules.next() }
    }
}

/// Accepts hyphens for underscores, because `name` is typed among command-line options.
fn matches_name(rule: &Rule, name: &str) -> bool {
    rule.name == name || rule.name == name.replace('-', "_")
}
