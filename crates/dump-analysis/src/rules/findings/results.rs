//! Accumulates what the rules found and what they could not check.

use super::finding::Finding;
use super::skip_reason::SkipReason;
use dump_core::FileError;
use foldhash::HashSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Skip {
    pub rule: usize,
    pub reason: SkipReason,
    /// `None` if the reason applies to the whole run.
    pub tensor: Option<usize>,
}

#[derive(Default)]
pub struct CheckResults {
    pub findings: Vec<Finding>,
    /// The rules that reached a verdict on at least one tensor.
    pub checked_rules: HashSet<usize>,
    pub skips: HashSet<Skip>,
    pub errors: Vec<FileError>,
}

impl CheckResults {
    pub fn add_finding(&mut self, finding: Finding) {
        tracing::debug!(criterion = finding.cause.get_criterion_name(), ?finding, "rule violated");
        self.findings.push(finding);
    }

    pub fn mark_checked(&mut self, rule: usize) {
        self.checked_rules.insert(rule);
    }

    pub fn skip_rule(&mut self, rule: usize, reason: SkipReason) {
        self.skips.insert(Skip { rule, reason, tensor: None });
    }

    /// Records `reason` unless `rule` reached a verdict.
    pub fn skip_rule_if_unchecked(&mut self, rule: usize, reason: SkipReason) {
        if !self.checked_rules.contains(&rule) {
            self.skip_rule(rule, reason);
        }
    }

    pub fn skip_tensor(&mut self, rule: usize, tensor: usize, reason: SkipReason) {
        self.skips.insert(Skip { rule, reason, tensor: Some(tensor) });
    }

    pub fn merge(&mut self, other: Self) {
        self.findings.extend(other.findings);
        self.checked_rules.extend(other.checked_rules);
        self.skips.extend(other.skips);
        self.errors.extend(other.errors);
    }
}
