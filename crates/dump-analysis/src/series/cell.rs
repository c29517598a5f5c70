//! The statistics of one tensor in one step, and the quantities that follow from them.

use super::bounds::Bounds;
use dump_core::{NonFinite, Stat};
use dump_graph::masks::has_mask_value;
use dump_store::{Plane, StatisticsGrid};

/// bfloat16 has fewer, so each of its significands is also one of float16.
const FLOAT16_MANTISSA_BITS: f64 = 10.0;
/// The relative error of a statistic that was printed with six digits.
const PRINTED_PRECISION: f64 = 5e-6;

/// One cell of a grid. A statistic that was not recorded is NaN.
#[derive(Clone, Copy)]
pub struct StatisticsCell<'a> {
    pub grid: &'a StatisticsGrid,
    pub row: usize,
    pub column: usize,
}

impl StatisticsCell<'_> {
    /// The planes that a grid needs for every method to be callable.
    pub const PLANES: [Plane; 8] = [
        Plane::State,
        Plane::Stat(Stat::Count),
        Plane::Stat(Stat::Zero),
        Plane::Stat(Stat::Min),
        Plane::Stat(Stat::Max),
        Plane::Stat(Stat::Mean),
        Plane::Stat(Stat::AbsMean),
        Plane::Stat(Stat::L2),
    ];

    pub fn get(self, stat: Stat) -> f64 {
        self.grid.get(stat, self.row, self.column)
    }

    /// Returns `None` if the step does not have the tensor.
    fn get_non_finite(self) -> Option<NonFinite> {
        self.grid.get_state(self.row, self.column)
    }

    /// Whether the step has the tensor.
    pub fn is_present(self) -> bool {
        self.get_non_finite().is_some()
    }

    /// Whether the step has the tensor, and no element is known to be NaN or infinite.
    pub fn is_finite(self) -> bool {
        self.get_non_finite().is_some_and(|non_finite| !non_finite.has_any())
    }

    /// Returns the first of NaN, +Inf and -Inf that the tensor holds.
    pub fn find_non_finite_value(self) -> Option<f64> {
        let non_finite = self.get_non_finite()?;
        if non_finite.nan {
            Some(f64::NAN)
        } else if non_finite.pos_inf {
            Some(f64::INFINITY)
        } else if non_finite.neg_inf {
            Some(f64::NEG_INFINITY)
        } else {
            None
        }
    }

    /// Returns the L2 norm, or NaN if it is unknown.
    pub fn get_norm(self) -> f64 {
        // msprobe records a scalar's signed value as its norm, and a float16 sum can overflow.
        let norm = self.get(Stat::L2).abs();
        if norm.is_finite() { norm } else { f64::NAN }
    }

    /// Returns the largest absolute value, or NaN unless both extremes are known.
    pub fn get_abs_max(self) -> f64 {
        let (min, max) = (self.get(Stat::Min), self.get(Stat::Max));
        if min.is_nan() || max.is_nan() { f64::NAN } else { min.abs().max(max.abs()) }
    }

    /// Returns bounds on the mean absolute value.
    pub fn estimate_abs_mean(self) -> Bounds {
        let recorded = self.get(Stat::AbsMean);
        if !recorded.is_nan() {
            return Bounds::from_value(recorded);
        }
        let (norm, count, abs_max) = (self.get_norm(), self.get(Stat::Count), self.get_abs_max());
        // Hölder's inequality: L2² <= L1 * abs_max.
        let holder_bound = if norm > 0.0 && count > 0.0 {
            (norm / count * norm / abs_max).min(abs_max)
        } else {
            0.0
        };
        // L2 <= L1 <= sqrt(count) * L2.
        Bounds::from_tightest(
            &[0.0, self.get(Stat::Mean).abs(), norm / count, holder_bound],
            &[abs_max, norm, norm / count.sqrt()],
        )
    }

    /// Returns bounds on the percentage of elements that are zero.
    pub fn estimate_zero_percentage(self) -> Bounds {
        let count = self.get(Stat::Count);
        let recorded = 100.0 * self.get(Stat::Zero) / count;
        if !recorded.is_nan() {
            return Bounds::from_value(recorded);
        }
        let (norm, abs_max) = (self.get_norm(), self.get_abs_max());
        if abs_max == 0.0 || (abs_max.is_nan() && norm == 0.0) {
            return Bounds::from_value(100.0);
        }
        let min_nonzero_count = (norm / abs_max).powi(2);
        let norm_bound = 100.0 * (1.0 - min_nonzero_count / count);
        let has_nonzero_element = norm.max(abs_max) > 0.0;
        let trivial_bound = if has_nonzero_element { 100f64.next_down() } else { 100.0 };
        Bounds::from_tightest(&[0.0], &[trivial_bound, norm_bound])
    }

    pub fn is_all_zero(self) -> bool {
        self.is_finite() && self.estimate_zero_percentage().lower >= 100.0
    }

    /// Whether the minimum is a mask value.
    pub fn is_masked(self) -> bool {
        has_mask_value(self.get(Stat::Min), self.get(Stat::Max))
    }

    /// Whether the norm, or else the mean, has no more significant bits than a float16. Zeros are
    /// exact in any precision.
    pub fn is_rounded_to_half_precision(self) -> bool {
        let norm = self.get_norm();
        let value = if norm.is_nan() { self.get(Stat::Mean).abs() } else { norm };
        if value.is_nan() || value == 0.0 {
            // The extremes are elements, so they have the precision of the tensor.
            return self.get_abs_max() > 0.0;
        }
        is_half_precision(value)
    }

    /// Whether any statistic of the values differs. Returns `None` if none is known in both cells.
    pub fn differs_from(self, other: Self) -> Option<bool> {
        let mut result = None;
        for stat in [Stat::L2, Stat::Mean, Stat::AbsMean, Stat::Min, Stat::Max] {
            let (value, other_value) = (self.get(stat), other.get(stat));
            if value.is_nan() || other_value.is_nan() {
                continue;
            }
            if value != other_value {
                return Some(true);
            }
            result = Some(false);
        }
        result
    }
}

/// Whether the positive `value` has no more significant bits than a float16.
pub fn is_half_precision(value: f64) -> bool {
    let significand = value / (value.log2().floor() - FLOAT16_MANTISSA_BITS).exp2();
    (significand - significand.round()).abs() <= significand * PRINTED_PRECISION
}
