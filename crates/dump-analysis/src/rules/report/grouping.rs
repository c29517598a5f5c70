//! Groups the findings that have one cause, and selects a representative for each group.

use crate::rules::config::Criterion;
use crate::rules::evaluation::CheckContext;
use crate::rules::findings::Finding;
use crate::series::{MAX_RISE_LENGTH, RunSeries};
use dump_api::TensorRole;
use foldhash::HashMap;
use itertools::Itertools;

/// Spikes that start within this many iterations of each other are one episode. It is the time
/// for which a spike may rise, plus the iteration in which an update takes effect.
const MAX_EPISODE_GAP: u32 = MAX_RISE_LENGTH as u32 + 1;
/// A fault weakens as it propagates, so its source has at least this fraction of the greatest
/// factor in its group. The value is heuristic.
const MIN_SOURCE_STRENGTH_FRACTION: f64 = 0.5;

pub struct FindingGroup<'a> {
    pub representative: &'a Finding,
    /// The ranks on which the representative's tensor violates the rule.
    pub ranks: Vec<u32>,
    /// The number of other tensors in the group.
    pub follower_count: u64,
}

/// Orders findings by the time at which they occurred.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimeKey {
    execution: u32,
    iteration: u32,
    execution_order: u32,
    rank: u32,
    tensor: usize,
}

pub fn get_time_key(series: &RunSeries<'_>, finding: &Finding) -> TimeKey {
    let step_id = series.get_step_id(finding.step);
    TimeKey {
        execution: step_id.execution,
        iteration: series.get_iteration(finding.step),
        execution_order: series.get_tensor(finding.tensor).execution_index,
        rank: step_id.rank,
        tensor: finding.tensor,
    }
}

/// Returns the groups in order of priority: the first of each rule, then the second, and so on.
pub fn group_findings<'a>(
    context: &CheckContext<'_>,
    findings: &'a [Finding],
) -> Vec<FindingGroup<'a>> {
    let series = context.series;
    let findings = findings.iter();
    let findings = findings
        .sorted_by_key(|finding| (finding.rule, get_time_key(series, finding)))
        .collect_vec();
    let get_execution = |finding: &Finding| series.get_step_id(finding.step).execution;
    let mut numbered_groups = Vec::new();
    for rule_findings in findings.chunk_by(|a, b| a.rule == b.rule) {
        let criterion = &context.rules[rule_findings[0].rule].criterion;
        let executions = rule_findings.chunk_by(|a, b| get_execution(a) == get_execution(b));
        let groups = executions.flat_map(|findings| group_execution(series, criterion, findings));
        numbered_groups.extend(groups.enumerate());
    }
    numbered_groups.sort_by_key(|(number, _)| *number);
    let mut groups = numbered_groups.into_iter().map(|(_, group)| group).collect();
    remove_drifts_near_spikes(context, &mut groups);
    groups
}

/// Groups the findings of one rule in one execution, which are in order of time.
fn group_execution<'a>(
    series: &RunSeries<'_>,
    criterion: &Criterion,
    findings: &[&'a Finding],
) -> Vec<FindingGroup<'a>> {
    match criterion {
        Criterion::Spike { .. } => {
            let get_iteration = |finding: &Finding| series.get_iteration(finding.step);
            let is_same_episode =
                |a: &&Finding, b: &&Finding| get_iteration(b) - get_iteration(a) <= MAX_EPISODE_GAP;
            let mut groups = Vec::new();
            for episode in findings.chunk_by(is_same_episode) {
                for source in find_spike_sources(series, episode) {
                    groups.push(build_group(series, source, episode));
                }
            }
            groups
        }
        Criterion::Drift { .. } | Criterion::Growth { .. } => {
            vec![build_group(series, find_first_strong(findings), findings)]
        }
        Criterion::OutlierRank { .. } | Criterion::RankDivergence { .. } => {
            group_by_key(series, findings, |finding| series.get_step_id(finding.step).rank as usize)
        }
        Criterion::ReplicaMismatch | Criterion::StepInvariant(_) => {
            // One fault shows in many tensors, always on the same ranks.
            let ranks = findings
                .iter()
                .map(|finding| (finding.tensor, series.get_step_id(finding.step).rank));
            let ranks_by_tensor = ranks.unique().sorted().into_group_map();
            let group_numbers: HashMap<&Vec<u32>, usize> =
                ranks_by_tensor.values().zip(0..).collect();
            let numbers: HashMap<usize, usize> = ranks_by_tensor
                .iter()
                .map(|(&tensor, ranks)| (tensor, group_numbers[ranks]))
                .collect();
            group_by_key(series, findings, |finding| numbers[&finding.tensor])
        }
        Criterion::StepConditions(_)
        | Criterion::HarmfulNonFinite
        | Criterion::OverflowRecord
        | Criterion::AlteredInput => group_by_key(series, findings, |finding| finding.tensor),
    }
}

/// Each group is represented by its first finding.
fn group_by_key<'a>(
    series: &RunSeries<'_>,
    findings: &[&'a Finding],
    get_key: impl Fn(&Finding) -> usize,
) -> Vec<FindingGroup<'a>> {
    let members_by_key = findings.iter().copied().into_group_map_by(|finding| get_key(finding));
    let groups = members_by_key.values().map(|members| build_group(series, members[0], members));
    groups.sorted_by_key(|group| get_time_key(series, group.representative)).collect()
}

fn build_group<'a>(
    series: &RunSeries<'_>,
    representative: &'a Finding,
    members: &[&Finding],
) -> FindingGroup<'a> {
    let same_tensor = members.iter().filter(|member| member.tensor == representative.tensor);
    let ranks = same_tensor.map(|member| series.get_step_id(member.step).rank);
    let tensor_count = members.iter().map(|member| member.tensor).unique().count();
    FindingGroup {
        representative,
        ranks: ranks.sorted().dedup().collect(),
        follower_count: tensor_count as u64 - 1,
    }
}

/// Returns the tensor in which a spike starts, and the gradient that shows it first.
fn find_spike_sources<'a>(series: &RunSeries<'_>, episode: &[&'a Finding]) -> Vec<&'a Finding> {
    let first_iteration = series.get_iteration(episode[0].step);
    let (gradients, others): (Vec<&Finding>, Vec<&Finding>) = episode
        .iter()
        .take_while(|finding| series.get_iteration(finding.step) == first_iteration)
        .partition(|finding| series.roles.has_role(finding.tensor, TensorRole::Gradient));
    if gradients.is_empty() {
        return vec![episode[0]];
    }
    let gradient = find_first_strong(&gradients);
    // Any tensor but an earlier activation only propagates the spike to or from the gradient.
    if let Some(&first) = others.first()
        && series.roles.has_role(first.tensor, TensorRole::Activation)
        && get_time_key(series, first) < get_time_key(series, gradient)
    {
        return vec![first, gradient];
    }
    vec![gradient]
}

/// Returns the first of `findings` that is strong enough to be the source of the others.
fn find_first_strong<'a>(findings: &[&'a Finding]) -> &'a Finding {
    let strengths = findings.iter().map(|finding| finding.cause.get_strength());
    let min_strength = MIN_SOURCE_STRENGTH_FRACTION * strengths.fold(0.0, f64::max);
    let source = findings.iter().find(|finding| finding.cause.get_strength() >= min_strength);
    source.unwrap_or(&findings[0])
}

/// A spike that persists is not reported a second time as a drift or as growth.
fn remove_drifts_near_spikes(context: &CheckContext<'_>, groups: &mut Vec<FindingGroup<'_>>) {
    let get_criterion = |finding: &Finding| &context.rules[finding.rule].criterion;
    let spike_times = groups
        .iter()
        .filter(|group| matches!(get_criterion(group.representative), Criterion::Spike { .. }))
        .map(|group| get_time_key(context.series, group.representative))
        .collect_vec();
    groups.retain(|group| {
        let finding = group.representative;
        if !matches!(get_criterion(finding), Criterion::Drift { .. } | Criterion::Growth { .. }) {
            return true;
        }
        let time = get_time_key(context.series, finding);
        let is_near_spike = spike_times.iter().any(|spike| {
            spike.execution == time.execution
                && spike.iteration.abs_diff(time.iteration) <= MAX_EPISODE_GAP
        });
        if is_near_spike {
            tracing::debug!(criterion = "drift_starts_at_spike", ?finding, "finding dropped");
        }
        !is_near_spike
    });
}
