//! Inference from partial sets of reported statistics.

use dump_core::Stat::{self, *};
use dump_core::values::Moments;
use dump_core::{NonFinite, Stats};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

fn create_stats(known: &[(Stat, f64)]) -> Stats {
    known.iter().copied().collect()
}

fn parse_non_finite(kinds: &str) -> NonFinite {
    let [nan, pos_inf, neg_inf] = ["NaN", "+Inf", "-Inf"].map(|kind| kinds.contains(kind));
    NonFinite { nan, pos_inf, neg_inf }
}

#[test]
fn non_finite_kinds_are_inferred_from_any_subset_of_statistics() {
    let cases: [(&[(Stat, f64)], &str); 17] = [
        (&[(Max, 1.0), (Mean, 0.5), (L2, 2.0)], ""),
        (&[(Min, 2.0), (Max, 2.0)], ""),
        (&[(Max, INF)], "+Inf"),
        (&[(Min, INF)], "+Inf"),
        (&[(Max, -INF)], "-Inf"),
        (&[(Mean, INF)], "+Inf"),
        (&[(Mean, NAN)], "NaN"),
        (&[(Max, 0.0), (Mean, -INF)], "-Inf"),
        (&[(Min, 0.0), (Mean, INF)], "+Inf"),
        (&[(Min, 0.0), (Max, INF), (Mean, NAN)], "+Inf"),
        (&[(L2, INF)], "+Inf"),
        (&[(L2, 3.0)], ""),
        (&[(Min, -INF), (L2, INF)], "-Inf"),
        // The minimum and maximum of an empty tensor are the initial values of the reduction.
        (&[(Count, 0.0), (Min, f64::MAX), (Max, f64::MIN)], ""),
        (&[(Count, 4.0), (Min, f64::MAX), (Max, f64::MIN)], "NaN"),
        (&[(Nan, 0.0), (PosInf, 2.0), (NegInf, 0.0), (Max, NAN)], "+Inf"),
        (&[(Nan, 1.0), (PosInf, 0.0), (NegInf, 1.0), (Max, 3.0)], "NaN -Inf"),
    ];
    for (known, kinds) in cases {
        assert_eq!(create_stats(known).infer_non_finite(), parse_non_finite(kinds), "{known:?}");
        assert_eq!(create_stats(known).is_flagged(), !kinds.is_empty(), "{known:?}");
    }
}

#[test]
fn an_overflowed_sum_is_flagged_unless_the_non_finite_counts_are_zero() {
    let overflowed = [(Min, 200.0), (Max, 200.0), (Mean, INF)];
    let counts = [(Nan, 0.0), (PosInf, 0.0), (NegInf, 0.0)];
    assert_eq!(create_stats(&overflowed).infer_non_finite(), parse_non_finite(""));
    assert!(create_stats(&overflowed).is_flagged());
    assert!(!create_stats(&[overflowed, counts].concat()).is_flagged());
}

#[test]
fn only_nan_sensitive_statistics_can_show_a_nan() {
    for stat in Stat::ALL {
        let expected = [Nan, Min, Max, Mean, L2].contains(&stat);
        assert_eq!(create_stats(&[(stat, 3.0)]).can_show_nan(), expected, "{stat:?}");
    }
    assert!(create_stats(&[(Count, 0.0)]).can_show_nan());
}

#[test]
fn the_magnitude_is_that_of_the_finite_extremes() {
    let cases = [([-3.0, 2.0], Some(3.0)), ([-INF, 2.0], Some(2.0)), ([NAN, NAN], None)];
    for ([min, max], expected) in cases {
        assert_eq!(create_stats(&[(Min, min), (Max, max)]).get_max_magnitude(), expected);
    }
}

#[test]
fn non_finite_kinds_combine_by_union() {
    let kinds = ["", "NaN", "+Inf", "-Inf"];
    for (a, b) in itertools::iproduct!(kinds, kinds) {
        let (mut union, joined) = (parse_non_finite(a), [a, b].concat());
        union |= parse_non_finite(b);
        assert_eq!(union, parse_non_finite(&joined));
        assert_eq!(
            (union.has_any(), union.has_inf()),
            (!joined.is_empty(), joined.contains("Inf"))
        );
    }
}

#[test]
fn the_first_seven_statistics_count_elements() {
    let counts: Vec<_> = Stat::ALL.into_iter().filter(|s| s.is_count()).map(Stat::name).collect();
    assert_eq!(counts, ["count", "nan", "pos_inf", "neg_inf", "zero", "negative", "positive"]);
}

#[test]
fn an_extreme_of_zero_has_no_sign() {
    let mut moments = Moments::default();
    moments.add(&[-0.0f32]);
    assert_eq!([Min, Max].map(|stat| moments.to_stats().get_bits(stat)), [0f64.to_bits(); 2]);
}

#[test]
fn bit_patterns_round_trip_known_and_unknown_statistics() {
    let (saved, mut restored) =
        (create_stats(&[(Max, NAN), (Mean, 0.5)]), create_stats(&[(Min, 1.0)]));
    for stat in Stat::ALL {
        restored.set_bits(stat, saved.get_bits(stat));
    }
    assert_eq!(restored, saved);
}
