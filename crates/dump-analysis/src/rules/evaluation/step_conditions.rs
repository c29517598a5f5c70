//! Evaluates the conditions of a rule in each step, from statistics.

use super::quantity_bounds::estimate_quantity;
use super::tensor_check::TensorCheck;
use super::verdicts::{StepVerdict, TimelineVerdicts, Verdict};
use crate::rules::config::{Condition, Quantity};
use crate::rules::findings::{CheckResults, SkipReason};
use crate::series::StatisticsCell;
use dump_core::Stat;
use dump_store::Result;
use std::ops::Range;

/// Records the timelines that the statistics decide, and returns those that need values.
pub fn check_step_conditions(
    check: &TensorCheck<'_>,
    conditions: &[Condition],
    results: &mut CheckResults,
) -> Result<Vec<TimelineVerdicts>> {
    let mut evaluator = ConditionEvaluator { check, loss_scales: None };
    if conditions.iter().any(|condition| condition.quantity == Quantity::AbsMean) {
        evaluator.loss_scales = check.context.training.find_loss_scales(check.tensor)?;
    }
    let mut pending = Vec::new();
    for timeline in &check.context.series.timelines {
        let steps = evaluator.evaluate_timeline(conditions, timeline.clone(), results);
        let verdicts = TimelineVerdicts { rule: check.rule_index, tensor: check.tensor, steps };
        if verdicts.needs_values() {
            pending.push(verdicts);
        } else {
            verdicts.record(check.rule.requires_persistence, results);
        }
    }
    Ok(pending)
}

struct ConditionEvaluator<'a> {
    check: &'a TensorCheck<'a>,
    /// By step, if the tensor may carry a loss scale and a condition depends on it.
    loss_scales: Option<&'a [f64]>,
}

impl ConditionEvaluator<'_> {
    fn evaluate_timeline(
        &self,
        conditions: &[Condition],
        timeline: Range<usize>,
        results: &mut CheckResults,
    ) -> Vec<StepVerdict> {
        let check = self.check;
        let (mut verdicts, mut previous_step) = (Vec::new(), None);
        for step in timeline.filter(|&step| check.row.get_cell(step).is_present()) {
            if check.covers_step(step) && check.covers_cell(step) {
                let verdict = conditions
                    .iter()
                    .filter_map(|&condition| self.evaluate_step(condition, step, previous_step))
                    .inspect(|&verdict| self.record_missing_data(verdict, results))
                    .min_by_key(Verdict::get_precedence);
                if let Some(verdict) = verdict {
                    verdicts.push(StepVerdict { step, verdict });
                }
            }
            previous_step = Some(step);
        }
        self.skip_coincidental_streaks(&mut verdicts);
        verdicts
    }

    /// Statistics that were rounded to 16 bits often stay equal while the elements change. A streak
    /// of equal ones is a violation only if the other weights show that it is unlikely by chance.
    fn skip_coincidental_streaks(&self, verdicts: &mut [StepVerdict]) {
        let tensor = self.check.context.series.get_tensor(self.check.tensor);
        if tensor.has_values || tensor.dtype.is_none_or(|dtype| dtype.bit_width() > 16) {
            return;
        }
        let is_suspect = |entry: &StepVerdict| {
            matches!(entry.verdict, Verdict::Violated { condition, .. }
                if matches!(condition.quantity, Quantity::ChangedCount(_)))
                && self.check.row.get_cell(entry.step).is_rounded_to_half_precision()
        };
        for streak in verdicts.chunk_by_mut(|a, b| is_suspect(a) == is_suspect(b)) {
            let steps = streak.iter().map(|entry| entry.step);
            if is_suspect(&streak[0]) && self.check.context.training.is_unchanged_by_chance(steps) {
                for entry in streak {
                    entry.verdict = Verdict::Skipped(SkipReason::MissingValues);
                }
            }
        }
    }

    /// Records a condition that the dump cannot decide, even if another one decides the step.
    fn record_missing_data(&self, verdict: Verdict, results: &mut CheckResults) {
        if let Verdict::Skipped(
            reason @ (SkipReason::MissingStatistic | SkipReason::MissingValues),
        ) = verdict
        {
            results.skip_tensor(self.check.rule_index, self.check.tensor, reason);
        }
    }

    /// Returns `None` if `condition` does not apply to `step`.
    fn evaluate_step(
        &self,
        condition: Condition,
        step: usize,
        previous_step: Option<usize>,
    ) -> Option<Verdict> {
        let check = self.check;
        let cell = check.row.get_cell(step);
        if condition.quantity == Quantity::NonFinite {
            return Some(evaluate_non_finite(condition, cell));
        }
        if !cell.is_finite() || check.is_affected_by_overflow(step) {
            return Some(Verdict::Skipped(SkipReason::NonFiniteValues));
        }
        if check.rule.requires_persistence
            && check.context.training.may_be_zero_by_initialization(step)
            && cell.is_all_zero()
        {
            return Some(Verdict::Skipped(SkipReason::TooFewIterations));
        }
        if !condition.quantity.needs_previous_step() {
            return Some(self.evaluate_bounds(condition, step, None));
        }

        let Some(previous_step) = previous_step else {
            return Some(Verdict::Skipped(SkipReason::MissingPreviousIteration));
        };
        // A gap in the dump inflates an update ratio, but an unchanged weight is still unchanged.
        let series = check.context.series;
        let is_adjacent = series.get_iteration(previous_step) + 1 == series.get_iteration(step);
        if condition.quantity == Quantity::UpdateRatio && !is_adjacent {
            return Some(Verdict::Skipped(SkipReason::MissingPreviousIteration));
        }
        if !check.row.get_cell(previous_step).is_finite() {
            return Some(Verdict::Skipped(SkipReason::NonFiniteValues));
        }
        if self.is_constant_by_design(step) || !check.covers_cell(previous_step) {
            return None;
        }
        Some(self.evaluate_bounds(condition, step, Some(previous_step)))
    }

    /// Whether the tensor belongs to a weight that is frozen, or that `step` does not update.
    fn is_constant_by_design(&self, step: usize) -> bool {
        let context = self.check.context;
        let rank = context.series.get_step_id(step).rank;
        let weight = context.series.roles.find_weight(self.check.tensor, rank);
        weight.is_some_and(|weight| weight.is_frozen || !context.training.is_update_expected(step))
    }

    fn evaluate_bounds(
        &self,
        condition: Condition,
        step: usize,
        previous_step: Option<usize>,
    ) -> Verdict {
        let (check, quantity) = (self.check, condition.quantity);
        let previous = previous_step.map(|step| check.row.get_cell(step));
        let bounds = estimate_quantity(quantity, check.row.get_cell(step), previous);
        // It is unknown whether the gradient was already unscaled, so both readings must agree.
        let loss_scale = match self.loss_scales {
            Some(scales) if quantity == Quantity::AbsMean => scales[step],
            _ => 1.0,
        };
        let is_met = |value| condition.is_met_by(value) && condition.is_met_by(value / loss_scale);
        let (is_lower_met, is_upper_met) = (is_met(bounds.lower), is_met(bounds.upper));
        if !is_lower_met && !is_upper_met {
            return Verdict::Passed;
        }

        // Equal statistics in two steps do not prove equal values, so even those are confirmed.
        let is_approximate = previous_step.is_some() || bounds.lower < bounds.upper;
        let has_values = check.context.series.get_tensor(check.tensor).has_values;
        if quantity.needs_values() && has_values && is_approximate {
            return Verdict::NeedsValues { previous_step };
        }
        if matches!(quantity, Quantity::ChangedCount(_))
            && !check.context.training.are_updates_visible(step)
        {
            return Verdict::Skipped(SkipReason::MissingValues);
        }
        if is_lower_met && is_upper_met {
            // The bound nearer to the limit is the conservative estimate.
            let is_lower_nearer =
                (bounds.lower - condition.limit).abs() <= (bounds.upper - condition.limit).abs();
            let value = if is_lower_nearer { bounds.lower } else { bounds.upper };
            Verdict::Violated { condition, value }
        } else if quantity.needs_values() {
            Verdict::Skipped(SkipReason::MissingValues)
        } else {
            Verdict::Skipped(SkipReason::MissingStatistic)
        }
    }
}

fn evaluate_non_finite(condition: Condition, cell: StatisticsCell<'_>) -> Verdict {
    if let Some(value) = cell.find_non_finite_value() {
        return Verdict::Violated { condition, value };
    }
    let stats = [Stat::Min, Stat::Max, Stat::Mean, Stat::L2];
    if stats.into_iter().all(|stat| cell.get(stat).is_nan()) {
        Verdict::Skipped(SkipReason::MissingStatistic)
    } else {
        Verdict::Passed
    }
}
