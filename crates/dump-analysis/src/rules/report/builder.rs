//! Converts the results of a check into the wire report.

use super::grouping::{FindingGroup, get_time_key, group_findings};
use super::triggers::TriggerFinder;
use crate::rules::config::{Quantity, Rule};
use crate::rules::evaluation::CheckContext;
use crate::rules::findings::{
    Cause, CheckResults, Finding, Skip, SkipReason, describe_cause, describe_monitored_zero,
    describe_skip_reason, describe_trigger,
};
use crate::series::{RunSeries, TensorLabeler};
use crate::tensor_rows::{build_location, find_source_line};
use dump_api::{CheckReport, Float, Message, RuleViolation, SkippedRule};
use dump_graph::StepStructure;
use dump_store::Result;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

pub fn build_report(
    context: &CheckContext<'_>,
    results: CheckResults,
    max_hit_count: usize,
) -> Result<CheckReport> {
    let mut groups = group_findings(context, &results.findings);
    let omitted_count = groups.len().saturating_sub(max_hit_count);
    groups.truncate(max_hit_count);
    groups.sort_by_key(|group| get_time_key(context.series, group.representative));
    let checked_names = results.checked_rules.iter().map(|&rule| context.rules[rule].name.clone());
    Ok(CheckReport {
        violations: build_hits(context, &groups)?,
        omitted_violation_count: omitted_count as u64,
        skipped_rules: list_skipped_rules(context, &results),
        checked_rules: checked_names.sorted().collect(),
        missing_data: Vec::new(),
        file_errors: results.errors,
        pending_steps: context.series.statistics.pending_step_count,
    })
}

/// `tensor_count` is 0 if `reason` applies to the whole run.
pub fn build_skipped_rule(
    series: &RunSeries<'_>,
    rule: &Rule,
    reason: SkipReason,
    tensor_count: usize,
) -> SkippedRule {
    tracing::debug!(criterion = ?reason, rule = rule.name, tensor_count, "rule skipped");
    let message = describe_skip_reason(reason);
    SkippedRule {
        run: series.run.name.clone(),
        rule: rule.name.clone(),
        reason: message.to_string(),
        message,
        tensor_count: tensor_count as u64,
    }
}

/// Lists one entry for each pair of a rule and a reason.
fn list_skipped_rules(context: &CheckContext<'_>, results: &CheckResults) -> Vec<SkippedRule> {
    let mut skips = results.skips.iter().copied().collect_vec();
    let skipped_rules: HashSet<usize> = skips.iter().map(|skip| skip.rule).collect();
    for rule in 0..context.rules.len() {
        if !results.checked_rules.contains(&rule) && !skipped_rules.contains(&rule) {
            skips.push(Skip { rule, reason: SkipReason::EmptyScope, tensor: None });
        }
    }
    skips.sort_unstable();
    let entries = skips.chunk_by(|a, b| a.rule == b.rule && a.reason == b.reason).map(|group| {
        let Skip { rule, reason, .. } = group[0];
        let tensor_count = group.iter().filter(|skip| skip.tensor.is_some()).count();
        build_skipped_rule(context.series, context.rules[rule], reason, tensor_count)
    });
    entries.collect()
}

/// Returns a hit for each of `groups`, which are in order of time.
fn build_hits(
    context: &CheckContext<'_>,
    groups: &[FindingGroup<'_>],
) -> Result<Vec<RuleViolation>> {
    let series = context.series;
    let messages = describe_groups(context, groups)?;
    let mut hits = vec![None; groups.len()];
    // Each step is loaded once, although the hits of different ranks are interleaved.
    let indices_by_step =
        (0..groups.len()).into_group_map_by(|&index| groups[index].representative.step);
    for (step, indices) in indices_by_step {
        let labeler = TensorLabeler::from_step(series, step)?;
        let step = series.load_step(step)?;
        let structure = StepStructure::load(series.store, &step);
        let tensor_by_key: HashMap<_, _> =
            step.table.tensors().map(|tensor| (tensor.key(), tensor)).collect();
        for index in indices {
            let (group, finding) = (&groups[index], groups[index].representative);
            let key = series.get_tensor(finding.tensor).key;
            let tensor = match tensor_by_key.get(&key) {
                Some(&tensor) => tensor,
                // The step was rewritten during the check. This returns the store's error for that.
                None => step.find_tensor(key)?,
            };
            hits[index] = Some(RuleViolation {
                location: build_location(&step, &structure, tensor),
                source: find_source_line(&structure, tensor.call()),
                rule: context.rules[finding.rule].name.clone(),
                value: Float(finding.cause.get_value()),
                message: messages[index].clone(),
                tensor: labeler.build_label(finding.tensor),
                iteration_count: finding.cause.get_step_count(),
                ranks: group.ranks.clone(),
                grouped_tensor_count: group.follower_count,
            });
        }
    }
    Ok(hits.into_iter().flatten().collect())
}

fn describe_groups(
    context: &CheckContext<'_>,
    groups: &[FindingGroup<'_>],
) -> Result<Vec<Message>> {
    let mut trigger_finder = TriggerFinder::new(context);
    let mut messages = Vec::new();
    for group in groups {
        let finding = group.representative;
        messages.push(match trigger_finder.find_trigger(finding)? {
            Some(trigger) => describe_trigger(&trigger, &finding.cause),
            None if is_monitored_zero(context.series, finding) => describe_monitored_zero(),
            None => describe_cause(&finding.cause),
        });
    }
    Ok(messages)
}

/// Whether `finding` is a mean magnitude of zero, which a monitor may have rounded.
fn is_monitored_zero(series: &RunSeries<'_>, finding: &Finding) -> bool {
    let Cause::ConditionMet { condition, value, .. } = finding.cause else { return false };
    (condition.quantity, value) == (Quantity::AbsMean, 0.0)
        && series.roles.get_traits(finding.tensor).is_monitored
}
