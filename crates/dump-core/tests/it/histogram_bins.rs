//! The bin edges of each histogram.

use dump_core::values::{Histogram, HistogramBuilder, Histograms, StreamingHistogram};
use itertools::Itertools;

fn compute_histograms(range: [f64; 2], values: &[f64], weight: u64) -> Histograms {
    let mut binner = HistogramBuilder::new(range[0], range[1]);
    binner.add(values, weight);
    binner.finish()
}

fn list_occupied_bins(histogram: &Histogram) -> Vec<(usize, u64)> {
    histogram.counts.iter().copied().enumerate().filter(|bin| bin.1 > 0).collect()
}

#[test]
fn linear_bins_are_those_of_numpy() {
    // numpy.histogram([-3, -0.01, 0, 0.25, 12.9, 13], 64), with each value three times.
    let linear = compute_histograms([-3.0, 13.0], &[-3.0, -0.01, 0.0, 0.25, 12.9, 13.0], 3).linear;
    assert_eq!(linear.edges, (0..=64).map(|index| f64::from(index) / 4.0 - 3.0).collect_vec());
    assert_eq!(list_occupied_bins(&linear), [(0, 3), (11, 3), (12, 3), (13, 3), (63, 6)]);
}

#[test]
fn a_value_on_an_edge_is_in_the_bin_above_it_and_its_neighbour_in_the_bin_below() {
    for range in [[-0.3, 0.7], [0.1, 1e9], [-1e308, 1.7e308]] {
        let edges = compute_histograms(range, &[], 1).linear.edges;
        let below = edges[1..].iter().map(|edge| edge.next_down()).collect_vec();
        for values in [&edges[..64], &below] {
            assert_eq!(compute_histograms(range, values, 1).linear.counts, [1; 64], "{range:?}");
        }
    }
}

#[test]
fn a_narrow_range_has_one_bin_that_also_counts_out_of_range_values() {
    for max in [2.0, 2f64.next_up()] {
        let expected = Histogram { edges: vec![2.0, max], counts: vec![3] };
        assert_eq!(compute_histograms([2.0, max], &[1.0, 2.0, 3.0], 1).linear, expected);
    }
}

#[test]
fn magnitudes_are_binned_from_the_smallest_to_the_largest() {
    let histograms = compute_histograms([-5.0, 1.5], &[-5.0, 0.0, 0.5, 0.75, 1.5], 2);
    let edges = vec![0.5, 1.0, 2.0, 4.0, 8.0];
    assert_eq!(histograms.exponent, Histogram { edges, counts: vec![4, 2, 0, 2] });

    // Up to eight powers of two have 16 bins each, and a wider range has wider bins.
    for (range, bin_count) in [([1.0, 1.99], 16), ([1.0, 255.0], 128), ([1.0, 256.0], 65)] {
        let log = compute_histograms(range, &range, 1).log;
        assert_eq!(
            (log.edges[0], list_occupied_bins(&log)),
            (1.0, vec![(0, 1), (bin_count - 1, 1)])
        );
        assert_eq!(log.counts.len(), bin_count);
    }
}

#[test]
fn log_bins_are_equal_on_a_logarithmic_scale() {
    // Each sixteenth of an octave gets 100 values, none of them on an edge.
    let values = (0..6400).map(|index| ((f64::from(index) + 0.5) / 1600.0 - 2.0).exp2());
    let log = compute_histograms([0.25, 4.0], &values.collect_vec(), 1).log;
    assert_eq!(log.counts, [100; 64]);
    for (index, edge) in log.edges.iter().enumerate() {
        assert!((edge.log2() - (index as f64 / 16.0 - 2.0)).abs() < 1e-14, "edge {index}: {edge}");
    }

    let below = log.edges[1..].iter().map(|edge| edge.next_down()).collect_vec();
    for values in [&log.edges[..64], &below] {
        assert_eq!(compute_histograms([0.25, 4.0], values, 1).log.counts, [1; 64]);
    }
}

/// Adds each chunk of `values` to one of two instances in turn.
fn stream_histograms(values: &[f64], chunk_length: usize) -> Histograms {
    let mut instances = [StreamingHistogram::default(), StreamingHistogram::default()];
    for (index, chunk) in values.chunks(chunk_length).enumerate() {
        let finite = chunk.iter().copied().filter(|value| value.is_finite());
        if let Some(range) = finite.minmax().into_option() {
            instances[index % 2].add(chunk, range);
        }
    }
    let [first, second] = instances;
    first.merge(second).finish()
}

#[test]
fn a_streamed_histogram_counts_exactly_between_its_edges_in_any_order() {
    let build_values =
        |get_value: fn(f64) -> f64| (0..999).map(|i| get_value(i.into())).collect_vec();
    let cases = [
        (build_values(|i| i.sin() * i), 64),
        (build_values(|i| 1e9 + i.sin()), 64),
        (build_values(|i| i.sin() * f64::MAX), 64),
        (build_values(|i| (-2f64).powf(i - 700.0)), 64),
        (build_values(|i| i % 129.0), 64),
        (vec![-1e300, -1e-300, 0.0, 1e300, f64::NAN, f64::INFINITY], 64),
        (vec![-5e-324, 5e-324], 2),
        (vec![2.0, 2f64.next_up()], 1),
        (vec![-3.0; 5], 1),
    ];
    for (values, bin_count) in cases {
        let histograms = stream_histograms(&values, 1);
        assert_eq!(stream_histograms(&values, 1000), histograms);
        let finite = values.iter().copied().filter(|value| value.is_finite()).collect_vec();
        let (min, max) = finite.iter().copied().minmax().into_option().unwrap();
        let expected = compute_histograms([min, max], &values, 1);
        assert_eq!((&histograms.log, &histograms.exponent), (&expected.log, &expected.exponent));

        let Histogram { edges, counts } = histograms.linear;
        assert_eq!((edges.len(), edges[0], edges[bin_count]), (bin_count + 1, min, max));
        let mut expected_counts = vec![0; bin_count];
        for value in finite {
            expected_counts[edges[1..bin_count].partition_point(|&edge| edge <= value)] += 1;
        }
        assert_eq!(counts, expected_counts, "{min} to {max}");
        if bin_count == 64 {
            let max_error = (max / 64.0 - min / 64.0) / 500.0;
            let mut pairs = edges.iter().zip(expected.linear.edges);
            assert!(pairs.all(|(edge, exact)| (edge - exact).abs() <= max_error), "{min} to {max}");
        }
    }
    assert_eq!(stream_histograms(&[f64::NAN], 1), Histograms::default());
}
