//! The statistics of a whole run, as `rules` and `trend` both read them.
//!
//! | Type | Purpose |
//! |---|---|
//! | `RunSeries` | The statistics of one run by tensor and step, with each tensor's role |
//! | `StatisticsRow`, `StatisticsCell` | One tensor in several steps, and in one step |
//! | `TensorRoles`, `Weight` | Which tensors are weights, gradients and activations |
//! | `Counterparts` | The tensor of a reference run that corresponds to each tensor |
//! | `ChangePoint`, `Anomaly` | Where a magnitude spikes, drifts, or differs between ranks |
//! | `TrainingState` | Skipped steps, steps without an update, and the loss scale |
//!
//! A tensor or a step of type `usize` is an index into the run's `StatisticsSeries`. A timeline is
//! the range of steps that one rank ran in one execution.

mod bounds;
mod budget;
mod cell;
mod change_point;
mod counterparts;
mod drifts;
mod element_change;
mod labels;
mod loss_scales;
mod messages;
mod optimizer_state;
mod outlier_ranks;
mod parameter_matching;
mod roles;
mod row;
mod run_series;
mod runs;
mod sample;
mod spikes;
mod tensor_traits;
mod training;
mod weight_updates;
mod weights;
mod zero_initialization;

pub use runs::SeriesRuns;

pub(crate) use bounds::Bounds;
pub(crate) use budget::{RECORD_COST_BYTES, ReadBudget};
pub(crate) use cell::{StatisticsCell, is_half_precision};
pub(crate) use change_point::{Anomaly, AnomalyKind, ChangePoint};
pub(crate) use counterparts::{Counterparts, find_counterparts, list_common_steps};
pub(crate) use drifts::{
    DRIFT_FACTOR, GROWTH_FACTOR, MIN_DRIFT_SAMPLES, find_drift, find_growth_or_collapse,
};
pub(crate) use element_change::{UPDATE_RATIO_EPSILON, compute_element_change};
pub(crate) use labels::TensorLabeler;
pub(crate) use loss_scales::{compute_loss_scales, may_carry_loss_scale};
pub(crate) use messages::describe_anomaly;
pub(crate) use outlier_ranks::{
    MIN_RANK_COUNT, OUTLIER_FACTOR, find_outlier_ranks, find_significant_outliers,
};
pub(crate) use row::StatisticsRow;
pub(crate) use run_series::RunSeries;
pub(crate) use sample::{Sample, compute_median};
pub(crate) use spikes::{
    MAX_RISE_LENGTH, MIN_SPIKE_SAMPLES, SPIKE_FACTOR, SPIKE_WINDOW_LENGTH, find_spikes,
};
pub(crate) use tensor_traits::normalize_producer_name;
pub(crate) use training::TrainingState;
pub(crate) use weights::Weight;
