//! Finds the event that explains a hit: a jump of the learning rate, or an abnormal input.

use crate::rules::config::{Criterion, Quantity};
use crate::rules::evaluation::CheckContext;
use crate::rules::findings::{Finding, Trigger};
use crate::series::{
    RunSeries, SPIKE_WINDOW_LENGTH, Sample, StatisticsCell, StatisticsRow, compute_median,
};
use dump_api::TensorRole;
use dump_core::Stat;
use dump_core::model::{CallKind, Io};
use dump_graph::{SlotRole, VariableKind, classify_variable_name};
use dump_ops::Function;
use dump_store::{Result, SeriesTensor};
use foldhash::HashSet;
use itertools::Itertools;

/// The least rise of the learning rate in one iteration that is a jump. After its first nonzero
/// rate, a linear warm-up rises by at most 2 times, and a quadratic one by at most 4.
const MIN_LEARNING_RATE_JUMP: f64 = 4.0;
/// An update can cause a spike in this many following iterations. The value is heuristic.
const MAX_UPDATE_LAG: usize = 3;
/// An input that is closer to its baseline is within the variation between batches.
const MIN_INPUT_FACTOR: f64 = 2.0;

pub struct TriggerFinder<'a> {
    context: &'a CheckContext<'a>,
    learning_rates: Vec<usize>,
    batch_tensors: Vec<usize>,
    /// The steps whose jump of the learning rate already explains an earlier hit.
    reported_steps: HashSet<usize>,
}

impl<'a> TriggerFinder<'a> {
    pub fn new(context: &'a CheckContext<'a>) -> Self {
        let (mut learning_rates, mut batch_tensors) = (Vec::new(), Vec::new());
        for tensor in context.series.statistics.tensors.iter() {
            if is_learning_rate(context.series, tensor) {
                learning_rates.push(tensor.index);
            } else if tensor.kind == CallKind::Parameter
                && classify_variable_name(tensor.op_name()) == VariableKind::Batch
            {
                batch_tensors.push(tensor.index);
            }
        }
        Self { context, learning_rates, batch_tensors, reported_steps: HashSet::default() }
    }

    /// Findings must be passed in order of time.
    pub fn find_trigger(&mut self, finding: &Finding) -> Result<Option<Trigger>> {
        let series = self.context.series;
        let trigger = match &self.context.rules[finding.rule].criterion {
            Criterion::Spike { .. } => {
                let window = list_recent_steps(series, finding.step, SPIKE_WINDOW_LENGTH);
                match self.find_abnormal_input(finding, &window)? {
                    Some(trigger) => Some(trigger),
                    None => self.find_learning_rate_jump(finding.step, MAX_UPDATE_LAG)?,
                }
            }
            Criterion::StepConditions(conditions)
                if conditions[0].quantity == Quantity::UpdateRatio =>
            {
                self.find_learning_rate_jump(finding.step, 0)?
            }
            Criterion::OutlierRank { .. } | Criterion::RankDivergence { .. } => {
                self.find_abnormal_input(finding, &list_rank_steps(series, finding.step))?
            }
            _ => None,
        };
        if let Some(trigger) = &trigger {
            tracing::debug!(criterion = ?trigger, ?finding, "trigger found");
        }
        Ok(trigger)
    }

    /// Returns the first jump in `step` or the `max_lag` steps before it, unless it was reported.
    fn find_learning_rate_jump(&mut self, step: usize, max_lag: usize) -> Result<Option<Trigger>> {
        let series = self.context.series;
        let steps = list_recent_steps(series, step, max_lag + 1);
        let grid =
            series.statistics.read_grid(&StatisticsCell::PLANES, &self.learning_rates, &steps)?;
        for (column, &step) in steps.iter().enumerate().skip(1) {
            for row_index in 0..self.learning_rates.len() {
                let row = StatisticsRow::new(&grid, row_index);
                if let Some(previous_rate) = find_rate(row.get_cell(column - 1))
                    && let Some(rate) = find_rate(row.get_cell(column))
                    && rate > MIN_LEARNING_RATE_JUMP * previous_rate
                {
                    if !self.reported_steps.insert(step) {
                        return Ok(None);
                    }
                    let (factor, iteration) = (rate / previous_rate, series.get_iteration(step));
                    return Ok(Some(Trigger::LearningRateJump { factor, rate, iteration }));
                }
            }
        }
        Ok(None)
    }

    /// Returns the part of the batch, or else the input of the finding's call, that differs from
    /// its median over the other `steps` in the same direction as the finding's tensor.
    fn find_abnormal_input(&self, finding: &Finding, steps: &[usize]) -> Result<Option<Trigger>> {
        let series = self.context.series;
        if series.roles.has_role(finding.tensor, TensorRole::Weight) {
            return Ok(None);
        }
        let candidates =
            [&self.batch_tensors[..], &list_inputs(series.get_tensor(finding.tensor))].concat();
        let grid = series.statistics.read_grid(&StatisticsCell::PLANES, &candidates, steps)?;
        // The input must account for half of the finding's factor on a logarithmic scale.
        let min_strength = finding.cause.get_strength().sqrt().max(MIN_INPUT_FACTOR);
        let is_rise = finding.cause.get_value() > 1.0;
        for (row_index, &candidate) in candidates.iter().enumerate() {
            let magnitudes =
                StatisticsRow::new(&grid, row_index).collect_magnitudes(0..steps.len());
            let (current, others): (Vec<Sample>, Vec<Sample>) =
                magnitudes.into_iter().partition(|sample| steps[sample.position] == finding.step);
            let Some(current) = current.first() else { continue };
            let factor = current.value / compute_median(others.iter().map(|sample| sample.value));
            let strength = if is_rise { factor } else { factor.recip() };
            if !factor.is_finite() || strength < min_strength {
                continue;
            }
            let tensor = series.get_tensor(candidate);
            return Ok(Some(if row_index < self.batch_tensors.len() {
                Trigger::AbnormalBatch { name: tensor.op_name().to_owned(), factor }
            } else {
                Trigger::AbnormalInput { slot: tensor.slot, factor }
            }));
        }
        Ok(None)
    }
}

/// Whether `tensor` is the learning rate input of an optimizer. A dump of outputs has only the
/// parameter, or the lookup in a schedule, that feeds this input.
fn is_learning_rate(series: &RunSeries<'_>, tensor: SeriesTensor<'_>) -> bool {
    let traits = series.roles.get_traits(tensor.index);
    match tensor.io() {
        Io::Input => traits.slot_role == SlotRole::LearningRate,
        Io::Output => {
            (tensor.kind == CallKind::Parameter || traits.function == Function::Gather)
                && classify_variable_name(tensor.op_name()) == VariableKind::LearningRate
        }
    }
}

/// Returns the value of a constant, positive tensor. A schedule's table of rates is not constant.
fn find_rate(cell: StatisticsCell<'_>) -> Option<f64> {
    let rate = cell.get(Stat::Max);
    if rate > 0.0 && cell.get(Stat::Min) == rate { Some(rate) } else { None }
}

/// Lists the inputs of the call that produced `tensor`, the last slot first.
fn list_inputs(tensor: SeriesTensor<'_>) -> Vec<usize> {
    if tensor.io() == Io::Input {
        return Vec::new();
    }
    let inputs = tensor.iter_call_tensors().filter(|other| other.io() == Io::Input);
    let mut inputs = inputs.map(|input| input.index).collect_vec();
    inputs.reverse();
    inputs
}

/// Lists `step` and at most `earlier_count` steps before it in its timeline, in ascending order.
fn list_recent_steps(series: &RunSeries<'_>, step: usize, earlier_count: usize) -> Vec<usize> {
    let timeline = series.statistics.find_timeline(series.get_step_id(step));
    (timeline.start.max(step.saturating_sub(earlier_count))..=step).collect()
}

/// Lists the steps of all ranks in the execution and iteration of `step`.
fn list_rank_steps(series: &RunSeries<'_>, step: usize) -> Vec<usize> {
    let step_id = series.get_step_id(step);
    let steps = series.statistics.steps.iter();
    steps
        .positions(|other| {
            other.execution == step_id.execution && other.iteration == step_id.iteration
        })
        .collect()
}
