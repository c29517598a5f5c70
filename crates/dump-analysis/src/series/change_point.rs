//! The result of a search for spikes, drifts or outlier ranks.

use super::sample::Sample;

/// The sample at which a magnitude leaves its baseline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChangePoint {
    /// The position of that sample.
    pub position: usize,
    /// The magnitude that is reached, divided by `baseline`.
    pub factor: f64,
    pub baseline: f64,
}

impl ChangePoint {
    /// Returns the change from `baseline` to the value of `sample`.
    pub fn new(sample: Sample, baseline: f64) -> Self {
        Self { position: sample.position, factor: sample.value / baseline, baseline }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnomalyKind {
    /// A sudden rise above the recent median.
    Spike,
    /// A persistent rise or fall relative to the tensor's earlier magnitude.
    Growth,
    /// A persistent change in the ratio to the reference run.
    Drift,
    /// One rank differs from the others in the same iteration.
    OutlierRank,
}

/// A change point, with the criterion that found it.
#[derive(Clone, Copy, Debug)]
pub struct Anomaly {
    pub kind: AnomalyKind,
    pub change: ChangePoint,
}

impl AnomalyKind {
    /// Returns the name of the criterion in trace events.
    pub fn get_criterion_name(self) -> &'static str {
        match self {
            Self::Spike => "spike_above_recent_median",
            Self::Growth => "persistent_growth_or_collapse",
            Self::Drift => "drift_from_reference",
            Self::OutlierRank => "outlier_among_ranks",
        }
    }
}
