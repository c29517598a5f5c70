//! The comparison kernel against a naive implementation in f64.

use crate::support::create_seeded_config;
use dump_core::values::{Difference, Tolerance};
use itertools::Itertools;
use proptest::prelude::*;

const TOLERANCE: Tolerance = Tolerance { absolute: 0.25, relative: 0.125 };

fn generate_value() -> impl Strategy<Value = f32> + Clone {
    let edge_cases = vec![0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, 1e30, 1e-42];
    prop_oneof![6 => -10.0f32..10.0, 1 => prop::sample::select(edge_cases)]
}

/// Generates runs of one pair, so that some chunks are identical and some runs span chunks.
fn generate_pairs() -> impl Strategy<Value = Vec<(f32, f32)>> {
    let near = (generate_value(), 0.99f32..1.01).prop_map(|(b, factor)| (b * factor, b));
    let pair = prop_oneof![
        (generate_value(), generate_value()),
        near,
        generate_value().prop_map(|b| (b, b))
    ];
    let run = (pair, prop_oneof![9 => 1..20usize, 1 => 4000..4200usize]);
    prop::collection::vec(run, 0..8)
        .prop_map(|runs| runs.into_iter().flat_map(|(p, n)| vec![p; n]).collect())
}

fn check_difference(actual: &Difference, pairs: &[(f64, f64)], epsilon: f64) {
    let finite =
        pairs.iter().copied().filter(|(a, b)| a.is_finite() && b.is_finite()).collect_vec();
    let is_unequal = |&(a, b): &(f64, f64)| a != b && !(a.is_nan() && b.is_nan());
    let differing = pairs.iter().filter(|pair| is_unequal(pair)).count() as u64;
    let non_finite = differing - finite.iter().filter(|pair| is_unequal(pair)).count() as u64;
    assert_eq!(
        (actual.element_count, actual.differing_count, actual.non_finite_count),
        (pairs.len() as u64, differing, non_finite)
    );
    let outside = finite.iter().filter(|(a, b)| !TOLERANCE.allows(*a, *b)).count() as u64;
    assert_eq!(actual.out_of_tolerance_count, outside + non_finite);

    let relative = |&(a, b): &(f64, f64)| (a - b).abs() / if b == 0.0 { epsilon } else { b.abs() };
    let count_not_close =
        |bound| finite.iter().filter(|pair| relative(pair) >= bound).count() as u64;
    assert_eq!(
        actual.close_counts,
        [0.001, 0.005].map(|bound| actual.element_count - count_not_close(bound) - non_finite)
    );
    let check_sum = |actual: f64, term: fn(f64, f64) -> f64| {
        let terms = || finite.iter().map(|&(a, b)| term(a, b));
        assert!(
            (actual - terms().sum::<f64>()).abs() <= 1e-11 * terms().map(f64::abs).sum::<f64>()
        );
    };
    check_sum(actual.shared_squares[0], |a, _| a * a);
    check_sum(actual.shared_squares[1], |_, b| b * b);
    check_sum(actual.dot, |a, b| a * b);
    check_sum(actual.error_sum, |a, b| a - b);
    check_sum(actual.error_squares, |a, b| (a - b) * (a - b));
    let squares: f64 =
        pairs.iter().filter(|pair| pair.1.is_finite()).map(|pair| pair.1 * pair.1).sum();
    assert!((actual.squares[1] - squares).abs() <= 1e-11 * squares);
    let check_close = |actual: f64, expected: f64| {
        let overflows = actual.is_infinite() && expected > f32::MAX.into();
        assert!(
            overflows || (actual - expected).abs() <= 2.0 * epsilon * expected + 1e-44,
            "{actual} {expected}"
        );
    };
    check_close(actual.max_error, finite.iter().map(|(a, b)| (a - b).abs()).fold(0.0, f64::max));
    check_close(actual.max_relative_error, finite.iter().map(relative).fold(0.0, f64::max));

    let compute_abs_error = |&index: &usize| {
        let error = (pairs[index].0 - pairs[index].1).abs();
        if error.is_nan() { f64::INFINITY } else { error }
    };
    let worst = pairs
        .iter()
        .positions(is_unequal)
        .sorted_by(|a, b| compute_abs_error(b).total_cmp(&compute_abs_error(a)));
    assert_eq!(
        actual.largest_deviations.iter().map(|worst| worst.position as usize).collect_vec(),
        worst.take(3).collect_vec()
    );
}

proptest! {
    #![proptest_config(create_seeded_config(96))]

    #[test]
    fn merged_blocks_match_a_naive_implementation(pairs in generate_pairs(), split in any::<prop::sample::Index>()) {
        let (a, b): (Vec<f32>, Vec<f32>) = pairs.iter().copied().unzip();
        let (split, wide) = (split.index(a.len() + 1), pairs.iter().map(|&(a, b)| (a.into(), b.into())).collect_vec());
        let [mut head, mut tail, mut whole] = std::array::from_fn(|_| Difference::new(TOLERANCE, 3));
        head.add(0, &a[..split], &b[..split]);
        tail.add(split as u64, &a[split..], &b[split..]);
        check_difference(&head.merge(tail), &wide, f32::EPSILON.into());

        let (wide_a, wide_b): (Vec<f64>, Vec<f64>) = wide.iter().copied().unzip();
        whole.add(0, &wide_a, &wide_b);
        check_difference(&whole, &wide, f64::EPSILON);

        let mut self_difference = Difference::new(TOLERANCE, 3);
        self_difference.add(0, &a, &a);
        prop_assert_eq!((self_difference.squares[1], self_difference.differing_count), (whole.squares[0], 0));
    }
}
