//! A condition on one tensor in one step.

use dump_core::values::Tolerance;

#[derive(Clone, Copy, Debug)]
pub struct Condition {
    pub quantity: Quantity,
    pub comparison: Comparison,
    pub limit: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    /// A NaN or an Inf that the tensor holds. Its condition has no meaningful limit.
    NonFinite,
    Max,
    Min,
    Mean,
    L2Norm,
    AbsMean,
    /// The maximum minus the minimum.
    Spread,
    ZeroPercentage,
    /// The percentage of elements in `start..=end`.
    RangePercentage {
        start: f64,
        end: f64,
    },
    /// The float16 maximum divided by the largest absolute value.
    Float16Headroom,
    /// The mean absolute change since the previous iteration, divided by the mean absolute value.
    UpdateRatio,
    /// The number of elements that changed by more than the tolerance since the previous step.
    ChangedCount(Tolerance),
}

#[derive(Clone, Copy, Debug)]
pub enum Comparison {
    Greater,
    GreaterOrEqual,
    Less,
}

impl Condition {
    pub fn is_met_by(self, value: f64) -> bool {
        match self.comparison {
            Comparison::Greater => value > self.limit,
            Comparison::GreaterOrEqual => value >= self.limit,
            Comparison::Less => value < self.limit,
        }
    }
}

impl Quantity {
    pub fn needs_previous_step(self) -> bool {
        matches!(self, Self::UpdateRatio | Self::ChangedCount(_))
    }

    /// Whether the exact quantity needs the tensor's values, even if every statistic is recorded.
    pub fn needs_values(self) -> bool {
        self.needs_previous_step() || matches!(self, Self::RangePercentage { .. })
    }
}
