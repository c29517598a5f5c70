//! A summary by which a tensor can be distinguished from others.

use crate::compare::precision::REPORTED_PRECISION;
use crate::compare::sides::Sides;
use dump_core::model::Tensor;
use dump_core::values::Difference;
use dump_core::{Stat, Stats};
use dump_store::compute_hash;

/// The low bits of a norm that a fingerprint omits, since the order of summation changes them.
const UNSTABLE_BIT_COUNT: u32 = 22;
/// The number of steps per norm in which a fingerprint records the sum.
const SUM_RESOLUTION: f64 = 65_536.0;
/// Multiples of the reciprocal of this, such as 1 or 0.5, are common constants.
const ROUND_VALUE_DENOMINATOR: f64 = 256.0;
/// 2^64 divided by the golden ratio, the multiplier of Fibonacci hashing.
const HASH_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// A number is `None` if it is unknown or not finite.
#[derive(Clone, Copy, Debug, Default)]
pub struct TensorSignature {
    pub element_count: Option<u64>,
    norm: Option<f64>,
    pub sum: Option<f64>,
    pub(super) max_magnitude: Option<f64>,
    /// Equal for the same elements in any shape, order or dtype.
    pub fingerprint: u64,
}

impl TensorSignature {
    pub fn from_element_count(element_count: Option<u64>) -> Self {
        Self { element_count, fingerprint: element_count.unwrap_or_default(), ..Self::default() }
    }

    /// `stats` are those of `tensor`.
    pub fn from_stats(tensor: Tensor<'_>, stats: &Stats) -> Self {
        let element_count = stats.get_count(Stat::Count);
        let non_finite_counts = [Stat::Nan, Stat::PosInf, Stat::NegInf].map(|stat| stats.get(stat));
        let finite_count =
            element_count.unwrap_or(1) as f64 - non_finite_counts.iter().flatten().sum::<f64>();
        let get_finite = |stat: Stat| stats.get(stat).filter(|value| value.is_finite());
        let mut signature = Self {
            element_count,
            norm: get_finite(Stat::L2).map(f64::abs),
            sum: get_finite(Stat::Mean).map(|mean| mean * finite_count),
            max_magnitude: stats.get_max_magnitude(),
            fingerprint: 0,
        };
        signature.fingerprint = if tensor.has_values() {
            signature.hash_moments()
        } else {
            compute_hash((stats, tensor.checksum()))
        };
        signature
    }

    /// Returns the signatures of the two tensors that `totals` was accumulated from.
    pub fn from_totals(totals: &Difference) -> Sides<Self> {
        let (sums, square_sums) = (Sides::from(totals.sums), Sides::from(totals.squares));
        Sides::from_fn(|side| {
            let mut signature = Self::from_element_count(Some(totals.element_count));
            if square_sums[side].is_finite() {
                signature.norm = Some(square_sums[side].sqrt());
                signature.sum = Some(sums[side]);
            }
            signature.fingerprint = signature.hash_moments();
            signature
        })
    }

    fn hash_moments(self) -> u64 {
        let (norm, sum) = (self.norm.unwrap_or_default(), self.sum.unwrap_or_default());
        let rounded_norm = (norm.to_bits() + (1 << (UNSTABLE_BIT_COUNT - 1))) >> UNSTABLE_BIT_COUNT;
        let rounded_sum = (sum / norm * SUM_RESOLUTION).round() as i64;
        let words = [rounded_norm, rounded_sum as u64, self.element_count.unwrap_or_default()];
        words.into_iter().fold(0, |hash, word| (hash ^ word).wrapping_mul(HASH_MULTIPLIER))
    }

    /// Returns the L2 norm or, if that is unknown, the upper bound that the extremes give.
    pub fn estimate_norm(self) -> Option<f64> {
        self.norm.or_else(|| self.compute_norm_bound())
    }

    fn compute_norm_bound(self) -> Option<f64> {
        Some(self.max_magnitude? * (self.element_count.unwrap_or(1) as f64).sqrt())
    }

    pub fn is_known_nonzero(self) -> bool {
        self.estimate_norm().is_some_and(|norm| norm > 0.0)
    }

    /// Returns 0 for equal tensors and 1 for unrelated ones, by the numbers that both have.
    pub fn compute_distance(self, other: Self) -> f64 {
        if Sides::new(self.element_count, other.element_count).are_known_to_differ() {
            return 1.0;
        }
        let bounds = || self.compute_norm_bound().zip(other.compute_norm_bound());
        let Some((norm, other_norm)) = self.norm.zip(other.norm).or_else(bounds) else {
            return f64::from(self.fingerprint != other.fingerprint);
        };
        let (sum, other_sum) = self.sum.zip(other.sum).unwrap_or_default();
        if (norm, sum) == (other_norm, other_sum) {
            return 0.0;
        }
        let norm_scale = norm.max(other_norm);
        let sum_scale = norm_scale.max(sum.abs().max(other_sum.abs()));
        ((norm - other_norm).abs() / norm_scale + (sum - other_sum).abs() / sum_scale).min(1.0)
    }

    /// Returns the value of the elements if all are equal, which is when `|sum| = norm * sqrt(n)`.
    pub fn find_uniform_value(self) -> Option<f64> {
        let (sum, count) = (self.sum.unwrap_or_default(), self.element_count? as f64);
        let deviation = (self.estimate_norm()? * count.sqrt() - sum.abs()).abs();
        if deviation <= REPORTED_PRECISION * sum.abs() { Some(sum / count) } else { None }
    }

    /// Returns the standard deviation over the root mean square: 0 for a uniform tensor, and 1 for
    /// one whose mean is 0.
    pub fn compute_spread(self) -> f64 {
        let (norm, count) = (self.estimate_norm().unwrap_or_default(), self.element_count);
        let mean_ratio = self.sum.unwrap_or_default() / norm / (count.unwrap_or(1) as f64).sqrt();
        (1.0 - mean_ratio * mean_ratio).max(0.0).sqrt()
    }

    /// Whether an unrelated tensor is unlikely to have these elements. That is false for a tensor
    /// that is filled with a round number.
    pub fn is_distinctive(self) -> bool {
        match self.find_uniform_value() {
            Some(value) => {
                let steps = value * ROUND_VALUE_DENOMINATOR;
                (steps - steps.round()).abs() > f64::from(f32::EPSILON) * steps.abs()
            }
            None => self.is_known_nonzero(),
        }
    }
}
