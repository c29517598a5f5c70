//! Aligns two lists of calls by a cost function, in time linear in their length.

use crate::compare::sides::{Side, Sides};
use itertools::Itertools;

/// The number of neighbors in each direction, by order and by norm, that a call is tested against.
const SEARCH_RADIUS: usize = 8;
/// A match of at most this cost is accepted regardless of order.
const MAX_CONFIRMED_COST: f64 = 0.02;
/// The cost factor of a match between different indices of equally long lists.
const REORDERING_PENALTY: f64 = 10.0;
/// The cost factor of a match in order that skips calls of the longer list.
const SKIPPING_PENALTY: f64 = 2.0;

/// The properties of a call that select its possible counterparts.
#[derive(Clone, Copy)]
pub struct Candidate {
    /// The element count of the first output. It must be equal in a match by order.
    pub element_count: Option<u64>,
    /// The norm of the first output.
    pub norm: f64,
}

pub struct AlignedPair {
    pub indices: Sides<usize>,
    /// Whether the values confirm the match. Otherwise it rests on order.
    pub is_confirmed: bool,
}

/// `compute_cost` takes an index into each list. It returns 0 for calls with equal tensors, up to
/// 1 for unrelated ones, and `None` for calls that cannot be counterparts.
pub fn align_calls(
    lists: Sides<&[Candidate]>,
    compute_cost: impl Fn(Sides<usize>) -> Option<f64>,
) -> Vec<AlignedPair> {
    let mut is_matched = lists.map(|list| vec![false; list.len()]);
    let mut pairs = Vec::new();
    for indices in list_confirmed_matches(lists, &compute_cost) {
        if !is_matched.target[indices.target] && !is_matched.reference[indices.reference] {
            is_matched.target[indices.target] = true;
            is_matched.reference[indices.reference] = true;
            pairs.push(AlignedPair { indices, is_confirmed: true });
        }
    }
    let mut groups = Sides::from_fn(|side| {
        let unmatched = (0..lists[side].len()).filter(|&index| !is_matched[side][index]);
        unmatched.into_group_map_by(|&index| lists[side][index].element_count)
    });
    for (element_count, target) in groups.target {
        let reference = groups.reference.remove(&element_count).unwrap_or_default();
        align_in_order(Sides::new(&target, &reference), &compute_cost, &mut pairs);
    }
    pairs
}

/// Returns the matches of at most [`MAX_CONFIRMED_COST`], best first. They may overlap.
fn list_confirmed_matches(
    Sides { target, reference }: Sides<&[Candidate]>,
    compute_cost: impl Fn(Sides<usize>) -> Option<f64>,
) -> impl Iterator<Item = Sides<usize>> {
    let mut by_norm = (0..reference.len()).collect_vec();
    by_norm.sort_by(|&left, &right| reference[left].norm.total_cmp(&reference[right].norm));
    let get_window = |center: usize| {
        center.saturating_sub(SEARCH_RADIUS)..(center + SEARCH_RADIUS).min(reference.len())
    };
    let mut matches = Vec::new();
    for (index, call) in target.iter().enumerate() {
        let norm_position = by_norm.partition_point(|&other| reference[other].norm < call.norm);
        let end_aligned_index = (index + reference.len()).saturating_sub(target.len());
        let mut neighbors =
            get_window(norm_position).map(|position| by_norm[position]).collect_vec();
        neighbors.extend(get_window(index).chain(get_window(end_aligned_index)));
        neighbors.sort_unstable();
        for neighbor in neighbors.into_iter().dedup() {
            let indices = Sides::new(index, neighbor);
            let Some(mut cost) = compute_cost(indices) else { continue };
            if target.len() == reference.len() && index != neighbor {
                cost *= REORDERING_PENALTY;
            }
            if cost <= MAX_CONFIRMED_COST {
                // Non-negative floats sort as their bits do.
                matches.push((cost.to_bits(), index.abs_diff(neighbor), indices));
            }
        }
    }
    matches.sort_unstable();
    matches.into_iter().map(|(.., indices)| indices)
}

/// Pairs two lists of indices in order. The longer list skips calls if a later one costs less.
fn align_in_order(
    mut remaining: Sides<&[usize]>,
    compute_cost: impl Fn(Sides<usize>) -> Option<f64>,
    pairs: &mut Vec<AlignedPair>,
) {
    while remaining.iter().all(|list| !list.is_empty()) {
        let lengths = remaining.map(<[usize]>::len);
        let longer =
            if lengths.reference > lengths.target { Side::Reference } else { Side::Target };
        let max_skip_count = lengths.target.abs_diff(lengths.reference).min(2 * SEARCH_RADIUS);
        let choices = (0..=max_skip_count).filter_map(|skip_count| {
            let mut indices = remaining.map(|list| list[0]);
            indices[longer] = remaining[longer][skip_count];
            let penalty = if skip_count > 0 { SKIPPING_PENALTY } else { 1.0 };
            Some((compute_cost(indices)? * penalty, skip_count, indices))
        });
        match choices.min_by(|(left, ..), (right, ..)| left.total_cmp(right)) {
            Some((_, skip_count, indices)) => {
                pairs.push(AlignedPair { indices, is_confirmed: false });
                remaining = remaining.map(|list| &list[1..]);
                remaining[longer] = &remaining[longer][skip_count..];
            }
            None => remaining[longer] = &remaining[longer][1..],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use std::cell::Cell;

    /// Aligns calls that are each one number. Returns the pairs and the number of cost evaluations.
    fn align_numbers(target: &[f64], reference: &[f64]) -> (Vec<(usize, usize)>, usize) {
        let lists = Sides::new(target, reference).map(|list| {
            list.iter().map(|&norm| Candidate { element_count: None, norm }).collect_vec()
        });
        let evaluation_count = Cell::new(0);
        let pairs = align_calls(lists.as_ref().map(Vec::as_slice), |indices| {
            evaluation_count.update(|count| count + 1);
            Some((target[indices.target] - reference[indices.reference]).abs().clamp(1e-6, 1.0))
        });
        let pairs = pairs.iter().map(|pair| (pair.indices.target, pair.indices.reference));
        (pairs.sorted().collect(), evaluation_count.get())
    }

    #[test]
    fn order_decides_where_values_do_not() {
        assert_eq!(align_numbers(&[1.0, 1.0, 1.0], &[1.0, 1.0]).0, [(0, 0), (1, 1)]);
        assert_eq!(align_numbers(&[10.0, 20.0], &[40.0, 30.0]).0, [(0, 0), (1, 1)]);
        assert_eq!(align_numbers(&[9.0, 1.1, 5.0], &[1.0, 7.0]).0, [(1, 0), (2, 1)]);
    }

    #[test]
    fn the_number_of_cost_evaluations_is_linear() {
        let target = (0..20_000).map(f64::from).collect_vec();
        let (pairs, evaluation_count) = align_numbers(&target, &target[5000..15_000]);
        assert!(pairs.into_iter().eq((0..10_000).map(|index| (index + 5000, index))));
        assert!(evaluation_count <= 8 * SEARCH_RADIUS * target.len(), "{evaluation_count}");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), ..Config::with_cases(64) })]

        #[test]
        fn equal_calls_are_matched_in_any_order(
            shuffled in prop::sample::subsequence((0..60u32).collect_vec(), 0..=60).prop_shuffle(),
        ) {
            let target = (0..60).map(f64::from).collect_vec();
            let reference = shuffled.iter().copied().map(f64::from).collect_vec();
            let (pairs, _) = align_numbers(&target, &reference);
            prop_assert_eq!(pairs.len(), reference.len());
            prop_assert!(pairs.iter().all(|&(left, right)| target[left] == reference[right]));
        }
    }
}
