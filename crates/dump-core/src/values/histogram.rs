//! Histograms of a tensor's finite values.

use super::magnitude_counts::{BINS_PER_OCTAVE, FINE_BINS, MagnitudeCounts};
use serde::{Deserialize, Serialize};

pub(super) const LINEAR_BIN_COUNT: usize = 64;
/// The number of values whose bin indices are computed in one vectorised pass.
pub(super) const CHUNK_ELEMENTS: usize = 256;
/// Rounding perturbs the bin edges of a range narrower than this fraction of its magnitude plus
/// `MIN_ABSOLUTE_SPAN`. Such a range is binned by binary search.
const MIN_RELATIVE_SPAN: f64 = 1e-12;
const MIN_ABSOLUTE_SPAN: f64 = 1e-300;

/// A histogram. It has no bins if no value was counted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Histogram {
    /// Bin `i` spans `edges[i]` up to `edges[i + 1]`, and the last bin holds its upper edge too.
    /// All are finite. A constant tensor has one bin whose edges are equal.
    pub edges: Vec<f64>,
    pub counts: Vec<u64>,
}

/// Three histograms of one tensor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Histograms {
    /// Equal bins from the minimum to the maximum. For a tensor of more than 2^26 elements, their
    /// widths differ by up to 0.4%. The counts are exact for the given edges.
    pub linear: Histogram,
    /// Non-zero magnitudes, in bins of equal width on a logarithmic scale.
    pub log: Histogram,
    /// Non-zero magnitudes, in one bin for each power of two.
    pub exponent: Histogram,
}

impl Histograms {
    pub(super) fn new(linear: Histogram, magnitudes: &MagnitudeCounts) -> Self {
        let create_histogram = |(edges, counts)| Histogram { edges, counts };
        let get_log_group_size =
            |span: usize| span.div_ceil(2 * LINEAR_BIN_COUNT).next_power_of_two();
        Self {
            linear,
            log: create_histogram(magnitudes.group_bins(get_log_group_size)),
            exponent: create_histogram(magnitudes.group_bins(|_| BINS_PER_OCTAVE)),
        }
    }
}

/// Accumulates values into [`Histograms`]. Instances with the same range can be merged.
#[derive(Clone, Debug)]
pub struct HistogramBuilder {
    edges: Vec<f64>,
    /// Ends with an extra bin for the excluded values.
    linear: [u64; LINEAR_BIN_COUNT + 1],
    magnitudes: MagnitudeCounts,
}

/// Returns edge `index`. Interpolating between the ends also works if `max - min` overflows.
#[inline(always)]
pub(super) fn interpolate_edge(min: f64, max: f64, index: f64) -> f64 {
    let fraction = index / LINEAR_BIN_COUNT as f64;
    min * (1.0 - fraction) + max * fraction
}

/// Computes each value's linear bin index in the high 32 bits and its fine bin index in the low 32
/// bits. The linear index is valid only if the edge spacing exceeds the rounding error.
#[multiversion::multiversion(targets = "simd")]
fn compute_bin_indices(values: &[f64], min: f64, max: f64, bin_indices: &mut [u64]) {
    // Adding 2^52 rounds a small number, and leaves it in the low bits.
    const ROUNDING_BIAS: f64 = (1u64 << 52) as f64;
    const LAST_BIN: f64 = (LINEAR_BIN_COUNT - 1) as f64;
    let bins_per_half_span = LINEAR_BIN_COUNT as f64 / (max / 2.0 - min / 2.0);
    let fine_bins = &*FINE_BINS;
    for (packed_indices, &value) in bin_indices.iter_mut().zip(values) {
        let estimate = (value / 2.0 - min / 2.0) * bins_per_half_span;
        let inner = if estimate > 1.0 { estimate } else { 1.0 };
        let nearest = if inner < LAST_BIN { inner } else { LAST_BIN } + ROUNDING_BIAS;
        // The estimate can be off by one through rounding, so compare with the nearest edge.
        let linear = (nearest.to_bits() & 0xff)
            - u64::from(value < interpolate_edge(min, max, nearest - ROUNDING_BIAS));
        let linear = if value.abs() < f64::INFINITY { linear } else { LINEAR_BIN_COUNT as u64 };
        *packed_indices = linear << 32 | fine_bins.find_bin(value);
    }
}

impl HistogramBuilder {
    /// Creates empty histograms for finite values from `min` to `max`.
    pub fn new(min: f64, max: f64) -> Self {
        let mut edges = vec![min];
        for next in (1..=LINEAR_BIN_COUNT)
            .map(|index| interpolate_edge(min, max, index as f64).clamp(min, max))
        {
            if next > edges[edges.len() - 1] || (min == max && edges.len() == 1) {
                edges.push(next);
            }
        }
        Self { edges, linear: [0; LINEAR_BIN_COUNT + 1], magnitudes: MagnitudeCounts::new() }
    }

    /// Counts each finite value `weight` times. A value out of range goes to the nearest bin.
    pub fn add(&mut self, values: &[f64], weight: u64) {
        let Self { edges, linear, magnitudes } = self;
        let (min, max, inner) = (edges[0], edges[edges.len() - 1], &edges[1..edges.len() - 1]);
        let is_narrow_range =
            max - min <= min.abs().max(max.abs()) * MIN_RELATIVE_SPAN + MIN_ABSOLUTE_SPAN;
        let mut bin_indices = [0; CHUNK_ELEMENTS];
        for values in values.chunks(CHUNK_ELEMENTS) {
            compute_bin_indices(values, min, max, &mut bin_indices);
            for (&packed_indices, value) in bin_indices.iter().zip(values) {
                let bin = if is_narrow_range && value.is_finite() {
                    inner.partition_point(|edge| edge <= value)
                } else {
                    (packed_indices >> 32) as usize
                };
                linear[bin] += weight;
                magnitudes.0[packed_indices as u32 as usize] += weight;
            }
        }
    }

    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        for (sum, count) in self.linear.iter_mut().zip(other.linear) {
            *sum += count;
        }
        self.magnitudes.merge(&other.magnitudes);
        self
    }

    pub fn finish(self) -> Histograms {
        let counts = self.linear[..self.edges.len() - 1].to_vec();
        Histograms::new(Histogram { edges: self.edges, counts }, &self.magnitudes)
    }
}
