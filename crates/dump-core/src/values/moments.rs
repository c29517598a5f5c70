//! The statistics kernel: counts, extremes and sums that merge across blocks and threads.

use super::decode::Real;
use crate::stats::{Stat, Stats};

/// One AVX-512 vector of `f32`. With fewer, the compiler does not vectorise the `f64` sums.
pub(super) const LANES: usize = 16;
/// The number of elements between two checks for non-finite values.
pub(super) const CHUNK_ELEMENTS: usize = 4096;
/// Outside `1 / MAX_UNSCALED..MAX_UNSCALED`, squares of float64 values overflow or underflow.
const MAX_UNSCALED: f64 = 1e140;
/// 2^600. Scaling by a power of two brings extreme values into range without rounding.
const RESCALE_FACTOR: f64 = f64::from_bits((1023 + 600) << 52);

/// Running totals of a tensor's values.
///
/// ```
/// use dump_core::{Stat, values::Moments};
/// let mut moments = Moments::default();
/// moments.add(&[3.0f32, f32::NAN, -4.0]);
/// let stats = moments.to_stats();
/// assert_eq!((stats.get_count(Stat::Nan), stats.get(Stat::L2)), (Some(1), Some(5.0)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moments {
    count: u64,
    nan: u64,
    pos_inf: u64,
    neg_inf: u64,
    negative: u64,
    positive: u64,
    min: f64,
    max: f64,
    /// The scale factor of the three sums.
    scale: f64,
    sum: f64,
    abs_sum: f64,
    squares: f64,
    /// Whether the previous chunk was finite, in which case the unchecked kernel is tried first.
    expect_finite: bool,
}

impl Default for Moments {
    fn default() -> Self {
        Self {
            count: 0,
            nan: 0,
            pos_inf: 0,
            neg_inf: 0,
            negative: 0,
            positive: 0,
            min: f64::INFINITY,
            max: f64::NEG_INFINITY,
            scale: 1.0 / RESCALE_FACTOR,
            sum: 0.0,
            abs_sum: 0.0,
            squares: 0.0,
            expect_finite: true,
        }
    }
}

impl Moments {
    pub fn add<T: Real>(&mut self, values: &[T]) {
        for chunk in values.chunks(CHUNK_ELEMENTS) {
            self.add_chunk(self.reduce_next_chunk(chunk));
        }
    }

    /// Returns the moments of `chunk` alone, which has at most [`CHUNK_ELEMENTS`].
    pub(super) fn reduce_next_chunk<T: Real>(&self, chunk: &[T]) -> Self {
        let mut totals = if self.expect_finite
            && let sums @ [_, abs_sum, _] = sum_values::<T, false>(chunk)
            && abs_sum.is_finite()
        {
            count_values::<T, false>(chunk).with_sums(sums, 1.0)
        } else {
            count_values::<T, true>(chunk).with_sums(sum_values::<T, true>(chunk), 1.0)
        };
        let max_magnitude = totals.get_max_magnitude();
        if max_magnitude == 0.0 {
            totals.scale = 1.0 / RESCALE_FACTOR;
        } else if !(1.0 / MAX_UNSCALED..MAX_UNSCALED).contains(&max_magnitude) {
            let scale = if max_magnitude > 1.0 { RESCALE_FACTOR } else { 1.0 / RESCALE_FACTOR };
            let scaled: Vec<f64> = chunk.iter().map(|&value| value.into() / scale).collect();
            totals = totals.with_sums(sum_values::<f64, true>(&scaled), scale);
        }
        totals
    }

    pub(super) fn add_chunk(&mut self, chunk: Self) {
        *self = Self { expect_finite: chunk.is_finite(), ..self.merge(chunk) };
    }

    fn with_sums(self, [sum, abs_sum, squares]: [f64; 3], scale: f64) -> Self {
        Self { scale, sum, abs_sum, squares, ..self }
    }

    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        let (large, small) = if self.scale >= other.scale { (self, other) } else { (other, self) };
        let ratio = small.scale / large.scale;
        Self {
            count: self.count + other.count,
            nan: self.nan + other.nan,
            pos_inf: self.pos_inf + other.pos_inf,
            neg_inf: self.neg_inf + other.neg_inf,
            negative: self.negative + other.negative,
            positive: self.positive + other.positive,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            sum: large.sum + small.sum * ratio,
            abs_sum: large.abs_sum + small.abs_sum * ratio,
            squares: large.squares + small.squares * ratio * ratio,
            ..large
        }
    }

    fn count_finite(&self) -> u64 {
        self.count - self.nan - self.pos_inf - self.neg_inf
    }

    pub(super) fn is_finite(&self) -> bool {
        self.count_finite() == self.count
    }

    /// Like the two sums, it covers only the finite values.
    pub(super) fn get_max_magnitude(&self) -> f64 {
        self.max.max(-self.min).max(0.0).abs()
    }

    pub(super) fn get_sum(&self) -> f64 {
        self.sum * self.scale
    }

    pub(super) fn get_square_sum(&self) -> f64 {
        self.squares * self.scale * self.scale
    }

    /// Returns the computed statistics, as [`Stat`] defines them.
    pub fn to_stats(&self) -> Stats {
        let finite_count = self.count_finite();
        let counts = [
            (Stat::Count, self.count),
            (Stat::Nan, self.nan),
            (Stat::PosInf, self.pos_inf),
            (Stat::NegInf, self.neg_inf),
            (Stat::Zero, finite_count - self.negative - self.positive),
            (Stat::Negative, self.negative),
            (Stat::Positive, self.positive),
        ];
        // Adding zero normalises -0 to 0, so that the result does not depend on the read order.
        let measures = [
            (Stat::Min, self.min + 0.0),
            (Stat::Max, self.max + 0.0),
            (Stat::Mean, self.sum / finite_count as f64 * self.scale),
            (Stat::AbsMean, self.abs_sum / finite_count as f64 * self.scale),
            (Stat::L2, self.squares.sqrt() * self.scale),
        ];
        let counts = counts.into_iter().map(|(stat, count)| (stat, count as f64));
        if finite_count == 0 {
            return counts.collect();
        }
        counts.chain(measures).collect()
    }
}

// Each kernel keeps one accumulator per statistic and lane, so that the compiler can hold it in a
// vector. One loop for both would not vectorise. Without `CHECK_FINITE` a kernel is faster, but
// valid only if all values are finite.

/// Calls `visit` with a lane and each value.
#[inline(always)]
fn visit_lanes<T: Copy>(values: &[T], mut visit: impl FnMut(usize, T)) {
    let (chunks, remainder) = values.as_chunks::<LANES>();
    for chunk in chunks {
        for (lane, &value) in chunk.iter().enumerate() {
            visit(lane, value);
        }
    }
    for &value in remainder {
        visit(0, value);
    }
}

/// Returns the sums of the finite values, of their magnitudes and of their squares. They are
/// `f64`: an `f32` sum stops growing on large tensors.
#[multiversion::multiversion(targets = "simd")]
fn sum_values<T: Real, const CHECK_FINITE: bool>(values: &[T]) -> [f64; 3] {
    let [mut sum, mut abs_sum, mut squares] = [[0.0f64; LANES]; 3];
    visit_lanes(
        values,
        #[inline(always)]
        |lane, value| {
            let is_finite = !CHECK_FINITE || value.abs() < T::INFINITY;
            let value: f64 = if is_finite { value } else { T::default() }.into();
            sum[lane] += value;
            abs_sum[lane] += value.abs();
            squares[lane] += value * value;
        },
    );
    [sum, abs_sum, squares].map(|lanes| lanes.iter().sum())
}

/// Returns the counts and the extremes, with sums of zero.
#[multiversion::multiversion(targets = "simd")]
fn count_values<T: Real, const CHECK_FINITE: bool>(values: &[T]) -> Moments {
    let (mut min, mut max) = ([T::INFINITY; LANES], [-T::INFINITY; LANES]);
    let [mut negative, mut positive, mut nan, mut pos_inf, mut neg_inf] = [[0u32; LANES]; 5];
    visit_lanes(
        values,
        #[inline(always)]
        |lane, value| {
            let is_finite = !CHECK_FINITE || value.abs() < T::INFINITY;
            if CHECK_FINITE {
                nan[lane] += u32::from(value.partial_cmp(&value).is_none());
                pos_inf[lane] += u32::from(value == T::INFINITY);
                neg_inf[lane] += u32::from(value == -T::INFINITY);
            }
            let (low, high) = if is_finite { (value, value) } else { (T::INFINITY, -T::INFINITY) };
            min[lane] = if min[lane] < low { min[lane] } else { low };
            max[lane] = if max[lane] > high { max[lane] } else { high };
            negative[lane] += u32::from(is_finite & (value < T::default()));
            positive[lane] += u32::from(is_finite & (value > T::default()));
        },
    );
    let count = |lanes: [u32; LANES]| u64::from(lanes.iter().sum::<u32>());
    Moments {
        count: values.len() as u64,
        nan: count(nan),
        pos_inf: count(pos_inf),
        neg_inf: count(neg_inf),
        negative: count(negative),
        positive: count(positive),
        min: min.into_iter().map(T::into).fold(f64::INFINITY, f64::min),
        max: max.into_iter().map(T::into).fold(f64::NEG_INFINITY, f64::max),
        ..Moments::default()
    }
}
