//! Matches calls by their names and their order.
//!
//! Calls are grouped by scope and operator. If a group has equally many calls on both sides, they
//! are paired in order and measured. Only if the counts or the values disagree is the group aligned
//! by tensor signatures. Each file of two runs of one graph is therefore read exactly once.

use super::alignment::{AlignedPair, Candidate, align_calls};
use super::call_pair::{CallPair, CounterpartKeys, MatchBasis};
use super::context::MatchContext;
use super::labels::CallLabel;
use crate::compare::sides::{Side, Sides};
use dump_core::model::{CallId, CallKey, Phase};
use dump_graph::CallRole;
use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

/// The units of progress that one step accounts for.
pub const STEP_PROGRESS_UNITS: u64 = 1000;
/// A relative error of at most this confirms a tentative match.
const MAX_CONFIRMING_ERROR: f64 = 1e-5;
/// The same, for a non-scalar tensor of calls whose full names and order both agree.
const MAX_CONFIRMING_ERROR_WITH_EQUAL_NAMES: f64 = 1e-2;
/// Calls in different scopes can match only if the distance of each output is below this.
const MAX_CROSS_SCOPE_DISTANCE: f64 = 0.05;

/// The calls of each side that may be counterparts of each other.
type CallGroup = Sides<Vec<CallId>>;

pub struct NameMatcher<'a> {
    pub context: &'a MatchContext<'a>,
    /// The matches of an earlier step. It may be empty.
    pub known_counterparts: &'a CounterpartKeys,
}

impl NameMatcher<'_> {
    pub fn match_equal_names(&self) -> Vec<CallPair> {
        let groups = self.group_unmatched_calls(&[], |label| label.name_hash);
        let get_progress = |index: usize| index as u64 * STEP_PROGRESS_UNITS / groups.len() as u64;
        let progress = &self.context.task.progress.completed_units;
        let by_name = groups.par_iter().enumerate().flat_map_iter(|(index, group)| {
            let pairs = self.match_by_name(group);
            progress.add(get_progress(index + 1) - get_progress(index));
            pairs
        });
        by_name.collect()
    }

    /// Repeats the known matches of the calls that are not in `pairs`.
    pub fn match_known_counterparts(&self, pairs: &[CallPair]) -> Vec<CallPair> {
        if self.known_counterparts.is_empty() {
            return Vec::new();
        }
        let unmatched = self.context.list_unmatched_calls(pairs);
        let reference_calls = self.index_by_key(&unmatched.reference);
        let matches = unmatched.target.into_par_iter().filter_map(|call| {
            let key = (*self.known_counterparts.get(&self.get_key(Side::Target, call))?)?;
            let calls = Sides::new(call, *reference_calls.get(&key)?);
            Some(self.context.measure_calls(calls, MatchBasis::Operator))
        });
        matches.collect()
    }

    /// Matches calls that are not in `pairs`, and whose scopes are missing or generated.
    pub fn match_equal_operators(&self, pairs: &[CallPair]) -> Vec<CallPair> {
        let groups = self.group_unmatched_calls(pairs, |label| label.type_hash);
        groups.par_iter().flat_map_iter(|group| self.match_by_type(group)).collect()
    }

    /// Groups the calls that are not in `pairs`. Only groups with calls on both sides are returned.
    fn group_unmatched_calls(
        &self,
        pairs: &[CallPair],
        get_key: fn(&CallLabel) -> u64,
    ) -> Vec<CallGroup> {
        let mut groups = HashMap::<u64, CallGroup>::default();
        let unmatched = self.context.list_unmatched_calls(pairs);
        for side in Side::BOTH {
            for &call in &unmatched[side] {
                let key = get_key(self.context.get_label(side, call));
                groups.entry(key).or_default()[side].push(call);
            }
        }
        let two_sided = groups.into_values().filter(|group| !group.iter().any(Vec::is_empty));
        two_sided.sorted_unstable_by_key(|group| group.target[0]).collect()
    }

    fn index_by_key(&self, reference_calls: &[CallId]) -> HashMap<CallKey, CallId> {
        reference_calls.iter().map(|&call| (self.get_key(Side::Reference, call), call)).collect()
    }

    /// Matches calls that have the same operator, scope, phase and micro-step.
    fn match_by_name(&self, group: &CallGroup) -> Vec<CallPair> {
        if let (&[target], &[reference]) = (&group.target[..], &group.reference[..]) {
            return vec![
                self.context.measure_calls(Sides::new(target, reference), MatchBasis::UniqueName),
            ];
        }
        let (group, max_error) = self.propose_order(group);
        let mut tentative_pairs = Vec::new();
        if group.target.len() == group.reference.len() {
            let calls = group.target.par_iter().zip(&group.reference);
            tentative_pairs = calls
                .map(|(&target, &reference)| {
                    self.context.measure_calls(Sides::new(target, reference), MatchBasis::Operator)
                })
                .collect();
            if tentative_pairs.len() == 1 || are_matches_confirmed(&tentative_pairs, max_error) {
                return tentative_pairs;
            }
        }
        self.realign_group(&group, tentative_pairs)
    }

    /// Orders `group` so that calls at equal indices are the likeliest counterparts. Also returns
    /// the largest error that confirms this order.
    fn propose_order(&self, group: &CallGroup) -> (CallGroup, f64) {
        let reference_calls = self.index_by_key(&group.reference);
        if let Some(known) = self.apply_known_counterparts(&group.target, &reference_calls) {
            return (known, MAX_CONFIRMING_ERROR);
        }
        // Independent operators run in any order, so equal full names take precedence over order.
        let find_by_key =
            |&call: &CallId| reference_calls.get(&self.get_key(Side::Target, call)).copied();
        match group.target.iter().map(find_by_key).collect::<Option<Vec<CallId>>>() {
            Some(by_key) if by_key == group.reference => {
                (group.clone(), MAX_CONFIRMING_ERROR_WITH_EQUAL_NAMES)
            }
            Some(by_key) if by_key.len() == group.reference.len() => {
                (Sides::new(group.target.clone(), by_key), MAX_CONFIRMING_ERROR)
            }
            _ => (group.clone(), MAX_CONFIRMING_ERROR),
        }
    }

    /// Returns the matches of an earlier step, or `None` if it lacked one of `target_calls`.
    fn apply_known_counterparts(
        &self,
        target_calls: &[CallId],
        reference_calls: &HashMap<CallKey, CallId>,
    ) -> Option<CallGroup> {
        let mut group = CallGroup::default();
        for &call in target_calls {
            if let Some(key) = self.known_counterparts.get(&self.get_key(Side::Target, call))?
                && let Some(&counterpart) = reference_calls.get(key)
            {
                group.target.push(call);
                group.reference.push(counterpart);
            }
        }
        Some(group)
    }

    /// Aligns `group` by signatures. `tentative_pairs` is empty, or has the measured pair for each
    /// index. Such a pair is kept unless the alignment assigns one of its calls elsewhere.
    fn realign_group(&self, group: &CallGroup, tentative_pairs: Vec<CallPair>) -> Vec<CallPair> {
        let mut aligned = self.align_group(group, |calls| {
            self.context
                .meter
                .compute_cost(calls, self.context.get_info(Side::Target, calls.target))
        });
        let mut is_kept = vec![true; tentative_pairs.len()];
        if !tentative_pairs.is_empty() {
            for AlignedPair { indices, .. } in &aligned {
                is_kept[indices.target] &= indices.are_equal();
                is_kept[indices.reference] &= indices.are_equal();
            }
            aligned.retain(|pair| !pair.indices.are_equal());
        }
        let mut pairs = self.measure_aligned(group, aligned);
        pairs.extend(
            tentative_pairs
                .into_iter()
                .zip(is_kept)
                .filter(|(_, is_kept)| *is_kept)
                .map(|(pair, _)| pair),
        );
        pairs
    }

    /// Matches calls of one operator that have no counterpart of the same name.
    fn match_by_type(&self, group: &CallGroup) -> Vec<CallPair> {
        // Only its name identifies a saved value.
        if self.context.get_info(Side::Target, group.target[0]).traits.role == CallRole::SavedValue
        {
            return Vec::new();
        }
        let aligned = self.align_group(group, |calls| {
            let labels = Sides::from_fn(|side| self.context.get_label(side, calls[side]));
            if self.are_labels_compatible(calls, labels) {
                self.context.meter.compute_cost(calls, &labels.target.info)
            } else {
                None
            }
        });
        self.measure_aligned(group, aligned)
    }

    fn are_labels_compatible(&self, calls: Sides<CallId>, labels: Sides<&CallLabel>) -> bool {
        if labels.map(|label| label.phase).are_known_to_differ()
            || labels.map(|label| label.micro_step).are_known_to_differ()
        {
            return false;
        }
        let Sides { target, reference } = labels;
        let are_scopes_comparable = target.has_scope
            && reference.has_scope
            && target.info.is_hooked == reference.info.is_hooked;
        if !are_scopes_comparable || target.scope_hash == reference.scope_hash {
            return true;
        }
        // The scopes that the compiler generates after the forward pass vary between releases.
        let has_generated_scope =
            !target.info.is_hooked && target.phase.is_some_and(|phase| phase != Phase::Forward);
        has_generated_scope
            && self.context.meter.are_outputs_within(calls, &target.info, MAX_CROSS_SCOPE_DISTANCE)
    }

    fn align_group(
        &self,
        group: &CallGroup,
        compute_cost: impl Fn(Sides<CallId>) -> Option<f64>,
    ) -> Vec<AlignedPair> {
        let candidates: Sides<Vec<Candidate>> = Sides::from_fn(|side| {
            group[side]
                .par_iter()
                .map(|&call| self.context.meter.describe_candidate(side, call))
                .collect()
        });
        let lists = candidates.as_ref().map(Vec::as_slice);
        align_calls(lists, |indices| compute_cost(select_calls(group, indices)))
    }

    fn measure_aligned(&self, group: &CallGroup, aligned: Vec<AlignedPair>) -> Vec<CallPair> {
        let measure = |pair: AlignedPair| {
            let basis = if pair.is_confirmed { MatchBasis::Operator } else { MatchBasis::Order };
            self.context.measure_calls(select_calls(group, pair.indices), basis)
        };
        aligned.into_par_iter().map(measure).collect()
    }

    fn get_key(&self, side: Side, call: CallId) -> CallKey {
        self.context.graphs[side].get_call(call).key()
    }
}

fn select_calls(group: &CallGroup, indices: Sides<usize>) -> Sides<CallId> {
    Sides::from_fn(|side| group[side][indices[side]])
}

/// `max_error` applies to tensors of more than one element.
fn are_matches_confirmed(pairs: &[CallPair], max_error: f64) -> bool {
    pairs.iter().flat_map(CallPair::iter_differences).all(|difference| {
        let is_scalar = difference.get_element_count() <= 1;
        difference.error.l2 <= if is_scalar { MAX_CONFIRMING_ERROR } else { max_error }
    })
}
