//! Finds the weights that were equal on several ranks and no longer are.
//!
//! Equality alone does not make replicas: shards start equal if they are constant, and so do stages
//! and experts that were initialized with one seed. Each split therefore needs an [`Evidence`].

use super::rank_similarity::{RankLabels, RankSimilarity};
use super::signature::{Signature, find_disagreement};
use super::weight_history::{HistoryReader, StatesByRank, WeightHistory, WeightState};
use crate::rules::evaluation::context::CheckContext;
use crate::rules::findings::{Cause, CheckResults, Counterpart, Difference, Finding, SkipReason};
use crate::series::RunSeries;
use dump_api::TensorRole;
use dump_core::model::CallKind;
use dump_graph::is_expert_name;
use dump_ops::{CommunicationPattern, Function};
use dump_store::{Result, SeriesTensor};
use itertools::Itertools;

/// Why ranks that had equal values of a weight hold replicas of it.
#[derive(Clone, Copy, Debug)]
enum Evidence {
    /// They updated it alike.
    EqualUpdates,
    /// They replicate the same weight in the other layers.
    OtherLayers,
    /// They started with equal models, and are one stage with different data.
    DataParallel,
    /// It started with equal irregular values, in a job of one stage.
    EqualInitialization,
    /// It is a normalization of the whole hidden state, which no layout shards.
    ResidualNormalization,
}

/// Ranks on which a weight has been equal so far.
struct EqualRanks {
    ranks: Vec<u32>,
    /// The number of times that a distinctive value changed alike on all of them.
    update_count: u32,
    /// The index of the time at which they are next equal, if they synchronize only periodically.
    synchronization_index: usize,
    /// The longest time for which they differed before they were equal again.
    max_interval: usize,
}

impl EqualRanks {
    /// Whether the ranks, which differ at `time_index`, stay different to the end, and for longer
    /// than between two synchronizations, as local SGD has them. Records the next of those.
    fn is_split_lasting(&mut self, history: &WeightHistory, time_index: usize) -> bool {
        if time_index < self.synchronization_index {
            return false;
        }
        let later_states = &history.states[time_index..];
        let find_differences = |states: &StatesByRank| -> Option<Vec<Difference>> {
            let first = states.get(&self.ranks[0])?.signature;
            let differences = self
                .ranks
                .iter()
                .map(|rank| Some(states.get(rank)?.signature.find_difference(first)));
            Some(differences.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
        };
        let are_equal = |states| find_differences(states).is_some_and(|list| list.is_empty());
        if let Some(interval) = later_states.iter().position(are_equal) {
            self.synchronization_index = time_index + interval;
            self.max_interval = self.max_interval.max(interval);
            return false;
        }
        // A checksum can be that of a later content, so it must differ twice to outweigh statistics.
        let mut differences = find_differences(&later_states[0]).into_iter().flatten();
        let is_doubtful = later_states[0][&self.ranks[0]].signature.has_statistics()
            && differences.all(|difference| matches!(difference, Difference::Checksum));
        self.synchronization_index = usize::MAX;
        later_states.len() > self.max_interval.max(is_doubtful.into())
    }
}

/// The first time at which the ranks of a class differ.
struct Split<'a> {
    history: &'a WeightHistory,
    class: &'a EqualRanks,
    time_index: usize,
    previous: Signature,
}

struct ReplicaSearch<'a> {
    context: &'a CheckContext<'a>,
    rule: usize,
    similarity: RankSimilarity,
    has_stages: bool,
    has_operators: bool,
    /// Whether any weight may belong to an expert, because no name says which do.
    has_unnamed_experts: bool,
    residual_normalization: Option<SeriesTensor<'a>>,
}

pub fn check_replicas(
    context: &CheckContext<'_>,
    rule: usize,
    results: &mut CheckResults,
) -> Result<()> {
    let series = context.series;
    let mut weights = series.roles.list_tensors(TensorRole::Weight);
    weights.retain(|&tensor| {
        context.rules[rule].scope.covers_tensor(series, series.get_tensor(tensor))
    });
    if series.timelines.len() < 2 || weights.is_empty() {
        return Ok(());
    }
    let reader = HistoryReader::new(context)?;
    let similarity = RankSimilarity::compute(context, &reader)?;
    let has_named_experts =
        series.roles.get_weights().iter().any(|weight| is_expert_name(&weight.name));
    let search = ReplicaSearch {
        context,
        rule,
        has_stages: similarity.has_different_weights
            || series.roles.has_communication(CommunicationPattern::PointToPoint),
        has_operators: series
            .statistics
            .tensors
            .iter()
            .any(|tensor| tensor.kind == CallKind::Operator),
        has_unnamed_experts: !has_named_experts
            && series.roles.has_communication(CommunicationPattern::AllToAll),
        residual_normalization: find_residual_normalization(series, context.iterations[0][0])?,
        similarity,
    };
    let check_weight = |history: &WeightHistory| search.check_weight(history);
    for weight_results in reader.map_histories(&weights, context.iterations.len(), check_weight)? {
        results.merge(weight_results);
    }
    Ok(())
}

/// Returns the weight of the first normalization module, if it spans the last axis of its input.
/// That is not so for a rank that holds only a part of each parameter.
fn find_residual_normalization<'a>(
    series: &RunSeries<'a>,
    step: usize,
) -> Result<Option<SeriesTensor<'a>>> {
    let weights = series.roles.list_tensors(TensorRole::Weight).into_iter();
    let weights = weights
        .filter(|&tensor| series.roles.get_traits(tensor).function == Function::Normalization);
    let Some(first) =
        weights.map(|tensor| series.get_tensor(tensor)).min_by_key(|tensor| tensor.execution_index)
    else {
        return Ok(None);
    };
    let step = series.load_step(step)?;
    let Ok(weight) = step.find_tensor(first.key) else { return Ok(None) };
    let input_shape = weight.call().inputs().next().and_then(|input| input.shape());
    let is_whole = input_shape.is_some_and(|shape| shape.last().copied() == weight.element_count());
    Ok(if is_whole { Some(first) } else { None })
}

impl ReplicaSearch<'_> {
    fn check_weight(&self, history: &WeightHistory) -> CheckResults {
        let mut results = CheckResults::default();
        let [first_states, _, ..] = &history.states[..] else {
            results.skip_tensor(self.rule, history.tensor, SkipReason::TooFewIterations);
            return results;
        };
        let mut classes =
            group_equal_ranks(first_states.iter().map(|(&rank, &state)| (rank, state)));
        for (time_index, [before, states]) in (1..).zip(history.states.array_windows()) {
            for mut class in std::mem::take(&mut classes) {
                class.ranks.retain(|rank| states.contains_key(rank));
                let [first_rank, _, ..] = class.ranks[..] else { continue };
                results.mark_checked(self.rule);
                let (previous, current) =
                    (before[&first_rank].signature, states[&first_rank].signature);
                let differs = |rank| states[rank].signature.find_difference(current).is_some();
                let has_split = class.ranks.iter().any(differs);
                if has_split && class.is_split_lasting(history, time_index) {
                    let members = class.ranks.iter().map(|&rank| (rank, states[&rank]));
                    classes.extend(group_equal_ranks(members));
                    self.report_split(
                        &Split { history, class: &class, time_index, previous },
                        &mut results,
                    );
                    continue;
                }
                // Without extremes, only a value that has changed before is known to be no constant.
                let is_known =
                    previous.is_distinctive() || (time_index > 1 && !previous.has_extremes());
                class.update_count += u32::from(!has_split && is_known && current != previous);
                classes.push(class);
            }
        }
        results
    }

    fn report_split(&self, split: &Split<'_>, results: &mut CheckResults) {
        let (series, tensor) = (self.context.series, split.history.tensor);
        let states = &split.history.states[split.time_index];
        let replica_groups = self.list_replica_groups(split);
        if replica_groups.is_empty()
            && split.previous.is_distinctive()
            && !split.previous.is_coarse()
        {
            results.skip_tensor(self.rule, tensor, SkipReason::UnknownReplication);
        }
        let mut findings = Vec::new();
        for (evidence, ranks) in replica_groups {
            let signatures = ranks.iter().map(|rank| states[rank].signature).collect_vec();
            for outlier in find_disagreement(&signatures).outliers {
                tracing::debug!(criterion = ?evidence, tensor, rank = ranks[outlier.index], "replica");
                let counterpart = Counterpart::Replica(ranks[outlier.counterpart_index]);
                let cause = Cause::Mismatch { counterpart, difference: outlier.difference };
                findings.push(Finding {
                    rule: self.rule,
                    tensor,
                    step: states[&ranks[outlier.index]].step,
                    cause,
                });
            }
        }
        for finding in findings.into_iter().unique_by(|finding| finding.step) {
            if self.context.rules[self.rule].scope.covers_step(series.get_step_id(finding.step)) {
                results.add_finding(finding);
            }
        }
    }

    /// Returns the parts of the split class that are known to hold replicas. They may overlap.
    fn list_replica_groups(&self, split: &Split<'_>) -> Vec<(Evidence, Vec<u32>)> {
        let (series, similarity) = (self.context.series, &self.similarity);
        let (tensor, ranks) = (series.get_tensor(split.history.tensor), &split.class.ranks);
        // Coarse statistics of different shards can be equal twice by chance.
        if split.class.update_count > u32::from(split.previous.is_coarse()) {
            return vec![(Evidence::EqualUpdates, ranks.clone())];
        }
        let mut groups = Vec::new();
        if let Some(labels) = similarity.get_layer_labels(series, tensor.index) {
            groups
                .extend(divide_ranks(ranks, &[labels]).map(|ranks| (Evidence::OtherLayers, ranks)));
        }
        if self.may_be_expert(tensor) {
            return groups;
        }
        let mut labels = vec![&similarity.initial_labels];
        if self.has_stages {
            labels.push(&similarity.replica_labels);
        }
        let data_parallel =
            divide_ranks(ranks, &labels).filter(|ranks| self.has_different_data(ranks));
        groups.extend(data_parallel.map(|ranks| (Evidence::DataParallel, ranks)));
        if self.has_stages {
            return groups;
        }
        let is_like = |other: SeriesTensor<'_>| {
            (other.op_type(), other.shape_hash) == (tensor.op_type(), tensor.shape_hash)
        };
        if self.residual_normalization.is_some_and(is_like) {
            groups.push((Evidence::ResidualNormalization, ranks.clone()));
        } else if split.previous.is_distinctive()
            && !split.previous.is_coarse()
            && self.has_different_data(ranks)
        {
            groups.push((Evidence::EqualInitialization, ranks.clone()));
        }
        groups
    }

    fn may_be_expert(&self, tensor: SeriesTensor<'_>) -> bool {
        let (series, similarity) = (self.context.series, &self.similarity);
        // A dump of modules shows no all-to-all. Experts then show as a module that differs in
        // every layer of a model that is otherwise replicated.
        let differs_in_all_layers = similarity
            .get_layer_labels(series, tensor.index)
            .is_some_and(|labels| labels.is_empty());
        let is_normalization =
            series.roles.get_traits(tensor.index).function == Function::Normalization;
        self.has_unnamed_experts
            || series.roles.iter_weights_of(tensor.index).any(|weight| is_expert_name(&weight.name))
            || (!self.has_operators
                && differs_in_all_layers
                && !is_normalization
                && !similarity.replica_labels.is_empty())
    }

    /// False for tensor-parallel ranks whose shards all started equal, and that so far compute the
    /// same. True if the dump has no module inputs.
    fn has_different_data(&self, ranks: &[u32]) -> bool {
        let mut labels = ranks.iter().map(|rank| self.similarity.input_labels.get(rank));
        !matches!(labels.all_equal_value(), Ok(Some(_)))
    }
}

fn group_equal_ranks(states: impl Iterator<Item = (u32, WeightState)>) -> Vec<EqualRanks> {
    let classes = states.map(|(rank, state)| (state.signature, rank)).into_group_map();
    classes
        .into_values()
        .map(|ranks| EqualRanks {
            ranks,
            update_count: 0,
            synchronization_index: 0,
            max_interval: 0,
        })
        .collect()
}

/// Returns the groups of at least two `ranks` that have the same label in each of `labels`.
fn divide_ranks(ranks: &[u32], labels: &[&RankLabels]) -> impl Iterator<Item = Vec<u32>> + use<> {
    let get_key =
        |rank| labels.iter().map(|labels| labels.get(&rank).copied()).collect::<Option<Vec<u64>>>();
    let groups = ranks.iter().filter_map(|&rank| Some((get_key(rank)?, rank))).into_group_map();
    groups.into_values().filter(|group| group.len() > 1)
}
