//! Decides from tensor values the verdicts that statistics could not.

use super::context::CheckContext;
use super::verdicts::{TimelineVerdicts, Verdict};
use crate::rules::config::{Condition, Criterion, Quantity};
use crate::rules::findings::SkipReason;
use crate::series::{RECORD_COST_BYTES, ReadBudget, RunSeries, compute_element_change};
use dump_core::FileError;
use dump_core::model::{Tensor, TensorId, TensorKey};
use dump_core::values::Tolerance;
use dump_store::{Error, Result, Step};
use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

type StepTensor<'a> = (&'a Step, Tensor<'a>);

/// One verdict that is to be decided.
struct ValueRequest<'a> {
    step: usize,
    previous_step: Option<usize>,
    key: TensorKey,
    conditions: &'a [Condition],
    verdict: &'a mut Verdict,
}

/// A step with an index of its tensors, of which a rule may look up thousands.
struct IndexedStep {
    step: Step,
    tensor_by_key: HashMap<TensorKey, TensorId>,
}

impl IndexedStep {
    fn load(series: &RunSeries<'_>, step: usize) -> Result<Self> {
        let step = series.load_step(step)?;
        let tensor_by_key =
            step.table.tensors().map(|tensor| (tensor.key(), tensor.id())).collect();
        Ok(Self { step, tensor_by_key })
    }

    fn find_tensor(&self, key: TensorKey) -> Option<StepTensor<'_>> {
        Some((&self.step, self.step.table.get_tensor(*self.tensor_by_key.get(&key)?)))
    }
}

/// Decides the verdicts in `pending`, the earliest iterations first, until `budget` is spent.
/// Returns one error for each unreadable file.
pub fn resolve_from_values(
    context: &CheckContext<'_>,
    pending: &mut [TimelineVerdicts],
    budget: &mut ReadBudget,
) -> Result<Vec<FileError>> {
    let series = context.series;
    let mut requests = list_requests(context, pending);
    requests.sort_by_key(|request| {
        (series.get_iteration(request.step), request.step, request.previous_step)
    });
    series.task.progress.total_units.add(requests.len() as u64);

    let mut errors = Vec::new();
    for group in
        requests.chunk_by_mut(|a, b| a.step == b.step && a.previous_step == b.previous_step)
    {
        let current = IndexedStep::load(series, group[0].step)?;
        let previous =
            group[0].previous_step.map(|step| IndexedStep::load(series, step)).transpose()?;
        if !budget.try_spend(estimate_cost_bytes(group, &current)) {
            break;
        }
        let outcomes: Vec<Result<()>> = series.store.readers.run_in_pool(series.task, || {
            let requests = group.par_iter_mut();
            requests
                .map(|request| resolve_request(series, request, &current, previous.as_ref()))
                .collect()
        });
        for outcome in outcomes {
            match outcome {
                Err(Error::Unreadable(error)) => errors.push(error),
                outcome => outcome?,
            }
        }
    }
    Ok(errors.into_iter().unique_by(|error| error.file.clone()).collect())
}

fn list_requests<'a>(
    context: &'a CheckContext<'_>,
    pending: &'a mut [TimelineVerdicts],
) -> Vec<ValueRequest<'a>> {
    let mut requests = Vec::new();
    for timeline in pending {
        let Criterion::StepConditions(conditions) = &context.rules[timeline.rule].criterion else {
            continue;
        };
        let key = context.series.get_tensor(timeline.tensor).key;
        for entry in &mut timeline.steps {
            if let Verdict::NeedsValues { previous_step } = entry.verdict {
                let (step, verdict) = (entry.step, &mut entry.verdict);
                requests.push(ValueRequest { step, previous_step, key, conditions, verdict });
            }
        }
    }
    requests
}

/// `group` holds the requests for `current` that have the same previous step.
fn estimate_cost_bytes(group: &[ValueRequest<'_>], current: &IndexedStep) -> u64 {
    let tensors = group.iter().filter_map(|request| current.find_tensor(request.key));
    let value_bytes: u64 = tensors.map(|(_, tensor)| tensor.byte_count).sum();
    let step_count = if group[0].previous_step.is_some() { 2 } else { 1 };
    step_count * (value_bytes + RECORD_COST_BYTES * current.tensor_by_key.len() as u64)
}

fn resolve_request(
    series: &RunSeries<'_>,
    request: &mut ValueRequest<'_>,
    current_step: &IndexedStep,
    previous_step: Option<&IndexedStep>,
) -> Result<()> {
    series.task.progress.completed_units.add(1);
    // This verdict remains if no condition can be measured, or if a file is unreadable.
    *request.verdict = Verdict::Skipped(SkipReason::MissingValues);
    let Some(current) = current_step.find_tensor(request.key) else { return Ok(()) };
    if !current.1.has_values() {
        return Ok(());
    }
    let previous = previous_step.and_then(|step| step.find_tensor(request.key));
    for &condition in request.conditions {
        let Some(value) = measure_quantity(series, condition.quantity, current, previous)? else {
            continue;
        };
        if condition.is_met_by(value) {
            *request.verdict = Verdict::Violated { condition, value };
            break;
        }
        *request.verdict = Verdict::Passed;
    }
    Ok(())
}

/// Returns `None` for a quantity that statistics determine, and if `previous` is not comparable.
fn measure_quantity(
    series: &RunSeries<'_>,
    quantity: Quantity,
    current: StepTensor<'_>,
    previous: Option<StepTensor<'_>>,
) -> Result<Option<f64>> {
    let (store, task) = (series.store, series.task);
    task.check_cancelled()?;
    match (quantity, previous) {
        (Quantity::UpdateRatio, Some(previous)) => {
            let change =
                compute_element_change(store, previous, current, Tolerance::default(), task)?;
            Ok(change.map(|change| change.update_ratio.0))
        }
        (Quantity::ChangedCount(tolerance), Some(previous)) => {
            let change = compute_element_change(store, previous, current, tolerance, task)?;
            Ok(change.map(|change| change.changed_count as f64))
        }
        (Quantity::RangePercentage { start, end }, _) => {
            let reader = store.tensors.open_tensor(current.0, current.1)?;
            let (element_count, mut inside_count) = (reader.layout.element_count(), 0);
            let count_block = |_, block: &[f64]| {
                inside_count += block.iter().filter(|&value| (start..=end).contains(value)).count();
            };
            let scan = reader.create_cursor().scan_blocks(0..element_count, count_block);
            scan.map_err(|error| reader.create_error(error))?;
            Ok(Some(100.0 * inside_count as f64 / element_count as f64))
        }
        _ => Ok(None),
    }
}
