//! A violation of a rule by one tensor on one rank.

use crate::rules::config::Condition;
use crate::series::Anomaly;
use dump_api::{ElementRanges, Message};
use dump_core::Stat;

#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: usize,
    pub tensor: usize,
    /// The step in which the violation starts.
    pub step: usize,
    pub cause: Cause,
}

#[derive(Clone, Debug)]
pub enum Cause {
    /// `value` is the quantity in the finding's step. The rule is violated in `step_count` steps
    /// of the timeline.
    ConditionMet {
        condition: Condition,
        value: f64,
        step_count: u32,
    },
    Anomaly(Anomaly),
    /// The tensor differs from one that it must be a copy of.
    Mismatch {
        counterpart: Counterpart,
        difference: Difference,
    },
    /// The diagnosis names the tensor as an origin, and gives `explanation`.
    NonFiniteOrigin {
        is_nan: bool,
        explanation: Message,
    },
    /// `elements` is `None` if the values were not compared.
    AlteredInput {
        producer_name: String,
        elements: Option<ElementRanges>,
    },
    OverflowRecord {
        record: String,
    },
}

/// The tensor that another must be a copy of. A number is its rank.
#[derive(Clone, Debug)]
pub enum Counterpart {
    Replica(u32),
    GroupMember(u32),
    Sender(u32),
    /// The output of the call with this name.
    FirstRun(String),
}

/// The evidence that two tensors differ.
#[derive(Clone, Copy, Debug)]
pub enum Difference {
    Statistic {
        stat: Stat,
        value: f64,
        expected: f64,
    },
    /// Only one holds a NaN or an Inf.
    NonFinite,
    /// The statistics are equal, but not the values.
    Elements,
    Checksum,
}

/// An earlier event that explains a finding.
#[derive(Clone, Debug)]
pub enum Trigger {
    /// The learning rate rose by `factor` to `rate`.
    LearningRateJump { factor: f64, rate: f64, iteration: u32 },
    /// A part of the batch differs from its baseline by `factor`.
    AbnormalBatch { name: String, factor: f64 },
    /// An input of the finding's call differs from its baseline by `factor`.
    AbnormalInput { slot: u32, factor: f64 },
}

impl Cause {
    /// Returns the quantity or the factor that violates the rule, or 1 if there is none.
    pub fn get_value(&self) -> f64 {
        match self {
            Self::ConditionMet { value, .. } => *value,
            Self::Anomaly(Anomaly { change, .. }) => change.factor,
            Self::Mismatch {
                difference: Difference::Statistic { value, expected, .. }, ..
            } => (value - expected).abs(),
            Self::NonFiniteOrigin { is_nan: true, .. } => f64::NAN,
            Self::NonFiniteOrigin { is_nan: false, .. } => f64::INFINITY,
            Self::Mismatch { .. } | Self::AlteredInput { .. } | Self::OverflowRecord { .. } => 1.0,
        }
    }

    /// Returns the factor of a rise, or the reciprocal of the factor of a fall.
    pub fn get_strength(&self) -> f64 {
        let factor = self.get_value();
        factor.max(factor.recip())
    }

    pub fn get_step_count(&self) -> u32 {
        match self {
            Self::ConditionMet { step_count, .. } => *step_count,
            _ => 1,
        }
    }

    /// Returns the name of the criterion in trace events.
    pub fn get_criterion_name(&self) -> &'static str {
        match self {
            Self::ConditionMet { .. } => "step_condition",
            Self::Anomaly(anomaly) => anomaly.kind.get_criterion_name(),
            Self::Mismatch { .. } => "differs_from_copy",
            Self::NonFiniteOrigin { .. } => "non_finite_origin",
            Self::AlteredInput { .. } => "input_differs_from_producer",
            Self::OverflowRecord { .. } => "device_overflow_record",
        }
    }
}
