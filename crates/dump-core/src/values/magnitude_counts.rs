//! Counts magnitudes in fine logarithmic bins, which need no range in advance.

use std::sync::LazyLock;

const MANTISSA_BITS: u32 = 52;
/// The number of fine bins between two powers of two. They are equal on a logarithmic scale.
pub(super) const BINS_PER_OCTAVE: usize = 16;
const FINE_BIN_COUNT: usize = 2048 * BINS_PER_OCTAVE;
/// This many leading mantissa bits select an interval of 1/32. The narrowest fine bin spans
/// `2^(1/16) - 1`, which is 1/22.6, so an interval contains at most one edge.
const INTERVAL_BITS: u32 = 5;
/// The bin of zero, NaN and Inf.
const EXCLUDED_BIN: u64 = FINE_BIN_COUNT as u64;

/// Maps between magnitudes and fine bins, without a logarithm for each value.
pub(super) struct FineBins {
    /// The mantissa of the lower edge of each bin of an octave, followed by that of 2.
    edge_mantissas: [u64; BINS_PER_OCTAVE + 1],
    /// By interval: an addend for the mantissa. The bits above the mantissa then hold its bin.
    addends: [u64; 1 << INTERVAL_BITS],
}

pub(super) static FINE_BINS: LazyLock<FineBins> = LazyLock::new(FineBins::new);

impl FineBins {
    fn new() -> Self {
        let edge_mantissas: [u64; _] = std::array::from_fn(|bin| {
            (bin as f64 / BINS_PER_OCTAVE as f64).exp2().to_bits() - 1f64.to_bits()
        });
        let addends = std::array::from_fn(|interval| {
            let start = (interval as u64) << (MANTISSA_BITS - INTERVAL_BITS);
            let next_bin = edge_mantissas.partition_point(|&edge| edge <= start);
            ((next_bin as u64) << MANTISSA_BITS) - edge_mantissas[next_bin]
        });
        Self { edge_mantissas, addends }
    }

    /// Returns the bin of the magnitude of `value`.
    #[inline(always)]
    pub fn find_bin(&self, value: f64) -> u64 {
        let bits = value.abs().to_bits();
        let mantissa = bits % (1 << MANTISSA_BITS);
        let addend = self.addends[(mantissa >> (MANTISSA_BITS - INTERVAL_BITS)) as usize];
        let bin = (bits >> MANTISSA_BITS) * BINS_PER_OCTAVE as u64
            + ((mantissa + addend) >> MANTISSA_BITS);
        if value != 0.0 && value.abs() < f64::INFINITY { bin } else { EXCLUDED_BIN }
    }

    /// Returns the lower edge of `bin`, clamped to the positive finite numbers.
    fn get_edge(&self, bin: usize) -> f64 {
        let exponent_bits = ((bin / BINS_PER_OCTAVE) as u64) << MANTISSA_BITS;
        let bits = exponent_bits + self.edge_mantissas[bin % BINS_PER_OCTAVE];
        f64::from_bits(bits.clamp(1, f64::MAX.to_bits()))
    }
}

/// The count of each bin of [`FineBins::find_bin`].
#[derive(Clone, Debug)]
pub(super) struct MagnitudeCounts(pub Vec<u64>);

impl MagnitudeCounts {
    pub fn new() -> Self {
        Self(vec![0; FINE_BIN_COUNT + 1])
    }

    pub fn merge(&mut self, other: &Self) {
        for (sum, count) in self.0.iter_mut().zip(&other.0) {
            *sum += count;
        }
    }

    /// Returns the edges and the counts of the occupied groups of bins. `get_group_size` takes the
    /// number of bins from the first to the last occupied one.
    pub fn group_bins(&self, get_group_size: impl Fn(usize) -> usize) -> (Vec<f64>, Vec<u64>) {
        let bins = &self.0[..FINE_BIN_COUNT];
        let Some(first) = bins.iter().position(|&count| count > 0) else {
            return (Vec::new(), Vec::new());
        };
        let last = bins.iter().rposition(|&count| count > 0).unwrap_or(first);
        let group_size = get_group_size(last - first + 1);
        let (first, last) = (first / group_size, last / group_size);
        let edges = (first..=last + 1).map(|index| FINE_BINS.get_edge(index * group_size));
        let counts = bins.chunks(group_size).map(|group| group.iter().sum());
        (edges.collect(), counts.take(last + 1).skip(first).collect())
    }
}
