//! A set of rules with an identity, by which its results are cached.

use dump_analysis::rules::{RuleFileError, Rules};
use dump_store::{Result, compute_hash};
use std::sync::Arc;

/// The rules to check. The default is the built-in set.
#[derive(Clone, Default)]
pub struct RuleSet {
    rules: Arc<Rules>,
    /// A hash of the text and of each selection that the set was built from.
    fingerprint: u64,
    /// Whether the user named each rule.
    is_selection: bool,
}

impl RuleSet {
    /// Returns the built-in rules with the changes and additions in the TOML `text`.
    pub fn parse(text: &str) -> Result<Self, RuleFileError> {
        Ok(Self {
            rules: Arc::new(Rules::parse(text)?),
            fingerprint: compute_hash(text),
            is_selection: false,
        })
    }

    /// Returns the rules in `names`, even if they are disabled. An unknown name is an error.
    pub fn select(&self, names: &[impl AsRef<str>]) -> Result<Self> {
        let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
        Ok(Self {
            rules: Arc::new(Rules::clone(&self.rules).select_rules(&names)?),
            fingerprint: compute_hash((self.fingerprint, names)),
            is_selection: true,
        })
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.rules
    }

    pub(crate) fn is_selection(&self) -> bool {
        self.is_selection
    }

    pub(crate) fn fingerprint(&self) -> u64 {
        self.fingerprint
    }
}
