//! Bounds the quantity of a condition from the statistics of a finite tensor.

use crate::rules::config::Quantity;
use crate::series::{Bounds, StatisticsCell, UPDATE_RATIO_EPSILON};
use dump_core::Stat;
use dump_core::values::Tolerance;

/// The largest finite float16.
const FLOAT16_MAX: f64 = 65504.0;

/// `previous` is the same tensor in the previous step, for a quantity that needs it.
pub fn estimate_quantity(
    quantity: Quantity,
    cell: StatisticsCell<'_>,
    previous: Option<StatisticsCell<'_>>,
) -> Bounds {
    match (quantity, previous) {
        (Quantity::Max, _) => Bounds::from_value(cell.get(Stat::Max)),
        (Quantity::Min, _) => Bounds::from_value(cell.get(Stat::Min)),
        (Quantity::Mean, _) => Bounds::from_value(cell.get(Stat::Mean)),
        (Quantity::L2Norm, _) => Bounds::from_value(cell.get_norm()),
        (Quantity::AbsMean, _) => cell.estimate_abs_mean(),
        (Quantity::Spread, _) => Bounds::from_value(cell.get(Stat::Max) - cell.get(Stat::Min)),
        (Quantity::ZeroPercentage, _) => cell.estimate_zero_percentage(),
        (Quantity::RangePercentage { start, end }, _) => {
            estimate_range_percentage(cell, start, end)
        }
        (Quantity::Float16Headroom, _) => Bounds::from_value(compute_float16_headroom(cell)),
        (Quantity::UpdateRatio, Some(previous)) => estimate_update_ratio(cell, previous),
        (Quantity::ChangedCount(tolerance), Some(previous)) => {
            estimate_changed_count(cell, previous, tolerance)
        }
        (Quantity::UpdateRatio | Quantity::ChangedCount(_), None) | (Quantity::NonFinite, _) => {
            Bounds::UNBOUNDED
        }
    }
}

fn estimate_range_percentage(cell: StatisticsCell<'_>, start: f64, end: f64) -> Bounds {
    let (min, max) = (cell.get(Stat::Min), cell.get(Stat::Max));
    if start <= min && max <= end {
        Bounds::from_value(100.0)
    } else if max < start || end < min {
        Bounds::from_value(0.0)
    } else {
        Bounds { lower: 0.0, upper: 100.0 }
    }
}

/// Ignores the values that are at the limit on purpose: those of a constant or a mask.
fn compute_float16_headroom(cell: StatisticsCell<'_>) -> f64 {
    let (min, max) = (cell.get(Stat::Min), cell.get(Stat::Max));
    if min == max || (min == 0.0 && max == FLOAT16_MAX) {
        f64::INFINITY
    } else if cell.is_masked() {
        FLOAT16_MAX / max.max(0.0)
    } else {
        FLOAT16_MAX / cell.get_abs_max()
    }
}

fn estimate_update_ratio(cell: StatisticsCell<'_>, previous: StatisticsCell<'_>) -> Bounds {
    let (old, new) = (previous.estimate_abs_mean(), cell.estimate_abs_mean());
    // By the triangle inequality, the mean absolute change is at least the change of the mean or
    // of the mean magnitude, and at most the sum of the mean magnitudes.
    let mean_shift = (cell.get(Stat::Mean) - previous.get(Stat::Mean)).abs();
    let change = Bounds::from_tightest(
        &[0.0, mean_shift, new.lower - old.upper, old.lower - new.upper],
        &[new.upper + old.upper],
    );
    Bounds::from_tightest(
        &[0.0, change.lower / (old.upper + UPDATE_RATIO_EPSILON)],
        &[change.upper / (old.lower + UPDATE_RATIO_EPSILON)],
    )
}

fn estimate_changed_count(
    cell: StatisticsCell<'_>,
    previous: StatisticsCell<'_>,
    tolerance: Tolerance,
) -> Bounds {
    let Some(is_different) = cell.differs_from(previous) else { return Bounds::UNBOUNDED };
    if !is_different {
        return Bounds::from_value(0.0);
    }
    // An extreme or the mean cannot change by more than every element does.
    let max_allowed = tolerance.absolute + tolerance.relative * previous.get_abs_max().max(0.0);
    let exceeds_tolerance = |stat: Stat| (cell.get(stat) - previous.get(stat)).abs() > max_allowed;
    if max_allowed == 0.0 || [Stat::Min, Stat::Max, Stat::Mean].into_iter().any(exceeds_tolerance) {
        Bounds { lower: 1.0, upper: f64::INFINITY }
    } else {
        Bounds::UNBOUNDED
    }
}
