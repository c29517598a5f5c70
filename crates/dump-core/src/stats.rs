//! The statistics of one tensor, any of which may be unknown.

use serde::{Deserialize, Serialize};
use std::fmt;

/// One statistic.
///
/// In computed statistics, `Count`, `Nan`, `PosInf` and `NegInf` cover every element, and the
/// others cover the finite elements; `Min` to `L2` are unknown if there are none. Complex values
/// count by magnitude. Reported statistics are the writer's values, including NaN and Inf.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Stat {
    Count,
    Nan,
    PosInf,
    NegInf,
    Zero,
    Negative,
    Positive,
    Min,
    Max,
    Mean,
    AbsMean,
    L2,
}

impl Stat {
    pub const ALL: [Self; 12] = {
        use Stat::*;
        [Count, Nan, PosInf, NegInf, Zero, Negative, Positive, Min, Max, Mean, AbsMean, L2]
    };

    /// Whether the statistic is a number of elements.
    pub fn is_count(self) -> bool {
        (self as usize) < Self::Min as usize
    }

    /// The statistic's name in JSON, CSV and Parquet.
    pub fn name(self) -> &'static str {
        [
            "count", "nan", "pos_inf", "neg_inf", "zero", "negative", "positive", "min", "max",
            "mean", "abs_mean", "l2",
        ][self as usize]
    }
}

/// A NaN that arithmetic never produces and [`Stats::set`] never stores.
const UNKNOWN_BITS: u64 = 0x7ff8_0000_0000_dead;

/// An optional value for each [`Stat`]. All are unknown by default.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stats([u64; Stat::ALL.len()]);

impl Default for Stats {
    fn default() -> Self {
        Self([UNKNOWN_BITS; Stat::ALL.len()])
    }
}

/// The kinds of non-finite values that a tensor's statistics indicate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct NonFinite {
    pub nan: bool,
    pub pos_inf: bool,
    pub neg_inf: bool,
}

impl std::ops::BitOr for NonFinite {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            nan: self.nan || other.nan,
            pos_inf: self.pos_inf || other.pos_inf,
            neg_inf: self.neg_inf || other.neg_inf,
        }
    }
}

impl NonFinite {
    /// Whether there is a -Inf, and neither a +Inf nor a NaN.
    pub fn is_only_neg_inf(self) -> bool {
        self.neg_inf && !self.pos_inf && !self.nan
    }

    pub fn has_any(self) -> bool {
        self.nan || self.has_inf()
    }

    pub fn has_inf(self) -> bool {
        self.pos_inf || self.neg_inf
    }
}

impl std::ops::BitOrAssign for NonFinite {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl Stats {
    #[inline]
    pub fn get(&self, stat: Stat) -> Option<f64> {
        let bits = self.0[stat as usize];
        if bits == UNKNOWN_BITS { None } else { Some(f64::from_bits(bits)) }
    }

    /// Returns a statistic that is an element count.
    #[inline]
    pub fn get_count(&self, stat: Stat) -> Option<u64> {
        self.get(stat).map(|value| value as u64)
    }

    #[inline]
    pub fn set(&mut self, stat: Stat, value: f64) {
        self.0[stat as usize] = if value.is_nan() { f64::NAN } else { value }.to_bits();
    }

    /// Returns the bit pattern of a statistic for storage, including that of an unknown one.
    #[inline]
    pub fn get_bits(&self, stat: Stat) -> u64 {
        self.0[stat as usize]
    }

    /// Restores a statistic from its stored bit pattern.
    #[inline]
    pub fn set_bits(&mut self, stat: Stat, bits: u64) {
        self.0[stat as usize] = bits;
    }

    /// The larger of the minimum's and the maximum's magnitudes, among those that are finite.
    pub fn get_max_magnitude(&self) -> Option<f64> {
        let extremes = [Stat::Min, Stat::Max].into_iter().filter_map(|stat| self.get(stat));
        extremes.filter(|value| value.is_finite()).map(f64::abs).reduce(f64::max)
    }

    /// The largest magnitude of a finite element. It is unknown if a reported minimum or maximum is
    /// non-finite, because the other extreme is then only a lower bound.
    pub fn get_exact_max_magnitude(&self) -> Option<f64> {
        let mut extremes = [Stat::Min, Stat::Max].into_iter().filter_map(|stat| self.get(stat));
        if extremes.all(f64::is_finite) { self.get_max_magnitude() } else { None }
    }

    /// Whether the known statistics would reveal a NaN in the tensor.
    pub fn can_show_nan(&self) -> bool {
        let nan_sensitive_stats = [Stat::Nan, Stat::Min, Stat::Max, Stat::Mean, Stat::L2];
        self.get_count(Stat::Count) == Some(0)
            || nan_sensitive_stats.iter().any(|&stat| self.get(stat).is_some())
    }

    /// Infers the kinds of non-finite values, from the counts if known and else from the other
    /// statistics.
    #[inline]
    pub fn infer_non_finite(&self) -> NonFinite {
        let has_nonzero_count = |stat: Stat| self.get(stat).map(|count| count > 0.0);
        let is_nan = |stat: Stat| self.get(stat).is_some_and(f64::is_nan);
        let (min, max) = (self.get(Stat::Min), self.get(Stat::Max));
        // MindSpore 2.3 and 2.4 skip each chunk that contains a NaN. If they skip every chunk, they
        // report the initial values of the reduction, so that max < min.
        let is_range_inverted = matches!((min, max), (Some(min), Some(max)) if max < min)
            && self.get_count(Stat::Count) != Some(0);
        let contains_infinity = |inf: f64| {
            let lacks_extreme = min.is_none() || max.is_none();
            let is_mean_infinite = lacks_extreme && self.get(Stat::Mean) == Some(inf);
            !is_range_inverted && (min == Some(inf) || max == Some(inf) || is_mean_infinite)
        };
        let neg_inf =
            has_nonzero_count(Stat::NegInf).unwrap_or_else(|| contains_infinity(f64::NEG_INFINITY));
        let pos_inf = has_nonzero_count(Stat::PosInf).unwrap_or_else(|| {
            let is_norm_infinite = max.is_none() && self.get(Stat::L2) == Some(f64::INFINITY);
            contains_infinity(f64::INFINITY) || (is_norm_infinite && !neg_inf)
        });
        // Infinities without a NaN can make the mean NaN, but not the minimum, maximum or norm.
        let nan = has_nonzero_count(Stat::Nan).unwrap_or_else(|| {
            is_range_inverted
                || [Stat::Min, Stat::Max, Stat::L2].into_iter().any(is_nan)
                || (is_nan(Stat::Mean) && !pos_inf && !neg_inf)
        });
        NonFinite { nan, pos_inf, neg_inf }
    }

    /// Whether the tensor or any statistic is non-finite. A writer that sums in float16 reports an
    /// infinite norm for finite data; that is flagged, but is not a [`NonFinite`] value.
    pub fn is_flagged(&self) -> bool {
        let mut sums = [Stat::Mean, Stat::L2].into_iter().filter_map(|stat| self.get(stat));
        let counts = [Stat::Nan, Stat::PosInf, Stat::NegInf].map(|stat| self.get(stat));
        self.infer_non_finite().has_any()
            || (counts.contains(&None) && sums.any(|sum| !sum.is_finite()))
    }
}

impl FromIterator<(Stat, f64)> for Stats {
    fn from_iter<I: IntoIterator<Item = (Stat, f64)>>(values: I) -> Self {
        let mut stats = Self::default();
        for (stat, value) in values {
            stats.set(stat, value);
        }
        stats
    }
}

impl fmt::Debug for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = Stat::ALL.iter().filter_map(|&stat| Some((stat.name(), self.get(stat)?)));
        f.debug_map().entries(known).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INF: f64 = f64::INFINITY;
    const NAN: f64 = f64::NAN;

    fn create_reported_stats([min, max, mean, l2]: [f64; 4]) -> Stats {
        Stats::from_iter([(Stat::Min, min), (Stat::Max, max), (Stat::Mean, mean), (Stat::L2, l2)])
    }

    #[test]
    fn non_finite_kinds_are_inferred_from_reported_statistics() {
        let cases = [
            ([-1.0, 1.0, 0.0, 2.0], (false, false, false)),
            ([NAN, NAN, NAN, NAN], (true, false, false)),
            ([-1.0, 1.0, NAN, NAN], (true, false, false)),
            ([-INF, 0.0, NAN, INF], (false, false, true)),
            ([-INF, INF, NAN, INF], (false, true, true)),
            ([INF, -INF, 0.0, 0.0], (true, false, false)),
            ([1.79769e308, -1.79769e308, 0.0, 0.0], (true, false, false)),
        ];
        for (values, (nan, pos_inf, neg_inf)) in cases {
            let expected = NonFinite { nan, pos_inf, neg_inf };
            assert_eq!(create_reported_stats(values).infer_non_finite(), expected, "{values:?}");
        }
    }

    #[test]
    fn an_overflowed_norm_is_flagged_but_is_not_an_inf_element() {
        let stats = create_reported_stats([200.0, 200.0, 200.0, INF]);
        assert!(stats.is_flagged());
        assert!(!stats.infer_non_finite().has_any());
    }

    #[test]
    fn unknown_differs_from_nan() {
        let mut stats = Stats::default();
        assert_eq!(stats.get(Stat::Max), None);
        stats.set(Stat::Max, f64::from_bits(UNKNOWN_BITS));
        assert!(stats.get(Stat::Max).unwrap().is_nan());
    }
}
