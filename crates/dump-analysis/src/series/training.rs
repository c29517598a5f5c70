//! The states in which a healthy training resembles a faulty one: a step that a loss scaler skips,
//! a step that only accumulates gradients, and gradients that carry a loss scale.

use super::loss_scales::{compute_loss_scales, may_carry_loss_scale};
use super::run_series::RunSeries;
use super::weight_updates::{UpdateCounts, count_weight_updates};
use super::zero_initialization::list_unresolved_initial_steps;
use dump_api::TensorRole;
use dump_store::{Plane, Result, StatisticsSeries};
use itertools::Itertools;
use std::sync::OnceLock;

/// A timeline of this many steps with finite gradients and no update has a stalled optimizer.
/// With accumulation over two steps, any three consecutive steps include an update.
const MIN_STALLED_STEP_COUNT: usize = 3;
/// The accepted number of healthy weights in a run whose statistics stay equal by chance: one in a
/// hundred runs.
const MAX_EXPECTED_COINCIDENCES: f64 = 0.01;

/// Each list is indexed by step.
pub struct TrainingState<'a> {
    series: &'a RunSeries<'a>,
    has_non_finite_gradient: Vec<bool>,
    has_non_finite_backward_tensor: Vec<bool>,
    update_counts: Vec<UpdateCounts>,
    is_update_expected: Vec<bool>,
    /// Not indexed by step.
    unresolved_initial_steps: Vec<usize>,
    loss_scales: OnceLock<Vec<f64>>,
}

impl<'a> TrainingState<'a> {
    pub fn compute(series: &'a RunSeries<'a>) -> Result<Self> {
        let has_non_finite_gradient = mark_non_finite_steps(series, TensorRole::Gradient)?;
        let update_counts = count_weight_updates(series)?;
        Ok(Self {
            series,
            is_update_expected: mark_update_steps(series, &update_counts, &has_non_finite_gradient),
            has_non_finite_gradient,
            has_non_finite_backward_tensor: mark_non_finite_steps(series, TensorRole::Backward)?,
            update_counts,
            unresolved_initial_steps: list_unresolved_initial_steps(series)?,
            loss_scales: OnceLock::new(),
        })
    }

    /// Whether a tensor of `role` is part of a backward pass that overflowed in `step`. Its
    /// magnitude is then meaningless, even if it is finite.
    pub fn is_affected_by_overflow(&self, role: Option<TensorRole>, step: usize) -> bool {
        match role {
            Some(TensorRole::Gradient) => self.has_non_finite_gradient[step],
            Some(TensorRole::Backward) => {
                self.has_non_finite_gradient[step] || self.has_non_finite_backward_tensor[step]
            }
            _ => false,
        }
    }

    /// Whether a tensor that is all zeros in `step` may be so only until the first update of a
    /// zero-initialized layer, which the dump does not show.
    pub fn may_be_zero_by_initialization(&self, step: usize) -> bool {
        self.unresolved_initial_steps.contains(&step)
    }

    /// Whether the weights should differ from those of the previous step.
    pub fn is_update_expected(&self, step: usize) -> bool {
        self.is_update_expected[step]
    }

    /// Whether the update shows in the statistics of at least half of the weights. Early in a
    /// warm-up, it is below the precision of recorded statistics.
    pub fn are_updates_visible(&self, step: usize) -> bool {
        let counts = self.update_counts[step];
        counts.changed_count >= counts.unchanged_count
    }

    /// Whether some updated weight can be expected to keep its statistics in all of `steps`, given
    /// how many of the other weights keep theirs in each.
    pub fn is_unchanged_by_chance(&self, steps: impl Iterator<Item = usize>) -> bool {
        let (mut probability, mut weight_count) = (1.0, 1);
        for step in steps {
            let UpdateCounts { changed_count, unchanged_count, .. } = self.update_counts[step];
            let other_count = unchanged_count.saturating_sub(1);
            // Laplace's rule of succession, so that a few weights cannot prove a probability of 0.
            probability *= (other_count + 1) as f64 / (other_count + changed_count + 2) as f64;
            weight_count = weight_count.max(changed_count + unchanged_count);
        }
        probability * weight_count as f64 > MAX_EXPECTED_COINCIDENCES
    }

    /// Returns the loss scale of each step if `tensor` may carry it. The scales
    /// are computed on first use.
    pub fn find_loss_scales(&self, tensor: usize) -> Result<Option<&[f64]>> {
        if !may_carry_loss_scale(self.series, tensor) {
            return Ok(None);
        }
        if let Some(scales) = self.loss_scales.get() {
            return Ok(Some(scales));
        }
        // Computed outside the cell because it can fail. Concurrent callers get equal results.
        let scales = compute_loss_scales(self.series)?;
        Ok(Some(self.loss_scales.get_or_init(|| scales)))
    }
}

/// Returns for each step whether a tensor of `role` holds a NaN or an Inf.
fn mark_non_finite_steps(series: &RunSeries<'_>, role: TensorRole) -> Result<Vec<bool>> {
    let candidate_steps = &series.statistics.non_finite_step_indices;
    let mut is_non_finite = vec![false; series.get_step_count()];
    for batch in StatisticsSeries::split_into_batches(
        &series.roles.list_tensors(role),
        candidate_steps.len(),
    ) {
        series.task.check_cancelled()?;
        let grid = series.statistics.read_grid(&[Plane::State], batch, candidate_steps)?;
        for row in 0..batch.len() {
            for (column, &step) in candidate_steps.iter().enumerate() {
                is_non_finite[step] |=
                    grid.get_state(row, column).is_some_and(|state| state.has_any());
            }
        }
    }
    Ok(is_non_finite)
}

/// Returns for each step whether some weight changed, or the optimizer is stalled.
fn mark_update_steps(
    series: &RunSeries<'_>,
    update_counts: &[UpdateCounts],
    has_non_finite_gradient: &[bool],
) -> Vec<bool> {
    let mut is_expected = update_counts.iter().map(|counts| counts.has_change).collect_vec();
    let has_gradients = series.roles.get_weights().iter().any(|weight| weight.gradient.is_some());
    for timeline in &series.timelines {
        let is_stalled = has_gradients
            && timeline.len() >= MIN_STALLED_STEP_COUNT
            && !has_non_finite_gradient[timeline.clone()].contains(&true)
            && !is_expected[timeline.clone()].contains(&true);
        if is_stalled {
            let rank = series.get_step_id(timeline.start).rank;
            tracing::debug!(criterion = "finite_gradients_without_update", rank, "optimizer stall");
            is_expected[timeline.clone()].fill(true);
        }
    }
    is_expected
}
