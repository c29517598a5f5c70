//! Statistics, histograms and tiles against naive implementations.

use crate::support::create_seeded_config;
use dump_core::values::{Cursor, Histogram, HistogramBuilder, Moments, TensorLayout, Tile};
use dump_core::{DType, Stat, Stats};
use half::{bf16, f16};
use itertools::Itertools;
use proptest::prelude::*;

const INF: f64 = f64::INFINITY;

fn generate_value() -> impl Strategy<Value = f64> {
    let edge_cases =
        vec![0.0, -0.0, INF, -INF, f64::NAN, f64::MAX, f64::MIN, 5e-324, -1e-310, 1e-42];
    prop_oneof![4 => -10.0..10.0, 1 => prop::sample::select(edge_cases), 1 => any::<u64>().prop_map(f64::from_bits)]
}

/// Generates runs of equal values, so that some tensors are constant and some span several chunks.
fn generate_values() -> impl Strategy<Value = Vec<f64>> {
    let run = (generate_value(), prop_oneof![9 => 1..20usize, 1 => 4000..4200usize]);
    let expand = |runs: Vec<(f64, usize)>| runs.into_iter().flat_map(|(v, n)| vec![v; n]).collect();
    prop::collection::vec(run, 0..6).prop_map(expand)
}

/// Encodes `value` as `dtype`, and returns the bytes and the rounded value.
fn encode_value(dtype: DType, value: f64) -> (Vec<u8>, f64) {
    match dtype {
        DType::Float16 => (f16::from_f64(value).to_le_bytes().into(), f16::from_f64(value).into()),
        DType::BFloat16 => {
            (bf16::from_f64(value).to_le_bytes().into(), bf16::from_f64(value).into())
        }
        DType::Float32 => ((value as f32).to_le_bytes().into(), (value as f32).into()),
        _ => (value.to_le_bytes().into(), value),
    }
}

fn check_stats(stats: Stats, values: &[f64]) {
    let finite = values.iter().copied().filter(|value| value.is_finite()).collect_vec();
    let count = |values: &[f64], predicate: fn(f64) -> bool| {
        values.iter().filter(|&&v| predicate(v)).count() as f64
    };
    let exact = [
        (Stat::Count, Some(values.len() as f64)),
        (Stat::Nan, Some(count(values, f64::is_nan))),
        (Stat::PosInf, Some(count(values, |v| v == INF))),
        (Stat::NegInf, Some(count(values, |v| v == -INF))),
        (Stat::Zero, Some(count(&finite, |v| v == 0.0))),
        (Stat::Negative, Some(count(&finite, |v| v < 0.0))),
        (Stat::Positive, Some(count(&finite, |v| v > 0.0))),
        (Stat::Min, finite.iter().copied().reduce(f64::min)),
        (Stat::Max, finite.iter().copied().reduce(f64::max)),
    ];
    for (stat, expected) in exact {
        assert_eq!(stats.get(stat), expected, "{stat:?}");
    }
    // Scaling by the largest magnitude prevents overflow.
    let max_magnitude =
        finite.iter().fold(5e-324, |max_magnitude, value| value.abs().max(max_magnitude));
    let sum =
        |term: fn(f64) -> f64| finite.iter().map(|value| term(value / max_magnitude)).sum::<f64>();
    let len = finite.len() as f64;
    let sums = [
        (Stat::Mean, sum(|v| v) / len),
        (Stat::AbsMean, sum(f64::abs) / len),
        (Stat::L2, sum(|v| v * v).sqrt()),
    ];
    for (stat, scaled) in sums {
        assert_eq!(stats.get(stat).is_some(), !finite.is_empty());
        let Some(actual) = stats.get(stat) else { continue };
        let expected = scaled * max_magnitude;
        let is_close =
            actual == expected || (actual - expected).abs() <= 1e-10 * max_magnitude + 1e-323;
        assert!(is_close, "{stat:?}: {actual:e}, not {expected:e}");
    }
}

fn check_bins(histogram: &Histogram, values: &[f64]) {
    let Histogram { edges, counts } = histogram;
    assert!(edges.is_sorted() && edges.iter().all(|edge| edge.is_finite()), "{edges:?}");
    assert_eq!(counts.iter().sum::<u64>(), values.len() as u64);
    let mut expected = vec![0; counts.len()];
    for value in values {
        assert!((edges[0]..=edges[counts.len()]).contains(value));
        expected[edges[..counts.len()].partition_point(|edge| edge <= value) - 1] += 1;
    }
    assert_eq!(counts, &expected, "{edges:?}");
}

proptest! {
    #![proptest_config(create_seeded_config(300))]

    #[test]
    fn merged_moments_match_a_naive_implementation(
        values in generate_values(),
        dtype in prop::sample::select(vec![DType::Float16, DType::BFloat16, DType::Float32, DType::Float64, DType::Float64]),
        split: prop::sample::Index,
    ) {
        let (bytes, values): (Vec<_>, Vec<_>) = values.iter().map(|&v| encode_value(dtype, v)).unzip();
        let (file, len, split) = (bytes.concat(), values.len() as u64, split.index(values.len() + 1) as u64);
        let layout = TensorLayout::row_major(0, dtype, vec![len]).unwrap();
        let compute_moments = |range| Cursor::new(&file, &layout).compute_moments(range).unwrap();
        check_stats(compute_moments(split..len).merge(compute_moments(0..split)).to_stats(), &values);
    }

    #[test]
    fn each_finite_value_is_counted_between_its_bin_edges(values in generate_values()) {
        let finite = values.iter().copied().filter(|value| value.is_finite()).collect_vec();
        prop_assume!(!finite.is_empty());
        let (&min, &max) = finite.iter().minmax().into_option().unwrap();
        let accumulate = |values: &[f64]| {
            let mut binner = HistogramBuilder::new(min, max);
            binner.add(values, 1);
            binner
        };
        let (first, second) = values.split_at(values.len() / 2);
        let histograms = accumulate(first).merge(accumulate(second)).finish();
        let magnitudes = finite.iter().map(|v| v.abs()).filter(|&v| v > 0.0).collect_vec();
        check_bins(&histograms.linear, &finite);
        check_bins(&histograms.log, &magnitudes);
        check_bins(&histograms.exponent, &magnitudes);
    }

    #[test]
    fn values_on_and_adjacent_to_an_edge_are_binned_correctly(
        (start, scale, narrowness) in (-2.0..2.0f64, -1070..1020, 0..56),
    ) {
        let unit = 2f64.powi(scale / 2) * 2f64.powi(scale - scale / 2);
        let (min, max) = (start * unit, (start + 1.7 / 2f64.powi(narrowness)) * unit);
        let edges = HistogramBuilder::new(min, max).finish().linear.edges;
        let neighbours = edges.iter().flat_map(|&edge| [edge.next_down(), edge, edge.next_up()]);
        let values = neighbours.map(|value| value.clamp(min, max)).collect_vec();
        let mut binner = HistogramBuilder::new(min, max);
        binner.add(&values, 1);
        check_bins(&binner.finish().linear, &values);
    }

    #[test]
    fn a_tile_preserves_non_finite_kinds_and_the_largest_magnitude_of_each_cell(
        values in prop::collection::vec(generate_value(), 144),
        (rows, columns, chunk_size) in (1..=12u64, 1..=12u64, 1..30usize),
        limit in [1..8u64, 1..8u64],
    ) {
        let values = &values[..(rows * columns) as usize];
        let mut partial_tiles = [(); 2].map(|()| Tile::new([rows, columns], limit));
        for (index, chunk) in values.chunks(chunk_size).enumerate() {
            partial_tiles[index % 2].add((index * chunk_size) as u64, chunk);
        }
        let merged = partial_tiles.into_iter().reduce(Tile::merge).unwrap();
        let tile = Tile::from_bytes(&merged.to_bytes()).unwrap();
        prop_assert!(tile.row_count() as u64 <= limit[0] && tile.column_count() as u64 <= limit[1]);
        let get_cell = |index: u64| index / columns / tile.step[0] * tile.column_count() as u64 + index % columns / tile.step[1];
        let cells = (0..).map(get_cell).zip(values.iter().copied()).into_group_map();
        prop_assert_eq!(cells.len(), tile.values.len());
        for (cell, cell_values) in cells {
            let actual = tile.get_non_finite(cell as usize);
            let expected = [cell_values.iter().any(|v| v.is_nan()), cell_values.contains(&INF), cell_values.contains(&-INF)];
            prop_assert_eq!([actual.nan, actual.pos_inf, actual.neg_inf], expected);
            let max_magnitude = cell_values.iter().filter(|v| v.is_finite()).map(|v| v.abs()).reduce(f64::max);
            let magnitude = tile.values[cell as usize].abs();
            prop_assert_eq!(if magnitude.is_nan() { None } else { Some(magnitude) }, max_magnitude);
        }
    }
}

#[test]
fn float16_sums_do_not_overflow() {
    for (value, len, l2) in [(200.0, 3, 346.41), (1.0, 70_000, 264.575)] {
        let file = encode_value(DType::Float16, value).0.repeat(len as usize);
        let layout = TensorLayout::row_major(0, DType::Float16, vec![len]).unwrap();
        let stats = Cursor::new(&file, &layout).compute_moments(0..len).unwrap().to_stats();
        assert_eq!(stats.get(Stat::Mean), Some(value));
        assert!((stats.get(Stat::L2).unwrap() - l2).abs() < 1e-3 && !stats.is_flagged());
    }
}

#[test]
fn the_limits_of_float64_have_a_finite_mean() {
    for values in [vec![f64::MAX, f64::MIN], vec![f64::MAX; 4099], vec![5e-324; 7]] {
        let mut moments = Moments::default();
        moments.add(&values);
        check_stats(moments.to_stats(), &values);
    }
}
