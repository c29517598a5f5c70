//! The rule violations of every run of a volume.

use super::diagnosis::{attribute_gap, count_errors_outside_runs};
use crate::rule_set::RuleSet;
use crate::status::{Assessed, Status};
use crate::volume::IndexedVolume;
use dump_analysis::coverage::Gap;
use dump_analysis::rules::{CheckLimits, check_rules};
use dump_analysis::series::SeriesRuns;
use dump_api::{CheckReport, Message};
use dump_store::{Result, Store, TaskContext};
use itertools::Itertools;

pub fn check_volume(
    store: &Store,
    volume: &IndexedVolume,
    rules: &RuleSet,
    reference: Option<&IndexedVolume>,
    task: &TaskContext,
) -> Result<Assessed<CheckReport>> {
    let reference = reference.map(IndexedVolume::get_reference_run).transpose()?;
    volume.ensure_not_empty()?;
    let mut merged = CheckReport { file_errors: volume.list_errors(), ..CheckReport::default() };
    let mut unread_count = count_errors_outside_runs(volume);
    if let Some(reference) = reference {
        let errors = reference.list_errors();
        unread_count += errors.len();
        merged.file_errors.extend(errors);
    }
    for run in volume.runs() {
        let runs = SeriesRuns { store, run, reference, task };
        let report = check_rules(runs, rules.rules(), CheckLimits::UNLIMITED)?;
        for gap in list_gaps(&report, rules) {
            merged.missing_data.push(attribute_gap(volume, run, gap).into());
        }
        unread_count += report.file_errors.len();
        merged.violations.extend(report.violations);
        merged.skipped_rules.extend(report.skipped_rules);
        merged.checked_rules.extend(report.checked_rules);
        merged.file_errors.extend(report.file_errors);
    }
    merged.checked_rules.sort();
    merged.checked_rules.dedup();
    if unread_count > 0 {
        let gap = Gap::UnreadableFiles { file_count: unread_count as u64 };
        merged.missing_data.push(gap.render().into());
    }
    let status = Status::new(!merged.violations.is_empty(), merged.missing_data.is_empty());
    Ok(Assessed { report: merged, status })
}

/// Lists the gaps of one run, and then each rule that the user named and that reached no verdict.
fn list_gaps(report: &CheckReport, rules: &RuleSet) -> Vec<Message> {
    let mut gaps = report.missing_data.iter().map(|gap| gap.message.clone()).collect_vec();
    if rules.is_selection() && !report.checked_rules.is_empty() {
        let skipped = report.skipped_rules.iter().map(|skipped| &skipped.rule).dedup();
        let unchecked = skipped.filter(|rule| !report.checked_rules.contains(rule));
        gaps.extend(unchecked.map(|rule| Gap::RuleNotChecked { rule: rule.clone() }.render()));
    }
    gaps
}
